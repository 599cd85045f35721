//! Pictures and plots as pixels in memory.

use weft::{Device, Frame, Orbit, Pixels, Preview, Scene, Simulation};

fn open(text: &str) -> (Simulation, Preview) {
    let scene = Scene::parse("scene.toml", text).unwrap();
    let mut simulation = scene.build(&Device::portable()).unwrap();
    let preview = Preview::new(&mut simulation, scene.outputs()).unwrap();
    (simulation, preview)
}

fn draw(frame: &mut Frame) -> Pixels {
    frame.draw([320, 240], Orbit::default()).unwrap()
}

fn step(simulation: &mut Simulation, preview: &mut Preview, until: u64) {
    while simulation.steps() < until {
        let count = preview.record(simulation).unwrap().min(until - simulation.steps());
        simulation.step(count).unwrap();
    }
    preview.record(simulation).unwrap();
}

const POND: &str = r#"
    steps = 6
    entities.pond.height = { type = "f32", values = [[0, 1, 0], [1, 2, 4]] }
    step = [{ set = "height", to = "height * 0.5 + 1.0" }]
    output = [
        { file = "pond.png", image = "height", size = [320, 240] },
        { file = "top.png", columns = { top = "max(height)" }, every = 2, size = [320, 240] },
        { file = "pond.npz", entity = "pond" },
    ]
"#;

#[test]
fn frames_have_the_pixels_of_the_files_even_across_a_reload() {
    let folder = tempfile::tempdir().unwrap();
    let mut run = Scene::parse("scene.toml", POND).unwrap().start(&Device::portable()).unwrap();
    run.write_outputs(folder.path()).unwrap();
    run.finish().unwrap();

    let (mut earlier, mut earlier_preview) = open(POND);
    step(&mut earlier, &mut earlier_preview, 2);
    let (mut simulation, mut preview) = open(POND);
    simulation.carry_over(&earlier, &[]).unwrap();
    preview.carry_over(earlier_preview);
    step(&mut simulation, &mut preview, 6);

    assert_eq!(Vec::from_iter(preview.names()), ["pond.png", "top.png"]);
    for name in ["pond.png", "top.png"] {
        let file = std::fs::read(folder.path().join(name)).unwrap();
        assert!(preview.frame(&mut simulation, name).unwrap().to_png().unwrap() == file, "{name}");
        let mut reader = png::Decoder::new(std::io::Cursor::new(file)).read_info().unwrap();
        let mut bytes = vec![0; reader.output_buffer_size().unwrap()];
        let channels = reader.next_frame(&mut bytes).unwrap().color_type.samples();
        let pixels = draw(&mut preview.frame(&mut simulation, name).unwrap());
        assert!(bytes.chunks(channels).map(|it| &it[..3]).eq(pixels.rgba.chunks(4).map(|it| &it[..3])), "{name}");
    }
    assert!(preview.frame(&mut simulation, "pond.npz").is_err());
    assert!(preview.frame(&mut simulation, "pond.png").unwrap().draw([0, 5000], Orbit::default()).is_err());
}

#[test]
fn a_scene_without_a_picture_gets_figures_that_suit_it() {
    let array = |name: &str, element: &str, shape: &str| {
        format!("entities.{name} = {{ type = '{element}', shape = {shape} }}\n")
    };
    let table = "output = [{ file = 'a.csv', columns = { top = 'max(u)' }, every = 1 }]\n";
    for (text, expected) in [
        (array("a.position", "Vec3", "[5]") + &array("b.position", "Vec3", "[2, 2]"), "a, b: solid"),
        (array("a.kind", "i32", "[4, 4]") + &array("a.u", "f32", "[4, 4]"), "a.u: flat"),
        (array("a.u", "Vec3", "[3, 4, 5]") + &array("b.x", "Vec2", "[9]"), "a.u: flat; b.x: flat"),
        (array("a.x", "f64", "[9]") + &array("a.u", "f64", "[9]"), "a.u: plot"),
        (array("a.u", "f32", "[4, 4]") + table, "a.csv: plot; a.u: flat"),
        ("params = { k = 2.0, x = 1.0 }\nstep = [{ set = 'x', to = 'k * x' }]".into(), "x: plot"),
        (array("a.words", "String", "[2]") + &array("a.u", "f32", "[2, 2, 2, 2]"), ""),
    ] {
        let (mut simulation, mut preview) = open(&text);
        let names = Vec::from_iter(preview.names().map(str::to_string));
        let describe = |name: &String| {
            let mut frame = preview.frame(&mut simulation, name).unwrap();
            assert_eq!(draw(&mut frame).rgba.len(), 320 * 240 * 4);
            let kind = [(frame.is_plot(), "plot"), (!frame.is_3d(), "flat")].into_iter().find(|(is, _)| *is);
            format!("{name}: {}", kind.map_or("solid", |(_, kind)| kind))
        };
        assert_eq!(Vec::from_iter(names.iter().map(describe)).join("; "), expected, "{text}");
    }
}

#[test]
fn a_fault_in_one_figure_leaves_the_others_and_the_run() {
    let (mut simulation, mut preview) = open(&POND.replace("max(height)", "height[[0, step]]"));
    assert!(preview.show(&mut simulation, "heigth").unwrap_err().to_string().contains("height"));
    step(&mut simulation, &mut preview, 6);
    assert!(preview.frame(&mut simulation, "top.png").is_err_and(|it| it.to_string().contains("out of bounds")));
    assert!(preview.frame(&mut simulation, "pond.png").is_ok());
}
