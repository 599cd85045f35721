//! Going on from an earlier run's state, after an edit.

use weft::{Device, ErrorKind, Run, Scene};

use crate::support::devices;

const TANK: &str = r#"
    steps = 100
    params = { inflow = 1.0, doubled = "2.0 * inflow", t = 0.0, n = 2 }
    setup = [{ set = "pipe", to = "doubled" }]
    step = [{ set = "level", to = "level + pipe" }, { set = "t", to = "t + 0.5" }]
    check = [{ that = "max(level) < 5.0", every = 1 }, { that = "t > 0.0" }]
    [entities.tank]
    level = { type = "f32", shape = ["n"] }
    pipe = { type = "f32", like = "level" }
"#;

fn start(text: &str, device: &Device) -> Run {
    Scene::parse("scene.toml", text).unwrap().start(device).unwrap()
}

fn after(steps: u64, text: &str, device: &Device) -> Run {
    let mut run = start(text, device);
    run.advance(steps).unwrap();
    run
}

fn floats(run: &mut Run, expression: &str) -> Vec<f64> {
    run.simulation_mut().eval(expression).unwrap().convert::<f64>().unwrap().as_slice().to_vec()
}

#[test]
fn what_the_steps_wrote_is_kept_and_what_they_read_follows_the_edit() {
    for device in devices() {
        let first = after(3, TANK, &device);
        let mut second = start(&TANK.replace("inflow = 1.0", "inflow = 5.0"), &device);
        second.carry_over(&first).unwrap();
        // With no step between two edits, the state must still be known as such.
        let edited = TANK.replace("inflow = 1.0", "inflow = 10.0") + "spare = { type = 'f32', values = [7] }";
        let mut third = start(&edited, &Device::cpu());
        third.carry_over(&second).unwrap();
        third.advance(1).unwrap();
        assert_eq!(third.simulation().steps(), 4);
        assert_eq!(floats(&mut third, "level"), [26.0, 26.0]);
        assert_eq!(floats(&mut third, "t"), [2.0]);
        assert_eq!(floats(&mut third, "spare"), [7.0]);
    }
}

#[test]
fn an_edited_start_wins_over_a_parameter_that_has_run_on_and_checks_start_afresh() {
    let earlier = after(3, TANK, &Device::cpu());
    let verdicts = |run: &Run| Vec::from_iter(run.checks().iter().map(|it| (it.has_been_tested, it.failure.is_some())));
    assert_eq!(verdicts(&earlier), [(true, true), (false, false)]);
    let mut run = start(&TANK.replace("t = 0.0", "t = 9.0").replace("< 5.0", "< 500.0"), &Device::cpu());
    run.carry_over(&earlier).unwrap();
    run.advance(1).unwrap();
    assert_eq!(floats(&mut run, "t"), [9.5]);
    assert_eq!(verdicts(&run), [(true, false), (false, false)]);
    run.finish().unwrap();
    assert_eq!(verdicts(&run), [(true, false), (true, false)]);
}

#[test]
fn a_state_that_does_not_fit_is_refused_and_leaves_the_run_at_its_start() {
    let device = Device::portable();
    let mut finished = start(TANK, &device);
    finished.finish().unwrap();
    let mut faulted = start(&TANK.replace("t + 0.5", "t + level[step]"), &device);
    assert_eq!(faulted.advance(3).unwrap_err().kind(), ErrorKind::Fault);
    let running = after(3, TANK, &device);
    for (earlier, text, cause) in [
        (&running, TANK.replace("n = 2", "n = 3"), "`tank.level` now starts with the shape [3], not [2]"),
        (&running, TANK.replace("f32", "f64"), "`tank.level` now holds `f64`, not `f32`"),
        (&finished, TANK.to_string(), "has finished"),
        (&faulted, TANK.to_string(), "a fault"),
    ] {
        let mut run = start(&text, &device);
        let error = run.carry_over(earlier).unwrap_err();
        assert!(error.headline().contains(cause), "{error}");
        run.advance(1).unwrap();
        assert_eq!(floats(&mut run, "[step, max(level) as i64]"), [1.0, 2.0]);
    }
}

#[test]
fn particles_keep_their_number_unless_a_new_array_would_lack_some() {
    let text = r#"
        steps = 100
        step = [{ keep = "age < 3.0" }, { set = "age", to = "age + 1.0" }]
        entities.dust.age = { type = "f32", values = [0, 1, 2, 3] }
    "#;
    let device = Device::portable();
    let earlier = after(2, text, &device);
    let mut run = start(text, &device);
    run.carry_over(&earlier).unwrap();
    run.advance(1).unwrap();
    assert_eq!(floats(&mut run, "age"), [3.0]);

    let with_mass = format!("{text}entities.dust.mass = {{ type = 'f32', like = 'age' }}");
    let fixed = text.replace("{ keep = \"age < 3.0\" },", "");
    for (text, cause) in [(with_mass, "`dust.mass` is new"), (fixed, "is now fixed at [4]")] {
        let error = start(&text, &device).carry_over(&earlier).unwrap_err();
        assert!(error.headline().contains(cause), "{error}");
    }
}

#[test]
fn a_matrix_is_state_only_if_the_steps_write_it() {
    let text = r#"
        steps = 100
        source = '#[kernel] fn add(k: &mut Sparse<f64>, bar: &Array<IVec2>, by: f64) { k[[bar[tid()].x, bar[tid()].y]] += by; }'
        params.by = 1.0
        setup = [{ kernel = "add", args = { k = "fixed" } }]
        step = [{ kernel = "add", args = { k = "growing" } }, { set = "u", to = "fixed * u" }]
        [entities.truss]
        bar = { type = "IVec2", values = [[0, 1]] }
        u = { type = "f64", values = [1, 1] }
        fixed = { type = "Sparse<f64>", pattern = "bar", size = 2 }
        growing = { type = "Sparse<f64>", pattern = "bar", size = 2 }
    "#;
    let earlier = after(3, text, &Device::portable());
    let mut run = start(&text.replace("by = 1.0", "by = 10.0"), &Device::portable());
    run.carry_over(&earlier).unwrap();
    run.advance(1).unwrap();
    assert_eq!(floats(&mut run, "[sum(fixed.values()), sum(growing.values())]"), [10.0, 13.0]);
}
