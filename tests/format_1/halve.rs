#[kernel]
fn halve(from: &Array2<f32>, to: &mut Array2<f32>, by: f32) {
    let (i, j) = tid2();
    to[[i, j]] = from[[i, j]] * by;
}
