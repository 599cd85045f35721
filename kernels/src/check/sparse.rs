//! Indexing a `Sparse`, and iterating over its rows.

use super::Checker;
use super::deferred::Style;
use super::table::{Node, Ty};
use super::tree::{Expr, Kind};
use crate::diagnostic::{Error, Result};
use crate::resolve::Constructor;
use crate::source::Span;
use crate::syntax::ast;
use crate::types::{Scalar, Struct, Type};

impl Checker<'_> {
    pub(super) fn is_sparse(&self, ty: Ty) -> bool {
        self.block_of(ty, "std::Sparse").is_some()
    }

    pub(super) fn sparse_type(&mut self, block: Ty, span: Span) -> Result<Ty> {
        let arguments = vec![Type::Scalar(Scalar::F32)];
        let example = Type::Struct(Struct { name: "std::Sparse".into(), arguments, fields: Vec::new() }.into());
        let example = self.enter(&example, None, span)?;
        let Node::Apply(constructor, _) = self.table.node(example) else { unreachable!("it is a struct") };
        Ok(self.table.apply(constructor, &[block]))
    }

    /// The type of `(column, value)`, if this is the type of a row.
    pub(super) fn row_item(&mut self, ty: Ty) -> Option<Ty> {
        let parts = [self.table.scalar(Scalar::I32), self.block_of(ty, "std::SparseRow")?];
        Some(self.table.apply(Constructor::Tuple, &parts))
    }

    /// The generic argument of the built-in struct of that path, if this is one.
    fn block_of(&self, ty: Ty, path: &str) -> Option<Ty> {
        let Node::Apply(Constructor::Struct(id), arguments) = self.table.node(ty) else { return None };
        (&*self.items.record(id).path == path).then(|| arguments[0])
    }

    /// `matrix[index]`
    pub(super) fn sparse_entry(&mut self, matrix: Expr, index: &ast::Expr, span: Span) -> Result<Expr> {
        const LOCATE: &str = "locate_entry";
        let ty = self.ty_of(&matrix);
        let block = self.block_of(ty, "std::Sparse").expect("it is a sparse matrix");
        let arguments = [matrix].into_iter().chain(self.array_indices(index, ty, 2)?).collect();
        let name = ast::Segment { ident: ast::Ident { name: LOCATE.into(), span }, arguments: Vec::new() };
        let located = self.call_one_of(self.builtin_methods(LOCATE), Style::Method(None), &name, arguments, span)?;
        Ok(self.make(Kind::Entry(Box::new(located)), block, span))
    }

    /// A copy of a `Sparse` shares its arrays, so only the `&mut` itself may be written through.
    pub(super) fn check_sparse_mutable(&self, matrix: &Expr) -> Result<()> {
        let help = "declare the parameter as `&mut Sparse`";
        match matrix.kind {
            Kind::Deref(_) => Ok(()),
            Kind::Local(id) => {
                let local = &self.locals[id];
                let message = format!("cannot write through `{}`, which is a `&Sparse`", local.name);
                Err(Error::new(matrix.span, message).label(local.span, "declared here").help(help))
            }
            _ => Err(Error::new(matrix.span, "cannot write through this, which is a `&Sparse`").help(help)),
        }
    }
}

pub(super) fn only_entries_change(span: Span) -> Error {
    Error::new(span, "a kernel can only change the entries of a sparse matrix").help("write `k[[i, j]] = ..`")
}
