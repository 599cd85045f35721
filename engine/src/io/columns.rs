//! An element seen as named columns, as tables and point clouds hold it: `velocity` is `velocity_x` to `velocity_z`.

use weft_kernels::{Scalar, Type};

use crate::array::{axes, base, component_count, component_offset, unravel};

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
