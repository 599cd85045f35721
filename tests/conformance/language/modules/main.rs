mod shapes;

use shapes::round::*;
use shapes::{self as figures, Square};

#[kernel]
fn measure(area: &mut Array<f32>, unit: &Array<Square>) {
    area[0] = figures::area(unit[0]) + ROUGH_PI;
}
