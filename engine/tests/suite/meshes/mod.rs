//! Volume meshes and matrices in files, and finite elements.
#![cfg(feature = "cli")]

mod damaged;
mod elements;
mod matrices;
mod reading;
mod writing;

use std::path::{Path, PathBuf};

use weft::{Array, Element};

/// One of the files that `tests/meshes/make.py` writes.
fn sample(name: &str) -> PathBuf {
    crate::support::in_repository("tests/meshes").join(name)
}

#[track_caller]
fn load<T: Element>(path: &Path, select: &[&str]) -> Vec<T> {
    Array::<T>::load(path, select).unwrap_or_else(|error| panic!("{error}")).as_slice().to_vec()
}

#[track_caller]
fn refused<T: Element>(path: &Path, select: &[&str], words: &str) {
    let message = Array::<T>::load(path, select).err().unwrap_or_else(|| panic!("no error with {words}")).to_string();
    assert!(message.contains(words) && message.contains(&*path.to_string_lossy()), "{words} is not in {message}");
}
