//! Reading .npz, CSV, OBJ, PLY and STL.
#![cfg(feature = "cli")]

use weft::glam::{DVec3, IVec3, Vec2, Vec3};
use weft::{Array, Element, Result};

use crate::folder::Folder;

fn load<T: Element>(name: &str, contents: impl AsRef<[u8]>, select: &[&str]) -> Result<Vec<T>> {
    let folder = Folder::with(&[]);
    folder.write(name, contents);
    Ok(Array::<T>::load(folder.path(name), select)?.as_slice().to_vec())
}

#[track_caller]
fn refused<T: Element>(name: &str, contents: impl AsRef<[u8]>, words: &str) {
    let message = load::<T>(name, contents, &[]).err().expect("an error").to_string();
    assert!(message.contains(words) && message.contains(name), "{message}");
}

#[test]
fn csv_as_spreadsheets_save_it() -> Result<()> {
    for text in [
        "1.5,-2\n3,400\n",
        "x,y\n1.5,-2\n3,400",
        "\u{feff}X , Y\r\n1.5 , -2\r\n\r\n3,4e2\r\n,\r\n",
        "x,y\r1.5,-2\r3,400\r",
        "y;x\n-2;1,5\n400;3\n",
        "sep=;\n\"x\";\"y\";\n\"1,5\";\"−2\";\n3;400;\n",
        "x (m)\ty (m)\n1.5\t-2\n3\t400\n",
        "Run 7; cold,,\nExported,2024,\n,,\nname,x,y\n\"a, b\",1.5,-2\nc,3,400\n",
        ",0,1\n0,1.5,-2\n1,3,400\n",
        "# y x\n-2.0e+00  1.5e+00\n 4.0e+02 3.0e+00\n",
    ] {
        assert_eq!(load::<Vec2>("a.CSV", text, &[])?, [Vec2::new(1.5, -2.0), Vec2::new(3.0, 400.0)], "{text:?}");
    }
    let table = "name,id,wet\n\"a, \"\"b\"\"\",9007199254740993,TRUE\nc,-1,false\n";
    assert_eq!(load::<String>("a.csv", table, &["name"])?, ["a, \"b\"", "c"]);
    assert_eq!(load::<i64>("a.csv", table, &["id"])?, [9007199254740993, -1]);
    assert_eq!(load::<bool>("a.csv", table, &["wet"])?, [true, false]);
    Ok(())
}

#[test]
fn doubtful_csv_is_refused() {
    refused::<Vec2>("a.csv", "x,y\n\n\n1,\n2,3\n", "line 4, column `y`: the cell is empty");
    refused::<Vec2>("a.csv", "x,y\r\n1,2\r\n#N/A,3\r\n", "line 3, column `x`: `#N/A` is not a number");
    refused::<Vec2>("a.csv", "x,y\n\"1,234\",2\n", "thousands");
    refused::<Vec2>("a.csv", "x;y\n1.234;2\n", "thousands");
    refused::<Vec2>("a.csv", "x;y\n1.234;2,5\n", "thousands");
    refused::<f32>("a.csv", "mass\n1,5\n2,25\n", "line 2 has 2 cells");
    refused::<Vec3>("a.csv", "a,b\n1,2\n", "the columns are `a`, `b`");
    refused::<u8>("a.csv", "1\n256\n", "256 does not fit");
    refused::<f32>("a.csv", b"\xff\xfe1\0\n\0", "UTF-8");
    refused::<Vec2>("a.csv", "name,x,y\na,1,2\nTotal,1,2\n", "line 3 looks like a row of totals");
    refused::<f32>("a.csv", "", "no rows");
}

#[test]
fn a_scene_finds_columns_by_the_names_of_its_arrays() {
    let scene = r#"
        source = "struct Body { mass: f32, x: i32 }"
        check = [
            { value = "position", equals = [[1, 2]] },
            { value = "velocity", equals = [[3, 4]] },
            { that = "mass[0] == 5.0 && body[0].x == 1 && pair[0].x == 5.0 && spin[0].y == 7.0" },
        ]
        [entities.stars]
        position = { type = "Vec2", file = "a.csv" }
        velocity = { type = "Vec2", file = "a.csv" }
        spin = { type = "Vec2", file = "a.csv" }
        mass = { type = "f32", file = "a.csv" }
        body = { type = "Body", file = "a.csv" }
        pair = { type = "Vec2", file = "a.csv", select = ["mass", "y"] }
    "#;
    let table = "x,y,vx,vy,Mass [kg],spin.x,spin.y\n1,2,3,4,5,6,7\n";
    Folder::with(&[("a.toml", scene), ("a.csv", table)]).weft("run a.toml").says(0, &[]);
}

