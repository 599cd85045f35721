//! `svd`, `polar` and `symmetric_eigen`, on matrices that are built from known factors.

use weft::glam::{DMat2, DMat3, DQuat, DVec2, DVec3};
use weft::{Array, Kernels, Op, Result, Simulation};

use super::neighbours::Random;
use crate::support::devices;

const KERNELS: &str = "
    #[kernel]
    fn factor<M, W, V>(m: &Array<W>, factors: &mut Array2<W>, values: &mut Array2<V>) {
        let i = tid();
        let narrow = m[i] as M;
        let ((u, sigma, v), (r, s)) = (narrow.svd(), narrow.polar());
        let (vectors, spectrum) = (narrow + narrow.transpose()).symmetric_eigen();
        for (k, factor) in [u, v, r, s, vectors].iter().enumerate() { factors[[i, k]] = factor as W; }
        values[[i, 0]] = sigma as V;
        values[[i, 1]] = spectrum as V;
    }
";

const SIZES: [f64; 9] = [1.0, 1.0, 0.999_999, 0.5, 1e-3, 1e-7, 1e-12, 1e-25, 0.0];

macro_rules! factors_hold {
    ($name:ident, $kernel:literal, $matrix:ty, $vector:ty, $rotation:expr, $tolerance:expr) => {
        #[test]
        fn $name() -> Result<()> {
            let mut random = Random(1);
            let (mut matrices, mut sigmas) = (Vec::new(), Vec::new());
            for case in 0..3000 {
                let mut sigma = <$vector>::ZERO.to_array().map(|_| SIZES[random.below(SIZES.len())]);
                sigma.sort_by(|a, b| b.total_cmp(a));
                sigma[sigma.len() - 1] *= [1.0, -1.0][case % 2];
                let sigma = <$vector>::from(sigma) * [1.0, 1e30, 1e-6][case % 3];
                let mut turn = || if random.below(4) == 0 { <$matrix>::IDENTITY } else { $rotation(&mut random) };
                matrices.push(turn() * <$matrix>::from_diagonal(sigma) * turn());
                sigmas.push(sigma);
            }
            for device in devices() {
                let mut simulation = Simulation::new(&device, &Kernels::parse("kernels.rs", KERNELS)?);
                simulation.insert("all", "m", Array::from_slice(&matrices)?)?;
                simulation.insert("all", "factors", Array::<$matrix>::zeros([matrices.len(), 5])?)?;
                simulation.insert("all", "values", Array::<$vector>::zeros([matrices.len(), 2])?)?;
                simulation.run(Op::kernel($kernel))?;
                let (factors, _) = simulation.read::<$matrix>("factors")?.as_chunks();
                let (values, _) = simulation.read::<$vector>("values")?.as_chunks();
                for (case, (&m, expected)) in matrices.iter().zip(&sigmas).enumerate() {
                    let ([u, v, r, s, vectors], [sigma, spectrum]) = (factors[case], values[case]);
                    let (near, context) = ($tolerance * expected.x, format!("{m} on {}", device.name()));
                    for rotation in [u, v, r, vectors] {
                        let square = rotation * rotation.transpose();
                        assert!(square.abs_diff_eq(<$matrix>::IDENTITY, $tolerance), "{rotation} of {context}");
                        assert!(rotation.determinant() > 0.0, "{context}");
                    }
                    assert!(sigma.abs_diff_eq(*expected, near), "{sigma} of {context}");
                    assert!((u * <$matrix>::from_diagonal(sigma) * v.transpose()).abs_diff_eq(m, near), "{context}");
                    assert!((r * s).abs_diff_eq(m, near) && s == s.transpose(), "{context}");
                    let symmetric = vectors * <$matrix>::from_diagonal(spectrum) * vectors.transpose();
                    assert!(symmetric.abs_diff_eq(m + m.transpose(), 2.0 * near), "{context}");
                    assert!(spectrum.to_array().is_sorted(), "{context}");
                }
            }
            Ok(())
        }
    };
}

fn flat_turn(random: &mut Random) -> DMat2 {
    DMat2::from_angle(7.0 * random.unit())
}

fn turn(random: &mut Random) -> DMat3 {
    DMat3::from_quat(DQuat::from_scaled_axis(4.0 * random.point()))
}

factors_hold!(mat2, "factor::<Mat2>", DMat2, DVec2, flat_turn, 2e-6);
factors_hold!(mat3, "factor::<Mat3>", DMat3, DVec3, turn, 4e-6);
factors_hold!(dmat2, "factor::<DMat2>", DMat2, DVec2, flat_turn, 4e-15);
factors_hold!(dmat3, "factor::<DMat3>", DMat3, DVec3, turn, 8e-15);
