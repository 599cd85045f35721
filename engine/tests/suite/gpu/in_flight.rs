//! Steps that the host submits and does not wait for, and arrays that come back meanwhile.

use weft::{Device, Error, ErrorKind, Result, Scene, Shards, Simulation};

use super::build;
use crate::support::{devices, gpu};

/// Each step adds `by` to every element, through a swap. The step `bad` reads past the end, on line 4.
const COUNTER: &str = "source = '''
    #[kernel]
    fn count(x: &Array<i32>, next: &mut Array<i32>, by: i32, step: i32, bad: i32) {
        next[tid()] = x[if step == bad { 99 } else { tid() }] + by;
    }'''
    params = { by = 1, bad = -1 }
    entities.data = { x = { type = 'i32', shape = [5] }, next = { type = 'i32', shape = [5] } }
    step = [{ kernel = 'count' }, { swap = ['x', 'next'] }]";

fn faulting_in(step: u64, device: &Device) -> Simulation {
    build(device, &COUNTER.replace("bad = -1", &format!("bad = {step}")))
}

#[track_caller]
fn assert_is_the_fault(error: &Error) {
    assert_eq!((error.kind(), error.line()), (ErrorKind::Fault, Some(4)), "{error}");
    assert!(error.to_string().contains("99"), "{error}");
}

fn poll_until_idle(simulation: &Simulation) -> Result<()> {
    while !simulation.poll()? {
        std::thread::yield_now();
    }
    Ok(())
}

#[test]
fn steps_parameters_and_readbacks_take_no_waits() -> Result<()> {
    let Some(device) = gpu() else { return Ok(()) };
    let mut counter = build(&device, COUNTER);
    counter.compile()?;
    counter.set("by", 0)?;
    counter.step(1)?;
    let before = counter.traffic();
    // More launches than may go unchecked between two waits.
    for by in 1..=20 {
        counter.set("by", by)?;
        assert_eq!(counter.submit_steps(if by == 1 { 1 } else { 900 })?, if by == 1 { 1 } else { 900 });
        poll_until_idle(&counter)?;
    }
    let stepping = counter.traffic() - before;
    assert_eq!((stepping.dispatches, stepping.waits, stepping.bytes_to_host), (17_101, 0, 0));

    let x = counter.read_later("x")?;
    counter.submit_steps(2)?;
    while !x.is_ready() {
        std::thread::yield_now();
    }
    assert_eq!(x.wait()?.as_slice::<i32>()?, [1 + 900 * 209; 5]);
    let all = counter.traffic() - before;
    assert_eq!((all.waits, all.bytes_to_device, all.bytes_to_host), (0, 0, 20));
    assert_eq!(counter.read::<i32>("x")?, [41 + 900 * 209; 5]);
    assert_eq!((counter.traffic() - before).waits, 1);
    Ok(())
}

#[test]
fn a_fault_is_found_within_sixteen_further_calls() {
    let Some(device) = gpu() else { return };
    let mut counter = faulting_in(40, &device);
    let error = (0..=56).find_map(|_| counter.submit_steps(1).err()).expect("no more than 16 calls are in flight");
    assert_is_the_fault(&error);
    assert_is_the_fault(&counter.submit_steps(1).unwrap_err());
}

#[test]
fn whichever_call_finds_a_fault_the_simulation_keeps_it() {
    let Some(device) = gpu() else { return };
    let finders: [fn(&mut Simulation) -> Result<()>; 7] = [
        |it| poll_until_idle(it),
        |it| it.step(0).map(drop),
        |it| it.read::<i32>("x").map(drop),
        |it| it.read_later("x")?.wait().map(drop),
        |it| it.eval("1 + 1").map(drop),
        |it| it.checkpoint_to_bytes(&[]).map(drop),
        |it| it.finish(),
    ];
    for find in finders {
        let mut counter = faulting_in(2, &device);
        counter.submit_steps(2).unwrap();
        poll_until_idle(&counter).unwrap();
        // A fast GPU may let the call that submits the fault find it too.
        assert_is_the_fault(&counter.submit_steps(200).and_then(|_| find(&mut counter)).unwrap_err());
        assert_is_the_fault(&counter.poll().unwrap_err());
        assert_is_the_fault(&counter.step(1).unwrap_err());
        assert!(build(&device, COUNTER).carry_over(&counter, &[]).is_err());
    }
}

#[test]
fn an_array_from_before_a_fault_arrives_even_when_its_simulation_has_gone() -> Result<()> {
    for device in devices() {
        let mut counter = faulting_in(3, &device);
        counter.submit_steps(3)?;
        let x = counter.read_later("x")?;
        assert_is_the_fault(&counter.submit_steps(1).and_then(|_| counter.step(0)).unwrap_err());
        drop(counter);
        assert_eq!(x.wait()?.as_slice::<i32>()?, [3; 5]);
    }
    Ok(())
}

#[test]
fn a_condition_still_ends_the_steps_where_it_should() -> Result<()> {
    let Some(device) = gpu() else { return Ok(()) };
    let mut counter = build(&device, COUNTER);
    counter.stop_when("x[0] >= 7");
    assert_eq!([counter.submit_steps(4)?, counter.submit_steps(100)?, counter.submit_steps(1)?], [4, 3, 0]);
    assert_eq!(counter.read_later("x")?.wait()?.as_slice::<i32>()?, [7; 5]);
    poll_until_idle(&counter)
}

#[test]
fn shards_wait_for_their_steps_and_refuse_to_read_a_part() -> Result<()> {
    let Some(device) = gpu() else { return Ok(()) };
    let scene = "entities.rod.x = { type = 'f32', shape = [8] }
        shard.rod = { halo = 1 }
        step = [{ set = 'x', to = 'x + 1.0' }]";
    Shards::run_on(&[device.clone(), device], |device| {
        let mut rod = Scene::parse("rod.toml", scene)?.build(device)?;
        rod.submit_steps(2)?;
        assert!(rod.poll()?);
        assert!(rod.read_later("x").err().unwrap().to_string().contains("sharded"));
        assert_eq!(rod.eval("x")?.as_slice::<f32>()?, [2.0; 8]);
        Ok(())
    })
}
