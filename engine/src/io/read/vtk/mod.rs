//! VTK's formats: the legacy one, and those in XML.

mod cells;
mod document;
mod encoding;
pub(super) mod legacy;
pub(super) mod xml;
