//! Enums. Each has a scope that holds a constant for every variant, which is what `use Cell::*` imports.

use std::sync::{Arc, OnceLock};

use super::collect::{constant_function, defined_twice};
use super::{Constructor, Enum, EnumId, Function, FunctionId, Items, Scope, ScopeId, TypeItem};
use crate::diagnostic::Result;
use crate::syntax::ast;

impl Items {
    pub fn enumeration(&self, id: EnumId) -> Arc<Enum> {
        self.enums.all[id.0].clone()
    }

    pub fn enum_ids(&self) -> impl Iterator<Item = EnumId> + use<> {
        (0..self.enums.all.len()).map(EnumId)
    }

    pub fn enum_by_path(&self, path: &str) -> Option<EnumId> {
        self.enums.by_path.get(path).copied()
    }

    pub fn enums_with_variant(&self, name: &str) -> &[EnumId] {
        self.enums.by_variant.get(name).map_or(&[], Vec::as_slice)
    }

    pub(super) fn add_enum(&mut self, syntax: &Arc<ast::Enum>, scope: ScopeId) -> Result<()> {
        let id = EnumId(self.enums.all.len());
        self.add_type(&syntax.ident, TypeItem::Generic(Constructor::Enum(id)), syntax.public, scope)?;
        let members = self.add_scope(scope, Scope::default());
        for ast::Variant { ident, .. } in &syntax.variants {
            let constant = self.add_variant_constant(&syntax.ident, ident, scope);
            if self.scopes[members.0].functions.insert(ident.name.clone(), vec![constant]).is_some() {
                return Err(defined_twice(ident));
            }
            self.enums.by_variant.entry(ident.name.clone()).or_default().push(id);
        }
        let mut path = format!("{}{}", self.scopes[scope.0].path, syntax.ident.name);
        // Enums in different blocks may share a name.
        if self.enums.by_path.contains_key(&path) {
            path = format!("{{{}}}::{path}", id.0);
        }
        self.enums.by_path.insert(path.clone(), id);
        self.enums.all.push(Arc::new(Enum {
            syntax: syntax.clone(),
            path,
            scope,
            members,
            evaluated: OnceLock::new(),
        }));
        Ok(())
    }

    /// `const Wall: Cell = Cell::Wall;`
    fn add_variant_constant(&mut self, owner: &ast::Ident, variant: &ast::Ident, scope: ScopeId) -> FunctionId {
        let span = variant.span;
        let mut path = ast::Path::from_ident(owner.clone());
        let ty = ast::Type { kind: ast::TypeKind::Path(path.clone()), span };
        path.segments.push(ast::Segment { ident: variant.clone(), arguments: Vec::new() });
        let value = ast::Expr { kind: ast::ExprKind::Path(path), span };
        let constant = ast::Const { ident: variant.clone(), ty, value, public: true, docs: String::new() };
        let syntax = Arc::new(constant_function(&constant));
        self.push_function(Function {
            is_constant: true,
            builtin: self.is_builtin(scope),
            ..Function::new(syntax, scope)
        })
    }
}
