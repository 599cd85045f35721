//! Finds the enums among the parts of a type.

use super::enums::Enum;
use super::{Scalar, Type};

/// An enum inside an element.
#[derive(Clone, Copy)]
pub struct EnumLeaf<'a> {
    /// Its position among the element's scalars.
    pub position: usize,
    /// Bytes from the start of the element.
    pub offset: usize,
    pub ty: &'a Enum,
}

impl Type {
    /// The scalar that this is in memory and in files, if it is a scalar or an enum.
    pub fn as_stored_scalar(&self) -> Option<Scalar> {
        if let Type::Enum(definition) = self { Some(definition.scalar) } else { self.as_scalar() }
    }

    /// Whether it is an enum, or has one among its parts.
    pub fn has_enum(&self) -> bool {
        match self {
            Type::Enum(_) => true,
            Type::Fixed(element, _) => element.has_enum(),
            _ => self.field_types().any(Type::has_enum),
        }
    }

    /// The enums of an element, in memory order.
    pub fn enum_leaves(&self) -> Vec<EnumLeaf<'_>> {
        let mut leaves = Vec::new();
        self.push_enum_leaves(0, 0, &mut leaves);
        leaves
    }

    fn push_enum_leaves<'a>(&'a self, mut position: usize, offset: usize, leaves: &mut Vec<EnumLeaf<'a>>) {
        match self {
            _ if !self.has_enum() => {}
            Type::Enum(ty) => leaves.push(EnumLeaf { position, offset, ty }),
            Type::Fixed(element, len) => {
                let scalars = element.leaf_count();
                let size = element.size();
                for index in 0..*len as usize {
                    element.push_enum_leaves(position + index * scalars, offset + index * size, leaves);
                }
            }
            _ => {
                for (start, field) in self.field_offsets() {
                    field.push_enum_leaves(position, offset + start, leaves);
                    position += field.leaf_count();
                }
            }
        }
    }
}
