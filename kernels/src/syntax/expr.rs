//! Expressions and statements.

use syn::punctuated::Punctuated;

use super::ast::{
    Arm, BinaryOp, Block, Expr, ExprKind, Ident, Literal, Path, Pattern, PatternKind, Statement, UnaryOp,
};
use super::reader::Reader;
use crate::diagnostic::Result;
use crate::source::Span;
use crate::types::Scalar;

type Bound = Option<Box<Expr>>;

impl Reader {
    pub(super) fn boxed(&self, expr: &syn::Expr) -> Result<Box<Expr>> {
        self.expr(expr).map(Box::new)
    }

    fn optional(&self, expr: Option<&syn::Expr>) -> Result<Option<Box<Expr>>> {
        expr.map(|expr| self.boxed(expr)).transpose()
    }

    fn list(&self, exprs: &Punctuated<syn::Expr, syn::Token![,]>) -> Result<Vec<Expr>> {
        exprs.iter().map(|expr| self.expr(expr)).collect()
    }

    pub(super) fn expr(&self, expr: &syn::Expr) -> Result<Expr> {
        let (span, kind) = match expr {
            syn::Expr::Lit(e) => return self.literal(&e.lit),
            syn::Expr::Paren(e) => {
                return Ok(Expr { span: self.span(e.paren_token.span.join()), ..self.expr(&e.expr)? });
            }
            syn::Expr::Macro(e) => return self.macro_call(&e.mac),
            syn::Expr::Unary(e) => return self.unary(e),
            syn::Expr::Path(e) => {
                let path = self.path(e.qself.as_ref(), &e.path)?;
                (path.span, ExprKind::Path(path))
            }
            syn::Expr::Binary(e) => {
                let (left, right) = (self.boxed(&e.left)?, self.boxed(&e.right)?);
                let span = left.span.to(right.span);
                match binary_op(&e.op) {
                    Some((op, false)) => (span, ExprKind::Binary(op, left, right)),
                    Some((op, true)) => (span, ExprKind::Assign(Some(op), left, right)),
                    None => return self.refuse(&e.op, "kernels have no such operator", "use a method instead"),
                }
            }
            syn::Expr::Assign(e) => {
                let (left, right) = (self.boxed(&e.left)?, self.boxed(&e.right)?);
                (left.span.to(right.span), ExprKind::Assign(None, left, right))
            }
            syn::Expr::Cast(e) => {
                let value = self.boxed(&e.expr)?;
                let ty = self.ty(&e.ty)?;
                (value.span.to(ty.span), ExprKind::Cast(value, ty))
            }
            syn::Expr::Field(e) => {
                let base = self.boxed(&e.base)?;
                let field = self.member(&e.member);
                (base.span.to(field.span), ExprKind::Field(base, field))
            }
            syn::Expr::Index(e) => {
                let base = self.boxed(&e.expr)?;
                (base.span.to(self.span(e.bracket_token.span.close())), ExprKind::Index(base, self.boxed(&e.index)?))
            }
            syn::Expr::Call(e) => {
                let callee = self.expr(&e.func)?;
                let span = callee.span.to(self.span(e.paren_token.span.close()));
                match callee.kind {
                    ExprKind::Path(path) => (span, ExprKind::Call(path, self.list(&e.args)?)),
                    _ => (span, ExprKind::Invoke(Box::new(callee), self.list(&e.args)?)),
                }
            }
            syn::Expr::MethodCall(e) => {
                let receiver = self.boxed(&e.receiver)?;
                let method = self.segment(&e.method, e.turbofish.as_ref())?;
                let span = receiver.span.to(self.span(e.paren_token.span.close()));
                let mut arguments = self.list(&e.args)?;
                match receiver.kind {
                    ExprKind::Range { start, end, inclusive }
                        if &*method.ident.name == "contains" && arguments.len() == 1 =>
                    {
                        (span, range_contains(start, end, inclusive, arguments.remove(0)))
                    }
                    _ => (span, ExprKind::Method(receiver, method, arguments)),
                }
            }
            syn::Expr::Reference(e) => {
                let target = self.boxed(&e.expr)?;
                (
                    self.span(e.and_token.span).to(target.span),
                    ExprKind::Reference { mutable: e.mutability.is_some(), target },
                )
            }
            syn::Expr::Tuple(e) => (self.span(e.paren_token.span.join()), ExprKind::Tuple(self.list(&e.elems)?)),
            syn::Expr::Array(e) => (self.span(e.bracket_token.span.join()), ExprKind::Array(self.list(&e.elems)?)),
            syn::Expr::Repeat(e) => {
                (self.span(e.bracket_token.span.join()), ExprKind::Repeat(self.boxed(&e.expr)?, self.boxed(&e.len)?))
            }
            syn::Expr::Struct(e) => {
                let path = self.path(e.qself.as_ref(), &e.path)?;
                let fields = e.fields.iter().map(|field| Ok((self.member(&field.member), self.expr(&field.expr)?)));
                let fields = fields.collect::<Result<_>>()?;
                let rest = self.optional(e.rest.as_deref())?;
                (path.span.to(self.span(e.brace_token.span.close())), ExprKind::Struct { path, fields, rest })
            }
            syn::Expr::Range(e) => {
                let (start, end, inclusive, span) = self.range(e)?;
                (span, ExprKind::Range { start, end, inclusive })
            }
            syn::Expr::Infer(e) => (self.span(e.underscore_token.span), ExprKind::Discard),
            _ => return self.control(expr),
        };
        Ok(Expr { kind, span })
    }

