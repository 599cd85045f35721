//! Procedures from Rust.

use std::sync::mpsc::channel;

use weft::{Array, Device, Kernels, Op, Simulation, Stage};

use crate::support::devices;

fn kernels() -> Kernels {
    weft::kernels! {
        #[kernel]
        fn roll<T>(out: &mut Array<T>, a: &Array<T>) { out[tid()] = a[(tid() + 1) % a.len()]; }

        #[procedure]
        fn rotate<T>(a: &mut Array<T>, times: i32) -> (T, Array<T>) {
            let before = a;
            let mut next = zeros_like(a);
            for _ in 0..times {
                roll(next, a);
                swap(a, next);
            }
            (a[0], before)
        }

        #[procedure]
        fn tally(total: &mut f32, a: &Array2<f32>) { *total += a[[1, 0]]; }

        #[procedure]
        fn factorial(n: i32) -> i32 { if n < 2 { 1 } else { n * factorial(n - 1) } }

        #[procedure]
        fn at(a: &Array<f32>, k: i32) -> f32 { a[k] }

        #[procedure]
        fn announce(a: &Array<f32>) { println!("{}", sum(a)); }

        #[procedure]
        fn divide(a: &Array<f32>, by: f32) -> Array<f32> { a / by }

        #[procedure]
        fn search(near: &HashGrid) {}
    }
}

#[test]
fn an_op_calls_one() -> weft::Result<()> {
    for device in devices() {
        let mut simulation = Simulation::new(&device, &kernels());
        simulation.insert("ring", "a", Array::from_vec([3], vec![1, 2, 3])?)?;
        simulation.insert("ring", "old", Array::<i32>::zeros([3])?)?;
        simulation.set("first", 0)?;
        simulation
            .add(Stage::Step, Op::call("rotate").arg("times", "step + 1").result_into("first").result_into("old"));
        simulation.step(2)?;
        assert_eq!(simulation.read::<i32>("old")?, [2, 3, 1]);
        simulation.run(Op::call("rotate").arg("times", 2))?;
        assert_eq!(simulation.read::<i32>("a")?, [3, 1, 2]);
        assert_eq!(simulation.eval("first")?.as_slice::<i64>()?, [1]);
    }
    Ok(())
}

#[test]
fn it_works_on_the_callers_own_memory_whatever_it_swaps() -> weft::Result<()> {
    for device in devices() {
        let mut rotate = kernels().procedure("rotate", &device)?;
        for (len, times) in [(3, 1), (3, 2), (5, 3), (3, 0), (3, 1)] {
            let before: Vec<f32> = (0..len).map(|k| (k + times) as f32).collect();
            let mut expected = before.clone();
            expected.rotate_left(times);
            let mut a = before.clone();
            let results = rotate.call((&mut a[..], times as i32))?;
            assert_eq!(a, expected, "on {}", device.name());
            assert_eq!(results[0].as_slice::<f32>()?, [expected[0]]);
            assert_eq!(results[1].as_slice::<f32>()?, before);
        }
        let mut integers = vec![7, 8];
        rotate.call((&mut integers, 1))?;
        assert_eq!(integers, [8, 7]);
    }
    Ok(())
}

#[test]
fn single_values_are_lent_as_slices_and_can_end_a_recursion() -> weft::Result<()> {
    for device in devices() {
        let mut total = 1.0_f32;
        let table = Array::from_vec([2, 1], vec![10.0_f32, 20.0])?;
        assert!(kernels().procedure("tally", &device)?.call((std::slice::from_mut(&mut total), &table))?.is_empty());
        assert_eq!(total, 21.0);
        let mut factorial = kernels().procedure("factorial", &device)?;
        for (n, expected) in [(4, 24), (5, 120), (4, 24)] {
            assert_eq!(factorial.call(n)?[0].as_slice::<i32>()?, [expected]);
        }
    }
    Ok(())
}

#[test]
fn mistakes_are_refused_and_a_fault_leaves_it_usable() -> weft::Result<()> {
    let a = vec![1.0_f32, 2.0];
    let mut rotate = kernels().procedure("rotate", &Device::portable())?;
    for (error, words) in [
        (rotate.call((&a, 1)).unwrap_err(), "not lent with `&mut`"),
        (rotate.call(&mut a.clone()).unwrap_err(), "takes 2 arguments, not 1"),
        (rotate.call((&mut a.clone(), 1.5)).unwrap_err(), "`i32`"),
        (kernels().procedure("search", &Device::portable())?.call(&a).unwrap_err(), "can supply `near: &HashGrid`"),
        (kernels().procedure("roll", &Device::portable()).err().unwrap(), "not a procedure"),
    ] {
        assert!(error.exit_status() == 2 && error.to_string().contains(words), "{error}");
    }
    for device in devices() {
        let mut at = kernels().procedure("at", &device)?;
        assert!(at.call((&a, 2)).unwrap_err().to_string().contains("out of bounds"));
        assert_eq!(at.call((&a, 1))?[0].as_slice::<f32>()?, [2.0]);
    }
    Ok(())
}

#[test]
fn a_new_sink_gets_what_compiled_code_prints() -> weft::Result<()> {
    let mut announce = kernels().procedure("announce", &Device::portable())?;
    for (value, expected) in [(1.0_f32, "2\n"), (2.5, "5\n")] {
        let (sender, printed) = channel();
        announce.on_print(move |text| sender.send(text.to_owned()).unwrap());
        announce.call(&vec![value; 2])?;
        assert_eq!(printed.try_iter().collect::<String>(), expected);
    }
    Ok(())
}

#[test]
fn fast_math_holds_for_the_calls_that_follow() -> weft::Result<()> {
    let mut procedure = kernels().procedure("divide", &Device::portable())?;
    let mut function = kernels().differentiable("divide", &Device::portable())?;
    let a = vec![5.0_f32; 2];
    // Multiplying by the reciprocal rounds twice.
    let (exact, fast) = (5.0_f32 / 3.0, 5.0 * (1.0_f32 / 3.0));
    assert_ne!(exact, fast);
    for (fast_math, expected) in [(false, exact), (true, fast), (false, exact)] {
        procedure.set_fast_math(fast_math);
        function.set_fast_math(fast_math)?;
        assert_eq!(procedure.call((&a, 3.0))?[0].as_slice::<f32>()?, [expected; 2]);
        assert_eq!(function.call((&a, 3.0))?[0].as_slice::<f32>()?, [expected; 2]);
    }
    Ok(())
}
