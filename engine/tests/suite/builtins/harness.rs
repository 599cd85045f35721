//! Evaluates the same expressions in Rust and in a kernel.

use std::collections::BTreeMap;

use weft::{AnyArray, Array, Device, Element, Kernels, Op, Simulation};

use super::values::{Random, Sample, Scalar};
use crate::support::devices;

const ROWS: usize = 1001;

/// A kernel takes no more expressions once it writes this many words. A driver's time to compile grows with their square.
const WORDS_IN_A_KERNEL: usize = 100;

/// Writes any value, as 32-bit words, down this thread's column of `out`. Such stores are the quickest to compile.
const PUT: &str = "
fn put<T>(out: &mut Array2<u32>, at: &mut i32, x: T) { out[[*at, tid()]] = x as u32; *at += 1; }
fn put(out: &mut Array2<u32>, at: &mut i32, x: u64) { put(out, at, x as u32); put(out, at, (x >> 32) as u32); }
fn put(out: &mut Array2<u32>, at: &mut i32, x: i64) { put(out, at, x as u64); }
fn put(out: &mut Array2<u32>, at: &mut i32, x: f32) { put(out, at, x.to_bits()); }
fn put(out: &mut Array2<u32>, at: &mut i32, x: f64) { put(out, at, x.to_bits()); }
fn put<T, const N: usize>(out: &mut Array2<u32>, at: &mut i32, x: [T; N]) { for k in 0..N { put(out, at, x[k]); } }
fn put<T, const N: usize>(out: &mut Array2<u32>, at: &mut i32, x: Vector<T, N>) { put(out, at, x.to_array()); }
fn put<T>(out: &mut Array2<u32>, at: &mut i32, x: Quaternion<T>) { put(out, at, x.to_array()); }
fn put<T>(out: &mut Array2<u32>, at: &mut i32, x: Complex<T>) { put(out, at, [x.re, x.im]); }
fn put<T, const R: usize, const C: usize>(out: &mut Array2<u32>, at: &mut i32, x: Matrix<T, R, C>) {
    for col in 0..C { put(out, at, x.col(col)); }
}
fn put<A, B>(out: &mut Array2<u32>, at: &mut i32, x: (A, B)) { put(out, at, x.0); put(out, at, x.1); }
fn put<A, B, C>(out: &mut Array2<u32>, at: &mut i32, x: (A, B, C)) { put(out, at, ((x.0, x.1), x.2)); }
fn put<A, B, C, D>(out: &mut Array2<u32>, at: &mut i32, x: (A, B, C, D)) { put(out, at, ((x.0, x.1), (x.2, x.3))); }
";

/// What the inputs are, and how well the results must agree. A GPU gets ordinary inputs and a tolerance throughout.
#[derive(Clone, Copy, PartialEq)]
pub enum Check {
    /// The same bits for any input, except that all NaNs are alike.
    Exact,
    /// The same bits for small inputs that are not zero.
    Ordinary,
    /// Nearly the same for those, because a transcendental function is involved.
    Near,
}

/// `compare!(Check, [Alias = Type, ..], |input: Type, ..| { expression; .. })`. With `rust => kernel;` in place of an
/// expression, the two sides have different text.
macro_rules! compare {
    ($check:ident, [$($alias:ident = $aliased:ty),*], |$($input:ident: $ty:ty),*| { $($rust:expr $(=> $kernel:expr)?;)* }) => {
        #[allow(clippy::all, dead_code, reason = "the expressions are there to be tested, not to be good style")]
        {
            use super::values::Flatten;
            $(type $alias = $aliased;)*
            let mut comparison = super::harness::Comparison::new(
                super::harness::Check::$check,
                concat!($("type ", stringify!($alias), " = ", stringify!($aliased), "; "),*),
            );
            $(let $input = comparison.input::<$ty>(stringify!($input), stringify!($ty));)*
            comparison.run(&[$(last_text!($rust $(, $kernel)?)),*], &|_row, results| {
                $(let $input = $input[_row];)*
                $($rust.flatten(results.next());)*
            });
        }
    };
}

