//! Coalesces scattered accesses to neighbouring elements, such as the corners of an interpolation cell.
//!
//! Accesses in one row become one access, with offsets past the end of its element, and the other rows are reached from
//! the first by a shift. Each lane then needs one position, and one load for each row. Only this back end understands
//! such accesses.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::facts::Facts;
use super::uniformity::{Along, Mode, UNIFORM, Uniformities, Uniformity};
use super::{LARGEST_WITH_COPIES, Layout, Target};
use crate::ir::{Access, Appender, Binary, Block, Compare, Inst, Kernel, Op, ParamId, Value, ValueInfo};
use crate::types::Scalar;

/// The maximum distance in bytes from the first element of a joined access to its last.
const WIDEST_BYTES: i64 = 128;
/// In a block with more accesses, the search for pairs would take too long.
const MOST_ACCESSES: usize = 256;

/// An element's indices, each as a value plus a constant.
#[derive(Clone)]
struct Address {
    bases: Vec<Option<Value>>,
    steps: Vec<i64>,
    /// The last index, and the same index without clamps and wraps.
    column: Value,
    likely_column: (Value, i64),
}

impl Address {
    fn is_apart_from(&self, other: &Address) -> bool {
        (0..self.bases.len()).any(|axis| self.bases[axis] == other.bases[axis] && self.steps[axis] != other.steps[axis])
    }

    fn has_row_of(&self, other: &Address) -> bool {
        let outer = self.steps.len() - 1;
        self.bases[..outer] == other.bases[..outer] && self.steps[..outer] == other.steps[..outer]
    }

    fn last_step(&self) -> i64 {
        self.steps[self.steps.len() - 1]
    }
}

pub(super) fn join(kernel: &mut Kernel, target: Target) {
    if kernel.body.size() > LARGEST_WITH_COPIES || target.layout == Layout::Scalar {
        return;
    }
    let addresses = scattered_addresses(&Facts::new(kernel), target);
    let sizes = kernel.params.iter().map(|param| param.element.size() as i64).collect();
    Joiner { addresses, sizes, values: &mut kernel.values }.block(&mut kernel.body);
}

fn scattered_addresses(facts: &Facts<'_>, target: Target) -> FxHashMap<Value, Address> {
    let uniformities = Uniformities::new(facts, Along::LastAxis, Mode::Likely);
    let mut addresses = FxHashMap::default();
    facts.kernel.body.walk(&mut |inst| {
        let Op::Element { indices, .. } = &inst.op else { return };
        let element = inst.results[0];
        let column = indices[indices.len() - 1];
        // Indices with larger constants might wrap, which would change their order.
        let is_tame = indices.iter().all(|&index| facts.split_constant(index).1.abs() < 1 << 20);
        let is_scattered = uniformities.of(element) == Uniformity::Varying
            || uniformities.of(element) != UNIFORM && uniformities.of(column) == UNIFORM;
        let is_packed = indices[..indices.len() - 1].iter().all(|&index| uniformities.of(index) == UNIFORM)
            && target.packing.is_some_and(|packing| packing.neighbour(facts, element, indices).is_some());
        if is_scattered && is_tame && !is_packed && uniformities.repeats(facts, column).is_none() {
            let (bases, steps) = indices.iter().map(|&index| facts.split_constant(index)).unzip();
            addresses.insert(
                element,
                Address { bases, steps, column, likely_column: unwrapped(facts, &uniformities, column) },
            );
        }
    });
    addresses
}

/// An index as a value plus a constant, as it is where no clamp or wrap changes it.
fn unwrapped(facts: &Facts<'_>, uniformities: &Uniformities, mut index: Value) -> (Value, i64) {
    let may_wrap = |op| matches!(op, Binary::Min | Binary::Max | Binary::Rem | Binary::And | Binary::Add | Binary::Sub);
    let mut steps = 0;
    loop {
        index = match (facts.split_constant(index), facts.definition(index)) {
            ((Some(base), step), _) if base != index => {
                steps += step;
                base
            }
            (_, Some(&Op::Binary(op, inner, limit))) if may_wrap(op) && uniformities.of(limit) == UNIFORM => inner,
            (_, Some(&Op::Select(_, a, b))) => {
                if uniformities.of(b) == UNIFORM {
                    a
                } else {
                    b
                }
            }
            _ => return (index, steps),
        };
    }
}

