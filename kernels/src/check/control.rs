//! Blocks, branches, loops and jumps.

use super::deferred::LateCheck;
use super::env::Env;
use super::table::{Allowed, Node, Ty};
use super::tree::{Adapter, Arm, Depth, Expr, Header, Kind, Loop, Source};
use super::{Checker, Flow, Target};
use crate::diagnostic::{Error, Result};
use crate::resolve::Constructor;
use crate::source::Span;
use crate::syntax::ast::{self, ExprKind, Statement};
use crate::types::Scalar;

impl Flow {
    /// Merges the facts of two paths that join.
    fn join(&mut self, other: Flow) {
        if self.unreachable {
            *self = other;
        } else if !other.unreachable {
            self.unassigned.extend(other.unassigned);
        }
    }
}

impl Checker<'_> {
    pub(super) fn block(&mut self, label: Option<&ast::Ident>, block: &ast::Block, span: Span) -> Result<Expr> {
        let mut env = self.env.clone();
        if !block.items.is_empty() {
            env = Env { scope: self.items.block_scope(&block.items, span, env.scope)?, ..Env::clone(&env) }.into();
        }
        let sequence = |this: &mut Self| this.with_env(env, |this| this.with_locals(|this| this.sequence(block, span)));
        if label.is_none() {
            return sequence(self);
        }
        let ty = self.table.unknown(Allowed::ANY);
        let was_unreachable = self.flow.unreachable;
        let (body, is_left) = self.with_target(label, false, Some(ty), sequence)?;
        self.unify(ty, self.ty_of(&body), span)?;
        self.flow.unreachable &= was_unreachable || !is_left;
        Ok(self.make(Kind::Labelled(Box::new(body)), ty, span))
    }

    fn sequence(&mut self, block: &ast::Block, span: Span) -> Result<Expr> {
        let mut steps = Vec::new();
        for statement in &block.statements {
            steps.push(match statement {
                Statement::Expr(expr) => self.expr(expr)?,
                Statement::Let { pattern, ty, value } => self.declaration(pattern, ty.as_ref(), value.as_deref())?,
            });
        }
        let closing_brace = Span { start: span.end.saturating_sub(1), ..span };
        let last = match &block.tail {
            Some(tail) => self.expr(tail)?,
            None if self.flow.unreachable => self.make_never(Kind::Zero, closing_brace),
            None => self.make_unit(Kind::Zero, closing_brace),
        };
        let ty = self.ty_of(&last);
        steps.push(last);
        Ok(self.make(Kind::Sequence(steps), ty, span))
    }

    fn declaration(
        &mut self,
        pattern: &ast::Pattern,
        ty: Option<&ast::Type>,
        value: Option<&ast::Expr>,
    ) -> Result<Expr> {
        let ty = ty.map_or(Ok(self.table.unknown(Allowed::ANY)), |ty| self.ty(ty))?;
        let value = match value {
            // A pattern with parts copies them out of what a `&mut` refers to.
            Some(value) if !matches!(pattern.kind, ast::PatternKind::Name { .. }) => {
                let value = self.value(value)?;
                self.unify(ty, self.ty_of(&value), value.span)?;
                Some(Box::new(value))
            }
            Some(value) => Some(Box::new(self.expect(value, ty)?)),
            None => None,
        };
        let first = self.locals.len();
        let span = pattern.span;
        let pattern = self.irrefutable(pattern, ty)?;
        for id in (first..self.locals.len()).filter(|_| value.is_none()) {
            self.locals[id].deferred = true;
            self.flow.unassigned.insert(id);
        }
        Ok(self.make_unit(Kind::Let(pattern, value), span))
    }

    pub(super) fn branch(
        &mut self,
        condition: &ast::Expr,
        then: &ast::Expr,
        otherwise: Option<&ast::Expr>,
        span: Span,
    ) -> Result<Expr> {
        let condition = self.condition(condition)?;
        let ty = if otherwise.is_some() { self.table.unknown(Allowed::ANY) } else { self.table.unit() };
        let before = self.flow.clone();
        let then = self.expect(then, ty)?;
        let after_then = std::mem::replace(&mut self.flow, before);
        let otherwise = match otherwise {
            Some(otherwise) => self.expect(otherwise, ty)?,
            None => self.make_unit(Kind::Zero, span),
        };
        self.flow.join(after_then);
        Ok(self.make(Kind::If(Box::new(condition), Box::new(then), Box::new(otherwise)), ty, span))
    }

    pub(super) fn select(&mut self, value: &ast::Expr, arms: &[ast::Arm], span: Span) -> Result<Expr> {
        let value = self.value(value)?;
        let ty = self.table.unknown(Allowed::ANY);
        let (before, mut after) = (self.flow.clone(), Flow { unreachable: true, ..Flow::default() });
        let mut checked = Vec::new();
        for arm in arms {
            checked.push(self.with_locals(|this| {
                let pattern = this.pattern(&arm.pattern, this.ty_of(&value))?;
                let guard = arm.guard.as_ref().map(|guard| this.condition(guard)).transpose()?;
                Ok(Arm { pattern, guard, body: this.expect(&arm.body, ty)? })
            })?);
            after.join(std::mem::replace(&mut self.flow, before.clone()));
        }
        self.flow = after;
        let unguarded = checked.iter().filter(|arm| arm.guard.is_none()).map(|arm| arm.pattern.clone());
        self.late.push((value.span, LateCheck::Covers(self.ty_of(&value), unguarded.collect())));
        Ok(self.make(Kind::Match(Box::new(value), checked), ty, span))
    }

    /// Runs `work` inside a new target for `break`. Also returns whether a `break` leaves it.
    pub(super) fn with_target<T>(
        &mut self,
        label: Option<&ast::Ident>,
        is_loop: bool,
        value: Option<Ty>,
        work: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<(T, bool)> {
        let label = label.map(|label| label.name.clone());
        self.targets.push(Target { label, is_loop, value, is_left: false, breaks_outer: false });
        let result = work(self);
        let is_left = self.targets.pop().is_some_and(|target| target.is_left);
        Ok((result?, is_left))
    }

    pub(super) fn loop_body(&mut self, body: &ast::Expr) -> Result<Expr> {
        let unit = self.table.unit();
        let flow = self.flow.clone();
        let body = self.expect(body, unit)?;
        self.flow = flow;
        Ok(body)
    }

    pub(super) fn while_loop(
        &mut self,
        label: Option<&ast::Ident>,
        condition: Option<&ast::Expr>,
        body: &ast::Expr,
        span: Span,
    ) -> Result<Expr> {
        let first = self.mentions.len();
        let value = condition.is_none().then(|| self.table.unknown(Allowed::ANY));
        let first_local = self.locals.len();
        let ((header, body), is_left) = self.with_target(label, true, value, |this| {
            let header = condition.map_or(Ok(Header::Forever), |test| this.condition(test).map(Header::While))?;
            Ok((header, this.loop_body(body)?))
        })?;
        let kind = Kind::Loop(Box::new(Loop { header, body, mentions: first..self.mentions.len(), first_local }));
        let Some(ty) = value else { return Ok(self.make_unit(kind, span)) };
        // The body of a `loop` runs, so what it assigns counts as assigned.
        self.flow.unassigned.retain(|id| !self.mentions[first..].contains(id));
        Ok(if is_left { self.make(kind, ty, span) } else { self.make_never(kind, span) })
    }

    pub(super) fn for_loop(
        &mut self,
        label: Option<&ast::Ident>,
        pattern: &ast::Pattern,
        source: &ast::Expr,
        body: &ast::Expr,
        span: Span,
    ) -> Result<Expr> {
        let mut adapters = Vec::new();
        let (source, item) = match self.iterator(source, &mut adapters)? {
            (Source::Items(items), _) if self.has_batches(self.ty_of(&items)) => {
                if !adapters.is_empty() {
                    return Err(Error::new(items.span, "a query takes no `.rev()`, `.step_by(k)` or `.enumerate()`")
                        .help("count with a variable of your own"));
                }
                return self.for_batches(label, pattern, items, body, span);
            }
            walked => walked,
        };
        self.with_locals(|this| {
            let first_local = this.locals.len();
            let pattern = this.irrefutable(pattern, item)?;
            let first = this.mentions.len();
            let (body, _) = this.with_target(label, true, None, |this| this.loop_body(body))?;
            let header = Header::For { pattern, source, adapters };
            let mentions = first..this.mentions.len();
            Ok(this.make_unit(Kind::Loop(Box::new(Loop { header, body, mentions, first_local })), span))
        })
    }

    /// What a `for` loop iterates over, and the type of its items.
    fn iterator(&mut self, source: &ast::Expr, adapters: &mut Vec<Adapter>) -> Result<(Source, Ty)> {
        match &source.kind {
            ExprKind::Range { start: Some(start), end: Some(end), inclusive } => {
                let (start, end) = (self.integer_value(start)?, self.integer_value(end)?);
                let ty = self.ty_of(&start);
                self.unify(ty, self.ty_of(&end), end.span)?;
                return Ok((Source::Range { start, end, inclusive: *inclusive }, ty));
            }
            ExprKind::Method(inner, method, arguments) => match (&*method.ident.name, &arguments[..]) {
                ("iter" | "into_iter" | "copied" | "cloned", []) => return self.iterator(inner, adapters),
                (name @ ("rev" | "enumerate"), []) | (name @ "step_by", [_]) => {
                    let (source, mut item) = self.iterator(inner, adapters)?;
                    adapters.push(match name {
                        "rev" => Adapter::Reverse,
                        "step_by" => Adapter::StepBy(self.integer_value(&arguments[0])?),
                        _ => {
                            let index = self.table.scalar(Scalar::I32);
                            item = self.table.apply(Constructor::Tuple, &[index, item]);
                            Adapter::Enumerate
                        }
                    });
                    return Ok((source, item));
                }
                _ => {}
            },
            _ => {}
        }
        let refusal = Error::new(source.span, "a `for` loop cannot walk this")
            .help("use `a..b`, `a..=b` or a `[T; N]`, with `.rev()`, `.step_by(k)` or `.enumerate()`");
        if matches!(source.kind, ExprKind::Range { .. } | ExprKind::Reference { mutable: true, .. }) {
            return Err(refusal);
        }
        let items = self.value(source)?;
        match self.known(self.ty_of(&items), source.span)? {
            _ if let Some(item) = self.row_item(self.ty_of(&items)) => Ok((Source::Row(items), item)),
            Node::Apply(Constructor::Fixed, shape) => Ok((Source::Items(items), shape[0])),
            Node::Apply(Constructor::Struct(_), _) if self.has_batches(self.ty_of(&items)) => {
                Ok((Source::Items(items), self.table.unknown(Allowed::ANY)))
            }
            _ => Err(refusal),
        }
    }

    fn target(&self, label: Option<&ast::Ident>, span: Span) -> Result<Depth> {
        let Some(label) = label else {
            return self
                .targets
                .iter()
                .rposition(|target| target.is_loop)
                .ok_or_else(|| Error::new(span, "this is in no loop"));
        };
        self.targets.iter().rposition(|target| target.label.as_ref() == Some(&label.name)).ok_or_else(|| {
            let labels = self.targets.iter().filter_map(|target| target.label.as_deref());
            Error::new(label.span, format!("no enclosing loop is labelled `'{}`", label.name))
                .suggest(&label.name, labels)
        })
    }

    /// The value that a jump carries, which is `()` if none is written.
    fn carried(&mut self, value: Option<&ast::Expr>, ty: Ty, span: Span) -> Result<Option<Box<Expr>>> {
        if value.is_none() {
            let unit = self.table.unit();
            self.unify(ty, unit, span)?;
        }
        value.map(|value| self.expect(value, ty).map(Box::new)).transpose()
    }

    pub(super) fn leave(&mut self, label: Option<&ast::Ident>, value: Option<&ast::Expr>, span: Span) -> Result<Expr> {
        let depth = self.target(label, span)?;
        let depth = depth - usize::from(self.targets[depth].breaks_outer);
        self.targets[depth].is_left = true;
        let value = match (self.targets[depth].value, value) {
            (Some(ty), _) => self.carried(value, ty, span)?,
            (None, None) => None,
            (None, Some(_)) => return Err(Error::new(span, "only `loop` and labelled blocks can break with a value")),
        };
        Ok(self.make_never(Kind::Break(depth, value), span))
    }

    pub(super) fn next_iteration(&mut self, label: Option<&ast::Ident>, span: Span) -> Result<Expr> {
        let depth = self.target(label, span)?;
        if !self.targets[depth].is_loop {
            return Err(Error::new(span, "`continue` needs a loop, not a block"));
        }
        Ok(self.make_never(Kind::Continue(depth), span))
    }

    pub(super) fn return_value(&mut self, value: Option<&ast::Expr>, span: Span) -> Result<Expr> {
        let output = self.output.ok_or_else(|| Error::new(span, "this is in no function"))?;
        let value = self.carried(value, output, span)?;
        Ok(self.make_never(Kind::Return(value), span))
    }
}