macro_rules! last_text {
    ($only:expr) => {
        stringify!($only)
    };
    ($first:expr, $last:expr) => {
        stringify!($last)
    };
}

pub struct Comparison {
    check: Check,
    aliases: &'static str,
    random: Random,
    inputs: Vec<Input>,
}

struct Input {
    name: &'static str,
    ty: &'static str,
    array: AnyArray,
    show: Box<dyn Fn(usize) -> String>,
}

/// The scalars of one row, and where those of each expression start.
#[derive(Default)]
pub struct Results {
    scalars: Vec<Scalar>,
    starts: Vec<usize>,
}

impl Results {
    #[inline(never)]
    pub fn next(&mut self) -> &mut Vec<Scalar> {
        self.starts.push(self.scalars.len());
        &mut self.scalars
    }
}

fn is_ordinary(check: Check, row: usize) -> bool {
    check != Check::Exact || row < ROWS / 8
}

impl Comparison {
    pub fn new(check: Check, aliases: &'static str) -> Comparison {
        Comparison { check, aliases, random: Random(1), inputs: Vec::new() }
    }

    fn rows(&self) -> usize {
        if self.check == Check::Exact { ROWS } else { ROWS / 8 }
    }

    #[inline(never)]
    pub fn input<T: Sample>(&mut self, name: &'static str, ty: &'static str) -> Vec<T> {
        let rows = 0..self.rows();
        let values: Vec<T> = rows.map(|row| T::sample(&mut self.random, !is_ordinary(self.check, row))).collect();
        let shown = values.clone();
        let show = Box::new(move |row| format!("{name} = {:?}", shown[row]));
        self.inputs.push(Input { name, ty, array: array(&values), show });
        values
    }

    fn kernel(&self, expressions: &[&str]) -> String {
        let params: String = self.inputs.iter().map(|i| format!("all_{}: &Array<{}>, ", i.name, i.ty)).collect();
        let loads: String = self.inputs.iter().map(|i| format!("let {0} = all_{0}[tid()];\n", i.name)).collect();
        let puts: String = expressions.iter().map(|text| format!("put(out, &mut at, {text});\n")).collect();
        let body = format!("{loads}let mut at = 0;\n{puts}assert_eq!(at, out.dim(0));");
        format!("{PUT}{}\n#[kernel]\nfn test({params}out: &mut Array2<u32>) {{\n{body}\n}}", self.aliases)
    }

    /// Kernels that share out the expressions in order, each with the number of words that a thread writes.
    fn kernels(&self, expressions: &[&str], results: &Results) -> Vec<(Kernels, usize)> {
        let mut kernels = Vec::new();
        let mut first = 0;
        for next in 1..=expressions.len() {
            let end = results.starts.get(next).copied().unwrap_or(results.scalars.len());
            let written = results.scalars[results.starts[first]..end].iter().copied().map(words).sum();
            if written >= WORDS_IN_A_KERNEL || next == expressions.len() {
                kernels.push((parse(&self.kernel(&expressions[first..next])), written));
                first = next;
            }
        }
        kernels
    }

    pub fn run(self, expressions: &[&str], native: &dyn Fn(usize, &mut Results)) {
        let mut expected: Vec<Results> = (0..self.rows()).map(|_| Results::default()).collect();
        expected.iter_mut().enumerate().for_each(|(row, results)| native(row, results));
        let kernels = self.kernels(expressions, &expected[0]);
        let mut failures = BTreeMap::new();
        for device in devices() {
            let inputs = self.inputs.iter().map(|input| (format!("all_{}", input.name), input.array.clone()));
            let launch = |(kernel, words): &(Kernels, usize)| {
                launch_over(self.rows(), &device, kernel, inputs.clone(), &[*words, self.rows()])
            };
            let out: Vec<u32> = kernels.iter().flat_map(launch).collect();
            // Elsewhere glam adds the lanes of its SIMD types in another order.
            let exact = is_cpu(&device) && cfg!(target_arch = "x86_64");
            for (row, results) in expected.iter().enumerate().filter(|(row, _)| exact || is_ordinary(self.check, *row))
            {
                let mut written = out[row..].iter().step_by(self.rows()).copied();
                for (column, &wanted) in results.scalars.iter().enumerate() {
                    let got = decode(&mut written, wanted);
                    if !agree(got, wanted, exact && self.check != Check::Near) {
                        let index = results.starts.partition_point(|&start| start <= column) - 1;
                        failures.entry(index).or_insert_with(|| {
                            let inputs: Vec<_> = self.inputs.iter().map(|input| (input.show)(row)).collect();
                            let (text, part) = (expressions[index], column - results.starts[index]);
                            let (device, inputs) = (device.name(), inputs.join(", "));
                            format!("{device}: scalar {part} of `{text}` is {got:?}, not {wanted:?}, for {inputs}\n")
                        });
                    }
                }
            }
        }
        assert!(failures.is_empty(), "{}\n{}", self.aliases, failures.into_values().collect::<String>());
    }
}

