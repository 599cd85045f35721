//! Types, paths and generic parameters.

use super::ast::{Generic, Path, Segment, Type, TypeKind};
use super::reader::Reader;
use crate::diagnostic::Result;

impl Reader {
    pub(super) fn ty(&self, ty: &syn::Type) -> Result<Type> {
        let (kind, span) = match ty {
            syn::Type::Path(ty) => {
                let path = self.path(ty.qself.as_ref(), &ty.path)?;
                let span = path.span;
                (TypeKind::Path(path), span)
            }
            syn::Type::Reference(ty) => {
                let target = Box::new(self.ty(&ty.elem)?);
                let span = self.span(ty.and_token.span).to(target.span);
                (TypeKind::Reference { mutable: ty.mutability.is_some(), target }, span)
            }
            syn::Type::Array(ty) => {
                let kind = TypeKind::Fixed(Box::new(self.ty(&ty.elem)?), self.boxed(&ty.len)?);
                (kind, self.span(ty.bracket_token.span.join()))
            }
            syn::Type::Tuple(ty) => {
                let types = ty.elems.iter().map(|ty| self.ty(ty)).collect::<Result<_>>()?;
                (TypeKind::Tuple(types), self.span(ty.paren_token.span.join()))
            }
            syn::Type::Paren(ty) => return self.ty(&ty.elem),
            syn::Type::Infer(ty) => (TypeKind::Infer, self.span(ty.underscore_token.span)),
            syn::Type::Macro(ty) if ty.mac.path.is_ident("type_of") => {
                (TypeKind::Of(self.boxed(&self.parse(ty.mac.tokens.clone())?)?), self.macro_span(&ty.mac))
            }
            syn::Type::Slice(_) => {
                return self.refuse(ty, "kernels have no slices", "take `&Array<T>`, or `[T; N]` for a fixed length");
            }
            _ if self.callable_type(ty)?.is_some() => return self.misplaced_callable(ty),
            syn::Type::ImplTrait(_) | syn::Type::TraitObject(_) => {
                return self.refuse(ty, "kernels have no traits", "use a generic parameter: it needs no bounds");
            }
            _ => return self.refuse(ty, "kernels have no such type", "use numbers, vectors, structs or arrays"),
        };
        Ok(Type { kind, span })
    }

    pub(super) fn path(&self, root: Option<&syn::QSelf>, path: &syn::Path) -> Result<Path> {
        // In `<T as Trait>::NAME` the trait adds nothing.
        let named = path.segments.iter().skip(root.map_or(0, |root| root.position));
        let mut span = root.map(|root| self.span(root.lt_token.span));
        let mut segments = Vec::new();
        for segment in named {
            let (arguments, end) = match &segment.arguments {
                syn::PathArguments::None => (None, segment.ident.span()),
                syn::PathArguments::AngleBracketed(arguments) => (Some(arguments), arguments.gt_token.span),
                syn::PathArguments::Parenthesized(_) => return self.misplaced_callable(segment),
            };
            let segment = self.segment(&segment.ident, arguments)?;
            span = Some(span.unwrap_or(segment.ident.span).to(self.span(end)));
            segments.push(segment);
        }
        let root = root.map(|root| self.ty(&root.ty).map(Box::new)).transpose()?;
        Ok(Path { root, segments, span: span.unwrap_or_default() })
    }

    pub(super) fn segment(
        &self,
        ident: &syn::Ident,
        arguments: Option<&syn::AngleBracketedGenericArguments>,
    ) -> Result<Segment> {
        let mut types = Vec::new();
        for argument in arguments.iter().flat_map(|arguments| &arguments.args) {
            match argument {
                syn::GenericArgument::Type(ty) => types.push(self.ty(ty)?),
                syn::GenericArgument::Const(value) => types.push(self.const_argument(value)?),
                syn::GenericArgument::Lifetime(_) => {}
                _ => return self.refuse(argument, "this is no generic argument", "give a type or a number"),
            }
        }
        Ok(Segment { ident: self.ident(ident), arguments: types })
    }

    pub(super) fn const_argument(&self, value: &syn::Expr) -> Result<Type> {
        let value = self.boxed(value)?;
        Ok(Type { span: value.span, kind: TypeKind::Const(value) })
    }

    pub(super) fn generics(&self, generics: &syn::Generics) -> Result<Vec<Generic>> {
        let mut result = Vec::new();
        for param in &generics.params {
            match param {
                syn::GenericParam::Type(param) => {
                    let written = || param.bounds.iter().chain(where_bounds(generics, &param.ident));
                    let bounds = written().filter_map(|bound| match bound {
                        syn::TypeParamBound::Trait(bound) => Some(self.ident(&bound.path.segments.last()?.ident)),
                        _ => None,
                    });
                    let callable = self.fn_bound(written())?;
                    result.push(Generic {
                        ident: self.ident(&param.ident),
                        constant: None,
                        bounds: bounds.collect(),
                        callable,
                    });
                }
                syn::GenericParam::Const(param) => {
                    let constant = Some(self.ty(&param.ty)?);
                    result.push(Generic {
                        ident: self.ident(&param.ident),
                        constant,
                        bounds: Vec::new(),
                        callable: None,
                    });
                }
                syn::GenericParam::Lifetime(_) => {}
            }
        }
        Ok(result)
    }
}

/// What the `where` clause asks of a generic parameter.
fn where_bounds<'a>(generics: &'a syn::Generics, name: &syn::Ident) -> Vec<&'a syn::TypeParamBound> {
    let predicates = generics.where_clause.iter().flat_map(|clause| &clause.predicates);
    let bounds = predicates.filter_map(|predicate| match predicate {
        syn::WherePredicate::Type(syn::PredicateType { bounded_ty: syn::Type::Path(ty), bounds, .. }) => {
            ty.path.is_ident(name).then_some(bounds)
        }
        _ => None,
    });
    bounds.flatten().collect()
}
