//! PLY and OBJ.

use std::collections::HashSet;
use std::io::{self, Write};

use weft_kernels::{Scalar, Type};

use super::placement::Section;
use super::{Cells, Cloud};
use crate::array::Buffer;
use crate::io::columns::{Column, columns, corners, triples};
use crate::io::ply_type;

/// Binary, with a property for each number of each array that is as long as the points.
pub(super) fn write_ply(cloud: &Cloud, out: &mut dyn Write) -> io::Result<()> {
    let Cloud { points, cells, arrays } = cloud;
    let faces = cells.first().map(|triangles| corners(&triangles.nodes, points.len())).transpose()?;
    let coordinate = if is_single(points) { Scalar::F32 } else { Scalar::F64 };
    writeln!(out, "ply\nformat binary_little_endian 1.0\nelement vertex {}", points.len())?;
    ["x", "y", "z"].iter().try_for_each(|axis| writeln!(out, "property {} {axis}", ply_type(coordinate)))?;
    let mut taken: HashSet<String> = ["x", "y", "z"].map(String::from).into();
    let mut properties = Vec::new();
    for (name, array) in arrays.iter().filter(|(_, array)| cloud.section(array) == Section::Points) {
        for column in property_columns(name, array.ty()) {
            let mut name = column.name.replace(|letter: char| !letter.is_ascii_graphic(), "_");
            while !taken.insert(name.clone()) {
                name.push('_');
            }
            let stored = stored_type(array, &column)?;
            writeln!(out, "property {} {name}", ply_type(stored))?;
            properties.push((array, column, stored));
        }
    }
    if let Some(faces) = &faces {
        writeln!(out, "element face {}\nproperty list uchar int vertex_indices", faces.len())?;
    }
    writeln!(out, "end_header")?;
    let mut row = Vec::new();
    for (index, point) in triples(points).into_iter().enumerate() {
        let coordinates = point.to_array().map(|number| (coordinate, coordinate.round(number)));
        let others = properties.iter().map(|(array, it, stored)| (*stored, it.bits_as(*stored, array.element(index))));
        row.clear();
        coordinates.into_iter().chain(others).for_each(|(ty, bits)| row.extend(&bits.to_le_bytes()[..ty.size()]));
        out.write_all(&row)?;
    }
    faces
        .iter()
        .flatten()
        .try_for_each(|face| out.write_all(&[3]).and_then(|()| out.write_all(bytemuck::bytes_of(face))))
}

/// Normals and colours get the names that viewers know.
fn property_columns(name: &str, ty: &Type) -> Vec<Column> {
    let usual: &[&str] = match (name, ty) {
        ("normal", Type::Vector(_, 3)) => &["nx", "ny", "nz"],
        ("color" | "colour", Type::Vector(Scalar::U8, 3 | 4)) => &["red", "green", "blue", "alpha"],
        _ => &[],
    };
    let mut columns = columns(name, ty);
    columns.iter_mut().zip(usual).for_each(|(column, name)| column.name = name.to_string());
    columns
}

/// Readers agree on few types: small integers widen, and 64-bit ones become doubles if that loses nothing.
fn stored_type(array: &Buffer, column: &Column) -> io::Result<Scalar> {
    let is_exact = |index| {
        let element = array.element(index);
        column.number(element) as i128 == column.scalar.to_integer(column.bits(element))
    };
    Ok(match column.scalar {
        Scalar::I8 | Scalar::I16 | Scalar::U16 => Scalar::I32,
        Scalar::F16 => Scalar::F32,
        Scalar::I64 | Scalar::U64 if (0..array.len()).all(is_exact) => Scalar::F64,
        Scalar::I64 | Scalar::U64 => {
            return Err(io::Error::other(format!("PLY cannot hold the integers of `{}`; use .vtu", column.name)));
        }
        scalar => scalar,
    })
}

/// Points and triangles alone.
pub(super) fn write_obj(Cloud { points, cells, .. }: &Cloud, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "# {} vertices", points.len())?;
    for point in triples(points) {
        match point.as_vec3() {
            single if is_single(points) => writeln!(out, "v {:?} {:?} {:?}", single.x, single.y, single.z)?,
            _ => writeln!(out, "v {:?} {:?} {:?}", point.x, point.y, point.z)?,
        }
    }
    let Some(Cells { nodes: triangles, .. }) = cells.first() else { return Ok(()) };
    corners(triangles, points.len())?.iter().try_for_each(|[a, b, c]| writeln!(out, "f {} {} {}", a + 1, b + 1, c + 1))
}

fn is_single(points: &Buffer) -> bool {
    points.ty().scalar() == Some(Scalar::F32)
}
