//! What OBJ, PLY and STL files hold: a table of vertices, and faces.

use glam::{DVec3, IVec3};
use weft_kernels::{Scalar, Type};

use super::polygon::triangulate;
use super::table::{Header, gather};
use super::{Wanted, refuse};
use crate::array::{Buffer, Fit, fit_scalar, string_use};
use crate::error::Result;

#[derive(Default)]
pub(super) struct Surface {
    /// The vertices' properties.
    pub properties: Vec<String>,
    /// A row for each vertex.
    pub values: Vec<f64>,
    /// The faces' vertices, counted from 0, one face after another.
    pub corners: Vec<i64>,
    /// Where each face ends in `corners`.
    pub face_ends: Vec<usize>,
}

impl Surface {
    pub fn with_coordinates() -> Surface {
        Surface { properties: ["x", "y", "z"].map(String::from).into(), ..Surface::default() }
    }

    pub fn vertex_count(&self) -> usize {
        self.values.len() / self.properties.len().max(1)
    }

    pub fn end_face(&mut self) {
        self.face_ends.push(self.corners.len());
    }

    /// Reads the wanted vertex properties. If there are none, reads the triangles for a type of three integers, and
    /// otherwise the points.
    pub fn array(&self, ty: &Type, wanted: Wanted<'_>) -> Result<Buffer> {
        if *ty == Type::String {
            return Err(string_use("cannot convert a mesh's numbers to `String`"));
        }
        let header = Header(&self.properties);
        let chosen = match header.named(ty, wanted)? {
            Some(chosen) => chosen,
            None if ty.leaf_count() == 3 && ty.scalar().is_some_and(Scalar::is_integer) => {
                let triangles = self.triangles(&self.points()?)?;
                return gather(ty, triangles.len(), &[0, 1, 2], |row, column, scalar| {
                    fit_scalar(Scalar::I32, triangles[row][column] as u64, scalar, Fit::Stored)
                });
            }
            None => {
                let missing = || header.refuse(format!("no properties of the vertices make a `{ty}` of this name"));
                header.parts(ty)?.ok_or_else(missing)?
            }
        };
        gather(ty, self.vertex_count(), &chosen, |row, column, scalar| {
            let value = self.values[row * self.properties.len() + column];
            let note = |error: weft_kernels::Diagnostic| {
                error.note(format!("in `{}` of vertex {}", self.properties[column], row + 1))
            };
            fit_scalar(Scalar::F64, value.to_bits(), scalar, Fit::Stored).map_err(|error| error.map(note))
        })
    }

    pub fn points(&self) -> Result<Vec<DVec3>> {
        let Some(axes) = Header(&self.properties).parts(&Type::Vector(Scalar::F64, 3))? else {
            return Err(refuse("the vertices lack `x`, `y` or `z`", "export a 3-D mesh"));
        };
        let rows = self.values.chunks_exact(self.properties.len());
        Ok(rows.map(|row| DVec3::new(row[axes[0]], row[axes[1]], row[axes[2]])).collect())
    }

    pub fn triangles(&self, points: &[DVec3]) -> Result<Vec<IVec3>> {
        let mut triangles = Vec::with_capacity(self.face_ends.len());
        let mut start = 0;
        for (face, &end) in (1..).zip(&self.face_ends) {
            let corners = &self.corners[std::mem::replace(&mut start, end)..end];
            if corners.iter().any(|corner| !(0..points.len().min(i32::MAX as usize) as i64).contains(corner)) {
                let message = format!("face {face} has a corner that is not one of the {} vertices", points.len());
                return Err(refuse(message, "export the mesh again"));
            }
            triangulate(corners, points, &mut triangles)
                .map_err(|error| error.map(|error| error.note(format!("it is face {face}"))))?;
        }
        Ok(triangles)
    }
}
