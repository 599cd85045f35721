//! `[[output]]`: when files are written, and what other programs read from them.
#![cfg(feature = "cli")]

use crate::folder::Folder;

const SCENE: &str = r#"
steps = 5
source = "struct Grain { wet: bool, spin: Vec2 }"
step = [{ set = "sand.position", to = "sand.position + 1.0" }]
finish = [{ set = "sand.mass", to = "mass * 2.0" }]

[entities.sand]
position = { type = "Vec3", values = [[0, 0, 0], [1, 0, 0], [0, 1, 0.5]] }
mass = { type = "f64", values = [0.1, 2, 3] }
id = { type = "i64", values = [-1, 5000000000, 7] }
half = { type = "f16", values = [0.5, 1, 2] }
tiny = { type = "i8", values = [-3, 1, 2] }
stress = { type = "Mat2", like = "position", fill = [[1, 2], [3, 4]] }
grain = { type = "Grain", like = "position", fill = { wet = true, spin = [5, 6] } }
"a<b> c" = { type = "u8", values = [1, 2, 3] }
label = { type = "String", values = ["=1+1", "a,\"b\"", "c"] }

[entities.sheet]
position = { type = "DVec3", values = [[0, 0, 0], [1, 0, 0], [0, 1, 0], [1, 1, 0.1]] }
face = { type = "IVec3", values = [[0, 1, 2], [2, 1, 3]] }
area = { type = "f32", values = [0.5, 0.25] }
surface = { type = "Mesh", points = "position", triangles = "face" }

[entities.pond]
height = { type = "f32", values = [[1, 2, 3], [4, 5, 6]] }
"#;

fn with_outputs(outputs: &str) -> Folder {
    Folder::with(&[("a.toml", &format!("output = [{outputs}]\n{SCENE}"))])
}

fn names(folder: &Folder, inside: &str) -> String {
    let entries = folder.path(inside).read_dir().unwrap();
    let mut names: Vec<String> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names.join(" ")
}

#[test]
fn frames_fall_due_after_the_setup_and_at_every_such_step() {
    let folder = with_outputs(
        r#"{ file = "s_{step}.ply", entity = "sand", every = 2 }, { file = "{step}/end.npz", entity = "pond" },
        { file = "a.csv", columns = { t = "step * 0.5", at = "sand.position[0]" }, every = 2 },
        { file = "b.csv", entity = "sand", arrays = ["mass", "label"] }"#,
    );
    folder.weft("check a.toml").says(0, &[]);
    folder.weft("test a.toml").says(0, &[]);
    assert_eq!(names(&folder, ""), "a.toml");
    for _ in 0..2 {
        folder.weft("run a.toml").says(0, &[]);
        assert_eq!(names(&folder, "out/a"), "000005 a.csv b.csv s_000000.ply s_000002.ply s_000004.ply");
        let rows = "t,at_x,at_y,at_z\n0.0,0.0,0.0,0.0\n1.0,2.0,2.0,2.0\n2.0,4.0,4.0,4.0\n";
        assert_eq!(folder.text("out/a/a.csv"), rows);
        assert_eq!(folder.text("out/a/b.csv"), "mass,label\n0.2,'=1+1\n4.0,\"a,\"\"b\"\"\"\n6.0,c\n");
    }
}

#[test]
fn meshio_and_numpy_read_what_is_written() {
    let folder = with_outputs(
        r#"{ file = "sand.pvd", entity = "sand", every = 5 }, { file = "sand.ply", entity = "sand" },
        { file = "sand.npz", entity = "sand" }, { file = "sheet.vtu", entity = "sheet" },
        { file = "sheet.ply", entity = "sheet" }, { file = "sheet.obj", entity = "sheet" },
        { file = "pond.pvd", entity = "pond" }, { file = "pond.vti", entity = "pond", axes = "xy", spacing = 0.5 },
        { file = "plot.svg", columns = { time = "step * 0.5", "<y>" = "step * step" }, every = 1 }"#,
    );
    let script = "
import base64, xml.etree.ElementTree as xml
same = np.testing.assert_array_equal
start = np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0.5]])
frames = xml.parse('sand.pvd').findall('.//DataSet')
same([frame.get('timestep') for frame in frames], ['0', '5'])
for frame in frames:
    sand = meshio.read(frame.get('file'))
    same(sand.points, start + int(frame.get('timestep')))
    same(sand.cells_dict['vertex'], [[0], [1], [2]])
    same(sand.point_data['mass'], [0.1, 2, 3])
    same(sand.point_data['stress'][1], [1, 2, 3, 4])
    same(sand.point_data['grain_spin'][2], [5, 6])
    same(sand.point_data['a<b> c'], [1, 2, 3])
ply, npz = meshio.read('sand.ply'), np.load('sand.npz')
for arrays in [sand.point_data, ply.point_data, npz]:
    same([arrays[name] for name in ['id', 'half', 'tiny']], [[-1, 5000000000, 7], [0.5, 1, 2], [-3, 1, 2]])
same([ply.points, npz['position']], [start + 5] * 2)
same([ply.point_data['mass'], npz['mass']], [[0.2, 4, 6]] * 2)
same(ply.point_data['stress_0_1'], [2, 2, 2])
same(npz['stress'][0], [[1, 2], [3, 4]])
same(npz['grain']['spin'][0], [5, 6])
same(npz['label'], ['=1+1', 'a,\"b\"', 'c'])
for name in ['sheet.obj', 'sheet.ply', 'sheet.vtu']:
    sheet = meshio.read(name)
    same(sheet.points[3], [1, 1, 0.1])
    same(sheet.cells_dict['triangle'], [[0, 1, 2], [2, 1, 3]])
