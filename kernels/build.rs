//! Lists the files of `std/`, so that the compiler can embed them.

use std::fmt::Write;
use std::path::Path;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=std");
    let mut table = String::from("[");
    list("std", &mut table)?;
    let out = env::var_os("OUT_DIR").expect("cargo sets OUT_DIR");
    fs::write(Path::new(&out).join("std_files.rs"), table + "]")
}

fn list(folder: &str, table: &mut String) -> io::Result<()> {
    let mut names = fs::read_dir(folder)?.map(|entry| Ok(entry?.file_name())).collect::<io::Result<Vec<_>>>()?;
    names.sort();
    for name in names {
        let path = format!("{folder}/{}", name.display());
        if Path::new(&path).is_dir() {
            list(&path, table)?;
        } else if path.ends_with(".rs") {
            let _ = write!(table, r#"("{path}", include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/{path}"))),"#);
        }
    }
    Ok(())
}
