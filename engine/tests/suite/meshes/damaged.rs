//! Meshes that are cut short, inconsistent or hostile.

use weft::Array;
use weft::glam::DVec3;

use super::{refused, sample};
use crate::folder::Folder;
use crate::support::seeds;

#[test]
fn an_inconsistent_mesh_names_its_line() {
    let folder = Folder::with(&[]);
    for (name, old, new, words) in [
        ("text_22.msh", "2.2 0 8", "4 0 8", "version 4 of the format"),
        ("text_22.msh", "\n3 0 1 1\n", "\n3 0 1\n", "the line ends before a coordinate"),
        ("text_22.msh", "\n3 0 1 1\n", "\n3 0 nan 1\n", "a coordinate is NaN"),
        ("text_22.msh", "\n3 0 1 1\n", "\n2 0 1 1\n", "node 2 is listed twice"),
        ("text_22.msh", "\n2 9 2 7 1 1 ", "\n2 9 2 7 1 64 ", "an element has the node 64"),
        ("text_22.msh", "\n2 9 2 7 1 1 ", "\n2 200 2 7 1 1 ", "elements of type 200"),
        ("text_22.msh", "\n2 9 2 7 1 1 ", "\n2 2 2 7 1 1 ", "expected the end of the line"),
        ("text_41.msh", "\n27 63 ", "\n27 99999999999 ", "99999999999 nodes are announced, but their blocks hold 63"),
        ("text_42.vtk", "\n8 4 5 7 6", "\n8 4 5 12 6", "cell 1 has the point 12, but there are 12"),
        ("text_42.vtk", "\n8 4 5 7 6", "\n9 4 5 7 6", "cell 1 does not fit"),
        ("text_42.vtk", "\n12\n", "\n99\n", "99 is no type of cell"),
        ("text_51.vtk", "\n0 8 16", "\n0 17 16", "expected an offset from 0 to 16, found 17"),
        ("text_51.vtk", "\nPOINT_DATA 12", "\nPOINT_DATA 13", "this announces 13 points, but there are 12"),
        ("text.vtu", " 8 9 11 10\n", " 8 9 11 -1\n", "cell 1 has the point -1"),
        ("text.vtu", " 3.5 4.5 3 4 5 6\n", " 3.5 4.5 3 4 5\n", "the data ends before a number of `temperature`"),
        ("text.vtu", " 3.5 4.5 3 4 5 6\n", " 3.5 4.5 3 4 5 6 7\n", "`temperature` has more than the 12 numbers"),
        ("text.vtu", " </Cells>", " </Cell>", "the XML is damaged"),
    ] {
        let text = std::fs::read_to_string(sample(name)).unwrap();
        let line = text[..text.find(old).expect(old) + 1].matches('\n').count() + 1;
        for ending in ["\n", "\r\n"] {
            folder.write(name, text.replacen(old, new, 1).replace('\n', ending));
            refused::<DVec3>(&folder.path(name), &[], &format!("line {line}: {words}"));
        }
    }
}

fn samples() -> Vec<(String, Vec<u8>)> {
    let names = sample("").read_dir().unwrap().map(|file| file.unwrap().file_name().display().to_string());
    let mut names: Vec<_> = names.filter(|name| name.contains(".msh") || name.contains(".vt")).collect();
    names.sort();
    assert_eq!(names.len(), 18);
    names.into_iter().map(|name| (name.clone(), std::fs::read(sample(&name)).unwrap())).collect()
}

#[test]
fn a_mesh_that_is_cut_short_names_its_line_or_byte() {
    let folder = Folder::with(&[]);
    for (name, bytes) in samples() {
        let mut named = 0;
        for part in 0..40 {
            folder.write(&name, &bytes[..bytes.len() * part / 40]);
            // A file that ends between two sections is whole, but for their data.
            let Err(error) = Array::<DVec3>::load(folder.path(&name), &["position"]) else { continue };
            let message = error.to_string();
            assert!(message.contains("`: line ") || message.contains("`: byte "), "{message}");
            named += 1;
        }
        assert!(named >= if name.ends_with(".vtk") { 25 } else { 38 }, "{name}: {named}");
    }
}

