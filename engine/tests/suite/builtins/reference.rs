//! Makes docs/builtins.md from the source of the built-ins.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

const INTRODUCTION: &str = "\
# Built-ins

Every function and constant that a kernel can use without declaring it. Each means what it means in Rust or in glam
0.33, and rounds in the same order as glam does on x86-64, unless a comment says otherwise. Where those have a `usize`,
a kernel gets an `i32` and may pass any integer. Where they take a slice, it takes a `[T; N]`. What needs `Option`
or takes a closure is absent, as are `Vec3A`, the affine types and the camera matrices.

| bound | types |
| --- | --- |
| `Float` | `f16`, `f32`, `f64` |
| `Integer` | `i8` to `i64`, `u8` to `u64` |
| `Unsigned` | `u8` to `u64` |
| `Signed` | `i8` to `i64`, and the floats |
| `Number` | the integers and the floats |
| `Scalar` | the numbers and `bool` |
| `Array` | `Array<T>` to `Array4<T>` |

`T::Signed`, `T::Unsigned` and `T::Bits` are the integers of the same width as `T`, and `T::Bytes` is its `[u8; N]`.
A method named as in `std::ops`, such as `mul`, is also that operator. The most specific `impl` applies.

This page is made from `kernels/std` by `WEFT_BLESS=1 cargo test builtins::reference`.
";

fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

fn read(path: &Path) -> String {
    fs::read_to_string(path).unwrap().replace("\r\n", "\n")
}

/// The text of each file, in the order of lib.rs.
fn sources() -> Vec<String> {
    let root = read(&repository("kernels/std/lib.rs"));
    let modules = root.lines().filter_map(|line| line.strip_prefix("mod ")?.strip_suffix(';'));
    modules.map(|name| read(&repository(&format!("kernels/std/{name}.rs")))).collect()
}

/// The line up to the body or the value, if it declares a public function, constant or struct.
fn signature(line: &str) -> Option<String> {
    let item = line.trim_start().strip_prefix("pub ")?;
    let head = if item.starts_with("const ") {
        item.split(" = ").next()?
    } else if item.starts_with("fn ") || item.starts_with("struct ") {
        // A brace in a type follows a comma.
        &item[..item.match_indices(" {").find(|&(at, _)| !item[..at].ends_with(','))?.0]
    } else {
        return None;
    };
    Some(head.replace("(mut self", "(self"))
}

/// The public items, inside those `impl` and `mod` blocks that have any.
fn listing(source: &str) -> String {
    let mut out = String::new();
    let mut docs = String::new();
    // The indentation of each open block, and its header until that is printed.
    let mut blocks: Vec<(&str, Option<&str>)> = Vec::new();
    for line in source.lines() {
        let text = line.trim_start();
        let indent = &line[..line.len() - text.len()];
        if text.starts_with("///") {
            docs += &format!("{indent}{}\n", &text[1..]);
            continue;
        }
        if (text.starts_with("impl") || text.starts_with("pub mod")) && text.ends_with('{') {
            blocks.push((indent, Some(text.trim_start_matches("pub "))));
        } else if let Some((_, header)) = blocks.pop_if(|block| text == "}" && block.0 == indent) {
            if header.is_none() {
                out += &format!("{line}\n");
            }
        } else if let Some(signature) = signature(line) {
            for (indent, header) in &mut blocks {
                out.extend(header.take().map(|header| format!("{indent}{header}\n")));
            }
            out += &format!("{docs}{indent}{signature};\n");
        }
        docs.clear();
    }
    out
}

fn page() -> String {
    let mut page = INTRODUCTION.to_owned();
    for source in sources() {
        let heading: Vec<_> = source.lines().map_while(|line| line.strip_prefix("//!")).map(str::trim).collect();
        let listing = listing(&source);
        if !listing.is_empty() {
            page += &format!("\n## {}\n\n```rust\n{listing}```\n", heading.join("\n"));
        }
    }
    page
}

#[test]
fn the_reference_page_is_current() {
    let path = repository("docs/builtins.md");
    if std::env::var_os("WEFT_BLESS").is_some() {
        fs::write(&path, page()).unwrap();
    }
    assert!(read(&path) == page(), "docs/builtins.md is stale: run `WEFT_BLESS=1 cargo test builtins::reference`");
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_')
}

#[test]
fn every_built_in_is_named_in_a_test() {
    let files = fs::read_dir(repository("engine/tests/suite/builtins")).unwrap().map(|entry| entry.unwrap().path());
    let of_derivatives = ["tests/conformance/derivatives/functions.toml", "engine/tests/suite/procedures/rules.rs"];
    let tests = files.filter(|path| path.extension() == Some("rs".as_ref())).chain(of_derivatives.map(repository));
    let tests: String = tests.map(|path| read(&path)).collect();
    let named: BTreeSet<_> = words(&tests).collect();
    let signatures: Vec<_> = sources().iter().flat_map(|source| source.lines().filter_map(signature)).collect();
    assert!(signatures.len() > 500);
    let untested: BTreeSet<_> = signatures
        .iter()
        .filter_map(|signature| words(signature).nth(1))
        .filter(|name| !named.contains(name))
        .collect();
    assert!(untested.is_empty(), "no test names {untested:?}");
}