    fn control(&self, expr: &syn::Expr) -> Result<Expr> {
        let label = |label: &Option<syn::Label>| label.as_ref().map(|label| self.ident(&label.name.ident));
        let target = |label: &Option<syn::Lifetime>| label.as_ref().map(|label| self.ident(&label.ident));
        let body = |block| self.block(None, block).map(Box::new);
        let with_label = |label: &Option<syn::Label>, span| {
            label.as_ref().map_or(span, |label| self.span(label.name.apostrophe).to(span))
        };
        let (span, kind) = match expr {
            // The span of an operand must cover all its text, which the engine replaces by the operand's value.
            syn::Expr::Block(e) => {
                let block = self.block(label(&e.label), &e.block)?;
                (with_label(&e.label, block.span), block.kind)
            }
            syn::Expr::Const(e) => {
                let block = self.block(None, &e.block)?;
                (self.span(e.const_token.span).to(block.span), block.kind)
            }
            syn::Expr::If(e) => {
                let condition = self.boxed(&e.cond)?;
                let then = body(&e.then_branch)?;
                let otherwise = self.optional(e.else_branch.as_ref().map(|(_, otherwise)| &**otherwise))?;
                let span = self.span(e.if_token.span).to(otherwise.as_ref().unwrap_or(&then).span);
                (span, ExprKind::If(condition, then, otherwise))
            }
            syn::Expr::Match(e) => {
                let arms = e.arms.iter().map(|arm| {
                    let (pattern, guard) = self.guarded_pattern(&arm.pat)?;
                    Ok(Arm { pattern, guard, body: self.expr(&arm.body)? })
                });
                let span = self.span(e.match_token.span).to(self.span(e.brace_token.span.close()));
                (span, ExprKind::Match(self.boxed(&e.expr)?, arms.collect::<Result<_>>()?))
            }
            syn::Expr::While(e) => {
                let condition = Some(self.boxed(&e.cond)?);
                (
                    self.span(e.while_token.span),
                    ExprKind::While { label: label(&e.label), condition, body: body(&e.body)? },
                )
            }
            syn::Expr::Loop(e) => {
                let body = body(&e.body)?;
                let keyword = self.span(e.loop_token.span);
                // A loop that gives no value is never an operand, and its keyword is enough for messages.
                let has_value = body.descendants().any(|part| matches!(part.kind, ExprKind::Break(_, Some(_))));
                let span = if has_value { with_label(&e.label, keyword.to(body.span)) } else { keyword };
                (span, ExprKind::While { label: label(&e.label), condition: None, body })
            }
            syn::Expr::ForLoop(e) => {
                let pattern = Box::new(self.pattern(&e.pat)?);
                let source = self.boxed(&e.expr)?;
                let span = self.span(e.for_token.span).to(source.span);
                (span, ExprKind::For { label: label(&e.label), pattern, source, body: body(&e.body)? })
            }
            syn::Expr::Break(e) => {
                (self.span(e.break_token.span), ExprKind::Break(target(&e.label), self.optional(e.expr.as_deref())?))
            }
            syn::Expr::Continue(e) => (self.span(e.continue_token.span), ExprKind::Continue(target(&e.label))),
            syn::Expr::Return(e) => {
                (self.span(e.return_token.span), ExprKind::Return(self.optional(e.expr.as_deref())?))
            }
            syn::Expr::Closure(e) => return self.closure(e),
            syn::Expr::Let(_) => return self.refuse(expr, "kernels have no `if let` or `while let`", "use `match`"),
            syn::Expr::Unsafe(e) => return self.refuse(&e.unsafe_token, "kernels have no `unsafe`", "remove it"),
            _ => return self.refuse(expr, "kernels have no such expression", "the manual lists what they have"),
        };
        Ok(Expr { kind, span })
    }

