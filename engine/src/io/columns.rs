//! Splitting an element into named scalar columns, as tables and point clouds store it: `velocity` becomes `velocity_x`
//! to `velocity_z`.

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

    /// The bits of the value after conversion to `stored`, which must be able to hold it.
    pub fn bits_as(&self, stored: Scalar, element: &[u8]) -> u64 {
        if stored == self.scalar { self.bits(element) } else { stored.round(self.number(element)) }
    }

    pub fn number(&self, element: &[u8]) -> f64 {
        self.scalar.to_f64(self.bits(element))
    }
}

/// The columns of an element, with a matrix in row-major order. With an empty name they are `x`, `y`, `z`, or a
/// struct's fields.
pub(super) fn columns(name: &str, ty: &Type) -> Vec<Column> {
    let mut columns = Vec::new();
    push_columns(name, ty, 0, &mut columns);
    columns
}

pub(crate) fn column_names(name: &str, ty: &Type) -> Vec<String> {
    columns(name, ty).into_iter().map(|column| column.name).collect()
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
                    Type::Complex(_) => ["re", "im"][index].to_string(),
                    _ => unravel(index, &shape).iter().map(usize::to_string).collect::<Vec<_>>().join("_"),
                };
                push_columns(&join(&part), &base, offset + component_offset(ty, index), columns);
            }
        }
    }
}

/// The name, offset and type of each field of a struct or a tuple.
fn fields(ty: &Type) -> impl Iterator<Item = (String, usize, &Type)> {
    ty.field_offsets().enumerate().map(move |(index, (offset, field))| match ty {
        Type::Struct(record) => (record.fields[index].0.clone(), offset, field),
        _ => (index.to_string(), offset, field),
    })
}

/// The largest parts of an element that are made of one type of scalar.
pub(super) fn uniform_parts(name: &str, offset: usize, ty: &Type) -> Vec<(String, usize, Type)> {
    match ty {
        _ if ty.scalar().or(ty.as_stored_scalar()).is_some() => vec![(name.to_string(), offset, ty.clone())],
        Type::Fixed(item, len) => (0..*len as usize)
            .flat_map(|index| uniform_parts(&format!("{name}_{index}"), offset + index * item.size(), item))
            .collect(),
        _ => {
            fields(ty).flat_map(|(field, at, ty)| uniform_parts(&format!("{name}_{field}"), offset + at, ty)).collect()
        }
    }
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

/// Each element as one number: a scalar's own value, or the Euclidean length of anything else.
pub(super) fn magnitudes(buffer: &Buffer) -> Vec<f64> {
    let columns = columns("", buffer.ty());
    let magnitude = |element| match &columns[..] {
        [only] => only.number(element),
        _ => columns.iter().map(|column| column.number(element).powi(2)).sum::<f64>().sqrt(),
    };
    elements(buffer).map(magnitude).collect()
}

/// The first three numbers of each element, padded with zeros.
pub(super) fn triples(buffer: &Buffer) -> Vec<DVec3> {
    let columns = columns("", buffer.ty());
    let triple = |element| std::array::from_fn(|axis| columns.get(axis).map_or(0.0, |column| column.number(element)));
    elements(buffer).map(|element| DVec3::from_array(triple(element))).collect()
}

/// The node indices of cells with `width` nodes each, flattened. It is an error if one is not the index of a point.
pub(super) fn cell_nodes(cells: &Buffer, name: &str, width: usize, points: usize) -> std::io::Result<Vec<u32>> {
    let nodes = numbers(cells);
    let is_wrong = |cell: &[f64]| cell.iter().any(|node| !(0.0..points as f64).contains(node));
    match nodes.chunks(width).enumerate().find(|(_, cell)| is_wrong(cell)) {
        None => Ok(nodes.iter().map(|&node| node as u32).collect()),
        Some((at, cell)) => {
            let cell: Vec<i64> = cell.iter().map(|&node| node as i64).collect();
            Err(std::io::Error::other(format!("{name} {at} is {cell:?}, but there are {points} points")))
        }
    }
}

/// Like `cell_nodes`, for triangles.
pub(super) fn corners(triangles: &Buffer, points: usize) -> std::io::Result<Vec<[u32; 3]>> {
    Ok(cell_nodes(triangles, "triangle", 3, points)?.as_chunks().0.to_vec())
}
