//! Store-to-load forwarding: replaces a load by the value that the thread last loaded from or stored to the same
//! location.

use rustc_hash::FxHashMap;

use super::usage::{Usage, usage};
use crate::ir::{Access, Block, Kernel, Op, ParamId, Value};

/// For each array, the scalars whose value is known: by element, shift and offset.
type Known = FxHashMap<ParamId, FxHashMap<(Value, Option<Value>, u32), Value>>;

/// Each nested block starts from a copy of what is known, so that is kept small.
const MOST_KNOWN: usize = 256;

pub fn forward_stores(kernel: &mut Kernel) {
    let mut replacements = FxHashMap::default();
    let arrays = Arrays {
        is_mutable: kernel.params.iter().map(|param| param.mutable).collect(),
        is_shared: usage(kernel).iter().map(Usage::is_shared).collect(),
    };
    forward(&mut kernel.body, Known::default(), &arrays, &mut replacements);
}

struct Arrays {
    is_mutable: Vec<bool>,
    is_shared: Vec<bool>,
}

/// Whether the thread may take a lock here, or wait for a flag. It must then see what other threads have written.
fn may_synchronise(op: &Op) -> bool {
    matches!(op, Op::Atomic(..) | Op::Loop { last: None, .. })
}

fn places(access: &Access) -> impl Iterator<Item = (Value, Option<Value>, u32)> {
    access.offsets.iter().map(|&offset| (access.element, access.shift, offset))
}

fn forward(block: &mut Block, mut known: Known, arrays: &Arrays, replacements: &mut FxHashMap<Value, Value>) {
    for inst in &mut block.insts {
        inst.op.operands_mut(|value| *value = *replacements.get(value).unwrap_or(value));
        let before = matches!(inst.op, Op::If { .. }).then(|| known.clone());
        if may_synchronise(&inst.op) || inst.op.blocks().any(|nested| nested.any(&may_synchronise)) {
            known.retain(|array, _| !arrays.is_shared[array.index()]);
        }
        for nested in inst.op.blocks() {
            nested.walk(&mut |inner| {
                if let Some(access) = inner.op.access().filter(|_| !matches!(inner.op, Op::Load(_))) {
                    known.remove(&access.array);
                }
            });
        }
        // A loop's later iterations follow its own stores, so it starts from what those leave known.
        for nested in inst.op.blocks_mut() {
            forward(nested, before.as_ref().unwrap_or(&known).clone(), arrays, replacements);
        }
        let Some(access) = inst.op.access().filter(|access| arrays.is_mutable[access.array.index()]) else { continue };
        let scalars = known.entry(access.array).or_default();
        if scalars.len() > MOST_KNOWN {
            scalars.clear();
        }
        match &inst.op {
            Op::Load(_) => {
                for (place, &result) in places(access).zip(&inst.results) {
                    replacements.insert(result, *scalars.entry(place).or_insert(result));
                }
            }
            Op::Store(_, values) => {
                // Any other index may name the same element.
                scalars.retain(|&(element, shift, _), _| element == access.element && shift.or(access.shift).is_none());
                scalars.extend(places(access).zip(values.iter().copied()));
            }
            _ => scalars.clear(),
        }
    }
    block.yields.iter_mut().for_each(|value| *value = *replacements.get(value).unwrap_or(value));
}
