//! Runs a kernel's IR for one thread, an instruction at a time.

use weft_kernels::ir::{Access, Atomic, Binary, Block, Inst, Kernel, MessageId, Op, ParamId, Value, evaluate};
use weft_kernels::{Diagnostic, Scalar, Span};

use super::origin::{self, Origin, Register};
use super::races::{Races, Touch, Use};
use super::thread_name;
use crate::array::unravel;
use crate::device::launch::{Launch, Operand, PrintLog, Record};
use crate::error::{Error, ErrorKind, Result};

pub(super) struct Thread<'a, 'b> {
    kernel: &'a Kernel,
    arguments: &'a [usize],
    shape: &'a [usize],
    /// The shape of each parameter.
    shapes: Vec<Vec<usize>>,
    operands: &'a mut [Operand<'b>],
    races: Races,
    log: &'a mut PrintLog,
    position: u32,
    registers: Vec<Register>,
    locals: Vec<Vec<Register>>,
}

impl<'a, 'b> Thread<'a, 'b> {
    pub fn new(
        Launch { kernel, arguments, .. }: &'a Launch,
        shape: &'a [usize],
        shapes: Vec<Vec<usize>>,
        operands: &'a mut [Operand<'b>],
        races: Races,
        log: &'a mut PrintLog,
    ) -> Thread<'a, 'b> {
        let registers = kernel.values.iter().map(|value| plain(value.constant.unwrap_or(0))).collect();
        let locals = kernel.locals.iter().map(|local| match &local.table {
            Some(table) => table.iter().copied().map(plain).collect(),
            None => vec![plain(0); local.len as usize],
        });
        Thread {
            kernel,
            arguments,
            shape,
            shapes,
            operands,
            races,
            log,
            position: 0,
            registers,
            locals: locals.collect(),
        }
    }

    pub fn run(&mut self, position: u32) -> Result<()> {
        self.position = position;
        self.block(&self.kernel.body)
    }

    fn block(&mut self, block: &Block) -> Result<()> {
        block.insts.iter().try_for_each(|inst| self.execute(inst))
    }

    fn get(&self, value: Value) -> Register {
        self.registers[value.index()]
    }

    /// The bits of a value that has an effect.
    fn used(&self, value: Value) -> Result<u64> {
        let Register { bits, origin } = self.get(value);
        origin.map_or(Ok(bits), |origin| Err(self.not_finite(origin)))
    }

    fn set_all(&mut self, targets: &[Value], values: impl IntoIterator<Item = Register>) {
        targets.iter().zip(values).for_each(|(target, value)| self.registers[target.index()] = value);
    }

    fn picked(&self, chosen: Value, span: Span) -> Register {
        Register { origin: origin::of_choice(self.kernel, span, chosen, self.get(chosen)), ..self.get(chosen) }
    }

    fn execute(&mut self, inst: &Inst) -> Result<()> {
        let Inst { op, results, span } = inst;
        match op {
            &Op::Select(condition, a, b) => {
                let Register { bits, origin } = self.get(condition);
                let picked = self.picked(if bits == 1 { a } else { b }, *span);
                self.set_all(results, [Register { origin: origin.or(picked.origin), ..picked }]);
            }
            Op::Element { array, indices, message } => {
                let (shape, mut element) = (&self.shapes[array.index()], 0);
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
                    self.registers[result.index()] = plain(self.load(access.array, byte, self.kernel.ty(result)));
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
                let value = self.locals[local.index()].get(self.used(*index)? as usize).copied();
                self.set_all(results, value);
            }
            Op::LocalStore(local, index, value) => {
                let (index, value) = (self.used(*index)? as usize, self.get(*value));
                self.locals[local.index()].get_mut(index).into_iter().for_each(|entry| *entry = value);
            }
            Op::Assert { condition, message, values } => {
                if self.used(*condition)? == 0 {
                    return Err(self.fault(*message, values.iter().map(|&value| self.get(value).bits).collect()));
                }
            }
            Op::Print(message, values) => {
                let values = values.iter().map(|&value| self.used(value)).collect::<Result<_>>()?;
                self.log.push(Record { thread: self.position, message: *message, values });
            }
            Op::If { condition, then, otherwise } => {
                let block = if self.used(*condition)? == 1 { then } else { otherwise };
                self.block(block)?;
                for (result, &value) in results.iter().zip(&block.yields) {
                    self.registers[result.index()] = self.picked(value, *span);
                }
            }
            Op::Loop { init, last, body } => {
                let last = last.map(|last| self.used(last)).transpose()?;
                let mut carried: Vec<Register> = init.iter().map(|&value| self.get(value)).collect();
                for pass in 0.. {
                    self.set_all(&body.args, carried.drain(..).chain([plain(pass)]));
                    self.block(body)?;
                    carried.extend(body.yields[1..].iter().map(|&value| self.get(value)));
                    if self.used(body.yields[0])? == 0 || Some(pass) == last {
                        break;
                    }
                }
                self.set_all(results, carried);
            }
            _ => {
                let bits = self.arithmetic(op, self.kernel.ty(results[0]));
                let origin = origin::of_result(self.kernel, inst, bits, &self.registers);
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
                (self.position as usize / inner % self.shape[usize::from(axis)]) as u64
            }
            Op::Dim(array, axis) => self.shapes[array.index()][usize::from(axis)] as u64,
            Op::Argument(param, offset) => self.load(param, offset as usize, ty),
            Op::Unary(op, a) => evaluate::unary(op, ty, bits(a)),
            Op::Binary(op, a, b) => evaluate::binary(op, ty, bits(a), bits(b)),
            Op::Compare(op, a, b) => evaluate::compare(op, self.kernel.ty(a), bits(a), bits(b)).into(),
            Op::MulAdd(a, b, c) => evaluate::mul_add(ty, [a, b, c].map(bits)),
            Op::Cast(a) => evaluate::cast(self.kernel.ty(a), ty, bits(a)),
            Op::Bitcast(a) => bits(a),
            _ => unreachable!("`execute` runs the other operations"),
        }
    }

    /// Gives the earlier value.
    fn update(&mut self, atomic: Atomic, access: &Access, offset: u32, value: Value, span: Span) -> Result<u64> {
        let (byte, ty) = (self.touch(access, offset, Use::Update, span)?, self.kernel.ty(value));
        let (old, operand) = (self.load(access.array, byte, ty), self.used(value)?);
        let new = match atomic {
            Atomic::Add => evaluate::binary(Binary::Add, ty, old, operand),
            Atomic::Min => evaluate::binary(Binary::Min, ty, old, operand),
            Atomic::Max => evaluate::binary(Binary::Max, ty, old, operand),
            Atomic::CompareExchange(expected) if self.used(expected)? != old => old,
            Atomic::Exchange | Atomic::CompareExchange(_) => operand,
        };
        let value = ty.to_f64(new);
        if !value.is_finite() && ![old, operand].iter().any(|&bits| origin::passes_on(ty.to_f64(bits), value)) {
            return Err(self.not_finite(Origin { span, value }));
        }
        self.store(access.array, byte, ty, new);
        Ok(old)
    }

    fn load(&self, array: ParamId, byte: usize, ty: Scalar) -> u64 {
        ty.read(&self.operands[self.arguments[array.index()]].buffer().bytes()[byte..])
    }

    fn store(&mut self, array: ParamId, byte: usize, ty: Scalar, bits: u64) {
        if let Operand::Write(buffer) = &mut self.operands[self.arguments[array.index()]] {
            ty.write(bits, &mut buffer.bytes_mut()[byte..]);
        }
    }

    /// The byte at which a scalar lies, unless touching it is a race.
    fn touch(&mut self, access: &Access, offset: u32, how: Use, span: Span) -> Result<usize> {
        let (array, element) = (access.array, self.get(access.element).bits as usize);
        let shift = access.shift.map_or(Ok(0), |shift| self.used(shift))? as usize;
        let size = self.operands[self.arguments[array.index()]].buffer().element_size();
        let byte = element * size + shift + offset as usize;
        let Err(earlier) = self.races.touch(array, byte, Touch { how, thread: self.position, span }) else {
            return Ok(byte);
        };
        let index = match &unravel(element, &self.shapes[array.index()])[..] {
            [only] => only.to_string(),
            index => format!("{index:?}"),
        };
        let [first, second] = [earlier.thread, self.position].map(|position| thread_name(position, self.shape));
        let [there, here] = [earlier.span, span].map(|span| self.kernel.sources.locate(span));
        let (kernel, name) = (&self.kernel.name, &self.kernel.params[array.index()].name);
        let (lines, verbs) = ([there.line(), here.line()], [earlier.how.verb(), how.verb()]);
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
        Record { thread: self.position, message, values }.to_fault(self.kernel, self.shape)
    }

    fn not_finite(&self, Origin { span, value }: Origin) -> Error {
        let what = if value.is_nan() { "a NaN".to_string() } else { format!("an infinity ({value})") };
        let label = format!("in kernel `{}`, {}", self.kernel.name, thread_name(self.position, self.shape));
        let error =
            Diagnostic::error(format!("{what} is produced here")).label(self.kernel.sources.locate(span), label);
        let help = "look for a division by zero, a root or logarithm of a negative number, or too large a time step";
        Error::new(ErrorKind::Fault, error.help(help))
    }
}

fn plain(bits: u64) -> Register {
    Register { bits, origin: None }
}
