//! Expressions.

use super::large::is_large;
use super::{Flow, Leaf, Lowerer, leaves};
use crate::check::tree::{Expr, Kind, Pattern, PatternKind};
use crate::diagnostic::Error;
use crate::ir::{Op, Piece, Value};
use crate::limits::{EXPRESSION_DEPTH, INSTRUCTIONS, LOWERING_STEPS};
use crate::syntax::ast::{BinaryOp, TemplatePiece};
use crate::types::{Scalar, Type};

impl Lowerer<'_> {
    pub(super) fn expr(&mut self, expr: &Expr) -> Flow<Vec<Leaf>> {
        if *self.steps > LOWERING_STEPS || self.builder.size() > INSTRUCTIONS || self.depth > EXPRESSION_DEPTH {
            let message = format!("with its calls inlined, this kernel is past the limit of {INSTRUCTIONS} operations");
            return Err(self.error(message).help("split it into several kernels, or use loops and arrays").into());
        }
        self.depth += 1;
        let value = self.unbounded(expr);
        self.depth -= 1;
        *self.steps += 1 + value.as_ref().map_or(0, |value| value.len() / 8);
        value
    }

    pub(super) fn values(&mut self, expr: &Expr) -> Flow<Vec<Value>> {
        let leaves = self.expr(expr)?;
        let leaves = self.loaded(leaves);
        Ok(self.scalars(&leaves)?)
    }

    pub(super) fn scalar(&mut self, expr: &Expr) -> Flow<Value> {
        Ok(self.values(expr)?[0])
    }

    fn optional(&mut self, expr: &Option<Box<Expr>>) -> Flow<Vec<Leaf>> {
        expr.as_ref().map_or(Ok(Vec::new()), |expr| self.expr(expr))
    }

    fn unbounded(&mut self, expr: &Expr) -> Flow<Vec<Leaf>> {
        let ty = self.ty(expr);
        match &expr.kind {
            Kind::Literal(literal) => {
                let scalar = ty.as_stored_scalar().unwrap_or(Scalar::Bool);
                Ok(leaves([self.builder.constant(scalar, literal.bits(scalar).unwrap_or(0))]))
            }
            Kind::Zero => Ok(self.zeros(&ty)),
            Kind::Local(_) | Kind::Deref(_) | Kind::Part(..) | Kind::Index(..) | Kind::Element(..) => {
                let place = self.place(expr)?;
                self.at(expr.span);
                Ok(self.read(&place)?)
            }
            Kind::Entry(located) => self.read_entry(located, &ty),
            Kind::Borrow(target) => self.borrow(target),
            Kind::Compose(parts, rest) => {
                self.compose(parts, rest, &ty).map(|value| self.loaded_unless_large(value, &ty))
            }
            Kind::Repeat(item) => Ok(self.expr(item)?.repeat(ty.repeated_part().map_or(0, |(_, len)| len as usize))),
            Kind::Swizzle(vector, picks) => {
                self.expr(vector).map(|all| self.loaded(picks.iter().map(|&pick| all[pick]).collect()))
            }
            Kind::Call(callee, arguments) => self.call(*callee, arguments, expr),
            Kind::Closure(captured) => self.capture(captured),
            Kind::CallClosure(call) => self.call_closure(call, &ty),
            Kind::Lazy(op, left, right) => {
                let first = self.scalar(left)?;
                let decides = *op == BinaryOp::Or;
                let value = self.branch(first, |this, truth| {
                    if truth == decides { Ok(leaves([this.builder.boolean(truth)])) } else { this.expr(right) }
                })?;
                self.resume_with(value)
            }
            Kind::Cast(value) => match ty.scalar() {
                Some(scalar) => {
                    let source = self.expr(value)?;
                    self.at(expr.span);
                    if source.iter().any(Leaf::is_stored) {
                        return Ok(self.cast_large(&source, &self.ty(value), scalar)?);
                    }
                    let values = self.scalars(&source)?;
                    Ok(leaves(values.into_iter().map(|value| self.cast(value, scalar))))
                }
                None => self.expr(value),
            },
            Kind::Assign(place, value) => {
                let value = self.expr(value)?;
                let place = self.written_place(place)?;
                self.at(expr.span);
                if place.ty.has_closure() {
                    return Err(self.error("a closure cannot be assigned").help("bind it with `let`").into());
                }
                self.write(&place, &value)?;
                Ok(Vec::new())
            }
            Kind::Update { op, callee, place, value } => {
                self.update(*op, *callee, place, value, expr.span).map(|()| Vec::new())
            }
            Kind::Let(pattern, value) => self.define(pattern, value.as_deref()).map(|()| Vec::new()),
            Kind::Sequence(steps) => self.sequence(steps),
            Kind::Labelled(body) => self.target(&ty, |this| this.expr(body)),
            Kind::If(condition, then, otherwise) => {
                let condition = self.scalar(condition)?;
                self.at(expr.span);
                let arm = |this: &mut Self, truth| this.expr(if truth { then } else { otherwise });
                if !is_large(&ty) {
                    let value = self.branch(condition, arm)?;
                    return self.resume_with(value);
                }
                // Use a scope, since that can hold its value in memory.
                let scope = self.frame().scopes.len();
                let value = self.scope(&ty, |this| {
                    this.branch(condition, |this, truth| arm(this, truth).and_then(|value| this.jump(scope, value)))?;
                    Ok(Vec::new())
                })?;
                self.resume_with(Some(value))
            }
            Kind::Match(value, arms) => self.expr(value).and_then(|value| self.select(&value, arms, &ty)),
            Kind::Loop(the_loop) => {
                self.at(expr.span);
                self.repeat(the_loop, &ty)
            }
            Kind::Break(depth, value) => {
                self.optional(value).and_then(|value| self.jump(self.frame().targets[*depth], value))
            }
            // An iteration's scope is the next one inside its loop's.
            Kind::Continue(depth) => self.jump(self.frame().targets[*depth] + 1, Vec::new()),
            Kind::Return(value) => self.optional(value).and_then(|value| self.jump(0, value)),
            Kind::Panic(pieces, arguments) => {
                let (pieces, values) = self.template(pieces, arguments)?;
                self.at(expr.span);
                let never = self.builder.boolean(false);
                self.check(never, pieces, values);
                Ok(self.zeros(&ty))
            }
            Kind::Print(pieces, arguments) => {
                let (pieces, values) = self.template(pieces, arguments)?;
                self.at(expr.span);
                let message = self.message(pieces);
                Ok(leaves(self.builder.emit(Op::Print(message, values), &[])))
            }
            Kind::CompileError(message) => Err(Error::new(expr.span, message).into()),
        }
    }

    fn define(&mut self, pattern: &Pattern, value: Option<&Expr>) -> Flow<()> {
        let held = self.locals.held();
        let value = match value {
            Some(value) => self.expr(value)?,
            None => vec![Leaf::Unset; self.frame().body.types[pattern.ty].leaf_count()],
        };
        self.release_all_but(held, &value);
        self.bind(pattern, &value)?;
        // A variable with memory of its own has a copy of the value.
        if let PatternKind::Bind(id, None) = pattern.kind {
            let own: Vec<_> = self.frame().locals[id].iter().flat_map(|place| place.root.locals()).collect();
            if !own.is_empty() {
                self.locals.release(held, &own);
            }
        }
        Ok(())
    }

    fn sequence(&mut self, steps: &[Expr]) -> Flow<Vec<Leaf>> {
        let before_all = self.locals.held();
        let mut value = Vec::new();
        for step in steps {
            let before_step = self.locals.held();
            value = self.expr(step)?;
            if !matches!(step.kind, Kind::Let(..)) {
                self.release_all_but(before_step, &value);
            }
        }
        self.release_all_but(before_all, &value);
        Ok(value)
    }

    fn compose(&mut self, parts: &[(usize, Expr)], rest: &Option<Box<Expr>>, ty: &Type) -> Flow<Vec<Leaf>> {
        let mut values =
            parts.iter().map(|(position, part)| Ok((*position, self.expr(part)?))).collect::<Flow<Vec<_>>>()?;
        if rest.is_none() {
            values.sort_by_key(|(position, _)| *position);
            return Ok(values.into_iter().flat_map(|(_, value)| value).collect());
        }
        let mut whole = self.optional(rest)?;
        for (position, value) in values {
            whole[ty.part(position).1.leaf..][..value.len()].copy_from_slice(&value);
        }
        Ok(whole)
    }

    fn template(&mut self, pieces: &[TemplatePiece], arguments: &[Expr]) -> Flow<(Vec<Piece>, Vec<Value>)> {
        let evaluated = arguments.iter().map(|argument| self.values(argument)).collect::<Flow<Vec<_>>>()?;
        let mut values = Vec::new();
        let pieces = pieces.iter().map(|piece| match piece {
            TemplatePiece::Text(text) => Piece::Text(text.clone()),
            TemplatePiece::Argument(index, format) => {
                values.extend(&evaluated[*index]);
                Piece::Value(self.ty(&arguments[*index]), *format)
            }
        });
        Ok((pieces.collect(), values))
    }
}
