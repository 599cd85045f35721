//! `.npy` files, against bytes that are put together here by the format's description.

use std::path::PathBuf;

use tempfile::TempDir;
use weft::glam::{Mat2, Vec2, Vec3};
use weft::half::f16;
use weft::num_complex::{Complex32, Complex64};
use weft::{Array, Element, ErrorKind, Result};

struct File {
    path: PathBuf,
    folder: TempDir,
}

fn file(descr: &str, fortran_order: &str, shape: &str, data: impl IntoIterator<Item = u8>) -> File {
    let header = format!("{{'descr': {descr}, 'fortran_order': {fortran_order}, 'shape': {shape}, }}\n");
    let length = (header.len() as u16).to_le_bytes();
    let bytes = [&b"\x93NUMPY\x01\x00"[..], &length, header.as_bytes(), &data.into_iter().collect::<Vec<_>>()].concat();
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("array.npy");
    std::fs::write(&path, bytes).unwrap();
    File { path, folder }
}

/// The header, without its spaces, and the data of a saved array.
fn saved<T: Element>(array: &Array<T>) -> Result<(String, Vec<u8>)> {
    let old = file("'<f4'", "False", "(0,)", []);
    array.save_npy(&old.path)?;
    assert_eq!(old.folder.path().read_dir().unwrap().count(), 1, "no temporary file is left");
    assert_eq!(Array::<T>::load_npy(&old.path)?.to_string(), array.to_string());
    let bytes = std::fs::read(&old.path).unwrap();
    let (header, data) = bytes[10..].split_at(usize::from(u16::from_le_bytes([bytes[8], bytes[9]])));
    Ok((String::from_utf8_lossy(header).replace(' ', ""), data.to_vec()))
}

#[test]
fn any_byte_order_memory_order_and_type() -> Result<()> {
    let expected = [Vec3::new(0.0, 1.0, 2.0), Vec3::new(3.0, 4.0, 5.0)];
    let files = [
        file("'<f4'", "False", "(2, 3)", (0..6).flat_map(|n| (n as f32).to_le_bytes())),
        file("'>f8'", "False", "(2, 3)", (0..6).flat_map(|n| f64::from(n).to_be_bytes())),
        file("'<f2'", "False", "(2, 3)", (0..6).flat_map(|n| f16::from_f32(n as f32).to_le_bytes())),
        file("'>i2'", "True", "(2, 3)", [0_i16, 3, 1, 4, 2, 5].into_iter().flat_map(i16::to_be_bytes)),
        file("'|u1'", "False", "(2, 3)", 0..6),
    ];
    for file in files {
        assert_eq!(Array::<Vec3>::load_npy(&file.path)?.as_slice(), expected);
    }
    assert_eq!(
        Array::<bool>::load_npy(&file("'|b1'", "False", "(3,)", [0, 1, 2]).path)?.as_slice(),
        [false, true, true]
    );
    Ok(())
}

#[test]
fn fortran_order_across_many_blocks() -> Result<()> {
    let data = (0..50).flat_map(|k| (0..40).flat_map(move |j| (0..30).map(move |i| i * 10_000 + j * 100 + k)));
    let file = file("'<i4'", "True", "(30, 40, 50)", data.flat_map(i32::to_le_bytes));
    let expected = Array::from_fn([30, 40, 50], |at| (at[0] * 10_000 + at[1] * 100 + at[2]) as i32)?;
    assert!(Array::<i32>::load_npy(&file.path)? == expected);
    Ok(())
}

#[test]
fn numpys_default_types_narrow_across_many_blocks() -> Result<()> {
    let numbers = || (0..30_000).map(|n| if n == 9_000 { f64::INFINITY } else { f64::from(n) / 10.0 });
    let floats = file("'<f8'", "False", "(15000, 2)", numbers().flat_map(f64::to_le_bytes));
    let loaded = Array::<Vec2>::load_npy(&floats.path)?;
    assert!(loaded.iter().flat_map(Vec2::to_array).eq(numbers().map(|n| n as f32)));
    let integers = file("'<i8'", "False", "(30000,)", (0..30_000_i64).flat_map(|n| (-n).to_le_bytes()));
    assert!(Array::<i32>::load_npy(&integers.path)? == Array::multiples([30_000], -1)?);
    assert!(Array::<i32>::load_npy(&file("'<i8'", "False", "(1,)", (1_i64 << 31).to_le_bytes()).path).is_err());
    assert!(Array::<f32>::load_npy(&file("'<f8'", "False", "(1,)", 1e39_f64.to_le_bytes()).path).is_err());
    Ok(())
}

#[test]
fn matrices_are_stored_by_rows() -> Result<()> {
    let matrix = Mat2::from_cols(Vec2::new(1.0, 3.0), Vec2::new(2.0, 4.0));
    assert_eq!(Array::<Mat2>::load_npy(&file("'|u1'", "False", "(1, 2, 2)", 1..5).path)?[0], matrix);
    let (header, data) = saved(&Array::filled([1], matrix)?)?;
    assert!(header.contains("'<f4'") && header.contains("(1,2,2"), "{header}");
    assert_eq!(data, [1.0_f32, 2.0, 3.0, 4.0].map(f32::to_le_bytes).concat());
    Ok(())
}

