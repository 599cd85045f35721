//! Random arithmetic on a thread's index, which `portable` holds as runs, against the same in plain Rust.

use weft::glam::{IVec2, IVec3, IVec4};
use weft::{Array, Device, Element, Kernels};

use super::dice::Dice;
use crate::support::seeds;

/// An expression in the thread's indices `i` and `j`: its text, and its value.
struct Formula<T> {
    text: String,
    value: Box<dyn Fn(i32, i32) -> T>,
}

fn formula<T>(text: String, value: impl Fn(i32, i32) -> T + 'static) -> Formula<T> {
    Formula { text, value: Box::new(value) }
}

/// Mostly near the launch's indices, so that outcomes change within a block, and else near an overflow.
fn constant(dice: &mut Dice) -> i32 {
    let small = dice.below(200) as i32;
    match dice.below(10) {
        0 => i32::MAX - small,
        1 => i32::MIN + small,
        2 => dice.bits() as i32,
        3 | 4 => dice.pick(&[-3, -1, 0, 1, 2, 15, 63, 127]),
        _ => small - 40,
    }
}

/// `zero` is a parameter, so that the compiler cannot fold the number away.
fn hidden(number: i32) -> String {
    format!("(zero + ({}u32 as i32))", number as u32)
}

fn integer(dice: &mut Dice, depth: usize) -> Formula<i32> {
    if depth == 0 {
        let number = constant(dice);
        return match dice.below(7) {
            0 => formula("i".into(), |i, _| i),
            1..=3 => formula("j".into(), |_, j| j),
            _ => formula(hidden(number), move |_, _| number),
        };
    }
    if dice.one_in(6) {
        let (test, a, b) = (condition(dice, depth - 1), integer(dice, depth - 1), integer(dice, depth - 1));
        let text = format!("(if {} {{ {} }} else {{ {} }})", test.text, a.text, b.text);
        return formula(text, move |i, j| if (test.value)(i, j) { (a.value)(i, j) } else { (b.value)(i, j) });
    }
    type Operation = (&'static str, fn(i32, i32) -> i32);
    const GENERAL: [Operation; 14] = [
        ("A + B", i32::wrapping_add),
        ("A + B", i32::wrapping_add),
        ("A - B", i32::wrapping_sub),
        ("A * B", i32::wrapping_mul),
        ("A.min(B)", Ord::min),
        ("A.max(B)", Ord::max),
        ("(A as u32).min(B as u32) as i32", |a, b| (a as u32).min(b as u32) as i32),
        ("(A - B).abs()", |a, b| a.wrapping_sub(b).wrapping_abs()),
        ("!A - -B", |a, b| (!a).wrapping_add(b)),
        ("A & B", |a, b| a & b),
        ("(A | B) ^ B", |a, b| (a | b) ^ b),
        ("A << B", |a, b| a.wrapping_shl(b as u32)),
        ("A >> B", |a, b| a.wrapping_shr(b as u32)),
        ("((A as u32) >> B) as i32 + (A < B) as i32", |a, b| {
            ((a as u32).wrapping_shr(b as u32) as i32).wrapping_add((a < b).into())
        }),
    ];
    const DIVISIONS: [Operation; 5] = [
        ("A / B", i32::wrapping_div),
        ("A % B", i32::wrapping_rem),
        ("A.rem_euclid(B)", i32::wrapping_rem_euclid),
        ("((A as u32) / (B as u32)) as i32", |a, b| (a as u32 / b as u32) as i32),
        ("((A as u32) % (B as u32)) as i32", |a, b| (a as u32 % b as u32) as i32),
    ];
    let (a, depth_of_b) = (integer(dice, depth - 1), dice.below(depth));
    let b = integer(dice, depth_of_b);
    let ((text, operation), b) = match dice.one_in(4) {
        true => {
            let divisor = format!("(if {0} == 0 {{ 7 }} else {{ {0} }})", b.text);
            (
                dice.pick(&DIVISIONS),
                formula(divisor, move |i, j| Some((b.value)(i, j)).filter(|&b| b != 0).unwrap_or(7)),
            )
        }
        false => (dice.pick(&GENERAL), b),
    };
    let text = format!("({})", text.replace('A', &a.text).replace('B', &b.text));
    formula(text, move |i, j| operation((a.value)(i, j), (b.value)(i, j)))
}

fn condition(dice: &mut Dice, depth: usize) -> Formula<bool> {
    type Comparison = (&'static str, fn(i32, i32) -> bool);
    const COMPARISONS: [Comparison; 7] = [
        ("A < B", |a, b| a < b),
        ("A <= B", |a, b| a <= b),
        ("A == B", |a, b| a == b),
        ("A != B", |a, b| a != b),
        ("(A as u32) < (B as u32)", |a, b| (a as u32) < (b as u32)),
        ("A > 3 && B < 90", |a, b| a > 3 && b < 90),
        ("A < 9 || !(B < 70)", |a, b| a < 9 || b >= 70),
    ];
    let (a, b, (text, holds)) = (integer(dice, depth), integer(dice, depth.min(1)), dice.pick(&COMPARISONS));
    let text = format!("({})", text.replace('A', &a.text).replace('B', &b.text));
    formula(text, move |i, j| holds((a.value)(i, j), (b.value)(i, j)))
}

const LEN: i32 = 700;

/// An index into `LEN` elements, which now and then strays outside them.
fn index(dice: &mut Dice) -> Formula<i32> {
    let (stride, offset, depth) = (dice.pick(&[1, 1, 1, 1, -1, 0, 2, -3]), constant(dice), dice.below(3));
    let raw = match dice.one_in(3) {
        true => integer(dice, depth),
        false => formula(format!("(i + j * {} + {})", hidden(stride), hidden(offset)), move |i, j| {
            (i + j * stride).wrapping_add(offset)
        }),
    };
    match dice.below(7) {
        0 => raw,
        1..=3 => formula(format!("{}.clamp(0, {LEN} - 1)", raw.text), move |i, j| (raw.value)(i, j).clamp(0, LEN - 1)),
        _ => formula(format!("{}.rem_euclid({LEN})", raw.text), move |i, j| (raw.value)(i, j).rem_euclid(LEN)),
    }
}

/// Lines that are shorter than a row of lanes, just long enough for a block of their own, and longer than a block.
fn shape(dice: &mut Dice) -> [usize; 2] {
    dice.pick(&[
        [1, 1],
        [200, 1],
        [90, 3],
        [20, 32],
        [12, 63],
        [3, 64],
        [2, 65],
        [3, 100],
        [3, 128],
        [2, 257],
        [2, 608],
    ])
}

fn threads([rows, columns]: [usize; 2]) -> impl Iterator<Item = (usize, i32, i32)> {
    (0..rows * columns).map(move |thread| (thread, (thread / columns) as i32, (thread % columns) as i32))
}

#[test]
fn portable_computes_with_indices_as_rust_does() {
    for seed in seeds(100) {
        let dice = &mut Dice(seed);
        let (shape, guard, first, step) = (shape(dice), condition(dice, 1), integer(dice, 3), integer(dice, 1));
        let passes = integer(dice, 1);
        let text = format!(
            "#[kernel] fn k(plain: &mut Array2<i32>, looped: &mut Array2<i32>, zero: i32) {{
                let (i, j) = tid2();
                let mut x = {};
                plain[[i, j]] = x;
                if {} {{
                    for pass in 0..{}.clamp(0, 90) / 30 {{ x = x.max(pass) + {}; }}
                    looped[[i, j]] = x;
                }}
            }}",
            first.text, guard.text, passes.text, step.text
        );
        let [mut plain, mut looped] = [(); 2].map(|()| Array::filled(shape, -7).unwrap());
        let kernel = Kernels::parse("k.rs", &text).and_then(|kernels| kernels.kernel("k", &Device::portable()));
        let launched = kernel.and_then(|mut kernel| kernel.launch((&mut plain, &mut looped, 0)));
        launched.unwrap_or_else(|error| panic!("seed {seed}: {error}"));
        for (thread, i, j) in threads(shape) {
            let x = (first.value)(i, j);
            let passes = 0..(passes.value)(i, j).clamp(0, 90) / 30;
            let last = passes.fold(x, |x, pass| x.max(pass).wrapping_add((step.value)(i, j)));
            assert_eq!(
                [plain.as_slice()[thread], looped.as_slice()[thread]],
                [x, if (guard.value)(i, j) { last } else { -7 }],
                "seed {seed}, thread ({i}, {j}) of {shape:?}\n{text}"
            );
        }
    }
}

