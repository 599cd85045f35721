//! `boundary_faces`: the faces that belong to only one cell of a mesh, oriented outwards, in the order of their cells.
//!
//! Example: `{ set = "total", to = "total + sum(gather(u, boundary_faces(full([1], IVec3::new(0, 2, 1)), point).x))" }`

use glam::DVec3;
use weft_kernels::{Diagnostic, Scalar, Type};

use super::function::{Function, Operand, Parameter, Resolved};
use crate::array::{Buffer, invalid};
use crate::error::{Error, Result};
use crate::io::{Faces, HEXAHEDRON_FACES, TETRA_FACES, numbers, unshared_faces};
use crate::program::{Batching, Context, Derivative, Effect, Operation, Rules, Shape, Sharding, Writes};

pub(super) const FUNCTION: Function = Function {
    name: "boundary_faces",
    usage: "boundary_faces(cells, position)",
    parameters: &[Parameter::Array, Parameter::Array],
    keeps_weak_type: false,
    resolve,
};

/// A type of cell. A linear cell shares the faces of its quadratic counterpart, and uses only the first nodes of each.
#[derive(Clone, Copy)]
struct BoundaryFaces {
    name: &'static str,
    dimension: usize,
    nodes: usize,
    faces: Faces,
    face_corners: usize,
    /// The order of a face's nodes that reverses its orientation.
    reversed: &'static [usize],
}

const TRIANGLE: BoundaryFaces = BoundaryFaces {
    name: "triangle",
    dimension: 2,
    nodes: 3,
    faces: &[&[0, 1, 3], &[1, 2, 4], &[2, 0, 5]],
    face_corners: 2,
    reversed: &[1, 0],
};

const TETRA: BoundaryFaces =
    BoundaryFaces { name: "tetra", dimension: 3, nodes: 4, faces: TETRA_FACES, face_corners: 3, reversed: &[0, 2, 1] };

const HEXAHEDRON: BoundaryFaces = BoundaryFaces {
    name: "hexahedron",
    dimension: 3,
    nodes: 8,
    faces: HEXAHEDRON_FACES,
    face_corners: 4,
    reversed: &[0, 3, 2, 1],
};

const CELLS: [BoundaryFaces; 6] = [
    TRIANGLE,
    BoundaryFaces { name: "triangle6", nodes: 6, reversed: &[1, 0, 2], ..TRIANGLE },
    BoundaryFaces { name: "quad", nodes: 4, faces: &[&[0, 1], &[1, 2], &[2, 3], &[3, 0]], ..TRIANGLE },
    TETRA,
    BoundaryFaces { name: "tetra10", nodes: 10, reversed: &[0, 2, 1, 5, 4, 3], ..TETRA },
    HEXAHEDRON,
];

fn resolve(operands: &[Operand], _: Option<usize>) -> Result<Resolved> {
    let [cells, position] = [&operands[0], &operands[1]];
    operands.iter().try_for_each(|operand| operand.require_one_axis("boundary_faces"))?;
    let Type::Vector(Scalar::F32 | Scalar::F64, dimension @ (2 | 3)) = position.ty else {
        return Err(position.refuse("points are 2-D or 3-D vectors"));
    };
    let is_integers = cells.ty.scalar().is_some_and(Scalar::is_integer);
    let fits = |cell: &BoundaryFaces| cell.dimension == dimension as usize && cell.nodes == cells.ty.leaf_count();
    let Some(cell) = CELLS.into_iter().find(|cell| is_integers && fits(cell)) else {
        let error = cells.refuse(match dimension {
            2 => "among 2-D points, a cell is 3, 4 or 6 integers",
            _ => "among 3-D points, a cell is 4, 8 or 10 integers",
        });
        return Err(error.map(|error| error.help(PLANE_HELP)));
    };
    let face = match cell.reversed.len() as u32 {
        nodes @ ..=4 => Type::Vector(Scalar::I32, nodes),
        nodes => Type::Fixed(Type::I32.into(), nodes),
    };
    Ok(Resolved::new(cell, &face, Shape::Varying(1)))
}

const PLANE_HELP: &str = "triangles and quadrilaterals need 2-D points, as in `position.truncate()`";

impl Operation for BoundaryFaces {
    fn name(&self) -> String {
        format!("boundary_faces[{}]", self.name)
    }

    fn rules(&self) -> Rules<'_> {
        Rules {
            effect: Effect::MayFault,
            writes: Writes::Replaces,
            derivative: Derivative::Zero,
            batching: Batching::EachCopy,
            sharding: Sharding::Whole,
        }
    }

    fn run(&self, inputs: &[&Buffer], outputs: &mut [&mut Buffer], _: &mut Context) -> Result<()> {
        let point_count = inputs[1].len();
        let nodes = numbers(inputs[0]);
        if let Some(at) = nodes.iter().position(|node| !(0.0..point_count as f64).contains(node)) {
            let cell = at / self.nodes;
            return Err(invalid(format!("cell {cell} has the node {}, but there are {point_count} points", nodes[at])));
        }
        let nodes: Vec<i32> = nodes.into_iter().map(|node| node as i32).collect();
        let coordinates = numbers(inputs[1]);

        let mut boundary = Vec::new();
        for position in self.unshared_faces(&nodes) {
            let index = position / self.faces.len();
            let cell = &nodes[index * self.nodes..][..self.nodes];
            let face = self.faces[position % self.faces.len()];
            match self.signed_size(cell, &coordinates) {
                size if size > 0.0 => boundary.extend(face[..self.reversed.len()].iter().map(|&node| cell[node])),
                size if size < 0.0 => boundary.extend(self.reversed.iter().map(|&node| cell[face[node]])),
                _ => {
                    let error =
                        Diagnostic::error(format!("cell {index}, a `{}`, is flat and has no outside", self.name));
                    return Err(Error::invalid(if self.name == "tetra" { error.help(PLANE_HELP) } else { error }));
                }
            }
        }
        outputs[0].resize(&[boundary.len() / self.reversed.len()])?;
        outputs[0].bytes_mut().copy_from_slice(bytemuck::cast_slice(&boundary));
        Ok(())
    }
}

impl BoundaryFaces {
    /// The positions, among the faces of all cells, of those whose corners no other has.
    fn unshared_faces(&self, nodes: &[i32]) -> Vec<usize> {
        let cells = nodes.chunks_exact(self.nodes);
        let faces = cells.flat_map(|cell| self.faces.iter().map(move |face| (cell, &face[..self.face_corners])));
        unshared_faces(faces.map(|(cell, corners)| corners.iter().map(move |&corner| cell[corner] as u32)))
    }

    /// A multiple of the area or the volume between the corners. It is negative for a mirrored cell.
    fn signed_size(&self, cell: &[i32], coordinates: &[f64]) -> f64 {
        let point = |node: usize| {
            let point = &coordinates[cell[node] as usize * self.dimension..][..self.dimension];
            DVec3::new(point[0], point[1], point.get(2).copied().unwrap_or(0.0))
        };
        let offset = |node: usize| point(node) - point(0);
        let of_face = |face: &&[usize]| match face[..self.face_corners] {
            [a, b] => offset(a).cross(offset(b)).z,
            ref corners => {
                let fan = corners[1..].windows(2);
                fan.map(|edge| offset(corners[0]).dot(offset(edge[0]).cross(offset(edge[1])))).sum()
            }
        };
        self.faces.iter().map(of_face).sum()
    }
}
