//! Lowers calls of the whole-array functions, such as `sum` and `reshape`.

use std::sync::Arc;

use weft_kernels::syntax::ast::{BinaryOp, Expr, ExprKind, Path};
use weft_kernels::{Location, Scalar, Snippet, Type, nearest};

use super::builder::{Builder, at, invalid, with_help};
use super::convert::refuse;
use super::reduce::Reduction;
use super::term::{Form, Node, Part, Term};
use super::text::Text;
use super::value::Value;
use super::walk::as_name;
use crate::array::{check_reshape, string_use};
use crate::error::Result;
use crate::ops::{self, Tree};
use crate::program::{I64, Shape, SlotInfo, Storage};

/// A function's name, its number of arguments, and how it is written.
type Signature = (&'static str, usize, &'static str);

/// The functions that become launches, or choose between operations. The others are in `ops::FUNCTIONS`.
const LOWERED: [Signature; 11] = [
    ("sum", 1, "sum(a, axis = k)"),
    ("mean", 1, "mean(a, axis = k)"),
    ("min", 1, "min(a, axis = k)"),
    ("max", 1, "max(a, axis = k)"),
    ("all", 1, "all(a, axis = k)"),
    ("any", 1, "any(a, axis = k)"),
    ("inner", 2, "inner(a, b, axis = k)"),
    ("reshape", 2, "reshape(a, [shape])"),
    ("gather", 2, "gather(a, indices)"),
    ("concat", 2, "concat(a, b)"),
    ("initial", 1, "initial(expression)"),
];

/// More such functions, which a user's function of the same name overrides.
const OVERRIDABLE: [Signature; 13] = [
    ("argmin", 1, "argmin(a, axis = k)"),
    ("argmax", 1, "argmax(a, axis = k)"),
    ("select", 3, "select(mask, a, b)"),
    ("zeros_like", 1, "zeros_like(a)"),
    ("full", 2, "full([shape], value)"),
    ("arange", 1, "arange(n)"),
    ("fft", 1, "fft(a, axis = k)"),
    ("ifft", 1, "ifft(a, axis = k)"),
    ("rfft", 1, "rfft(a, axis = k)"),
    ("irfft", 2, "irfft(a, n, axis = k)"),
    ("matmul", 2, "matmul(a, b)"),
    ("transpose", 1, "transpose(a)"),
    ("diagonal", 1, "diagonal(a)"),
];

/// The `ops::FUNCTIONS` that a user's function overrides.
const OVERRIDABLE_OPERATIONS: [&str; 1] = ["boundary_faces"];

fn signatures() -> impl Iterator<Item = Signature> {
    let operations = ops::FUNCTIONS.map(|function| (function.name, function.parameters.len(), function.usage));
    LOWERED.into_iter().chain(operations).chain(OVERRIDABLE)
}

/// Whether a built-in function is overridden by a user's function of the same name, and by any method of that name that
/// applies to the elements.
fn gives_way(function: &Signature) -> bool {
    OVERRIDABLE.contains(function) || OVERRIDABLE_OPERATIONS.contains(&function.0)
}

