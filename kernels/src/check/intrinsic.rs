//! The types of the intrinsics. Only the built-ins and the macros call them, so their arguments are trusted.

use super::Checker;
use super::deferred::LateCheck;
use super::table::Allowed;
use super::tree::{Callee, Expr, Intrinsic, Kind};
use crate::diagnostic::{Error, Result};
use crate::source::Span;
use crate::syntax::ast;
use crate::types::Scalar;

impl Checker<'_> {
    pub(super) fn intrinsic(&mut self, name: &ast::Segment, arguments: &[ast::Expr], span: Span) -> Result<Expr> {
        use Intrinsic::*;
        let found = Intrinsic::from_name(&name.ident.name).filter(|(_, arity)| *arity == arguments.len());
        let (intrinsic, _) = found.ok_or_else(|| Error::new(span, "there is no such intrinsic"))?;
        let arguments = arguments.iter().map(|argument| self.value(argument)).collect::<Result<Vec<_>>>()?;
        let operands = self.operands(&arguments);
        let mut generics = self.type_list(&name.arguments)?;
        if matches!(intrinsic, Transmute | Bits | IsSigned | IsFloat | Default | Gradient | Jacobian | Hessian)
            && generics.is_empty()
        {
            generics.push(self.table.unknown(Allowed::ANY));
        }
        let result = match intrinsic {
            Transmute | Default | Gradient | Jacobian | Hessian => generics[0],
            Bits => self.table.scalar(Scalar::U32),
            IsSigned | IsFloat | Differentiates => self.table.scalar(Scalar::Bool),
            ThreadIndex | Len | Dim | Order => self.table.scalar(Scalar::I32),
            Remember | Recall => operands[1].0,
            Near => {
                self.unify(operands[0].0, operands[1].0, operands[1].1)?;
                let scalar = self.project(operands[0].0, &ast::Ident { name: "Scalar".into(), span })?;
                self.unify(scalar, operands[2].0, operands[2].1)?;
                self.late.push((span, LateCheck::Number(scalar)));
                self.table.scalar(Scalar::Bool)
            }
            _ => {
                operands.iter().try_for_each(|&(ty, span)| self.unify(operands[0].0, ty, span))?;
                operands[0].0
            }
        };
        let callee = self.new_callee(span);
        self.callees[callee].0 = Some(Callee::Intrinsic(intrinsic, generics));
        Ok(self.make(Kind::Call(callee, arguments), result, span))
    }
}
