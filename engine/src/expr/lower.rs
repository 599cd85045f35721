//! Lowers an expression's syntax tree to terms, bottom up.

use weft_kernels::syntax::ast::{self, BinaryOp, Block, Expr, ExprKind, PatternKind, Statement};
use weft_kernels::{Location, Scalar, Snippet, Type};

use super::builder::{Builder, at, invalid, with_help};
use super::convert::refuse;
use super::sparse_term::Computed;
use super::term::{Form, Node, Part, Term};
use super::value::{Content, Value, as_expression};
use super::walk::{as_name, children};
use crate::array::{Literal, axes, item, string_use};
use crate::error::{Error, Result};
use crate::ops;
use crate::program::{I64, Shape};

impl Builder<'_> {
    /// Lowers a value, with no expected type.
    pub fn lower(&mut self, value: &Value) -> Result<Term> {
        self.lower_any(value)?.into_term(&value.location())
    }

    /// Like `lower`, but the value may be a sparse matrix.
    pub fn lower_any(&mut self, value: &Value) -> Result<Computed> {
        let location = value.location();
        let text = match &value.content {
            Content::Expression(text) => text.0.clone(),
            Content::Array(array) => return Ok(Computed::Term(self.constant(array.0.try_clone()?, &location))),
            Content::Literal(literal) => match as_expression(literal) {
                Some(text) => Snippet::new(text, location),
                None => return self.weak_literal(literal, &location).map(Computed::Term),
            },
        };
        let entity = value.entity.as_deref().and_then(|name| self.scope.names.entity(name)).or(self.entity);
        let outer = std::mem::replace(&mut self.entity, entity);
        // Leave any procedure's scope: the cell size of a grid that a procedure uses is a scene's expression.
        let evaluation = std::mem::take(&mut self.evaluation);
        let parsed = self.scope.compiler.program.parse_expression(&text).map_err(Error::invalid);
        let term = parsed.and_then(|expr| match self.names_procedure(&expr) {
            true => self.expression_with_procedures(&expr, &text),
            false => self.expr(&expr, &text).map(Computed::Term),
        });
        self.evaluation = evaluation;
        self.entity = outer;
        term
    }

    /// Lowers a value to elements of type `ty`.
    pub fn lower_as(&mut self, value: &Value, ty: &Type) -> Result<Term> {
        if let Some(term) = self.variants_as(value, ty)? {
            return Ok(term);
        }
        if let Content::Literal(literal) = &value.content
            && (*ty == Type::String || as_expression(literal).is_none())
        {
            let location = value.location();
            return Ok(self.constant(literal.to_array(ty).map_err(|error| at(error, &location))?, &location));
        }
        let term = self.lower(value)?;
        self.convert(term, ty)
    }

    fn weak_literal(&mut self, literal: &Literal, location: &Location) -> Result<Term> {
        let buffer = match (literal.weak_type(), literal.weak_base()) {
            (Some(ty), _) => literal.to_value(&ty),
            (None, Some(base)) => literal.to_array(&base),
            (None, None) => {
                let help = "give it a type, as in `{ type = \"Foo\", value = { x = 1.0 } }`";
                Err(with_help(invalid("a table has no type of its own", location), help))
            }
        };
        Ok(self.constant(buffer.map_err(|error| at(error, location))?, location).weak_if(true))
    }

    pub(super) fn expr(&mut self, expr: &Expr, text: &Snippet) -> Result<Term> {
        if self.evaluation.is_active() { self.procedure_operand(expr) } else { self.scene_expr(expr, text) }
    }

    /// Lowers the outermost operation of an expression, by the rules for scenes, as opposed to procedures.
    pub(super) fn scene_expr(&mut self, expr: &Expr, text: &Snippet) -> Result<Term> {
        let location = text.locate(expr.span.range());
        let names = self.scope.names;
        match &expr.kind {
            ExprKind::If(..) | ExprKind::Match(..) | ExprKind::Call(..) | ExprKind::Method(..)
                if self.needs_fragment(expr) =>
            {
                self.fragment(expr, text)
            }
            ExprKind::Format(template) => self.format(template, text, &location),
            ExprKind::Literal(literal) => self.literal(literal, &location),
            ExprKind::Path(_) => match as_name(expr) {
                Some(name) => self.name(name, expr, text),
                None => self.operation(expr, text),
            },
            ExprKind::Field(base, field) => match as_name(base).and_then(|name| Some((name, names.entity(name)?))) {
                Some((name, entity))
                    if self.local(name).is_none()
                        && (names.array(entity, &field.name).is_some() || !names.has_variable(name)) =>
                {
                    self.variable(names.find_array(entity, &field.name, &location)?, &location)
                }
                _ => self.operation(expr, text),
            },
            ExprKind::Index(base, index) => self.index(base, index, text, &location),
            ExprKind::Call(path, arguments) if self.is_zeros(path) => self.zeros(path, arguments, text, &location),
            ExprKind::Call(path, arguments) => match path.as_ident() {
                Some(ident) => self.call(&ident.name, arguments, expr, text),
                None => self.operation(expr, text),
            },
            ExprKind::Array(items) => {
                let items = items.iter().map(|item| self.expr(item, text)).collect::<Result<_>>()?;
                self.list(items, &location)
            }
            ExprKind::Block(None, block) if is_only_lets(block) => {
                let outer = self.locals.len();
                let lowered = self.capture_code(|builder| builder.block(block, text, &location));
                self.locals.truncate(outer);
                match lowered {
                    Ok((term, code)) => {
                        self.code.extend(code);
                        Ok(term)
                    }
                    // A method may change a `mut` variable, as `rng.f32()` does.
                    Err(_) if block.statements.iter().any(is_mutable) => self.fragment(expr, text),
                    Err(error) => Err(error),
                }
            }
            ExprKind::Block(..) | ExprKind::While { .. } | ExprKind::Invoke(..) => self.fragment(expr, text),
            ExprKind::If(..) | ExprKind::Match(..) | ExprKind::Binary(BinaryOp::And | BinaryOp::Or, ..) => {
                self.guarding(|builder| builder.operation(expr, text))
            }
            ExprKind::Unary(..)
            | ExprKind::Binary(..)
            | ExprKind::Cast(..)
            | ExprKind::Method(..)
            | ExprKind::Tuple(_)
            | ExprKind::Repeat(..)
            | ExprKind::Struct { .. } => self.operation(expr, text),
            ExprKind::Reference { mutable: false, target } => self.expr(target, text),
            ExprKind::Assign(None, ..) => {
                Err(with_help(invalid("an expression cannot assign", &location), "to compare, write `==`"))
            }
            _ => Err(not_an_expression(&location)),
        }
    }

    /// Lowers something that is evaluated only under a condition.
    pub(super) fn guarding(&mut self, lower: impl FnOnce(&mut Self) -> Result<Term>) -> Result<Term> {
        let outer = std::mem::replace(&mut self.guarded, true);
        let term = lower(self);
        self.guarded = outer;
        term
    }

    fn literal(&mut self, literal: &ast::Literal, location: &Location) -> Result<Term> {
        let (literal, suffix) = match literal {
            ast::Literal::Bool(value) => (Literal::Bool(*value), None),
            ast::Literal::Integer(value, suffix) => (Literal::Integer(*value), *suffix),
            ast::Literal::String(text) => (Literal::String(text.clone()), None),
            ast::Literal::Float(digits, suffix) => {
                let narrow = digits.parse::<f32>().ok().filter(|_| *suffix == Some(Scalar::F32));
                let value = narrow.map(f64::from).or(digits.parse().ok()).filter(|value| value.is_finite());
                (
                    Literal::Float(value.ok_or_else(|| invalid("this number is too large for a float", location))?),
                    *suffix,
                )
            }
        };
        let term = match suffix {
            Some(scalar) => {
                self.constant(literal.to_value(&Type::Scalar(scalar)).map_err(|e| at(e, location))?, location)
            }
            None => self.weak_literal(&literal, location)?,
        };
        let slot = self.store(&term)?;
        self.literals.insert(slot);
        Ok(term)
    }

    pub fn local(&self, name: &str) -> Option<&Term> {
        self.locals.iter().rev().find(|(local, _)| local == name).map(|(_, term)| term)
    }

    fn name(&mut self, name: &str, expr: &Expr, text: &Snippet) -> Result<Term> {
        let names = self.scope.names;
        let location = text.locate(expr.span.range());
        if let Some(term) = self.local(name) {
            return Ok(Term { location, ..term.clone() });
        }
        if let Some(variant) = self.variant(name, &location)? {
            return Ok(variant);
        }
        if !names.has_variable(name) && self.scope.compiler.program.defines(self.namespace(), name) {
            let is_meant = |_: &Term| names.entity(name).is_none();
            if let Some(constant) = self.operation(expr, text).ok().filter(is_meant) {
                return Ok(constant);
            }
        }
        match names.find(name, self.entity, &location) {
            Ok(id) => self.variable(id, &location),
            Err(error) if name == "pass" => Err(with_help(error, "`pass` counts only inside a `repeat`")),
            Err(error) => Err(error),
        }
    }

    fn block(&mut self, block: &Block, text: &Snippet, location: &Location) -> Result<Term> {
        for statement in &block.statements {
            let Statement::Let { pattern, ty, value: Some(value) } = statement else {
                return Err(not_an_expression(location));
            };
            let PatternKind::Name { ident, inner: None, .. } = &pattern.kind else {
                return Err(not_an_expression(location));
            };
            let mut term = self.expr(value, text)?;
            if let Some(ty) = ty {
                let name = Snippet::new(&text.text[ty.span.range()], text.locate(ty.span.range()));
                term = self.convert(
                    term,
                    &self.scope.compiler.program.resolve_type_in(self.namespace(), &name).map_err(Error::invalid)?,
                )?;
            }
            let term = self.stored(term)?;
            self.locals.push((ident.name.to_string(), term));
        }
        self.expr(block.tail.as_deref().ok_or_else(|| not_an_expression(location))?, text)
    }

    /// Lowers an operator, a cast, a field, a method or the like. Its source text is kept, with its operands spliced
    /// in.
    pub(super) fn operation(&mut self, expr: &Expr, text: &Snippet) -> Result<Term> {
        let operands = children(expr).into_iter().map(|child| self.expr(child, text)).collect::<Result<_>>()?;
        self.operation_on(expr, operands, text)
    }

    pub(super) fn operation_on(&mut self, expr: &Expr, mut operands: Vec<Term>, text: &Snippet) -> Result<Term> {
        let location = text.locate(expr.span.range());
        let has_text = operands.iter().any(|term| term.ty == Type::String);
        match (&expr.kind, &operands[..]) {
            // A name inside a format string has no text of its own.
            (ExprKind::Path(_), _)
                if let Some(name) = as_name(expr).filter(|_| text.text[expr.span.range()].contains('"')) =>
            {
                return self.apply(Node::between(&[name], []), &location);
            }
            (ExprKind::Method(_, method, _), [array, rest @ ..]) if !array.is_single() || array.is_list() => {
                match (&*method.ident.name, rest) {
                    ("len", []) => return self.dim(array.clone(), None, &location),
                    ("is_empty", []) if !self.elements_have_is_empty(array, &location) => {
                        let len = self.dim(array.clone(), None, &location)?;
                        return self.apply(Node::between(&["", " == 0"], [len]), &location);
                    }
                    ("dim", [axis]) => return self.dim(array.clone(), Some(axis.clone()), &location),
                    _ => {}
                }
            }
            (ExprKind::Binary(op, ..), [left, right]) if has_text && op.is_comparison() => {
                return self.compare_strings(*op, left.clone(), right.clone(), &location);
            }
            (ExprKind::Cast(_, ty), [term]) if has_text || text.text[ty.span.range()].trim() == "String" => {
                return match text.text[ty.span.range()].trim() {
                    "String" if has_text => Ok(operands.remove(0)),
                    to => Err(at(string_use(format!("cannot convert `{}` to `{to}`", term.ty)), &location)),
                };
            }
            _ => {}
        }

        let is_typed = matches!(expr.kind, ExprKind::Cast(..) | ExprKind::Call(..));
        let mut node = Node { parts: Vec::new(), keeps_weak_type: !is_typed };
        let mut end = expr.span.range().start;
        for (index, (child, term)) in children(expr).into_iter().zip(&operands).enumerate() {
            let range = child.span.range();
            node.text(&text.text[end..range.start]);
            end = range.end;
            let (before, after) = match &expr.kind {
                ExprKind::If(..) if index > 0 => ("{ ".to_owned(), " }"),
                ExprKind::Match(..) if !text.text[end..].trim_start().starts_with(',') && is_block(child) => {
                    ("{ ".to_owned(), " }")
                }
                ExprKind::Struct { fields, .. }
                    if fields.get(index).is_some_and(|field| field.0.span == child.span) =>
                {
                    (format!("{}: ", &text.text[range]), "")
                }
                // Wrapping it in a block makes a temporary, which the method may mutate.
                ExprKind::Method(..) if index == 0 && term.ty.scalar().is_none() && is_temporary(child) => {
                    ("({ ".to_owned(), " })")
                }
                _ if term.is_single() && matches!(child.kind, ExprKind::Reference { .. }) => ("&".to_owned(), ""),
                _ => (String::new(), ""),
            };
            node.text(&before);
            node.parts.push(match child.kind {
                ExprKind::Reference { .. } if !term.is_single() => Part::Whole(term.clone(), kernel_rank(term)?),
                _ if is_condition(expr, child) => Part::Condition(term.clone()),
                _ => Part::Operand(term.clone()),
            });
            node.text(after);
        }
        node.text(&text.text[end..expr.span.range().end]);
        let mut term = self.apply(node, &location)?;

        match (&expr.kind, &operands[..]) {
            // `Complex::I` names no scalar type, so it must not force the other operand to `f32`.
            (ExprKind::Path(path) | ExprKind::Call(path, _), [])
                if term.ty == Type::Complex(Scalar::F32) && leaves_complex_open(path) =>
            {
                term = self.convert(term, &Type::Complex(Scalar::F64))?.weak_if(true);
            }
            (ExprKind::Cast(..), [source]) if term.has_scalar(Scalar::is_float) => self.warn_of_remainders(source)?,
            (ExprKind::Binary(BinaryOp::Div, ..), [left, right]) if term.is_weak && term.ty == I64 => {
                let operands = [right, left, right].map(|term| Term { remainders: Vec::new(), ..term.clone() });
                let lost = self.apply(Node::between(&["", " != 0 && ", " % ", " != 0"], operands), &location)?;
                let is_constant =
                    lost.pieces().iter().filter_map(|piece| piece.slot()).all(|slot| self.is_constant(slot));
                if is_constant || !self.guarded {
                    term.remainders.push(lost);
                }
            }
            _ => {}
        }
        Ok(term)
    }

    /// Whether the elements have a user-defined `is_empty`, which then applies to each element.
    fn elements_have_is_empty(&mut self, array: &Term, location: &Location) -> bool {
        self.scope.compiler.program.has_user_method("is_empty", 1)
            && self.type_in_formula(&Node::between(&["", ".is_empty()"], [array.clone()]), location).is_ok()
    }

    fn index(&mut self, base: &Expr, index: &Expr, text: &Snippet, location: &Location) -> Result<Term> {
        let base = self.expr(base, text)?;
        let index = self.expr(index, text)?;
        self.element(base, index, location)
    }

    pub(super) fn element(&mut self, base: Term, index: Term, location: &Location) -> Result<Term> {
        if base.ty == Type::String && !base.is_single() && !index.is_single() && base.shape.rank() == 1 {
            return self.gather(base, index, location);
        }
        let given = axes(&index.ty).next().unwrap_or(1);
        if !base.is_single() && given != base.shape.rank() {
            let message = format!("{} takes {} indices, not {given}", base.summary(), base.shape.rank());
            return Err(with_help(invalid(message, location), "write one for each axis, as in `a[i]` or `u[[i, j]]`"));
        }
        if !base.is_single() && (base.ty == Type::String || base.shape.rank() > 4 || self.can_fetch(&base, &index)) {
            let ty = base.ty.clone();
            let array = self.store(&base)?;
            let (index, _) = self.store_counts(index)?;
            return self
                .result_of(ops::Element, vec![array, index], &ty, &Shape::SINGLE, location)
                .map(|term| term.weak_if(base.is_weak));
        }
        let is_weak = base.is_weak;
        let base = match base.ty {
            // A list of lists gives a row.
            Type::Matrix(scalar, _, columns) if base.is_list() && given == 1 => {
                self.convert(base, &Type::Vector(scalar, columns))?
            }
            _ => base,
        };
        let rank = kernel_rank(&base)?;
        let mut node = Node::default();
        node.parts.push(if rank == 0 { Part::Operand(base) } else { Part::Whole(base, rank) });
        node.text("[");
        match index.items.is_empty() && given > 1 {
            true => node.spell_out(self.with_items(index, given)?),
            false if given == 1 && index.items.len() == 1 => {
                node.parts.extend(index.items.into_iter().map(Part::Operand))
            }
            false => node.spell_out(index),
        }
        node.text("]");
        Ok(self.apply(node, location)?.weak_if(is_weak))
    }

    /// A vector as the list of its components.
    pub(super) fn with_items(&mut self, vector: Term, len: usize) -> Result<Term> {
        let scalar = vector.ty.scalar().ok_or_else(|| refuse(&vector, "expected a list of indices".to_owned()))?;
        let vector = self.stored(vector)?;
        let items = (0..len).map(|index| vector.wrapped("", &format!("[{index}]"), Type::Scalar(scalar))).collect();
        Ok(Term { items, ..vector })
    }

    /// A list of numbers is a vector, and a list of such lists a matrix.
    pub(super) fn list(&mut self, items: Vec<Term>, location: &Location) -> Result<Term> {
        let literal = |term: &Term| match term.form {
            // An enum's literal is a name, which would be mistaken for a `String`.
            _ if term.ty.has_enum() => None,
            // A complex number's literal would be mistaken for a row.
            _ if matches!(item(&term.ty), Type::Complex(_)) => None,
            Form::Stored(slot)
                if self.is_constant(slot) && (term.is_weak || !term.has_scalar(|s| s != Scalar::Bool)) =>
            {
                self.value_of(slot).map(|value| value.to_literal()).filter(|_| term.remainders.is_empty())
            }
            _ => None,
        };
        if let Some(literals) = items.iter().map(literal).collect::<Option<Vec<_>>>().map(Literal::List)
            && literals.weak_base().is_some()
        {
            let term = self.weak_literal(&literals, location)?;
            return Ok(if term.is_single() { Term { items, ..term } } else { term });
        }
        let mut node = Node { parts: Vec::new(), keeps_weak_type: true };
        node.spell_out(Term { items: items.clone(), ..items[0].clone() });
        let fixed = self.apply(node, location)?;
        let term = match (item(&fixed.ty).as_scalar(), &axes(&fixed.ty).collect::<Vec<_>>()[..]) {
            (Some(scalar), &[len]) => fixed.wrapped("Vector::from_array(", ")", Type::Vector(scalar, len as u32)),
            (Some(scalar), &[rows, columns]) if fixed.is_single() => {
                self.convert(fixed.clone(), &Type::Matrix(scalar, rows as u32, columns as u32))?
            }
            _ => fixed.clone(),
        };
        Ok(Term { items, remainders: fixed.remainders, ..term.weak_if(fixed.is_weak) })
    }
}

