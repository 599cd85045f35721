//! Enums without fields, each of which is held as one integer.

use std::hash::{Hash, Hasher};

use super::{Scalar, Type};

/// Two are one type when their names, integers and variants are equal.
#[derive(Debug, PartialEq, Eq)]
pub struct Enum {
    /// The path from the root module.
    pub name: String,
    /// The integer that holds it.
    pub scalar: Scalar,
    /// Names and discriminants, in the order written. There is at least one.
    variants: Vec<(String, i128)>,
    /// Positions in `variants`, sorted by discriminant and by name.
    by_value: Vec<usize>,
    by_name: Vec<usize>,
}

impl Hash for Enum {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

impl Enum {
    pub fn new(name: String, scalar: Scalar, variants: Vec<(String, i128)>) -> Enum {
        let mut by_value: Vec<usize> = (0..variants.len()).collect();
        let mut by_name = by_value.clone();
        by_value.sort_by_key(|&position| variants[position].1);
        by_name.sort_by_key(|&position| &variants[position].0);
        Enum { name, scalar, variants, by_value, by_name }
    }

    /// Names and discriminants, in the order written.
    pub fn variants(&self) -> &[(String, i128)] {
        &self.variants
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.variants.iter().map(|(name, _)| name.as_str())
    }

    pub fn value_of(&self, name: &str) -> Option<i128> {
        let found = self.by_name.binary_search_by_key(&name, |&position| self.variants[position].0.as_str()).ok()?;
        Some(self.variants[self.by_name[found]].1)
    }

    pub fn name_of(&self, value: i128) -> Option<&str> {
        let found = self.by_value.binary_search_by_key(&value, |&position| self.variants[position].1).ok()?;
        Some(&self.variants[self.by_value[found]].0)
    }

    /// What stands wherever other types have zeros: the variant that is 0, or else the first.
    pub fn zero(&self) -> i128 {
        if self.name_of(0).is_some() { 0 } else { self.variants[0].1 }
    }
}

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
