pub const ROUGH_PI: f32 = 3.0;

#[kernel]
pub fn double(area: &mut Array<f32>) {
    area[0] *= super::area(crate::shapes::Square { side: 1.0 }) + 1.0;
}
