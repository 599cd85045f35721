//! Operations, and how a simulation plans them.

use std::sync::{Arc, Mutex};

use weft::{Array, Device, ErrorKind, Kernels, Op, Simulation, Stage};

use crate::support::devices;

const KERNELS: &str = r#"
    #[kernel]
    fn add(a: &mut Array<i32>, amount: i32) { a[tid()] += amount; }

    #[kernel]
    fn add_pass(a: &mut Array<i32>, pass: i32, step: i32) { a[tid()] = a[tid()] * 10 + pass + step; }

    #[kernel]
    fn copy(a: &Array<i32>, b: &mut Array<i32>) { b[tid()] = a[tid()]; }

    #[kernel]
    fn reverse(a: &Array<i32>, b: &mut Array<i32>) { b[tid()] = a[a.len() - 1 - tid()]; }

    #[kernel]
    fn say(byte: u8) { println!("{byte}"); }
"#;

fn sample(device: &Device) -> (Simulation, Arc<Mutex<String>>) {
    let mut simulation = Simulation::new(device, &Kernels::parse("kernels.rs", KERNELS).unwrap());
    simulation.insert("left", "a", Array::from_slice(&[1, 2, 3]).unwrap()).unwrap();
    simulation.insert("left", "b", Array::<i32>::zeros([3]).unwrap()).unwrap();
    simulation.insert("right", "a", Array::from_slice(&[10]).unwrap()).unwrap();
    simulation.set("amount", 1).unwrap();
    simulation.set("time", 0.0).unwrap();
    let printed = Arc::new(Mutex::new(String::new()));
    let sink = printed.clone();
    simulation.on_print(move |text| sink.lock().unwrap().push_str(text));
    (simulation, printed)
}

/// Checks what the operations print in that many steps, with line breaks as spaces.
#[track_caller]
fn prints(steps: u64, ops: &[Op], expected: &str) {
    for device in devices() {
        let (mut simulation, printed) = sample(&device);
        ops.iter().for_each(|op| simulation.add(Stage::Step, op.clone()));
        simulation.step(steps).unwrap();
        assert_eq!(printed.lock().unwrap().trim().replace('\n', " "), expected, "on {}", device.name());
    }
}

#[test]
fn a_kernel_runs_on_every_entity_that_has_its_arrays() {
    let show = Op::print("[sum(left.a), sum(right.a)]");
    prints(1, &[Op::kernel("add"), show.clone()], "[9, 11]");
    prints(1, &[Op::kernel("add").on("right").arg("amount", "amount + 4"), show.clone()], "[6, 15]");
    prints(1, &[Op::kernel("add").arg("amount", "sum(a)"), show.clone()], "[24, 20]");
    prints(1, &[Op::kernel("add").arg("a", "right.a"), show.clone()], "[6, 11]");
    prints(1, &[Op::kernel("add").on("right").arg("amount", "a"), show.clone()], "[6, 20]");
    prints(1, &[Op::kernel("add").on("left").over([2]), show], "[8, 10]");
    prints(1, &[Op::kernel("copy").arg("a", "left.a * 2"), Op::print("b")], "[2, 4, 6]");
}

#[test]
fn arguments_follow_what_they_read() {
    let say = Op::kernel("say").arg("byte", "amount * 2 + b[0]");
    let ops = [say, Op::set("amount", "amount + 1").every(2), Op::set("b", "b + 100").every(3)];
    prints(5, &ops, "2 104 104 106 206");
}

#[test]
fn set_evaluates_before_it_writes() {
    prints(1, &[Op::set("left.a", "left.a - left.a[0]"), Op::print("left.a")], "[0, 1, 2]");
    prints(1, &[Op::set("left.a", "left.a[3 - left.a]"), Op::print("left.a")], "[3, 2, 1]");
    prints(1, &[Op::set("left.a", "sum(left.a)"), Op::print("left.a")], "[6, 6, 6]");
    prints(1, &[Op::set("b", "right.a"), Op::set("a", [7, 8, 9]).on("left"), Op::print("left.a + b")], "[17, 18, 19]");
}

