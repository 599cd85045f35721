//! The functions over whole arrays.

use std::sync::Arc;

use weft_kernels::syntax::ast::{BinaryOp, Expr, ExprKind};
use weft_kernels::{Location, Scalar, Snippet, Type, nearest};

use super::builder::{Builder, Constancy, Home, at, invalid, with_help};
use super::convert::refuse;
use super::elementwise::{Node, Part};
use super::reduce::Reduction;
use super::term::{Form, I64, Shape, Term};
use super::walk::as_name;
use super::{Text, Value};
use crate::array::{check_reshape, check_update_slice, joined_shape, slice_shape, string_use};
use crate::error::Result;
use crate::routine::{HostOp, Step, Tree};

/// Each function's name, its number of arguments, and how it is written.
const FUNCTIONS: [(&str, usize, &str); 19] = [
    ("sum", 1, "sum(a, axis = k)"),
    ("mean", 1, "mean(a, axis = k)"),
    ("min", 1, "min(a, axis = k)"),
    ("max", 1, "max(a, axis = k)"),
    ("all", 1, "all(a, axis = k)"),
    ("any", 1, "any(a, axis = k)"),
    ("inner", 2, "inner(a, b, axis = k)"),
    ("join", 1, "join(strings, axis = k)"),
    ("slice", 3, "slice(a, [starts], [ends])"),
    ("update_slice", 3, "update_slice(a, b, [starts])"),
    ("reshape", 2, "reshape(a, [shape])"),
    ("gather", 2, "gather(a, indices)"),
    ("scan", 1, "scan(a)"),
    ("sort", 1, "sort(a)"),
    ("argsort", 1, "argsort(a)"),
    ("filter", 2, "filter(a, mask)"),
    ("concat", 2, "concat(a, b)"),
    ("as_string", 1, "as_string(a)"),
    ("initial", 1, "initial(expression)"),
];

/// Whether a call is to one of these, and not to a function of the kernels' with another number of arguments.
pub(super) fn is_whole_array_call(name: &str, arguments: &[Expr]) -> bool {
    let positional = arguments.iter().filter(|argument| !matches!(argument.kind, ExprKind::Assign(..))).count();
    FUNCTIONS.iter().any(|&(known, count, _)| known == name && count == positional)
}