same(sheet.cell_data['area'][0], [0.5, 0.25])
for name, extent, heights in [
    (xml.parse('pond.pvd').find('.//DataSet').get('file'), '0 2 0 1 0 0', [1, 2, 3, 4, 5, 6]),
    ('pond.vti', '0 1 0 2 0 0', [1, 4, 2, 5, 3, 6]),
]:
    grid = xml.parse(name).find('ImageData')
    assert grid.get('WholeExtent') == extent
    same(np.frombuffer(base64.b64decode(grid.find('.//PointData/DataArray').text)[8:], '<f4'), heights)
plot = xml.parse('plot.svg')
assert {'time', '<y>'} <= {text.text for text in plot.findall('{*}text')}
x, y = np.array([pair.split(',') for pair in plot.find('{*}polyline').get('points').split()], float).T
assert np.allclose((x - x[0]) / (x[5] - x[0]) * 5, range(6), atol=0.01) and y[5] < y[0]
assert np.allclose((y - y[0]) / (y[5] - y[0]) * 25, np.arange(6) ** 2, atol=0.01)";
    let gpu = crate::support::gpu().filter(|gpu| gpu.description().contains("f64")).map(|_| "gpu");
    for device in ["cpu", "portable"].into_iter().chain(gpu) {
        folder.weft(&format!("run a.toml --out . --device {device}")).says(0, &[]);
        folder.python(script);
    }
}

#[test]
fn a_long_plot_stays_small_and_keeps_its_spike() {
    let scene = r#"steps = 30000
        output = [{ file = "a.svg", columns = { spike = "(step == 12345) as i32" }, every = 1 }]"#;
    let folder = Folder::with(&[("a.toml", scene)]);
    folder.weft("run a.toml --out .").says(0, &[]);
    let plot = folder.text("a.svg");
    let points = plot.split("points=\"").nth(1).unwrap().split('"').next().unwrap();
    let heights: Vec<&str> = points.split(' ').map(|pair| pair.split_once(',').unwrap().1).collect();
    assert!(heights.len() < 4100);
    assert_eq!(heights.iter().filter(|height| **height != heights[0]).count(), 1);
}

#[test]
fn mistakes_are_refused_before_the_run() {
    for (output, words) in [
        (r#"file = "a.jpg", image = "height""#, "must end in .pvd"),
        (r#"file = "a_{step:04}.png", image = "height""#, "only `{step}`"),
        (r#"file = "a.png", entity = "sand""#, "`image`, `points` or `mesh`"),
        (r#"file = "a.png", image = "mass""#, "two axes"),
        (r#"file = "a.png", image = "label""#, "strings"),
        (r#"file = "a.png", image = "height", colormap = "viridus""#, "did you mean `viridis`"),
        (r#"file = "a.png", image = "height", size = [100000, 5]"#, "1 to 4096"),
        (r#"file = "a.png", image = "height", radius = 1"#, "`radius` does not apply"),
        (r#"file = "a.png", points = "sand", color = "area""#, "each of the 3 points"),
        (r#"file = "a.png", mesh = "sand""#, "no triangles"),
        (r#"file = "a.ply", entity = "pond""#, "no `position`"),
        (r#"file = "a.vtu", entity = "snad""#, "did you mean `sand`"),
        (r#"file = "a.vtu", entity = "sand", every = 0"#, "1 or more"),
        (r#"file = "a.csv", columns = { a = "mass", b = "area" }"#, "3 rows"),
        (r#"file = "a.npz", entity = "sand" }, { file = "./a.npz", entity = "pond""#, "two outputs"),
    ] {
        with_outputs(&format!("{{ {output} }}")).weft("check a.toml").says(2, &[words, "a.toml:1"]);
    }
    let scene = "setup = [{ print = \"1\" }]\noutput = [{ file = \"a.csv\", columns = { a = 1 } }]";
    let outcome = Folder::with(&[("a.toml", scene)]).weft("run a.toml --out a.toml/b");
    assert_eq!(outcome.says(2, &["cannot write in the folder"]).stdout, "");
}

#[test]
fn a_fault_keeps_the_earlier_frames_and_writes_no_more() {
    let scene = r#"steps = 9
        params.a = 0
        step = [{ set = "a", to = "6 / (2 - step)" }]
        output = [{ file = "a.csv", columns = { a = "a" }, every = 1 }, { file = "b.csv", columns = { a = "a" } }]"#;
    let folder = Folder::with(&[("a.toml", scene)]);
    folder.weft("run a.toml --out o --checkpoint o/c").says(1, &["zero"]);
    assert_eq!((names(&folder, "o"), folder.text("o/a.csv")), ("a.csv".into(), "a\n0\n3\n6\n".into()));
}

#[test]
#[cfg(unix)]
fn a_full_disk_is_an_error_that_leaves_whole_rows() {
    let scene = "steps = 100000\noutput = [{ file = \"a.csv\", columns = { a = \"step + 10000\" }, every = 1 }]";
    let folder = Folder::with(&[("a.toml", scene)]);
    folder.weft_with_little_room(8, "run a.toml --out .").says(2, &["cannot write", "a.csv"]);
    let rows = folder.text("a.csv");
    assert!(rows.len() > 4000 && rows.lines().skip(1).eq((10000..10000 + rows.len() / 6).map(|it| it.to_string())));
}
