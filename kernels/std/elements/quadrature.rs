//! Quadrature rules on the reference cells. All weights are positive, and each rule is exact up to its degree.
//!
//! A rule has a function that counts its points, and one that gives a point and its weight.

/// The number of points of Gauss's rule along one axis.
pub fn gauss_points(degree: i32) -> i32 { degree / 2 + 1 }

/// The product of Gauss's rules, on the unit line, square or cube.
pub fn gauss_point<T, const R: usize>(degree: i32, index: i32) -> (Vector<T, R>, T) {
    let count = gauss_points(degree);
    let half_spacing: T = if count == 2 { 0.288675134594812882255 } else { 0.193649167310370844259 };
    let mut point = Vector::<T, R>::ZERO;
    let mut weight = T::ONE;
    let mut digits = index;
    for axis in 0..R {
        let k = digits % count;
        digits /= count;
        point[axis] = 0.5 + half_spacing * (2 * k + 1 - count) as T;
        let factor: T = if count == 1 { 1.0 } else if count == 2 { 0.5 } else if k == 1 { 8.0 / 18.0 } else { 5.0 / 18.0 };
        weight *= factor;
    }
    (point, weight)
}

pub fn triangle_points(degree: i32) -> i32 {
    match degree { 0 | 1 => 1, 2 => 3, 3 | 4 => 6, _ => 7 }
}

/// Symmetric rules, whose points come in threes. That of degree 5 has the centre as its last.
pub fn triangle_point<T>(degree: i32, index: i32) -> (Vector<T, 2>, T) {
    let (others, share): (T, T) = match degree {
        0 | 1 => (1.0 / 3.0, 1.0),
        2 => (1.0 / 6.0, 1.0 / 3.0),
        3 | 4 if index < 3 => (0.445948490915964886318, 0.223381589678011465695),
        3 | 4 => (0.091576213509770743460, 0.109951743655321867638),
        _ if index < 3 => (0.470142064105115089770, 0.132394152788506180738),
        _ if index < 6 => (0.101286507323456338801, 0.125939180544827152596),
        _ => (1.0 / 3.0, 0.225),
    };
    (towards_corner::<T, 2>(index % 3, others), share / 2.0)
}

pub fn tetra_points(degree: i32) -> i32 {
    match degree { 0 | 1 => 1, 2 => 4, _ => 14 }
}

/// Symmetric rules, whose points come in fours. That of degree 5 ends with a point near each edge.
pub fn tetra_point<T>(degree: i32, index: i32) -> (Vector<T, 3>, T) {
    let (others, share): (T, T) = match degree {
        0 | 1 => (0.25, 1.0),
        2 => (0.138196601125010515180, 0.25),
        _ if index < 4 => (0.310885919263300609797, 0.112687925718015850799),
        _ if index < 8 => (0.092735250310891226402, 0.073493043116361949544),
        _ => (0.045503704125649649492, 0.042546020777081466438),
    };
    let mut point = towards_corner::<T, 3>(index % 4, others);
    if index >= 8 {
        for axis in 0..3 {
            point[axis] = if (index % 3 == axis) == (index < 11) { others } else { 0.5 - others };
        }
    }
    (point, share / 6.0)
}

/// The point of a simplex whose barycentric coordinates are all `others`, but for that of one corner.
fn towards_corner<T, const R: usize>(corner: i32, others: T) -> Vector<T, R> {
    let mut point = Vector::<T, R>::ZERO;
    for axis in 0..R {
        point[axis] = if corner == axis + 1 { T::ONE - others * R as T } else { others };
    }
    point
}
