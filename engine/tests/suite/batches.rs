//! Batches: every copy against a run of its own, on every device.

use std::sync::{Arc, Mutex};

use weft::{
    AnyArray, Array, Batch, Device, ErrorKind, Kernels, Op, Result, Scene, Simulation, Stage, Sweep, SweepReport,
};

use crate::support::{devices, gpu};

fn sweep(text: &str, axes: &[(&str, &str)]) -> Result<Sweep> {
    let mut sweep = Sweep::new(&Scene::parse("scene.toml", text)?);
    axes.iter().try_for_each(|(name, values)| sweep.vary(name, values))?;
    Ok(sweep)
}

fn sink(text: &Arc<Mutex<String>>) -> impl FnMut(&str) + Send + 'static {
    let text = text.clone();
    move |more| text.lock().unwrap().push_str(more)
}

/// Requires the steps, the verdicts, the printed text and the dumped bytes of each copy to be those of `Scene::set`,
/// and the column to have these values.
#[track_caller]
fn agrees_with_single_runs(text: &str, axes: &[(&str, &str)], column: &str, expected: &[&str]) -> SweepReport {
    let (mut sweep, folder) = (sweep(text, axes).unwrap(), tempfile::tempdir().unwrap());
    sweep.column("it", column);
    sweep.keep_arrays();
    let reports = devices().into_iter().map(|device| {
        let (together, apart) = (Arc::default(), Arc::default());
        let report = sweep.run_some(&device, 0..sweep.copies(), sink(&together), |_| ()).unwrap();
        sweep.dump(&report, folder.path()).unwrap();
        assert_eq!(
            report.copies.iter().map(|copy| &copy.columns[0]).collect::<Vec<_>>(),
            expected,
            "{}",
            device.name()
        );
        for copy in &report.copies {
            let mut scene = Scene::parse("scene.toml", text).unwrap();
            axes.iter().zip(&copy.parameters).for_each(|((name, _), value)| scene.set(name, value).unwrap());
            let mut run = scene.start(&device).unwrap();
            run.simulation_mut().on_print(sink(&apart));
            run.finish().unwrap();
            let context = format!("copy {} on {}", copy.copy, device.name());
            assert_eq!(copy.steps, run.simulation().steps(), "{context}");
            for (failure, check) in copy.failures.iter().zip(run.checks()) {
                let unnamed = failure.as_ref().map(|text| text.split_once("): ").unwrap().1);
                let alone = check.failure.as_ref().map(|error| error.to_string().replacen("error: ", "", 1));
                assert_eq!(unnamed, alone.as_deref(), "{context}");
            }
            for (entity, name, array) in run.simulation().arrays().filter(|it| it.2.as_slice::<String>().is_err()) {
                let path = folder.path().join(format!("{entity}.{name}.npy"));
                let weft::Literal::List(layers) = AnyArray::load_npy(&array.element_type(), path).unwrap().to_literal()
                else {
                    panic!("a dump has a first axis")
                };
                assert_eq!(layers[copy.copy], array.to_literal(), "`{name}` of {context}");
            }
        }
        assert_eq!(*together.lock().unwrap(), *apart.lock().unwrap(), "{}", device.name());
        report
    });
    reports.last().unwrap()
}

#[test]
fn parameters_reach_declarations_setup_steps_and_checks() {
    let scene = r#"
        steps = 4
        source = """
        #[kernel]
        fn push(u: &mut Array2<Vec2>, wind: Vec2, half: f32) { let (i, j) = tid2(); u[[i, j]] += wind * half; }
        """
        params = { rate = 1.0, half = "rate / 2", wind = [1.0, 0.0], count = 300 }
        entities.air.u = { type = "Vec2", shape = [3, 100], fill = "[rate, 0.0]" }
        entities.air.weight = { type = "f32", shape = ["count"], fill = 2.0 }
        setup = [{ set = "weight", to = "weight * rate" }]
        step = [{ kernel = "push" }, { print = "u[[0, step]]", every = 3 }]
        check = [
            { value = "sum(weight) + sum(u.x - initial(u.x))", equals = 1200, abs = "rate * 200" },
            { that = "max(u.x) < 4.5", every = 2 },
        ]
    "#;
    let axes = [("rate", "1,2"), ("wind", "[1, 0],[0, 3]")];
    let report = agrees_with_single_runs(scene, &axes, "u[[2, 99]]", &["[3, 0]", "[1, 6]", "[6, 0]", "[2, 12]"]);
    let passed = |copy: &weft::CopyReport| copy.failures.iter().map(Option::is_none).collect::<Vec<_>>();
    let verdicts: Vec<_> = report.copies.iter().map(passed).collect();
    assert_eq!(verdicts, [[true, true], [false, true], [false, false], [true, true]]);
}