impl Builder<'_> {
    fn signature(&self, name: &str) -> Option<Signature> {
        let is_overridden =
            |found: &Signature| gives_way(found) && self.scope.compiler.program.user_defines(self.namespace(), name);
        signatures().find(|found| found.0 == name).filter(|found| !is_overridden(found))
    }

    /// Whether a call in a scene is to a user's method, written as a function, and not to a built-in of that name.
    pub(super) fn calls_users_method(&self, path: &Path, arguments: &[Expr]) -> bool {
        let program = &self.scope.compiler.program;
        let is_value = |argument: &Expr| !matches!(argument.kind, ExprKind::Closure(_) | ExprKind::Assign(..));
        // `solve` looks at its arguments, and chooses for itself.
        path.as_ident().map(|ident| &*ident.name).filter(|&name| name != "solve").is_some_and(|name| {
            self.evaluation.sees_scene()
                && arguments.iter().all(is_value)
                && program.has_user_method(name, arguments.len())
                && !program.user_defines(self.namespace(), name)
        })
    }

    /// Whether a call is to a whole-array function, and not to a kernel-language function with another number of
    /// arguments.
    pub(super) fn is_whole_array_call(&self, name: &str, arguments: &[Expr]) -> bool {
        let positional = arguments.iter().filter(|argument| !matches!(argument.kind, ExprKind::Assign(..))).count();
        self.signature(name).is_some_and(|(_, count, _)| count == positional)
    }

    pub(super) fn call(&mut self, name: &str, arguments: &[Expr], expr: &Expr, text: &Snippet) -> Result<Term> {
        let location = text.locate(expr.span.range());
        let (positional, axis) = match arguments.split_last() {
            Some((Expr { kind: ExprKind::Assign(None, key, value), .. }, rest)) => (rest, Some((key, value))),
            _ => (arguments, None),
        };
        let function = self.signature(name);
        let is_whole = function.is_some_and(|(_, count, _)| count == positional.len());
        if let Some((key, _)) = axis {
            let takes_axis = is_whole && function.is_some_and(|(.., usage)| usage.contains("axis"));
            if !takes_axis || as_name(key) != Some("axis") {
                let error = invalid(format!("`{name}` takes no `{}` here", &text.text[key.span.range()]), &location);
                return Err(function
                    .into_iter()
                    .fold(error, |error, (.., usage)| with_help(error, format!("write `{usage}`"))));
            }
        }
        if is_whole && name == "initial" {
            return self.initial(&positional[0], text, &location);
        }
        if is_whole && name == "select" {
            return self.guarding(|builder| builder.select(expr, positional, text));
        }
        let terms: Vec<Term> = positional.iter().map(|argument| self.expr(argument, text)).collect::<Result<_>>()?;
        if !is_whole {
            return self.call_elementwise(name, terms, expr, text).map_err(|error| match function {
                Some((.., usage)) => with_help(error, format!("over a whole array, write `{usage}`")),
                None => error,
            });
        }
        if axis.is_none()
            && terms.iter().all(|term| term.is_single() && !term.is_list())
            && self.scope.compiler.program.defines(self.namespace(), name)
            && let Ok(term) = self.operation_on(expr, terms.clone(), text)
        {
            return Ok(term);
        }
        if axis.is_none()
            && function.is_some_and(|found| gives_way(&found))
            && self.scope.compiler.program.has_method(name)
            && let Ok(term) = self.call_elementwise(name, terms.clone(), expr, text)
        {
            return Ok(term);
        }
        let axis = axis.map(|(_, value)| self.expr(value, text)).transpose()?;
        self.call_whole(name, terms, axis, &location)
    }

    /// Calls a kernel-language function on each element, or a method written as a function, like `abs(a)`.
    pub(super) fn call_elementwise(
        &mut self,
        name: &str,
        terms: Vec<Term>,
        expr: &Expr,
        text: &Snippet,
    ) -> Result<Term> {
        let location = text.locate(expr.span.range());
        let mut method = Node { parts: Vec::new(), keeps_weak_type: true };
        for (index, term) in terms.iter().enumerate() {
            method.parts.push(Part::Operand(term.clone()));
            method.text(&if index == 0 { format!(".{name}(") } else { ", ".to_owned() });
        }
        method.text(")");
        let program = &self.scope.compiler.program;
        let is_defined = program.defines(self.namespace(), name);
        let is_users = program.user_defines(self.namespace(), name);
        if !is_users
            && (!is_defined || program.has_user_method(name, terms.len()))
            && !terms.is_empty()
            && let Ok(term) = self.apply(method, &location)
        {
            return Ok(term);
        }
        self.operation_on(expr, terms, text).map_err(|error| {
            match nearest(name, signatures().map(|(known, ..)| known)).filter(|_| !is_defined) {
                Some(near) => with_help(error, format!("did you mean `{near}`?")),
                None => error,
            }
        })
    }

    pub(super) fn call_whole(
        &mut self,
        name: &str,
        mut terms: Vec<Term>,
        axis: Option<Term>,
        location: &Location,
    ) -> Result<Term> {
        match name {
            "zeros_like" => return self.zeros_like(terms.remove(0), location),
            "full" => return self.full(terms.remove(0), terms.remove(0), location),
            "arange" => return self.arange(terms.remove(0), location),
            _ => {}
        }
        // Beside an array of vectors, a list is one vector.
        if !matches!(name, "inner" | "concat") || terms.iter().all(Term::is_single) {
            terms[0] = self.spread_list(terms[0].clone())?;
        }
        let rank = terms.iter().map(|term| term.shape.rank()).max().unwrap_or(0);
        let axis = axis.map(|axis| self.axis(axis, rank)).transpose()?;
        if let Some(reduction) = Reduction::named(name) {
            return self.reduce(reduction, terms, axis, location);
        }
        if let Some(function) = ops::FUNCTIONS.iter().find(|function| function.name == name) {
            return self.call_operation(function, terms, axis, location).map_err(|error| at(error, location));
        }
        let array = terms.remove(0);
        let is_weak = array.is_weak;
        let term = match name {
            "fft" | "ifft" | "rfft" | "irfft" => self.fourier(name, array, terms.pop(), axis, location),
            "matmul" => self.matmul(array, terms.remove(0), location),
            "transpose" | "diagonal" => self.rearranged(name, array, location),
            "argmin" => self.position_of_extreme(Reduction::Min, array, axis, location),
            "argmax" => self.position_of_extreme(Reduction::Max, array, axis, location),
            "concat" => self.concat(array, terms.remove(0), location),
            "reshape" => self.reshape(array, terms.remove(0), location).map(|term| term.weak_if(is_weak)),
            _ => self.gather(array, terms.remove(0), location).map(|term| term.weak_if(is_weak)),
        };
        term.map_err(|error| at(error, location))
    }

    fn axis(&mut self, axis: Term, rank: usize) -> Result<usize> {
        let location = axis.location.clone();
        match self.constant_count(axis, "an axis")? {
            axis if axis < rank => Ok(axis),
            axis => Err(with_help(
                invalid(format!("there is no axis {axis} in an array of rank {rank}"), &location),
                "axes are counted from 0",
            )),
        }
    }

    /// `a.len()` or `a.dim(axis)`.
    pub(super) fn dim(&mut self, array: Term, axis: Option<Term>, location: &Location) -> Result<Term> {
        let array = self.spread_list(array)?;
        let axis = axis.map(|axis| self.axis(axis, array.shape.rank())).transpose()?;
        self.length(&array, axis, location)
    }

    pub(super) fn length(&mut self, array: &Term, axis: Option<usize>, location: &Location) -> Result<Term> {
        match &array.shape {
            Shape::Known(dims) => self.weak_integer(Tree::new(dims, axis).len, location),
            Shape::Varying(_) => {
                let inputs = vec![self.shape_source(array)?];
                Ok(self.result_of(ops::Length(axis), inputs, &I64, &Shape::SINGLE, location)?.weak_if(true))
            }
        }
    }

    fn reshape(&mut self, array: Term, shape: Term, location: &Location) -> Result<Term> {
        let array = self.whole_term(array, location)?;
        let (counts, rank) = self.store_counts(shape)?;
        let dims = self.constant_counts(counts, location)?;
        if let (Some(from), Some(to)) = (array.shape.known(), &dims) {
            check_reshape(from, to)?;
            if array.ty != Type::String && !from.is_empty() && !to.is_empty() {
                // A formula is indexed by row-major position, so no data needs to move.
                let form = Form::Formula(array.pieces(), array.depth() + 1);
                return Ok(Term::new(array.ty, Shape::Known(to.clone()), form, location));
            }
        }
        let inputs = vec![self.store(&array)?, counts];
        self.result_of(ops::Reshape, inputs, &array.ty, &dims.map_or(Shape::Varying(rank), Shape::Known), location)
    }

    pub fn gather(&mut self, array: Term, indices: Term, location: &Location) -> Result<Term> {
        let indices = self.spread_list(indices)?;
        if !indices.ty.as_scalar().is_some_and(Scalar::is_integer) {
            return Err(refuse(&indices, format!("indices must be integers, and this is {}", indices.summary())));
        }
        if array.ty == Type::String {
            let inputs = vec![self.store(&array)?, self.store(&indices)?];
            return self.result_of(ops::Gather, inputs, &Type::String, &indices.shape, location);
        }
        let indices = if indices.is_weak { self.convert(indices, &Type::I32)? } else { indices };
        let mut node = Node::between(&["[", "]"], [indices]);
        node.parts.insert(0, Part::Whole(array, 1));
        self.apply(node, location)
    }

    pub(super) fn compare_strings(
        &mut self,
        op: BinaryOp,
        left: Term,
        right: Term,
        location: &Location,
    ) -> Result<Term> {
        if left.ty != right.ty {
            return Err(at(string_use(format!("cannot compare `{}` with `{}`", left.ty, right.ty)), location));
        }
        let inputs = vec![self.store(&left)?, self.store(&right)?];
        if !left.is_single() && !right.is_single() {
            match left.shape.known().zip(right.shape.known()) {
                Some((left, right)) if left == right => {}
                Some((left, right)) => {
                    return Err(invalid(format!("the shapes {left:?} and {right:?} differ"), location));
                }
                None => self.require_same_shape(inputs.clone(), location),
            }
        }
        let shape = if left.is_single() { right.shape } else { left.shape };
        self.result_of(ops::CompareStrings(op), inputs, &Type::BOOL, &shape, location)
    }

    /// The value that the simulation recorded after its setup, or a placeholder of the same type until it has.
    fn initial(&mut self, inner: &Expr, text: &Snippet, location: &Location) -> Result<Term> {
        if self.inside_initial {
            return self.expr(inner, text);
        }
        let Some(initials) = self.scope.initials else {
            return Err(invalid("`initial(..)` has no value until the setup has run", location));
        };
        let locals = std::mem::take(&mut self.locals);
        self.inside_initial = true;
        let lowered = self.capture_code(|builder| builder.expr(inner, text));
        (self.locals, self.inside_initial) = (locals, false);
        let (term, _) = lowered?;

        let source = &text.text[inner.span.range()];
        let key = (source.to_owned(), self.entity);
        let (slot, ty, shape) = match initials.get(&key) {
            Some(buffer) => {
                let slot = self.add_slot(SlotInfo::like(buffer, Storage::Initial(Arc::clone(buffer))));
                (slot, buffer.ty().clone(), Shape::Known(buffer.whole_shape().to_vec()))
            }
            None => {
                let mut value = Value::from(Text(Snippet::new(source, text.locate(inner.span.range()))));
                value.entity = self.entity.map(|entity| self.scope.names.entities[entity].clone());
                self.missing_initials.push((key, value));
                let stand_in = self.temporary_in(&term.ty, &term.shape, self.slab_of(&term), location)?;
                self.stand_ins.push(stand_in);
                (stand_in, term.ty, term.shape)
            }
        };
        Ok(Term::new(ty, shape, Form::Stored(slot), location).weak_if(term.is_weak))
    }
}
