//! `gradient`, `jacobian` and `hessian` of random functions, against dual numbers.

mod geometry;
mod operations;

use geometry::Value;
use operations::{OPERATIONS, PRELUDE};
use weft::{AnyArray, Array, Device, Kernels};

use super::dice::Dice;
use super::programs::{Code, Flow, Jump, Language, State, Type, Variable, Writer};
use super::{for_each_seed, has_f64};
use crate::support::gpu;

const THREADS: usize = 6;
const HIGHEST_ORDER: usize = 4;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Gradient,
    Jacobian,
    Hessian,
}

impl Kind {
    fn name(self) -> &'static str {
        ["gradient", "jacobian", "hessian"][self as usize]
    }

    /// The derivatives of `f`, column by column.
    fn of(self, f: &dyn Fn(&mut State<16>, Value) -> Flow<16>, state: &mut State<16>, point: Value) -> Flow<16> {
        if self == Kind::Hessian {
            return Kind::Gradient.of(&|state, point| Kind::Gradient.of(f, state, point), state, point);
        }
        let infinitesimal = state.order;
        if infinitesimal == HIGHEST_ORDER {
            return Err(Jump::Doubt);
        }
        state.order += 1;
        let mut columns = Vec::new();
        for k in 0..point.0.len() {
            let mut moved = point.clone();
            moved.0[k] = moved.0[k].perturbed(infinitesimal);
            columns.push(f(state, moved)?.map(|result| result.derivative(infinitesimal)));
        }
        state.order -= 1;
        Ok(Value::concat(&columns))
    }
}

/// What to write after a value of this type to get each of its floats, in memory order.
fn floats(ty: Type) -> Vec<String> {
    let indices = |len: usize| (0..len).map(|k| format!("[{k}]")).collect();
    match ty {
        "V3" => indices(3),
        "Row" => indices(5),
        "Long" => indices(70),
        "M3" => (0..9).map(|k| format!("[[{}, {}]]", k % 3, k / 3)).collect(),
        "Q" => [".x", ".y", ".z", ".w"].map(String::from).into(),
        "C" => [".re", ".im"].map(String::from).into(),
        _ => vec![String::new()],
    }
}

/// A derivative inside the function, whose closure may capture what the outer one varies.
fn inner_derivative(writer: &mut Writer<16>, ty: Type, depth: usize) -> Option<Code<16>> {
    let (kind, argument, result) = match ty {
        "M3" => writer.dice.pick(&[(Kind::Jacobian, "V3", "V3"), (Kind::Hessian, "V3", "Real")]),
        "Real" | "V3" | "C" | "Row" => (Kind::Gradient, ty, "Real"),
        _ => return None,
    };
    let (closure, point) =
        writer.without_effects(|writer| (writer.closure(argument, result, depth), writer.expression(argument, depth)));
    Some(Code::new(format!("{}({}, {point})", kind.name(), closure.name), move |state| {
        let point = point.run(state)?;
        kind.of(&|state, point| closure.call(state, vec![point]), state, point)
    }))
}

fn language() -> Language<16> {
    Language {
        types: &[
            "Real", "Real", "Real", "Real", "Real", "V3", "V3", "V3", "M3", "Q", "C", "Row", "Row", "Long", "i32",
            "bool",
        ],
        arrays: &[],
        sequence: "Row",
        operations: OPERATIONS.to_vec(),
        real_literal: |dice| {
            let value = dice.pick(&[0.0, 1.0, -1.0, 2.0, 0.5, -0.375, 0.8125, 1.25]);
            (format!("({value:?} as Real)"), value)
        },
        has_procedures: false,
        special: inner_derivative,
    }
}

