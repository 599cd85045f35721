//! `select`, `argmin` and `argmax`, in terms of `if` and of reductions.

use weft_kernels::syntax::ast::Expr;
use weft_kernels::{Location, Scalar, Snippet, Type};

use super::builder::{Builder, invalid};
use super::convert::refuse;
use super::reduce::Reduction;
use super::term::{Node, Part, Term};
use crate::error::Result;
use crate::ops::Tree;

impl Builder<'_> {
    /// `select(mask, a, b)` is `if mask { a } else { b }`. A mask of vectors chooses each component.
    pub(super) fn select(&mut self, call: &Expr, arguments: &[Expr], text: &Snippet) -> Result<Term> {
        let terms: Vec<Term> = arguments.iter().map(|argument| self.expr(argument, text)).collect::<Result<_>>()?;
        let mut node = Node::between(&["if "], []);
        node.parts.push(Part::Condition(terms[0].clone()));
        node.parts.extend(Node::between(&[" { ", " } else { ", " }"], terms[1..].iter().cloned()).parts);
        let location = text.locate(call.span.range());
        self.apply(node, &location)
            .or_else(|error| self.call_elementwise("select", terms, call, text).map_err(|_| error))
    }

    /// The first position of the least or greatest element, or of a NaN. It counts in row-major order, or along the
    /// axis.
    pub(super) fn position_of_extreme(
        &mut self,
        extreme: Reduction,
        array: Term,
        axis: Option<usize>,
        location: &Location,
    ) -> Result<Term> {
        if array.is_single() || array.ty.as_scalar().is_none() {
            let message =
                format!("only an array of scalars has a least or greatest element, and this is {}", array.summary());
            return Err(refuse(&array, message));
        }
        let is_mask = array.has_scalar(|scalar| scalar == Scalar::Bool);
        let array = self.stored(if is_mask { array.wrapped("", " as i32", Type::I32) } else { array })?;
        let array = Term { is_weak: false, recipe: None, ..array };
        let mut best = self.reduce(extreme, vec![array.clone()], axis, location)?;
        let mut positions = self.positions_in(&array)?;
        if let Some(axis) = axis.filter(|_| array.shape.rank() > 1) {
            let dims = array
                .shape
                .known()
                .ok_or_else(|| invalid("along an axis, this needs an array of fixed shape", location))?;
            let Tree { len, inner, .. } = Tree::new(dims, Some(axis));
            let [len, inner] = [len, inner].map(|count| count.max(1));
            let lane = format!(" / {} * {inner} + ", len * inner);
            let lanes = Node::between(&["", &lane, &format!(" % {inner}")], [positions.clone(), positions.clone()]);
            let lanes = self.apply(lanes, location)?;
            best = self.gather(best, lanes, location)?;
            positions = self.apply(Node::between(&["", &format!(" / {inner} % {len}")], [positions]), location)?;
        }
        let texts = ["if (", " == ", ") | (", " != ", ") { ", " } else { 2147483647 }"];
        let candidates = self
            .apply(Node::between(&texts, [array.clone(), best, array.clone(), array.clone(), positions]), location)?;
        self.reduce(Reduction::Min, vec![candidates], axis, location)
    }
}
