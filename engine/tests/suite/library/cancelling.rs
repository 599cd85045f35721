//! Ending runs that would go on for ever. Another thread asks once the run has printed, so no test depends on a clock.

use std::sync::mpsc::channel;

use weft::{Batch, Canceller, Device, ErrorKind, Kernels, Result, Scene, Shards, Simulation, Sweep};

use crate::support::devices;

const COUNTER: &str = r#"
    steps = 1_000_000_000_000
    params.rate = 1
    entities.e.x = { type = "i32", shape = [2] }
    shard.e = {}
    step = [{ set = "x", to = "(x + rate) % 1000" }, { print = "step", if = "step == 3" }]
"#;

fn scene(text: &str) -> Scene {
    Scene::parse("a.toml", text).unwrap()
}

fn request_at_first_print(simulation: &mut Simulation, canceller: &Canceller, request: fn(&Canceller)) {
    let (sender, receiver) = channel();
    simulation.on_print(move |_| _ = sender.send(()));
    let canceller = canceller.clone();
    std::thread::spawn(move || receiver.recv().map(|()| request(&canceller)));
}

#[test]
fn a_simulation_ends_between_steps_and_goes_on_after_a_reset() -> Result<()> {
    for device in devices() {
        let canceller = Canceller::new();
        let mut simulation = scene(COUNTER).build(&device.with_canceller(&canceller))?;
        request_at_first_print(&mut simulation, &canceller, Canceller::cancel);
        assert_eq!(simulation.step(u64::MAX).unwrap_err().kind(), ErrorKind::Cancelled);
        let done = simulation.steps();
        assert_eq!(simulation.step(1).unwrap_err().kind(), ErrorKind::Cancelled);
        canceller.reset();
        assert_eq!(simulation.step(100)?, 100);
        assert_eq!(simulation.read::<i32>("x")?, [((done + 100) % 1000) as i32; 2]);
    }
    Ok(())
}

#[test]
fn a_run_in_chunks_stops_at_its_condition_and_misses_no_check() -> Result<()> {
    let text = format!("until = 'step == 73'\ncheck = [{{ that = 'step != 60', every = 20 }}]\n{COUNTER}");
    let canceller = Canceller::new();
    let mut run = scene(&text).start(&Device::portable().with_canceller(&canceller))?;
    let asker = canceller.clone();
    run.simulation_mut().on_print(move |_| asker.cancel());
    assert_eq!(run.finish().unwrap_err().kind(), ErrorKind::Cancelled);
    assert!(run.simulation().steps() <= 20);
    canceller.reset();
    run.finish()?;
    assert_eq!(run.simulation().read::<i32>("x")?, [73, 73]);
    assert!(run.checks()[0].failure.as_ref().unwrap().headline().ends_with("after step 60"));
    Ok(())
}

#[test]
fn a_loop_ends_in_the_middle_of_a_step_and_the_simulation_then_refuses() -> Result<()> {
    let text = r#"
        params.rate = 1
        entities.e.x = { type = "i32", shape = [2] }
        step = [{ print = "rate" }, { repeat = 1_000_000_000_000, do = [{ set = "x", to = "(x + rate) % 1000" }] }]
    "#;
    for device in devices() {
        let canceller = Canceller::new();
        let mut simulation = scene(text).build(&device.with_canceller(&canceller))?;
        request_at_first_print(&mut simulation, &canceller, Canceller::cancel_now);
        let error = simulation.step(1).unwrap_err();
        assert_eq!((error.kind(), error.line()), (ErrorKind::Cancelled, Some(4)), "{error}");
        canceller.reset();
        let error = simulation.step(1).unwrap_err();
        assert!(error.kind() == ErrorKind::Fault && error.headline().contains("cancelled"), "{error}");
    }
    Ok(())
}

#[test]
fn a_procedure_ends_in_its_loop_and_can_be_called_again() -> Result<()> {
    let text = "#[procedure] fn count(x: &mut Array<i64>, n: i64) { while x[0] != n { *x += 1; } }";
    let canceller = Canceller::new();
    let mut count = Kernels::parse("a.rs", text)?.procedure("count", &Device::portable().with_canceller(&canceller))?;
    let mut x = vec![0_i64];
    count.call((&mut x, 2_i64))?;
    let error = std::thread::scope(|scope| {
        scope.spawn(|| canceller.cancel_now());
        count.call((&mut x, -1_i64)).unwrap_err()
    });
    assert_eq!(error.kind(), ErrorKind::Cancelled, "{error}");
    canceller.reset();
    x[0] = 0;
    count.call((&mut x, 5_i64))?;
    assert_eq!(x, [5]);
    Ok(())
}

