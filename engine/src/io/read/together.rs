//! Parses a mesh file once for all the arrays that come from it.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::volume::Volume;
use crate::error::Result;

thread_local! {
    /// The files that have been parsed within `load_together`.
    static PARSED: RefCell<Option<HashMap<PathBuf, Rc<Volume>>>> = const { RefCell::new(None) };
}

/// Runs `load` with a cache, so that each Gmsh or VTK file is parsed only once, however many arrays are read from it on
/// this thread.
///
/// A scene's arrays are loaded in this way. The files must not change meanwhile.
pub fn load_together<T>(load: impl FnOnce() -> T) -> T {
    struct Forget;
    impl Drop for Forget {
        fn drop(&mut self) {
            PARSED.set(None);
        }
    }
    let is_outermost = PARSED.with_borrow(Option::is_none);
    let _forget = is_outermost.then(|| {
        PARSED.set(Some(HashMap::new()));
        Forget
    });
    load()
}

pub(super) fn parse_once(path: &Path, parse: impl FnOnce() -> Result<Volume>) -> Result<Rc<Volume>> {
    if let Some(known) = PARSED.with_borrow(|parsed| parsed.as_ref()?.get(path).cloned()) {
        return Ok(known);
    }
    let volume = Rc::new(parse()?);
    PARSED.with_borrow_mut(|parsed| parsed.as_mut().map(|parsed| parsed.insert(path.into(), volume.clone())));
    Ok(volume)
}
