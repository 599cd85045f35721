//! Random procedures, full of copies, swaps, branches and early exits, against the same statements run in plain Rust.
//!
//! They are the net under the passes that elide copies, share buffers and mask the copies of a batch.

use std::fmt::Write;

use weft::{Batch, Device, Scene, Shards};

use crate::support::{devices, seeds};

const STEPS: u64 = 3;
const KEYS: [i32; 3] = [0, 1, 2];
const MODULUS: i32 = 1009;

const LIBRARY: &str = "
#[kernel]
fn whole(to: &mut Array<i32>, from: &Array<i32>) { to[tid()] = (from[(tid() + 1).min(from.len() - 1)] + 7) % 1009; }
#[kernel]
fn partial(to: &mut Array<i32>, from: &Array<i32>) { if tid() % 2 == 0 { to[tid()] = from[tid()]; } }
#[kernel]
fn in_place(to: &mut Array<i32>, by: i32) { to[tid()] = (to[tid()] * 3 + by) % 1009; }
#[procedure]
fn changed_copy(from: &Array<i32>) -> Array<i32> { let mut own = from; in_place(&mut own, 5); own }
";

/// Arrays are numbered in the order of their declaration. The first two are the parameters.
type Variable = usize;

enum Expression {
    Same(Variable),
    Sum(Variable, Variable),
    Zeros(Variable),
    Sorted(Variable),
    ChangedCopy(Variable),
}

enum Statement {
    Let(Expression),
    Assign(Variable, Expression),
    Swap(Variable, Variable),
    Whole(Variable, Variable),
    Partial(Variable, Variable),
    /// By an element of the second.
    InPlace(Variable, Variable),
    /// On an element of the array, and the key.
    If(Variable, Vec<Statement>, Vec<Statement>),
    /// As many times as an element of the array says, or three.
    For(Option<Variable>, Vec<Statement>),
    /// Each under a condition like that of an `if`.
    Exit(Variable, Exit),
}

#[derive(Clone, Copy, PartialEq)]
enum Exit {
    Break,
    Continue,
    Return,
}

struct Generator(u64);

impl Generator {
    fn below(&mut self, count: usize) -> usize {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) as usize % count
    }

    fn expression(&mut self, arrays: usize) -> Expression {
        let array = self.below(arrays);
        match self.below(7) {
            0..=2 => Expression::Same(array),
            3 => Expression::Sum(array, self.below(arrays)),
            4 => Expression::Zeros(array),
            5 => Expression::Sorted(array),
            _ => Expression::ChangedCopy(array),
        }
    }

    fn block(&mut self, mut arrays: usize, depth: usize, is_in_loop: bool) -> Vec<Statement> {
        let mut block = Vec::new();
        for _ in 0..if depth == 0 { 9 } else { 2 + self.below(3) } {
            let one = self.below(arrays);
            let other = (one + 1 + self.below(arrays - 1)) % arrays;
            block.push(match self.below(if depth < 2 { 14 } else { 11 }) {
                0..=2 => Statement::Let(self.expression(arrays)),
                3..=5 => Statement::Assign(one, self.expression(arrays)),
                6 => Statement::Swap(one, other),
                7 => Statement::Whole(one, other),
                8 => Statement::Partial(one, other),
                9 => Statement::InPlace(one, other),
                10 if is_in_loop => Statement::Exit(one, [Exit::Break, Exit::Continue, Exit::Return][self.below(3)]),
                10 => Statement::Exit(one, Exit::Return),
                11 => Statement::If(
                    one,
                    self.block(arrays, depth + 1, is_in_loop),
                    self.block(arrays, depth + 1, is_in_loop),
                ),
                12 => Statement::For(None, self.block(arrays, depth + 1, true)),
                _ => Statement::For(Some(one), self.block(arrays, depth + 1, true)),
            });
            arrays += usize::from(matches!(block.last(), Some(Statement::Let(_))));
        }
        // So that the locals show in the result.
        block.push(Statement::Assign(self.below(2), Expression::Sum(self.below(2), arrays - 1)));
        block
    }
}

impl Expression {
    fn text(&self) -> String {
        match self {
            Expression::Same(array) => format!("v{array}"),
            Expression::Sum(one, other) => format!("(v{one} + 2 * v{other} + key) % {MODULUS}"),
            Expression::Zeros(array) => format!("zeros_like(v{array})"),
            Expression::Sorted(array) => format!("sort(v{array})"),
            Expression::ChangedCopy(array) => format!("changed_copy(v{array})"),
        }
    }

    fn value(&self, arrays: &[Vec<i32>], key: i32) -> Vec<i32> {
        match *self {
            Expression::Same(array) => arrays[array].clone(),
            Expression::Sum(one, other) => {
                arrays[one].iter().zip(&arrays[other]).map(|(one, other)| (one + 2 * other + key) % MODULUS).collect()
            }
            Expression::Zeros(array) => vec![0; arrays[array].len()],
            Expression::Sorted(array) => {
                let mut sorted = arrays[array].clone();
                sorted.sort_unstable();
                sorted
            }
            Expression::ChangedCopy(array) => arrays[array].iter().map(|value| (value * 3 + 5) % MODULUS).collect(),
        }
    }
}

