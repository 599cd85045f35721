//! Vectors, 3 by 3 matrices, quaternions and complex numbers, over dual numbers.

use crate::differential::programs;

/// Four infinitesimals, for derivatives that are nested four deep.
pub type Dual = programs::Dual<16>;
pub type Value = programs::Value<16>;

pub fn dot(a: &Value, b: &Value) -> Value {
    (a * b).sum()
}

pub fn length(v: &Value) -> Value {
    dot(v, v).map(Dual::sqrt)
}

pub fn normalize(v: &Value) -> Value {
    v / length(v)
}

pub fn swizzle(v: &Value, order: &[usize]) -> Value {
    order.iter().map(|&k| v.0[k]).collect()
}

pub fn cross(a: &Value, b: &Value) -> Value {
    swizzle(a, &[1, 2, 0]) * swizzle(b, &[2, 0, 1]) - swizzle(a, &[2, 0, 1]) * swizzle(b, &[1, 2, 0])
}

pub fn column(m: &Value, k: usize) -> Value {
    swizzle(m, &[3 * k, 3 * k + 1, 3 * k + 2])
}

pub fn from_columns(column: impl Fn(usize) -> Value) -> Value {
    Value::concat(&[0, 1, 2].map(column))
}

pub fn identity() -> Value {
    (0..9).map(|k| f64::from(k % 4 == 0).into()).collect()
}

pub fn transpose(m: &Value) -> Value {
    swizzle(m, &[0, 3, 6, 1, 4, 7, 2, 5, 8])
}

pub fn apply(m: &Value, v: &Value) -> Value {
    column(m, 0) * v.at(0) + column(m, 1) * v.at(1) + column(m, 2) * v.at(2)
}

pub fn product(a: &Value, b: &Value) -> Value {
    from_columns(|k| apply(a, &column(b, k)))
}

pub fn determinant(m: &Value) -> Value {
    dot(&column(m, 0), &cross(&column(m, 1), &column(m, 2)))
}

pub fn inverse(m: &Value) -> Value {
    transpose(&from_columns(|k| cross(&column(m, (k + 1) % 3), &column(m, (k + 2) % 3)))) / determinant(m)
}

/// By Newton's iteration, whose derivatives converge with it.
pub fn nearest_rotation(m: &Value) -> Value {
    (0..9).fold(m.clone(), |r, _| (transpose(&inverse(&r)) + r) * 0.5)
}

pub fn quaternion_product(p: &Value, q: &Value) -> Value {
    let [u, v] = [p, q].map(|quaternion| column(quaternion, 0));
    Value::concat(&[&v * p.at(3) + &u * q.at(3) + cross(&u, &v), p.at(3) * q.at(3) - dot(&u, &v)])
}

pub fn rotate(q: &Value, v: &Value) -> Value {
    let u = column(q, 0);
    v + cross(&u, &(cross(&u, v) + v * q.at(3))) * 2.0
}

pub fn from_scaled_axis(v: &Value) -> Value {
    let half = length(v) * 0.5;
    Value::concat(&[normalize(v) * half.map(Dual::sin), half.map(Dual::cos)])
}

pub fn complex_product(a: &Value, b: &Value) -> Value {
    Value::concat(&[a.at(0) * b.at(0) - a.at(1) * b.at(1), a.at(0) * b.at(1) + a.at(1) * b.at(0)])
}

pub fn from_polar(radius: &Value, angle: &Value) -> Value {
    Value::concat(&[angle.map(Dual::cos), angle.map(Dual::sin)]) * radius
}