fn leaves_complex_open(path: &ast::Path) -> bool {
    matches!(&path.segments[..], [.., owner, _] if &*owner.ident.name == "Complex" && owner.arguments.is_empty())
}

fn is_condition(parent: &Expr, child: &Expr) -> bool {
    match &parent.kind {
        ExprKind::If(condition, ..) => std::ptr::eq(&**condition, child),
        ExprKind::Match(_, arms) => !arms.iter().any(|arm| std::ptr::eq(&arm.body, child)),
        _ => false,
    }
}

fn is_temporary(expr: &Expr) -> bool {
    match &expr.kind {
        ExprKind::Field(base, _) | ExprKind::Index(base, _) => is_temporary(base),
        ExprKind::Tuple(_) => true,
        kind => matches!(kind, ExprKind::Call(..) | ExprKind::Method(..) | ExprKind::Struct { .. }) || is_block(expr),
    }
}

/// Whether a block is only `let`s, which may bind whole arrays, followed by a value.
fn is_only_lets(block: &Block) -> bool {
    let names_a_value = |statement: &Statement| match statement {
        Statement::Let { pattern, value: Some(value), .. } => {
            matches!(pattern.kind, PatternKind::Name { inner: None, .. }) && !matches!(value.kind, ExprKind::Closure(_))
        }
        _ => false,
    };
    block.items.is_empty() && block.tail.is_some() && block.statements.iter().all(names_a_value)
}

fn is_mutable(statement: &Statement) -> bool {
    matches!(statement, Statement::Let { pattern, .. } if matches!(pattern.kind, PatternKind::Name { mutable: true, .. }))
}

fn is_block(expr: &Expr) -> bool {
    matches!(expr.kind, ExprKind::Block(..) | ExprKind::If(..) | ExprKind::Match(..))
}

pub(super) fn kernel_rank(array: &Term) -> Result<u8> {
    match array.shape.rank() {
        rank @ ..=4 => Ok(rank as u8),
        rank => Err(invalid(format!("a kernel's arrays have at most 4 axes, and this has {rank}"), &array.location)),
    }
}

fn not_an_expression(location: &Location) -> Error {
    with_help(
        invalid("this cannot be part of an expression", location),
        "write it in a `fn` of the kernels, and call that",
    )
}
