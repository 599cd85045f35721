//! Maxwell's equations on Yee's staggered grid, in a metal box that holds a dielectric.

#[kernel]
fn update_h(
    hx: &mut Array3<f32>,
    hy: &mut Array3<f32>,
    hz: &mut Array3<f32>,
    ex: &Array3<f32>,
    ey: &Array3<f32>,
    ez: &Array3<f32>,
    courant: f32,
) {
    let (i, j, k) = tid3();
    if i == hx.dim(0) - 1 || j == hx.dim(1) - 1 || k == hx.dim(2) - 1 {
        return;
    }
    hx[[i, j, k]] -= courant * (ez[[i, j + 1, k]] - ez[[i, j, k]] - ey[[i, j, k + 1]] + ey[[i, j, k]]);
    hy[[i, j, k]] -= courant * (ex[[i, j, k + 1]] - ex[[i, j, k]] - ez[[i + 1, j, k]] + ez[[i, j, k]]);
    hz[[i, j, k]] -= courant * (ey[[i + 1, j, k]] - ey[[i, j, k]] - ex[[i, j + 1, k]] + ex[[i, j, k]]);
}

#[kernel]
fn update_e(
    ex: &mut Array3<f32>,
    ey: &mut Array3<f32>,
    ez: &mut Array3<f32>,
    hx: &Array3<f32>,
    hy: &Array3<f32>,
    hz: &Array3<f32>,
    permittivity: &Array3<f32>,
    courant: f32,
) {
    let (i, j, k) = tid3();
    if i > 0 && j > 0 && k > 0 {
        let c = courant / permittivity[[i, j, k]];
        ex[[i, j, k]] += c * (hz[[i, j, k]] - hz[[i, j - 1, k]] - hy[[i, j, k]] + hy[[i, j, k - 1]]);
        ey[[i, j, k]] += c * (hx[[i, j, k]] - hx[[i, j, k - 1]] - hz[[i, j, k]] + hz[[i - 1, j, k]]);
        ez[[i, j, k]] += c * (hy[[i, j, k]] - hy[[i - 1, j, k]] - hx[[i, j, k]] + hx[[i, j - 1, k]]);
    }
}
