//! Input that is far too large is refused before it costs anything, and a run that never ends can be stopped.
#![cfg(all(feature = "cli", unix))]

use crate::folder::{Folder, wait_until};

fn in_kernel(body: &str, items: &str) -> String {
    format!(
        "entities.e.a = {{ type = 'f32', shape = [1] }}\nstep = [{{ kernel = 'k' }}]
        source = '#[kernel] fn k(a: &mut Array<f32>) {{ let x = a[0]; {body} }} {items}'"
    )
}

#[track_caller]
fn assert_refused(folder: &Folder, scene: &str, words: &str) {
    folder.write("a.toml", scene);
    let message = folder.weft_under("-v 8000000", "run a.toml").says(2, &[words]).stderr;
    assert!(message.len() < 4000, "{}", &message[..4000]);
}

#[test]
fn texts_past_a_limit_are_refused() {
    let (nested, long) = (format!("{}x{}", "(".repeat(100_000), ")".repeat(100_000)), "x + ".repeat(200_000) + "x");
    let doubling = (0..40).map(|n| format!("fn f{n}(x: f32) -> f32 {{ f{0}(x) * f{0}(x + 1.0) }}", n + 1));
    let doubling = doubling.collect::<String>() + "fn f40(x: f32) -> f32 { x }";
    let folder = Folder::with(&[]);
    for scene in [
        in_kernel(&format!("a[0] = {nested};"), ""),
        in_kernel(&format!("a[0] = {long};"), ""),
        in_kernel("a[0] = f0(x);", &doubling),
        in_kernel("grow(x);", "fn grow<T>(x: T) { grow((x, x)) }"),
        format!("params = {{ x = 1.0, y = '{nested}' }}"),
        format!("params = {{ x = 1.0, y = '{long}' }}"),
        format!("source = '{doubling}'\nparams.y = 'f0(1.0)'"),
        "entities.e.a = { type = 'Matrix<f32, 100000, 100000>', shape = [1] }".into(),
    ] {
        assert_refused(&folder, &scene, "limit");
    }
    assert_refused(&folder, &format!("params.y = {}1{}", "[".repeat(100_000), "]".repeat(100_000)), "TOML");
    assert_refused(&folder, "params = { a = 'b + 1', b = 'a' }", "cycle");
}

#[test]
fn each_part_of_a_tuple_counts_as_an_expression() {
    let body = format!("let a = 1.0; {} {}", "let a = (a, a); ".repeat(7), "a; ".repeat(2000));
    let scene = format!("source = '#[procedure] fn p() {{ {body} }}'\nstep = [{{ call = 'p' }}]");
    assert_refused(&Folder::with(&[]), &scene, "limit of 500000 expressions");
}

#[test]
fn sizes_past_a_limit_are_refused() {
    let folder = Folder::with(&[
        (
            "a.ply",
            "ply\nformat binary_little_endian 1.0\nelement vertex 2000000000\nproperty float x\nend_header\nabcd",
        ),
        ("b.ply", "ply\nformat ascii 1.0\nelement vertex 2000000000\nproperty float x\nend_header\n1\n"),
    ]);
    let header = format!("{:<117}\n", "{'descr': '<f4', 'fortran_order': False, 'shape': (2000000000,), }");
    folder.write("a.npy", [b"\x93NUMPY\x01\x00\x76\x00", header.as_bytes(), b"abcd"].concat());
    folder.write("a.stl", [&[0; 80][..], &2_000_000_000_u32.to_le_bytes(), &[0; 50]].concat());
    for file in ["a.npy", "a.ply", "b.ply", "a.stl"] {
        assert_refused(&folder, &format!("entities.e.x = {{ type = 'f32', file = '{file}' }}"), file);
    }
    let cube = "[65536, 65536, 65536]";
    let launch = in_kernel("let (i, j, k) = tid3();", "").replace("'k' }", &format!("'k', over = {cube} }}"));
    assert_refused(&folder, &launch, "65536");
    assert_refused(&folder, &format!("entities.e.a = {{ type = 'f32', shape = {cube} }}"), "65536");
    assert_refused(&folder, "entities.e.a = { type = 'DMat4', shape = [2000000000] }", "memory");
}

/// Checks a scene that reads one array from a file, with 1 GB of memory.
#[cfg(target_os = "linux")]
fn read_in_little_memory(ty: &str, file: &str, contents: impl AsRef<[u8]>) -> crate::folder::Outcome {
    let folder = Folder::with(&[("a.toml", &format!("entities.e.position = {{ type = '{ty}', file = '{file}' }}"))]);
    folder.write(file, contents);
    folder.weft_under("-d 1000000", "check a.toml --device portable --threads 1")
}

