//! The operations of random functions. Types such as `Positive` keep each one within its domain.

use super::geometry::{
    Dual, Value, apply, column, complex_product, cross, determinant, dot, from_columns, from_polar, from_scaled_axis,
    identity, inverse, length, nearest_rotation, normalize, product, quaternion_product, rotate, swizzle, transpose,
};
use crate::differential::programs::{Operation, UNIT};

/// `Long` is large enough to be kept in memory.
pub const PRELUDE: &str = "
type V3 = Vector<Real, 3>;
type M3 = Matrix<Real, 3, 3>;
type C = Complex<Real>;
type Row = [Real; 5];
type Long = Vector<Real, 70>;
fn squash(x: Real) -> Real { 1.5 * x / (1.0 + x * x) }
fn regular(m: M3) -> M3 {
    let squares = (m.transpose() * m).trace();
    M3::IDENTITY * 1.5 + m * (1.0 + squares).sqrt().recip()
}
fn twice<F, T>(mut f: F, x: T) -> T { let once = f(x); f(once) }
";

fn is_less(a: &Value, b: Value) -> Value {
    (b - a)
        .map(|lead| if lead.nonzero().value().is_nan() { Dual::DOUBTFUL } else { f64::from(lead.value() > 0.0).into() })
}

fn tanh(x: Dual) -> Dual {
    -((x * 2.0).exp() + 1.0).recip() * 2.0 + 1.0
}

fn asin(x: Dual) -> Dual {
    x.atan2((-x * x + 1.0).sqrt())
}

fn fraction(x: Dual) -> Dual {
    x - x.value().floor() + (x - x.value().round()).nonzero() * 0.0
}

fn first_of(x: &[Value], count: usize) -> Value {
    Value::concat(&x[..count])
}

