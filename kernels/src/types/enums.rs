//! Enums without fields, each of which is stored as one integer.

use std::hash::{Hash, Hasher};

use super::Scalar;

/// Two are the same type if their names, integer types and variants are equal.
#[derive(Debug, PartialEq, Eq)]
pub struct Enum {
    /// The path from the root module.
    pub name: String,
    /// The integer type that stores it.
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

    /// Its zero value: the variant that is 0, or else the first.
    pub fn zero(&self) -> i128 {
        if self.name_of(0).is_some() { 0 } else { self.variants[0].1 }
    }
}