#[test]
fn the_copies_of_a_batch_end_at_one_step() -> Result<()> {
    let canceller = Canceller::new();
    let device = Device::portable().with_canceller(&canceller);
    let mut batch = Batch::new(scene(COUNTER).build(&device)?, 2)?;
    batch.on_print(|_, _| ());
    batch.vary("rate", [1, 2])?;
    batch.step(10)?;
    let error = std::thread::scope(|scope| {
        scope.spawn(|| canceller.cancel());
        batch.step(u64::MAX).unwrap_err()
    });
    assert_eq!(error.kind(), ErrorKind::Cancelled);

    let mut sweep = Sweep::new(&scene(COUNTER));
    sweep.vary("rate", "1,2")?;
    assert_eq!(sweep.run(&device).unwrap_err().kind(), ErrorKind::Cancelled);

    canceller.reset();
    batch.step(1)?;
    let done = batch.steps()[0];
    assert_eq!(batch.array("x", 1)?.as_slice::<i32>()?, [(2 * done % 1000) as i32; 2]);
    Ok(())
}

#[test]
fn a_request_to_one_shard_ends_all_at_one_step() -> Result<()> {
    let cancellers = [Canceller::new(), Canceller::new()];
    let devices = cancellers.each_ref().map(|canceller| Device::portable().with_canceller(canceller));
    let (kind, done, total) = Shards::run_on(&devices, |device| {
        let canceller = &cancellers[device.shard_index()];
        let mut simulation = scene(COUNTER).build(device)?;
        // Only the first shard prints.
        request_at_first_print(&mut simulation, canceller, Canceller::cancel);
        let kind = simulation.step(u64::MAX).err().map(|error| error.kind());
        canceller.reset();
        simulation.step(1)?;
        Ok((kind, simulation.steps(), simulation.eval("sum(x)")?.to_string()))
    })?;
    assert_eq!((kind, total), (Some(ErrorKind::Cancelled), (done % 1000 * 2).to_string()));
    Ok(())
}

#[test]
fn a_fit_ends_and_its_objective_still_works() -> Result<()> {
    let text = r#"
        steps = 3
        params.keep = 0.5
        entities.tank.level = { type = "f64", values = [1.0] }
        step = [{ set = "level", to = "level * keep" }]
    "#;
    let canceller = Canceller::new();
    let mut objective = scene(text).objective(&Device::portable().with_canceller(&canceller), "level[0]", ["keep"])?;
    let error = objective.fit(weft::Optimiser::Adam(0.01), 1000, |_, _| canceller.cancel()).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Cancelled);
    canceller.reset();
    assert_eq!(objective.gradient()?.derivatives[0].1.as_slice::<f64>()?, [0.75]);
    Ok(())
}

#[test]
fn lent_memory_holds_the_steps_that_ran() -> Result<()> {
    for device in devices() {
        let canceller = Canceller::new();
        let mut simulation = scene(COUNTER).build(&device.with_canceller(&canceller))?;
        let asker = canceller.clone();
        simulation.on_print(move |_| asker.cancel());
        let mut x = vec![0_i32, 500];
        let error = simulation.step_with(u64::MAX, [("x", (&mut x).into())]).unwrap_err();
        let done = simulation.steps() as i32;
        assert_eq!((error.kind(), x), (ErrorKind::Cancelled, vec![done, 500 + done]));
    }
    Ok(())
}

#[test]
fn a_poll_cancels_without_a_second_thread() -> Result<()> {
    let polls = std::sync::atomic::AtomicUsize::new(0);
    let canceller = Canceller::polling(move |canceller| {
        if polls.fetch_add(1, std::sync::atomic::Ordering::Relaxed) == 20 {
            canceller.cancel();
        }
    });
    let mut simulation = scene(COUNTER).build(&Device::portable().with_canceller(&canceller))?;
    simulation.on_print(|_| ());
    assert_eq!(simulation.step(u64::MAX).unwrap_err().kind(), ErrorKind::Cancelled);
    assert_eq!(simulation.read::<i32>("x")?, [(simulation.steps() % 1000) as i32; 2]);
    Ok(())
}
