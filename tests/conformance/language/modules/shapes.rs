pub mod round;

pub struct Square {
    pub side: f32,
}

pub fn area(square: Square) -> f32 {
    square.side * square.side
}
