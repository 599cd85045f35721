//! Cells in `.vtu` and `.pvd` outputs.

use weft::glam::IVec4;
use weft::{Device, Output, Recorder, Result, Scene};

use super::load;
use crate::folder::Folder;

const PART: &str = r#"
source = "struct Grain { mass: f64, spin: IVec2 }"

[entities.part]
position = { type = "Vec3", values = [[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 0, 1], [0, 1, 1]] }
tet = { type = "IVec4", values = [[0, 1, 2, 3], [1, 2, 3, 4]] }
prism = { type = "u8", values = [[0, 1, 2, 3, 4, 5]] }
wet = { type = "bool", values = [true, false, true, false, false, true] }
stress = { type = "Mat2", values = [[[1, 2], [3, 4]], [[5, 6], [7, 8]]] }
grain = { type = "Grain", values = [{ mass = 0.5, spin = [1, -2] }, { mass = 0.1, spin = [3, 4] }] }
label = { type = "i64", values = [7, 8, 9007199254740993] }
"#;

#[test]
fn meshio_and_weft_read_the_cells_and_their_data() {
    let outputs = r#"
        steps = 1
        output = [
            { file = "tet.vtu", entity = "part", cells = { tetra = "tet" } },
            { file = "both.pvd", entity = "part", cells = { wedge = "prism", tetra = "tet" } },
            { file = "skin.vtu", entity = "part", cells = { triangle = "boundary_faces(tet, position)" }, arrays = "wet" },
        ]
    "#;
    let back = r#"
        extends = "part.toml"
        check = [
            { that = "all(copy.position == part.position) && all(copy.tet == part.tet) && all(copy.wet == part.wet)" },
            { that = "all(copy.stress == part.stress) && all(copy.grain == part.grain) && all(copy.label == part.label)" },
        ]
        [entities.copy]
        position = { type = "Vec3", file = "tet.vtu" }
        tet = { type = "IVec4", file = "tet.vtu", select = "tetra" }
        wet = { type = "bool", file = "tet.vtu" }
        stress = { type = "Mat2", file = "tet.vtu" }
        grain = { type = "Grain", file = "tet.vtu" }
        label = { type = "i64", file = "tet.vtu" }
    "#;
    let folder = Folder::with(&[("a.toml", &[outputs, PART].concat()), ("part.toml", PART), ("back.toml", back)]);
    folder.weft("run a.toml --out .").says(0, &["`label` is written to `tet.vtu` as field data"]);
    folder.weft("run back.toml").says(0, &[]);
    assert!(load::<i32>(&folder.path("both_000001.vtu"), &["wedge"]).into_iter().eq(0..6));
    folder.python(
        r#"
mesh = meshio.read("tet.vtu")
assert mesh.cells_dict["tetra"].tolist() == [[0, 1, 2, 3], [1, 2, 3, 4]] and "tet" not in mesh.cell_data
assert mesh.cell_data["stress"][0].tolist() == [[1, 2, 3, 4], [5, 6, 7, 8]]
mesh = meshio.read("both_000001.vtu")
assert mesh.cells_dict["wedge"].tolist() == [[0, 1, 2, 3, 4, 5]]
assert mesh.cell_data_dict["label"]["tetra"].tolist() == [8, 9007199254740993]
mass = mesh.cell_data_dict["grain_mass"]
assert mass["tetra"].tolist() == [0.5, 0.1] and np.isnan(mass["wedge"]).all()
assert len(meshio.read("skin.vtu").cells_dict["triangle"]) == 6
"#,
    );
}

#[test]
fn weft_reads_back_a_grid() {
    let grid = "entities.a.u = { type = 'Vec2', values = [[[1, 2], [3, 4], [5, 6]], [[7, 8], [9, 10], [11, 12]]] }";
    let write = format!("{grid}\noutput = [{{ file = 'a.vti', entity = 'a', origin = [10, 20], spacing = 0.5 }}]");
    let read = format!(
        "{grid}\nentities.b.v = {{ type = 'Vec2', file = 'a.vti' }}\n\
         entities.b.position = {{ type = 'Vec2', file = 'a.vti' }}\n\
         check = [{{ value = 'v', equals = 'u' }}, {{ value = 'position[[1, 2]]', equals = [11, 20.5] }}]"
    );
    let folder = Folder::with(&[("write.toml", &write), ("read.toml", &read)]);
    folder.weft("run write.toml --out .").says(0, &[]);
    folder.weft("run read.toml").says(0, &[]);
}

#[test]
fn a_program_writes_cells() -> Result<()> {
    let folder = Folder::with(&[]);
    let mut simulation = Scene::parse("part.toml", PART)?.build(&Device::portable())?;
    let output = Output::new("a.vtu").entity("part").cells("tetra", "tet").with("arrays", "stress");
    Recorder::new(&mut simulation, folder.path(""), &[output])?.finish(&mut simulation)?;
    assert_eq!(load::<IVec4>(&folder.path("a.vtu"), &["tetra"]), [IVec4::new(0, 1, 2, 3), IVec4::new(1, 2, 3, 4)]);
    Ok(())
}

#[test]
fn wrong_cells_are_refused() {
    for (file, cells, words) in [
        ("a.vtu", "tetrahedron = 'tet'", "no type of cell"),
        ("a.vtu", "hexahedron = 'tet'", "a `hexahedron` is 8 integers"),
        ("a.vtu", "tetra = 'stress'", "a `tetra` is 4 integers"),
        ("a.vtu", "tetra = 'tets'", "`tets`"),
        ("a.ply", "tetra = 'tet'", "in a .vtu or .pvd file"),
        ("a.vtu", "tetra = 'tet + 2'", "tetra 1 is [3, 4, 5, 6], but there are 6 points"),
    ] {
        let scene = format!("output = [{{ file = '{file}', entity = 'part', cells = {{ {cells} }} }}]{PART}");
        Folder::with(&[("a.toml", &scene)]).weft("run a.toml").says(2, &[words]);
    }
}
