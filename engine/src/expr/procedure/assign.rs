//! Assignments to variables, elements and fields, and `swap`.

use weft_kernels::syntax::ast::{BinaryOp, Expr, ExprKind};
use weft_kernels::{Location, Scalar, Type};

use super::tuple::part_count;
use super::variable::field_text;
use crate::array::axes;
use crate::device::{Launch, Role};
use crate::error::{Error, Result};
use crate::expr::builder::{Builder, invalid, with_help};
use crate::expr::evaluation::object::{Flow, Hold, Object, Operand, Place, Projection};
use crate::expr::generate::Signature;
use crate::expr::lower::kernel_rank;
use crate::expr::term::{Node, Part, Piece, Term};
use crate::program::{Extent, Kind};

impl Builder<'_> {
    pub(super) fn assignment(
        &mut self,
        op: Option<BinaryOp>,
        target: &Expr,
        value: &Expr,
        location: &Location,
    ) -> Flow<()> {
        let value = self.value(value)?;
        let position = self.code.len();
        let Some(op) = op else { return self.destructure(target, value) };
        let target = self.assigned(target)?;
        let value = self.as_before(value, position)?;
        let place = match target {
            Object::Place(place) if part_count(&value).is_none() => place,
            _ => {
                let operands = vec![self.read(target.clone())?, value];
                let result = self.part_by_part(&["", op.symbol(), ""], operands, location)?;
                return Ok(self.write_object(&target, result, location)?);
            }
        };
        let operands = [self.read_place(&place)?, self.term(value, location)?];
        let keeps_shape = !operands[0].is_single();
        let term = self.apply(Node::between(&["", &format!(" {} ", op.symbol()), ""], operands), location)?;
        Ok(self.write_place(&Place { hold: if keeps_shape { Hold::Lent } else { place.hold }, ..place }, term)?)
    }

    fn destructure(&mut self, target: &Expr, value: Object) -> Flow<()> {
        let location = self.evaluation.locate(target.span);
        match &target.kind {
            ExprKind::Discard => Ok(self.discard(value)?),
            ExprKind::Tuple(targets) => {
                let value = self.snapshot(value)?;
                let parts = self.tuple_parts(value, Some(targets.len()), &location)?;
                targets.iter().zip(parts).try_for_each(|(target, part)| self.destructure(target, part))
            }
            _ => {
                let position = self.code.len();
                let target = self.assigned(target)?;
                let value = self.as_before(value, position)?;
                Ok(self.write_object(&target, value, &location)?)
            }
        }
    }

    /// Assigns a place, or a tuple of them.
    pub(super) fn write_object(&mut self, target: &Object, value: Object, location: &Location) -> Result<()> {
        match target {
            Object::Place(place) => {
                let mut value = value;
                if matches!(value, Object::Tuple(_))
                    && let Ok((old, _)) = self.capture_code(|builder| builder.read_place(place))
                    && old.is_single()
                {
                    value = self.coerce(value, &old.ty, location)?;
                }
                self.term(value, location).and_then(|term| self.write_place(place, term))
            }
            Object::Tuple(targets) => {
                let value = self.snapshot(value)?;
                let parts = self.tuple_parts(value, Some(targets.len()), location)?;
                targets.iter().zip(parts).try_for_each(|(target, part)| self.write_object(target, part, location))
            }
            Object::Sparse(_) => self.write_sparse(target, value, location),
            other => Err(self.cannot_write(other, location)),
        }
    }

    pub(super) fn write_place(&mut self, place: &Place, term: Term) -> Result<()> {
        if place.path.is_empty() {
            return self.write_variable(place.variable, term, place.hold);
        }
        for projection in &place.path {
            if let Projection::Index(index) = projection
                && !index.is_single()
            {
                let error =
                    invalid(format!("an assignment takes one index, and this is {}", index.summary()), &index.location);
                return Err(with_help(
                    error,
                    "under a mask, assign `select(mask, new, old)`. To scatter, launch a kernel",
                ));
            }
        }
        let storage = self.storage_of(place)?;
        let (part, _) = self.capture_code(|builder| builder.read_place(place))?;
        if !term.is_weak {
            self.evaluation.learn_type(&storage, term.ty.scalar());
        } else if !storage.is_weak {
            self.evaluation.learn_type(&term, part.ty.scalar());
        }
        let term = self.convert(term, &part.ty)?;
        let index = place.path.iter().position(|projection| matches!(projection, Projection::Index(_)));
        match index.filter(|_| !storage.is_single()) {
            Some(position) => self.write_element(&storage, place, position, term),
            None => {
                let whole = self.read_place(&Place { path: Vec::new(), ..place.clone() })?;
                let mut node = Node::between(&["{ let mut _whole = ", "; _whole"], [Term { is_weak: false, ..whole }]);
                for projection in &place.path {
                    self.spell_projection(&mut node, projection)?;
                }
                node.text(" = ");
                node.parts.push(Part::Operand(term));
                node.text("; _whole }");
                let updated = self.apply(node, &place.location)?;
                self.write_variable(place.variable, Term { is_weak: storage.is_weak, ..updated }, Hold::Lent)
            }
        }
    }

    /// Sets one element, or a part of one, with a kernel of one thread. The projection at `position` is the element's
    /// index.
    fn write_element(&mut self, array: &Term, place: &Place, position: usize, value: Term) -> Result<()> {
        let mut node = Node::default();
        // `v.x[i]` is `v[i].x`.
        self.spell_projection(&mut node, &place.path[position])?;
        for projection in place.path[..position].iter().chain(&place.path[position + 1..]) {
            self.spell_projection(&mut node, projection)?;
        }
        node.text(" = ");
        node.parts.push(Part::Operand(self.single(value)?));
        let mut pieces = Vec::new();
        for part in node.parts {
            pieces.push(match part {
                Part::Text(text) => Piece::Text(text),
                Part::Operand(term) | Part::Condition(term) | Part::Whole(term, _) => Piece::Single(self.store(&term)?),
            });
        }
        let output = self.store(array)?;
        let mut signature = Signature::new(self, output, kernel_rank(array)?);
        let name = signature.name_output(self);
        let (_, texts) = signature.render(self, &[pieces]);
        let launch = signature.finish(self, "assignment", &format!("{name}{};", texts[0]), false, &place.location)?;
        // Unlike a formula's kernel, it leaves the other elements as they are.
        self.launch(Launch { role: Role::Kernel, ..launch }, Extent::Fixed(vec![1]), None, &place.location)
    }

    fn spell_projection(&mut self, node: &mut Node, projection: &Projection) -> Result<()> {
        let index = match projection {
            Projection::Field(name) => {
                node.text(&format!(".{}", field_text(name)));
                return Ok(());
            }
            Projection::Index(index) => index.clone(),
        };
        let len = axes(&index.ty).next();
        let indices = match len {
            None => vec![index],
            Some(len) if index.items.is_empty() => {
                let is_weak = index.is_weak;
                self.with_items(index, len)?.items.into_iter().map(|item| item.weak_if(is_weak)).collect()
            }
            Some(_) => index.items,
        };
        let is_list = indices.len() > 1;
        node.text(if is_list { "[[" } else { "[" });
        for (position, index) in indices.into_iter().enumerate() {
            let is_narrowed = (index.is_weak || is_list) && index.has_scalar(Scalar::is_integer);
            node.text(if position > 0 { ", " } else { "" });
            node.parts.push(Part::Operand(if is_narrowed { self.convert(index, &Type::I32)? } else { index }));
        }
        node.text(if is_list { "]]" } else { "]" });
        Ok(())
    }

    pub(super) fn swap_places(&mut self, operands: Vec<Operand>, location: &Location) -> Result<()> {
        let Ok(operands) = <[Operand; 2]>::try_from(operands) else {
            return Err(with_help(invalid("`swap` takes two arguments", location), "write `swap(a, b)`"));
        };
        if operands.iter().any(|operand| operand.value.is_sparse()) {
            let [first, second] = operands.map(|operand| operand.unread);
            let values = self.computed(second.clone(), location).map(Object::from)?;
            let values = Object::Tuple(vec![values, self.computed(first.clone(), location)?.into()]);
            return self.write_object(&Object::Tuple(vec![first, second]), values, location);
        }
        let [first, second] = operands.map(|operand| {
            operand.place().cloned().ok_or_else(|| self.cannot_write(&operand.value, &operand.location))
        });
        let first = self.fixed_place(first?)?;
        let second = self.fixed_place(second?)?;
        let is_whole = first.path.is_empty() && second.path.is_empty();
        if is_whole && first.variable == second.variable {
            return Err(invalid(format!("cannot swap `{}` with itself", first.location.text()), location));
        }
        let values = [self.read_place(&first)?, self.read_place(&second)?];
        let [one, other] = &values;
        if one.shape.rank() != other.shape.rank() || one.ty != other.ty && !one.is_weak && !other.is_weak {
            let error = invalid(format!("cannot swap {} with {}", one.summary(), other.summary()), location);
            return Err(with_help(error, "both must have one type and one number of axes"));
        }
        if is_whole && !one.is_single() {
            let slots = [self.store(one)?, self.store(other)?];
            let are_owned = first.hold == Hold::Owned && second.hold == Hold::Owned;
            if one.is_weak == other.is_weak && self.slots[slots[0]].is_interchangeable_with(&self.slots[slots[1]]) {
                if one.shape.known().is_none() && !are_owned {
                    self.require_same_shape(slots.to_vec(), location);
                }
                self.emit(Kind::Swap(slots[0], slots[1]), location);
                return Ok(());
            }
        }
        let [one, other] = values;
        let one = self.snapshot_term(one)?;
        let other = self.snapshot_term(other)?;
        self.write_place(&first, other)?;
        self.write_place(&second, one)
    }

    /// The place with its indices evaluated now, so that later assignments do not change them.
    pub(super) fn fixed_place(&mut self, mut place: Place) -> Result<Place> {
        for projection in &mut place.path {
            if let Projection::Index(index) = projection {
                *index = self.snapshot_term(index.clone())?;
            }
        }
        Ok(place)
    }
}

pub(super) fn not_mutable(location: &Location) -> Error {
    with_help(
        invalid(format!("`{}` is written here, but is not mutable", location.text()), location),
        "only a `let mut` variable or a `&mut` parameter can change",
    )
}
