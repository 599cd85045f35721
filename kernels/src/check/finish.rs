//! The end of inference: defaults, the checks that need final types, and the finished body.

use super::Checker;
use super::coverage::{covers, missing_variants};
use super::deferred::LateCheck;
use super::enums::listed;
use super::errors::cannot_infer;
use super::table::Ty;
use super::tree::{Body, Callee, Expr, Pattern, TypeId};
use crate::diagnostic::{Error, Result};
use crate::source::Span;
use crate::syntax::ast::Literal;
use crate::types::{Scalar, Type};

impl Checker<'_> {
    pub(super) fn finish(
        mut self,
        params: Vec<Pattern>,
        output: TypeId,
        has_inferred_signature: bool,
        value: Expr,
    ) -> Result<Body> {
        let types = self.finish_types()?;
        let mut callees = Vec::new();
        for (callee, span) in std::mem::take(&mut self.callees) {
            let mut all = |types: Vec<Ty>| types.iter().map(|&ty| self.final_type(ty, span)).collect::<Result<_>>();
            callees.push(match callee.ok_or_else(|| cannot_infer(span))? {
                Callee::Function(id, generics) => Callee::Function(id, all(generics)?),
                Callee::Intrinsic(intrinsic, generics) => Callee::Intrinsic(intrinsic, all(generics)?),
                Callee::Unary(op) => Callee::Unary(op),
                Callee::Binary(op) => Callee::Binary(op),
            });
        }
        let builtin = self.in_builtin();
        let mutable = self.locals.iter().map(|local| local.mutable || local.deferred).collect();
        Ok(Body {
            params,
            output,
            has_inferred_signature,
            value,
            types,
            callees,
            mutable,
            mentions: self.mentions,
            builtin,
        })
    }

    pub(super) fn finish_types(&mut self) -> Result<Vec<Type>> {
        self.settle()?;
        let types = std::mem::take(&mut self.types);
        let types = types.into_iter().map(|(ty, span)| self.final_type(ty, span)).collect::<Result<_>>()?;
        std::mem::take(&mut self.late).into_iter().try_for_each(|(span, check)| self.check_late(check, span))?;
        Ok(types)
    }

    pub(super) fn final_type(&mut self, ty: Ty, span: Span) -> Result<Type> {
        self.apply_defaults(ty);
        self.concrete(ty, span)
    }

    fn check_late(&mut self, check: LateCheck, span: Span) -> Result<()> {
        let (LateCheck::Fits(_, ty)
        | LateCheck::Cast(ty, _)
        | LateCheck::Data(ty, _)
        | LateCheck::Number(ty)
        | LateCheck::NoVariant(ty, _)
        | LateCheck::Covers(ty, _)) = check;
        let ty = self.final_type(ty, span)?;
        let fail = |message: String, help: &str| Err(Error::new(span, message).help(help));
        match check {
            LateCheck::Fits(literal, _) if ty.as_scalar().and_then(|scalar| literal.bits(scalar)).is_none() => {
                fail(format!("this number does not fit `{ty}`"), "give it a wider type, as in `1i64` or `1.0f64`")
            }
            LateCheck::Cast(_, target) => match self.final_type(target, span)? {
                target if can_cast(&ty, &target) => Ok(()),
                target @ Type::Enum(_) => {
                    fail(format!("`{ty}` cannot be cast to `{target}`"), "choose the variant with `match`")
                }
                target if matches!(ty, Type::Enum(_)) => fail(
                    format!("`{ty}` cannot be cast to `{target}`"),
                    "an enum converts to integers: write `as i32` first",
                ),
                Type::BOOL => fail(format!("`{ty}` cannot be cast to `bool`"), "compare it with zero"),
                target => {
                    let help = "`as` converts numbers, and vectors and matrices of equal shape";
                    fail(format!("`{ty}` cannot be cast to `{target}`"), help)
                }
            },
            LateCheck::Data(_, what) if !ty.is_data() => fail(format!("`{ty}` cannot be {what}"), "use its elements"),
            LateCheck::Number(_) if ty == Type::BOOL => fail("`bool` has no distance".into(), "use `assert_eq!`"),
            LateCheck::Covers(_, patterns) if !covers(&ty, &patterns) => match &missing_variants(&ty, &patterns)[..] {
                [] => fail(format!("some values of `{ty}` match no pattern"), "use a `match` that ends in `_ => ..`"),
                missing => {
                    let within = if matches!(ty, Type::Enum(_)) {
                        String::new()
                    } else {
                        format!("some values of `{ty}` with ")
                    };
                    let message = format!("no pattern matches {within}{}", listed(missing.iter()));
                    fail(message, "use a `match` with an arm for every variant, or one that ends in `_ => ..`")
                }
            },
            LateCheck::NoVariant(_, name) if matches!(&ty, Type::Enum(it) if it.value_of(&name).is_some()) => fail(
                format!("`{name}` is a new variable here, which matches every `{ty}`"),
                &format!("for the variant, write `{ty}::{name}`, or import it with `use {ty}::*;`"),
            ),
            _ => Ok(()),
        }
    }
}

fn can_cast(from: &Type, to: &Type) -> bool {
    from == to
        || matches!((from, to), (Type::Enum(_), Type::Scalar(integer)) if integer.is_integer())
        || from.scalar().zip(to.scalar()).is_some_and(|(old, new)| {
            from.with_scalar(new) == *to && new != Scalar::Bool && (old != Scalar::Bool || new.is_integer())
        })
}

impl Literal {
    /// The literal as a value of that type, if it fits.
    pub(crate) fn bits(&self, ty: Scalar) -> Option<u64> {
        match self {
            Literal::Bool(truth) => Some(u64::from(*truth)),
            Literal::Integer(value, _) => ty.range().contains(value).then(|| ty.wrap(*value)),
            Literal::Float(digits, _) => {
                // Rounding through `f64` would round twice.
                let value = if ty == Scalar::F32 { digits.parse::<f32>().ok()?.into() } else { digits.parse().ok()? };
                Some(ty.round(value)).filter(|&bits| ty.to_f64(bits).is_finite())
            }
            Literal::String(_) => None,
        }
    }
}
