//! Triangulating polygons.

use glam::{DVec2, DVec3, IVec3};

use super::refuse;
use crate::error::Result;

/// Ear clipping takes at least quadratic time.
const MAX_CONCAVE_CORNERS: usize = 4096;

/// Adds triangles that cover the polygon and keep its winding: a fan if it is convex. Points and lines add none.
pub(super) fn triangulate(corners: &[i64], points: &[DVec3], triangles: &mut Vec<IVec3>) -> Result<()> {
    let mut add = |found: [usize; 3]| triangles.push(IVec3::from_array(found.map(|index| corners[index] as i32)));
    if corners.len() <= 3 {
        (2..corners.len()).for_each(|_| add([0, 1, 2]));
        return Ok(());
    }
    let flat = flatten(corners, points);
    let mut ring: Vec<usize> = (0..corners.len()).collect();
    let around = |ring: &[usize], at: usize| [ring.len() - 1, 0, 1].map(|step| ring[(at + step) % ring.len()]);
    let turn = |[a, b, c]: [usize; 3]| (flat[b] - flat[a]).perp_dot(flat[c] - flat[b]);
    // Rounding bends straight corners either way.
    let is_reflex = |[a, b, c]: [usize; 3]| turn([a, b, c]) < -1e-9 * flat[a].distance_squared(flat[c]);
    if (0..ring.len()).any(|at| is_reflex(around(&ring, at))) {
        if ring.len() > MAX_CONCAVE_CORNERS {
            let message = format!("a concave face has more than {MAX_CONCAVE_CORNERS} corners");
            return Err(refuse(message, "export the mesh as triangles"));
        }
        let mut at = 1;
        let mut misses = 0;
        // A polygon that crosses itself may run out of ears. What is left of it becomes a fan.
        while ring.len() > 3 && misses < ring.len() {
            let ear @ [a, b, c] = around(&ring, at);
            let is_inside = |&other: &usize| {
                ear.iter().all(|&corner| flat[corner] != flat[other])
                    && [[a, b], [b, c], [c, a]].iter().all(|&[from, to]| turn([from, to, other]) >= 0.0)
            };
            if turn(ear) > 0.0 && !ring.iter().any(is_inside) {
                add(ear);
                ring.remove(at);
                misses = 0;
            } else {
                misses += 1;
            }
            at = (at + 1) % ring.len();
        }
    }
    ring[1..].windows(2).for_each(|pair| add([ring[0], pair[0], pair[1]]));
    Ok(())
}

/// The corners in the polygon's own plane, where they run anticlockwise.
fn flatten(corners: &[i64], points: &[DVec3]) -> Vec<DVec2> {
    let relative = |&corner: &i64| points[corner as usize] - points[corners[0] as usize];
    let normal: DVec3 = corners.windows(2).map(|pair| relative(&pair[0]).cross(relative(&pair[1]))).sum();
    // Dropping an axis is exact, so collinear points stay collinear.
    let axis = normal.abs().max_position();
    let (u, v) = ((axis + 1) % 3, (axis + 2) % 3);
    corners.iter().map(relative).map(|point| DVec2::new(point[u], point[v] * normal[axis].signum())).collect()
}
