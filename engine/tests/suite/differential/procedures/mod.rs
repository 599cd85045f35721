//! Random procedures, full of copies, calls, closures and early exits, against an interpreter in plain Rust.
//!
//! They test the lowering of procedures, and the passes that elide copies, share buffers, mask the copies of a batch,
//! shard and differentiate.

mod operations;

use operations::{Dual, OPERATIONS, PRELUDE, Value};
use weft::{AnyArray, Batch, Device, Result, Scene, Shards, Simulation};

use super::dice::Dice;
use super::for_each_seed;
use super::programs::{Code, Language, State, UNIT, Variable, Writer};
use crate::support::gpu;

const STEPS: u64 = 2;
/// The values of the parameter `key` in the copies of a batch. Other runs take the first.
const KEYS: [i32; 3] = [0, 1, 2];
const OUTCOME: &str = "concat(concat(first, second), full([1], total))";
const OBJECTIVE: &str = "inner(first, weight) + 2.0 * inner(second, weight) + total";

struct Case {
    text: String,
    len: usize,
    /// The numbers of the variables for a constant array and for `key`.
    inputs: [usize; 2],
    /// `first`, `second` and `total`.
    outputs: [Variable; 3],
    body: Code<2>,
}

fn weight(index: usize) -> f64 {
    (index % 3 + 1) as f64
}

impl Case {
    fn new(seed: u64) -> Case {
        let language = Language {
            // With one type, copies and swaps meet each other more often.
            types: match seed % 2 {
                0 => &["Row"],
                _ => &["Row", "Row", "Row", "Row", "Real", "Real", "List", "List", "Pairs", "Both", "i32", "bool"],
            },
            arrays: &["Row", "List", "Pairs"],
            sequence: "List",
            operations: OPERATIONS.to_vec(),
            real_literal: |dice| {
                let value = dice.pick(&[0.0, 1.0, 2.0, 500.0]);
                (format!("{value:?}"), value)
            },
            has_procedures: true,
            special: |_, _, _| None,
        };
        let mut writer = Writer::new(Dice(seed), language);
        // Only large temporaries share buffers.
        let len = if seed % 8 == 4 { 9000 } else { 9 };
        let constant = writer.add_input("((arange(LEN) % 100) as f32)", "Row");
        let functions = writer.function() + &writer.function();
        let inputs = [constant, writer.add_input("key", "i32")];
        let outputs = [("first", "Row"), ("second", "Row"), ("total", "Real")].map(|(name, ty)| Variable {
            name: name.to_owned(),
            is_reference: true,
            ..writer.new_variable(ty)
        });
        writer.scope.total = Some(outputs[2].clone());
        let statements = 4 + writer.dice.below(5);
        let body = writer.define(outputs[..2].to_vec(), UNIT, |writer| writer.body(UNIT, statements)).body;
        let text = format!(
            "source = '''const LEN: i32 = {len};{PRELUDE}{functions}
            #[procedure]
            fn random(first: &mut Row, second: &mut Row, total: &mut f32, key: i32) {body}'''
            steps = {STEPS}
            params = {{ key = {key}, total = {{ type = 'f32', value = 0 }} }}
            step = [{{ call = 'random' }}]
            shard.line = {{ halo = 1 }}
            [entities.line]
            first = {{ type = 'f32', shape = [{len}], fill = '(arange({len}) * 37 % 101) as f32' }}
            second = {{ type = 'f32', like = 'first', fill = '((arange({len}) + 5) * 11 % 53) as f32' }}
            weight = {{ type = 'f32', like = 'first', fill = '(arange({len}) % 3 + 1) as f32' }}",
            key = KEYS[0]
        );
        Case { text, len, inputs, outputs, body }
    }

    /// The outputs, with their derivatives along a change of both arrays by the weights.
    fn expected(&self, key: i32) -> [Value; 3] {
        let row = |element: &dyn Fn(usize) -> Dual| (0..self.len).map(element).collect::<Value>();
        let varied = |element: fn(usize) -> usize| row(&|k| super::programs::Dual([element(k) as f64, weight(k)]));
        let starts = [varied(|k| k * 37 % 101), varied(|k| (k + 5) * 11 % 53), 0.0.into()];
        let mut state = State::default();
        let inputs = [row(&|k| ((k % 100) as f64).into()), f64::from(key).into()];
        state.variables.extend(self.inputs.into_iter().zip(inputs));
        state.variables.extend(self.outputs.iter().map(|output| output.number).zip(starts));
        for _ in 0..STEPS {
            assert!(self.body.run(&mut state).is_ok());
        }
        self.outputs.each_ref().map(|output| state.variables[&output.number].clone())
    }
}

fn numbers(array: &AnyArray) -> Vec<f64> {
    array.convert::<f64>().unwrap().as_slice().to_vec()
}

fn weighted_sum(numbers: impl IntoIterator<Item = f64>) -> f64 {
    numbers.into_iter().enumerate().map(|(index, number)| weight(index) * number).sum()
}

fn batched(simulation: Simulation) -> Result<Vec<AnyArray>> {
    let mut batch = Batch::new(simulation, KEYS.len())?;
    batch.vary("key", KEYS)?;
    batch.step(STEPS)?;
    batch.eval(OUTCOME)
}

fn check(seed: u64, device: &Device) {
    let case = Case::new(seed);
    let context = |how: &str| format!("{}\nseed {seed}, on {}, {how}", case.text, device.name());
    let scene = Scene::parse("random.toml", &case.text).unwrap_or_else(|error| panic!("{}: {error}", context("read")));
    let expected = KEYS.map(|key| case.expected(key));
    let compare = |how: &str, copies: Result<Vec<AnyArray>>| {
        let copies = copies.unwrap_or_else(|error| panic!("{}: {error}", context(how)));
        for (copy, (found, expected)) in copies.iter().zip(&expected).enumerate() {
            for (at, (found, expected)) in numbers(found).into_iter().zip(Value::concat(expected).0).enumerate() {
                let expected = expected.value();
                assert!(found == expected, "{}: number {at} of copy {copy} is {found}, not {expected}", context(how));
            }
        }
    };
    let alone = |device: &Device| scene.run(device)?.eval(OUTCOME);
    compare("alone", alone(device).map(|found| vec![found]));
    compare("batched", scene.build(device).and_then(batched));
    compare("sharded", Shards::run_on(&[device.clone(), device.clone()], alone).map(|found| vec![found]));

    let [first, second, total] = expected[0].each_ref().map(|output| weighted_sum(output.0.iter().map(|it| it.0[1])));
    let expected = first + 2.0 * second + total;
    if expected < 1e25 {
        let gradient = scene.objective(device, OBJECTIVE, ["first", "second"]).and_then(|mut it| it.gradient());
        let gradient = gradient.unwrap_or_else(|error| panic!("{}: {error}", context("differentiated")));
        let found: f64 = gradient.derivatives.iter().map(|(_, derivative)| weighted_sum(numbers(derivative))).sum();
        assert!((found - expected).abs() <= 1e-3 * expected, "{}: {found}, not {expected}", context("differentiated"));
    }
}

#[test]
fn on_portable() {
    for_each_seed(6, |seed| check(seed, &Device::portable()));
}

#[test]
fn on_cpu() {
    for_each_seed(1, |seed| check(seed, &Device::cpu()));
}

#[test]
fn on_gpu() {
    gpu().map(|gpu| for_each_seed(1, |seed| check(seed, &gpu)));
}