#[test]
fn copies_take_their_own_numbers_of_passes() {
    // A copy that has left the inner loop would divide by zero, if it were not left out.
    let scene = r#"
        steps = 2
        params = { n = 1, passes = 0 }
        entities.a.left = { type = "i32", shape = [600] }
        entities.a.next = { type = "i32", like = "left" }
        entities.a.name = { type = "String", values = ["even"] }
        entities.a.other = { type = "String", values = ["odd"] }
        finish = [{ print = "name" }]
        [[step]]
        repeat = "n % 3"
        do = [
            { set = "left", to = "n" },
            { repeat = 9, while = "max(left) > 0", do = [
                { set = "next", to = "left - 1 + 0 * sum(1 / left) as i32" },
                { swap = ["left", "next"] },
                { swap = ["name", "other"] },
                { set = "passes", to = "passes + 1" },
            ] },
        ]
        [[step]]
        repeat = 3
        until = "pass + 1 >= n"
        may_run_out = true
        do = [{ set = "passes", to = "passes + 100" }]
    "#;
    agrees_with_single_runs(scene, &[("n", "1..=5")], "passes", &["202", "408", "600", "608", "620"]);
}

#[test]
fn copies_stop_at_their_own_steps() {
    let scene = r#"
        steps = 6
        until = "height[0] >= 6.0"
        params = { speed = 1.0, time = 0 }
        entities.ball.height = { type = "f32", shape = [1] }
        step = [{ set = "height", to = "height + speed" }, { set = "time", to = "time + step" }]
        finish = [{ print = "step" }, { set = "time", to = "-time", every = 2 }]
        check = [{ that = "step != 3", every = 1 }, { that = "step % 4 != 0", every = "4" }]
    "#;
    let report = agrees_with_single_runs(scene, &[("speed", "3,0.5,2,9")], "time", &["-1", "-15", "3", "0"]);
    assert_eq!(report.copies.iter().map(|copy| copy.steps).collect::<Vec<_>>(), [2, 6, 3, 1]);
}

#[test]
fn a_copy_that_has_stopped_keeps_the_result_of_its_last_reduction() {
    let scene = r#"
        steps = 5
        until = "peak >= 4.0"
        params = { speed = { type = "f32", value = 1.0 }, peak = { type = "f32", value = 0.0 } }
        entities.rod.u = { type = "f32", shape = [300] }
        step = [{ set = "u", to = "u + speed" }, { set = "peak", to = "max(u)" }]
    "#;
    agrees_with_single_runs(scene, &[("speed", "5,1")], "peak", &["5", "4"]);
}

