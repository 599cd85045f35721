//! Resolves paths to types, functions and constants.

use super::Checker;
use super::errors::not_constant;
use super::table::{Allowed, Ty};
use crate::diagnostic::{Error, Result};
use crate::resolve::{FunctionId, Meaning, ScopeId, TypeItem};
use crate::syntax::{BUILTIN_ROOT, ast};

pub(super) enum Named<'p> {
    /// Or the value of a const generic.
    Type(Ty),
    /// Overloads, or one constant.
    Functions(Vec<FunctionId>),
    /// `Type::name`
    Associated(Ty, &'p ast::Segment),
    Intrinsic(&'p ast::Segment),
}

/// What a path's leading segments have resolved to.
enum Step {
    Module(ScopeId),
    Type(Ty),
}

/// The functions over whole arrays, which the engine supplies.
pub const ARRAY_FUNCTIONS: [&str; 35] = [
    "sum",
    "mean",
    "min",
    "max",
    "all",
    "any",
    "inner",
    "join",
    "slice",
    "update_slice",
    "reshape",
    "gather",
    "scan",
    "sort",
    "argsort",
    "filter",
    "concat",
    "as_string",
    "argmin",
    "argmax",
    "select",
    "zeros",
    "zeros_like",
    "full",
    "arange",
    "sparse",
    "fft",
    "ifft",
    "rfft",
    "irfft",
    "matmul",
    "transpose",
    "diagonal",
    "boundary_faces",
    "swap",
];

const HEAP_TYPES: [&str; 9] = ["Vec", "Box", "String", "Rc", "Arc", "HashMap", "HashSet", "BTreeMap", "VecDeque"];

impl Checker<'_> {
    pub(super) fn type_path(&mut self, path: &ast::Path) -> Result<Ty> {
        match self.named(path, true)? {
            Named::Type(ty) => Ok(ty),
            Named::Associated(base, segment) => self.project(base, &segment.ident),
            Named::Functions(functions) if self.items.function(functions[0]).is_constant => {
                let value = self.constant_value(functions[0], path.span)?.and_then(|value| i64::try_from(value).ok());
                Ok(self.table.constant(value.ok_or_else(|| not_constant(path.span))?))
            }
            _ => Err(Error::new(path.span, "this is a function, not a type")),
        }
    }

    /// A last segment that means both a type and a function is the type if `prefer_type`.
    pub(super) fn named<'p>(&mut self, path: &'p ast::Path, prefer_type: bool) -> Result<Named<'p>> {
        if let [.., module, last] = &path.segments[..]
            && &*module.ident.name == "intrinsic"
            && (self.in_builtin() || &*path.segments[0].ident.name == BUILTIN_ROOT)
        {
            return Ok(Named::Intrinsic(last));
        }
        let mut step = path.root.as_ref().map(|root| self.ty(root).map(Step::Type)).transpose()?;
        for (position, segment) in path.segments.iter().enumerate() {
            let ident = &segment.ident;
            let next = path.segments.get(position + 1);
            let meaning = match step {
                Some(Step::Type(base)) if next.is_none() => return Ok(Named::Associated(base, segment)),
                Some(Step::Type(base)) => {
                    step = Some(Step::Type(self.project(base, ident)?));
                    continue;
                }
                Some(Step::Module(module)) => self.items.member(self.env.scope, module, &ident.name),
                None => match self.generic_named(&ident.name) {
                    Some(ty) => {
                        step = Some(Step::Type(ty));
                        continue;
                    }
                    None => self.items.lookup(self.env.scope, &ident.name),
                },
            };
            let is_type = meaning.ty.as_ref().is_some_and(|item| !matches!(item, TypeItem::Module(_)));
            if next.is_none() && !meaning.functions.is_empty() && !(prefer_type && is_type) {
                return Ok(Named::Functions(meaning.functions));
            }
            step = Some(match (meaning, next) {
                (Meaning { ty: Some(TypeItem::Module(module)), .. }, Some(_)) => Step::Module(module),
                (Meaning { ty: Some(item), .. }, _) => match self.scalar_module_with(ident, next) {
                    Some(module) => Step::Module(module),
                    None => Step::Type(self.type_item(item, segment)?),
                },
                _ if next.is_some() && &*ident.name == "Default" => Step::Type(self.table.unknown(Allowed::ANY)),
                _ => return Err(self.unknown_name(ident, step)),
            });
        }
        match step {
            Some(Step::Type(ty)) => Ok(Named::Type(ty)),
            _ => Err(Error::new(path.span, "this path names nothing")),
        }
    }

    fn generic_named(&self, name: &str) -> Option<Ty> {
        if name == "Self" { self.env.self_type } else { self.env.generic(name).map(|(_, ty)| *ty) }
    }

    /// `f32` is a type in `f32::MAX`, and a module in `f32::consts`.
    fn scalar_module_with(&self, ident: &ast::Ident, next: Option<&ast::Segment>) -> Option<ScopeId> {
        next.filter(|next| &*next.ident.name == "consts").and_then(|_| self.items.scalar_module(&ident.name))
    }

    fn unknown_name(&self, ident: &ast::Ident, step: Option<Step>) -> Error {
        let name = &*ident.name;
        if HEAP_TYPES.contains(&name) {
            return Error::new(ident.span, format!("kernels have no heap, and so no `{name}`"))
                .help("use `[T; N]` or `Vector<T, N>` for a fixed size, or an `Array` parameter");
        }
        if ["Option", "Some", "None", "Result", "Ok", "Err"].contains(&name) {
            return Error::new(ident.span, format!("kernels have no enums with fields, and so no `{name}`"))
                .help("return a `bool` beside the value");
        }
        let inside = if let Some(Step::Module(module)) = step { Some(module) } else { None };
        let mut known = self.items.names(self.env.scope, inside);
        if inside.is_none() {
            known.extend(self.visible.keys().filter(|name| !name.starts_with('#')).cloned());
            known.extend(self.env.generics.iter().map(|(generic, _)| generic.ident.name.clone()));
        }
        let error = Error::new(ident.span, format!("`{name}` is not defined"));
        let is_method = self.items.associated(name).iter().any(|&id| self.items.function(id).syntax.has_self);
        if is_method {
            return error.help(format!("it is a method: write `x.{name}(..)`"));
        }
        if ARRAY_FUNCTIONS.contains(&name) && self.is_in_closure() {
            return error
                .help(format!("`{name}` takes whole arrays, and this closure runs in a kernel, on single values"));
        }
        error.suggest(name, known.iter().map(|name| &**name))
    }
}
