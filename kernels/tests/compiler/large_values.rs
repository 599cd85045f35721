//! Large values stay loops over memory, so the code does not grow with their size.

use weft_kernels::adjoint::Request;
use weft_kernels::ir::{Kernel, Op};
use weft_kernels::{Program, Source};

use crate::compile;

/// Counts each scalar that an instruction moves. A kernel of this size takes LLVM about a second.
const MOST_SIZE: usize = 3000;

fn size(kernel: &Kernel) -> usize {
    let mut size = 0;
    kernel.body.walk(&mut |inst| size += inst.op.access().map_or(1, |access| access.offsets.len()));
    size
}

fn with_size(n: usize, body: &str) -> String {
    format!(
        "const N: usize = {n}; type M = Matrix<f32, N, N>; type V = Vector<f32, N>;
        struct Layer {{ weights: M, bias: V }}
        #[kernel] fn k(out: &mut Array<M>, y: &mut Array<V>, a: &Array<M>, x: &Array<V>, layers: &Array<Layer>, w: M) {{
            let i = tid();
            {body}
        }}"
    )
}

#[test]
fn code_stays_small_at_every_size() {
    for body in [
        "out[i] = a[i] * a[i + 1] * w;",
        "out[i] = (a[i] + w * 2.0 - M::IDENTITY).transpose().abs() / 3.0;",
        "out[i] = a[i].inverse(); y[i][0] = w.determinant();",
        "y[i] = w * (a[i] * x[i]).sin();",
        "let layer = layers[i]; y[i] = layer.weights * x[i] + layer.bias;",
        "let mut m = M::ZERO; for r in 0..N { for c in 0..N { m[[r, c]] = x[i][r] + c as f32; } } out[i] = m * m;",
        "let mut m = a[i]; for _ in 0..i { m = if m == w { m * m } else { -m }; } out[0] += m;",
        "out[i] = (a[i] as Matrix<f64, N, N> * 0.5) as M;",
    ] {
        for n in [9, 12, 16, 17, 27, 64] {
            let size = size(&compile(&with_size(n, body)).unwrap_or_else(|error| panic!("{error}"))[0]);
            assert!(size <= MOST_SIZE, "{size} operations at {n} by {n} for `{body}`");
        }
    }
}

#[test]
fn so_does_a_gradient() {
    for body in
        ["y[i] = a[1] * (a[0] * x[i]).max(V::ZERO);", "y[i] = w * (w * x[i]).sin();", "out[i] = a[i].inverse() * w;"]
    {
        let source = Source::new("test.rs", with_size(64, body));
        let program = Program::parse(&[source], &|_| Err(std::io::ErrorKind::NotFound.into())).unwrap();
        let kernel = program.declared_instances().unwrap()[0].compile(false).unwrap();
        let request =
            Request { varied: &[true; 6], useful: &[true; 6], summed: &[false; 6], wide_sums: false, bins: 1 };
        let adjoint = program.differentiable(&kernel).unwrap().adjoint(&request).unwrap().unwrap();
        let size = size(&adjoint.reverse.kernel);
        assert!(size <= MOST_SIZE, "{size} operations in the adjoint of `{body}`");
    }
}

#[test]
fn a_value_that_does_not_change_is_not_copied_and_memory_is_used_again() {
    let locals = |body: &str| {
        let kernel = &compile(&with_size(64, body)).unwrap()[0];
        let is_used = |id: usize| kernel.body.any(&|op| matches!(op, Op::LocalStore(local, ..) if local.index() == id));
        (0..kernel.locals.len()).filter(|&id| kernel.locals[id].len == 64 * 64 && is_used(id)).count()
    };
    assert_eq!(locals("let m = a[i]; y[i] = m * x[i] + w * x[i]; out[i] = m;"), 0);
    assert_eq!(locals("let m = out[i]; out[i + 1] = w; out[i + 2] = m;"), 1);
    assert_eq!(locals(&format!("out[i] = w{};", " + a[i] * 2.0".repeat(30))), 3);
}