#[test]
fn repeats_count_and_end() {
    let count = || [Op::set("amount", "amount + 1")];
    let show = Op::print("amount");
    prints(2, &[Op::repeat(3, [Op::kernel("add_pass").on("right")]), Op::print("right.a")], "[10012] [10012123]");
    prints(1, &[Op::repeat(2, [Op::repeat("pass + 1", [Op::print("pass")])])], "0 0 1");
    prints(1, &[Op::repeat(9, count()).while_true("amount < 1"), show.clone()], "1");
    prints(1, &[Op::repeat(9, count()).until("amount > 0"), show.clone()], "2");
    prints(1, &[Op::repeat(3, count()).while_true("amount < 4"), show.clone()], "4");
    prints(1, &[Op::repeat(3, count()).until("amount > 9").may_run_out(), show], "4");
    for op in [Op::repeat(3, count()).until("amount > 9"), Op::repeat(3, count()).while_true("amount < 5")] {
        let error = sample(&Device::portable()).0.run(op).unwrap_err();
        assert!(error.kind() == ErrorKind::Fault && error.to_string().contains("may_run_out"), "{error}");
    }
}

#[test]
fn shapes_may_change_during_a_run() {
    let window = "slice(left.a, [0], [step + 1])";
    prints(3, &[Op::print(format!("{window} * 2 + {window}.len()"))], "[3] [4, 6] [5, 7, 9]");
    prints(3, &[Op::print(format!("[mean({window}), inner({window}, {window}) as f64]"))], "[1, 1] [1.5, 5] [2, 14]");
    prints(3, &[Op::kernel("add").on("left").over("[step]"), Op::print("left.a")], "[1, 2, 3] [2, 2, 3] [3, 3, 3]");
    let ops = [Op::swap("left.a", "right.a"), Op::kernel("add").on("left"), Op::print("sum(left.a)")];
    prints(3, &ops, "11 9 12");

    let (mut simulation, _) = sample(&Device::portable());
    simulation.add(Stage::Step, Op::set("b", format!("slice(left.a, [step], [3]) + {window}[0]")));
    assert_eq!(simulation.step(2).unwrap_err().kind(), ErrorKind::Fault);
    assert_eq!((simulation.steps(), simulation.read::<i32>("b").unwrap()), (1, &[2, 3, 4][..]));
}

#[test]
fn stages_initial_values_and_stopping() {
    for device in devices() {
        let (mut simulation, printed) = sample(&device);
        simulation.add(Stage::Setup, Op::kernel("add"));
        simulation.add(Stage::Step, Op::kernel("add"));
        simulation.add(Stage::Finish, Op::print("left.a - initial(left.a)"));
        simulation.stop_when("right.a[0] >= initial(right.a[0]) + 3");
        let start = simulation.prepare("initial(sum(left.a))").unwrap();
        assert_eq!(simulation.step(10).unwrap(), 3);
        assert_eq!(simulation.step(10).unwrap(), 0);
        simulation.finish().unwrap();
        assert_eq!(*printed.lock().unwrap(), "[3, 3, 3]\n");
        assert_eq!(simulation.value(&start).unwrap().to_string(), "9");
        assert!(simulation.eval("initial(b)").unwrap_err().to_string().contains("before the first step"));
    }
}

#[test]
fn changes_from_outside_reach_the_next_step() {
    for device in devices() {
        let (mut simulation, _) = sample(&device);
        simulation.add(Stage::Step, Op::kernel("add").on("right").arg("amount", "amount + b[0]"));
        let mut step = |change: &dyn Fn(&mut Simulation)| {
            change(&mut simulation);
            simulation.step(1).unwrap();
            simulation.read::<i32>("right.a").unwrap().to_vec()
        };
        assert_eq!(step(&|_| ()), [11]);
        assert_eq!(step(&|simulation| simulation.set("amount", 2).unwrap()), [13]);
        assert_eq!(step(&|simulation| simulation.set("amount", "amount + 1").unwrap()), [16]);
        assert_eq!(step(&|simulation| simulation.write::<i32>("b").unwrap()[0] = 10), [29]);
        assert_eq!(step(&|simulation| simulation.run(Op::set("amount", 0)).unwrap()), [39]);
        assert_eq!(
            step(&|simulation| simulation.insert("right", "a", Array::<i32>::zeros([2]).unwrap()).unwrap()),
            [10, 10]
        );
        assert_eq!(step(&|simulation| simulation.add(Stage::Step, Op::set("right.a", "-right.a"))), [-20, -20]);
    }
}