fn text(block: &[Statement], mut arrays: usize) -> String {
    let place = |array: &Variable| if *array < 2 { format!("v{array}") } else { format!("&mut v{array}") };
    let mut lines = String::new();
    for statement in block {
        let line = match statement {
            Statement::Let(value) => format!("let mut v{arrays} = {};", value.text()),
            Statement::Assign(array, value) => {
                format!("{}v{array} = {};", if *array < 2 { "*" } else { "" }, value.text())
            }
            Statement::Swap(one, other) => format!("swap({}, {});", place(one), place(other)),
            Statement::Whole(to, from) => format!("whole({}, v{from});", place(to)),
            Statement::Partial(to, from) => format!("partial({}, v{from});", place(to)),
            Statement::InPlace(to, by) => format!("in_place({}, v{by}[3]);", place(to)),
            Statement::If(array, then, otherwise) => {
                format!(
                    "if (v{array}[1] + key) % 2 == 0 {{\n{}}} else {{\n{}}}",
                    text(then, arrays),
                    text(otherwise, arrays)
                )
            }
            Statement::For(None, body) => format!("for _ in 0..3 {{\n{}}}", text(body, arrays)),
            Statement::For(Some(array), body) => {
                format!("for _ in 0..(v{array}[2] + key) % 4 {{\n{}}}", text(body, arrays))
            }
            Statement::Exit(array, exit) => {
                format!("if (v{array}[0] + key) % 3 == 0 {{ {}; }}", ["break", "continue", "return"][*exit as usize])
            }
        };
        arrays += usize::from(matches!(statement, Statement::Let(_)));
        writeln!(lines, "{line}").unwrap();
    }
    lines
}

fn run(block: &[Statement], arrays: &mut Vec<Vec<i32>>, key: i32) -> Result<(), Exit> {
    let outer = arrays.len();
    let outcome = block.iter().try_for_each(|statement| run_one(statement, arrays, key));
    arrays.truncate(outer);
    outcome
}

fn run_one(statement: &Statement, arrays: &mut Vec<Vec<i32>>, key: i32) -> Result<(), Exit> {
    let len = arrays[0].len();
    match *statement {
        Statement::Let(ref value) => arrays.push(value.value(arrays, key)),
        Statement::Assign(array, ref value) => arrays[array] = value.value(arrays, key),
        Statement::Swap(one, other) => arrays.swap(one, other),
        Statement::Whole(to, from) => {
            arrays[to] = (0..len).map(|i| (arrays[from][(i + 1).min(len - 1)] + 7) % MODULUS).collect()
        }
        Statement::Partial(to, from) => (0..len).step_by(2).for_each(|i| arrays[to][i] = arrays[from][i]),
        Statement::InPlace(to, by) => {
            arrays[to] = arrays[to].iter().map(|it| (it * 3 + arrays[by][3]) % MODULUS).collect()
        }
        Statement::If(array, ref then, ref otherwise) => {
            run(if (arrays[array][1] + key) % 2 == 0 { then } else { otherwise }, arrays, key)?;
        }
        Statement::For(array, ref body) => {
            for _ in 0..array.map_or(3, |array| (arrays[array][2] + key) % 4) {
                match run(body, arrays, key) {
                    Err(Exit::Break) => break,
                    Err(Exit::Return) => return Err(Exit::Return),
                    _ => {}
                }
            }
        }
        Statement::Exit(array, exit) if (arrays[array][0] + key) % 3 == 0 => return Err(exit),
        Statement::Exit(..) => {}
    }
    Ok(())
}

fn check(seed: u64, device: &Device) {
    let body = Generator(seed).block(2, 0, false);
    // Only large temporaries share buffers.
    let len = if seed.is_multiple_of(2) { 9 } else { 9000 };
    let procedure =
        format!("#[procedure]\nfn random(v0: &mut Array<i32>, v1: &mut Array<i32>, key: i32) {{\n{}}}", text(&body, 2));
    let scene = format!(
        "source = '''{LIBRARY}{procedure}'''
        steps = {STEPS}
        params.key = {}
        shard.line = {{ halo = 1 }}
        entities.line.v0 = {{ type = 'i32', shape = [{len}], fill = 'arange({len}) * 37 % 101' }}
        entities.line.v1 = {{ type = 'i32', like = 'v0', fill = '(arange({len}) + 5) * 11 % 53' }}
        step = [{{ call = 'random' }}]",
        KEYS[0]
    );
    let context = format!("seed {seed}, on {}:\n{procedure}", device.name());
    let scene = Scene::parse("random.toml", &scene).unwrap_or_else(|error| panic!("{error}\n{context}"));
    let expected = KEYS.map(|key| {
        let mut arrays = vec![(0..len).map(|i| i * 37 % 101).collect(), (0..len).map(|i| (i + 5) * 11 % 53).collect()];
        (0..STEPS).for_each(|_| _ = run(&body, &mut arrays, key));
        arrays.concat()
    });
    let alone = |device: &Device| scene.run(device)?.eval("concat(v0, v1)");
    let batched = || {
        let mut batch = Batch::new(scene.build(device)?, KEYS.len())?;
        batch.vary("key", KEYS)?;
        batch.step(STEPS)?;
        batch.eval("concat(v0, v1)")
    };
    let runs = [
        ("alone", alone(device).map(|found| vec![found])),
        ("sharded", Shards::run_on(&[device.clone(), device.clone()], alone).map(|found| vec![found])),
        ("batched", batched()),
    ];
    for (how, found) in runs {
        for (found, expected) in found.unwrap_or_else(|error| panic!("{how}: {error}\n{context}")).iter().zip(&expected)
        {
            assert!(found.as_slice::<i32>().unwrap() == expected, "{how}, {context}");
        }
    }
}

#[test]
fn they_agree_with_plain_rust_alone_sharded_and_batched() {
    let devices = devices();
    for seed in seeds(12) {
        check(seed, &Device::portable());
        if seed % 12 < 2 {
            devices.iter().filter(|device| device.name() != "portable").for_each(|device| check(seed, device));
        }
    }
}