fn words(scalar: Scalar) -> usize {
    if matches!(scalar, Scalar::Long(_) | Scalar::F64(_)) { 2 } else { 1 }
}

fn decode(written: impl Iterator<Item = u32>, like: Scalar) -> Scalar {
    let bits = written.take(words(like)).zip([0, 32]).map(|(word, shift)| u64::from(word) << shift).sum();
    match like {
        Scalar::Word(_) => Scalar::Word(bits as u32),
        Scalar::Long(_) => Scalar::Long(bits),
        Scalar::F32(_) => Scalar::F32(f32::from_bits(bits as u32)),
        Scalar::F64(_) => Scalar::F64(f64::from_bits(bits)),
    }
}

fn agree(got: Scalar, wanted: Scalar, exact: bool) -> bool {
    let (got, wanted, tolerance) = match (got, wanted) {
        (Scalar::F32(got), Scalar::F32(wanted)) => (f64::from(got), f64::from(wanted), 1e-4),
        (Scalar::F64(got), Scalar::F64(wanted)) => (got, wanted, 1e-11),
        _ => return got == wanted,
    };
    let near = wanted.is_finite() && (got - wanted).abs() <= tolerance * wanted.abs().max(1.0);
    got.to_bits() == wanted.to_bits() || (got.is_nan() && wanted.is_nan()) || (near && !exact)
}

pub fn is_cpu(device: &Device) -> bool {
    device.name() != "gpu"
}

pub fn array<T: Element>(values: &[T]) -> AnyArray {
    Array::from_slice(values).unwrap().into()
}

pub fn parse(text: &str) -> Kernels {
    Kernels::parse("test.rs", text).unwrap_or_else(|error| panic!("{error}"))
}

/// Runs the kernel `test` with a thread for each row of the array `out`, and returns that array.
pub fn launch<T: Element + Copy>(
    device: &Device,
    kernels: &Kernels,
    inputs: impl IntoIterator<Item = (String, AnyArray)>,
    shape: &[usize],
) -> Vec<T> {
    launch_over(shape[0], device, kernels, inputs, shape)
}

fn launch_over<T: Element + Copy>(
    threads: usize,
    device: &Device,
    kernels: &Kernels,
    inputs: impl IntoIterator<Item = (String, AnyArray)>,
    shape: &[usize],
) -> Vec<T> {
    let mut simulation = Simulation::new(device, kernels);
    for (name, array) in inputs {
        simulation.insert("data", name.as_str(), array).unwrap();
    }
    simulation.insert("data", "out", Array::<T>::zeros(shape).unwrap()).unwrap();
    let op = Op::kernel("test").over(threads.to_string().as_str());
    simulation.run(op).unwrap_or_else(|error| panic!("{}: {error}", device.name()));
    simulation.read::<T>("out").unwrap().to_vec()
}

/// The message of the error that compiling or running these statements gives.
pub fn error_of(statements: &str) -> String {
    let run = || {
        let kernels = Kernels::parse("test.rs", &format!("#[kernel] fn test() {{ {statements} }}"))?;
        Simulation::new(&Device::portable(), &kernels).run(Op::kernel("test").over("1"))
    };
    run().expect_err(statements).to_string()
}
