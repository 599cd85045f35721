//! Calls, which are inlined.

use super::signature::check_launch;
use super::storage::{Place, Root};
use super::{Flow, Frame, Leaf, Lowerer, leaves};
use crate::check::tree::{Callee, CalleeId, Expr, InstanceKey};
use crate::diagnostic::{Error, Result};
use crate::ir::{ParamId, Unary};
use crate::limits::{CALL_DEPTH, INSTRUCTIONS, LOWERING_STEPS};
use crate::source::Span;
use crate::syntax::ast::{TypeKind, UnaryOp};
use crate::types::Type;

impl Lowerer<'_> {
    pub(super) fn kernel(&mut self, key: &InstanceKey) -> Result<()> {
        self.builder.span = self.instances.items.function(key.function).syntax.ident.span;
        let mut all = Vec::new();
        for (id, param) in (0..).map(ParamId).zip(self.params) {
            all.extend(match param.rank {
                0 => self.read(&Place::new(Root::Argument(id), param.element.clone()))?,
                _ => vec![Leaf::Array(id)],
            });
        }
        // A `HashGrid`, a `Mesh` or a `Sparse` takes the leaves of several parameters.
        let mut all = all.into_iter();
        let body = self.instances.body(key)?;
        check_launch(&body, self.params)?;
        let mut take = |ty: &Type| all.by_ref().take(ty.leaf_count()).collect::<Vec<_>>();
        let arguments = body.params.iter().map(|param| match &body.types[param.ty] {
            Type::Mut(target) if matches!(**target, Type::Struct(_)) => vec![self.lend_sparse(&take(target), target)],
            ty => take(ty),
        });
        let arguments: Vec<_> = arguments.collect();
        self.inline(key, &arguments).map(drop)
    }

    fn inline(&mut self, key: &InstanceKey, arguments: &[Vec<Leaf>]) -> Result<Vec<Leaf>> {
        if self.frames.iter().any(|frame| frame.key == *key) {
            return Err(self
                .error(format!("`{}` calls itself, and kernels have no recursion", self.instances.name(key)))
                .help("use a loop, with a `[T; N]` as its stack if it needs one"));
        }
        if self.frames.len() >= CALL_DEPTH {
            return Err(self
                .error(format!("calls are nested deeper than the limit of {CALL_DEPTH}"))
                .help("kernels have no recursion: a generic function must not call ever new instances of itself"));
        }
        // Each of the user's calls counts as an instruction towards the limit, since a repeated call may add none.
        if !self.instances.items.function(key.function).builtin {
            *self.steps += LOWERING_STEPS / INSTRUCTIONS;
        }
        let body = self.instances.body(key)?;
        // The captured variables may share their memory with those of the next call.
        if !body.builtin && body.types[body.output].has_closure() {
            return Err(self
                .error(format!("`{}` returns a closure, which a function cannot", self.instances.name(key)))
                .help("write the closure where it is needed, and let it call a function"));
        }
        let locals = vec![None; body.mutable.len()];
        self.frames.push(Frame {
            key: key.clone(),
            body: body.clone(),
            builtin: body.builtin,
            locals,
            scopes: Vec::new(),
            targets: Vec::new(),
        });
        let span = self.builder.span;
        let result = self.scope(&body.types[body.output], |this| {
            body.params.iter().zip(arguments).try_for_each(|(param, value)| this.bind(param, value).map(drop))?;
            this.expr(&body.value)
        })?;
        self.builder.span = span;
        self.frames.pop();
        Ok(result)
    }

    /// Applies anything but an intrinsic to values.
    pub(super) fn apply(&mut self, callee: &Callee, arguments: &[Vec<Leaf>], span: Span) -> Result<Vec<Leaf>> {
        self.at(span);
        let key = match callee {
            Callee::Function(function, generics) => InstanceKey { function: *function, generics: generics.clone() },
            Callee::Binary(op) => {
                let [left, right] = [0, 1].map(|position| self.loaded(arguments[position].clone()));
                let (left, right) = (self.scalars(&left)?, self.scalars(&right)?);
                return Ok(leaves([self.operator(*op, &left, &right)]));
            }
            _ => {
                let op = if matches!(callee, Callee::Unary(UnaryOp::Neg)) { Unary::Neg } else { Unary::Not };
                let operand = self.scalars(&arguments[0])?[0];
                return Ok(leaves([self.unary(op, operand)]));
            }
        };
        if let Some(constant) = self.constants.get(&key) {
            return Ok(constant.clone());
        }
        let result = self.inline(&key, arguments).map_err(|error| self.in_call(error, &key, span))?;
        let is_fixed = |leaf: &Leaf| matches!(leaf, Leaf::Scalar(value) if self.builder.bits(*value).is_some());
        if self.instances.items.function(key.function).is_constant && result.iter().all(is_fixed) {
            self.constants.insert(key, result.clone());
        }
        Ok(result)
    }

    /// An error in a generic function or a built-in depends on the call, so the call is shown too.
    pub(super) fn in_call(&self, error: Error, key: &InstanceKey, span: Span) -> Error {
        let function = self.instances.items.function(key.function);
        match (function.builtin, key.generics.is_empty()) {
            (true, _) => error.label(span, format!("in the built-in `{}`", function.syntax.ident.name)),
            (false, false) => error.label(span, format!("in `{}`, called here", self.instances.name(key))),
            (false, true) => error,
        }
    }

    pub(super) fn call(&mut self, callee: CalleeId, arguments: &[Expr], call: &Expr) -> Flow<Vec<Leaf>> {
        let body = self.frame().body.clone();
        let callee = &body.callees[callee];
        let wanted = match callee {
            Callee::Intrinsic(intrinsic, generics) => return self.intrinsic(*intrinsic, generics, arguments, call),
            Callee::Function(function, generics) => self.takes_references(*function, generics, arguments, call.span)?,
            _ => Vec::new(),
        };
        let held = self.locals.held();
        let mut values = Vec::new();
        for (position, argument) in arguments.iter().enumerate() {
            let is_reference = matches!(self.ty(argument), Type::Mut(_));
            values.push(match (wanted.get(position) == Some(&true), is_reference) {
                (true, false) => self.borrow(argument)?,
                (false, true) => match self.expr(argument)?[..] {
                    [Leaf::Reference(index)] => self.read(&self.references[index].clone())?,
                    ref array => array.to_vec(),
                },
                _ => self.expr(argument)?,
            });
        }
        let result = match callee {
            Callee::Binary(op)
                if values.iter().flatten().any(Leaf::is_stored) && self.ty(&arguments[0]).scalar().is_some() =>
            {
                self.at(call.span);
                leaves([self.compare_large(*op, [&values[0], &values[1]], &self.ty(&arguments[0]))?])
            }
            _ => {
                let types = arguments.iter().map(|argument| &body.types[argument.ty]);
                self.check_call(callee, types, &body.types[call.ty], call.span)?;
                self.apply(callee, &values, call.span)?
            }
        };
        self.release_all_but(held, &result);
        Ok(result)
    }

    /// Which of a function's parameters are `&mut`. Empty if neither the function nor the call has one.
    fn takes_references(
        &mut self,
        function: crate::resolve::FunctionId,
        generics: &[Type],
        arguments: &[Expr],
        span: Span,
    ) -> Result<Vec<bool>> {
        let syntax = self.instances.items.function(function).syntax.clone();
        let has_receiver =
            syntax.params.first().is_some_and(|(_, ty)| matches!(ty.kind, TypeKind::Reference { mutable: true, .. }));
        if !has_receiver && !arguments.iter().any(|argument| matches!(self.ty(argument), Type::Mut(_))) {
            return Ok(Vec::new());
        }
        let key = InstanceKey { function, generics: generics.to_vec() };
        let body = self.instances.body(&key).map_err(|error| self.in_call(error, &key, span))?;
        Ok(body.params.iter().map(|param| matches!(body.types[param.ty], Type::Mut(_))).collect())
    }
}
