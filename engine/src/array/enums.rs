//! Enums in arrays: each is stored as its integer, and only some integers are variants.

use weft_kernels::{Diagnostic, Enum, EnumLeaf, nearest};

use super::buffer::Buffer;
use super::shape::unravel;
use crate::error::{Error, Result};

/// The bits of the variant that is written `Wall` or `Cell::Wall`.
pub(super) fn variant_named(ty: &Enum, text: &str) -> Result<u64> {
    let name = match text.trim().rsplit_once("::") {
        Some((owner, name)) if ty.name == owner || ty.name.ends_with(&format!("::{owner}")) => name,
        _ => text.trim(),
    };
    ty.value_of(name).map(|value| ty.scalar.wrap(value)).ok_or_else(|| {
        let help =
            nearest(name, ty.names()).map_or_else(|| list_variants(ty), |near| format!("did you mean `{near}`?"));
        Error::invalid(Diagnostic::error(format!("`{}` has no variant `{name}`", ty.name)).help(help))
    })
}

/// The bits of the variant that has this discriminant.
pub(super) fn variant_numbered(ty: &Enum, value: i128) -> Result<u64> {
    ty.name_of(value).map(|_| ty.scalar.wrap(value)).ok_or_else(|| {
        Error::invalid(Diagnostic::error(format!("{value} is no variant of `{}`", ty.name)).help(list_variants(ty)))
    })
}

pub(super) fn list_variants(ty: &Enum) -> String {
    const MOST_SHOWN: usize = 12;
    let shown: Vec<_> =
        ty.variants().iter().take(MOST_SHOWN).map(|(name, value)| format!("`{name}` ({value})")).collect();
    let more = if ty.variants().len() > MOST_SHOWN { " and more" } else { "" };
    format!("its variants are {}{more}", shown.join(", "))
}

fn discriminant(leaf: &EnumLeaf, element: &[u8]) -> i128 {
    leaf.ty.scalar.to_integer(leaf.ty.scalar.read(&element[leaf.offset..]))
}

impl Buffer {
    /// Refuses an integer that stands for an enum and is none of its variants.
    pub fn check_variants(&self) -> Result<()> {
        let leaves = self.ty().enum_leaves();
        if leaves.is_empty() {
            return Ok(());
        }
        for (index, element) in self.bytes().chunks_exact(self.element_size()).enumerate() {
            let note = |error: Diagnostic| error.note(format!("in element {:?}", unravel(index, self.shape())));
            for leaf in &leaves {
                variant_numbered(leaf.ty, discriminant(leaf, element)).map_err(|error| error.map(note))?;
            }
        }
        Ok(())
    }

    /// Replaces each invalid integer by the enum's zero value.
    pub(super) fn mend_variants(&mut self) {
        if !self.ty().has_enum() {
            return;
        }
        let ty = self.ty().clone();
        let leaves = ty.enum_leaves();
        for element in self.bytes_mut().chunks_exact_mut(ty.size().max(1)) {
            for leaf in &leaves {
                if leaf.ty.name_of(discriminant(leaf, element)).is_none() {
                    leaf.ty.scalar.write(leaf.ty.scalar.wrap(leaf.ty.zero()), &mut element[leaf.offset..]);
                }
            }
        }
    }
}
