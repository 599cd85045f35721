//! Triangles, shaded smoothly except across creases.

use glam::Vec3;

use super::paint::{Colors, Tint};
use super::raster::{Corner, Raster};

/// The cosine of the angle between two faces beyond which their edge is a sharp crease.
const CREASE: f32 = 0.65;

/// The maximum number of faces that a corner's normal averages, so that the hub of a fan does not take quadratic time.
const MAX_FACES: usize = 24;

/// `places` are in view space, and `tint` takes a triangle and one of its points.
pub(super) fn draw(
    places: &[Vec3],
    triangles: &[[u32; 3]],
    tint: impl Fn(usize, usize) -> Tint,
    colors: &Colors,
    is_lit: bool,
    raster: &mut Raster<'_>,
) {
    let normals = is_lit.then(|| Normals::of(places, triangles));
    for (face, triangle) in triangles.iter().enumerate() {
        let corners = triangle.map(|point| point as usize).map(|point| Corner {
            place: places[point],
            normal: normals.as_ref().map_or(Vec3::ZERO, |normals| normals.at(face, point)),
            tint: tint(face, point),
        });
        raster.triangle(corners, &|tint| colors.color(tint));
    }
}

struct Normals {
    /// Each face's unit normal, and twice its area.
    faces: Vec<(Vec3, f32)>,
    /// The faces around each point, concatenated. `ends` holds the end of each point's run.
    around: Vec<u32>,
    ends: Vec<usize>,
}

impl Normals {
    fn of(places: &[Vec3], triangles: &[[u32; 3]]) -> Normals {
        let faces = triangles.iter().map(|triangle| {
            let [a, b, c] = triangle.map(|point| places[point as usize]);
            // View space is left-handed.
            let normal = (c - a).cross(b - a);
            normal.try_normalize().map_or((Vec3::ZERO, 0.0), |unit| (unit, unit.dot(normal)))
        });
        // A counting sort, in which each point's start offset advances until it becomes its end.
        let mut ends = vec![0; places.len() + 1];
        triangles.iter().flatten().for_each(|&point| ends[point as usize + 1] += 1);
        (1..ends.len()).for_each(|point| ends[point] += ends[point - 1]);
        let mut around = vec![0; 3 * triangles.len()];
        for (corner, &point) in triangles.iter().flatten().enumerate() {
            around[ends[point as usize]] = (corner / 3) as u32;
            ends[point as usize] += 1;
        }
        Normals { faces: faces.collect(), around, ends }
    }

    /// The area-weighted mean normal of the faces around a point that are not separated from this face by a crease.
    fn at(&self, face: usize, point: usize) -> Vec3 {
        let own = self.faces[face].0;
        let around = &self.around[point.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[point]];
        let faces = around.iter().step_by(around.len().div_ceil(MAX_FACES)).map(|&other| self.faces[other as usize]);
        let smooth = faces.filter(|(normal, _)| normal.dot(own) > CREASE).map(|(normal, area)| normal * area);
        smooth.sum::<Vec3>().normalize_or(own)
    }
}
