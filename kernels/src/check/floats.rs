//! The floats of a type, which give `jacobian` and `hessian` the types of their results.

use super::Checker;
use super::table::{Allowed, Node, Ty};
use crate::diagnostic::Result;
use crate::resolve::Constructor;
use crate::syntax::ast;

impl Checker<'_> {
    /// `base::_Float`, the type of the first float in it, or `base::_FLOATS`, their number. `None` while that depends
    /// on an unknown type. Lowering refuses a type that has no floats, at the user's call.
    pub(super) fn project_floats(&mut self, base: Ty, name: &ast::Ident) -> Result<Option<Ty>> {
        let mut first = None;
        let Some(count) = self.count_floats(base, &mut first, name)? else { return Ok(None) };
        Ok(Some(match &*name.name {
            "_Float" => first.unwrap_or_else(|| self.table.unknown(Allowed::FLOAT)),
            _ => self.table.constant(count.max(1)),
        }))
    }

    fn count_floats(&mut self, ty: Ty, first: &mut Option<Ty>, name: &ast::Ident) -> Result<Option<i64>> {
        let allowed = self.table.allowed(ty);
        if allowed.is_within(Allowed::FLOAT) {
            first.get_or_insert(ty);
            return Ok(Some(1));
        }
        let Node::Apply(constructor, arguments) = self.table.node(ty) else {
            return Ok((!allowed.overlaps(Allowed::FLOAT)).then_some(0));
        };
        let mut sizes = arguments.iter().skip(1).map(|&size| self.table.value(size));
        let (parts, repeats) = match constructor {
            Constructor::Vector | Constructor::Matrix | Constructor::Fixed => {
                (vec![arguments[0]], sizes.try_fold(1, |product: i64, size| Some(product.saturating_mul(size?))))
            }
            Constructor::Quat => (arguments.to_vec(), Some(4)),
            Constructor::Complex => (arguments.to_vec(), Some(2)),
            Constructor::Tuple => (arguments.to_vec(), Some(1)),
            Constructor::Struct(id) => {
                let fields = 0..self.items.record(id).syntax.fields.len();
                (fields.map(|position| self.field_type(id, &arguments, position)).collect::<Result<_>>()?, Some(1))
            }
            _ => (Vec::new(), Some(1)),
        };
        let mut sum = Some(0_i64);
        for part in parts {
            let count = self.nested(name.span, |this| this.count_floats(part, first, name))?;
            sum = sum.zip(count).map(|(sum, count)| sum.saturating_add(count));
        }
        Ok(sum.zip(repeats).map(|(sum, repeats)| sum.saturating_mul(repeats)))
    }
}
