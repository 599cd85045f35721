fn twice(x: f32) -> f32 {
    x + x
}

#[kernel]
fn double(x: &mut Array<f32>) {
    x[tid()] = twice(x[tid()]);
}
