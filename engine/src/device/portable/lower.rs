//! Lowers the IR to handlers that work on registers.

use weft_kernels::Scalar;
use weft_kernels::ir::{Access, Atomic, Binary, Block, Compare, Inst, Kernel, LocalId, Op, Value};
use weft_kernels::passes::{Usage, usage};

use super::address::Address;
use super::borrowing::borrowable;
use super::bounds::Element;
use super::control::{self, Loop};
use super::locals::{self, Entry};
use super::machine::{Handler, LANES, Line, MOST_ROWS};
use super::registers::{Allocator, Layout, Register, Uniformity, last_uses, narrow_lane};
use super::scalar_access::{self, Update};
use super::uniformity::{Spread, Uniformities, uniformities};
use super::{access, arithmetic, inputs, linear, mask};

/// The number of cache lines of registers that stay in the L1 cache alongside the data that streams through it.
const CACHED_LINES: usize = 400;
/// The maximum number of lines for a block's registers and local arrays, unless a single row needs more.
const MOST_LINES: usize = 1 << 14;

pub(super) struct Code {
    /// The contents of the first uniform slots.
    pub constants: Vec<Line>,
    /// The handlers that compute the launch-wide values, which are the same in every block.
    pub prologue: Vec<Handler>,
    pub handlers: Vec<Handler>,
    pub layout: Layout,
}

pub(super) fn lower(kernel: &Kernel, spread: Spread) -> Code {
    // Lower twice. Each handler has its registers' addresses built in, and those depend on how many registers the whole
    // kernel needs.
    lower_for(kernel, spread, lower_for(kernel, spread, Layout::default()).layout)
}

