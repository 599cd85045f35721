//! Solves with a `Sparse`.

use weft::{Device, ErrorKind, Result};

use super::derivatives::{expected, found};
use super::{CHAIN, METHODS, System, assert_near, built, numbers, stepping};

/// The matrix that `chain` applies.
const MATRIX: &str = "sparse(concat(arange(12), concat(arange(11) + 1, arange(11))), \
    concat(arange(12), concat(arange(11), arange(11) + 1)), \
    concat(d, concat(full([11], -1.0 - skew), full([11], -1.0 + skew))), [12, 12])";

#[test]
fn each_method_gives_the_solution_and_its_derivative() -> Result<()> {
    for (method, skew) in METHODS.into_iter().zip([0.0, 0.4, 0.4]) {
        let scene = stepping(&format!(r#"solve({MATRIX}, b, method = "{method}", guess = g, fixed = held)"#), skew);
        let system = System::new(skew, true);
        assert_near(&numbers(&mut scene.run(&Device::portable())?, "u"), &system.solution(), 1e-8);
        assert_near(&found(&scene, &Device::portable())?, &expected(&system), 1e-5);
    }
    Ok(())
}

/// It is the inverse of a matrix that has only diagonal blocks, also of what fixed components leave of them.
#[test]
fn jacobi_inverts_whole_blocks() {
    let text = "[entities.pairs]
        block = { type = 'Mat2', values = [[[2e-20, 1e-20], [1e-20, 2e-20]], [[5, 2], [2, 1]]] }
        b = { type = 'Vec2', values = [[3e-20, 0], [1, 1]] }
        held = { type = 'BVec2', values = [[false, false], [false, true]] }";
    for (fixed, second) in [("false", "[-1.0, 3.0]"), ("held", "[0.2, 0.0]")] {
        let mut simulation = built(text, &Device::portable());
        let solve = format!("solve(sparse([0, 1], [0, 1], block, [2, 2]), b, fixed = {fixed})");
        let miss = format!("{{ let x = {solve}; (x[0] - [2.0, -1.0]).length() + (x[1] - {second}).length() }}");
        assert_near(&numbers(&mut simulation, &miss), &[0.0], 1e-4);
        assert_eq!(simulation.solver_iterations(), 1);
    }
}

#[test]
fn a_matrix_that_does_not_fit_is_refused() {
    for (solve, words) in [
        ("solve(sparse([0], [0], 1.0, [12, 3]), b)", "takes a square matrix"),
        ("solve(sparse([0], [0], 1.0, [3, 3]), b)", "has 3 rows, and the right side 12"),
        ("solve(sparse([0], [0], 1.0f32, [12, 12]), b)", "give an array of `f32`"),
    ] {
        let error = built(CHAIN, &Device::portable()).eval(solve).unwrap_err();
        assert!(error.kind() == ErrorKind::Invalid && error.to_string().contains(words), "{error}");
    }
}
