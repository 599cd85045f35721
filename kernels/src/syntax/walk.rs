//! Traversals of an expression's subexpressions.

use super::ast::{Expr, ExprKind, Statement};

impl Expr {
    /// The expressions directly inside this one, in the order of evaluation. Those of types and items are left out.
    pub fn parts(&self) -> Vec<&Expr> {
        match &self.kind {
            ExprKind::Unary(_, only)
            | ExprKind::Cast(only, _)
            | ExprKind::Field(only, _)
            | ExprKind::Repeat(only, _)
            | ExprKind::InScope(_, only)
            | ExprKind::Reference { target: only, .. } => vec![only],
            ExprKind::Binary(_, first, second)
            | ExprKind::Index(first, second)
            | ExprKind::Assign(_, second, first)
            | ExprKind::For { source: first, body: second, .. } => vec![first, second],
            ExprKind::Call(_, items) | ExprKind::Tuple(items) | ExprKind::Array(items) => items.iter().collect(),
            ExprKind::Closure(closure) => vec![&closure.body],
            ExprKind::Method(first, _, rest) | ExprKind::Invoke(first, rest) => {
                [&**first].into_iter().chain(rest).collect()
            }
            ExprKind::Struct { fields, rest, .. } => {
                fields.iter().map(|(_, value)| value).chain(rest.as_deref()).collect()
            }
            ExprKind::Range { start, end, .. } => start.iter().chain(end).map(|bound| &**bound).collect(),
            ExprKind::If(condition, then, otherwise) => {
                [&**condition, then].into_iter().chain(otherwise.as_deref()).collect()
            }
            ExprKind::Match(subject, arms) => [&**subject]
                .into_iter()
                .chain(arms.iter().flat_map(|arm| arm.guard.iter().chain([&arm.body])))
                .collect(),
            ExprKind::While { condition, body, .. } => condition.as_deref().into_iter().chain([&**body]).collect(),
            ExprKind::Block(_, block) => {
                let values = block.statements.iter().filter_map(|statement| match statement {
                    Statement::Let { value, .. } => value.as_deref(),
                    Statement::Expr(expr) => Some(expr),
                });
                values.chain(block.tail.as_deref()).collect()
            }
            ExprKind::Break(_, value) | ExprKind::Return(value) => value.as_deref().into_iter().collect(),
            ExprKind::Panic(template) | ExprKind::Print(template) | ExprKind::Format(template) => {
                template.arguments.iter().collect()
            }
            ExprKind::Literal(_)
            | ExprKind::Path(_)
            | ExprKind::Continue(_)
            | ExprKind::CompileError(_)
            | ExprKind::Discard => Vec::new(),
        }
    }

    /// This expression, and all that are inside it at any depth.
    pub fn descendants(&self) -> impl Iterator<Item = &Expr> {
        let mut pending = vec![self];
        std::iter::from_fn(move || {
            let next = pending.pop()?;
            pending.extend(next.parts().into_iter().rev());
            Some(next)
        })
    }

    /// What is left of a place such as `(*a)[i].x` without its indices, fields and `*`.
    pub fn place_root(&self) -> &Expr {
        let mut root = self;
        while let ExprKind::Field(base, _)
        | ExprKind::Index(base, _)
        | ExprKind::Unary(super::ast::UnaryOp::Deref, base) = &root.kind
        {
            root = base;
        }
        root
    }
}
