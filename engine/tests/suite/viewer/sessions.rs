//! The viewer's threads, driven as the window drives them.

use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex};

use weft::{Device, Literal, Orbit, Run, Scene};

use super::session::{Controls, End, Event, FigureKind, Origin, Progress, Session, Viewport};
use crate::folder::wait_until;

/// `total` counts the steps, by `rate` each.
const COUNTER: &str = r#"
    steps = 1000
    source = '#[kernel] fn count(u: &mut Array2<f32>, rate: f32) { let (i, j) = tid2(); u[[i, j]] += rate; }'
    params = { half = 0.5, rate = "2.0 * half", n = 4, first = 0.0, total = 0.0 }
    entities.grid.u = { type = "f32", shape = ["n", "n"], fill = "first" }
    setup = [{ print = "42" }]
    step = [{ kernel = "count" }, { set = "total", to = "max(u)" }]
    check = [{ that = "total < 100.0", every = 1 }]
"#;

struct Text(Arc<Mutex<String>>);

impl Origin for Text {
    fn read(&mut self) -> weft::Result<Scene> {
        Scene::parse("scene.toml", &self.0.lock().unwrap())
    }

    fn start(&mut self, scene: &Scene) -> weft::Result<Run> {
        scene.start(&Device::portable())
    }
}

struct Viewer {
    session: Session,
    text: Arc<Mutex<String>>,
}

impl Viewer {
    fn listening(text: &str, listener: impl Fn(Event) + Send + Sync + 'static) -> Viewer {
        let text = Arc::new(Mutex::new(text.to_string()));
        let controls = Controls { is_paused: true, speed: Some(f64::INFINITY), ..Controls::default() };
        let session = Session::new(Text(text.clone()), controls, listener).unwrap();
        session.reload();
        Viewer { session, text }
    }

    fn open(text: &str) -> Viewer {
        let viewer = Viewer::listening(text, |_| ());
        viewer.until(|_| true);
        viewer
    }

    #[track_caller]
    fn until(&self, is_reached: impl Fn(&Progress) -> bool) -> Progress {
        let mut found = None;
        wait_until(|| {
            found = self.session.status().progress.filter(&is_reached);
            found.is_some()
        });
        found.unwrap()
    }

    fn progress(&self) -> Progress {
        self.until(|_| true)
    }

    /// Waits for the run that a change makes.
    #[track_caller]
    fn change(&self, change: impl FnOnce(&Session)) -> Progress {
        change(&self.session);
        wait_until(|| self.session.status().loading_since.is_none());
        self.progress()
    }

    fn save(&self, text: &str) {
        *self.text.lock().unwrap() = text.to_string();
        self.session.reload();
    }

    #[track_caller]
    fn slide(&self, name: &str, value: Option<Literal>) -> Progress {
        let parameter = self.progress().parameters.into_iter().find(|parameter| parameter.name == name).unwrap();
        self.change(|session| session.set(&parameter, value))
    }

    /// Gives the step that it has come to, and the total there.
    #[track_caller]
    fn step(&self, count: u64) -> (u64, Literal) {
        let goal = self.progress().step + count;
        (0..count).for_each(|_| self.session.step());
        let progress = self.until(|progress| progress.step >= goal);
        (progress.step, value(&progress, "total"))
    }

    #[track_caller]
    fn mistake(&self, words: &str) {
        wait_until(|| self.session.status().mistake.is_some_and(|mistake| mistake.to_string().contains(words)));
    }

    fn notice(&self) -> String {
        self.session.status().notice.unwrap_or_default()
    }
}

fn value(progress: &Progress, name: &str) -> Literal {
    progress.parameters.iter().find(|parameter| parameter.name == name).unwrap().value.clone()
}

#[test]
fn it_steps_runs_to_the_end_and_resets() {
    let viewer = Viewer::open(COUNTER);
    assert_eq!(viewer.step(3), (3, 3.0.into()));
    assert!(viewer.progress().checks[0].has_been_tested && viewer.progress().checks[0].failure.is_none());
    viewer.session.set_paused(false);
    let end = viewer.until(|progress| matches!(progress.end, Some(End::Finished)));
    assert_eq!((end.step, value(&end, "total")), (1000, 1000.0.into()));
    assert!(end.checks[0].failure.as_ref().unwrap().headline().contains("after step 100"));

    viewer.session.set_endless(true);
    viewer.until(|progress| progress.step > 1000);
    viewer.session.set_paused(true);
    let start = viewer.change(Session::reset);
    assert!(start.step == 0 && start.checks[0].failure.is_none());
    assert_eq!(viewer.session.status().log, ["42"; 3]);
}

#[test]
fn sliders_keep_the_state_unless_they_change_its_shape() {
    let viewer = Viewer::open(COUNTER);
    viewer.step(2);
    assert_eq!(value(&viewer.slide("half", Some(5.0.into())), "rate"), 10.0.into());
    assert_eq!(viewer.step(1), (3, 12.0.into()));
    assert_eq!(viewer.notice(), "");
    assert_eq!(viewer.session.status().log, ["42"]);

    assert_eq!(viewer.slide("first", Some(50.0.into())).step, 3);
    assert!(viewer.notice().contains("Reset"), "{}", viewer.notice());
    assert_eq!(viewer.slide("n", Some(6.into())).step, 0);
    assert!(viewer.notice().contains("[6, 6], not [4, 4]"), "{}", viewer.notice());
    assert_eq!(viewer.step(1), (1, 60.0.into()));
    assert_eq!(value(&viewer.slide("half", None), "rate"), 1.0.into());

    // An edit of the file wins over a slider of the same parameter, and leaves the others.
    let edited = viewer.change(|_| viewer.save(&COUNTER.replace("first = 0.0", "first = 7.0")));
    assert_eq!([value(&edited, "first"), value(&edited, "n")], [7.0.into(), 6.into()]);
}