#[test]
#[cfg(target_os = "linux")]
fn narrow_numbers_count_towards_the_limit_as_they_will_be_stored() {
    // Only the header is there, so a file within the limit is refused for its missing data.
    let compressed = |dataset: &str, ty: &str, mebibytes: u32| {
        let array = format!("<FieldData><DataArray type='{ty}' format='appended' offset='0'/></FieldData>");
        let start = format!(
            "<VTKFile compressor='vtkZLibDataCompressor'><{dataset}><Piece NumberOfPoints='0' Extent='0 0 0 0 0 0'/>
            {array}</{dataset}><AppendedData encoding='raw'>_"
        );
        let header = [mebibytes, 1 << 20, 0].map(u32::to_le_bytes);
        [start.as_bytes(), header.as_flattened(), b"</AppendedData></VTKFile>"].concat()
    };
    for (dataset, ty, limit) in [
        ("UnstructuredGrid", "UInt8", 128),
        ("UnstructuredGrid", "Bit", 16),
        ("ImageData", "UInt8", 1024),
        ("ImageData", "Bit", 128),
    ] {
        read_in_little_memory("Vec3", "a.vtu", compressed(dataset, ty, limit)).says(2, &["ends early"]);
        read_in_little_memory("Vec3", "a.vtu", compressed(dataset, ty, limit + 1)).says(2, &["past 1 GiB"]);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn what_a_small_file_implies_is_refused_past_the_limit_or_the_memory() {
    let matrix = |rest: &str| format!("%%MatrixMarket matrix coordinate real general\n{rest}");
    let lone_entries: String = (0..5000).map(|block| format!("{} 1 1\n", 128 * block + 1)).collect();
    let blocks = matrix(&format!("640000 640000 5000\n{lone_entries}"));
    let grid = "# vtk DataFile Version 3.0\n\nASCII\nDATASET STRUCTURED_POINTS\nDIMENSIONS 400 400 400";
    let nodes: String = (1..=2000).map(|tag| format!("{tag} 0 0 0\n")).collect();
    let without_rows = format!(
        "$MeshFormat\n2.2 0 8\n$EndMeshFormat\n$Nodes\n2000\n{nodes}$EndNodes\n$Elements\n0\n$EndElements
        $NodeData\n1\nposition\n0\n3\n0\n65535\n0\n$EndNodeData"
    );
    for (ty, file, contents, words) in [
        ("Sparse<Matrix<f64, 128, 128>>", "a.mtx", blocks, "over 67108864 zeros"),
        ("Sparse<f64>", "a.mtx", matrix("2000000000 2000000000 0"), "over 67108864 empty rows"),
        ("f64", "a.msh", without_rows, "lacks over 67108864 numbers"),
        ("Complex<f64>", "a.mtx", matrix("8192 8192 0"), "not enough memory"),
        ("Vec3", "a.vtk", grid.into(), "not enough memory"),
        ("[i32; 8]", "a.vtk", grid.into(), "not enough memory"),
    ] {
        read_in_little_memory(ty, file, contents).says(2, &[words]);
    }
}

#[test]
fn pieces_may_differ_in_type_but_not_in_their_arrays() {
    let read = |arrays: &[(&str, &str)]| {
        let piece = |(attributes, numbers): &(&str, &str)| {
            format!(
                "<Piece NumberOfPoints='1'><Points><DataArray type='Int8'>0</DataArray></Points>
                <PointData><DataArray {attributes}>{numbers}</DataArray></PointData></Piece>"
            )
        };
        let pieces: String = arrays.iter().map(piece).collect();
        let folder =
            Folder::with(&[("a.vtu", &format!("<VTKFile><UnstructuredGrid>{pieces}</UnstructuredGrid></VTKFile>"))]);
        let array = weft::Array::<f64>::load(folder.path("a.vtu"), &["a"]);
        array.map(|array| array.as_slice().to_vec()).map_err(|error| error.to_string())
    };
    let byte = ("Name='a' type='Int8'", "-1");
    let float = ("Name='a' type='Float32'", "0.5");
    let pair = ("Name='a' type='Int8' NumberOfComponents='2'", "1 2");
    let text = ("Name='b' type='String'", "");
    assert_eq!(read(&[byte, float, byte, float]), Ok(vec![-1.0, 0.5, -1.0, 0.5]));
    assert!(read(&[byte, text, byte]).unwrap_err().contains("do not all have `a`"));
    // The total is right, so only the components show that a row is missing.
    assert!(read(&[byte, text, pair]).unwrap_err().contains("components of `a`"));
}

#[test]
#[cfg(target_os = "linux")]
fn thousands_of_parameters_take_little_memory() {
    let parameters = |range: std::ops::Range<i32>| range.map(|n| format!("params.p{n} = {n}\n")).collect::<String>();
    let entries = "entities.e.a = { type = 'i32', shape = [1] }
        step = [{ set = 'p1999', to = 'p1999 + p47' }, { set = 'a', to = 'p1999 + p15' }]
        check = [{ value = 'a', equals = [2061] }]";
    let variant = format!("extends = 'base.toml'\n{}{entries}", parameters(1000..2000));
    let folder = Folder::with(&[("base.toml", &parameters(0..1500)), ("a.toml", &variant)]);
    folder.weft_under("-d 1000000", "run a.toml --device portable --threads 1").says(0, &["ok"]);
}

#[test]
fn a_long_run_of_launches_is_fused_in_groups() {
    let source = format!("#[procedure] fn p(a: &mut Array<i32>) {{ {} }}", "k(a); ".repeat(300));
    let scene = format!(
        "source = '#[kernel] fn k(a: &mut Array<i32>) {{ a[tid()] += 1; }} {source}'
        entities.e.a = {{ type = 'i32', shape = [2] }}
        steps = 2
        step = [{{ call = 'p' }}]
        check = [{{ value = 'a', equals = [600, 600] }}]"
    );
    let folder = Folder::with(&[("a.toml", &scene)]);
    folder.weft("run a.toml --device portable").says(0, &["ok"]);
    let program = folder.weft("emit a.toml --as program --device portable").stdout;
    assert_eq!(program.matches("launch").count(), 3, "{program}");
}

#[test]
fn an_interrupt_stops_a_kernel_that_never_ends() {
    let scene = in_kernel("while a[0] >= 0.0 { a[0] += 1.0; }", "") + "\nsetup = [{ print = '1' }]";
    let folder = Folder::with(&[("a.toml", &scene)]);
    let log = std::fs::File::create(folder.path("log")).unwrap();
    let mut child = folder.command("run a.toml").stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap();
    wait_until(|| !folder.read("log").is_empty());
    std::process::Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]).status().unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(130));
}
