//! Lowers `loop`, `while` and `for`.

use weft_kernels::syntax::ast::{Expr, ExprKind, Ident, Pattern, PatternKind};
use weft_kernels::{Location, Scalar, Type};

use crate::array::{Buffer, axes};
use crate::error::Result;
use crate::expr::builder::{Builder, invalid, with_help};
use crate::expr::evaluation::object::{Flow, Hold, Object, Stop, VariableIndex};
use crate::expr::evaluation::state::TargetKind;
use crate::expr::term::{Form, Node, Term};
use crate::expr::walk::as_name;
use crate::program::{Condition, I64, Kind, Loop, Slot, Test};

/// The most copies of a statement that unrolling makes, over all the loops around it.
const MOST_UNROLLED: usize = 16;

/// What a `for` runs over: `count` integers from `first` on, `stride` apart. All three are weakly typed and stored.
struct Progression {
    first: Term,
    stride: Term,
    count: Term,
    /// The type of its bounds, if they have one.
    ty: Option<Type>,
    /// What it indexes, if the loop is over elements.
    elements: Option<Term>,
}

/// A loop as it is written in the source.
struct Written<'e> {
    whole: &'e Expr,
    label: Option<&'e Ident>,
    body: &'e Expr,
}

impl Builder<'_> {
    pub(super) fn while_loop(
        &mut self,
        whole: &Expr,
        label: Option<&Ident>,
        condition: Option<&Expr>,
        body: &Expr,
    ) -> Flow<Object> {
        let location = self.evaluation.locate(whole.span);
        let limit = self.integer(i64::MAX, &location)?;
        let limit = self.store(&limit)?;
        self.repeat(&Written { whole, label, body }, limit, condition, &|_, _| Ok(()))
    }

    pub(super) fn for_loop(
        &mut self,
        whole: &Expr,
        label: Option<&Ident>,
        pattern: &Pattern,
        source: &Expr,
        body: &Expr,
    ) -> Flow<Object> {
        let written = Written { whole, label, body };
        let location = self.evaluation.locate(source.span);
        self.require_irrefutable(pattern)?;
        let (source, is_enumerated) = match &source.kind {
            ExprKind::Method(inner, method, arguments)
                if &*method.ident.name == "enumerate" && arguments.is_empty() =>
            {
                (&**inner, true)
            }
            _ => (source, false),
        };
        let bind_item = |builder: &mut Self, counter: Term, item: Object| {
            builder.bind(pattern, if is_enumerated { Object::Tuple(vec![Object::Value(counter), item]) } else { item })
        };
        if let ExprKind::Array(items) = &source.kind {
            let items = self.operands(items)?.into_iter().map(|item| self.snapshot(item.value));
            let items = items.collect::<Result<Vec<_>>>()?;
            return self.unroll(&written, items.len(), &|builder, position| {
                let counter = builder.weak_integer(position, &location)?;
                bind_item(builder, counter, items[position].clone())
            });
        }
        let range = self.progression(source)?;
        let uses_counter = match &pattern.kind {
            PatternKind::Wildcard => false,
            PatternKind::Name { ident, .. } => body.descendants().any(|part| as_name(part) == Some(&ident.name)),
            _ => true,
        };
        let bind = |builder: &mut Self, counter: Term| {
            if !uses_counter {
                return Ok(());
            }
            let item = builder.item(&range, counter.clone(), &location)?;
            bind_item(builder, counter, Object::Value(item))
        };
        let copies: usize = self.evaluation.unrolled.iter().product();
        let is_constant = [&range.first, &range.stride].into_iter().all(|term| self.is_constant_term(term));
        let declaration = self.evaluation.declaration(whole.span);
        let obstacle = self.evaluation.kept.hints.rolled.get(&declaration).cloned();
        let is_worth_unrolling =
            |count: usize| uses_counter && is_constant && count.saturating_mul(copies) <= MOST_UNROLLED;
        let count = self.known_integer(&range.count).and_then(|count| usize::try_from(count).ok());
        let Some(count) = count.filter(|&count| count <= 1 || is_worth_unrolling(count) && obstacle.is_none()) else {
            let limit = self.store(&range.count)?;
            // If it fails as a run-time loop too, report the error from unrolling.
            return self.repeat(&written, limit, None, &bind).map_err(|stop| match (stop, obstacle) {
                (Stop::Failed(_), Some(first)) => Stop::Failed(first),
                (stop, _) => stop,
            });
        };
        let outcome = self.unroll(&written, count, &|builder, position| {
            let counter = builder.weak_integer(position, &location)?;
            bind(builder, counter)
        });
        let hints = &mut self.evaluation.kept.hints;
        if let Err(Stop::Failed(error)) = &outcome
            && count > 1
            && !hints.has_news
        {
            hints.rolled.insert(declaration, error.clone());
            hints.has_news = true;
        }
        outcome
    }

    fn unroll(
        &mut self,
        written: &Written,
        count: usize,
        bind: &dyn Fn(&mut Self, usize) -> Result<()>,
    ) -> Flow<Object> {
        let location = self.evaluation.locate(written.whole.span);
        let target = self.open_target(TargetKind::UnrolledLoop, written.label, written.whole.span);
        self.evaluation.targets[target].declared_type = Some(Type::unit());
        self.evaluation.unrolled.push(count.clamp(1, MOST_UNROLLED));
        let outcome = self.within_target(&location, |builder| {
            (0..count).try_for_each(|position| builder.iteration(written, &|builder| bind(builder, position)))?;
            Ok(Object::UNIT)
        });
        self.evaluation.unrolled.pop();
        outcome
    }

    fn iteration(&mut self, written: &Written, bind: &dyn Fn(&mut Self) -> Result<()>) -> Flow<()> {
        let location = self.evaluation.locate(written.whole.span);
        self.open_target(TargetKind::Iteration, written.label, written.body.span);
        let body = |builder: &mut Self| {
            bind(builder)?;
            let value = builder.value(written.body)?;
            builder.discard(value)?;
            Ok(Object::UNIT)
        };
        self.within_target(&location, |builder| builder.scoped(body)).map(drop)
    }

    /// Lowers a loop that is not unrolled.
    fn repeat(
        &mut self,
        written: &Written,
        limit: Slot,
        condition: Option<&Expr>,
        bind: &dyn Fn(&mut Self, Term) -> Result<()>,
    ) -> Flow<Object> {
        let location = self.evaluation.locate(written.whole.span);
        for variable in self.variables_written(written.whole) {
            self.evaluation.facts.constants.remove(&variable);
        }
        let (counter, counter_term) = self.counter(&location)?;
        let position = self.open_target(TargetKind::Loop, written.label, written.whole.span);
        let is_for = matches!(written.whole.kind, ExprKind::For { .. });
        if is_for || condition.is_some() {
            self.evaluation.targets[position].declared_type = Some(Type::unit());
        }
        let (test, mut test_code) = self.conditionally(&location, |builder| {
            let Some(condition) = condition else { return Ok((None, Some(true))) };
            let term = builder.value_term(condition)?;
            let (term, known) = builder.truth(term)?;
            Ok((Some(builder.store(&term)?), known))
        })?;
        let (result, known) = test.unwrap_or((None, Some(false)));
        let test_can_leave = self.evaluation.targets[position].flag.is_some();
        if test.is_some() && (is_for || known != Some(true)) {
            let state = &mut self.evaluation;
            state.targets[position].facts.get_or_insert_with(|| state.facts.clone()).meet(&state.facts);
        }
        let (_, mut body) = self.conditionally(&location, |builder| match known {
            Some(false) => Ok(()),
            _ => builder.iteration(written, &|builder| bind(builder, counter_term.clone())),
        })?;
        let target = self.evaluation.targets.remove(position);

        if let Some(flag) = target.flag {
            self.set_flag(flag, false, &location)?;
            test_code = self.guard(test_code, flag, &location);
            body = self.guard(body, flag, &location);
            if test_can_leave {
                body = vec![self.instruction(Kind::when(Condition::False(flag), body), &location)];
            }
        }
        if known == Some(false) {
            self.code.extend(test_code);
            return self.after_target(target);
        }
        let is_tested = known.is_none() || !test_code.is_empty();
        let while_true =
            result.filter(|_| is_tested).map(|result| Test { code: test_code, result, location: location.clone() });
        let until = target.flag.map(|result| Test { code: Vec::new(), result, location: location.clone() });
        let repeated = Loop { limit, counter, while_true, until, body, may_run_out: true, blocking: None };
        self.emit(Kind::Loop(Box::new(repeated)), &location);
        self.after_target(target)
    }

    /// The variables in scope that an expression may write, as far as its syntax shows.
    pub(super) fn variables_written(&self, expr: &Expr) -> Vec<VariableIndex> {
        let here = self.evaluation.here();
        let root = |place: &Expr| as_name(place.place_root()).and_then(|name| here.binding(name));
        // A call can write an argument that has no `&mut` if it is an array, or is already a `&mut`.
        let is_lent_bare = |object: &&Object| match object {
            Object::Place(place) if place.hold == Hold::Owned => {
                self.evaluation.variables[place.variable].storage.as_ref().is_none_or(|storage| !storage.is_single())
            }
            _ => true,
        };
        let is_function = |object: &&Object| object.leaves().iter().any(|leaf| matches!(leaf, Object::Function(_)));
        let mut reached: Vec<&Object> = Vec::new();
        for part in expr.descendants() {
            match &part.kind {
                ExprKind::Assign(_, target, _) if matches!(target.kind, ExprKind::Tuple(_)) => {
                    reached.extend(target.descendants().filter_map(root));
                }
                ExprKind::Assign(_, target, _) | ExprKind::Reference { mutable: true, target } => {
                    reached.extend(root(target))
                }
                ExprKind::Method(receiver, method, arguments) => {
                    reached.extend(
                        root(receiver).filter(|_| self.scope.compiler.program.method_may_write(&method.ident.name)),
                    );
                    reached.extend(arguments.iter().filter_map(root).filter(is_lent_bare));
                }
                ExprKind::Call(path, arguments) => {
                    let is_swap = path.segments.last().is_some_and(|last| &*last.ident.name == "swap");
                    reached.extend(path.as_ident().and_then(|ident| here.binding(&ident.name)).filter(is_function));
                    reached.extend(arguments.iter().filter_map(root).filter(|object| is_swap || is_lent_bare(object)));
                }
                ExprKind::Invoke(_, arguments) => {
                    reached.extend(arguments.iter().filter_map(root).filter(is_lent_bare))
                }
                ExprKind::Path(_) => reached.extend(root(part).filter(is_function)),
                _ => {}
            }
        }
        let mut variables: Vec<_> = reached.into_iter().flat_map(Object::writable).collect();
        variables.sort_unstable();
        variables.dedup();
        variables
    }

    fn progression(&mut self, source: &Expr) -> Flow<Progression> {
        let location = self.evaluation.locate(source.span);
        match &source.kind {
            ExprKind::Range { start: Some(start), end, inclusive } => {
                let (first, mut ty) = self.bound(start)?;
                let count = match end {
                    None => self.integer(i64::MAX, &location)?,
                    Some(end) => {
                        let (end, end_type) = self.bound(end)?;
                        ty = ty.or(end_type);
                        let rest = if *inclusive { " + 1).max(0)" } else { ").max(0)" };
                        self.arithmetic(&["(", " - ", rest], [&end, &first], &location)?
                    }
                };
                Ok(Progression { first, stride: self.integer(1, &location)?, count, ty, elements: None })
            }
            ExprKind::Method(inner, method, arguments) if &*method.ident.name == "rev" && arguments.is_empty() => {
                let range = self.deeper(&location, |builder| builder.progression(inner))?;
                let first = self.arithmetic(
                    &["", " + (", " - 1) * ", ""],
                    [&range.first, &range.count, &range.stride],
                    &location,
                )?;
                Ok(Progression { first, stride: self.arithmetic(&["-", ""], [&range.stride], &location)?, ..range })
            }
            ExprKind::Method(inner, method, arguments) if &*method.ident.name == "step_by" && arguments.len() == 1 => {
                let range = self.deeper(&location, |builder| builder.progression(inner))?;
                let (step, _) = self.bound(&arguments[0])?;
                let checked = ["{ let _step = ", "; assert!(_step > 0, \"`step_by` takes a step above 0\"); _step }"];
                let step = self.arithmetic(&checked, [&step], &location)?;
                let rounded_up = ["", " / ", " + (", " % ", ").min(1)"];
                let count = self.arithmetic(&rounded_up, [&range.count, &step, &range.count, &step], &location)?;
                Ok(Progression {
                    count,
                    stride: self.arithmetic(&["", " * ", ""], [&range.stride, &step], &location)?,
                    ..range
                })
            }
            _ => {
                let term = self.value_term(source)?;
                let term = self.snapshot_term(term)?;
                let count = match (term.shape.rank(), axes(&term.ty).next()) {
                    (1, _) => self.length(&term, None, &location)?,
                    (0, Some(len)) => self.weak_integer(len, &location)?,
                    _ => {
                        let error = invalid(format!("`for` cannot run over {}", term.summary()), &location);
                        return Err(Stop::from(with_help(
                            error,
                            "give it a range such as `0..n`, a list, or an array of one axis",
                        )));
                    }
                };
                let first = self.integer(0, &location)?;
                Ok(Progression { first, stride: self.integer(1, &location)?, count, ty: None, elements: Some(term) })
            }
        }
    }

    /// A bound of a range as a weakly typed integer, and the type that it had.
    fn bound(&mut self, expr: &Expr) -> Flow<(Term, Option<Type>)> {
        let term = self.value_term(expr)?;
        let term = self.single(term)?;
        if !term.ty.as_scalar().is_some_and(Scalar::is_integer) {
            return Err(
                invalid(format!("a range takes integers, and this is {}", term.summary()), &term.location).into()
            );
        }
        self.evaluation.kept.hints.keep_adapting(&term.weak_locals);
        let ty = (!term.is_weak).then(|| term.ty.clone());
        let wide = self.convert(term, &I64)?;
        Ok((Term { weak_locals: Vec::new(), ..self.snapshot_term(wide)?.weak_if(true) }, ty))
    }

    /// The value of a loop's variable in iteration `counter`.
    fn item(&mut self, range: &Progression, counter: Term, location: &Location) -> Result<Term> {
        let is_counter = self.known_integer(&range.first) == Some(0) && self.known_integer(&range.stride) == Some(1);
        let item = match is_counter {
            true => counter,
            false => self.arithmetic(&["", " + ", " * ", ""], [&range.first, &counter, &range.stride], location)?,
        };
        match (&range.elements, &range.ty) {
            (Some(elements), _) => {
                self.element(elements.clone(), item, location).and_then(|element| self.stored(element))
            }
            (None, Some(ty)) => self.convert(item, ty),
            (None, None) => Ok(item),
        }
    }

    fn arithmetic<const N: usize>(
        &mut self,
        texts: &[&str],
        operands: [&Term; N],
        location: &Location,
    ) -> Result<Term> {
        let term = self.apply(Node::between(texts, operands.map(Term::clone)), location)?;
        self.stored(term)
    }

    fn integer(&mut self, value: i64, location: &Location) -> Result<Term> {
        Ok(self.constant(Buffer::of_value(value)?, location).weak_if(true))
    }

    fn known_integer(&self, term: &Term) -> Option<i128> {
        let Form::Stored(slot) = term.form else { return None };
        self.value_of(slot).map(|value| Scalar::I64.to_integer(Scalar::I64.read(value.bytes())))
    }
}