#[test]
fn every_kind_of_parameter_comes_back_as_it_was_shown() {
    let viewer = Viewer::open(
        r#"
        source = "enum Phase { Ice, Water } struct Spring { k: f32, rest: Vec2, phase: Phase }"
        [params]
        flag = true
        list = [0, -9.81, 0]
        vector = "Vec3::Y * 0.1"
        turn = "Mat2::from_angle(0.5)"
        wave = "Complex::new(1.0, 2.0)"
        single = "0.1_f32"
        seed = { type = "u64", value = "u64::MAX" }
        limit = inf
        word = { type = "String", value = 'a "b"' }
        phase = { type = "Phase", value = "Water" }
        spring = { type = "Spring", value = { k = 2, rest = [0, 1], phase = "Ice" } }
    "#,
    );
    let describe = |progress: Progress| Vec::from_iter(progress.parameters.iter().map(|it| it.setting()));
    let before = viewer.progress();
    before.parameters.iter().for_each(|parameter| viewer.session.set(parameter, Some(parameter.value.clone())));
    wait_until(|| viewer.session.status().loading_since.is_none());
    assert!(viewer.session.status().mistake.is_none(), "{:?}", viewer.session.status().mistake);
    assert_eq!(describe(viewer.change(Session::reset)), describe(before.clone()));

    let mut spring = before.parameters.into_iter().find(|parameter| parameter.name == "spring").unwrap();
    let names = Vec::from_iter(spring.leaves_mut().into_iter().map(|(name, _)| name));
    assert_eq!(names, ["spring.k", "spring.rest.x", "spring.rest.y", "spring.phase"]);
}

#[test]
fn mistakes_and_faults_are_shown_and_outlived() {
    let viewer = Viewer::listening("steps = ", |_| ());
    viewer.mistake("not valid TOML");
    viewer.save(COUNTER);
    viewer.step(2);
    assert!(viewer.session.status().mistake.is_none());

    viewer.save(&COUNTER.replace("+= rate", "+= raet"));
    viewer.mistake("raet");
    viewer.slide("half", Some(1.0.into()));
    assert_eq!(viewer.step(1), (3, 4.0.into()));
    viewer.mistake("raet");

    viewer.change(|_| viewer.save(&COUNTER.replace("+= rate", "+= 10.0 * rate")));
    assert_eq!(viewer.step(1), (4, 24.0.into()));

    viewer.change(|_| viewer.save(&COUNTER.replace("u[[i, j]]", "u[[i, j + 1]]")));
    viewer.session.step();
    viewer.until(|it| matches!(&it.end, Some(End::Fault(fault)) if fault.to_string().contains("out of bounds")));
    assert_eq!(viewer.change(|_| viewer.save(COUNTER)).step, 0);
    assert!(viewer.notice().contains("a fault"), "{}", viewer.notice());
}

#[test]
fn figures_are_drawn_at_the_size_of_their_viewports() {
    let viewer = Viewer::open(COUNTER);
    viewer.session.set_shown("min(u)", true);
    viewer.session.set_shown("nothing", true);
    let viewport = Viewport { size: [300, 200], orbit: Orbit::default() };
    viewer.session.set_viewports(vec![("min(u)".into(), viewport)]);
    wait_until(|| viewer.session.status().figures.iter().filter(|figure| figure.pixels.is_some()).count() == 2);
    let figures = viewer.session.status().figures;
    let kinds = Vec::from_iter(figures.iter().map(|figure| (figure.name.as_str(), figure.kind)));
    assert_eq!(kinds[0], ("grid.u", FigureKind::Flat));
    let pixels = |name: &str| figures.iter().find(|figure| figure.name == name).unwrap().pixels.clone().unwrap();
    assert_eq!(pixels("min(u)").map(|pixels| [pixels.width, pixels.height]).unwrap(), [300, 200]);
    assert!(pixels("nothing").is_err_and(|error| error.headline().contains("nothing")));
}

/// A listener that holds up one thread at its first event after `holds` is true, until the sender is dropped.
fn trap(holds: impl Fn(&Event) -> bool + Send + Sync) -> (impl Fn(Event) + Send + Sync, Receiver<()>, Sender<()>) {
    let (report, caught) = channel();
    let (release, released) = channel();
    let released = Mutex::new(released);
    let listener = move |event: Event| {
        if holds(&event) {
            let _ = report.send(());
            let _ = released.lock().unwrap().recv();
        }
    };
    (listener, caught, release)
}

#[test]
fn steps_go_on_while_the_painter_is_held_up() {
    let (listener, caught, _release) = trap(|_| std::thread::current().name() == Some("weft painter"));
    let viewer = Viewer::listening(COUNTER, listener);
    caught.recv().unwrap();
    viewer.session.set_paused(false);
    viewer.until(|progress| progress.step == 1000);
}

#[test]
fn a_step_that_does_not_end_holds_up_neither_drawing_nor_closing() {
    let (listener, caught, _release) = trap(|event| matches!(event, Event::Printed("0\n")));
    let viewer = Viewer::listening(&COUNTER.replace("{ kernel = \"count\" }", "{ print = 'step' }"), listener);
    viewer.session.set_paused(false);
    caught.recv().unwrap();
    assert!(viewer.session.status().stepping_since.is_some());
    viewer.session.set_viewports(vec![("grid.u".into(), Viewport { size: [64, 64], orbit: Orbit::default() })]);
    wait_until(|| viewer.session.status().figures.first().is_some_and(|figure| figure.pixels.is_some()));
    drop(viewer);
}
