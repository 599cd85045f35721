//! Acoustic waves in layered rock: eighth order in space, so 25 points, and second order in time.

const HALO: i32 = 4;
const WEIGHTS: [f32; 5] = [-205.0 / 72.0, 8.0 / 5.0, -1.0 / 5.0, 8.0 / 315.0, -1.0 / 560.0];

/// Launched over the interior. The new pressure replaces the older one.
#[kernel]
fn propagate(pressure: &Array3<f32>, older: &mut Array3<f32>, speed: &Array3<f32>, dt: f32, dx: f32) {
    let (a, b, c) = tid3();
    let (x, y, z) = (a + HALO, b + HALO, c + HALO);
    let mut laplacian = 3.0 * WEIGHTS[0] * pressure[[x, y, z]];
    for r in 1..=HALO {
        laplacian += WEIGHTS[r]
            * (pressure[[x - r, y, z]] + pressure[[x + r, y, z]]
                + pressure[[x, y - r, z]] + pressure[[x, y + r, z]]
                + pressure[[x, y, z - r]] + pressure[[x, y, z + r]]);
    }
    let courant = speed[[x, y, z]] * dt / dx;
    older[[x, y, z]] = 2.0 * pressure[[x, y, z]] - older[[x, y, z]] + courant * courant * laplacian;
}
