//! Closures, and the bounds and types of the parameters that take them.

use std::sync::Arc;

use syn::spanned::Spanned;

use super::ast::{Closure, Expr, ExprKind, FnBound, Generic, Ident, Path, Type, TypeKind};
use super::reader::Reader;
use crate::diagnostic::Result;

impl Reader {
    pub(super) fn closure(&self, closure: &syn::ExprClosure) -> Result<Expr> {
        if let Some(keyword) = &closure.asyncness {
            return self.refuse(keyword, "kernels have no `async`", "remove it");
        }
        let params = closure.inputs.iter().map(|input| self.typed_pattern(input)).collect::<Result<_>>()?;
        let output = self.return_type(&closure.output)?;
        let body = self.expr(&closure.body)?;
        let start = closure.capture.map_or(closure.inputs_begin.span, |keyword| keyword.span);
        let span = self.span(start).to(body.span);
        let closure = Closure { params, output, body, is_move: closure.capture.is_some() };
        Ok(Expr { kind: ExprKind::Closure(Arc::new(closure)), span })
    }

    pub(super) fn return_type(&self, output: &syn::ReturnType) -> Result<Option<Type>> {
        match output {
            syn::ReturnType::Default => Ok(None),
            syn::ReturnType::Type(_, ty) => self.ty(ty).map(Some),
        }
    }

    /// The type of a function's parameter. One that takes a closure becomes a generic parameter, which is added.
    pub(super) fn parameter_type(&self, ty: &syn::Type, generics: &mut Vec<Generic>) -> Result<Type> {
        match ty {
            syn::Type::Paren(inner) => return self.parameter_type(&inner.elem, generics),
            syn::Type::Reference(reference) => {
                let target = Box::new(self.parameter_type(&reference.elem, generics)?);
                let span = self.span(reference.and_token.span).to(target.span);
                return Ok(Type {
                    kind: TypeKind::Reference { mutable: reference.mutability.is_some(), target },
                    span,
                });
            }
            _ => {}
        }
        let Some(callable) = self.callable_type(ty)? else { return self.ty(ty) };
        let span = self.span(ty.span());
        let ident = Ident { name: format!("impl Fn #{}", generics.len()).into(), span };
        generics.push(Generic { ident: ident.clone(), constant: None, bounds: Vec::new(), callable: Some(callable) });
        Ok(Type { kind: TypeKind::Path(Path::from_ident(ident)), span })
    }

    /// `impl Fn(..)`. Every call is inlined, so `dyn Fn(..)` and `fn(..)` mean the same.
    pub(super) fn callable_type(&self, ty: &syn::Type) -> Result<Option<Arc<FnBound>>> {
        match ty {
            syn::Type::ImplTrait(ty) => self.fn_bound(&ty.bounds),
            syn::Type::TraitObject(ty) => self.fn_bound(&ty.bounds),
            syn::Type::FnPtr(ty) => self.fn_signature(&ty.inputs, &ty.output).map(Some),
            _ => Ok(None),
        }
    }

    /// The `Fn(..)` bound among some bounds, if there is one.
    pub(super) fn fn_bound<'a>(
        &self,
        bounds: impl IntoIterator<Item = &'a syn::TypeParamBound>,
    ) -> Result<Option<Arc<FnBound>>> {
        for bound in bounds {
            if let syn::TypeParamBound::Trait(bound) = bound
                && let Some(last) = bound.path.segments.last()
                && let syn::PathArguments::Parenthesized(call) = &last.arguments
            {
                return self.fn_signature(&call.inputs, &call.output).map(Some);
            }
        }
        Ok(None)
    }

    fn fn_signature<'a>(
        &self,
        inputs: impl IntoIterator<Item = &'a syn::NamedArg>,
        output: &syn::ReturnType,
    ) -> Result<Arc<FnBound>> {
        let params = inputs.into_iter().map(|input| self.ty(&input.ty)).collect::<Result<_>>()?;
        Ok(Arc::new(FnBound { params, output: self.return_type(output)? }))
    }

    pub(super) fn misplaced_callable<T>(&self, node: &impl Spanned) -> Result<T> {
        let help = "a function cannot return a closure; a `let` needs no type for one, and a field takes a generic one";
        self.refuse(node, "only a function's parameter can have this type", help)
    }
}