#[test]
fn obj_keeps_its_vertices_in_order() -> Result<()> {
    let text = "mtllib a.mtl\r\nv 9 9 9\r\nv 0 0 0 1 0 0\r\nv 1 0 0 # red\r\nvt 0 0\r\nv 1 1 0\r\no one\r\n\
                f 4/1 3//1 2/1/1\r\nv 0 1 0\r\ng two\r\nl 1 2\r\nf -4 -3 \\\r\n-2 -1";
    assert_eq!(load::<Vec3>("a.obj", text, &[])?[..3], [Vec3::splat(9.0), Vec3::ZERO, Vec3::X]);
    assert_eq!(load::<IVec3>("a.obj", text, &[])?, [[3, 2, 1], [1, 2, 3], [1, 3, 4]].map(IVec3::from));
    refused::<IVec3>("a.obj", "v 0 0 0\nf 1 1 -2\n", "line 2: `-2` names no vertex");
    refused::<IVec3>("a.obj", "v 0 0 0\nf 1 1 2\n", "face 1");
    refused::<Vec3>("a.obj", "", "empty");
    refused::<Vec3>("a.obj", "v 0,5 0 0\n", "line 1");
    Ok(())
}

#[test]
fn concave_polygons_keep_their_area_and_winding() -> Result<()> {
    // A 3 by 2 rectangle with a notch of 1 by 1, from each corner and in both directions.
    let outline = [(0, 0), (3, 0), (3, 2), (2, 2), (2, 1), (1, 1), (1, 2), (0, 2)];
    for (start, sign) in (0..8).flat_map(|start| [(start, 1_i32), (start, -1)]) {
        let vertices: String = outline.iter().map(|(y, z)| format!("v 5 {y} {z}\n")).collect();
        let face: String = (0..8).map(|at| format!(" {}", (start + sign * at).rem_euclid(8) + 1)).collect();
        let text = format!("{vertices}f{face}");
        let (points, triangles) = (load::<DVec3>("a.obj", &text, &[])?, load::<IVec3>("a.obj", &text, &[])?);
        let corners = triangles.iter().map(|it| it.to_array().map(|corner| points[corner as usize]));
        let areas: Vec<f64> = corners.map(|[a, b, c]| f64::from(sign) * (b - a).cross(c - a).x / 2.0).collect();
        assert!(areas.iter().all(|&area| area >= 0.0) && areas.iter().sum::<f64>() == 5.0, "{face}: {areas:?}");
    }
    Ok(())
}

fn big_endian_ply() -> Vec<u8> {
    let header = "ply\r\nformat binary_big_endian 1.0\r\ncomment no end_header yet\r\nelement vertex 4\r\n\
                  property short heat\r\nproperty double x\r\nproperty float32 y\r\nproperty uchar z\r\n\
                  element face 1\r\nproperty list uchar float uv\r\nproperty list int ushort vertex_index\r\nend_header\r\n";
    let mut bytes = header.as_bytes().to_vec();
    for (x, y) in [(0.0_f64, 0.0_f32), (1.0, 0.0), (1.0, 1.0), (0.0, 1.0)] {
        bytes.extend([&(-7_i16).to_be_bytes()[..], &x.to_be_bytes(), &y.to_be_bytes(), &[2]].concat());
    }
    bytes.extend([1, 0, 0, 0, 0, 0, 0, 0, 4, 0, 0, 0, 1, 0, 2, 0, 3]);
    bytes
}

#[test]
fn ply_with_other_properties_and_byte_order() -> Result<()> {
    let bytes = big_endian_ply();
    assert_eq!(load::<Vec3>("a.ply", &bytes, &[])?[2], Vec3::new(1.0, 1.0, 2.0));
    assert_eq!(load::<f32>("a.ply", &bytes, &["heat"])?, [-7.0; 4]);
    assert_eq!(load::<IVec3>("a.ply", &bytes, &[])?, [[0, 1, 2], [0, 2, 3]].map(IVec3::from));
    refused::<Vec3>("a.ply", &bytes[..bytes.len() - 1], "ends before");
    let text = "ply\nformat ascii 1.0\nelement vertex 1\nproperty float x\nproperty float y\nend_header\n1. .5\n";
    assert_eq!(load::<Vec2>("a.ply", text, &[])?, [Vec2::new(1.0, 0.5)]);
    refused::<Vec2>("a.ply", format!("{text}3 4\n"), "line 8 has more numbers");
    refused::<Vec2>("a.ply", text.replace("vertex 1", "vertex 99999999999999"), "ends before");
    Ok(())
}

