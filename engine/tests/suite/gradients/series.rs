//! Runs a kernel's derivative rules on truncated Taylor series, which gives derivatives of higher order.

use std::array::from_fn;

use weft_kernels::adjoint::Differentiable;
use weft_kernels::ir::{Binary, Block, Inst, Kernel, Op, Unary, Value, evaluate};
use weft_kernels::{Program, Scalar, Source};

/// The coefficients of 1, t, t² and t³.
type Series = [f64; 4];

/// A scalar's bits and, for a float, the rest of its series. The constant term is left at 0.
#[derive(Clone, Copy, Default)]
struct Number {
    bits: u64,
    change: Series,
}

pub fn with_rules(text: &str) -> Differentiable {
    let program = Program::parse(&[Source::new("table.rs", text)], &|_| Err(std::io::ErrorKind::NotFound.into()));
    let program = program.unwrap();
    program.differentiable(&program.declared_instances().unwrap()[0].compile(false).unwrap()).unwrap()
}

/// The value and three derivatives, along `direction`, of each float that a kernel of the table stores.
pub fn derivatives(kernel: &Kernel, point: &[f64], direction: &[f64]) -> Vec<Series> {
    let constant = |info: &weft_kernels::ir::ValueInfo| plain(info.constant.unwrap_or(0));
    let local = |local: &weft_kernels::ir::Local| match &local.table {
        Some(table) => table.iter().copied().map(plain).collect(),
        None => vec![Number::default(); local.len as usize],
    };
    let input = |(x, along): (&f64, &f64)| Number { bits: x.to_bits(), change: [0.0, *along, 0.0, 0.0] };
    let mut thread = Thread {
        kernel,
        values: kernel.values.iter().map(constant).collect(),
        locals: kernel.locals.iter().map(local).collect(),
        inputs: point.iter().zip(direction).map(input).collect(),
        stored: Vec::new(),
    };
    thread.block(&kernel.body);
    thread.stored.iter().map(|&[value, first, second, third]| [value, first, 2.0 * second, 6.0 * third]).collect()
}

fn plain(bits: u64) -> Number {
    Number { bits, change: Series::default() }
}

fn product(a: Series, b: Series) -> Series {
    // A term that is absent stays so, even beside an infinite one.
    from_fn(|n| (0..=n).filter(|&k| a[k] != 0.0 && b[n - k] != 0.0).map(|k| a[k] * b[n - k]).sum())
}

/// By the recurrence that `a * y' = exponent * a' * y` gives.
fn power(a: Series, exponent: f64) -> Series {
    let mut y = [a[0].powf(exponent), 0.0, 0.0, 0.0];
    for n in 1..4 {
        let term = |k: usize| (exponent * k as f64 - (n - k) as f64) * a[k] * y[n - k] / (n as f64 * a[0]);
        y[n] = (1..=n).filter(|&k| a[k] != 0.0).map(term).sum();
    }
    y
}

fn sum(a: Series, b: Series, sign: f64) -> Series {
    from_fn(|n| a[n] + sign * b[n])
}

struct Thread<'a> {
    kernel: &'a Kernel,
    values: Vec<Number>,
    locals: Vec<Vec<Number>>,
    inputs: Vec<Number>,
    stored: Vec<Series>,
}

impl Thread<'_> {
    fn number(&self, value: Value) -> Number {
        self.values[value.index()]
    }

    fn bits(&self, value: Value) -> u64 {
        self.number(value).bits
    }

    fn series(&self, value: Value) -> Series {
        let Number { bits, mut change } = self.number(value);
        change[0] = if self.kernel.ty(value) == Scalar::F64 { f64::from_bits(bits) } else { 0.0 };
        change
    }

    fn assign(&mut self, targets: &[Value], numbers: &[Number]) {
        targets.iter().zip(numbers).for_each(|(target, number)| self.values[target.index()] = *number);
    }

    /// Gives what it yields.
    fn block(&mut self, block: &Block) -> Vec<Number> {
        for inst in &block.insts {
            let results = self.run(inst);
            self.assign(&inst.results, &results);
        }
        block.yields.iter().map(|&value| self.number(value)).collect()
    }

    fn run(&mut self, inst: &Inst) -> Vec<Number> {
        match &inst.op {
            Op::If { condition, then, otherwise } => {
                self.block(if self.bits(*condition) == 1 { then } else { otherwise })
            }
            Op::Loop { init, last, body } => {
                let mut carried: Vec<_> = init.iter().map(|&value| self.number(value)).collect();
                for counter in 0..=last.map_or(u64::MAX, |last| self.bits(last)) {
                    self.assign(&body.args, &[carried, vec![plain(counter)]].concat());
                    carried = self.block(body);
                    if carried.remove(0).bits == 0 {
                        break;
                    }
                }
                carried
            }
            // There is one row, so an element is known by its column.
            Op::Element { indices, .. } => vec![self.number(indices[1])],
            Op::Load(access) => vec![self.inputs[self.bits(access.element) as usize]],
            Op::Store(_, values) => {
                self.stored.push(self.series(values[0]));
                Vec::new()
            }
            Op::LocalLoad(local, index) => vec![self.locals[local.index()][self.bits(*index) as usize]],
            Op::LocalStore(local, index, value) => {
                let index = self.bits(*index) as usize;
                self.locals[local.index()][index] = self.number(*value);
                Vec::new()
            }
            Op::Assert { .. } => Vec::new(),
            op => vec![self.arithmetic(op, self.kernel.ty(inst.results[0]))],
        }
    }

    fn arithmetic(&self, op: &Op, ty: Scalar) -> Number {
        let (bits, mut change) = match *op {
            Op::Select(condition, a, b) => return self.number(if self.bits(condition) == 1 { a } else { b }),
            Op::ThreadIndex(_) => return plain(0),
            Op::Compare(op, a, b) => {
                return plain(evaluate::compare(op, self.kernel.ty(a), self.bits(a), self.bits(b)).into());
            }
            Op::Cast(a) => return plain(evaluate::cast(self.kernel.ty(a), ty, self.bits(a))),
            Op::Bitcast(a) => return plain(self.bits(a)),
            Op::MulAdd(a, b, c) => (
                evaluate::mul_add(ty, [a, b, c].map(|value| self.bits(value))),
                sum(product(self.series(a), self.series(b)), self.series(c), 1.0),
            ),
            Op::Unary(op, a) => {
                let x = self.series(a);
                let series = match op {
                    Unary::Neg => x.map(|term| -term),
                    Unary::Abs => x.map(|term| term * x[0].signum()),
                    Unary::Sqrt => power(x, 0.5),
                    _ => Series::default(),
                };
                (evaluate::unary(op, ty, self.bits(a)), series)
            }
            Op::Binary(op, a, b) => {
                let bits = evaluate::binary(op, ty, self.bits(a), self.bits(b));
                let [x, y] = [a, b].map(|value| self.series(value));
                let series = match op {
                    Binary::Add => sum(x, y, 1.0),
                    Binary::Sub => sum(x, y, -1.0),
                    Binary::Mul => product(x, y),
                    Binary::Div => product(x, power(y, -1.0)),
                    Binary::Min | Binary::Max if bits == self.bits(a) => x,
                    Binary::Min | Binary::Max | Binary::Modelled => y,
                    _ => Series::default(),
                };
                (bits, series)
            }
            _ => panic!("the table's kernels have no `{op:?}`"),
        };
        change[0] = 0.0;
        Number { bits, change }
    }
}
