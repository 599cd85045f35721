//! An element seen as named columns, as tables and point clouds hold it: `velocity` is `velocity_x` to `velocity_z`.

use glam::DVec3;
use weft_kernels::{Scalar, Type};

use crate::array::{Buffer, axes, base, component_count, component_offset, unravel};

/// One scalar of an element.
pub(super) struct Column {
    pub name: String,
    pub offset: usize,
    pub scalar: Scalar,
}

impl Column {
    pub fn bits(&self, element: &[u8]) -> u64 {
        self.scalar.read(&element[self.offset..])
    }

    /// The bits of the value in a type that holds it.
    pub fn bits_as(&self, stored: Scalar, element: &[u8]) -> u64 {
        if stored == self.scalar { self.bits(element) } else { stored.round(self.number(element)) }
    }

    pub fn number(&self, element: &[u8]) -> f64 {
        self.scalar.to_f64(self.bits(element))
    }
}

/// The columns of an element, a matrix's by rows. With an empty name they are `x`, `y`, `z`, or a struct's fields.
pub(super) fn columns(name: &str, ty: &Type) -> Vec<Column> {
    let mut columns = Vec::new();
    push_columns(name, ty, 0, &mut columns);
    columns
}

fn push_columns(name: &str, ty: &Type, offset: usize, columns: &mut Vec<Column>) {
    let join = |part: &str| if name.is_empty() { part.to_string() } else { format!("{name}_{part}") };
    match ty {
        Type::Scalar(scalar) => columns.push(Column { name: name.to_string(), offset, scalar: *scalar }),
        Type::Enum(definition) => columns.push(Column { name: name.to_string(), offset, scalar: definition.scalar }),
        Type::Struct(_) | Type::Tuple(_) => {
            for (field, field_offset, field_type) in fields(ty) {
                push_columns(&join(&field), field_type, offset + field_offset, columns);
            }
        }
        Type::String => {}
        _ => {
            let (shape, base): (Vec<usize>, Type) = (axes(ty).collect(), base(ty));
            for index in 0..component_count(ty) {
                let part = match ty {
                    Type::Vector(_, ..=4) | Type::Quat(_) => ["x", "y", "z", "w"][index].to_string(),
                    _ => unravel(index, &shape).iter().map(usize::to_string).collect::<Vec<_>>().join("_"),
                };
                push_columns(&join(&part), &base, offset + component_offset(ty, index), columns);
            }
        }
    }
}

/// The name, offset and type of each field of a struct or a tuple.
pub(super) fn fields(ty: &Type) -> impl Iterator<Item = (String, usize, &Type)> {
    ty.field_offsets().enumerate().map(move |(index, (offset, field))| match ty {
        Type::Struct(record) => (record.fields[index].0.clone(), offset, field),
        _ => (index.to_string(), offset, field),
    })
}

/// Each element's bytes.
pub(super) fn elements(buffer: &Buffer) -> impl Iterator<Item = &[u8]> {
    buffer.bytes().chunks_exact(buffer.element_size().max(1))
}

/// Every number of an array, in order.
pub(crate) fn numbers(buffer: &Buffer) -> Vec<f64> {
    let columns = columns("", buffer.ty());
    elements(buffer).flat_map(|element| columns.iter().map(|column| column.number(element))).collect()
}

/// Each element as one number: a scalar itself, and anything else its length.
pub(super) fn magnitudes(buffer: &Buffer) -> Vec<f64> {
    let columns = columns("", buffer.ty());
    let magnitude = |element| match &columns[..] {
        [only] => only.number(element),
        _ => columns.iter().map(|column| column.number(element).powi(2)).sum::<f64>().sqrt(),
    };
    elements(buffer).map(magnitude).collect()
}

/// The first three numbers of each element. Those that it lacks are 0.
pub(super) fn triples(buffer: &Buffer) -> Vec<DVec3> {
    let columns = columns("", buffer.ty());
    let triple = |element| std::array::from_fn(|axis| columns.get(axis).map_or(0.0, |column| column.number(element)));
    elements(buffer).map(|element| DVec3::from_array(triple(element))).collect()
}

/// The corners of an array of triangles, if all are among the points.
pub(super) fn corners(triangles: &Buffer, points: usize) -> std::io::Result<Vec<[u32; 3]>> {
    let triangles = triples(triangles);
    match triangles.iter().position(|corners| corners.min_element() < 0.0 || corners.max_element() >= points as f64) {
        None => Ok(triangles.iter().map(|corners| corners.as_uvec3().to_array()).collect()),
        Some(at) => {
            Err(std::io::Error::other(format!("triangle {at} is {}, but there are {points} points", triangles[at])))
        }
    }
}
