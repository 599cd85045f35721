//! What the names in a type mean: a scope, and a function's generic arguments.

use super::table::Ty;
use crate::resolve::{Name, ScopeId};
use crate::syntax::ast;

/// What the names in a type mean.
#[derive(Clone)]
pub(super) struct Env {
    pub scope: ScopeId,
    pub generics: Vec<(ast::Generic, Ty)>,
    pub self_type: Option<Ty>,
    /// In a signature, the parameters so far, for `type_of!`.
    pub params: Vec<(Name, Ty)>,
}

impl Env {
    pub fn new(scope: ScopeId) -> Env {
        Env { scope, generics: Vec::new(), self_type: None, params: Vec::new() }
    }

    pub fn generic(&self, name: &str) -> Option<&(ast::Generic, Ty)> {
        self.generics.iter().rev().find(|(generic, _)| &*generic.ident.name == name)
    }
}
