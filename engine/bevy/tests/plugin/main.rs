//! The plugin in applications with no window. They are one program, since Bevy is slow to link.

mod kernels;
mod reloading;
mod simulations;
mod support;
