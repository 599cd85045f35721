//! Checks that a function and its callers agree on its signature.
//!
//! A signature may leave part of a type out, as `Complex` and `Array<_>` do. The body and each caller infer that part
//! separately. If they differed unnoticed, the body would read memory as the wrong type.

use super::Lowerer;
use crate::check::tree::{Body, Callee, InstanceKey};
use crate::diagnostic::{Error, Result};
use crate::ir::Param;
use crate::source::Span;
use crate::types::Type;

const HELP: &str = "write the whole type, as in `Complex<f64>`, or make the function generic over the missing part";

/// Compares a kernel's body with the parameters of its launch.
pub(crate) fn check_launch(body: &Body, params: &[Param]) -> Result<()> {
    if !body.has_inferred_signature {
        return Ok(());
    }
    let mut params = params.iter().peekable();
    for pattern in &body.params {
        // A grid, a mesh or a sparse matrix has a parameter for each field, named `whole.field`.
        let is_split = params.peek().is_some_and(|param| param.name.contains('.'));
        let parts = match referent(&body.types[pattern.ty]) {
            Type::Struct(record) if is_split => record.fields.iter().map(|(_, ty)| ty).collect(),
            whole => vec![whole],
        };
        for (inside, param) in parts.into_iter().zip(&mut params) {
            let outside = match param.rank {
                0 => param.element.clone(),
                rank => Type::Array(param.element.clone().into(), rank),
            };
            compare(inside, &outside, pattern.span)?;
        }
    }
    Ok(())
}

impl Lowerer<'_> {
    /// Compares a function's body with the types of a call's arguments and result.
    pub(super) fn check_call<'t>(
        &mut self,
        callee: &Callee,
        arguments: impl IntoIterator<Item = &'t Type>,
        result: &'t Type,
        span: Span,
    ) -> Result<()> {
        let Callee::Function(function, generics) = callee else { return Ok(()) };
        let definition = self.instances.items.function(*function);
        if definition.builtin {
            return Ok(());
        }
        let key = InstanceKey { function: *function, generics: generics.clone() };
        let body = self.instances.body(&key).map_err(|error| self.in_call(error, &key, span))?;
        if !body.has_inferred_signature {
            return Ok(());
        }
        let output = definition.syntax.output.as_ref().map_or(definition.syntax.signature, |output| output.span);
        let declared = body.params.iter().map(|pattern| (pattern.ty, pattern.span)).chain([(body.output, output)]);
        declared
            .zip(arguments.into_iter().chain([result]))
            .try_for_each(|((inside, location), outside)| compare(&body.types[inside], outside, location))
            .map_err(|error| error.label(span, "used here"))
    }
}

fn compare(inside: &Type, outside: &Type, span: Span) -> Result<()> {
    let [inside, outside] = [inside, outside].map(referent);
    if inside == outside {
        return Ok(());
    }
    let message = format!("part of this type is left out, and is inferred as both `{inside}` and `{outside}`");
    Err(Error::new(span, message).help(HELP))
}

fn referent(ty: &Type) -> &Type {
    if let Type::Mut(target) = ty { target } else { ty }
}
