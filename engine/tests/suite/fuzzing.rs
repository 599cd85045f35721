//! The fuzz targets accept the files that their corpora start from, and so reach the code that they are for.

#[path = "../../../tests/fuzz/src/targets.rs"]
mod targets;

use weft::Result;

use crate::support::in_repository;

fn text(path: &str) -> String {
    std::fs::read_to_string(in_repository(path)).unwrap()
}

/// It must also refuse the file's first few bytes.
#[track_caller]
fn reads(target: fn(&[u8]) -> Result<()>, name: &str) {
    let bytes = std::fs::read(in_repository("tests/meshes").join(name)).unwrap();
    target(&bytes).unwrap_or_else(|error| panic!("{name}: {error}"));
    assert!(target(&bytes[..20]).is_err(), "{name}");
}

#[test]
fn the_targets_for_programs_accept_their_seeds() -> Result<()> {
    targets::kernels(&text("scenes/orbit.rs"))?;
    targets::procedures(&text("tests/acceptance/procedures/v_cycle.rs"))?;
    assert!(targets::procedures("#[procedure] fn wrong(a: &mut Array<f32>) { a += true; }").is_err());
    targets::scenes(&text("tests/conformance/procedures/closures.toml"))?;
    let files = ["variant", "base"].map(|name| text(&format!("tests/acceptance/procedures/{name}.toml")));
    targets::extends(&files.join(targets::FILE_SEPARATOR))?;
    assert!(targets::extends(&files[0]).is_err());
    text("tests/fuzz/expressions.txt").lines().try_for_each(targets::expressions)
}

#[test]
fn the_targets_for_files_accept_their_seeds() {
    ["text_22.msh", "binary_41.msh"].into_iter().for_each(|name| reads(targets::gmsh, name));
    ["text_42.vtk", "raw_zlib.vtu", "image.vti"].into_iter().for_each(|name| reads(targets::vtk, name));
    ["hermitian_coordinate.mtx", "skew_array.mtx"].into_iter().for_each(|name| reads(targets::matrix_market, name));
}
