//! The scopes in which the bodies of procedures are resolved.

use std::sync::Arc;

use super::{FunctionId, Items, Scope, ScopeId, TypeItem};
use crate::diagnostic::Result;
use crate::syntax::ast::{self, ExprKind, Literal, TypeKind};
use crate::types::Type;

impl Items {
    pub fn scope(&self, index: usize) -> Option<ScopeId> {
        (index < self.scopes.len()).then_some(ScopeId(index))
    }

    pub fn in_procedure(&self, scope: ScopeId) -> bool {
        self.scopes[scope.0].in_procedure
    }

    /// A scope in the procedure's module, in which each generic parameter that has an argument is a name for it.
    pub fn procedure_scope(&mut self, id: FunctionId, generics: Vec<Option<Type>>) -> Result<ScopeId> {
        let key = (id, generics);
        if let Some(&scope) = self.procedure_scopes.get(&key) {
            return Ok(scope);
        }
        let function = self.function(id);
        let path = self.scopes[function.scope.0].path.clone();
        let scope =
            self.add_scope(function.scope, Scope { is_block: true, in_procedure: true, path, ..Scope::default() });
        for (generic, argument) in function.syntax.generics.iter().zip(&key.1) {
            let Some(argument) = argument else { continue };
            self.add_type(&generic.ident, TypeItem::Concrete(argument.clone()), true, scope)?;
            if let Some(constant) = typed_constant(generic, argument) {
                self.add_function(&ast::Item::Const(Arc::new(constant)), None, scope)?;
            }
        }
        self.procedure_scopes.insert(key, scope);
        Ok(scope)
    }
}

/// A constant for a const generic parameter, unless it is a size, which is weakly typed like a literal.
fn typed_constant(generic: &ast::Generic, argument: &Type) -> Option<ast::Const> {
    let ty = generic.constant.clone()?;
    let (TypeKind::Path(path), Type::Const(value)) = (&ty.kind, argument) else { return None };
    let literal = match &*path.as_ident()?.name {
        "usize" | "u64" => return None,
        "bool" => Literal::Bool(*value != 0),
        _ => Literal::Integer(i128::from(*value), None),
    };
    let value = ast::Expr { kind: ExprKind::Literal(literal), span: generic.ident.span };
    Some(ast::Const { ident: generic.ident.clone(), ty, value, public: true, docs: String::new() })
}
