//! The closures that the checker has met, and the functions that it has seen used as values.

use std::sync::Arc;

use super::{Closure, ClosureCode, ClosureId, Items};
use crate::source::FileId;

impl Items {
    pub fn closure(&self, id: ClosureId) -> Arc<Closure> {
        self.closures.all[id.0].clone()
    }

    pub fn has_closures(&self) -> bool {
        !self.closures.all.is_empty()
    }

    /// The same location in a file gives the same closure, however often it is checked.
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
