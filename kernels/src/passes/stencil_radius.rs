//! Finds a kernel's stencil radius: how many rows away from its own a thread accesses. Each index is simply evaluated
//! for every row, so clamps, wraps and mirrors need no special cases.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::{Inst, Kernel, Op, Value, evaluate};

/// The most operations that are worth evaluating.
const MOST_WORK: usize = 1 << 21;

/// What is known of an argument before the run.
#[derive(Clone, Copy)]
pub struct Known<'a> {
    pub shape: &'a [usize],
    /// The contents of a value argument, if it is constant.
    pub bytes: Option<&'a [u8]>,
}

/// An axis of some launches, treated as periodic with that many rows. A launch may cover only the first rows.
#[derive(Clone, Copy)]
pub struct Ring {
    pub axis: usize,
    pub length: usize,
}

/// The range of offsets from the thread's own row that some accesses have. They are measured the short way around the
/// ring if the array's axis is as long as the ring.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Offsets {
    all: Span,
    /// The ranges for the writes, and for the writes that are not sums.
    writes: Span,
    stores: Span,
}

type Span = Option<(i64, i64)>;

fn union(a: Span, b: Span) -> Span {
    a.into_iter().chain(b).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
}

impl Offsets {
    pub const NONE: Offsets = Offsets { all: None, writes: None, stores: None };

    /// A store to the thread's own row, and loads within that many of it.
    pub fn within(radius: usize) -> Offsets {
        Offsets { all: Some((-(radius as i64), radius as i64)), writes: Some((0, 0)), stores: Some((0, 0)) }
    }

    pub fn join(self, other: Offsets) -> Offsets {
        Offsets {
            all: union(self.all, other.all),
            writes: union(self.writes, other.writes),
            stores: union(self.stores, other.stores),
        }
    }

    /// The dependence distance: how many rows apart two threads can be if one writes what the other accesses.
    pub fn lag(&self) -> usize {
        self.all.zip(self.writes).map_or(0, |(all, writes)| (all.1 - writes.0).max(writes.1 - all.0) as usize)
    }

    /// The stencil radius, if a thread stores only to its own row.
    pub fn radius(&self) -> Option<usize> {
        let radius = self.all.map_or(0, |(least, greatest)| greatest.max(-least) as usize);
        self.stores.is_none_or(|stores| stores == (0, 0)).then_some(radius)
    }
}

pub struct StencilRadius {
    /// For each parameter and axis. `None` if an index depends on anything but the thread's row, or if the axis is much
    /// shorter than the launch's.
    pub offsets: Vec<[Option<Offsets>; 4]>,
    /// The value parameters whose bytes the answer depends on.
    pub values_read: Vec<usize>,
}

