//! Enums: their discriminants, and their variants as values.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::Checker;
use super::env::Env;
use super::errors::not_constant;
use super::table::{Node, Ty};
use crate::diagnostic::{Error, Result};
use crate::resolve::{Constructor, EnumId};
use crate::syntax::ast;
use crate::types::Enum;

impl Checker<'_> {
    /// The type of an enum. Its discriminants are worked out the first time.
    pub fn enum_type(&mut self, id: EnumId) -> Result<Arc<Enum>> {
        let item = self.items.enumeration(id);
        if let Some(known) = item.evaluated.get() {
            return Ok(known.clone());
        }
        let scalar = item.syntax.scalar;
        let mut variants = Vec::new();
        let mut taken = FxHashMap::default();
        let mut next = 0;
        for ast::Variant { ident, discriminant, .. } in &item.syntax.variants {
            let value = match discriminant {
                Some(value) => {
                    self.in_constant(Env::new(item.scope), value)?.ok_or_else(|| not_constant(value.span))?
                }
                None => next,
            };
            if !scalar.range().contains(&value) {
                return Err(Error::new(
                    ident.span,
                    format!("`{}` is {value}, which does not fit `{scalar}`", ident.name),
                )
                .help("give the enum another integer, as in `#[repr(i64)]`"));
            }
            if let Some(earlier) = taken.insert(value, ident) {
                return Err(Error::new(
                    ident.span,
                    format!("`{}` and `{}` are both {value}", earlier.name, ident.name),
                )
                .label(earlier.span, "this is the other")
                .help("give each variant its own number; for a second name, use a `const`"));
            }
            variants.push((ident.name.to_string(), value));
            next = value + 1;
        }
        Ok(item.evaluated.get_or_init(|| Arc::new(Enum::new(item.path.clone(), scalar, variants))).clone())
    }

    pub(super) fn as_enum(&self, ty: Ty) -> Option<EnumId> {
        if let Node::Apply(Constructor::Enum(id), _) = self.table.node(ty) { Some(id) } else { None }
    }

    /// The discriminant of `ty::name`, if that is a variant.
    pub(super) fn variant(&mut self, ty: Ty, name: &str) -> Result<Option<i128>> {
        match self.as_enum(ty).filter(|id| self.items.enums_with_variant(name).contains(id)) {
            Some(id) => Ok(self.enum_type(id)?.value_of(name)),
            None => Ok(None),
        }
    }

    pub(super) fn no_such_variant(&self, id: EnumId, name: &ast::Ident) -> Error {
        let item = self.items.enumeration(id);
        let names = || item.syntax.variants.iter().map(|variant| &*variant.ident.name);
        Error::new(name.span, format!("`{}` has no variant `{}`", item.path, name.name))
            .help(format!("its variants are {}", listed(names())))
            .suggest(&name.name, names())
    }
}

/// The first few names, each in backticks.
pub(super) fn listed(names: impl Iterator<Item = impl std::fmt::Display>) -> String {
    const MOST_SHOWN: usize = 12;
    let mut shown: Vec<_> = names.take(MOST_SHOWN + 1).map(|name| format!("`{name}`")).collect();
    if let Some(extra) = shown.get_mut(MOST_SHOWN) {
        *extra = "and more".into();
    }
    shown.join(", ")
}
