//! The parts of an expression's syntax tree.

use weft_kernels::syntax::ast::{Expr, ExprKind, Statement};

/// The expressions directly inside one, in the order written.
pub(super) fn children(expr: &Expr) -> Vec<&Expr> {
    match &expr.kind {
        ExprKind::Unary(_, only)
        | ExprKind::Cast(only, _)
        | ExprKind::Field(only, _)
        | ExprKind::Repeat(only, _)
        | ExprKind::Reference { target: only, .. }
        // Of `axis = k`, only `k`.
        | ExprKind::Assign(_, _, only) => vec![only],
        ExprKind::Binary(_, left, right) | ExprKind::Index(left, right) => vec![left, right],
        ExprKind::Call(_, items) | ExprKind::Tuple(items) | ExprKind::Array(items) => items.iter().collect(),
        ExprKind::Closure(closure) => vec![&closure.body],
        ExprKind::Method(receiver, _, arguments) | ExprKind::Invoke(receiver, arguments) => [&**receiver].into_iter().chain(arguments).collect(),
        ExprKind::Struct { fields, rest, .. } => fields.iter().map(|(_, value)| value).chain(rest.as_deref()).collect(),
        ExprKind::If(condition, then, otherwise) => [&**condition, then].into_iter().chain(otherwise.as_deref()).collect(),
        ExprKind::Match(subject, arms) => {
            [&**subject].into_iter().chain(arms.iter().flat_map(|arm| arm.guard.iter().chain([&arm.body]))).collect()
        }
        ExprKind::Block(_, block) => {
            let values = block.statements.iter().filter_map(|statement| match statement {
                Statement::Let { value, .. } => value.as_deref(),
                Statement::Expr(expr) => Some(expr),
            });
            values.chain(block.tail.as_deref()).collect()
        }
        _ => Vec::new(),
    }
}

/// The name, if the expression is nothing more.
pub(super) fn as_name(expr: &Expr) -> Option<&str> {
    if let ExprKind::Path(path) = &expr.kind { path.as_ident().map(|ident| &*ident.name) } else { None }
}

/// Every bare name, and every `a.b` whose `a` is one.
pub(super) fn names(expr: &Expr) -> Vec<String> {
    let (mut names, mut pending) = (Vec::new(), vec![expr]);
    while let Some(expr) = pending.pop() {
        let name = match &expr.kind {
            ExprKind::Field(base, field) => as_name(base).map(|base| format!("{base}.{}", field.name)),
            _ => as_name(expr).map(str::to_owned),
        };
        names.extend(name.filter(|name| !names.contains(name)));
        pending.extend(children(expr).into_iter().rev());
    }
    names
}