/// Loads, stores and adds elements at a random index under a random guard. Says whether a thread faulted.
fn moves_elements<T>(seed: u64, name: &str, element: fn(i32) -> T) -> bool
where
    T: Element + Copy + PartialEq + std::fmt::Debug + std::ops::AddAssign,
{
    let dice = &mut Dice(seed);
    let (shape, index) = (shape(dice), index(dice));
    let guard = if dice.one_in(3) { formula("zero == 0".into(), |_, _| true) } else { condition(dice, 1) };
    let text = format!(
        "#[kernel] fn k(own: &mut Array2<{name}>, table: &Array<{name}>, sums: &mut Array<{name}>,
                        peak: &mut Array<i32>, zero: i32) {{
            let (i, j) = tid2();
            if {} {{
                let at = {};
                let old = own[[i, j]];
                own[[i, j]] = table[at] + table[j % {LEN}];
                sums[at] += old + old;
                peak.atomic_max(0, at);
            }}
        }}",
        guard.text, index.text
    );
    let table: Vec<T> = (0..LEN).map(element).collect();
    let (mut own, mut sums, mut peak) = (Array::filled(shape, element(1)).unwrap(), table.clone(), vec![-1]);
    let (mut right_own, mut right_sums, mut right_peak) = (own.as_slice().to_vec(), sums.clone(), -1);
    let kernel = Kernels::parse("k.rs", &text).and_then(|kernels| kernels.kernel("k", &Device::portable()));
    let launched = kernel.and_then(|mut kernel| kernel.launch((&mut own, &table, &mut sums, &mut peak, 0)));
    let case = format!("seed {seed} over {shape:?}\n{text}");
    for (thread, i, j) in threads(shape).filter(|&(_, i, j)| (guard.value)(i, j)) {
        let at = (index.value)(i, j);
        let Some(&found) = table.get(at as usize) else {
            let fault = launched.expect_err(&case).to_string();
            let parts = [format!("thread ({i}, {j})"), format!("index {at} ")];
            assert!(parts.iter().all(|part| fault.contains(part)), "{case}\nexpected {parts:?} in {fault}");
            return true;
        };
        right_own[thread] = found;
        right_own[thread] += table[(j % LEN) as usize];
        right_sums[at as usize] += element(2);
        right_peak = right_peak.max(at);
    }
    launched.unwrap_or_else(|error| panic!("{case}\n{error}"));
    assert_eq!((own.as_slice(), &sums, peak[0]), (&right_own[..], &right_sums, right_peak), "{case}");
    false
}

