//! Matrix Market files as arrays.

use weft::Array;
use weft::glam::{DVec2, DVec3};

use super::{load, refused, sample};
use crate::folder::Folder;

#[test]
fn matrices_that_scipy_wrote() {
    for (name, expected) in [
        ("general", [0.5, 0.0, 0.0, 0.25, 0.625, 0.0, 0.0, -0.375, 0.75]),
        ("symmetric", [4.0, 2.0, 0.0, 2.0, 5.0, -3.0, 0.0, -3.0, 6.0]),
        ("skew", [0.0, -0.25, 0.0, 0.25, 0.0, 0.375, 0.0, -0.375, 0.0]),
    ] {
        for layout in ["array", "coordinate"] {
            let path = sample(&format!("{name}_{layout}.mtx"));
            let matrix = Array::<f64>::load(&path, &[]).unwrap();
            assert_eq!((matrix.shape(), matrix.as_slice()), (&[3, 3][..], &expected[..]), "{name} {layout}");
            assert_eq!(load::<DVec3>(&path, &[])[1], DVec3::from_slice(&expected[3..]));
        }
    }
    assert_eq!(load::<u8>(&sample("pattern.mtx"), &[]), [0, 0, 0, 1, 0, 0, 0, 1, 0]);
    refused::<i32>(&sample("general_array.mtx"), &[], "0.5 does not fit");
    refused::<f64>(&sample("hermitian_array.mtx"), &[], "complex");
}

#[test]
fn complex_numbers_and_blocks() {
    let scene = r#"
        check = [
            { value = "array", equals = "coordinate" },
            { value = "array[[1, 0]]", equals = [0, 2] },
            { value = "array[[0, 1]]", equals = [0, -2] },
            { value = "block * x", equals = [[0.5, 1.5, 1.5]] },
        ]
        [entities.a]
        array = { type = "Complex<f32>", file = "hermitian_array.mtx" }
        coordinate = { type = "Complex<f32>", file = "hermitian_coordinate.mtx" }
        block = { type = "Sparse<DMat3>", file = "general_coordinate.mtx" }
        x = { type = "DVec3", values = [[1, 2, 3]] }
    "#;
    let scene =
        scene.replace("file = \"", &format!("file = \"{}/", sample("").display().to_string().replace('\\', "/")));
    Folder::with(&[("a.toml", &scene)]).weft("run a.toml --device portable").says(0, &[]);
}

#[test]
fn one_column_is_a_vector_and_repeats_are_summed() {
    let text =
        "\u{feff}%%MatrixMarket Matrix Coordinate Real General\r\n% a\r\n\r\n4 1 3\r\n1 1 1.5D0\r\n4 1 2\r\n1 1 +1";
    let folder = Folder::with(&[("b.mtx", text)]);
    assert_eq!(Array::<f32>::load(folder.path("b.mtx"), &[]).unwrap().shape(), [4]);
    assert_eq!(load::<DVec2>(&folder.path("b.mtx"), &[]), [DVec2::new(2.5, 0.0), DVec2::new(0.0, 2.0)]);
}

#[test]
fn a_damaged_matrix_names_its_line() {
    for (text, words) in [
        ("coordinate real general\n2 2 2\n1 1 1\n", "line 3: the data ends after 1 of 2 entries"),
        ("coordinate real general\n2 2 1\n1 1 1\n2 2 1\n", "line 4: there are more than the 1 entries"),
        ("coordinate real general\n2 2 2\n1 1\n2 2 1\n", "line 3: the line ends before a value"),
        ("coordinate real general\n2 2 1\n1 1 1 5\n", "line 3: expected the end of the line"),
        ("coordinate real general\n2 2 1\n0 1 1\n", "line 3: 0 is not a row from 1 to 2"),
        ("coordinate real general\n2 2 1\n1 1 1,5\n", "line 3: expected a value, found `1,5`"),
        ("coordinate real general\n2 2 999999999999\n", "after 0 of 999999999999"),
        ("coordinate real general\n40000 40000 0\n", "Sparse<f64>"),
        ("coordinate real symmetric\n2 2 2\n2 1 1\n1 2 1\n", "line 4: this entry's mirror image"),
        ("coordinate real symmetric\n2 3 0\n", "line 2: a matrix of 2 by 3 has no symmetry"),
        ("coordinate real skew-symmetric\n2 2 1\n1 1 1\n", "line 3: a skew-symmetric"),
        ("coordinate integer general\n1 1 1\n1 1 9007199254740993\n", "53 bits"),
        ("array real general\n2000000000 2000000000\n1\n", "line 3: the data ends before a value"),
        ("array real general\n3000000000 1\n", "line 2: the number of rows"),
        ("array quaternion general\n", "line 1: expected one of `real`"),
    ] {
        let folder = Folder::with(&[("a.mtx", &format!("%%MatrixMarket matrix {text}"))]);
        refused::<f64>(&folder.path("a.mtx"), &[], words);
    }
}