#[test]
fn a_damaged_mesh_is_refused_or_has_its_nodes_in_range() {
    let folder = Folder::with(&[]);
    let words: [&[u8]; 8] =
        [b"0", b"-1", b"18446744073709551615", b"2147483647", b"\n", b"", b"\xff\xff\xff\x7f", b"\0"];
    for (name, original) in samples() {
        for seed in seeds(60) {
            let random = blake3::hash(format!("{name} {seed}").as_bytes());
            let [a, b, word, len, ..] = random.as_bytes().map(usize::from);
            let at = (a << 8 | b) % (original.len() - 4);
            let mut bytes = original.clone();
            bytes.splice(at..at + len % 5, words[word % 8].iter().copied());
            folder.write(&name, bytes);
            weft::load_through(
                |path| std::fs::read(path),
                || {
                    let path = folder.path(&name);
                    let Ok(points) = Array::<DVec3>::load(&path, &["position"]) else { return };
                    for select in ["hexahedron", "tetra10", "steel"] {
                        let Ok(nodes) = Array::<u32>::load(&path, &[select]) else { continue };
                        assert!(nodes.as_slice().iter().all(|&node| (node as usize) < points.len()), "{name} {seed}");
                        drop(Array::<f64>::load(&path, &[select, "middle"]));
                    }
                },
            );
        }
    }
}

#[test]
#[cfg(target_os = "linux")]
fn huge_counts_and_compression_bombs_take_little_memory() {
    use std::io::Write;

    use flate2::Compression;
    use flate2::write::ZlibEncoder;

    let mut zeros = ZlibEncoder::new(Vec::new(), Compression::fast());
    zeros.write_all(&vec![0; 1 << 22]).unwrap();
    let zeros = zeros.finish().unwrap();
    let bomb = |points: u64, blocks: u64, block_len: u64| {
        let start = format!(
            r#"<VTKFile header_type="UInt64" compressor="vtkZLibDataCompressor"><UnstructuredGrid>
            <Piece NumberOfPoints="{points}"><Points>
            <DataArray type="Float64" NumberOfComponents="3" format="appended" offset="0"/>
            </Points></Piece></UnstructuredGrid><AppendedData encoding="raw">_"#
        );
        let header = [blocks, block_len, 0, zeros.len() as u64].map(u64::to_le_bytes);
        [start.as_bytes(), header.as_flattened(), &zeros, b"</AppendedData></VTKFile>"].concat()
    };
    let vtk = |rest: &str| format!("# vtk DataFile Version 3.0\n\n{rest}\n").into_bytes();
    for (name, bytes, words) in [
        ("a.vtu", bomb(1, 1, 24), "does not expand to 24 bytes"),
        ("a.vtu", bomb(1, 1, 1 << 22), "needs 24"),
        ("a.vtu", bomb(1 << 30, 3 << 11, 1 << 22), "past 1 GiB"),
        ("a.vtu", "<a>".repeat(100_000).into_bytes(), "nests too deeply"),
        ("a.vtk", vtk("BINARY\nDATASET POLYDATA\nPOINTS 2000000000 double"), "the data ends within `POINTS`"),
        ("a.vtk", vtk("ASCII\nDATASET POLYDATA\nPOINTS 2000000000 double"), "line 5: the data ends"),
        ("a.vtk", vtk("ASCII\nDATASET STRUCTURED_POINTS\nDIMENSIONS 1000 1000 1000"), "has no data"),
        ("a.msh", "$MeshFormat\n4.1 0 8\n$EndMeshFormat\n$Nodes\n1 1 1 1\n0 1 0 2000000000\n".into(), "line 6"),
    ] {
        let folder =
            Folder::with(&[("a.toml", &format!("entities.a.position = {{ type = 'Vec3', file = '{name}' }}"))]);
        folder.write(name, bytes);
        folder.weft_under("-d 1000000", "check a.toml --device portable --threads 1").says(2, &[words]);
    }
}
