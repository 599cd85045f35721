//! The closures that the checker has met, and the functions that it has seen used as values.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{Items, Name, ScopeId};
use crate::source::{FileId, Span};
use crate::syntax::ast;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ClosureId(pub usize);

/// What is needed to check a closure away from where it stands. The arguments of its type are the types of `captures`,
/// then those of `generics`, and then `Self` if it has one.
pub(crate) struct Closure {
    pub code: ClosureCode,
    pub span: Span,
    pub scope: ScopeId,
    pub captures: Vec<Capture>,
    /// Those of the function around it.
    pub generics: Vec<ast::Generic>,
}

pub(crate) enum ClosureCode {
    Written(Arc<ast::Closure>),
    /// The name of a function, or of several overloads.
    Named(ast::Path),
}

pub(crate) struct Capture {
    pub name: Name,
    pub mutable: bool,
    /// Whether it is the copy that a `move` closure takes.
    pub is_moved: bool,
    /// Where the variable is declared.
    pub span: Span,
}

#[derive(Clone, Default)]
pub(super) struct Closures {
    all: Vec<Arc<Closure>>,
    by_place: FxHashMap<(Span, ScopeId), ClosureId>,
}

impl Items {
    pub fn closure(&self, id: ClosureId) -> Arc<Closure> {
        self.closures.all[id.0].clone()
    }

    pub fn has_closures(&self) -> bool {
        !self.closures.all.is_empty()
    }

    /// One place in a file gives the same closure however often it is checked.
    pub fn add_closure(&mut self, closure: Closure) -> ClosureId {
        let new = ClosureId(self.closures.all.len());
        // Different snippets share their spans.
        let id = match closure.span.file {
            FileId::SNIPPET => new,
            _ => *self.closures.by_place.entry((closure.span, closure.scope)).or_insert(new),
        };
        if id == new {
            self.closures.all.push(Arc::new(closure));
        }
        id
    }

    /// Its type, as a message names it.
    pub fn closure_name(&self, id: ClosureId) -> String {
        let closure = self.closure(id);
        match &closure.code {
            ClosureCode::Named(path) => format!("fn {}", path.segments.last().map_or("", |last| &last.ident.name)),
            ClosureCode::Written(_) => "{closure}".into(),
        }
    }
}