/// The offsets of a launch that covers `rows` rows of the ring.
pub fn stencil_radius(kernel: &Kernel, ring: Ring, rows: usize, arguments: &[Known]) -> StencilRadius {
    let is_along = |param: usize, axis: usize| {
        let shape = arguments[param].shape;
        shape.len() == usize::from(kernel.params[param].rank) && shape.get(axis).is_some_and(|length| 2 * length > rows)
    };
    let mut computable = Vec::new();
    let mut is_known = FxHashSet::default();
    let mut elements = FxHashMap::default();
    let mut accesses = Vec::new();
    kernel.body.walk(&mut |inst| {
        let mut is_computable = match inst.op {
            Op::ThreadIndex(axis) => usize::from(axis) == ring.axis,
            Op::Argument(param, _, shift) => shift.is_none() && arguments[param.index()].bytes.is_some(),
            Op::Dim(param, _) => arguments[param.index()].shape.len() == kernel.params[param.index()].rank.into(),
            ref op => op.is_pure(),
        };
        // Floats are not evaluated, since under `fast_math` a device has its own estimates.
        is_computable &= inst.results.iter().all(|&result| !kernel.ty(result).is_float());
        inst.op.operands(|value| is_computable &= is_known.contains(&value) || kernel.constant(value).is_some());
        if is_computable {
            is_known.insert(inst.results[0]);
            computable.push(inst);
        } else if let Op::Element { indices, .. } = &inst.op {
            elements.insert(inst.results[0], indices);
        } else if let Some(access) = inst.op.access() {
            let param = access.array.index();
            let indices = elements[&access.element].iter().enumerate().filter(|(axis, _)| is_along(param, *axis));
            accesses.extend(indices.map(|(axis, &index)| (param, axis, index, &inst.op)));
        }
    });
    let columns = evaluate_for_each_row(kernel, &computable, accesses.iter().map(|access| access.2), rows, arguments);
    let untouched = |param: usize| std::array::from_fn(|axis| is_along(param, axis).then_some(Offsets::NONE));
    let mut offsets: Vec<[Option<Offsets>; 4]> = (0..arguments.len()).map(untouched).collect();
    for (param, axis, index, op) in accesses {
        let length = arguments[param].shape[axis] as i64;
        let offset = |(row, &index): (usize, &u64)| {
            let plain = index as i64 - row as i64;
            if length == ring.length as i64 { (plain + length / 2).rem_euclid(length) - length / 2 } else { plain }
        };
        let found = columns.get(&index).map(|column| {
            // An index out of bounds is behind a condition, or is a fault.
            let inside = column.iter().enumerate().filter(|&(_, &index)| index < length as u64);
            let all = inside.map(offset).fold(None, |span, offset| union(span, Some((offset, offset))));
            let writes = all.filter(|_| !matches!(op, Op::Load(_)));
            Offsets { all, writes, stores: writes.filter(|_| !matches!(op, Op::Accumulate(..))) }
        });
        offsets[param][axis] = offsets[param][axis].zip(found).map(|(a, b)| a.join(b));
    }
    let values_read = computable.iter().filter_map(|inst| match inst.op {
        Op::Argument(param, ..) if columns.contains_key(&inst.results[0]) => Some(param.index()),
        _ => None,
    });
    StencilRadius { offsets, values_read: values_read.collect() }
}

fn evaluate_for_each_row(
    kernel: &Kernel,
    computable: &[&Inst],
    wanted: impl Iterator<Item = Value>,
    rows: usize,
    arguments: &[Known],
) -> FxHashMap<Value, Vec<u64>> {
    let mut needed = FxHashSet::from_iter(wanted);
    let mut columns = FxHashMap::<Value, Vec<u64>>::default();
    for inst in computable.iter().rev() {
        if needed.contains(&inst.results[0]) {
            inst.op.operands(|value| needed.extend([value]));
        }
    }
    for inst in computable.iter().filter(|inst| needed.contains(&inst.results[0])).take(MOST_WORK / rows.max(1)) {
        let ty = kernel.ty(inst.results[0]);
        let column = (0..rows).map(|row| {
            let bits = |value: Value| kernel.constant(value).unwrap_or_else(|| columns[&value][row]);
            match inst.op {
                Op::Dim(param, axis) => arguments[param.index()].shape[usize::from(axis)] as u64,
                Op::Argument(param, at, _) => {
                    ty.read(&arguments[param.index()].bytes.unwrap_or_default()[at as usize..])
                }
                Op::Unary(op, a) => evaluate::unary(op, ty, bits(a)),
                Op::Binary(op, a, b) => evaluate::binary(op, ty, bits(a), bits(b)),
                Op::Compare(op, a, b) => evaluate::compare(op, kernel.ty(a), bits(a), bits(b)).into(),
                Op::Select(condition, a, b) => bits(if bits(condition) != 0 { a } else { b }),
                Op::Cast(a) => evaluate::cast(kernel.ty(a), ty, bits(a)),
                Op::Bitcast(a) => bits(a),
                _ => row as u64,
            }
        });
        let column = column.collect();
        columns.insert(inst.results[0], column);
    }
    columns
}