impl Builder<'_> {
    pub(super) fn call(&mut self, name: &str, arguments: &[Expr], expr: &Expr, text: &Snippet) -> Result<Term> {
        let place = text.locate(expr.span.range());
        let (positional, axis) = match arguments.split_last() {
            Some((Expr { kind: ExprKind::Assign(None, key, value), .. }, rest)) => (rest, Some((key, value))),
            _ => (arguments, None),
        };
        let function = FUNCTIONS.iter().find(|(known, ..)| *known == name);
        let is_whole = function.is_some_and(|(_, count, _)| *count == positional.len());
        if let Some((key, _)) = axis {
            let takes_axis = is_whole && function.is_some_and(|(.., usage)| usage.contains("axis"));
            if !takes_axis || as_name(key) != Some("axis") {
                let error = invalid(format!("`{name}` takes no `{}` here", &text.text[key.span.range()]), &place);
                return Err(function
                    .into_iter()
                    .fold(error, |error, (.., usage)| with_help(error, format!("write `{usage}`"))));
            }
        }
        if is_whole && name == "initial" {
            return self.initial(&positional[0], text, &place);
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
            && self.scope.compiler.program.defines(name)
            && let Ok(term) = self.operation_on(expr, terms.clone(), text)
        {
            return Ok(term);
        }
        let axis = axis.map(|(_, value)| self.expr(value, text)).transpose()?;
        self.call_whole(name, terms, axis, &place)
    }

    /// A function of the kernels', or a method written as a function, like `abs(a)`.
    fn call_elementwise(&mut self, name: &str, terms: Vec<Term>, expr: &Expr, text: &Snippet) -> Result<Term> {
        let place = text.locate(expr.span.range());
        let mut method = Node { parts: Vec::new(), keeps_plain: true };
        for (index, term) in terms.iter().enumerate() {
            method.parts.push(Part::Operand(term.clone()));
            method.text(&if index == 0 { format!(".{name}(") } else { ", ".to_owned() });
        }
        method.text(")");
        let is_defined = self.scope.compiler.program.defines(name);
        if !is_defined
            && !terms.is_empty()
            && let Ok(term) = self.apply(method, &place)
        {
            return Ok(term);
        }
        self.operation_on(expr, terms, text).map_err(|error| {
            match nearest(name, FUNCTIONS.map(|(known, ..)| known)).filter(|_| !is_defined) {
                Some(near) => with_help(error, format!("did you mean `{near}`?")),
                None => error,
            }
        })
    }

    fn call_whole(&mut self, name: &str, mut terms: Vec<Term>, axis: Option<Term>, place: &Location) -> Result<Term> {
        // Beside an array of vectors, a list is one vector.
        if !matches!(name, "inner" | "concat") || terms.iter().all(Term::is_single) {
            terms[0] = self.spread_list(terms[0].clone())?;
        }
        let rank = terms.iter().map(|term| term.shape.rank()).max().unwrap_or(0);
        let axis = axis.map(|axis| self.axis(axis, rank)).transpose()?;
        if let Some(reduction) = Reduction::named(name) {
            return self.reduce(reduction, terms, axis, place);
        }
        let mut terms = terms.into_iter();
        let mut next = || terms.next().expect("the number of arguments has been checked");
        let array = next();
        if name == "concat" {
            return self.concat(array, next(), place).map_err(|error| at(error, place));
        }
        let plain = array.plain && name != "argsort";
        let term = match name {
            "slice" => self.slice(array, next(), next(), place),
            "update_slice" => self.update_slice(array, next(), next(), place),
            "reshape" => self.reshape(array, next(), place),
            "gather" => self.gather(array, next(), place),
            "scan" => self.scan(array, place),
            "sort" | "argsort" => self.sort(name, array, place),
            "filter" => self.filter(array, next(), place),
            "join" => self.join(array, axis, place),
            _ => {
                let inputs = vec![self.store(&array)?];
                self.host(HostOp::AsString, inputs, Type::String, array.shape, place)
            }
        };
        Ok(term.map_err(|error| at(error, place))?.plain_if(plain))
    }

    fn axis(&mut self, axis: Term, rank: usize) -> Result<usize> {
        let place = axis.place.clone();
        match self.constant_count(axis, "an axis")? {
            axis if axis < rank => Ok(axis),
            axis => Err(with_help(
                invalid(format!("there is no axis {axis} in an array of rank {rank}"), &place),
                "axes are counted from 0",
            )),
        }
    }

    /// `a.len()` or `a.dim(axis)`.
    pub(super) fn dim(&mut self, array: Term, axis: Option<Term>, place: &Location) -> Result<Term> {
        let array = self.spread_list(array)?;
        let axis = axis.map(|axis| self.axis(axis, array.shape.rank())).transpose()?;
        self.length(&array, axis, place)
    }

    pub(super) fn length(&mut self, array: &Term, axis: Option<usize>, place: &Location) -> Result<Term> {
        match &array.shape {
            Shape::Known(dims) => self.plain_integer(Tree::new(dims, axis).len, place),
            Shape::Varying(_) => {
                let inputs = vec![self.shape_source(array)?];
                Ok(self.host(HostOp::Dim(axis), inputs, I64, Shape::SINGLE, place)?.plain_if(true))
            }
        }
    }

    /// A list with one integer for each axis of `array`, and its value if that is constant.
    fn corner(&mut self, array: &Term, list: Term) -> Result<(usize, Option<Vec<usize>>)> {
        let place = list.place.clone();
        let (slot, count) = self.store_counts(list)?;
        if count != array.shape.rank() {
            let message = format!("expected one index for each axis of {}, found {count}", array.summary());
            return Err(invalid(message, &place));
        }
        Ok((slot, self.constant_counts(slot, &place)?))
    }

    fn slice(&mut self, array: Term, starts: Term, ends: Term, place: &Location) -> Result<Term> {
        let ((starts, first), (ends, last)) = (self.corner(&array, starts)?, self.corner(&array, ends)?);
        let shape = match (array.shape.known(), first, last) {
            (Some(dims), Some(first), Some(last)) => Shape::Known(slice_shape(dims, &first, &last)?),
            _ => Shape::Varying(array.shape.rank()),
        };
        let inputs = vec![self.store(&array)?, starts, ends];
        self.host(HostOp::Slice, inputs, array.ty, shape, place)
    }

    fn update_slice(&mut self, array: Term, patch: Term, starts: Term, place: &Location) -> Result<Term> {
        let (patch, (starts, first)) = (self.convert(patch, &array.ty)?, self.corner(&array, starts)?);
        if let (Some(dims), Some(patch)) = (array.shape.known(), patch.shape.known()) {
            check_update_slice(dims, patch, &first.unwrap_or_else(|| vec![0; dims.len()]))?;
        }
        let inputs = vec![self.store(&array)?, self.store(&patch)?, starts];
        self.host(HostOp::UpdateSlice, inputs, array.ty, array.shape, place)
    }

    fn reshape(&mut self, array: Term, shape: Term, place: &Location) -> Result<Term> {
        let array = self.whole_term(array, place)?;
        let (counts, rank) = self.store_counts(shape)?;
        let dims = self.constant_counts(counts, place)?;
        if let (Some(from), Some(to)) = (array.shape.known(), &dims) {
            check_reshape(from, to)?;
            if array.ty != Type::String && !from.is_empty() && !to.is_empty() {
                // A formula goes by row-major position, so nothing need move.
                let form = Form::Formula(array.pieces(), array.depth() + 1);
                return Ok(Term::new(array.ty, Shape::Known(to.clone()), form, place));
            }
        }
        let inputs = vec![self.store(&array)?, counts];
        self.host(HostOp::Reshape, inputs, array.ty, dims.map_or(Shape::Varying(rank), Shape::Known), place)
    }

    pub(super) fn gather(&mut self, array: Term, indices: Term, place: &Location) -> Result<Term> {
        let indices = self.spread_list(indices)?;
        if !indices.ty.as_scalar().is_some_and(Scalar::is_integer) {
            return Err(refuse(&indices, format!("indices must be integers, and this is {}", indices.summary())));
        }
        if array.ty == Type::String {
            let inputs = vec![self.store(&array)?, self.store(&indices)?];
            return self.host(HostOp::Gather, inputs, Type::String, indices.shape, place);
        }
        let indices = if indices.plain { self.convert(indices, &Type::I32)? } else { indices };
        let mut node = Node::between(&["[", "]"], [indices]);
        node.parts.insert(0, Part::Whole(array, 1));
        self.apply(node, place)
    }

    fn join(&mut self, strings: Term, axis: Option<usize>, place: &Location) -> Result<Term> {
        if strings.ty != Type::String {
            return Err(string_use(format!("`join` takes a `String` array, and this is {}", strings.summary())));
        }
        let shape = match (&strings.shape, axis) {
            (Shape::Known(dims), _) => Shape::Known(joined_shape(dims, axis)?),
            (Shape::Varying(rank @ 2..), Some(_)) => Shape::Varying(rank - 1),
            _ => Shape::SINGLE,
        };
        let inputs = vec![self.store(&strings)?];
        self.host(HostOp::Join(axis), inputs, Type::String, shape, place)
    }

    pub(super) fn compare_strings(&mut self, op: BinaryOp, left: Term, right: Term, place: &Location) -> Result<Term> {
        if left.ty != right.ty {
            return Err(at(string_use(format!("cannot compare `{}` with `{}`", left.ty, right.ty)), place));
        }
        let inputs = vec![self.store(&left)?, self.store(&right)?];
        if !left.is_single() && !right.is_single() {
            match left.shape.known().zip(right.shape.known()) {
                Some((left, right)) if left == right => {}
                Some((left, right)) => return Err(invalid(format!("the shapes {left:?} and {right:?} differ"), place)),
                None => self.steps.push(Step::SameShape { arrays: inputs.clone(), place: place.clone() }),
            }
        }
        let shape = if left.is_single() { right.shape } else { left.shape };
        self.host(HostOp::Compare(op), inputs, Type::BOOL, shape, place)
    }

    /// The value that the simulation recorded after its setup, or a stand-in of the same type until it has.
    fn initial(&mut self, inner: &Expr, text: &Snippet, place: &Location) -> Result<Term> {
        if self.inside_initial {
            return self.expr(inner, text);
        }
        let Some(initials) = self.scope.initials else {
            return Err(invalid("`initial(..)` has no value until the setup has run", place));
        };
        let locals = std::mem::take(&mut self.locals);
        self.inside_initial = true;
        let lowered = self.apart(|builder| builder.expr(inner, text));
        (self.locals, self.inside_initial) = (locals, false);
        let (term, _) = lowered?;

        let source = &text.text[inner.span.range()];
        let key = (source.to_owned(), self.entity);
        let (slot, ty, shape) = match initials.get(&key) {
            Some(buffer) => {
                let slot = self.add_slot(Home::Initial(Arc::clone(buffer)), Constancy::Varies);
                (slot, buffer.ty().clone(), Shape::Known(buffer.whole_shape().to_vec()))
            }
            None => {
                let mut value = Value::from(Text(Snippet::new(source, text.locate(inner.span.range()))));
                value.entity = self.entity.map(|entity| self.scope.names.entities[entity].clone());
                self.missing_initials.push((key, value));
                let stand_in = self.temporary_in(&term.ty, &term.shape, self.slab_of(&term), place)?;
                self.stand_ins.push(stand_in);
                (stand_in, term.ty, term.shape)
            }
        };
        Ok(Term::new(ty, shape, Form::Stored(slot), place).plain_if(term.plain))
    }
}
