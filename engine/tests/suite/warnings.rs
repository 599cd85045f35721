//! What would otherwise go wrong without a word, and the correct scenes beside it that must stay quiet.
#![cfg(feature = "cli")]

use std::sync::{Arc, Mutex};

use weft::{Array, Device, Result, Scene};

use crate::folder::Folder;
use crate::support::devices;

/// The warnings that `work` draws from a scene.
fn warnings_of(text: &str, work: impl FnOnce(&Scene) -> Result<()>) -> Vec<String> {
    let warnings = Arc::new(Mutex::new(Vec::new()));
    let sink = warnings.clone();
    let mut scene = Scene::parse("a.toml", text).unwrap();
    scene.on_warning(move |warning| sink.lock().unwrap().push(warning.to_string()));
    work(&scene).unwrap();
    std::mem::take(&mut warnings.lock().unwrap())
}

#[test]
fn until_that_is_never_met() {
    let scene = |steps: u64| {
        let entries = "step = [{ set = 'u', to = 'u + rate' }]\nfinish = [{ set = 'u', to = 'u - 9.0' }]";
        let declarations = "params.rate = 1.0\nentities.a.u = { type = 'f32', shape = [2] }";
        format!("steps = {steps}\nuntil = 'max(u - initial(u)) >= 3.0'\n{declarations}\n{entries}")
    };
    for device in devices() {
        // The third step meets it, and no fourth is there to test it.
        for (steps, count) in [(2, 1), (3, 0), (9, 0)] {
            let run = warnings_of(&scene(steps), |scene| scene.run(&device).map(drop));
            let gradient = warnings_of(&scene(steps), |scene| {
                let gradient = scene.objective(&device, "sum(u)", ["rate"])?.gradient()?;
                assert_eq!(gradient.derivatives[0].1.to_string(), (2 * steps.min(3)).to_string());
                Ok(())
            });
            assert!(run.len() == count && run.iter().all(|it| it.contains("after 2 steps")), "{steps}: {run:?}");
            assert_eq!(gradient, run);
        }
    }
    let output = "\noutput = [{ file = 'a.csv', columns = { a = 1 } }]";
    let folder = Folder::with(&[("a.toml", &scene(2)), ("b.toml", &(scene(2) + output))]);
    let in_batch = "in copy 2 (rate = 1), and in 1 more";
    for (command, words) in [
        ("test a.toml", "`until`"),
        ("grad a.toml --of sum(u) --wrt rate", "`until`"),
        ("run a.toml --batch rate=5,1.5,1,0.5", in_batch),
        ("run a.toml --batch rate=5,1.5,1,0.5 --shards 2", in_batch),
        ("run b.toml --batch rate=5,1.5,1,0.5", in_batch),
    ] {
        assert_eq!(folder.weft(command).says(0, &[words]).stderr.matches("warning").count(), 1, "{command}");
    }
}

#[test]
fn arrays_whose_lengths_come_apart() {
    let scene = |body: &str, resized: &[&str]| {
        let filter = |name| format!("{{ set = '{name}', to = 'filter({name}, x > 0.0)', resize = true }},");
        format!(
            "steps = 2
            source = '#[kernel] fn drift(x: &mut Array<f32>, speed: &Array<f32>, long: &Array<f32>) {{ {body} }}'
            entities.beads.x = {{ type = 'f32', values = [-1, 2, 3] }}
            entities.beads.speed = {{ type = 'f32', values = [1, 1, 1] }}
            entities.beads.long = {{ type = 'f32', shape = [4] }}
            step = [{} {{ kernel = 'drift' }}]",
            resized.iter().map(filter).collect::<String>()
        )
    };
    let cases: [(&str, &[&str], usize); 5] = [
        ("x[tid()] += speed[tid()];", &["x"], 1),
        ("for j in 0..x.len() { x[0] += speed[j] * (x[j] > 9.0) as i32 as f32; }", &["x"], 1),
        ("x[tid()] += speed[tid()];", &["speed", "x"], 0),
        ("x[tid()] += speed[step_of(tid())]; fn step_of(i: i32) -> i32 { i / 2 }", &["x"], 0),
        ("x[tid()] += long[tid()];", &["x"], 0),
    ];
    for device in devices() {
        for (body, resized, count) in cases {
            let found = warnings_of(&scene(body, resized), |scene| scene.run(&device).map(drop));
            assert!(found.len() == count && found.iter().all(|it| it.contains("`beads.speed`")), "{body}: {found:?}");
        }
    }
    let folder = Folder::with(&[("a.toml", &format!("params.k = 1\n{}", scene(cases[0].0, &["x"])))]);
    folder.weft("run a.toml --batch k=1,2").says(0, &["warning", "`beads.speed`"]);
}

