//! Runs a kernel's IR for one thread, an instruction at a time.

use weft_kernels::ir::{Access, Atomic, Block, Inst, Kernel, MessageId, Op, ParamId, Value, evaluate};
use weft_kernels::passes::WaitingLoop;
use weft_kernels::{Diagnostic, Scalar, Span};

use super::origin::{self, Origin, Register};
use super::races::{Races, Touch, Use};
use crate::array::unravel;
use crate::device::launch::{Launch, Operand, PrintLog, Record};
use crate::error::{Error, ErrorKind, Result};

/// The maximum number of iterations of a waiting loop before the thread yields, if each of them changes something.
const ITERATIONS_IN_A_TURN: u64 = 64;

/// The state that a thread needs to resume where it stopped.
#[derive(Clone)]
pub(super) struct Thread<'a> {
    pub position: u32,
    registers: Vec<Register>,
    locals: Vec<Vec<Register>>,
    /// The blocks that it is in, outermost first.
    stack: Vec<Cursor<'a>>,
}

#[derive(Clone, Copy)]
struct Cursor<'a> {
    block: &'a Block,
    /// The instruction to run next. In an outer block, the instruction before it holds the next block on the stack.
    next: usize,
    iteration: u64,
}

#[derive(PartialEq)]
pub(super) enum Outcome {
    Ended,
    Waits,
}

impl Thread<'_> {
    pub fn bytes(&self) -> usize {
        let registers = self.registers.len() + self.locals.iter().map(Vec::len).sum::<usize>();
        size_of::<Self>() + registers * size_of::<Register>()
    }
}

pub(super) struct Evaluator<'a, 'b> {
    kernel: &'a Kernel,
    arguments: &'a [usize],
    waiting_loops: &'a [WaitingLoop],
    shape: &'a [usize],
    /// The shape of each parameter.
    shapes: Vec<Vec<usize>>,
    operands: &'a mut [Operand<'b>],
    /// Set only for the sanitizer. Non-finite values are traced only if it is set, too.
    races: Option<Races>,
    log: &'a mut PrintLog,
    /// The running thread.
    pub thread: Thread<'a>,
    /// Set by anything that could let a waiting thread make progress.
    pub has_changed: bool,
}

