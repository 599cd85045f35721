//! Files that Gmsh, VTK and meshio wrote.

use std::path::Path;

use weft::glam::{DVec2, DVec3, IVec3, IVec4};
use weft::{AnyArray, Array, ElementType};

use super::{load, refused, sample};
use crate::folder::Folder;

const SLOPE: DVec3 = DVec3::new(1.0, 2.0, 3.0);

/// Checks the data that every sample has, and gives its points and cells.
fn mesh_with_data<const N: usize>(path: &Path, cell: &str) -> (Vec<DVec3>, Vec<[DVec3; N]>) {
    let points = load::<DVec3>(path, &["position"]);
    let temperature = load::<f64>(path, &["temperature"]);
    assert_eq!(temperature.len(), points.len());
    assert!(points.iter().zip(temperature).all(|(point, value)| (point.dot(SLOPE) - value).abs() < 1e-5), "{path:?}");
    let cells = load::<[i32; N]>(path, &[cell]);
    assert_eq!(cells, load::<[i32; N]>(path, &[]));
    let cells: Vec<[DVec3; N]> = cells.iter().map(|cell| cell.map(|node| points[node as usize])).collect();
    let middles = load::<DVec3>(path, &["middle"]);
    assert_eq!(middles.len(), cells.len(), "{path:?}");
    for (cell, middle) in cells.iter().zip(middles) {
        assert!(middle.abs_diff_eq(cell.iter().sum::<DVec3>() / N as f64, 1e-6), "{path:?}");
    }
    (points, cells)
}

#[test]
fn gmsh_files_of_both_versions() {
    for name in ["text_22", "binary_22", "text_41", "binary_41", "partitioned"] {
        let path = sample(&format!("{name}.msh"));
        let (points, cells) = mesh_with_data::<10>(&path, "tetra10");
        let volumes = cells.iter().map(|[a, b, c, d, ..]| (b - a).cross(c - a).dot(d - a) / 6.0);
        assert!((volumes.sum::<f64>() - 1.0).abs() < 1e-12, "{name}");
        for (edge, [a, b]) in [[0, 1], [1, 2], [2, 0], [0, 3], [1, 3], [2, 3]].into_iter().enumerate() {
            assert!(cells.iter().all(|cell| cell[4 + edge].abs_diff_eq(cell[a].midpoint(cell[b]), 1e-9)), "{name}");
        }
        let is_left: Vec<bool> = points.iter().map(|point| point.x == 0.0).collect();
        assert_eq!(load::<bool>(&path, &["left face"]), is_left, "{name}");
        assert_eq!(load::<[i32; 6]>(&path, &["left face"]).len(), 4);
        assert_eq!(load::<[i32; 10]>(&path, &["8"]).len(), 24);
        assert_eq!(load::<bool>(&path, &["tetra10", "steel"]), [true; 24]);
        assert_eq!(load::<bool>(&path, &["tetra10", "left face"]), [false; 24]);
        assert_eq!(load::<u8>(&path, &["tetra10", "gmsh:physical"]), [7; 24]);
        assert!(load::<DVec3>(&path, &["left face", "middle"]).iter().all(|middle| middle.is_nan()));
    }
    let path = sample("text_41.msh");
    refused::<IVec4>(&path, &["tetra"], "the cell types are `triangle6`, `tetra10`");
    refused::<IVec4>(&path, &["tetra10"], "make `type` `[i32; 10]`");
    refused::<f64>(&path, &["tetra10", "temperature"], "is not cell data");
    refused::<f64>(&path, &["steel"], "the nodes of cells are integers");
    refused::<f64>(&path, &[], "the data arrays are `temperature`, `middle`");
}

#[test]
fn vtk_files_in_every_encoding() {
    let xml = ["text", "inline", "appended", "raw", "raw_zlib"].map(|name| format!("{name}.vtu"));
    let legacy = ["text_42", "text_51", "binary_42", "binary_51", "image", "rectilinear"].map(|it| format!("{it}.vtk"));
    for name in xml.iter().chain(&legacy).map(String::as_str).chain(["image.vti"]) {
        let (points, cells) = mesh_with_data::<8>(&sample(name), "hexahedron");
        assert!(cells.iter().all(|cell| cell[2].abs_diff_eq(cell[1] + cell[3] - cell[0], 1e-6)), "{name}");
        let volumes = cells.iter().map(|[a, b, _, d, e, ..]| (b - a).cross(d - a).dot(e - a));
        assert!((volumes.sum::<f64>() - 1.0).abs() < 1e-5, "{name}");
        let is_left: Vec<bool> = points.iter().map(|point| point.x.abs() < 1e-5).collect();
        assert_eq!(load::<bool>(&sample(name), &["is left"]), is_left, "{name}");
    }
    for name in ["image.vti", "image.vtk", "rectilinear.vtk"] {
        assert_eq!(Array::<f32>::load(sample(name), &["temperature"]).unwrap().shape(), [2, 3, 4]);
        assert_eq!(Array::<f32>::load(sample(name), &["middle"]).unwrap().shape(), [1, 2, 3, 3]);
    }
    assert_eq!(load::<IVec4>(&sample("skin.vtk"), &["quad"]).len(), 10);
}

