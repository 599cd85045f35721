//! The operations of random procedures.
//!
//! Every float is an integer from 0 to 1008, so nothing rounds on any device. No derivative is negative, so none cancels.

use crate::differential::programs::{self, Operation, UNIT};

/// One infinitesimal, for the derivative of a whole run along one direction.
pub type Dual = programs::Dual<2>;
pub type Value = programs::Value<2>;

/// A `Row` has the length `LEN`, and a `List` any length up to 8.
pub const PRELUDE: &str = "
type Real = f32;
type Row = Array<f32>;
type List = Array<f32>;
type Pairs = Array<Vec2>;
type Both = (Array<f32>, f32);
fn modulo(x: f32, m: i32) -> f32 { x - (x as i32 / m * m) as f32 }
fn wrap(x: f32) -> f32 { modulo(x, 1009) }
fn add_to(x: &mut f32, by: f32) { *x = wrap(*x + by); }
#[kernel]
fn whole(to: &mut Row, from: &Row) { to[tid()] = wrap(from[(tid() + 1).min(from.len() - 1)] + 7.0); }
#[kernel]
fn partial(to: &mut Row, from: &Row) { if tid() % 2 == 0 { to[tid()] = from[tid()]; } }
#[kernel]
fn in_place(to: &mut Row, by: f32) { to[tid()] = wrap(to[tid()] * 2.0 + by); }
#[procedure]
fn changed_copy(from: &Row) -> Row { let mut own = from; in_place(&mut own, 5.0); own }
#[procedure]
fn replace(to: &mut Row, with: &Row) -> Row { let old = to; *to = with; old }
#[procedure]
fn evens(from: &List) -> List { filter(from, from as i32 % 2 == 0) }
#[procedure]
fn joined(a: &List, b: &List) -> List { let both = concat(a, b); slice(both, [0], [both.len().min(8)]) }
#[procedure]
fn wrap_both(both: Both) -> Both { (wrap(both.0), wrap(both.1)) }
#[procedure]
fn twice<F, T>(mut f: F, x: T) -> _ { f(f(x)) }
";

fn modulo(x: &Value, modulus: f64) -> Value {
    x.map(|x| x - (x.value() / modulus).floor() * modulus)
}

fn wrap(x: Value) -> Value {
    modulo(&x, 1009.0)
}

fn is_even(x: Dual) -> bool {
    x.value() % 2.0 == 0.0
}

fn each(len: usize, element: impl Fn(usize) -> Dual) -> Value {
    (0..len).map(element).collect()
}

fn head(x: &Value, len: usize) -> Value {
    x.0.iter().copied().take(len).collect()
}

/// Equal elements share their derivatives equally.
fn sort(x: &Value) -> Value {
    let mut sorted = x.0.clone();
    sorted.sort_by(|a, b| a.value().total_cmp(&b.value()));
    for tied in sorted.chunk_by_mut(|a, b| a.value() == b.value()) {
        let slope = tied.iter().map(|element| element.0[1]).sum::<f64>() / tied.len() as f64;
        tied.iter_mut().for_each(|element| element.0[1] = slope);
    }
    programs::Value(sorted)
}

fn scan(x: &Value) -> Value {
    let mut sums = x.clone();
    for k in 1..sums.0.len() {
        sums.0[k] = sums.0[k] + sums.0[k - 1];
    }
    sums
}

fn select(test: &Value, if_even: &Value, if_odd: &Value) -> Value {
    each(test.0.len(), |k| if is_even(test.0[k]) { if_even.0[k] } else { if_odd.0[k % if_odd.0.len()] })
}

fn pairs(x: &Value, y: &Value) -> Value {
    each(2 * x.0.len(), |k| [x, y][k % 2].at(k / 2).single())
}

fn component(pairs: &Value, axis: usize) -> Value {
    each(pairs.0.len() / 2, |k| pairs.0[2 * k + axis])
}

fn swap(x: &mut [Value]) -> Value {
    x.swap(0, 1);
    Value::default()
}

