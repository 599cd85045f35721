//! Places, or lvalues: a variable or an array element, or a part of one.

use super::large::MOST_IN_REGISTERS;
use super::storage::{Place, Root};
use super::{Flow, Leaf, Lowerer};
use crate::check::tree::{Expr, Kind};
use crate::ir::{Binary, Compare, Format, Op, ParamId, Piece, Value};
use crate::types::{Offset, Scalar, Type};

impl Lowerer<'_> {
    /// An expression that is not a place is put in a temporary.
    pub(super) fn place(&mut self, expr: &Expr) -> Flow<Place> {
        self.place_for(expr, false)
    }

    /// Like `place`, for one that may be written. Only then is an entry of a sparse matrix a place.
    pub(super) fn written_place(&mut self, expr: &Expr) -> Flow<Place> {
        self.place_for(expr, true)
    }

    fn place_for(&mut self, expr: &Expr, is_written: bool) -> Flow<Place> {
        match &expr.kind {
            Kind::Local(id) => {
                let place = self.frame().locals[*id].clone();
                Ok(place.ok_or_else(|| self.error("this variable has no value here"))?)
            }
            Kind::Deref(reference) => match self.expr(reference)?[..] {
                [Leaf::Reference(index)] => Ok(self.references[index].clone()),
                [array @ Leaf::Array(_)] => Ok(self.in_slots(None, &[array], self.ty(expr))),
                _ => Err(self.chosen_at_run_time().into()),
            },
            Kind::Part(base, position) => Ok(self.place_for(base, is_written)?.part(*position)),
            Kind::Index(base, index) => {
                let base = self.place_for(base, is_written)?;
                let value = self.scalar(index)?;
                let is_computed = !matches!(index.kind, Kind::Literal(_)) && self.may_be_in_registers(&base);
                self.computed_indices += usize::from(is_computed && !self.frame().builtin);
                self.at(expr.span);
                Ok(self.index(base, value))
            }
            Kind::Entry(located) if is_written => self.written_entry(located),
            Kind::Element(array, indices) => {
                let array = self.array(array)?;
                let mut values = Vec::new();
                for index in indices {
                    values.extend(self.values(index)?);
                }
                self.at(expr.span);
                Ok(Place::new(Root::Element(array, self.element(array, &values)), self.ty(expr)))
            }
            _ => {
                let leaves = self.expr(expr)?;
                Ok(self.temporary(expr, &leaves)?)
            }
        }
    }

    /// Whether its scalars could be constants or registers, if every index into it were constant.
    pub(super) fn may_be_in_registers(&self, place: &Place) -> bool {
        match &place.root {
            Root::Slots(slots) => !slots.has_views,
            Root::Memory(_) => {
                place.root.locals().all(|id| self.locals.all[id.index()].len as usize <= MOST_IN_REGISTERS)
            }
            Root::Element(..) | Root::Argument(_) => false,
        }
    }

    pub(super) fn array(&mut self, expr: &Expr) -> Flow<ParamId> {
        match self.expr(expr)?[..] {
            [Leaf::Array(array)] => Ok(array),
            _ => Err(self.chosen_at_run_time().into()),
        }
    }

    pub(super) fn borrow(&mut self, expr: &Expr) -> Flow<Vec<Leaf>> {
        if matches!(self.ty(expr), Type::Array(..)) {
            return self.expr(expr);
        }
        let place = self.written_place(expr)?;
        self.references.push(place);
        Ok(vec![Leaf::Reference(self.references.len() - 1)])
    }

    /// Whether an integer of any type lies in `0..end`.
    pub(super) fn is_below(&mut self, index: Value, end: usize) -> Value {
        let ty = self.builder.ty(index);
        let wide = self.cast(index, if ty.size() == 8 { Scalar::U64 } else { Scalar::U32 });
        self.builder.compare_with(Compare::Lt, wide, end as i128)
    }

    /// `i as usize` indexes as `i` does, and needs no 64-bit arithmetic.
    fn without_widening(&self, index: Value) -> Value {
        match self.builder.definition(index) {
            Some(&Op::Cast(narrow)) if self.builder.ty(index).size() == 8 && self.builder.ty(narrow).is_integer() => {
                narrow
            }
            _ => index,
        }
    }

    pub(super) fn index(&mut self, place: Place, index: Value) -> Place {
        let (part, count) = place.ty.repeated_part().expect("the checker has seen that it can be indexed");
        let count = count as usize;
        let index = self.without_widening(index);
        let position = self.builder.bits(index).map(|bits| self.builder.ty(index).to_integer(bits));
        if let Some(position) = position.filter(|position| (0..count as i128).contains(position)) {
            return place.part(position as usize);
        }
        if self.loop_bounds.get(&index).is_some_and(|&last| last < count as i128) {
            return place.item(self.cast(index, Scalar::I32));
        }
        let is_inside = self.is_below(index, count);
        let after = Piece::Text(format!(" is out of bounds for `{}`", place.ty));
        self.check(is_inside, vec![Piece::Text("index ".into()), self.hole(index), after], vec![index]);
        if position.is_some() || count == 0 {
            let zeros = self.zeros(&part);
            return self.in_slots(None, &zeros, part);
        }
        place.item(self.cast(index, Scalar::I32))
    }

    pub(super) fn element(&mut self, array: ParamId, indices: &[Value]) -> Value {
        let indices: Vec<_> = indices.iter().map(|&index| self.without_widening(index)).collect();
        let types: Vec<_> = indices.iter().map(|&index| self.builder.ty(index)).collect();
        for &index in indices.iter().filter(|_| types.iter().any(|ty| ty.size() == 8)) {
            let is_small = self.is_below(index, 1 << 31);
            let dims = (0..types.len()).map(|axis| self.builder.pure(Op::Dim(array, axis as u8), Scalar::I32));
            let values = indices.iter().copied().chain(dims).collect();
            self.check(is_small, self.out_of_bounds(array, &types), values);
        }
        let shown: Vec<_> = types.iter().map(|&ty| if ty == Scalar::U32 { ty } else { Scalar::I32 }).collect();
        let message = self.message(self.out_of_bounds(array, &shown));
        let indices = indices.into_iter().map(|index| self.cast(index, Scalar::I32)).collect();
        self.builder.emit_once(Op::Element { array, indices, message }, &[Scalar::I32])[0]
    }

    fn out_of_bounds(&self, array: ParamId, indices: &[Scalar]) -> Vec<Piece> {
        let list = |types: Vec<Scalar>| {
            let holes = types.into_iter().map(|ty| Piece::Value(Type::Scalar(ty), Format::default()));
            holes.flat_map(|hole| [Piece::Text(", ".into()), hole]).skip(1)
        };
        let (open, close) = if indices.len() == 1 { ("", "") } else { ("[", "]") };
        let name = &self.params[array.index()].name;
        let mut pieces = vec![Piece::Text(format!("index {open}"))];
        pieces.extend(list(indices.to_vec()));
        pieces.push(Piece::Text(format!("{close} is out of bounds for `{name}`, whose shape is [")));
        pieces.extend(list(vec![Scalar::I32; indices.len()]));
        pieces.push(Piece::Text("]".into()));
        pieces
    }

    /// The offset that a place's run-time indices add, in the unit that `stride` picks.
    pub(super) fn distance(&mut self, place: &Place, stride: fn(Offset) -> usize) -> Value {
        place.dynamic_indices.iter().fold(self.builder.constant(Scalar::I32, 0), |sum, step| {
            let distance = self.builder.binary_with(Binary::Mul, step.index, stride(step.stride) as i128);
            self.builder.binary(Binary::Add, sum, distance)
        })
    }
}
