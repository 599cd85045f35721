//! Parses a mesh file once for all the arrays that come from it.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::volume::Volume;
use crate::error::Result;

type Cache = HashMap<PathBuf, Rc<Volume>>;

thread_local! {
    /// The files that have been parsed, while there is a cache.
    static PARSED: RefCell<Option<Cache>> = const { RefCell::new(None) };
}

/// Runs `load` with a cache, so that each Gmsh or VTK file is parsed only once, however many arrays are read from it on
/// this thread. The files must not change meanwhile.
pub(crate) fn load_together<T>(load: impl FnOnce() -> T) -> T {
    if PARSED.with_borrow(Option::is_some) { load() } else { with_new_cache(load) }
}

/// Like `load_together`, but sets any current cache aside, for when the same paths may now name other files.
pub(crate) fn with_new_cache<T>(load: impl FnOnce() -> T) -> T {
    struct Restore(Option<Cache>);
    impl Drop for Restore {
        fn drop(&mut self) {
            PARSED.set(self.0.take());
        }
    }
    let _restore = Restore(PARSED.replace(Some(Cache::new())));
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