/// A kernel in which each thread differentiates one function at a point of its own.
struct Case {
    text: String,
    kind: Kind,
    /// Whether its floats are `f64`.
    is_wide: bool,
    /// The numbers of the variables for the thread's index, and for an element of an array that the function reads.
    inputs: [usize; 2],
    /// Of `x`'s three parts. The second is an integer.
    parts: [Variable; 3],
    total: Variable,
    body: Code<16>,
    /// The floats in `x`, and in the derivative.
    point_len: usize,
    derivative_len: usize,
}

impl Case {
    fn new(dice: Dice, kind: Kind, is_wide: bool) -> Case {
        let mut writer = Writer::new(dice, language());
        let functions = writer.function() + &writer.function();
        let inputs = [writer.add_input("i", "i32"), writer.add_input("points[[i, 0]]", "Real")];
        let choices = ["Real", "Real", "V3", "V3", "Row", "C", "Q", "M3", "Long"];
        let first = writer.dice.pick(&choices[..if kind == Kind::Hessian { 8 } else { 9 }]);
        let last = writer.dice.pick(&choices[..3]);
        let result = if kind == Kind::Jacobian { writer.dice.pick(&choices[..8]) } else { "Real" };
        let parts = [first, "i32", last].map(|ty| writer.new_variable(ty));
        parts.iter().for_each(|part| writer.bring_into_scope(part));
        let total = writer.new_variable("Real");
        writer.scope.total = Some(total.clone());
        let statements = 3 + writer.dice.below(5);
        let body = writer.labelled(result, |writer| writer.body(result, statements));

        let paths = |field: usize| floats(parts[field].ty).into_iter().map(move |path| format!(".{field}{path}"));
        let paths: Vec<_> = paths(0).chain(paths(2)).collect();
        let rows = if kind == Kind::Jacobian { 1 + floats(result).len() } else { paths.len() };
        let entries = match kind {
            Kind::Gradient => paths.clone(),
            _ => (0..rows * paths.len()).map(|k| format!("[[{}, {}]]", k % rows, k / rows)).collect(),
        };
        let loads = paths.iter().enumerate().map(|(k, path)| format!("x{path} = points[[i, {k}]] as Real; "));
        let stores = entries.iter().enumerate().map(|(k, path)| format!("out[[i, {k}]] = derivative{path}; "));
        let text = format!(
            "type Real = {real};\ntype Q = {quaternion};{PRELUDE}{functions}
            #[kernel]
            fn differentiate(out: &mut Array2<Real>, points: &Array2<Real>) {{
                let i = tid();
                let mut x = ({first}::ZERO, i + 1, {last}::ZERO);
                {loads}
                let f = |(mut {names})| {{
                    let mut {total}: Real = 0.0;
                    let result: {result} = {body};
                    ({total} {separator} result)
                }};
                let derivative = {derivative}(f, x);
                {stores}
            }}",
            real = if is_wide { "f64" } else { "f32" },
            quaternion = if is_wide { "DQuat" } else { "Quat" },
            loads = loads.collect::<String>(),
            stores = stores.collect::<String>(),
            names = parts.each_ref().map(|part| &*part.name).join(", mut "),
            total = total.name,
            separator = if kind == Kind::Jacobian { "," } else { "+" },
            derivative = kind.name(),
        );
        Case { text, kind, is_wide, inputs, parts, total, body, point_len: paths.len(), derivative_len: entries.len() }
    }

