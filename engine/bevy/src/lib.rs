//! A Bevy plugin for weft.
