//! Combines sums into a thread's own element and its neighbours in the row, as a stencil's adjoint makes them. The
//! interior shifts their amounts across the lanes and adds them up in registers, so each element of the row is updated
//! once.

use super::Emitter;
use super::run_state::{Combined, Term};
use super::text::{Reg, Ty};
use crate::ir::{Access, Binary, Op, Value};
use crate::types::Scalar;

/// The maximum distance in columns between a row's first sum and its last. Every vector has more lanes than this.
const WIDEST: i64 = 3;

/// A sum, and the constant that is added to its last index.
type Candidate<'a> = (&'a Access, Scalar, i64);

impl<'a> Emitter<'a> {
    /// Chooses the sums to combine. It emits a test that makes the run empty unless they really are adjacent.
    pub(super) fn combine_sums(&mut self, length: &mut Reg) {
        for row in self.rows_of_sums() {
            let Some(&(leftmost, scalar, least)) = row.iter().min_by_key(|(.., column)| *column) else { continue };
            let is_narrow = row.iter().all(|(.., column)| column - least <= WIDEST);
            // Without the thread's own column, the update might partly overlap a sum that is not combined.
            let has = |is_own: bool| row.iter().any(|(.., column)| (*column == 0) == is_own);
            if !(is_narrow && has(true) && has(false)) || self.lanes as i64 <= WIDEST {
                continue;
            }
            let mut terms = Vec::new();
            for (access, _, column) in row {
                let distance = self.out.binary("sub", &self.held(access.element), &self.held(leftmost.element));
                let is_beside = self.out.compare_with("eq", &distance, column - least);
                *length = self.out.select(&is_beside, length, &Reg::zero(Ty::I64));
                let earlier = self.out.variable(&Reg::additive_identity(Ty::of(scalar).with_lanes(self.lanes)));
                terms.push(Term { access, shift: (column - least) as usize, earlier });
            }
            let start = self.first_address(leftmost);
            self.combined.push(Combined { scalar, terms, start, total: None });
        }
    }

    /// The sums of single scalars that every thread makes, grouped by the row that they seem to go to.
    fn rows_of_sums(&self) -> Vec<Vec<Candidate<'a>>> {
        let mut rows: Vec<Vec<Candidate>> = Vec::new();
        for inst in &self.kernel.body.insts {
            let Op::Accumulate(access, values) = &inst.op else { continue };
            let scalar = self.kernel.ty(values[0]);
            let is_plain =
                self.element_size(access) == scalar.size() && access.shift.is_none() && scalar != Scalar::F16;
            if !is_plain || values.len() > 1 || !self.is_linear_sum(access) {
                continue;
            }
            let (outer, base, column) = self.split_indices(access);
            let is_in_row = |row: &&mut Vec<Candidate>| {
                let (other_outer, other_base, _) = self.split_indices(row[0].0);
                let mut pairs = outer.iter().zip(other_outer).chain([(&base, &other_base)]);
                row[0].0.array == access.array && pairs.all(|(&one, &other)| self.seem_equal(one, other))
            };
            match rows.iter_mut().find(is_in_row) {
                Some(row) => row.push((access, scalar, column)),
                None => rows.push(vec![(access, scalar, column)]),
            }
        }
        rows
    }

    /// All the indices but the last, and the last as a value plus a constant.
    fn split_indices(&self, access: &Access) -> (&'a [Value], Value, i64) {
        let indices = self.facts.indices(access.element);
        let last = self.unclamped(indices[indices.len() - 1]);
        let (base, column) = self.facts.split_constant(last);
        (&indices[..indices.len() - 1], base.unwrap_or(last), column)
    }

    /// An index without what looks like a clamp to the array's bounds.
    fn unclamped(&self, index: Value) -> Value {
        match self.facts.definition(index) {
            Some(&Op::Binary(Binary::Max, inner, low)) if self.kernel.constant(low) == Some(0) => self.unclamped(inner),
            Some(&Op::Binary(Binary::Min, inner, _)) => self.unclamped(inner),
            _ => index,
        }
    }

    /// Whether two indices are equal, away from the array's edges.
    fn seem_equal(&self, one: Value, other: Value) -> bool {
        let [one, other] = [one, other].map(|index| self.unclamped(index));
        match [one, other].map(|index| self.facts.definition(index)) {
            _ if one == other => true,
            // A shard's kernel shifts each index by the same amount.
            [Some(&Op::Binary(Binary::Add, a, shift)), Some(&Op::Binary(Binary::Add, b, same))] => {
                shift == same && self.seem_equal(a, b)
            }
            _ => false,
        }
    }

    pub(super) fn is_combined(&self, access: &Access) -> bool {
        self.find_term(access).is_some()
    }

    fn find_term(&self, access: &Access) -> Option<(usize, usize)> {
        let in_row = |row: &Combined| row.terms.iter().position(|term| std::ptr::eq(term.access, access));
        self.combined.iter().enumerate().find_map(|(position, row)| Some((position, in_row(row)?)))
    }

    /// Handles a vector's amounts if this is one of the chosen sums, and returns whether it is. The last sum of its row
    /// updates the array.
    pub(super) fn combine(&mut self, access: &Access, value: Value) -> bool {
        let Some(((row, term), progress)) = self.find_term(access).zip(self.progress.clone()) else { return false };
        let amounts = self.vector(value);
        let lanes = self.lanes;
        let Combined { scalar, terms, start, total } = &mut self.combined[row];
        let Term { shift, earlier, .. } = &terms[term];
        let before = self.out.get(earlier);
        self.out.set(earlier, &amounts);
        let shifted = self.out.shuffle_two(&before, &amounts, |lane| lanes + lane - shift);
        let sum = match total.take() {
            Some(total) => self.out.arithmetic(Binary::Add, *scalar, &total, &shifted),
            None => shifted,
        };
        if term + 1 < terms.len() {
            *total = Some(sum);
        } else {
            let scalar = *scalar;
            let address = self.out.step(start, &progress, scalar.size());
            self.add_in_place(&address, &sum, scalar, None);
        }
        true
    }

    /// After a run of that length, adds the amounts that its last threads have for the elements beyond it.
    pub(super) fn finish_combined(&mut self, length: &Reg) {
        for Combined { scalar, terms, start, .. } in std::mem::take(&mut self.combined) {
            let end = self.out.step(&start, length, scalar.size());
            for Term { shift, earlier, .. } in terms {
                let amounts = self.out.get(&earlier);
                for column in 0..shift {
                    let amount = self.out.lane(&amounts, &Reg::integer(Ty::I64, (self.lanes - shift + column) as i64));
                    let address = self.out.offset(&end, column * scalar.size());
                    self.add_in_place(&address, &amount, scalar, None);
                }
            }
        }
    }
}