    /// The derivative, and the tolerance for it. `None` if rounding decides it.
    fn expected(&self, thread: usize, point: &[f64]) -> Option<(Vec<f64>, f64)> {
        let f = |state: &mut State<16>, point: Value| {
            let (first, last) = point.0.split_at(floats(self.parts[0].ty).len());
            let parts = [Value::from_iter(first.to_vec()), (thread + 1).into(), Value::from_iter(last.to_vec())];
            state.variables.extend(self.parts.iter().map(|part| part.number).zip(parts));
            state.variables.insert(self.total.number, 0.0.into());
            let result = self.body.run(state)?;
            let total = state.variables[&self.total.number].clone();
            Ok(if self.kind == Kind::Jacobian { Value::concat(&[total, result]) } else { total + result })
        };
        let mut state = State::default();
        state.variables.extend(self.inputs.into_iter().zip([thread.into(), point[0].into()]));
        let derivative = self.kind.of(&f, &mut state, point.iter().map(|&float| float.into()).collect()).ok()?;
        let derivative: Vec<_> = derivative.0.iter().map(|entry| entry.value()).collect();
        // Past the limit, the error of a large number may be as large as a small one that it cancels to.
        let (limit, tolerance) = if self.is_wide { (1e5, 1e-10) } else { (300.0, 2e-4) };
        let is_sound = state.largest < limit && derivative.iter().all(|entry| entry.is_finite());
        is_sound.then_some((derivative, tolerance * state.largest.max(1.0)))
    }

    fn found(&self, device: &Device, points: &Array<f64>) -> weft::Result<Array<f64>> {
        let mut kernel = Kernels::parse("random.rs", &self.text)?.kernel("differentiate", device)?;
        let mut out = Array::<f64>::zeros([THREADS, self.derivative_len])?;
        if self.is_wide {
            return kernel.launch_over([THREADS], (&mut out, points)).map(|()| out);
        }
        let mut narrow = Array::<f32>::zeros_like(&out)?;
        kernel.launch_over([THREADS], (&mut narrow, &AnyArray::from(points.clone()).convert::<f32>()?))?;
        AnyArray::from(narrow).convert()
    }
}

/// Gives whether the derivative was within the compiler's limits.
fn check(seed: u64, device: &Device) -> bool {
    let mut dice = Dice(seed);
    let kind = [Kind::Hessian, Kind::Gradient, Kind::Jacobian][seed as usize % 3];
    let is_wide = has_f64(device) && seed % 4 != 1;
    let (case, points, expected) = loop {
        let case = Case::new(Dice(dice.bits()), kind, is_wide);
        let coordinate = |_: &[usize]| f64::from(dice.between(-6000, 6000)) / 4096.0;
        let points = Array::from_fn([THREADS, case.point_len], coordinate).unwrap();
        let threads = points.as_slice().chunks(case.point_len).enumerate();
        let expected: Vec<_> = threads.map(|(thread, point)| case.expected(thread, point)).collect();
        let informative = expected.iter().flatten().filter(|(entries, _)| entries.iter().any(|&entry| entry != 0.0));
        if informative.count() >= THREADS / 2 {
            break (case, points, expected);
        }
    };
    let context = format!("{}\n{points}\nseed {seed}, on {}", case.text, device.name());
    let found = match case.found(device, &points) {
        Err(error) if error.to_string().contains("the limit of") => return false,
        found => found.unwrap_or_else(|error| panic!("{context}: {error}")),
    };
    for (thread, (found, expected)) in found.as_slice().chunks(case.derivative_len).zip(expected).enumerate() {
        let Some((expected, tolerance)) = expected else { continue };
        for (entry, (found, expected)) in found.iter().zip(expected).enumerate() {
            let is_near = (found - expected).abs() <= tolerance * expected.abs().max(1.0);
            assert!(is_near, "{context}: entry {entry} of thread {thread} is {found}, not {expected}");
        }
    }
    true
}

fn check_seeds(default_count: u64, device: &Device) {
    let were_compiled = for_each_seed(default_count, |seed| check(seed, device));
    let refused = were_compiled.iter().filter(|&&was_compiled| !was_compiled).count();
    assert!(refused <= were_compiled.len() / 10, "{refused} derivatives were past the compiler's limits");
}

#[test]
fn on_portable() {
    check_seeds(15, &Device::portable());
}

#[test]
fn on_cpu() {
    check_seeds(3, &Device::cpu());
}

#[test]
fn on_gpu() {
    gpu().inspect(|gpu| check_seeds(1, gpu));
}