pub const OPERATIONS: &[Operation<16>] = &[
    ("bool", "(#i32 % 3 != #i32 % 2)", |x| (x[0].count() % 3 != x[1].count() % 2).into()),
    ("bool", "(#Real < #Real + 0.137)", |x| is_less(&x[0], &x[1] + 0.137)),
    ("bool", "(#V3.x + 0.219 >= #Real)", |x| is_less(&x[1], x[0].at(0) + 0.219)),
    ("i32", "((#i32 * 3 + #i32) % 7)", |x| ((x[0].count() * 3 + x[1].count()) % 7).into()),
    ("Unit", "squash(#Real)", |x| &x[0] * 1.5 / (&x[0] * &x[0] + 1.0)),
    ("Unit", "(#Real.sin() * 0.75)", |x| x[0].map(Dual::sin) * 0.75),
    ("Positive", "(0.5 + #Real.powi(2))", |x| &x[0] * &x[0] + 0.5),
    ("Positive", "#Unit.exp()", |x| x[0].map(Dual::exp)),
    // These are seldom exactly 0, or equal to another operand.
    ("Shifted", "(#Real + 0.21)", |x| &x[0] + 0.21),
    ("Direction", "(#V3 + V3::new(0.21, -0.13, 0.07))", |x| {
        &x[0] + Value::concat(&[0.21, -0.13, 0.07].map(Value::from))
    }),
    ("Real", "(#Real + #Real)", |x| &x[0] + &x[1]),
    ("Real", "(#Real - #Real)", |x| &x[0] - &x[1]),
    ("Real", "(#Real * #Real)", |x| &x[0] * &x[1]),
    ("Real", "(#Real * #Unit)", |x| &x[0] * &x[1]),
    ("Real", "(-#Real / #Positive)", |x| &x[0] * -1.0 / &x[1]),
    ("Real", "#Real.mul_add(#Unit, #Real)", |x| &x[0] * &x[1] + &x[2]),
    ("Real", "(#i32 as Real * #Unit)", |x| &x[0] * &x[1]),
    ("Real", "#Unit.powi($i32 % 4)", |x| (0..x[1].count() % 4).fold(&x[0] * 0.0 + 1.0, |power, _| power * &x[0])),
    ("Real", "#Positive.powf(#Unit)", |x| x[0].zip(&x[1], Dual::powf)),
    ("Real", "#Positive.sqrt()", |x| x[0].map(Dual::sqrt)),
    ("Real", "#Positive.cbrt()", |x| x[0].map(|x| x.powf(1.0 / 3.0))),
    ("Real", "#Positive.ln()", |x| x[0].map(Dual::ln)),
    ("Real", "#Unit.ln_1p()", |x| (&x[0] + 1.0).map(Dual::ln)),
    ("Real", "#Real.cos()", |x| x[0].map(Dual::cos)),
    ("Real", "#Unit.tan()", |x| x[0].map(|x| x.sin() / x.cos())),
    ("Real", "#Real.tanh()", |x| x[0].map(tanh)),
    ("Real", "#Unit.asin()", |x| x[0].map(asin)),
    ("Real", "#Shifted.atan2(#Real)", |x| x[0].zip(&x[1], Dual::atan2)),
    ("Real", "#Real.hypot(#Shifted)", |x| length(&first_of(x, 2))),
    ("Real", "#Shifted.abs()", |x| x[0].map(|x| x.max(-x))),
    ("Real", "#Real.max(#Shifted)", |x| x[0].zip(&x[1], Dual::max)),
    ("Real", "#Real.clamp(-0.3, #Positive)", |x| x[0].zip(&x[1], |x, high| x.max((-0.3).into()).min(high))),
    ("Real", "#Shifted.rem_euclid(1.0)", |x| x[0].map(fraction)),
    ("Real", "with_derivative(#Real, #Real)", |x| x[0].zip(&x[1], |it, model| model - model.value() + it.value())),
    ("Real", "#V3.y", |x| x[0].at(1)),
    ("Real", "#V3[$i32 % 3]", |x| x[0].at(x[1].count())),
    ("Real", "#V3.dot(#V3)", |x| dot(&x[0], &x[1])),
    ("Real", "#V3.distance(#Direction)", |x| length(&(&x[0] - &x[1]))),
    ("Real", "#V3.angle_between(#Direction)", |x| length(&cross(&x[0], &x[1])).zip(&dot(&x[0], &x[1]), Dual::atan2)),
    ("Real", "#Direction.min_element()", |x| x[0].0.iter().copied().reduce(Dual::min).unwrap().into()),
    ("Real", "#M3.determinant()", |x| determinant(&x[0])),
    ("Real", "#M3[[$i32 % 3, $i32 % 3]]", |x| x[0].at(x[1].count() % 3 + 3 * x[2].count())),
    ("Real", "#Q.dot(#Rotation)", |x| dot(&x[0], &x[1])),
    ("Real", "#C.norm()", |x| length(&x[0])),
    ("Real", "#C.im", |x| x[0].at(1)),
    ("Real", "#Row[$i32 % 5]", |x| x[0].at(x[1].count())),
    ("Real", "#Row[2]", |x| x[0].at(2)),
    ("Real", "#Long[$i32 * 23 % 70]", |x| x[0].at(x[1].count() * 23)),
    ("Real", "(#Long.length_squared() / 70.0)", |x| dot(&x[0], &x[0]) / 70.0),
    ("V3", "V3::new(#Real, #Real, #Real)", |x| first_of(x, 3)),
    ("V3", "(#V3 - #V3.zxy())", |x| &x[0] - swizzle(&x[1], &[2, 0, 1])),
    ("V3", "(#V3 * #V3 * #Unit)", |x| &x[0] * &x[1] * &x[2]),
    ("V3", "#V3.cross(#V3)", |x| cross(&x[0], &x[1])),
    ("V3", "#Direction.normalize()", |x| normalize(&x[0])),
    ("V3", "#V3.max(#Direction)", |x| x[0].zip(&x[1], Dual::max)),
    ("V3", "#V3.lerp(#V3, #Unit)", |x| &x[0] + (&x[1] - &x[0]) * &x[2]),
    ("V3", "#Direction.clamp_length_max(#Positive)", |x| normalize(&x[0]) * length(&x[0]).zip(&x[1], Dual::min)),
    ("V3", "(#M3 * #V3)", |x| apply(&x[0], &x[1])),
    ("V3", "#M3.col($i32 % 3)", |x| column(&x[0], x[1].count() % 3)),
    ("V3", "#Regular.solve(#V3)", |x| apply(&inverse(&x[0]), &x[1])),
    ("V3", "(#Rotation * #V3)", |x| rotate(&x[0], &x[1])),
    ("Regular", "regular(#M3)", |x| identity() * 1.5 + &x[0] / (dot(&x[0], &x[0]) + 1.0).map(Dual::sqrt)),
    ("M3", "M3::from_cols(#V3, #V3, #V3)", |x| first_of(x, 3)),
    ("M3", "#V3.outer(#V3)", |x| from_columns(|k| &x[0] * x[1].at(k))),
    ("M3", "(#M3.transpose() + #M3 * #Unit)", |x| transpose(&x[0]) + &x[1] * &x[2]),
    ("M3", "(#M3 * #M3)", |x| product(&x[0], &x[1])),
    ("M3", "#Regular.inverse()", |x| inverse(&x[0])),
    ("M3", "#Regular.polar().0", |x| nearest_rotation(&x[0])),
    ("M3", "M3::from_quat(#Rotation)", |x| from_columns(|k| rotate(&x[0], &column(&identity(), k)))),
    ("Rotation", "#Q.normalize()", |x| normalize(&x[0])),
    ("Rotation", "Q::from_scaled_axis(#Direction)", |x| from_scaled_axis(&x[0])),
    ("Q", "Q::from_xyzw(#Real, #Real, #Real, #Positive)", |x| first_of(x, 4)),
    ("Q", "(#Q * #Rotation)", |x| quaternion_product(&x[0], &x[1])),
    ("C", "C::new(#Real, #Shifted)", |x| first_of(x, 2)),
    ("C", "(#C * #C)", |x| complex_product(&x[0], &x[1])),
    ("C", "C::from_polar(#Positive, #Real)", |x| from_polar(&x[0], &x[1])),
    ("C", "#C.ln()", |x| Value::concat(&[length(&x[0]).map(Dual::ln), x[0].at(1).zip(&x[0].at(0), Dual::atan2)])),
    ("Row", "[#Real, #Real, $Real, $Real, $Real]", |x| first_of(x, 5)),
    ("Row", "[#Real; 5]", |x| swizzle(&x[0], &[0; 5])),
    ("Long", "Long::splat(#Real)", |x| swizzle(&x[0], &[0; 70])),
    ("Long", "(#Long * #Unit + #Long)", |x| &x[0] * &x[1] + &x[2]),
    (UNIT, "@Real += #Unit", |x| x[0].assign(&x[0] + &x[1])),
    (UNIT, "@Real *= #Unit", |x| x[0].assign(&x[0] * &x[1])),
    (UNIT, "@V3 -= #V3 * #Unit", |x| x[0].assign(&x[0] - &x[1] * &x[2])),
    (UNIT, "@V3.z = #Real", |x| x[0].assign_at(2, x[1].clone())),
    (UNIT, "@V3[$i32 % 3] = #Real", |x| x[0].assign_at(x[1].count(), x[2].clone())),
    (UNIT, "@M3[[1, $i32 % 3]] = #Real", |x| x[0].assign_at(1 + 3 * x[1].count(), x[2].clone())),
    (UNIT, "@Row[$i32 % 5] = #Real", |x| x[0].assign_at(x[1].count(), x[2].clone())),
    (UNIT, "@Row[$i32 % 5] *= #Unit", |x| x[0].assign_at(x[1].count(), x[0].at(x[1].count()) * &x[2])),
    (UNIT, "@Long[$i32 * 23 % 70] = #Real", |x| x[0].assign_at(x[1].count() * 23, x[2].clone())),
    (UNIT, "(@Real, @Real) = (#Real, #Real)", |x| {
        x.rotate_left(2);
        Value::default()
    }),
];