#[test]
fn arrays_that_an_output_cannot_place() {
    let scene = |output: &str| {
        format!(
            "steps = 2
            step = [{{ set = 'heat', to = 'slice(heat, [0], [3 - 2 * step])', resize = true }}]
            output = [{{ {output}, every = 1 }}]
            [entities.sheet]
            position = {{ type = 'Vec3', shape = [3] }}
            triangles = {{ type = 'IVec3', values = [[0, 1, 2], [2, 1, 0]] }}
            mass = {{ type = 'f32', shape = [3] }}
            heat = {{ type = 'f32', shape = [3] }}
            area = {{ type = 'f32', shape = [2] }}
            total = {{ type = 'f32', shape = [1] }}
            label = {{ type = 'String', shape = [3] }}
            [entities.box]
            smoke = {{ type = 'f32', shape = [4, 4] }}
            flow = {{ type = 'f32', shape = [5, 4] }}
            soot = {{ type = 'f32', shape = [4, 4] }}
            sum = {{ type = 'f32', shape = [1] }}"
        )
    };
    let cases: [(&str, &[&str]); 6] = [
        ("file = 'a.pvd', entity = 'sheet'", &["`label` is left out", "`heat` is written to `a.pvd` as field data"]),
        (
            "file = 'a.ply', entity = 'sheet'",
            &["`area` is left", "`total` is left", "`label` is left", "`heat` is left"],
        ),
        ("file = 'a.vti', entity = 'box'", &["`flow` is written to `a.vti` as field data"]),
        ("file = 'a.vtu', entity = 'sheet', arrays = ['mass', 'area']", &[]),
        ("file = 'a.obj', entity = 'sheet'", &[]),
        ("file = 'a.npz', entity = 'sheet'", &[]),
    ];
    let folder = Folder::with(&[]);
    for (output, expected) in cases {
        let found = warnings_of(&scene(output), |scene| {
            let mut run = scene.start(&Device::portable())?;
            run.write_outputs(folder.path("")).and_then(|()| run.finish())
        });
        let agree = found.len() == expected.len() && found.iter().zip(expected).all(|(it, words)| it.contains(words));
        assert!(agree, "{output}: {found:?}");
    }
}

#[test]
fn a_column_of_nothing_is_nan() -> Result<()> {
    let scene = r#"
        params.from = 0
        step = [
            { set = "heat", to = "concat(heat, filter([2.0], [step >= from]))", resize = true },
            { set = "id", to = "concat(id, filter([7], [step >= from]))", resize = true },
        ]
        [entities.sparks]
        heat = { type = "f32", shape = [0] }
        id = { type = "i32", shape = [0] }
        never = { type = "Vec2", shape = [0] }
        [[output]]
        file = "a.csv"
        every = 1
        [output.columns]
        span = "max(heat) - min(heat)"
        mean = "mean(heat)"
        last = "max(id) + 1"
        none = "min(never)"
        guarded = "if id.len() > 0 { max(id) } else { -1 }"
        chosen = "if step < 9 { max(heat) } else { 0.0 }"
        [[output]]
        file = "a.svg"
        every = 1
        columns = { last = "max(id)" }
        [[output]]
        file = "a_{step}.npz"
        every = 1
        columns = { last = "max(id)" }
        [[output]]
        file = "a.gif"
        every = 1
        points = "heat * Vec2::ONE"
        color = "heat"
        range = [0, "max(heat)"]
        size = [160, 140]"#;
    let folder = Folder::with(&[("a.toml", scene)]);
    for device in devices() {
        folder.weft(&format!("run a.toml --out . --device {}", device.name())).says(0, &[]);
        let rows = "span,mean,last,none_x,none_y,guarded,chosen\nNaN,NaN,NaN,NaN,NaN,-1,NaN\n0.0,2.0,8,NaN,NaN,7,2.0\n";
        assert_eq!(folder.text("a.csv"), rows);
        assert_eq!(Array::<f32>::load(folder.path("a.csv"), &["last"])?.to_string(), "[NaN, 8]");
        assert_eq!(Array::<f64>::load(folder.path("a_000000.npz"), &[])?.to_string(), "NaN");
    }
    for flags in ["--no-outputs", "--out ."] {
        folder.weft(&format!("run a.toml --batch from=1,0 --column last=max(id) --table b.csv {flags}")).says(0, &[]);
        assert_eq!(folder.text("b.csv"), "copy,from,steps,last\n0,1,1,NaN\n1,0,1,7\n");
    }
    // Anywhere else, it is still a fault.
    for value in ["max(id) > 0", "step > 0 && max(id) > 0"] {
        folder.write("b.toml", format!("check = [{{ that = '{value}' }}]\n{scene}"));
        folder.weft("run b.toml --set from=1").says(1, &["b.toml:1"]);
    }
    Ok(())
}
