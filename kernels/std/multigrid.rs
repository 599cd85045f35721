//! Geometric multigrid on 1 to 3 axes. An array holds the interior nodes of a grid with spacing `h`, and the solution is
//! 0 on the boundary around them.

use super::any_rank::{node, read, shape_of, write};

/// One V-cycle for -laplacian(u) = load, with two sweeps of damped Jacobi before and after each correction.
#[procedure]
pub fn v_cycle<A: Array>(u: &mut A, load: &A, h: f64) {
    v_cycle(u, load, h, minus_laplacian, smooth);
}

/// One V-cycle for apply(u, h) = load. `relax(u, load, h)` must damp the short waves in the error of `u`.
#[procedure]
pub fn v_cycle<A: Array, F, G>(u: &mut A, load: &A, h: f64, apply: F, relax: G) {
    let nodes = shape_of(u);
    let fewest = nodes.min_element();
    if fewest <= 1 || (nodes % 2).min_element() == 0 {
        if fewest > 16 {
            compile_error!("`v_cycle` cannot halve this grid: give each axis m * 2^k - 1 nodes with a small m, as in 127 or 191");
        }
        // Relaxation alone solves the coarsest grid, in a number of sweeps that grows as its width squared.
        for _ in 0..(fewest + 1) * (fewest + 1) {
            relax(u, load, h);
        }
        return;
    }
    relax(u, load, h);
    let mut coarse_load = zeros::<A::Element>(nodes / 2);
    restrict(&mut coarse_load, load - apply(u, h));
    let mut correction = zeros_like(coarse_load);
    v_cycle(&mut correction, coarse_load, 2.0 * h, apply, relax);
    add_interpolated(u, correction);
    relax(u, load, h);
}

/// The stencil of 3, 5 or 7 points.
#[procedure]
pub fn minus_laplacian<A: Array>(u: &A, h: f64) -> A {
    let mut image = zeros_like(u);
    apply_stencil(&mut image, u, 1.0 / (h * h));
    image
}

#[procedure]
fn smooth<A: Array>(u: &mut A, load: &A, h: f64) {
    let mut half_way = zeros_like(u);
    jacobi(&mut half_way, u, load, h * h);
    jacobi(u, half_way, load, h * h);
}

#[kernel]
fn apply_stencil<A: Array>(image: &mut A, u: &A, scale: A::Element::Scalar) {
    let at = node(image);
    write(image, at, differences(u, at) * scale);
}

/// With d axes, the weight 2d / (2d + 1) damps short waves best.
#[kernel]
fn jacobi<A: Array>(next: &mut A, u: &A, load: &A, h2: A::Element::Scalar) {
    let at = node(next);
    let points = (2 * at.len() + 1) as A::Element::Scalar;
    write(next, at, read(u, at) + (read(load, at) * h2 - differences(u, at)) / points);
}

/// Full weighting. Coarse node i lies on fine node 2i + 1.
#[kernel]
fn restrict<A: Array>(coarse: &mut A, fine: &A) {
    let at = node(coarse);
    let mut total = A::Element::ZERO;
    for neighbour in 0..3_i32.pow(at.len() as u32) {
        let mut from = at;
        let mut digits = neighbour;
        let mut weight = 1.0;
        for axis in 0..at.len() {
            from[axis] = 2 * at[axis] + digits % 3;
            weight *= if digits % 3 == 1 { 0.5 } else { 0.25 };
            digits /= 3;
        }
        total += read(fine, from) * weight;
    }
    write(coarse, at, total);
}

/// Along each axis, a fine node lies between two coarse ones, or on one, which then counts twice.
#[kernel]
fn add_interpolated<A: Array>(fine: &mut A, coarse: &A) {
    let at = node(fine);
    let corners = 1 << at.len();
    let mut total = A::Element::ZERO;
    for corner in 0..corners {
        let mut from = at;
        for axis in 0..at.len() {
            from[axis] = (at[axis] - (corner >> axis & 1)) >> 1;
        }
        total += read_or_zero(coarse, from);
    }
    write(fine, at, read(fine, at) + total / corners as A::Element::Scalar);
}

/// The sum of a node's differences from its neighbours.
fn differences<A: Array, const N: usize>(u: &A, at: [i32; N]) -> A::Element {
    let mut total = A::Element::ZERO;
    for axis in 0..N {
        let mut below = at;
        let mut above = at;
        below[axis] -= 1;
        above[axis] += 1;
        let before = if below[axis] >= 0 { read(u, below) } else { A::Element::ZERO };
        let after = if above[axis] < u.dim(axis) { read(u, above) } else { A::Element::ZERO };
        total += (read(u, at) - before) + (read(u, at) - after);
    }
    total
}

fn read_or_zero<A: Array, const N: usize>(a: &A, at: [i32; N]) -> A::Element {
    let mut is_inside = true;
    for axis in 0..N {
        is_inside &= at[axis] >= 0 && at[axis] < a.dim(axis);
    }
    if is_inside { read(a, at) } else { A::Element::ZERO }
}