/// Returns code together with the layout that it needs. The code is correct only if that equals `layout`.
fn lower_for(kernel: &Kernel, spread: Spread, layout: Layout) -> Code {
    let mut allocator = Allocator::new(layout);
    let mut registers = vec![None; kernel.values.len()];
    let mut constants: Vec<Line> = Vec::new();
    let mut constant = |ty: Scalar, bits: u64| {
        let (wide, narrow) = ([bits; LANES], [narrow_lane(ty, bits); LANES]);
        let bytes = if ty.size() == 8 { bytemuck::bytes_of(&wide) } else { bytemuck::bytes_of(&narrow) };
        constants.extend(bytes.chunks(size_of::<Line>()).map(bytemuck::pod_read_unaligned::<Line>));
        allocator.reserve(ty, Uniformity::Uniform, 1)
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
    let locals =
        kernel.locals.iter().map(|local| allocator.reserve(local.ty, Uniformity::Varying, own_len(local))).collect();
    let local_slots = allocator.varying;
    let usage = usage(kernel);
    let uniformities = uniformities(kernel, spread);
    let last_use = last_uses(kernel);
    let mut lowering = Lowering {
        kernel,
        is_launch_wide: kernel.launch_wide_values(),
        borrowable: borrowable(kernel, &usage, &uniformities.by_value, &last_use),
        usage,
        uniformities,
        last_use,
        allocator,
        registers,
        counting,
        locals,
        prologue: Vec::new(),
        handlers: Vec::new(),
    };
    lowering.block(&kernel.body, |_| ());
    let Allocator { uniform, varying, .. } = lowering.allocator;
    let cached = (CACHED_LINES / (varying - local_slots + 1)).clamp(8, MOST_ROWS);
    let height = cached.min(MOST_LINES / (uniform + varying + 1)).max(1);
    Code {
        constants,
        prologue: lowering.prologue,
        handlers: lowering.handlers,
        layout: Layout { uniform, varying, height },
    }
}

/// Moves values to their targets.
type Deliver<L> = fn(&mut L, &[Register], &[Register]);

struct Lowering<'a> {
    kernel: &'a Kernel,
    usage: Vec<Usage>,
    uniformities: Uniformities,
    is_launch_wide: Vec<bool>,
    borrowable: Vec<bool>,
    last_use: Vec<usize>,
    allocator: Allocator,
    registers: Vec<Option<Register>>,
    /// 0 and 1, for 32-bit and for 64-bit counters.
    counting: [Option<[Register; 2]>; 2],
    locals: Vec<Register>,
    prologue: Vec<Handler>,
    handlers: Vec<Handler>,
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
            let register = self.allocator.take(self.kernel.ty(value), self.uniformities.by_value[value.index()]);
            let may_borrow = self.borrowable[value.index()];
            self.registers[value.index()] = Some(Register { may_borrow, ..register });
        }
        self.all(values)
    }

    fn release(&mut self, registers: &[Register]) {
        registers.iter().for_each(|&register| self.allocator.release(register));
    }

    /// Returns the handlers that `lower` adds.
    fn nested(&mut self, lower: impl FnOnce(&mut Self)) -> Vec<Handler> {
        let outer = std::mem::take(&mut self.handlers);
        lower(self);
        std::mem::replace(&mut self.handlers, outer)
    }

    /// `finish` runs while the values that the block yields are still in registers.
    fn block(&mut self, block: &Block, finish: impl FnOnce(&mut Self)) {
        let mut dying = vec![Vec::new(); block.insts.len() + 1];
        for (index, inst) in block.insts.iter().enumerate() {
            if let [value] = inst.results[..]
                && self.is_launch_wide[value.index()]
            {
                self.hoist(inst, value);
            } else {
                let results = self.define(&inst.results);
                self.inst(inst, &results);
                for (value, register) in inst.results.iter().zip(results) {
                    dying[self.last_use[value.index()]].push(register);
                }
            }
            self.release(&dying[index]);
        }
        finish(self);
        self.release(&dying[block.insts.len()]);
    }

    /// Computes a value in the prologue, in a register that is never reused.
    fn hoist(&mut self, inst: &Inst, value: Value) {
        let register = self.allocator.reserve(self.kernel.ty(value), Uniformity::Uniform, 1);
        self.registers[value.index()] = Some(register);
        let mut handlers = self.nested(|this| this.inst(inst, &[register]));
        self.prologue.append(&mut handlers);
    }

    fn expand(&mut self, registers: &[Register]) {
        let linear = registers.iter().filter(|register| register.is_linear());
        self.handlers.extend(linear.map(|&register| linear::expansion(register)));
    }

    /// Adds a handler that reads the lanes of these registers.
    fn push(&mut self, operands: &[Register], handler: Handler) {
        self.expand(operands);
        self.handlers.push(handler);
    }

    /// Adds the handler `lanewise` or, for a linear result, the handler that `by_runs` builds around it.
    fn compute(
        &mut self,
        out: Register,
        operands: &[Register],
        lanewise: Handler,
        by_runs: impl FnOnce(Handler) -> Handler,
    ) {
        if out.is_linear() { self.handlers.push(by_runs(lanewise)) } else { self.push(operands, lanewise) }
    }

    fn binary(&mut self, op: Binary, out: Register, operands: [Register; 2]) {
        let lanewise = arithmetic::binary(op, out, operands);
        self.compute(out, &operands, lanewise, |lanewise| linear::binary(op, out, operands, lanewise));
    }

    fn compare(&mut self, op: Compare, out: Register, operands: [Register; 2]) {
        let lanewise = arithmetic::compare(op, out, operands);
        self.compute(out, &operands, lanewise, |lanewise| linear::compare(op, out, operands, lanewise));
    }

    fn copy(&mut self, targets: &[Register], sources: &[Register]) {
        for (&target, &source) in targets.iter().zip(sources).filter(|(target, source)| target != source) {
            let lanewise = arithmetic::copy(target, source);
            self.compute(target, &[source], lanewise, |lanewise| linear::cast(target, source, lanewise));
        }
    }

    /// Copies only in the active lanes. The targets must be varying.
    fn blend(&mut self, targets: &[Register], sources: &[Register]) {
        for (&target, &source) in targets.iter().zip(sources) {
            self.push(&[source], mask::blend(target, source));
        }
    }

    fn inst(&mut self, inst: &Inst, results: &[Register]) {
        let mut operands = Vec::new();
        inst.op.operands(|value| operands.push(self.register(value)));
        match (&inst.op, results, &operands[..]) {
            (Op::ThreadIndex(axis), &[out], _) => self.handlers.push(inputs::thread_index(out, usize::from(*axis))),
            (Op::Dim(array, axis), &[out], _) => self.handlers.push(inputs::dim(out, *array, usize::from(*axis))),
            (Op::Argument(param, offset, _), &[out], shift) => {
                let size = self.kernel.params[param.index()].element.size();
                self.push(shift, inputs::argument(out, *param, size, *offset as usize, shift.first().copied()));
            }
            (&Op::Unary(op, _), &[out], &[a]) => {
                self.compute(out, &[a], arithmetic::unary(op, out, a), |lanewise| linear::unary(op, out, a, lanewise));
            }
            (Op::Binary(op, ..), &[out], &[a, b]) => self.binary(*op, out, [a, b]),
            (Op::Compare(op, ..), &[out], &[a, b]) => self.compare(*op, out, [a, b]),
            (Op::MulAdd(..), &[out], &[a, b, c]) => self.handlers.push(arithmetic::mul_add(out, [a, b, c])),
            (Op::Select(..), &[out], &[a, b, c]) => {
                let lanewise = arithmetic::select(out, [a, b, c]);
                self.compute(out, &operands, lanewise, |lanewise| linear::select(out, [a, b, c], lanewise));
            }
            (Op::Cast(_), &[out], &[a]) => {
                self.compute(out, &[a], arithmetic::cast(out, a), |lanewise| linear::cast(out, a, lanewise));
            }
            (Op::Bitcast(_), ..) => self.copy(results, &operands),
            (&Op::Element { array, message, .. }, &[out], indices) => {
                let is_own = self.uniformities.is_own[inst.results[0].index()];
                let handler = Element { out, array, indices: indices.to_vec(), is_own, message }.handler();
                self.compute(out, indices, handler, |by_runs| by_runs);
            }
            (Op::Load(access), ..) => self.in_groups(access, results, access::load),
            (Op::Store(access, values), ..) => self.write(access, values, access::store),
            (Op::Accumulate(access, values), ..) => self.write(access, values, access::accumulate),
            (Op::Atomic(op, access, value), &[out], _) => {
                let update = match op {
                    Atomic::CompareExchange(expected) => Update::CompareExchange(self.register(*expected)),
                    _ => op.combination().map_or(Update::Exchange, Update::Combine),
                };
                let handler = scalar_access::atomic(self.address(access, 0), update, self.register(*value), Some(out));
                self.push(&operands, handler);
            }
            (Op::LocalLoad(local, _), &[out], &[index]) => match &self.kernel.locals[local.index()].table {
                Some(table) => self.push(&[index], locals::table_load(out, table.clone(), index)),
                None => self.push(&[index], self.entry(*local, index).load(out)),
            },
            (Op::LocalStore(local, ..), _, &[index, value]) => {
                self.push(&operands, self.entry(*local, index).store(value))
            }
            (Op::Assert { message, .. }, _, [condition, values @ ..]) => {
                self.handlers.push(control::assert(*condition, *message, values.to_vec()));
            }
            (Op::Print(message, _), _, values) => self.push(values, control::print(*message, values.to_vec())),
            (Op::If { then, otherwise, .. }, _, &[condition]) => self.branch(condition, then, otherwise, results),
            (Op::Loop { init, body, .. }, ..) => {
                let (init, last) = operands.split_at(init.len());
                self.repeat(init, last.first().copied(), body, results);
            }
            _ => unreachable!("valid IR gives each operation its number of operands and results"),
        }
        if matches!(inst.op, Op::Unary(..) | Op::Binary(..) | Op::Cast(_) | Op::Bitcast(_)) {
            self.handlers.extend(arithmetic::wrap(results[0]));
        }
    }

    fn address(&self, access: &Access, part: usize) -> Address {
        let usage = self.usage[access.array.index()];
        Address {
            array: access.array,
            element_size: self.kernel.params[access.array.index()].element.size(),
            position: self.register(access.element),
            shift: access.shift.map(|shift| self.register(shift)),
            offset: access.offsets[part] as usize,
            shared: usage.is_shared() && !usage.is_sum_only(),
        }
    }

    fn write(&mut self, access: &Access, values: &[Value], handler: fn(Address, &[Register]) -> Handler) {
        let values = self.all(values);
        self.expand(&values);
        self.in_groups(access, &values, handler);
    }

    /// Adds a handler for each group of adjacent scalars that can move together.
    fn in_groups(&mut self, access: &Access, scalars: &[Register], handler: fn(Address, &[Register]) -> Handler) {
        let mut start = 0;
        while let Some(first) = scalars.get(start) {
            let address = self.address(access, start);
            let limit = if address.is_plain(first.ty) { access::group_limit(first.ty) } else { 1 };
            let follows = |&part: &usize| {
                scalars[part].ty == first.ty
                    && access.offsets[part] as usize == address.offset + (part - start) * first.ty.size()
            };
            let count = (start..scalars.len()).take(limit).take_while(follows).count();
            self.handlers.push(handler(address, &scalars[start..start + count]));
            start += count;
        }
    }

    fn entry(&self, local: LocalId, index: Register) -> Entry {
        Entry { first: self.locals[local.index()], len: self.kernel.locals[local.index()].len, index }
    }

    fn branch(&mut self, condition: Register, then: &Block, otherwise: &Block, results: &[Register]) {
        if condition.is_uniform() {
            let arms = [then, otherwise].map(|block| self.arm(block, results, Self::copy));
            self.handlers.push(control::uniform_branch(condition, arms));
        } else {
            let words = self.allocator.take(Scalar::U32, Uniformity::Varying);
            // The first arm may overwrite the second's lanes, since those are written afterwards.
            let arms = [self.arm(then, results, Self::copy), self.arm(otherwise, results, Self::blend)];
            self.handlers.push(control::divergent_branch(condition, words, arms));
            self.release(&[words]);
        }
    }

    fn arm(&mut self, block: &Block, results: &[Register], deliver: Deliver<Self>) -> Vec<Handler> {
        self.nested(|this| this.block(block, |this| deliver(this, results, &this.all(&block.yields))))
    }

    fn repeat(&mut self, init: &[Register], last: Option<Register>, body: &Block, results: &[Register]) {
        let args = self.define(&body.args);
        let (carried, counter) = args.split_at(init.len());
        self.copy(carried, init);
        let counted = last.map(|last| {
            let [zero, one] = self.counting[usize::from(last.is_wide())].expect("made with the constants");
            self.copy(counter, &[zero]);
            (counter[0], last, one)
        });
        let ending = last
            .map_or(Uniformity::Uniform, |last| last.uniformity)
            .max(self.uniformities.by_value[body.yields[0].index()]);
        // A 64-bit counter has no runs to compare.
        let ending = if ending == Uniformity::Linear && last.is_some_and(Register::is_wide) {
            Uniformity::Varying
        } else {
            ending
        };
        let words = self.allocator.take(Scalar::U32, Uniformity::Varying);
        let [is_unfinished, goes_on] = [(); 2].map(|()| self.allocator.take(Scalar::Bool, ending));
        let mut again = goes_on;
        let mut advance = Vec::new();
        let mut finish = Vec::new();
        let handlers = self.nested(|this| {
            this.block(body, |this| {
                let yields = this.all(&body.yields);
                match counted {
                    None => again = yields[0],
                    Some((counter, last, _)) if this.kernel.constant(body.yields[0]) == Some(1) => {
                        this.compare(Compare::Ne, goes_on, [counter, last]);
                    }
                    Some((counter, last, _)) => {
                        this.compare(Compare::Ne, is_unfinished, [counter, last]);
                        this.binary(Binary::And, goes_on, [is_unfinished, yields[0]]);
                    }
                }
                let deliver: Deliver<Self> = if ending == Uniformity::Uniform { Self::copy } else { Self::blend };
                finish = this.nested(|this| deliver(this, results, &yields[1..]));
                advance = this.nested(|this| this.copy_at_once(carried, &yields[1..]));
                advance
                    .extend(counted.map(|(counter, _, one)| arithmetic::binary(Binary::Add, counter, [counter, one])));
            });
        });
        let whole = Loop { body: handlers, again, advance, finish };
        self.handlers.push(if ending == Uniformity::Uniform { whole.uniform() } else { whole.divergent(words) });
        self.release(&args);
        self.release(&[words, is_unfinished, goes_on]);
    }

    /// A parallel move: like `copy`, but a target may also be the source of another.
    fn copy_at_once(&mut self, targets: &[Register], sources: &[Register]) {
        let mut saved = Vec::new();
        let mut sources = sources.to_vec();
        for (index, source) in sources.iter_mut().enumerate() {
            if *source != targets[index] && targets[..index].contains(source) {
                let spare = self.allocator.take(source.ty, source.uniformity);
                self.copy(&[spare], &[*source]);
                saved.push(spare);
                *source = spare;
            }
        }
        self.copy(targets, &sources);
        self.release(&saved);
    }
}