    pub(super) fn range(&self, range: &syn::ExprRange) -> Result<(Bound, Bound, bool, Span)> {
        let (start, end) = (self.optional(range.start.as_deref())?, self.optional(range.end.as_deref())?);
        let (dots, inclusive) = match &range.limits {
            syn::RangeLimits::HalfOpen(dots) => (dots.spans[0], false),
            syn::RangeLimits::Closed(dots) => (dots.spans[0], true),
        };
        let span = start.iter().chain(&end).fold(self.span(dots), |span, bound| span.to(bound.span));
        Ok((start, end, inclusive, span))
    }

    fn unary(&self, expr: &syn::ExprUnary) -> Result<Expr> {
        let (op, token) = match &expr.op {
            syn::UnOp::Neg(token) => (UnaryOp::Neg, token.span),
            syn::UnOp::Not(token) => (UnaryOp::Not, token.span),
            syn::UnOp::Deref(token) => (UnaryOp::Deref, token.span),
            _ => return self.refuse(&expr.op, "kernels have no such operator", "use a method instead"),
        };
        let operand = self.boxed(&expr.expr)?;
        let span = self.span(token).to(operand.span);
        let kind = match (op, &operand.kind) {
            (UnaryOp::Neg, ExprKind::Literal(Literal::Integer(value @ 0.., suffix))) => {
                ExprKind::Literal(Literal::Integer(-value, *suffix))
            }
            (UnaryOp::Neg, ExprKind::Literal(Literal::Float(digits, suffix))) if !digits.starts_with('-') => {
                ExprKind::Literal(Literal::Float(format!("-{digits}"), *suffix))
            }
            _ => ExprKind::Unary(op, operand),
        };
        Ok(Expr { kind, span })
    }

    pub(super) fn literal(&self, literal: &syn::Lit) -> Result<Expr> {
        let suffix = Scalar::from_name(literal.suffix()).filter(|&scalar| scalar != Scalar::Bool);
        if suffix.is_none() && !literal.suffix().is_empty() {
            return self.refuse(literal, "this suffix is no number type", "use one such as `f32`, `f64` or `u8`");
        }
        let is_float = suffix.is_some_and(Scalar::is_float);
        let value = match literal {
            syn::Lit::Bool(value) => Literal::Bool(value.value),
            syn::Lit::Int(value) if is_float => Literal::Float(value.base10_digits().into(), suffix),
            syn::Lit::Int(value) => match value.base10_parse() {
                Ok(value) => Literal::Integer(value, suffix),
                Err(_) => return self.refuse(literal, "this integer is too large", "write it as a float"),
            },
            syn::Lit::Float(value) if is_float || suffix.is_none() => {
                Literal::Float(value.base10_digits().into(), suffix)
            }
            syn::Lit::Byte(value) => Literal::Integer(value.value().into(), Some(Scalar::U8)),
            syn::Lit::Str(text) => Literal::String(text.value()),
            _ => return self.refuse(literal, "kernels have no such literal", "use a number or a `bool`"),
        };
        Ok(Expr { kind: ExprKind::Literal(value), span: self.span(literal.span()) })
    }