#[test]
fn mistakes_are_found_by_compiling() {
    let cases = [
        (Op::kernel("add").arg("amuont", 1), "did you mean `amount`?"),
        (Op::kernel("add").arg("amount", 0.5), "does not fit `i32`"),
        (Op::kernel("add").arg("amount", "time"), "does not fit `i32`"),
        (Op::kernel("add").on("lfet"), "did you mean `left`?"),
        (Op::kernel("add").over([2, 2]), "calls `tid()`"),
        (Op::kernel("add").arg("a", "b * 2"), "must be an entity's array"),
        (Op::kernel("say").arg("byte", "amount + 255"), "256 does not fit `u8`"),
        (Op::kernel("say"), "no value for `byte`"),
        (Op::kernel("copy").on("right"), "`right` lacks `b`"),
        (Op::kernel("copy").arg("b", "a"), "bound to both `a` and `b`"),
        (Op::set("a", 1), "ambiguous"),
        (Op::set("amount", "time"), "keeps its type"),
        (Op::set("b", [1, 2]), "shape [2]"),
        (Op::set("step", 1), "cannot be set"),
        (Op::swap("b", "time"), "parameter"),
        (Op::print("time").every(0), "at least 1"),
        (Op::print("time").until("true"), "only a `repeat`"),
        (Op::repeat(-1, []), "negative"),
        (Op::repeat(1, []).until("b > 0"), "`all(..)` or `any(..)`"),
    ];
    for (op, words) in cases {
        let (mut simulation, _) = sample(&Device::portable());
        simulation.add(Stage::Finish, op.clone());
        let error = simulation.compile().expect_err(words);
        assert!(error.kind() == ErrorKind::Invalid && error.to_string().contains(words), "{words}: {error}");
    }
}

#[test]
fn a_fault_names_its_entity_and_ends_the_simulation() {
    for device in devices() {
        let (mut simulation, _) = sample(&device);
        simulation.add(Stage::Step, Op::kernel("add").over([2]));
        let error = simulation.step(1).unwrap_err();
        assert!(error.kind() == ErrorKind::Fault && error.to_string().contains("`a` is `right.a`"), "{error}");
        assert!(simulation.step(1).unwrap_err().to_string().contains("cannot go on"));

        let (mut simulation, printed) = sample(&device);
        simulation.add(Stage::Step, Op::kernel("say").arg("byte", "254 + step"));
        assert_eq!(simulation.step(5).unwrap_err().kind(), ErrorKind::Fault);
        assert_eq!(*printed.lock().unwrap(), "254\n255\n");
    }
}

#[test]
fn the_profile_shows_what_is_fused() {
    let (mut simulation, _) = sample(&Device::cpu());
    simulation.set_profiling(true);
    for op in [Op::set("b", 0), Op::kernel("add").on("left"), Op::kernel("reverse")] {
        simulation.add(Stage::Step, op);
    }
    simulation.step(5).unwrap();
    assert_eq!(simulation.read::<i32>("b").unwrap(), [8, 7, 6]);
    let profile = simulation.profile();
    let rows: Vec<_> = profile.iter().map(|row| (row.name.as_str(), row.runs, row.elements, row.notes.len())).collect();
    assert_eq!(rows, [("set left.b + add on left", 5, 15, 0), ("reverse on left", 5, 15, 1)]);
    assert_eq!(profile[1].bytes, 5 * 24);
}