struct Joiner<'a> {
    addresses: FxHashMap<Value, Address>,
    /// The size of each array's element.
    sizes: Vec<i64>,
    values: &'a mut Vec<ValueInfo>,
}

/// The scalars that an instruction loads or writes.
fn scalars(inst: &mut Inst) -> &mut Vec<Value> {
    match &mut inst.op {
        Op::Store(_, scalars) | Op::Accumulate(_, scalars) => scalars,
        _ => &mut inst.results,
    }
}

fn access_mut(inst: &mut Inst) -> &mut Access {
    let (Op::Load(access) | Op::Store(access, _) | Op::Accumulate(access, _)) = &mut inst.op else {
        unreachable!("only these have a place")
    };
    access
}

impl Joiner<'_> {
    fn address(&self, inst: &Inst) -> Option<(ParamId, &Address)> {
        let access = inst.op.access().filter(|access| access.shift.is_none() && !matches!(inst.op, Op::Atomic(..)))?;
        Some((access.array, self.addresses.get(&access.element)?))
    }

    /// Delays accesses, and whatever uses them, for as long as only checks and arithmetic move ahead of them. Checks
    /// keep their order, and after a fault it does not matter what was stored.
    fn block(&mut self, block: &mut Block) {
        block.insts.iter_mut().flat_map(|inst| inst.op.blocks_mut()).for_each(|inner| self.block(inner));
        if !(2..=MOST_ACCESSES).contains(&block.insts.iter().filter(|inst| self.address(inst).is_some()).count()) {
            return;
        }
        let mut held: Vec<Inst> = Vec::new();
        let mut awaited: FxHashSet<Value> = FxHashSet::default();
        for inst in std::mem::take(&mut block.insts) {
            let mut must_wait = false;
            inst.op.operands(|value| must_wait |= awaited.contains(&value));
            let is_access = matches!(inst.op, Op::Load(_) | Op::Store(..) | Op::Accumulate(..));
            if is_access || inst.op.is_pure() && must_wait {
                awaited.extend(&inst.results);
                held.push(inst);
                continue;
            }
            if must_wait || !(inst.op.is_pure() || matches!(inst.op, Op::Element { .. } | Op::Assert { .. })) {
                self.release(std::mem::take(&mut held), &mut block.insts);
                awaited.clear();
            }
            block.insts.push(inst);
        }
        self.release(held, &mut block.insts);
    }

    fn release(&mut self, mut held: Vec<Inst>, out: &mut Vec<Inst>) {
        while let Some((first, second)) = self.find_pair(&held, |a, b| self.are_in_one_row(a, b)) {
            let joined = self.joined([held[first].clone(), held[second].clone()]);
            // Loads move up to the first, and writes down to the last.
            let (kept, gone) = if matches!(joined.op, Op::Load(_)) { (first, second) } else { (second, first) };
            held[kept] = joined;
            held.remove(gone);
        }
        while let Some((first, second)) = self.find_pair(&held, |a, b| self.are_likely_neighbours(a, b)) {
            let pair = [held[first].clone(), held.remove(second)];
            let tested = self.joined_if_neighbours(pair);
            held.splice(first..=first, tested);
        }
        self.share_positions(&mut held, out);
        out.append(&mut held);
    }

    /// Finds two accesses of the same kind that pass the test, with no dependency in between that prevents moving one
    /// to the other.
    fn find_pair(&self, insts: &[Inst], test: impl Fn(&Inst, &Inst) -> bool) -> Option<(usize, usize)> {
        let placed: Vec<_> =
            insts.iter().enumerate().filter_map(|(at, inst)| Some((at, self.address(inst)?))).collect();
        let mut pairs = placed.iter().flat_map(|first| placed.iter().map(move |second| (first, second)));
        let found = pairs.find(|&(&(first, (array, address)), &(second, (other_array, other_address)))| {
            let (a, b) = (&insts[first], &insts[second]);
            let is_alike = std::mem::discriminant(&a.op) == std::mem::discriminant(&b.op);
            let is_load = matches!(a.op, Op::Load(_));
            let is_in_the_way = |inst: &Inst| {
                let commutes =
                    matches!((&a.op, &inst.op), (Op::Load(_), Op::Load(_)) | (Op::Accumulate(..), Op::Accumulate(..)));
                let reaches = |op: &Op| op.access().is_some_and(|access| access.array == array);
                let is_single = inst.op.access().is_some_and(|access| self.columns(access) == 1);
                let is_apart = |(_, between): (_, &Address)| {
                    let moved = if is_load { b } else { a };
                    let is_narrow = is_single && moved.op.access().is_some_and(|access| self.columns(access) == 1);
                    is_narrow && between.is_apart_from(if is_load { other_address } else { address })
                };
                let is_inside = !is_load && inst.op.blocks().any(|inner| inner.any(&reaches));
                is_inside || reaches(&inst.op) && !commutes && !self.address(inst).is_some_and(is_apart)
            };
            first < second
                && array == other_array
                && is_alike
                && test(a, b)
                && !insts[first + 1..second].iter().any(is_in_the_way)
        });
        found.map(|(first, second)| (first.0, second.0))
    }

    /// How many elements an access spans.
    fn columns(&self, access: &Access) -> i64 {
        i64::from(access.offsets[access.offsets.len() - 1]) / self.sizes[access.array.index()] + 1
    }

    /// The byte offsets of an access from the element whose last index is its base.
    fn offsets_in_row(&self, inst: &Inst) -> Vec<i64> {
        let Some(((array, address), access)) = self.address(inst).zip(inst.op.access()) else { return Vec::new() };
        access
            .offsets
            .iter()
            .map(|&offset| address.last_step() * self.sizes[array.index()] + i64::from(offset))
            .collect()
    }

    fn are_in_one_row(&self, a: &Inst, b: &Inst) -> bool {
        let Some(((_, one), (_, other))) = self.address(a).zip(self.address(b)) else { return false };
        if one.bases != other.bases || !one.has_row_of(other) {
            return false;
        }
        let (ours, theirs) = (self.offsets_in_row(a), self.offsets_in_row(b));
        let width = ours[ours.len() - 1].max(theirs[theirs.len() - 1]) - ours[0].min(theirs[0]);
        width < WIDEST_BYTES && !ours.iter().any(|offset| theirs.contains(offset))
    }

    fn are_likely_neighbours(&self, a: &Inst, b: &Inst) -> bool {
        let Some(((array, one), (_, other))) = self.address(a).zip(self.address(b)) else { return false };
        let is_small_load = |inst: &Inst| matches!(&inst.op, Op::Load(access) if self.columns(access) == 1);
        let ((base, step), (other_base, other_step)) = (one.likely_column, other.likely_column);
        let is_next = base == other_base && (step - other_step).abs() == 1;
        is_next && one.has_row_of(other) && is_small_load(a) && is_small_load(b) && self.sizes[array.index()] <= 8
    }

    fn joined(&self, mut pair: [Inst; 2]) -> Inst {
        pair.sort_by_key(|inst| self.address(inst).map(|(_, address)| address.last_step()));
        let steps = pair.each_ref().map(|inst| self.address(inst).map_or(0, |(_, address)| address.last_step()));
        self.join_at(pair, steps[1] - steps[0])
    }

    /// Joins two accesses into one. The second is `distance` elements after the first.
    fn join_at(&self, [mut low, mut high]: [Inst; 2], distance: i64) -> Inst {
        let shift = (distance * self.sizes[access_mut(&mut low).array.index()]) as u32;
        let mut fields = BTreeMap::new();
        for (inst, shift) in [(&mut low, 0), (&mut high, shift)] {
            let offsets = access_mut(inst).offsets.clone();
            fields.extend(offsets.into_iter().map(|offset| offset + shift).zip(scalars(inst).clone()));
        }
        access_mut(&mut low).offsets = fields.keys().copied().collect();
        *scalars(&mut low) = fields.into_values().collect();
        low
    }

    /// Emits a run-time test: one load in the threads whose two elements really are adjacent, and two loads in the
    /// others.
    fn joined_if_neighbours(&mut self, mut pair: [Inst; 2]) -> Vec<Inst> {
        pair.sort_by_key(|inst| self.address(inst).map(|(_, address)| address.likely_column.1));
        let [low, high] =
            pair.each_ref().map(|inst| self.address(inst).map_or(Value(0), |(_, address)| address.column));
        let joined = self.join_at(pair.clone(), 1);
        let mut insts = Vec::new();
        let mut out = Appender { values: self.values, insts: &mut insts, span: joined.span };
        let one = out.constant(Scalar::I32, 1);
        let next = out.pure(Op::Binary(Binary::Add, low, one), Scalar::I32);
        let are_neighbours = out.pure(Op::Compare(Compare::Eq, next, high), Scalar::Bool);
        let copy = |inside: &mut Appender<'_>, load: &Inst| {
            let types: Vec<_> = load.results.iter().map(|result| inside.values[result.index()].ty).collect();
            inside.emit(load.op.clone(), &types)
        };
        out.branch(
            are_neighbours,
            |inside| copy(inside, &joined),
            |inside| pair.iter().flat_map(|load| copy(inside, load)).collect(),
        );
        insts.last_mut().into_iter().for_each(|branch| branch.results = joined.results.clone());
        insts
    }

    /// Rewrites accesses whose indices differ only by constants as shifts from the first of their elements.
    fn share_positions(&mut self, held: &mut [Inst], out: &mut Vec<Inst>) {
        let mut firsts: FxHashMap<_, (Vec<i64>, Value)> = FxHashMap::default();
        let mut shifted = Vec::new();
        for (position, inst) in held.iter().enumerate() {
            let Some(((array, address), access)) = self.address(inst).zip(inst.op.access()) else { continue };
            // With a constant last index, the access may be linear in the interior, which a shift would prevent.
            if address.bases.last().is_some_and(Option::is_some) {
                let own = (address.steps.clone(), access.element);
                firsts
                    .entry((array, address.bases.clone()))
                    .and_modify(|first| *first = own.clone().min(first.clone()))
                    .or_insert(own);
                shifted.push((position, array, address.clone()));
            }
        }
        for (position, array, address) in shifted {
            let (first_steps, element) = firsts[&(array, address.bases)].clone();
            if first_steps == address.steps {
                continue;
            }
            let mut before = Appender { values: self.values, insts: out, span: held[position].span };
            let mut distance = before.constant(Scalar::I64, 0);
            for (axis, (step, first_step)) in (0..).zip(address.steps.iter().zip(first_steps)) {
                let length = before.pure(Op::Dim(array, axis), Scalar::I32);
                let length = before.pure(Op::Cast(length), Scalar::I64);
                let steps = before.constant(Scalar::I64, (step - first_step) as u64);
                let scaled = before.pure(Op::Binary(Binary::Mul, distance, length), Scalar::I64);
                distance = before.pure(Op::Binary(Binary::Add, scaled, steps), Scalar::I64);
            }
            let size = before.constant(Scalar::I64, self.sizes[array.index()] as u64);
            let access = access_mut(&mut held[position]);
            access.shift = Some(before.pure(Op::Binary(Binary::Mul, distance, size), Scalar::I64));
            access.element = element;
        }
    }
}
