//! From the IR to steps over registers.

use weft_kernels::Scalar;
use weft_kernels::ir::{Access, Atomic, Binary, Block, Compare, Inst, Kernel, LocalId, Op, Value};
use weft_kernels::passes::{Usage, usage};

use super::access::{self, Element, Entry, Place, Update};
use super::control::{self, Loop};
use super::machine::{LANES, Line, Step};
use super::registers::{Allocator, Register, last_uses, narrow_lane};
use super::{Spread, arithmetic, uniformity};

/// The lines of registers that stay in a first-level cache beside the data that streams through it.
const CACHED_LINES: usize = 400;
/// The most lines that a block takes, local arrays included, unless one row needs more.
const MOST_LINES: usize = 1 << 14;

pub(super) struct Code {
    pub steps: Vec<Step>,
    /// The start of the first row.
    pub constants: Vec<Line>,
    /// The lines of a row.
    pub width: usize,
    /// The rows of a block.
    pub height: usize,
}

pub(super) fn lower(kernel: &Kernel, spread: Spread) -> Code {
    let mut allocator = Allocator::default();
    let mut registers = vec![None; kernel.values.len()];
    let mut constants: Vec<Line> = Vec::new();
    let mut constant = |ty: Scalar, bits: u64| {
        let (wide, narrow) = ([bits; LANES], [narrow_lane(ty, bits); LANES]);
        let bytes = if ty.size() == 8 { bytemuck::bytes_of(&wide) } else { bytemuck::bytes_of(&narrow) };
        constants.extend(bytes.chunks(size_of::<Line>()).map(bytemuck::pod_read_unaligned::<Line>));
        allocator.take(ty, false)
    };
    let mut counting = [None; 2];
    kernel.body.walk(&mut |inst| {
        let mut read = |value: Value| {
            if let (None, Some(bits)) = (registers[value.index()], kernel.constant(value)) {
                registers[value.index()] = Some(constant(kernel.ty(value), bits));
            }
        };
        inst.op.operands(&mut read);
        inst.op.blocks().flat_map(|block| &block.yields).copied().for_each(read);
        if let Op::Loop { last: Some(last), .. } = inst.op {
            let ty = kernel.ty(last);
            counting[usize::from(ty.size() == 8)].get_or_insert_with(|| [constant(ty, 0), constant(ty, 1)]);
        }
    });
    let own_len = |local: &weft_kernels::ir::Local| if local.table.is_some() { 0 } else { local.len.max(1) };
    let locals = kernel.locals.iter().map(|local| allocator.reserve(local.ty, own_len(local))).collect();
    let mask = allocator.take(Scalar::Bool, true);
    let mut lowering = Lowering {
        kernel,
        spread,
        usage: usage(kernel),
        varying: uniformity::varying_values(kernel, spread),
        last_use: last_uses(kernel),
        allocator,
        registers,
        counting,
        locals,
        mask,
        steps: vec![control::start(mask)],
    };
    lowering.block(&kernel.body, |_| ());
    // With an odd width, the rows of one register fall in different sets of the cache.
    let width = lowering.allocator.width as usize | 1;
    let height = (CACHED_LINES / lowering.allocator.varying as usize).clamp(8, 32).min(MOST_LINES / width).max(1);
    Code { steps: lowering.steps, constants, width, height }
}

/// Moves values to their targets.
type Deliver<L> = fn(&mut L, &[Register], &[Register]);

struct Lowering<'a> {
    kernel: &'a Kernel,
    spread: Spread,
    usage: Vec<Usage>,
    varying: Vec<bool>,
    last_use: Vec<usize>,
    allocator: Allocator,
    registers: Vec<Option<Register>>,
    /// 0 and 1, for 32-bit and for 64-bit counters.
    counting: [Option<[Register; 2]>; 2],
    locals: Vec<Register>,
    mask: Register,
    steps: Vec<Step>,
}