#[test]
fn scattered_sums_and_strings_stay_in_their_copy() {
    let scene = r#"
        source = '#[kernel] fn tally(bins: &mut Array<f32>, k: i32) { bins[tid() % k] += 0.5; }'
        params.k = 1
        entities.a.bins = { type = "f32", shape = [4] }
        entities.a.words = { type = "String", values = ["zero", "one", "two", "three", "four"] }
        entities.a.said = { type = "String", shape = [1] }
        step = [{ kernel = "tally", over = 24000 }, { set = "said", to = "words[k]" }]
        check = [{ value = "words", equals = ["zero", "one", "two", "three", "four"] }]
    "#;
    let expected = [r#"["one"]"#, r#"["two"]"#, r#"["three"]"#, r#"["four"]"#];
    agrees_with_single_runs(scene, &[("k", "1..5")], "said", &expected);
}

#[test]
fn float_sums_keep_the_order_that_they_have_alone() -> Result<()> {
    let text = r#"
        source = '''
        #[kernel]
        fn pour(total: &mut Array<f32>, x: f32, n: i32) { for k in 0..n { total[0] += x / (1 + k + 7 * tid()) as f32; } }
        '''
        params = { x = 1.0, n = 300 }
        entities.a.total = { type = "f32", shape = [1] }
        step = [{ kernel = "pour", over = 3 }]
    "#;
    let (mut sweep, mut scene) = (sweep(text, &[("n", "300..=300:40")])?, Scene::parse("scene.toml", text)?);
    sweep.vary("x", "0.1,0.2")?;
    sweep.column("total", "total");
    scene.set("x", "0.1")?;
    for device in [Device::cpu(), Device::portable()] {
        let alone = scene.run(&device)?.array("total")?.to_string();
        assert!(sweep.run(&device)?.copies.iter().step_by(2).all(|copy| copy.columns[0] == alone), "{}", device.name());
    }
    Ok(())
}

#[test]
fn what_cannot_share_launches_takes_turns() {
    let scene = r#"
        steps = 2
        source = """
        #[kernel]
        fn count(found: &mut Array<i32>, position: &Array<Vec2>, near: &HashGrid, reach: f32) {
            for _ in near.query(position[tid()], reach) { found[tid()] += 1; }
            if tid() == 0 { println!("{}", found[0]); }
        }
        """
        params = { reach = 1.0, unused = 0 }
        entities.a.position = { type = "Vec2", values = [[0, 0], [1, 0], [2, 0], [3, 0]] }
        entities.a.found = { type = "i32", like = "position" }
        entities.a.near = { type = "HashGrid", points = "position", cell = "reach" }
        step = [{ kernel = "count" }]
    "#;
    let axes = [("reach", "1.5,2.5"), ("unused", "0,1")];
    agrees_with_single_runs(
        scene,
        &axes,
        "filter(found, found > 4)",
        &["[6, 6]", "[6, 6]", "[6, 8, 8, 6]", "[6, 8, 8, 6]"],
    );
}

#[test]
fn what_cannot_share_a_plan_runs_alone() {
    let scene = "steps = 6\nparams = { n = 1, half = 'n / 2', runs = 0 }\nstep = [{ set = 'runs', to = 'runs + 1', every = 'n as i32' }]";
    agrees_with_single_runs(scene, &[("n", "1,2,3")], "runs", &["6", "3", "2"]);
    agrees_with_single_runs(scene, &[("n", "3,3.0,5")], "half", &["1", "1.5", "2"]);
}

#[test]
fn a_fault_names_its_copy_and_reads_as_it_does_alone() -> Result<()> {
    let kernel =
        "source = '#[kernel] fn poke(u: &mut Array2<i32>, n: i32) { let (i, j) = tid2(); u[[i, j * n]] = 1; }'";
    let cases = [
        ("{ kernel = 'poke', over = [2, 2] }", "1,2,7", ErrorKind::Fault),
        ("{ repeat = 3, until = 'pass == n', do = [] }", "1,2,7", ErrorKind::Fault),
        ("{ repeat = 'n', do = [{ set = 'u', to = '1 / u' }] }", "0,0,7", ErrorKind::Fault),
        ("{ repeat = 'n', do = [{ print = '1 / u' }] }", "0,0,7", ErrorKind::Fault),
        ("{ kernel = 'poke', over = [1, 1], args = { n = 'n * 1000000000' } }", "1,2,7", ErrorKind::Invalid),
    ];
    for (device, (entry, values, kind)) in devices().iter().flat_map(|device| cases.map(|case| (device, case))) {
        let text =
            format!("{kernel}\nparams.n = 0\nentities.a.u = {{ type = 'i32', shape = [2, 5] }}\nstep = [{entry}]");
        let error = sweep(&text, &[("n", values)])?.run(device).unwrap_err();
        let mut scene = Scene::parse("scene.toml", &text)?;
        scene.set("n", "7")?;
        let alone = scene.run(device).err().unwrap().to_string();
        assert_eq!(error.kind(), kind, "{error}");
        let expected = alone.replacen("error: ", "error: copy 2 (n = 7): ", 1);
        assert_eq!(error.to_string(), expected, "{}", device.name());
    }
    Ok(())
}

#[test]
fn ranges_give_their_values() -> Result<()> {
    let cases = [
        ("2..5,9", "2 3 4 9"),
        ("-1..=1", "-1 0 1"),
        ("-0.1..=0.2:7", "-0.1 -0.05 0.0 0.05 0.1 0.15 0.2"),
        ("0..1:4", "0.0 0.25 0.5 0.75"),
        ("0..=100:3", "0 50 100"),
        ("1e-3..=1:4:log", "0.001 0.01 0.1 1.0"),
        ("i64::max(1,2),3", "i64::max(1,2) 3"),
    ];
    for (text, expected) in cases {
        let report = sweep("params.x = 0", &[("x", text)])?.run(&Device::portable())?;
        assert_eq!(report.copies.iter().map(|copy| &*copy.parameters[0]).collect::<Vec<_>>().join(" "), expected);
    }
    for text in ["", "1,,2", "3..3", "0.5..2", "0..1:0", "0..=1:3:log", "0..9999999999", "1..2..3", "a..b"] {
        assert_eq!(sweep("params.x = 0", &[("x", text)]).err().map(|error| error.exit_status()), Some(2), "{text}");
    }
    Ok(())
}

#[test]
fn reports_of_some_copies_travel_and_merge() -> Result<()> {
    let mut sweep = sweep("params.x = 0", &[("x", "0..5")])?;
    sweep.column("square", "x * x");
    let part = |copies| sweep.run_some(&Device::portable(), copies, |_| (), |_| ());
    let mut report: SweepReport = serde_json::from_str(&serde_json::to_string(&part(3..5)?).unwrap()).unwrap();
    report.merge(part(0..3)?);
    report.merge(part(5..5)?);
    assert_eq!(report.copies.iter().map(|copy| &copy.columns[0]).collect::<Vec<_>>(), ["0", "1", "4", "9", "16"]);
    assert!(part(4..6).is_err());
    Ok(())
}

fn chain(device: &Device) -> Result<Simulation> {
    let kernels = Kernels::parse("chain.rs", include_str!("../../../tests/bench/scenes/chain.rs"))?;
    let mut simulation = Simulation::new(device, &kernels);
    simulation.insert("chain", "displacement", Array::from_vec([256], (0..256).map(|i| (i % 7) as f32).collect())?)?;
    simulation.insert("chain", "speed", Array::<f32>::zeros([256])?)?;
    simulation.set("dt", 0.125)?;
    ["kick", "drift"].into_iter().for_each(|name| simulation.add(Stage::Step, Op::kernel(name)));
    Ok(simulation)
}

#[test]
fn a_thousand_chains_take_the_dispatches_of_one() -> Result<()> {
    let Some(device) = gpu() else { return Ok(()) };
    let (mut single, mut batch) = (chain(&device)?, Batch::new(chain(&device)?, 1000)?);
    batch.vary("dt", (1..=1000).map(|k| f64::from(k) / 8000.0))?;
    for _ in 0..2 {
        single.step(5)?;
        batch.step(5)?;
    }
    assert_eq!([single.traffic().dispatches, batch.traffic().dispatches], [20, 20]);
    assert_eq!(batch.eval("speed")?[999].as_slice::<f32>()?, single.read::<f32>("speed")?);
    Ok(())
}

#[test]
fn a_program_batches_its_own_simulation() -> Result<()> {
    for device in devices() {
        let mut simulation = chain(&device)?;
        simulation.stop_when("displacement[0] >= 2.0");
        let moved = simulation.prepare("displacement[128] - initial(displacement[128])")?;
        let mut batch = Batch::new(simulation, 3)?;
        batch.vary("displacement", [0.0, 1.0, 2.0])?;
        batch.vary("speed", [8.0, 0.0, 1.0])?;
        assert!(batch.vary("dt", [0.5]).is_err() && batch.vary("step", [1, 2, 3]).is_err());
        batch.step(5)?;
        assert_eq!(batch.steps(), [3, 5, 0]);
        assert_eq!(batch.value(&moved)?.iter().map(AnyArray::to_string).collect::<Vec<_>>(), ["3", "0", "0"]);
        assert!(batch.eval("initial(sum(speed))").is_err(), "it was not recorded");
        assert!(batch.eval("1 / step").unwrap_err().headline().starts_with("copy 2: "));
    }
    Ok(())
}

#[cfg(feature = "cli")]
mod command {
    use serde_json::json;
    use weft::Array;

    use crate::folder::Folder;

    const TANK: &str = r#"
        steps = 4
        params = { rate = 0.5, start = 0, n = 2 }
        entities.tank.level = { type = "f32", shape = ["n"], fill = "start" }
        step = [{ set = "tank.level", to = "level + rate" }]
        finish = [{ print = "level[0]" }]
        check = [{ name = "low", that = "level[0] < 6.0" }, { name = "wet", that = "level[0] > 0.0" }]
        output = [{ file = "level.csv", columns = { level = "level[0]" } }]
    "#;

    #[test]
    fn it_prints_a_table_and_writes_files() {
        let folder = Folder::with(&[("tank.toml", TANK)]);
        let flags =
            "--batch rate=0.5,1 --batch start=1..=2 --column water=sum(level) --column level --dump d --table t.csv";
        for extra in ["--no-outputs", "--out o"] {
            let outcome = folder.weft(&format!("run tank.toml {flags} --json {extra}"));
            let outcome =
                outcome.says(1, &["copy 3 (rate = 1, start = 2): the check `low` failed", "4  FAILED   ok     12"]);
            assert!(outcome.stdout.starts_with("3\n4\n5\n6\n{"));
            let report = outcome.report();
            assert_eq!(report["checks"].as_array().unwrap().len(), 8);
            assert_eq!(report["checks"][6], json!({ "name": "low", "passed": false, "copy": 3 }));
            let columns = json!({ "water": 8, "level": [4, 4] });
            assert_eq!(
                report["copies"][1],
                json!({ "parameters": { "rate": 0.5, "start": 2 }, "steps": 4, "columns": columns })
            );
            let levels = Array::<f32>::from_literal([[3, 3], [4, 4], [5, 5], [6, 6]]).unwrap();
            assert_eq!(Array::load_npy(folder.path("d/tank.level.npy")).unwrap(), levels);
            let table = folder.text("t.csv");
            assert!(table.starts_with("copy,rate,start,steps,low,wet,water,level\n0,0.5,1,4,true,true,6,\"[3, 3]\"\n"));
        }
        assert_eq!(folder.text("o/2/level.csv"), "level\n5.0\n");
        assert!(!folder.path("out").exists());
    }

    #[test]
    fn it_refuses_before_anything_runs() {
        let folder = Folder::with(&[("tank.toml", TANK)]);
        let cases: [(&str, &[&str]); 7] = [
            ("n=2,2,3", &["changes a shape", "[3] in copy 2 (n = 3)", "tank.toml:4"]),
            ("rat=1,2", &["no parameter `rat`", "`rate`"]),
            ("rate=1 --batch rate=2", &["batched twice"]),
            ("rate=1 --set rate=2", &["both `--set` and `--batch`"]),
            ("rate=0..1001 --batch start=0..1000", &["past the limit"]),
            ("rate=1,2 --column sum(levle)", &["`levle`"]),
            ("rate=1,2 --table tank.toml/t.csv", &["cannot write"]),
        ];
        for (flags, words) in cases {
            assert_eq!(folder.weft(&format!("run tank.toml --batch {flags}")).says(2, words).stdout, "");
        }
    }

    #[test]
    fn the_manual_shows_what_its_example_writes() {
        let page = include_str!("../../../docs/batches.md");
        let block = |language: &str, number: usize| {
            page.split(&format!("```{language}\n")).nth(number).unwrap().split("```").next().unwrap()
        };
        let folder = Folder::with(&[("cooling.toml", block("toml", 1))]);
        for (number, status) in [(1, 1), (2, 0)] {
            let command = block("sh", number).replace("weft ", "").replace('"', "");
            folder.weft(&command).says(status, &[block("text", number)]);
        }
    }
}