const STL: &str = "SOLID\nFACET NORMAL nan nan nan\nOUTER LOOP\nVERTEX 0 0 0\nVERTEX 1 0 0\nVERTEX 0 1 0\nENDLOOP\n\
                   ENDFACET\nENDSOLID\nsolid vertex\nfacet normal 0 0 1\nouter loop\nvertex -0 0 0\nvertex 0 1 0\n\
                   vertex 0 0 1\nendloop\nendfacet\nendsolid vertex";

#[test]
fn stl_of_several_solids_or_with_a_misleading_header() -> Result<()> {
    assert_eq!(load::<IVec3>("a.stl", STL, &[])?, [[0, 1, 2], [0, 2, 3]].map(IVec3::from));
    refused::<IVec3>("a.stl", &STL[..STL.len() - 20], "cut short");
    let mut bytes = format!("{:80}", "solid but binary\n").into_bytes();
    bytes.extend([1, 0, 0, 0]);
    bytes.extend_from_slice(bytemuck::cast_slice(&[Vec3::ZERO, Vec3::X, Vec3::Y, Vec3::Z]));
    bytes.extend([0, 0]);
    assert_eq!(load::<Vec3>("a.stl", &bytes, &[])?, [Vec3::X, Vec3::Y, Vec3::Z]);
    refused::<Vec3>("a.stl", &bytes[..130], "134 bytes");
    Ok(())
}

#[test]
fn files_from_numpy_and_meshio() -> Result<()> {
    let folder = Folder::with(&[]);
    let script = "
points = np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 0.5]])
mesh = meshio.Mesh(points, [('triangle', np.array([[0, 1, 2], [0, 3, 1]], 'i4'))])
mesh.write('a.obj')
for name in ['a.ply', 'a.stl']: mesh.write(name, binary=False)
for name in ['b.ply', 'b.stl']: mesh.write(name, binary=True)
np.savez('a.npz', np.asfortranarray(points.astype('>f2')))
np.savez_compressed('b.npz', other=[1], points=points)
np.savetxt('a.csv', points, delimiter=',', header='x,y,z')
np.savetxt('a.txt', points)";
    if !folder.python(script) {
        return Ok(());
    }
    for name in ["a.obj", "a.ply", "b.ply", "a.stl", "b.stl", "a.npz", "b.npz", "a.csv", "a.txt"] {
        let points = Array::<Vec3>::load(folder.path(name), if name == "b.npz" { &["points"] } else { &[] })?;
        assert_eq!(points.as_slice(), [Vec3::ZERO, Vec3::X, Vec3::Y, Vec3::Z / 2.0], "{name}");
    }
    for name in ["a.obj", "a.ply", "b.ply", "a.stl", "b.stl"] {
        assert_eq!(Array::<IVec3>::load(folder.path(name), &[])?.as_slice(), [[0, 1, 2], [0, 3, 1]].map(IVec3::from));
    }
    refused::<Vec3>("b.npz", folder.read("b.npz"), "the arrays are `other`, `points`");
    let mut bytes = folder.read("a.npz");
    let data = bytes.windows(2).position(|pair| pair == b" \n").unwrap() + 2;
    bytes[data] ^= 1;
    refused::<Vec3>("a.npz", bytes, "not a valid");
    Ok(())
}

#[test]
fn damaged_files_never_panic() {
    let folder = Folder::with(&[]);
    let obj = "v 0 0 0\nv 2 0 0\nv 1 1 0\nv 2 2 0\nv 0 2 0\nf 1 2 3 -2 -1\n";
    let samples = [("a.ply", big_endian_ply()), ("a.stl", STL.into()), ("a.obj", obj.into())];
    for (name, sample) in samples.into_iter().chain([("a.csv", "# t\nx;y;z\n1,5;\"2\";3\n".into())]) {
        for (at, byte) in (0..sample.len()).flat_map(|at| [0, b'\n', b'9', 0xff].map(|byte| (at, byte))) {
            let mut bytes = sample.clone();
            bytes[at] = byte;
            folder.write(name, &bytes[..if byte == 0 { at } else { bytes.len() }]);
            let outcome = Array::<IVec3>::load(folder.path(name), &[]);
            assert!(outcome.err().is_none_or(|error| error.exit_status() == 2));
        }
    }
}
