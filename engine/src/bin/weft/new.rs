//! `weft new`.

use std::io::{ErrorKind, Write};
use std::path::Path;

use super::console;

/// Never replaces a file.
pub fn write(path: &Path) -> u8 {
    let is_toml = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml"));
    let path = match is_toml {
        true => path.to_path_buf(),
        false if path.is_dir() || path.to_string_lossy().ends_with(std::path::is_separator) => path.join("scene.toml"),
        false => path.with_added_extension("toml"),
    };
    let create = || std::fs::File::create_new(&path)?.write_all(include_bytes!("new.toml"));
    match path.parent().map_or(Ok(()), std::fs::create_dir_all).and_then(|()| create()) {
        Ok(()) => {
            console::message(format_args!("wrote {0}; run it with `weft run {0}`", path.display()));
            return 0;
        }
        Err(cause) if cause.kind() == ErrorKind::AlreadyExists && path.exists() => {
            console::message(format_args!("error: `{}` exists already; give another name", path.display()));
        }
        Err(cause) => console::message(format_args!("error: cannot write `{}`: {cause}", path.display())),
    }
    2
}
