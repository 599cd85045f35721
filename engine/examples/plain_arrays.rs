//! Kernels on plain arrays: estimates pi by throwing darts, and by integrating over a grid.

use weft::glam::Vec2;
use weft::{Array, Device, kernels};

fn main() -> weft::Result<()> {
    let kernels = kernels! {
        #[kernel]
        fn throw(darts: &mut Array<Vec2>, seed: u32) {
            let mut rng = Rng::new(seed, tid());
            darts[tid()] = Vec2::new(rng.f32(), rng.f32());
        }

        #[kernel]
        fn count_hits(darts: &Array<Vec2>, hits: &mut Array<i32>) {
            if darts[tid()].length_squared() < 1.0 {
                hits[0] += 1;
            }
        }

        /// The bell curve exp(-r^2), whose integral over the plane is pi.
        #[kernel]
        fn bell(height: &mut Array2<f64>, spacing: f64) {
            let (i, j) = tid2();
            let point = DVec2::new((i - height.dim(0) / 2) as f64, (j - height.dim(1) / 2) as f64) * spacing;
            height[[i, j]] = (-point.length_squared()).exp();
        }
    };
    let device = Device::cpu();

    // A `Vec` or a slice is worked on where it lies.
    let (mut darts, mut hits) = (vec![Vec2::ZERO; 1_000_000], vec![0]);
    kernels.kernel("throw", &device)?.launch((&mut darts, 7))?;
    kernels.kernel("count_hits", &device)?.launch((&darts, &mut hits))?;
    let by_darts = 4.0 * f64::from(hits[0]) / darts.len() as f64;

    // An `Array` has a shape too.
    let (mut height, spacing) = (Array::<f64>::zeros([256, 256])?, 0.05);
    kernels.kernel("bell", &device)?.launch((&mut height, spacing))?;
    let by_grid = height.sum(&device)? * spacing * spacing;

    println!("darts: {by_darts}\ngrid:  {by_grid}");
    assert!((by_darts - std::f64::consts::PI).abs() < 0.01);
    assert!((by_grid - std::f64::consts::PI).abs() < 1e-12);
    Ok(())
}