pub const OPERATIONS: &[Operation<2>] = &[
    ("bool", "(#i32 % 3 != #i32 % 2)", |x| (x[0].count() % 3 != x[1].count() % 2).into()),
    ("bool", "(#Real < #Real)", |x| (x[0].count() < x[1].count()).into()),
    ("bool", "(#Row[1] as i32 % 2 == 0)", |x| is_even(x[0].0[1]).into()),
    ("bool", "any(#List > #Real)", |x| x[0].0.iter().any(|it| it.value() > x[1].single().value()).into()),
    ("i32", "((#i32 * 3 + #i32) % 7)", |x| ((x[0].count() * 3 + x[1].count()) % 7).into()),
    ("i32", "(#Real as i32 % 7)", |x| (x[0].count() % 7).into()),
    ("i32", "#List.len()", |x| x[0].0.len().into()),
    ("Real", "wrap(#Real + 2.0 * #Real)", |x| wrap(&x[0] + &x[1] * 2.0)),
    ("Real", "(modulo(#Real, 4) * modulo(#Real, 3))", |x| modulo(&x[0], 4.0) * modulo(&x[1], 3.0)),
    ("Real", "(#i32 as f32)", |x| x[0].clone()),
    ("Real", "#Row[$i32 % 9]", |x| x[0].at(x[1].count() % 9)),
    ("Real", "wrap(sum(#Row))", |x| wrap(x[0].sum())),
    ("Real", "max(#Row)", |x| sort(&x[0]).at(x[0].0.len() - 1)),
    ("Real", "wrap(sum(#List))", |x| wrap(x[0].sum())),
    ("Real", "#Pairs[3].y", |x| x[0].at(7)),
    ("Real", "wrap(sum(#Pairs).x)", |x| wrap(component(&x[0], 0).sum())),
    ("Real", "#Both.1", |x| x[0].at(x[0].0.len() - 1)),
    ("Real", "#Both.0[2]", |x| x[0].at(2)),
    ("Row", "changed_copy(#Row)", |x| wrap(&x[0] * 2.0 + 5.0)),
    ("Row", "wrap(#Row + 2.0 * #Row)", |x| wrap(&x[0] + &x[1] * 2.0)),
    ("Row", "wrap(#Real + #Row)", |x| wrap(&x[0] + &x[1])),
    ("Row", "(modulo(#Row, 4) * modulo(#Row, 3))", |x| modulo(&x[0], 4.0) * modulo(&x[1], 3.0)),
    ("Row", "zeros_like($Row)", |x| each(x[0].0.len(), |_| 0.0.into())),
    ("Row", "sort(#Row)", |x| sort(&x[0])),
    ("Row", "wrap(scan(#Row))", |x| wrap(scan(&x[0]))),
    ("Row", "gather(#Row, #Row as i32 % 9)", |x| x[1].map(|index| x[0].0[index.value() as usize % 9])),
    ("Row", "update_slice(#Row, #List, [1])", |x| {
        let mut updated = x[0].clone();
        updated.0[1..][..x[1].0.len()].copy_from_slice(&x[1].0);
        updated
    }),
    ("Row", "select(#Row as i32 % 2 == 0, #Row, #Real)", |x| select(&x[0], &x[1], &x[2])),
    ("Row", "(if #Row as i32 % 2 == 0 { $Row } else { $Row })", |x| select(&x[0], &x[1], &x[2])),
    ("Row", "replace(&mut @Row, #Row)", |x| {
        x.swap(0, 1);
        x[1].clone()
    }),
    ("Row", "#Pairs.y", |x| component(&x[0], 1)),
    ("Row", "#Both.0", |x| head(&x[0], x[0].0.len() - 1)),
    ("List", "slice(#Row, [0], [$i32 % 5])", |x| head(&x[0], x[1].count() % 5)),
    ("List", "full([$i32 % 3], #Real)", |x| each(x[0].count() % 3, |_| x[1].single())),
    ("List", "evens(#List)", |x| x[0].0.iter().copied().filter(|&it| is_even(it)).collect()),
    ("List", "joined(#List, #List)", |x| head(&Value::concat(x), 8)),
    ("List", "wrap(#List + #Real)", |x| wrap(&x[0] + &x[1])),
    ("Pairs", "Vec2::new(#Row, #Row)", |x| pairs(&x[0], &x[1])),
    ("Pairs", "#Pairs.yx()", |x| pairs(&component(&x[0], 1), &component(&x[0], 0))),
    ("Both", "(#Row, #Real)", |x| Value::concat(x)),
    ("Both", "wrap_both(#Both + 2.0 * #Both)", |x| wrap(&x[0] + &x[1] * 2.0)),
    (UNIT, "swap(&mut @Row, &mut @Row)", swap),
    (UNIT, "swap(&mut @Row, &mut @Row)", swap),
    (UNIT, "swap(&mut @List, &mut @List)", swap),
    (UNIT, "swap(&mut @Real, &mut @Real)", swap),
    (UNIT, "(@Row, @Row) = (#Row, #Row)", |x| {
        x.rotate_left(2);
        Value::default()
    }),
    (UNIT, "(@Row, @Real) = #Both", |x| {
        x[1] = x[2].0.pop().unwrap().into();
        x[0].assign(x[2].clone())
    }),
    (UNIT, "whole(&mut @Row, #Row)", |x| {
        let len = x[1].0.len();
        x[0].assign(wrap(each(len, |k| x[1].0[(k + 1).min(len - 1)] + 7.0)))
    }),
    (UNIT, "partial(&mut @Row, #Row)", |x| x[0].assign(each(x[0].0.len(), |k| x[1 - k % 2].0[k]))),
    (UNIT, "in_place(&mut @Row, #Real)", |x| x[0].assign(wrap(&x[0] * 2.0 + &x[1]))),
    (UNIT, "add_to(&mut @Real, #Real)", |x| x[0].assign(wrap(&x[0] + &x[1]))),
    (UNIT, "@Row *= (#Row as i32 % 2) as f32", |x| x[0].assign(&x[0] * x[1].map(|it| (it.value() % 2.0).into()))),
    (UNIT, "@Row[$i32 % 9] = #Real", |x| x[0].assign_at(x[1].count() % 9, x[2].clone())),
    (UNIT, "@Pairs.x = #Row", |x| x[0].assign(pairs(&x[1], &component(&x[0], 1)))),
    (UNIT, "@Pairs.y = #Real", |x| x[0].assign(pairs(&component(&x[0], 0), &x[1]))),
    (UNIT, "@Pairs[3].y = #Real", |x| x[0].assign_at(7, x[1].clone())),
    (UNIT, "@Both.0 = #Row", |x| x[0].assign(Value::concat(&[x[1].clone(), x[0].at(x[1].0.len())]))),
];
