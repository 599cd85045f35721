//! Traversals of an expression's syntax tree.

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
        ExprKind::Format(template) => template.arguments.iter().collect(),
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
    names_among(expr, children)
}

/// Like `names`, without those that are only indexed, measured or reduced to one value.
pub(super) fn names_by_element(expr: &Expr) -> Vec<String> {
    names_among(expr, |expr| {
        let mut parts = children(expr);
        let called =
            if let ExprKind::Call(path, _) = &expr.kind { path.as_ident().map(|ident| &*ident.name) } else { None };
        let skipped = match (&expr.kind, called, parts.len()) {
            (_, Some("sum" | "mean" | "min" | "max" | "all" | "any" | "argmin" | "argmax"), 1) => 1,
            (_, Some("inner"), 2) => 2,
            (_, Some("gather"), 2) | (ExprKind::Index(..) | ExprKind::Reference { .. }, ..) => 1,
            (ExprKind::Method(_, method, _), ..) if matches!(&*method.ident.name, "len" | "dim" | "is_empty") => 1,
            _ => 0,
        };
        // `arange(a.len())` has an element for each of `a`.
        if let (Some("arange"), [Expr { kind: ExprKind::Method(array, method, _), .. }]) = (called, &parts[..])
            && &*method.ident.name == "len"
        {
            return vec![array];
        }
        parts.split_off(skipped)
    })
}

fn names_among<'a>(expr: &'a Expr, parts: impl Fn(&'a Expr) -> Vec<&'a Expr>) -> Vec<String> {
    let mut names = Vec::new();
    let mut pending = vec![expr];
    while let Some(expr) = pending.pop() {
        let name = match &expr.kind {
            ExprKind::Field(base, field) => as_name(base).map(|base| format!("{base}.{}", field.name)),
            _ => as_name(expr).map(str::to_owned),
        };
        names.extend(name.filter(|name| !names.contains(name)));
        pending.extend(parts(expr).into_iter().rev());
    }
    names
}
