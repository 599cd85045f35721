//! Users write `&HashGrid`, `&Mesh` and `Hit` without generic arguments. This supplies them.

use std::sync::Arc;

use super::{Constructor, Function, Items, ScopeId, Struct, TypeItem, parsed};
use crate::syntax::ast::{self, TypeKind};

/// Starts the name of a generic parameter that the user did not write.
const HIDDEN: char = '#';

impl ast::Generic {
    pub(crate) fn is_hidden(&self) -> bool {
        self.ident.name.starts_with(HIDDEN)
    }
}

impl Items {
    /// Supplies them in the users' items from these positions on, whose names must be resolvable. A parameter makes its
    /// function generic. A return type takes the scalar of the first such parameter, and anything else gets `f32`.
    pub fn supply_elided_generics(&mut self, first_function: usize, first_struct: usize) {
        for position in first_function..self.functions.len() {
            let function = self.functions[position].clone();
            let written = || function.syntax.params.iter().map(|(_, ty)| ty).chain(&function.syntax.output);
            if function.builtin || !written().any(|ty| self.has_elided(ty, function.scope)) {
                continue;
            }
            let mut syntax = ast::Function::clone(&function.syntax);
            for (_, ty) in &mut syntax.params {
                self.supply(ty, function.scope, &mut |generic, span| {
                    let name = format!("{HIDDEN}{}", syntax.generics.len()).into();
                    syntax.generics.push(ast::Generic { ident: ast::Ident { name, span }, ..generic.clone() });
                    syntax.generics[syntax.generics.len() - 1].ident.name.clone()
                });
            }
            let hidden = syntax.generics.iter().find(|generic| generic.is_hidden());
            let scalar = hidden.map_or("f32".into(), |generic| generic.ident.name.clone());
            if let Some(output) = &mut syntax.output {
                self.supply(output, function.scope, &mut |_, _| scalar.clone());
            }
            let syntax = parsed(Arc::new(syntax));
            self.functions[position] = Arc::new(Function { syntax, owner: function.owner.clone(), ..*function });
        }
        for position in first_struct..self.structs.len() {
            let record = self.structs[position].clone();
            if record.syntax.fields.iter().any(|(_, ty)| self.has_elided(ty, record.scope)) {
                let mut syntax = ast::Struct::clone(&record.syntax);
                syntax.fields.iter_mut().for_each(|(_, ty)| *ty = self.with_f32_supplied(ty, record.scope));
                let syntax = Arc::new(syntax);
                let path = record.path.clone();
                self.structs[position] = Arc::new(Struct { syntax, path, scope: record.scope });
            }
        }
    }

    pub fn with_f32_supplied(&self, ty: &ast::Type, scope: ScopeId) -> ast::Type {
        let mut ty = ty.clone();
        self.supply(&mut ty, scope, &mut |_, _| "f32".into());
        ty
    }

    fn has_elided(&self, ty: &ast::Type, scope: ScopeId) -> bool {
        let mut found = false;
        self.supply(&mut ty.clone(), scope, &mut |generic, _| {
            found = true;
            generic.ident.name.clone()
        });
        found
    }

    /// Gives each built-in struct that is written without generic arguments those that `name` returns.
    fn supply(
        &self,
        ty: &mut ast::Type,
        scope: ScopeId,
        name: &mut impl FnMut(&ast::Generic, crate::Span) -> super::Name,
    ) {
        let span = ty.span;
        match &mut ty.kind {
            TypeKind::Reference { target: inner, .. } | TypeKind::Fixed(inner, _) => self.supply(inner, scope, name),
            TypeKind::Tuple(types) => types.iter_mut().for_each(|ty| self.supply(ty, scope, name)),
            TypeKind::Path(path) => {
                let record = path.as_ident().and_then(|ident| self.builtin_struct(scope, ident));
                for argument in path.segments.iter_mut().flat_map(|segment| &mut segment.arguments) {
                    self.supply(argument, scope, name);
                }
                for generic in record.iter().flat_map(|record| &record.syntax.generics) {
                    let argument = ast::Path::from_ident(ast::Ident { name: name(generic, span), span });
                    path.segments[0].arguments.push(ast::Type { kind: TypeKind::Path(argument), span });
                }
            }
            TypeKind::Const(_) | TypeKind::Of(_) | TypeKind::Infer => {}
        }
    }

    fn builtin_struct(&self, scope: ScopeId, ident: &ast::Ident) -> Option<Arc<Struct>> {
        match self.lookup(scope, &ident.name).ty? {
            TypeItem::Generic(Constructor::Struct(id)) => Some(self.record(id)),
            _ => None,
        }
        .filter(|record| self.is_builtin(record.scope))
    }
}