#[test]
fn complex_numbers_are_numpys() -> Result<()> {
    let expected = [0.0, 2.0, 4.0, 6.0].map(|re| Complex32::new(re, re + 1.0));
    let files = [
        file("'<c8'", "False", "(2, 2)", (0..8).flat_map(|n| (n as f32).to_le_bytes())),
        file("'<c16'", "False", "(2, 2)", (0..8).flat_map(|n| f64::from(n).to_le_bytes())),
        file("'>c16'", "True", "(2, 2)", [0, 1, 4, 5, 2, 3, 6, 7].into_iter().flat_map(|n| f64::from(n).to_be_bytes())),
    ];
    for file in files {
        let loaded = Array::<Complex32>::load_npy(&file.path)?;
        assert!(loaded.shape() == [2, 2] && loaded.as_slice() == expected);
        assert_eq!(Array::<[Complex32; 2]>::load_npy(&file.path)?.as_slice().as_flattened(), expected);
        assert!(Array::<f32>::load_npy(&file.path).unwrap_err().to_string().contains("Complex<f32>"));
    }
    let reals = file("'<f8'", "False", "(2,)", [3.0_f64, 4.0].into_iter().flat_map(f64::to_le_bytes));
    assert_eq!(Array::<Complex32>::load_npy(&reals.path)?.as_slice(), [3.0.into(), 4.0.into()]);

    let (header, data) = saved(&Array::filled([1], Complex64::new(1.0, -2.0))?)?;
    assert!(header.contains("'<c16'") && header.contains("(1,)"), "{header}");
    assert_eq!(data, [1.0_f64, -2.0].map(f64::to_le_bytes).concat());

    #[derive(Clone, Copy, Element)]
    #[repr(C)]
    struct Mode {
        order: u8,
        amplitudes: [Complex32; 2],
    }
    let (header, _) = saved(&Array::filled([1], Mode { order: 3, amplitudes: [expected[1], expected[2]] })?)?;
    assert!(header.contains("('amplitudes','<c8',(2,)"), "{header}");
    Ok(())
}

#[test]
fn records_match_by_name_and_skip_padding() -> Result<()> {
    #[derive(Clone, Copy, Debug, PartialEq, Element)]
    #[repr(C)]
    struct Grain {
        id: u8,
        at: Vec2,
    }
    let descr = "[('at', '|i1', (2,)), ('', '|V1'), ('other', '|u1'), ('id', '>u2')]";
    let grains = Array::<Grain>::load_npy(&file(descr, "False", "(1,)", [255, 2, 99, 99, 0, 7]).path)?;
    assert_eq!(grains[0], Grain { id: 7, at: Vec2::new(-1.0, 2.0) });
    assert_eq!(saved(&grains)?.1, [&[7][..], &(-1.0_f32).to_le_bytes(), &2.0_f32.to_le_bytes()].concat());
    let lacking = Array::<Grain>::load_npy(&file("[('id', '|u1')]", "False", "(1,)", [7]).path);
    assert!(lacking.unwrap_err().to_string().contains("lack the field `at`"));
    Ok(())
}

#[test]
fn strings_and_empty_arrays_survive() -> Result<()> {
    assert!(saved(&Array::<String>::from_literal(["", "水b"])?)?.0.contains("'<U2'"));
    assert!(saved(&Array::<Vec3>::zeros([0])?)?.0.contains("(0,3"));
    let text = file("'<U1'", "False", "(1,)", [b'1', 0, 0, 0]);
    assert_eq!(Array::<i32>::load_npy(&text.path).unwrap_err().kind(), ErrorKind::StringUse);
    Ok(())
}

#[test]
fn bad_files_are_refused_with_their_cause() {
    let nested = format!("{}{}", "[".repeat(20_000), "]".repeat(20_000));
    let cases = [
        (file("'<i4'", "False", "(2000000000,)", [0; 8]), "needs 8000000000 bytes"),
        (file("'<i4'", "False", "(4294967296, 4294967296)", []), "bytes of data"),
        (file("'<i4'", "False", "(1,)", [0; 8]), "but it has 8"),
        (file("'<i4'", "False", "(0, 4294967296)", []), "past the limit"),
        (file("'<i4'", "False", "(-1,)", []), "negative"),
        (file("'|O'", "False", "(1,)", [0; 8]), "Python objects"),
        (file("'<c8'", "False", "(1,)", [0; 8]), "does not convert"),
        (file(&nested, "False", "(1,)", []), "nests too deeply"),
        (file("'<f4'", "False", "(2,)", [1.0_f32, 2.5].map(f32::to_le_bytes).concat()), "2.5 does not fit `i32`"),
        (file("'<f4'", "False", "(1,)", f32::NAN.to_le_bytes()), "NaN does not fit `i32`"),
    ];
    for (file, cause) in cases {
        let message = Array::<i32>::load_npy(&file.path).unwrap_err().to_string();
        assert!(message.contains(cause) && message.contains("array.npy"), "{message}");
    }
}