#[test]
fn portable_moves_elements_and_faults_as_rust_does() {
    let faults = |&seed: &u64| match seed % 5 {
        0 => moves_elements(seed, "i32", |n| 3 * n),
        1 => moves_elements(seed, "i64", |n| i64::from(n) << 30),
        2 => moves_elements(seed, "IVec2", |n| IVec2::new(n, -n)),
        3 => moves_elements(seed, "IVec3", |n| IVec3::new(n, -n, 5 * n)),
        _ => moves_elements(seed, "IVec4", |n| IVec4::new(n, -n, 5 * n, 7 * n)),
    };
    let seeds = seeds(150);
    let faulted = seeds.clone().filter(faults).count();
    assert!(faulted > 0 || seeds.count() < 150, "no kernel faulted");
}

#[test]
fn portable_converts_floats_to_integers_as_rust_does() {
    let text = "#[kernel] fn k(x: &Array<f64>, out: &mut Array<[i64; 4]>) {
        let x = x[tid()];
        out[tid()] = [x as i32 as i64, x as u32 as i64, x as f32 as i32 as i64, x as f32 as i8 as i64];
    }";
    let edges = [0.0, 0.5, 1.0, 127.0, 128.0, 2147483647.0, 2147483648.0, 4294967295.0, 1e300, f64::INFINITY, f64::NAN];
    let x: Vec<f64> = edges.iter().flat_map(|&x| [x, x - 0.75, x + 0.75]).flat_map(|x| [x, -x]).collect();
    let mut out = vec![[0_i64; 4]; x.len()];
    let kernels = Kernels::parse("k.rs", text).unwrap();
    kernels.kernel("k", &Device::portable()).unwrap().launch((&x, &mut out)).unwrap();
    let right = |&x: &f64| [(x as i32).into(), (x as u32).into(), (x as f32 as i32).into(), (x as f32 as i8).into()];
    assert_eq!(out, x.iter().map(right).collect::<Vec<[i64; 4]>>());
}

#[test]
fn portable_gives_each_update_of_one_cell_its_own_earlier_value() {
    let text = "#[kernel] fn k(ticket: &mut Array<i32>, count: &mut Array<i32>) {
        if tid() % 3 != 1 { ticket[tid()] = count.atomic_add(0, 1); }
    }";
    let (mut tickets, mut count) = (vec![-1; 30_000], vec![0]);
    let kernels = Kernels::parse("k.rs", text).unwrap();
    kernels.kernel("k", &Device::portable()).unwrap().launch((&mut tickets, &mut count)).unwrap();
    tickets.retain(|&ticket| ticket >= 0);
    tickets.sort_unstable();
    assert_eq!((tickets, count[0]), ((0..20_000).collect(), 20_000));
}
