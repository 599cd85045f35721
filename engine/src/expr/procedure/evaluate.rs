//! Walks the syntax tree of a procedure.

use std::sync::Arc;

use weft_kernels::syntax::ast::{self, BinaryOp, Expr, ExprKind, Statement, UnaryOp};
use weft_kernels::{Location, Scalar, Span};

use super::library::is_in_library;
use super::pattern::named;
use super::tuple::part_count;
use crate::error::{Error, Result};
use crate::expr::builder::{Builder, invalid, with_help};
use crate::expr::evaluation::object::{Flow, Function, Hold, Object, Operand, Place, Projection, Stop};
use crate::expr::evaluation::state::{EXPRESSION_DEPTH, LOWERING_STEPS, Role, TUPLE_PARTS, TargetKind, VALUES};
use crate::expr::term::{Node, Term};
use crate::expr::walk::{as_name, children};
use crate::program::{I64, Label};

impl Builder<'_> {
    /// Runs `work` one level deeper in the syntax tree, and enforces the limits.
    pub(super) fn deeper<T>(&mut self, location: &Location, work: impl FnOnce(&mut Self) -> Flow<T>) -> Flow<T> {
        self.evaluation.steps += 1;
        if self.evaluation.steps > LOWERING_STEPS {
            return Err(self.past_limit(&format!("{LOWERING_STEPS} expressions"), location).into());
        } else if self.slots.len() - self.evaluation.first_slot > VALUES {
            return Err(self.past_limit(&format!("{VALUES} values"), location).into());
        } else if self.evaluation.nesting == EXPRESSION_DEPTH {
            return Err(self.past_limit(&format!("{EXPRESSION_DEPTH} expressions within each other"), location).into());
        }
        self.evaluation.nesting += 1;
        let outcome = work(self);
        self.evaluation.nesting -= 1;
        outcome
    }

    pub(super) fn past_limit(&mut self, limit: &str, location: &Location) -> Error {
        self.evaluation.kept.is_past_limit = true;
        with_help(
            invalid(format!("with every call inlined, this exceeds the limit of {limit}"), location),
            "use loops in place of recursion and of repeated calls, or move work on single values into a plain `fn`",
        )
    }

    /// Evaluates an expression. A variable stays a place, and is not read yet.
    pub(super) fn evaluate(&mut self, expr: &Expr) -> Flow<Object> {
        let location = self.evaluation.locate(expr.span);
        let mut object = self.deeper(&location, |builder| builder.dispatch(expr, &location))?;
        // Each part of a tuple is as much work as an expression.
        self.evaluation.steps += object.size();
        // Integer division gives no warning in a kernel file, where it is as obvious as in Rust.
        if let Object::Value(term) = &mut object
            && !self.evaluation.sees_scene()
        {
            term.remainders.clear();
        }
        Ok(object)
    }

    pub(super) fn value(&mut self, expr: &Expr) -> Flow<Object> {
        let object = self.evaluate(expr)?;
        Ok(self.read(object)?)
    }

    pub(super) fn value_term(&mut self, expr: &Expr) -> Flow<Term> {
        let object = self.evaluate(expr)?;
        Ok(self.term(object, &self.evaluation.locate(expr.span))?)
    }

    /// An object as one value or one array.
    pub(super) fn term(&mut self, object: Object, location: &Location) -> Result<Term> {
        match object {
            Object::Value(term) => Ok(term),
            Object::Place(place) => self.read_place(&place),
            Object::Tuple(parts) if !parts.is_empty() => {
                let mut texts = vec![", "; parts.len() + 1];
                texts[0] = "(";
                texts[parts.len()] = ",)";
                let terms = parts.into_iter().map(|part| self.term(part, location)).collect::<Result<Vec<_>>>()?;
                self.apply(Node::between(&texts, terms), location)
            }
            _ if let Some(matrix) = self.sparse_of(&object, location)? => Err(matrix.not_an_array(location)),
            Object::Spatial(component) => Err(with_help(
                invalid(format!("expected a value or an array, found a `{}`", component.kind.name()), location),
                "only a kernel can use it: pass it to one",
            )),
            other => Err(invalid(format!("expected a value or an array, found {}", other.summary()), location)),
        }
    }

    /// Computes a value that is not used, for its faults and what it prints.
    pub(super) fn discard(&mut self, object: Object) -> Result<()> {
        self.hold(object, &|_, _| false).map(drop)
    }

    /// Evaluates expressions from left to right. Each keeps the value that it had then, whatever the later ones write.
    pub(super) fn operands<'e>(&mut self, exprs: impl IntoIterator<Item = &'e Expr>) -> Flow<Vec<Operand>> {
        let mut evaluated = Vec::new();
        for expr in exprs {
            let unread = self.evaluate(expr)?;
            let value = match &unread {
                Object::Place(place) => Object::Value(self.read_place(place)?),
                other => self.read(other.clone())?,
            };
            evaluated.push((Operand { value, unread, location: self.evaluation.locate(expr.span) }, self.code.len()));
        }
        for (operand, position) in evaluated.iter_mut().rev() {
            operand.value = self.as_before(std::mem::replace(&mut operand.value, Object::UNIT), *position)?;
        }
        Ok(evaluated.into_iter().map(|(operand, _)| operand).collect())
    }

    /// Lowers an operation by the rules of a scene's expressions, with some of its operands lowered already.
    pub(super) fn as_in_a_scene(&mut self, expr: &Expr, operands: Vec<(&Expr, Term)>) -> Result<Term> {
        let outer = self.evaluation.operands.len();
        self.evaluation
            .operands
            .extend(operands.into_iter().map(|(syntax, term)| (std::ptr::from_ref(syntax).addr(), term)));
        let text = self.evaluation.here().text.clone();
        let term = self.scene_expr(expr, &text);
        self.evaluation.operands.truncate(outer);
        term
    }

    /// Like `as_in_a_scene`, with `operands` as the values of the expressions in `syntax`.
    pub(super) fn operate(&mut self, expr: &Expr, syntax: Vec<&Expr>, operands: Vec<Operand>) -> Flow<Object> {
        let terms = operands.into_iter().map(|operand| self.term(operand.value, &operand.location));
        let terms = terms.collect::<Result<Vec<_>>>()?;
        let mut weak_locals: Vec<usize> =
            terms.iter().filter(|term| term.is_weak).flat_map(|term| term.weak_locals.clone()).collect();
        weak_locals.sort_unstable();
        weak_locals.dedup();
        let mut term = self.as_in_a_scene(expr, syntax.into_iter().zip(terms).collect())?;
        if term.is_weak {
            term.weak_locals = weak_locals;
        } else if matches!(expr.kind, ExprKind::Call(..) | ExprKind::Array(_)) {
            self.evaluation.kept.hints.keep_adapting(&weak_locals);
        }
        Ok(Object::Value(term))
    }

    /// Lowers an operand. The code that lowers a scene's expressions calls this when it is inside a procedure.
    pub(in crate::expr) fn procedure_operand(&mut self, expr: &Expr) -> Result<Term> {
        let address = std::ptr::from_ref(expr).addr();
        if let Some(position) = self.evaluation.operands.iter().rposition(|(known, _)| *known == address) {
            // Clear the entry, since a recursive call has the same syntax node.
            self.evaluation.operands[position].0 = 0;
            return Ok(self.evaluation.operands[position].1.clone());
        }
        self.value_term(expr).map_err(|stop| match stop {
            Stop::Failed(error) => error,
            Stop::Diverges => with_help(
                invalid(
                    "this never gives a value, but is needed element by element",
                    &self.evaluation.locate(expr.span),
                ),
                "test the whole array first, as in `assert!(all(..))`",
            ),
        })
    }

    fn dispatch(&mut self, expr: &Expr, location: &Location) -> Flow<Object> {
        match &expr.kind {
            ExprKind::Path(path) => self.path_object(expr, path, location),
            ExprKind::Unary(UnaryOp::Deref, target) => Ok(match self.evaluate(target)? {
                Object::Place(place) if place.hold == Hold::Borrowed => {
                    Object::Place(Place { hold: Hold::Lent, ..place })
                }
                matrix @ Object::Sparse(_) if matrix.is_borrowed() => named(matrix),
                other => other,
            }),
            ExprKind::Reference { mutable: false, target } => self.value(target),
            ExprKind::Reference { mutable: true, target } => self.borrow(target),
            ExprKind::Field(base, _) if self.is_entity(base) => Ok(self.scene_object(expr, location)?),
            ExprKind::Field(base, field) => {
                let base = self.evaluate(base)?;
                Ok(self.part(base, Projection::Field(field.name.clone()), location)?)
            }
            ExprKind::Index(base, index) => {
                let base = self.evaluate(base)?;
                let position = self.code.len();
                let index = self.value_term(index)?;
                let base = self.as_before(base, position)?;
                Ok(self.part(base, Projection::Index(index), location)?)
            }
            ExprKind::Tuple(parts) => {
                let keep_borrow = |part: Operand| if part.unread.is_borrowed() { part.unread } else { part.value };
                let tuple = Object::Tuple(self.operands(parts)?.into_iter().map(keep_borrow).collect());
                if tuple.size() > TUPLE_PARTS {
                    let error = invalid(
                        format!("this tuple has more than {TUPLE_PARTS} parts in all, which is the limit"),
                        location,
                    );
                    return Err(with_help(error, "keep so many values in an array").into());
                }
                Ok(tuple)
            }
            ExprKind::Closure(closure) => Ok(self.closure(expr, closure)?),
            ExprKind::Assign(op, target, value) => self.assignment(*op, target, value, location).map(|()| Object::UNIT),
            ExprKind::Call(path, arguments) => self.call_path(expr, path, arguments, None),
            ExprKind::Invoke(callee, arguments) => {
                let callee = self.value(callee)?;
                let site = self.call_site(arguments, None, location.clone())?;
                self.call_object(callee, site)
            }
            ExprKind::Method(receiver, method, arguments) => self.call_method(expr, receiver, method, arguments),
            ExprKind::Block(None, block) => self.statements(block, expr.span),
            ExprKind::Block(label, block) => {
                self.open_target(TargetKind::Block, label.as_ref(), expr.span);
                self.within_target(location, |builder| builder.statements(block, expr.span))
            }
            ExprKind::If(condition, then, otherwise) => self.if_else(expr, condition, then, otherwise.as_deref()),
            ExprKind::Match(subject, arms) => self.match_arms(expr, subject, arms),
            ExprKind::Binary(op @ (BinaryOp::And | BinaryOp::Or), left, right) => self.logical(expr, *op, left, right),
            ExprKind::Binary(op, left, right) if [left, right].iter().any(|part| is_from_macro(part, expr)) => {
                let operands = [self.value_term(left)?, self.value_term(right)?];
                let term = self.apply(Node::between(&["", &format!(" {} ", op.symbol()), ""], operands), location)?;
                // `assert_eq!` and `assert_ne!` compare whole arrays.
                Ok(Object::Value(match op {
                    BinaryOp::Eq => self.over_all_elements("all", term)?,
                    BinaryOp::Ne => self.over_all_elements("any", term)?,
                    _ => term,
                }))
            }
            ExprKind::While { label, condition, body } => {
                self.while_loop(expr, label.as_ref(), condition.as_deref(), body)
            }
            ExprKind::For { label, pattern, source, body } => {
                self.for_loop(expr, label.as_ref(), pattern, source, body)
            }
            ExprKind::Break(..) | ExprKind::Continue(_) | ExprKind::Return(_) => self.jump(expr, location),
            ExprKind::Print(template) | ExprKind::Format(template) | ExprKind::Panic(template) => {
                self.text_macro(expr, template, location)
            }
            ExprKind::CompileError(message) => Err(invalid(message.clone(), location).into()),
            ExprKind::Range { .. } => Err(invalid("a range can only follow `for x in`", location).into()),
            _ => {
                let operands = self.operands(children(expr))?;
                let has_parts = operands.iter().any(|it| part_count(&it.value).is_some() || it.value.is_sparse());
                let texts: &[&str] = match &expr.kind {
                    ExprKind::Binary(op, ..) if has_parts && !op.is_comparison() => &["", op.symbol(), ""],
                    ExprKind::Binary(op, ..) if has_parts => {
                        let mut node = Node::default();
                        self.spell_operand(&operands[0].value, &mut node, location)?;
                        node.text(op.symbol());
                        self.spell_operand(&operands[1].value, &mut node, location)?;
                        return Ok(Object::Value(self.apply(node, location)?));
                    }
                    ExprKind::Unary(UnaryOp::Neg, _) if has_parts => &["-", ""],
                    _ => return self.operate(expr, children(expr), operands),
                };
                Ok(self.part_by_part(texts, operands.into_iter().map(|operand| operand.value).collect(), location)?)
            }
        }
    }

    /// `all` or `any` of an array. A single value stays as it is.
    pub(super) fn over_all_elements(&mut self, function: &str, term: Term) -> Result<Term> {
        let location = term.location.clone();
        if term.is_single() { Ok(term) } else { self.call_whole(function, vec![term], None, &location) }
    }

    fn jump(&mut self, expr: &Expr, location: &Location) -> Flow<Object> {
        let (label, value, kinds): (_, _, &[TargetKind]) = match &expr.kind {
            ExprKind::Break(label @ Some(_), value) => {
                (label, value, &[TargetKind::Loop, TargetKind::UnrolledLoop, TargetKind::Block])
            }
            ExprKind::Break(label, value) => (label, value, &[TargetKind::Loop, TargetKind::UnrolledLoop]),
            ExprKind::Continue(label) => (label, &None, &[TargetKind::Iteration]),
            ExprKind::Return(value) => (&None, value, &[TargetKind::Call]),
            _ => return Ok(Object::UNIT),
        };
        let object = value.as_ref().map_or(Ok(Object::UNIT), |value| self.value(value))?;
        let has_label = |own: &Option<Arc<str>>| label.as_ref().is_none_or(|label| own.as_ref() == Some(&label.name));
        let target = self.find_target(|target| kinds.contains(&target.kind) && has_label(&target.label), location)?;
        self.leave(target, object, location)
    }

    fn text_macro(&mut self, expr: &Expr, template: &ast::Template, location: &Location) -> Flow<Object> {
        let mut terms = Vec::new();
        for operand in self.operands(&template.arguments)? {
            // A string literal has become part of the text, and left `()` behind.
            let term = (!operand.value.is_unit()).then(|| self.printed_term(operand.value, &operand.location));
            terms.push(term.transpose()?);
        }
        match expr.kind {
            ExprKind::Format(_) => Ok(Object::Value(self.format_template(template, terms, location)?)),
            ExprKind::Print(_) => Ok(self.print_template(template, terms, location).map(|()| Object::UNIT)?),
            _ => self.panic_template(template, terms, location).map_err(Stop::from).and(Err(Stop::Diverges)),
        }
    }

    /// In a kernel file, a float that nothing constrains prints as an `f32`.
    fn printed_term(&mut self, object: Object, location: &Location) -> Result<Term> {
        match object {
            Object::Tuple(parts) => {
                let parts = parts.into_iter().map(|part| self.printed_term(part, location).map(Object::Value));
                let parts = parts.collect::<Result<_>>()?;
                self.term(Object::Tuple(parts), location)
            }
            Object::Value(term)
                if term.is_weak && term.has_scalar(Scalar::is_float) && !self.evaluation.sees_scene() =>
            {
                let ty = term.ty.with_scalar(Scalar::F32);
                self.convert(term, &ty)
            }
            other => self.term(other, location),
        }
    }

    fn path_object(&mut self, expr: &Expr, path: &ast::Path, location: &Location) -> Flow<Object> {
        if let Some(name) = as_name(expr) {
            match self.evaluation.here().binding(name).cloned() {
                Some(Object::Value(term)) => return Ok(Object::Value(Term { location: location.clone(), ..term })),
                Some(Object::Place(place)) => return Ok(Object::Place(Place { location: location.clone(), ..place })),
                Some(other) => return Ok(other),
                None if self.is_variable(name) => return Ok(self.scene_object(expr, location)?),
                None => {}
            }
        }
        let function = |builder: &Self| {
            let surroundings = builder.evaluation.here().with(Vec::new());
            let identity = builder.evaluation.steps;
            Object::Function(Arc::new(Function { syntax: expr.clone(), surroundings, writes: Vec::new(), identity }))
        };
        if !self.callees(path)?.is_empty() {
            return Ok(function(self));
        }
        let text = self.evaluation.here().text.clone();
        let is_scene = self.evaluation.sees_scene();
        let term = match (
            if is_scene { self.scene_expr(expr, &text) } else { self.operation(expr, &text) },
            &path.segments[..],
        ) {
            (Ok(term), _) if is_scene => return Ok(Object::Value(term)),
            // Such as `f32::sqrt`.
            (Err(_), [_, .., last]) if self.scope.compiler.program.has_method(&last.ident.name) => {
                return Ok(function(self));
            }
            (outcome, _) => outcome?,
        };
        // A size, such as a const generic, is weakly typed like a literal.
        let narrowed = Node::between(&[&format!("{{ let _n: i32 = {}; _n }}", location.text())], []);
        let adapts = term.ty == I64 && self.apply(narrowed, location).is_ok();
        Ok(Object::Value(term.weak_if(adapts)))
    }

    fn is_entity(&self, expr: &Expr) -> bool {
        let is_free =
            |name: &&str| self.evaluation.sees_scene() && !self.evaluation.binds(name) && self.local(name).is_none();
        as_name(expr).filter(is_free).is_some_and(|name| self.scope.names.entity(name).is_some())
    }

    /// What `name` or `entity.name` means in the scene.
    fn scene_object(&mut self, expr: &Expr, location: &Location) -> Result<Object> {
        let text = self.evaluation.here().text.clone();
        let names = self.scope.names;
        let id = names.find_component(&text.text[expr.span.range()], self.entity, location).ok();
        if let Some(component) = id.and_then(|id| names.sparse(id)) {
            return self.sparse_component(component, location).map(Object::from);
        }
        match id.and_then(|id| names.spatial(id)) {
            Some(component) => Ok(Object::Spatial(component.clone())),
            None => self.scene_expr(expr, &text).map(Object::Value),
        }
    }

    fn part(&mut self, base: Object, projection: Projection, location: &Location) -> Result<Object> {
        match (base, projection) {
            (Object::Place(mut place), projection) => {
                place.path.push(projection);
                let hold = if place.hold == Hold::Borrowed { Hold::Lent } else { place.hold };
                Ok(Object::Place(Place { hold, location: location.clone(), ..place }))
            }
            (Object::Tuple(mut parts), Projection::Field(name)) => match name.parse() {
                Ok(position) if position < parts.len() => Ok(parts.swap_remove(position)),
                _ => Err(invalid(format!("a tuple of {} has no field `{name}`", parts.len()), location)),
            },
            (base, projection) => {
                if let Some(matrix) = self.sparse_of(&base, location)? {
                    return self.sparse_part(matrix, projection, location);
                }
                let base = self.term(base, location)?;
                self.project(base, &projection, location).map(Object::Value)
            }
        }
    }

    fn borrow(&mut self, target: &Expr) -> Flow<Object> {
        let is_temporary = as_name(target.place_root()).is_none();
        let object = match self.evaluate(target)? {
            object @ (Object::Value(_) | Object::Tuple(_) | Object::Sparse(_)) if is_temporary => {
                self.declare(object, &mut self.evaluation.declaration(target.span), Role::Local)?
            }
            object => object,
        };
        Ok(self.borrowed(object, &self.evaluation.locate(target.span))?)
    }

    fn borrowed(&mut self, object: Object, location: &Location) -> Result<Object> {
        match object {
            Object::Place(place) => Ok(Object::Place(Place { hold: Hold::Borrowed, ..self.fixed_place(place)? })),
            Object::Tuple(parts) => {
                Ok(Object::Tuple(parts.into_iter().map(|part| self.borrowed(part, location)).collect::<Result<_>>()?))
            }
            Object::Sparse(_) => self.lend_sparse(object, location),
            Object::Function(_) => Ok(object),
            Object::Value(_) | Object::Spatial(_) => Err(self.cannot_write(&object, location)),
        }
    }

    fn closure(&mut self, expr: &Expr, closure: &ast::Closure) -> Result<Object> {
        let mut captures = Vec::new();
        for ident in closure.free_names() {
            let Some(mut object) = self.evaluation.here().binding(&ident.name).cloned() else { continue };
            if closure.is_move && object.place().is_none_or(|place| place.hold != Hold::Lent) {
                object = self.read(object)?;
                object = self.snapshot(object)?;
            }
            captures.push((ident.name.clone(), object));
        }
        let captured: Vec<_> = captures.iter().flat_map(|(_, object)| object.writable()).collect();
        let mut writes = self.variables_written(&closure.body);
        writes.retain(|variable| captured.contains(variable));
        let surroundings = self.evaluation.here().with(captures);
        Ok(Object::Function(Arc::new(Function {
            syntax: expr.clone(),
            surroundings,
            writes,
            identity: self.evaluation.steps,
        })))
    }

    /// Runs `lower`, and then forgets the names and the items that it declared.
    pub(super) fn scoped(&mut self, lower: impl FnOnce(&mut Self) -> Flow<Object>) -> Flow<Object> {
        let binding_count = self.evaluation.here().bindings.len();
        let namespace = self.evaluation.here().namespace;
        let first_variable = self.evaluation.variables.len();
        let outcome = lower(self).and_then(|object| Ok(self.read(object)?));
        let here = self.evaluation.here_mut();
        here.bindings.truncate(binding_count);
        here.namespace = namespace;
        // A closure or a `&mut` can keep a variable alive.
        let is_value = |object: &Object| object.leaves().iter().all(|leaf| matches!(leaf, Object::Value(_)));
        if outcome.as_ref().ok().is_none_or(is_value) {
            self.release_variables(first_variable);
        }
        outcome
    }

    fn statements(&mut self, block: &ast::Block, span: Span) -> Flow<Object> {
        self.scoped(|builder| {
            if !block.items.is_empty() {
                let here = builder.evaluation.here();
                let inner =
                    builder.scope.compiler.program.block_namespace(here.namespace, &block.items, span, &here.text);
                builder.evaluation.here_mut().namespace = inner.map_err(Error::invalid)?;
            }
            for statement in &block.statements {
                match statement {
                    Statement::Let { pattern, ty, value } => {
                        let span = Span {
                            end: value.as_ref().map_or(pattern.span.end, |value| value.span.end),
                            ..pattern.span
                        };
                        builder
                            .labelled(span, |builder| builder.let_statement(pattern, ty.as_ref(), value.as_deref()))?;
                    }
                    Statement::Expr(expr) => builder.labelled(expr.span, |builder| {
                        let value = builder.value(expr)?;
                        Ok(builder.discard(value)?)
                    })?,
                }
            }
            block
                .tail
                .as_ref()
                .map_or(Ok(Object::UNIT), |tail| builder.labelled(tail.span, |builder| builder.value(tail)))
        })
    }

    /// Gives the instructions of a procedure's statement their own row in a profile.
    fn labelled<T>(&mut self, span: Span, lower: impl FnOnce(&mut Self) -> Flow<T>) -> Flow<T> {
        const LONGEST: usize = 48;
        let state = &mut self.evaluation;
        let procedure = state.frames.last().and_then(|frame| frame.call.as_ref()?.name.as_ref());
        let Some(procedure) = procedure.filter(|_| !is_in_library(state.here().text.origin())) else {
            return lower(self);
        };
        let entity = self.entity.map(|entity| self.scope.names.entities[entity].clone());
        let text = state.here().text.clone();
        let label = state.kept.labels.entry(span).or_insert_with(|| {
            let line = text.text.get(span.range()).and_then(|text| text.lines().next()).unwrap_or("");
            let cut = line.floor_char_boundary(LONGEST);
            let procedure = procedure.split("::<").next().and_then(|path| path.rsplit("::").next()).unwrap_or("");
            let name = format!("{procedure}: {}{}", &line[..cut], if cut < line.len() { " .." } else { "" });
            Arc::new(Label { name, entity })
        });
        let outer = self.label.replace(label.clone());
        let outcome = lower(self);
        self.label = outer;
        outcome
    }
}

/// Whether a macro made this operand, so that the source text around it is not that of the operation.
fn is_from_macro(operand: &Expr, operation: &Expr) -> bool {
    operand.span == operation.span || as_name(operand).is_some_and(|name| name.starts_with('#'))
}