    pub(super) fn block(&self, label: Option<Ident>, source: &syn::Block) -> Result<Expr> {
        let mut block = Block::default();
        for statement in &source.stmts {
            let (expr, semicolon) = match statement {
                syn::Stmt::Item(item) => {
                    self.item(item, &mut block.items)?;
                    continue;
                }
                syn::Stmt::Local(local) => {
                    block.statements.extend(block.tail.take().map(|expr| Statement::Expr(*expr)));
                    block.statements.push(self.local(local)?);
                    continue;
                }
                // A semicolon on its own.
                syn::Stmt::Expr(syn::Expr::Verbatim(tokens), Some(_)) if tokens.is_empty() => continue,
                syn::Stmt::Expr(expr, semicolon) => (self.expr(expr)?, semicolon),
                syn::Stmt::Macro(call) => (self.macro_call(&call.mac)?, &call.semi_token),
            };
            block.statements.extend(block.tail.take().map(|expr| Statement::Expr(*expr)));
            match semicolon {
                Some(_) => block.statements.push(Statement::Expr(expr)),
                None => block.tail = Some(Box::new(expr)),
            }
        }
        Ok(Expr { kind: ExprKind::Block(label, block), span: self.span(source.brace_token.span.join()) })
    }

    fn local(&self, local: &syn::Local) -> Result<Statement> {
        let (pattern, ty) = self.typed_pattern(&local.pat)?;
        if let Some((keyword, _)) = local.init.as_ref().and_then(|init| init.diverge.as_ref()) {
            return self.refuse(keyword, "kernels have no `let .. else`", "use `match` or `if`");
        }
        Ok(Statement::Let { pattern, ty, value: self.optional(local.init.as_ref().map(|init| &*init.expr))? })
    }
}

impl Pattern {
    pub(super) fn new(kind: PatternKind, span: Span) -> Pattern {
        Pattern { kind, span, references: 0 }
    }

    pub(crate) fn name(ident: Ident) -> Pattern {
        let span = ident.span;
        Pattern::new(PatternKind::Name { ident, mutable: false, inner: None }, span)
    }
}

/// `{ let #item = item; (start <= #item) & (#item < end) }`
fn range_contains(start: Bound, end: Bound, inclusive: bool, item: Expr) -> ExprKind {
    let ident = Ident { name: "#item".into(), span: item.span };
    let span = item.span;
    let expr = |kind| Box::new(Expr { kind, span });
    let named = || expr(ExprKind::Path(Path::from_ident(ident.clone())));
    let above = start.map(|start| ExprKind::Binary(BinaryOp::Le, start, named()));
    let below = end.map(|end| ExprKind::Binary(if inclusive { BinaryOp::Le } else { BinaryOp::Lt }, named(), end));
    let holds = above.into_iter().chain(below).reduce(|a, b| ExprKind::Binary(BinaryOp::BitAnd, expr(a), expr(b)));
    let tail = Some(expr(holds.unwrap_or(ExprKind::Literal(Literal::Bool(true)))));
    let binding = Statement::Let { pattern: Pattern::name(ident), ty: None, value: Some(Box::new(item)) };
    ExprKind::Block(None, Block { statements: vec![binding], tail, ..Block::default() })
}

/// The operator, and whether it also assigns.
fn binary_op(op: &syn::BinOp) -> Option<(BinaryOp, bool)> {
    macro_rules! table {
        ($($plain:ident $(| $assign:ident)?),*) => {
            match op {
                $(syn::BinOp::$plain(_) => Some((BinaryOp::$plain, false)),
                $(syn::BinOp::$assign(_) => Some((BinaryOp::$plain, true)),)?)*
                _ => None,
            }
        };
    }
    table! {
        Add | AddAssign, Sub | SubAssign, Mul | MulAssign, Div | DivAssign, Rem | RemAssign, BitAnd | BitAndAssign,
        BitOr | BitOrAssign, BitXor | BitXorAssign, Shl | ShlAssign, Shr | ShrAssign, Eq, Ne, Lt, Le, Gt, Ge, And, Or
    }
}
