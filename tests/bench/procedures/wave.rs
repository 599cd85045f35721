#[kernel]
fn start(height: &mut Array2<f32>, previous: &mut Array2<f32>) {
    let (i, j) = tid2();
    height[[i, j]] = (0.05 * i as f32).sin() * (0.03 * j as f32).cos() + 0.1 * Rng::new(i, j).f32();
    previous[[i, j]] = height[[i, j]];
}

#[procedure]
fn advance(height: &mut Array2<f32>, previous: &mut Array2<f32>, courant2: f32) {
    for _ in 0..20 {
        propagate(height, previous, courant2);
        swap(height, previous);
    }
}