#[test]
fn every_type_of_cell_as_meshio_writes_it() {
    let folder = Folder::with(&[]);
    let script = r#"
sizes = dict(vertex=1, line=2, triangle=3, quad=4, tetra=4, hexahedron=8, wedge=6, pyramid=5, line3=3, triangle6=6,
             quad8=8, quad9=9, tetra10=10, hexahedron20=20, hexahedron27=27)
points = np.arange(90.0).reshape(30, 3) / 4
blocks = [(name, np.arange(size)[None] + first) for first in (0, 3) for name, size in sizes.items()]
mesh = meshio.Mesh(points, blocks, {"u": points[:, 0].copy()}, {"k": [[float(k)] for k in range(len(blocks))]})
for binary in (False, True):
    meshio.gmsh.write(f"{binary}.msh", mesh, "2.2", binary)
    meshio.vtu.write(f"{binary}.vtu", mesh, binary)
    for version in ("4.2", "5.1"):
        meshio.vtk.write(f"{binary}{version}.vtk", mesh, fmt_version=version, binary=binary)
meshio.vtu.write("plain.vtu", mesh, compression=None, header_type="UInt64")
meshio.gmsh.write("41.msh", meshio.Mesh(points, blocks[12:13]), "4.1")
meshio.vtu.write("lzma.vtu", mesh, compression="lzma")
"#;
    if !folder.python(script) {
        return;
    }
    let types = "vertex line triangle quad tetra hexahedron wedge pyramid line3 triangle6 quad8 quad9 tetra10 \
                 hexahedron20 hexahedron27";
    let kinds = [".msh", ".vtu", "4.2.vtk", "5.1.vtk"];
    let names = kinds.iter().flat_map(|kind| [format!("False{kind}"), format!("True{kind}")]);
    for path in names.chain(["plain.vtu".into()]).map(|name| folder.path(&name)) {
        for (index, cell) in types.split(' ').enumerate() {
            let nodes = load::<i32>(&path, &[cell]);
            let size = nodes.len() as i32 / 2;
            assert!(size > 0 && nodes.into_iter().eq((0..size).chain(3..size + 3)), "{cell} in {path:?}");
            assert_eq!(load::<u8>(&path, &[cell, "k"]), [index as u8, index as u8 + 15]);
        }
        assert!(load::<u8>(&path, &["k"]).into_iter().eq(0..30));
        assert_eq!(load::<f64>(&path, &["u"]), load::<f64>(&path, &["x"]));
        assert_eq!(load::<DVec2>(&path, &["z", "u"])[1], DVec2::new(1.25, 0.75));
        refused::<IVec4>(&path, &[], "several types of cells");
    }
    assert!(load::<i32>(&folder.path("41.msh"), &["tetra10"]).into_iter().eq(0..10));
    refused::<DVec3>(&folder.path("lzma.vtu"), &[], "only zlib");
}

const SQUARE: &str = "$MeshFormat\n2.2 0 8\n$EndMeshFormat\n$Nodes\n4\n90 0 0 0\n7 1 0 0\n5000000000 1 1 0\n8 0 1 0\n\
    $EndNodes\n$Elements\n2\n1 2 0 90 7 5000000000\n2 2 0 90 5000000000 8\n$EndElements\n";

#[test]
fn a_plane_mesh_gives_2d_points_and_a_surface() {
    let scene = r#"
        source = '''
        #[kernel]
        fn near(wall: &Mesh, d: &mut Array<f32>) { d[0] = wall.closest_point(Vec3::new(0.2, 0.7, 2.0), 9.0).distance; }
        '''
        step = [{ kernel = "near", over = [1] }]
        check = [{ value = "position[2]", equals = [1, 1] }, { value = "triangle[1]", equals = [0, 2, 3] }, { value = "d", equals = 2 }]
        [entities.sheet]
        position = { type = "Vec2", file = "a.msh" }
        triangle = { type = "IVec3", file = "a.msh" }
        wall = { type = "Mesh", file = "a.msh" }
        d = { type = "f32", shape = [1] }
    "#;
    let folder =
        Folder::with(&[("a.msh", SQUARE), ("b.msh", &SQUARE.replace("8 0 1 0", "8 0 1 2")), ("a.toml", scene)]);
    assert!(!folder.weft("run a.toml").says(0, &[]).stderr.contains("warning"));
    let flat = ElementType::of::<DVec2>().unwrap();
    let (_, warnings) = AnyArray::load_with_warnings(&flat, folder.path("b.msh"), &[]).unwrap();
    assert!(warnings[0].contains("leaves out the `z`"), "{warnings:?}");
}

#[test]
fn a_reader_is_asked_for_each_file_once() {
    let (sender, asked) = std::sync::mpsc::channel();
    let serve = |text: String| {
        let sender = sender.clone();
        move |path: &Path| {
            sender.send(path.to_owned()).unwrap();
            Ok(text.clone().into_bytes())
        }
    };
    let path = Path::new("a.msh");
    let last_point = || load::<DVec3>(path, &[])[3];
    weft::load_through(serve(SQUARE.into()), || {
        assert_eq!(last_point(), DVec3::Y);
        let bent = SQUARE.replace("8 0 1 0", "8 0 1 2");
        assert_eq!(weft::load_through(serve(bent), last_point), DVec3::new(0.0, 1.0, 2.0));
        assert_eq!(last_point(), DVec3::Y);
        assert_eq!(load::<IVec3>(path, &[]), [IVec3::new(0, 1, 2), IVec3::new(0, 2, 3)]);
    });
    assert_eq!(Vec::from_iter(asked.try_iter()), [path; 2]);
    refused::<IVec3>(path, &[], "cannot read");
}

#[test]
fn the_pieces_of_a_vtu_file_follow_one_another() {
    let text = std::fs::read_to_string(sample("text.vtu")).unwrap();
    let piece = &text[text.find("<Piece").unwrap()..text.find("</UnstructuredGrid>").unwrap()];
    let folder = Folder::with(&[("a.vtu", &text.replace(piece, &piece.repeat(2)))]);
    assert_eq!(mesh_with_data::<8>(&folder.path("a.vtu"), "hexahedron").1.len(), 4);
    assert_eq!(load::<[i32; 8]>(&folder.path("a.vtu"), &[])[2][0], 12);
}