impl<'a, 'b> Evaluator<'a, 'b> {
    pub fn new(
        launch: &'a Launch,
        waiting_loops: &'a [WaitingLoop],
        shape: &'a [usize],
        shapes: Vec<Vec<usize>>,
        operands: &'a mut [Operand<'b>],
        races: Option<Races>,
        log: &'a mut PrintLog,
    ) -> Evaluator<'a, 'b> {
        let kernel = &*launch.kernel;
        let registers = kernel.values.iter().map(|value| plain(value.constant.unwrap_or(0))).collect();
        let locals = kernel.locals.iter().map(|local| match &local.table {
            Some(table) => table.iter().copied().map(plain).collect(),
            None => vec![plain(0); local.len as usize],
        });
        let thread = Thread { position: 0, registers, locals: locals.collect(), stack: Vec::new() };
        let arguments = &launch.arguments;
        Evaluator { kernel, arguments, waiting_loops, shape, shapes, operands, races, log, thread, has_changed: false }
    }

    pub fn start(&mut self, position: u32) -> Result<Outcome> {
        self.thread.position = position;
        self.thread.stack.clear();
        self.enter(&self.kernel.body);
        self.resume()
    }

    /// Runs the thread until it ends, or yields in a waiting loop.
    pub fn resume(&mut self) -> Result<Outcome> {
        while let Some(cursor) = self.thread.stack.last_mut() {
            let Some(inst) = cursor.block.insts.get(cursor.next) else {
                if self.leave()? {
                    return Ok(Outcome::Waits);
                }
                continue;
            };
            cursor.next += 1;
            self.execute(inst)?;
        }
        Ok(Outcome::Ended)
    }

    fn enter(&mut self, block: &'a Block) {
        self.thread.stack.push(Cursor { block, next: 0, iteration: 0 });
    }

    /// Ends the innermost block, or starts its next iteration. Returns whether the thread should now yield.
    fn leave(&mut self) -> Result<bool> {
        let Some(Cursor { block, iteration, .. }) = self.thread.stack.pop() else { return Ok(false) };
        let Some(outer) = self.thread.stack.last() else { return Ok(false) };
        let Inst { op, results, span } = &outer.block.insts[outer.next - 1];
        let Op::Loop { last, .. } = op else {
            for (result, &value) in results.iter().zip(&block.yields) {
                self.thread.registers[result.index()] = self.picked(value, *span);
            }
            return Ok(false);
        };
        let again = block.yields[0];
        let may_wait = self.waiting_loops.iter().any(|waiting| waiting.again == again);
        let carried: Vec<Register> = block.yields[1..].iter().map(|&value| self.get(value)).collect();
        if self.used(again)? == 0 || last.is_some_and(|last| self.get(last).bits == iteration) {
            self.has_changed |= may_wait;
            self.set_all(results, carried);
            return Ok(false);
        }
        let is_idle =
            last.is_none() && block.args.iter().zip(&carried).all(|(&arg, next)| self.get(arg).bits == next.bits);
        self.has_changed |= may_wait && !is_idle;
        let iteration = iteration + 1;
        self.set_all(&block.args, carried.into_iter().chain([plain(iteration)]));
        self.thread.stack.push(Cursor { block, next: 0, iteration });
        Ok(may_wait && (is_idle || iteration.is_multiple_of(ITERATIONS_IN_A_TURN)))
    }

    fn get(&self, value: Value) -> Register {
        self.thread.registers[value.index()]
    }

    /// The bits of a value that has an effect. It is an error if the value is tainted by a NaN or an infinity.
    fn used(&self, value: Value) -> Result<u64> {
        let Register { bits, origin } = self.get(value);
        origin.map_or(Ok(bits), |origin| Err(self.not_finite(origin)))
    }

    fn set_all(&mut self, targets: &[Value], values: impl IntoIterator<Item = Register>) {
        targets.iter().zip(values).for_each(|(target, value)| self.thread.registers[target.index()] = value);
    }

    fn picked(&self, chosen: Value, span: Span) -> Register {
        let register = self.get(chosen);
        let origin = self.races.as_ref().and_then(|_| origin::of_choice(self.kernel, span, chosen, register));
        Register { origin, ..register }
    }

    fn execute(&mut self, inst: &'a Inst) -> Result<()> {
        let Inst { op, results, span } = inst;
        match op {
            &Op::Select(condition, a, b) => {
                let Register { bits, origin } = self.get(condition);
                let picked = self.picked(if bits == 1 { a } else { b }, *span);
                self.set_all(results, [Register { origin: origin.or(picked.origin), ..picked }]);
            }
            Op::Element { array, indices, message } => {
                let shape = &self.shapes[array.index()];
                let mut element = 0;
                for (&index, &dim) in indices.iter().zip(shape) {
                    let index = self.used(index)?;
                    if index >= dim as u64 {
                        let values = indices.iter().map(|&index| self.get(index).bits);
                        return Err(self.fault(*message, values.chain(shape.iter().map(|&dim| dim as u64)).collect()));
                    }
                    element = element * dim as u64 + index;
                }
                self.set_all(results, [plain(element)]);
            }
            Op::Load(access) => {
                for (&result, &offset) in results.iter().zip(&access.offsets) {
                    let byte = self.touch(access, offset, Use::Read, *span)?;
                    self.thread.registers[result.index()] =
                        plain(self.load(access.array, byte, self.kernel.ty(result)));
                }
            }
            Op::Store(access, values) => {
                for (&value, &offset) in values.iter().zip(&access.offsets) {
                    let byte = self.touch(access, offset, Use::Store, *span)?;
                    self.store(access.array, byte, self.kernel.ty(value), self.used(value)?);
                }
            }
            Op::Accumulate(access, values) => {
                for (&value, &offset) in values.iter().zip(&access.offsets) {
                    self.update(Atomic::Add, access, offset, value, *span)?;
                }
            }
            Op::Atomic(atomic, access, value) => {
                let earlier = self.update(*atomic, access, access.offsets[0], *value, *span)?;
                self.set_all(results, [plain(earlier)]);
            }
            Op::LocalLoad(local, index) => {
                let value = self.thread.locals[local.index()].get(self.used(*index)? as usize).copied();
                self.set_all(results, value);
            }
            Op::LocalStore(local, index, value) => {
                let index = self.used(*index)? as usize;
                let value = self.get(*value);
                if let Some(entry) = self.thread.locals[local.index()].get_mut(index) {
                    self.has_changed |= std::mem::replace(entry, value).bits != value.bits;
                }
            }
            Op::Assert { condition, message, values } => {
                if self.used(*condition)? == 0 {
                    return Err(self.fault(*message, values.iter().map(|&value| self.get(value).bits).collect()));
                }
            }
            Op::Print(message, values) => {
                let values = values.iter().map(|&value| self.used(value)).collect::<Result<_>>()?;
                self.log.push(Record { thread: self.thread.position, message: *message, values });
            }
            Op::If { condition, then, otherwise } => {
                let block = if self.used(*condition)? == 1 { then } else { otherwise };
                self.enter(block);
            }
            Op::Loop { init, last, body } => {
                last.map(|last| self.used(last)).transpose()?;
                for (arg, &value) in body.args.iter().zip(init) {
                    self.thread.registers[arg.index()] = self.get(value);
                }
                self.set_all(&body.args[init.len()..], [plain(0)]);
                self.enter(body);
            }
            _ => {
                let bits = self.arithmetic(op, self.kernel.ty(results[0]));
                let origin = self
                    .races
                    .as_ref()
                    .and_then(|_| origin::of_result(self.kernel, inst, bits, &self.thread.registers));
                self.set_all(results, [Register { bits, origin }]);
            }
        }
        Ok(())
    }

    fn arithmetic(&self, op: &Op, ty: Scalar) -> u64 {
        let bits = |value: Value| self.get(value).bits;
        match *op {
            Op::ThreadIndex(axis) => {
                let inner: usize = self.shape[usize::from(axis) + 1..].iter().product();
                (self.thread.position as usize / inner % self.shape[usize::from(axis)]) as u64
            }
            Op::Dim(array, axis) => self.shapes[array.index()][usize::from(axis)] as u64,
            Op::Argument(param, offset, shift) => {
                let last = self.kernel.params[param.index()].element.size() - ty.size();
                self.load(param, (offset as usize + shift.map_or(0, bits) as usize).min(last), ty)
            }
            Op::Unary(op, a) => evaluate::unary(op, ty, bits(a)),
            Op::Binary(op, a, b) => evaluate::binary(op, ty, bits(a), bits(b)),
            Op::Compare(op, a, b) => evaluate::compare(op, self.kernel.ty(a), bits(a), bits(b)).into(),
            Op::MulAdd(a, b, c, _) => evaluate::mul_add(ty, [a, b, c].map(bits)),
            Op::Cast(a) => evaluate::cast(self.kernel.ty(a), ty, bits(a)),
            Op::Bitcast(a) => bits(a),
            _ => unreachable!("`execute` runs the other operations"),
        }
    }

    /// Returns the previous value.
    fn update(&mut self, atomic: Atomic, access: &Access, offset: u32, value: Value, span: Span) -> Result<u64> {
        let byte = self.touch(access, offset, Use::Update, span)?;
        let ty = self.kernel.ty(value);
        let old = self.load(access.array, byte, ty);
        let operand = self.used(value)?;
        let new = match atomic {
            Atomic::CompareExchange(expected) if self.used(expected)? != old => old,
            _ => atomic.combination().map_or(operand, |op| evaluate::binary(op, ty, old, operand)),
        };
        let value = ty.to_f64(new);
        if self.races.is_some()
            && !value.is_finite()
            && ![old, operand].iter().any(|&bits| origin::passes_on(ty.to_f64(bits), value))
        {
            return Err(self.not_finite(Origin { span, value }));
        }
        self.store(access.array, byte, ty, new);
        Ok(old)
    }

    fn load(&self, array: ParamId, byte: usize, ty: Scalar) -> u64 {
        ty.read(&self.operands[self.arguments[array.index()]].buffer().bytes()[byte..])
    }

    fn store(&mut self, array: ParamId, byte: usize, ty: Scalar, bits: u64) {
        self.has_changed |= self.load(array, byte, ty) != bits;
        if let Operand::Write(buffer) = &mut self.operands[self.arguments[array.index()]] {
            ty.write(bits, &mut buffer.bytes_mut()[byte..]);
        }
    }

    /// The byte offset of a scalar. It is an error if accessing it is a race.
    fn touch(&mut self, access: &Access, offset: u32, how: Use, span: Span) -> Result<usize> {
        let array = access.array;
        let element = self.get(access.element).bits as usize;
        let shift = access.shift.map_or(Ok(0), |shift| self.used(shift))? as usize;
        let size = self.operands[self.arguments[array.index()]].buffer().element_size();
        let byte = element * size + shift + offset as usize;
        let touch = Touch { how, thread: self.thread.position, span };
        let Some(Err(earlier)) = self.races.as_mut().map(|races| races.touch(array, byte, touch)) else {
            return Ok(byte);
        };
        let index = match &unravel(element, &self.shapes[array.index()])[..] {
            [only] => only.to_string(),
            index => format!("{index:?}"),
        };
        let [first, second] = [earlier.thread, self.thread.position].map(|position| thread_name(position, self.shape));
        let [there, here] = [earlier.span, span].map(|span| self.kernel.sources.locate(span));
        let kernel = &self.kernel.name;
        let name = &self.kernel.params[array.index()].name;
        let lines = [there.line(), here.line()];
        let verbs = [earlier.how.verb(), how.verb()];
        let message = format!(
            "data race on `{name}[{index}]` in kernel `{kernel}`: {first} {} on line {}, and {second} {} on line {}",
            verbs[0], lines[0], verbs[1], lines[1]
        );
        let error = Diagnostic::error(message).label(here, format!("{second} {}", verbs[1]));
        let error = error.label(there, format!("{first} {}", verbs[0]));
        Err(Error::new(
            ErrorKind::Fault,
            error.help("write to a second array and `swap` them, or use `+=` or an atomic"),
        ))
    }

    fn fault(&self, message: MessageId, values: Vec<u64>) -> Error {
        Record { thread: self.thread.position, message, values }.to_fault(self.kernel, self.shape)
    }

    /// The fault for a deadlocked thread. `limit` is set if a limit is keeping other threads from starting.
    pub fn deadlock(&self, limit: Option<usize>) -> Error {
        let again = self.thread.stack.last().map(|cursor| cursor.block.yields[0]);
        let span = self.waiting_loops.iter().find(|waiting| Some(waiting.again) == again).map(|waiting| waiting.span);
        let (message, help) = match limit {
            None => (
                "this loop waits for a write that no thread will make".to_owned(),
                "release each lock on every path, and start from locks that are free",
            ),
            Some(limit) => (
                format!("more threads wait at once than the limit of {limit} for this kernel"),
                "split the kernel in two where its threads must synchronise",
            ),
        };
        let label = format!("in kernel `{}`, {}", self.kernel.name, thread_name(self.thread.position, self.shape));
        let error = Diagnostic::error(message).label(self.kernel.sources.locate(span.unwrap_or_default()), label);
        Error::new(ErrorKind::Fault, error.help(help))
    }

    fn not_finite(&self, Origin { span, value }: Origin) -> Error {
        let what = if value.is_nan() { "a NaN".to_string() } else { format!("an infinity ({value})") };
        let label = format!("in kernel `{}`, {}", self.kernel.name, thread_name(self.thread.position, self.shape));
        let error =
            Diagnostic::error(format!("{what} is produced here")).label(self.kernel.sources.locate(span), label);
        let help = "look for a division by zero, a root or logarithm of a negative number, or too large a time step";
        Error::new(ErrorKind::Fault, error.help(help))
    }
}

fn plain(bits: u64) -> Register {
    Register { bits, origin: None }
}

/// A thread as messages name it.
fn thread_name(position: u32, shape: &[usize]) -> String {
    match &crate::array::unravel(position as usize, shape)[..] {
        [] | [_] => format!("thread {position}"),
        index => format!("thread ({})", index.iter().map(usize::to_string).collect::<Vec<_>>().join(", ")),
    }
}
