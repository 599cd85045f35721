//! How many rows from its own a thread reaches. The index is simply computed for every row, so clamps, wraps and
//! mirrors need no pattern of their own.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::{Inst, Kernel, Op, Value, evaluate};

/// The most operations that are worth evaluating.
const MOST_WORK: usize = 1 << 21;

/// What is known of an argument before the run.
#[derive(Clone, Copy)]
pub struct Known<'a> {
    pub shape: &'a [usize],
    /// A value's, if it is constant.
    pub bytes: Option<&'a [u8]>,
}

pub struct RowReach {
    /// For each parameter and axis: how far an index can be from the thread's first, around a ring of `rows`. There is
    /// no answer if the axis has another length, if the index depends on anything else, or if a write but `+=` is not at
    /// distance 0.
    pub distances: Vec<[Option<usize>; 4]>,
    /// The value parameters whose bytes the answer depends on.
    pub values_read: Vec<usize>,
}

pub fn row_reach(kernel: &Kernel, rows: usize, arguments: &[Known]) -> RowReach {
    let is_along = |param: usize, axis: usize| {
        let shape = arguments[param].shape;
        shape.len() == usize::from(kernel.params[param].rank) && shape.get(axis) == Some(&rows)
    };
    let (mut computable, mut is_known) = (Vec::new(), FxHashSet::default());
    let (mut elements, mut accesses) = (FxHashMap::default(), Vec::new());
    kernel.body.walk(&mut |inst| {
        let mut is_computable = match inst.op {
            Op::ThreadIndex(axis) => axis == 0,
            Op::Argument(param, _, shift) => shift.is_none() && arguments[param.index()].bytes.is_some(),
            Op::Dim(param, _) => arguments[param.index()].shape.len() == kernel.params[param.index()].rank.into(),
            ref op => op.is_pure(),
        };
        // Under `fast_math` a device has estimates of its own.
        is_computable &= inst.results.iter().all(|&result| !kernel.ty(result).is_float());
        inst.op.operands(|value| is_computable &= is_known.contains(&value) || kernel.constant(value).is_some());
        if is_computable {
            is_known.insert(inst.results[0]);
            computable.push(inst);
        } else if let Op::Element { indices, .. } = &inst.op {
            elements.insert(inst.results[0], indices);
        } else if let Some(access) = inst.op.access() {
            let (param, writes) = (access.array.index(), !matches!(inst.op, Op::Load(_) | Op::Accumulate(..)));
            let indices = elements[&access.element].iter().enumerate().filter(|(axis, _)| is_along(param, *axis));
            accesses.extend(indices.map(|(axis, &index)| (param, axis, index, writes)));
        }
    });
    let columns = evaluate_for_each_row(kernel, &computable, accesses.iter().map(|access| access.2), rows, arguments);
    let mut reach: Vec<[Option<usize>; 4]> =
        (0..arguments.len()).map(|param| std::array::from_fn(|axis| is_along(param, axis).then_some(0))).collect();
    for (param, axis, index, writes) in accesses {
        // An index out of bounds is behind a condition, or is a fault.
        let distances = columns.get(&index).map(|column| {
            let inside = column.iter().map(|&index| index as usize).enumerate().filter(|&(_, index)| index < rows);
            inside.map(|(row, index)| row.abs_diff(index).min(rows - row.abs_diff(index))).max().unwrap_or(0)
        });
        let furthest = distances.filter(|&distance| !writes || distance == 0);
        reach[param][axis] = reach[param][axis].zip(furthest).map(|(a, b)| a.max(b));
    }
    let values_read = computable.iter().filter_map(|inst| match inst.op {
        Op::Argument(param, ..) if columns.contains_key(&inst.results[0]) => Some(param.index()),
        _ => None,
    });
    RowReach { distances: reach, values_read: values_read.collect() }
}

fn evaluate_for_each_row(
    kernel: &Kernel,
    computable: &[&Inst],
    wanted: impl Iterator<Item = Value>,
    rows: usize,
    arguments: &[Known],
) -> FxHashMap<Value, Vec<u64>> {
    let (mut needed, mut columns) = (FxHashSet::from_iter(wanted), FxHashMap::<Value, Vec<u64>>::default());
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