impl Lowering<'_> {
    fn register(&self, value: Value) -> Register {
        self.registers[value.index()].expect("valid IR defines a value before it uses it")
    }

    fn all(&self, values: &[Value]) -> Vec<Register> {
        values.iter().map(|&value| self.register(value)).collect()
    }

    fn define(&mut self, values: &[Value]) -> Vec<Register> {
        for &value in values {
            let register = self.allocator.take(self.kernel.ty(value), self.varying[value.index()]);
            self.registers[value.index()] = Some(register);
        }
        self.all(values)
    }

    fn release(&mut self, registers: &[Register]) {
        registers.iter().for_each(|&register| self.allocator.release(register));
    }

    /// The steps that `lower` adds, under that mask.
    fn nested(&mut self, mask: Register, lower: impl FnOnce(&mut Self)) -> Vec<Step> {
        let outer = (std::mem::take(&mut self.steps), std::mem::replace(&mut self.mask, mask));
        lower(self);
        self.mask = outer.1;
        std::mem::replace(&mut self.steps, outer.0)
    }

    /// `finish` runs while what the block yields is still in registers.
    fn block(&mut self, block: &Block, finish: impl FnOnce(&mut Self)) {
        let mut dying = vec![Vec::new(); block.insts.len() + 1];
        for (index, inst) in block.insts.iter().enumerate() {
            let results = self.define(&inst.results);
            self.inst(inst, &results);
            for (value, register) in inst.results.iter().zip(results) {
                dying[self.last_use[value.index()]].push(register);
            }
            self.release(&dying[index]);
        }
        finish(self);
        self.release(&dying[block.insts.len()]);
    }

    fn copy(&mut self, targets: &[Register], sources: &[Register]) {
        let moves = targets.iter().zip(sources).filter(|(target, source)| target != source);
        self.steps.extend(moves.map(|(&target, &source)| arithmetic::copy(target, source)));
    }

    /// Copies only in the lanes that are switched on.
    fn blend(&mut self, targets: &[Register], sources: &[Register]) {
        let blend = |(&target, &source)| arithmetic::select(target, [self.mask, source, target]);
        self.steps.extend(targets.iter().zip(sources).map(blend));
    }

    fn inst(&mut self, inst: &Inst, results: &[Register]) {
        let mask = self.mask;
        let get = |value: &Value| self.register(*value);
        let step = match &inst.op {
            Op::ThreadIndex(axis) => {
                control::thread_index(results[0], usize::from(*axis), self.spread == Spread::LastAxis)
            }
            Op::Dim(array, axis) => access::dim(results[0], *array, usize::from(*axis)),
            Op::Argument(param, offset, shift) => {
                let size = self.kernel.params[param.index()].element.size();
                match shift {
                    None => access::argument(results[0], *param, size, *offset as usize),
                    Some(shift) => access::shifted_argument(results[0], *param, size, *offset as usize, get(shift)),
                }
            }
            Op::Unary(op, a) => arithmetic::unary(*op, results[0], get(a)),
            Op::Binary(op, a, b) => arithmetic::binary(*op, results[0], [a, b].map(get)),
            Op::Compare(op, a, b) => arithmetic::compare(*op, results[0], [a, b].map(get)),
            Op::MulAdd(a, b, c) => arithmetic::mul_add(results[0], [a, b, c].map(get)),
            Op::Select(a, b, c) => arithmetic::select(results[0], [a, b, c].map(get)),
            Op::Cast(a) => arithmetic::cast(results[0], get(a)),
            Op::Bitcast(a) => arithmetic::copy(results[0], get(a)),
            Op::Element { array, indices, message } => {
                Element { out: results[0], mask, array: *array, indices: self.all(indices), message: *message }.step()
            }
            Op::Load(access) => return self.in_groups(access, results, access::load),
            Op::Store(access, values) => return self.in_groups(access, &self.all(values), access::store),
            Op::Accumulate(access, values) => return self.in_groups(access, &self.all(values), access::accumulate),
            Op::Atomic(op, access, value) => {
                let update = match op {
                    Atomic::CompareExchange(expected) => Update::CompareExchange(get(expected)),
                    _ => op.combination().map_or(Update::Exchange, Update::Combine),
                };
                access::atomic(self.place(access, 0), update, get(value), Some(results[0]))
            }
            Op::LocalLoad(local, index) => match &self.kernel.locals[local.index()].table {
                Some(table) => access::table_load(results[0], table.clone(), get(index)),
                None => self.entry(*local, *index).load(results[0]),
            },
            Op::LocalStore(local, index, value) => self.entry(*local, *index).store(get(value)),
            Op::Assert { condition, message, values } => {
                control::assert(mask, get(condition), *message, self.all(values))
            }
            Op::Print(message, values) => control::print(mask, *message, self.all(values)),
            Op::If { condition, then, otherwise } => return self.branch(get(condition), then, otherwise, results),
            Op::Loop { init, last, body } => return self.repeat(init, last.as_ref().map(get), body, results),
        };
        self.steps.push(step);
        if matches!(inst.op, Op::Unary(..) | Op::Binary(..) | Op::Cast(_) | Op::Bitcast(_)) {
            self.steps.extend(arithmetic::wrap(results[0]));
        }
    }

    fn place(&self, access: &Access, part: usize) -> Place {
        let usage = self.usage[access.array.index()];
        Place {
            array: access.array,
            element_size: self.kernel.params[access.array.index()].element.size(),
            position: self.register(access.element),
            shift: access.shift.map(|shift| self.register(shift)),
            offset: access.offsets[part] as usize,
            mask: self.mask,
            shared: usage.is_shared() && !usage.is_sum_only(),
        }
    }

    /// Adds a step for each run of adjacent scalars that can move together.
    fn in_groups(&mut self, access: &Access, scalars: &[Register], step: fn(Place, &[Register]) -> Step) {
        let mut start = 0;
        while let Some(first) = scalars.get(start) {
            let place = self.place(access, start);
            let limit = if place.is_plain(first.ty) { access::group_limit(first.ty) } else { 1 };
            let follows = |&part: &usize| {
                scalars[part].ty == first.ty
                    && access.offsets[part] as usize == place.offset + (part - start) * first.ty.size()
            };
            let count = (start..scalars.len()).take(limit).take_while(follows).count();
            self.steps.push(step(place, &scalars[start..start + count]));
            start += count;
        }
    }

    fn entry(&self, local: LocalId, index: Value) -> Entry {
        let len = self.kernel.locals[local.index()].len;
        Entry { first: self.locals[local.index()], len, index: self.register(index), mask: self.mask }
    }

    fn branch(&mut self, condition: Register, then: &Block, otherwise: &Block, results: &[Register]) {
        if condition.varying {
            let inner = self.allocator.take(Scalar::Bool, true);
            // The first arm may spoil the second's lanes, which are written after it.
            let then = self.arm(inner, then, results, Self::copy);
            let otherwise = self.arm(inner, otherwise, results, Self::blend);
            for (wanted, steps) in [(true, then), (false, otherwise)] {
                if !steps.is_empty() {
                    self.steps.push(control::masked(self.mask, inner, condition, wanted, steps));
                }
            }
            self.release(&[inner]);
        } else {
            let [then, otherwise] = [then, otherwise].map(|block| self.arm(self.mask, block, results, Self::copy));
            self.steps.push(control::branch(condition, then, otherwise));
        }
    }

    fn arm(&mut self, mask: Register, block: &Block, results: &[Register], deliver: Deliver<Self>) -> Vec<Step> {
        self.nested(mask, |this| this.block(block, |this| deliver(this, results, &this.all(&block.yields))))
    }

    fn repeat(&mut self, init: &[Value], last: Option<Register>, body: &Block, results: &[Register]) {
        let args = self.define(&body.args);
        let carried = &args[..init.len()];
        self.copy(carried, &self.all(init));
        let counted = last.map(|last| {
            let [zero, one] = self.counting[usize::from(last.is_wide())].expect("made with the constants");
            self.copy(&args[init.len()..], &[zero]);
            (args[init.len()], last, one)
        });
        let diverges = self.varying[body.yields[0].index()] || last.is_some_and(|last| last.varying);
        let (mask, leaving) = (self.allocator.take(Scalar::Bool, true), self.allocator.take(Scalar::Bool, true));
        let mut again = self.allocator.take(Scalar::Bool, diverges);
        let scratch = [mask, leaving, again];
        if diverges {
            self.copy(&[mask], &[self.mask]);
        }
        let (mut advance, mut finish) = (Vec::new(), Vec::new());
        let steps = self.nested(if diverges { mask } else { self.mask }, |this| {
            this.block(body, |this| {
                let yields = this.all(&body.yields);
                if let Some((counter, last, _)) = counted {
                    this.steps.push(arithmetic::compare(Compare::Ne, again, [counter, last]));
                    if this.kernel.constant(body.yields[0]) != Some(1) {
                        this.steps.push(arithmetic::binary(Binary::And, again, [again, yields[0]]));
                    }
                } else {
                    again = yields[0];
                }
                if !diverges {
                    finish = this.nested(this.mask, |this| this.copy(results, &yields[1..]));
                } else if !results.is_empty() {
                    let keep = this.nested(leaving, |this| this.blend(results, &yields[1..]));
                    this.steps.push(control::masked(mask, leaving, again, false, keep));
                }
                advance = this.nested(this.mask, |this| this.copy_at_once(carried, &yields[1..]));
                advance
                    .extend(counted.map(|(counter, _, one)| arithmetic::binary(Binary::Add, counter, [counter, one])));
            });
        });
        let whole = Loop { body: steps, again, advance };
        self.steps.push(if diverges { whole.divergent(mask) } else { whole.uniform() });
        self.steps.append(&mut finish);
        self.release(&args);
        self.release(&scratch);
    }

    /// Like `copy`, where a target may also be another's source.
    fn copy_at_once(&mut self, targets: &[Register], sources: &[Register]) {
        let mut saved = Vec::new();
        let mut sources = sources.to_vec();
        for (index, source) in sources.iter_mut().enumerate() {
            if *source != targets[index] && targets[..index].contains(source) {
                let spare = self.allocator.take(source.ty, source.varying);
                self.copy(&[spare], &[*source]);
                saved.push(spare);
                *source = spare;
            }
        }
        self.copy(targets, &sources);
        self.release(&saved);
    }
}
