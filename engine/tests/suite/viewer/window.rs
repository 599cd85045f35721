//! The real window, on a virtual X server, with a mouse and a keyboard.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use crate::folder::Folder;
use crate::support::{gpu, skip};

const SCENE: &str = r##"
    steps = 1_000_000
    kernels = ["paint.rs"]
    params.green = 0.5
    step = [{ kernel = "paint" }]
    [entities.ball]
    position = { type = "Vec3", values = [[0, 0, 0]] }
    color = { type = "Vec3", values = [[0, 0, 1]] }
    [[output]]
    file = "ball.gif"
    every = 1
    camera = { eye = [0, 0, 6], target = [0, 0, 0] }
    layers = [
        { points = "ball", radius = 0.5, color = "color", colormap = "rgb" },
        { points = "Vec3::X", radius = 0.2, color = "#f0f" },
    ]
"##;

const KERNEL: &str = "#[kernel] fn paint(color: &mut Array<Vec3>, green: f32) { color[tid()] = Vec3::X; }";

/// Places in the window, which opens in the corner of a screen of its own size.
const SCREEN: &str = "1200x760x24";
const STEP_BUTTON: &str = "110 19";
const SLIDER_END: &str = "1083 81";
const IN_THE_PICTURE: &str = "430 400";
const FIGURES_WIDTH: usize = 850;

/// It is ended when the test is, even by a failure.
struct Process(Child);

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

struct Desktop {
    display: String,
    _server: Process,
    folder: Folder,
}

/// Where the pixels of one colour are.
#[derive(Debug, PartialEq)]
struct Patch {
    count: usize,
    mean_x: usize,
}

impl Desktop {
    fn start(folder: Folder) -> Option<Desktop> {
        let has_xdotool = Command::new("xdotool").arg("version").output().is_ok();
        // It chooses a free display, names it when it is ready, and keeps its screen in a file.
        let mut server = Command::new("Xvfb");
        server.args(["-displayfd", "1", "-nolisten", "tcp", "-noreset", "-screen", "0", SCREEN, "-fbdir"]);
        server.arg(folder.path("")).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut server = Process(has_xdotool.then(|| server.spawn().ok())??);
        let number = BufReader::new(server.0.stdout.as_mut()?).lines().next()?.ok()?;
        Some(Desktop { display: format!(":{number}"), _server: server, folder })
    }

    fn xdotool(&self, words: &str) -> String {
        let output = Command::new("xdotool").env("DISPLAY", &self.display).args(words.split(' ')).output().unwrap();
        String::from_utf8_lossy(&output.stdout).trim().to_string()
    }

    fn title(&self) -> String {
        self.xdotool("search --name weft$ getwindowname")
    }

    /// Unlike `wait_until`, it looks seldom, since each look takes a process or a screenshot.
    #[track_caller]
    fn wait_until(&self, mut is_done: impl FnMut() -> bool) {
        for _ in 0..2400 {
            if is_done() {
                return;
            }
            std::thread::sleep(std::time::Duration::from_millis(50));
        }
        panic!("it never happened; the title is {:?}, and the log has:\n{}", self.title(), self.folder.text("log"));
    }

    #[track_caller]
    fn sees_title(&self, state: &str) {
        self.wait_until(|| self.title() == format!("a.toml: {state} - weft"));
    }

    /// Waits for a screenshot in which the figures' pixels with just these channels lit, of red, green and blue, pass a test.
    #[track_caller]
    fn sees(&self, lit: [bool; 3], is_right: impl Fn(&Patch) -> bool) -> Patch {
        let is_color = |pixel: [u8; 3]| (0..3).all(|at| if lit[at] { pixel[at] > 120 } else { pixel[at] < 70 });
        let mut patch = Patch { count: 0, mean_x: 0 };
        self.wait_until(|| {
            patch = self.patch(is_color);
            patch.count > 0 && is_right(&patch)
        });
        patch
    }

    fn patch(&self, is_color: impl Fn([u8; 3]) -> bool) -> Patch {
        // An XWD file: big-endian fields, a colour table, and rows of blue, green, red and a spare byte.
        let file = self.folder.read("Xvfb_screen0");
        let field = |index: usize| u32::from_be_bytes(file[4 * index..][..4].try_into().unwrap()) as usize;
        let rows = file[field(0) + 12 * field(19)..].chunks_exact(field(12)).step_by(2);
        let pixels = rows.flat_map(|row| row.as_chunks::<4>().0[..FIGURES_WIDTH].iter().enumerate().step_by(2));
        let columns = Vec::from_iter(pixels.filter(|(_, it)| is_color([it[2], it[1], it[0]])).map(|(x, _)| x));
        Patch { count: columns.len(), mean_x: columns.iter().sum::<usize>() / columns.len().max(1) }
    }
}

#[test]
fn the_window_answers_the_mouse_the_keyboard_and_saves() {
    const RED: [bool; 3] = [true, false, false];
    const GREEN: [bool; 3] = [false, true, false];
    const BLUE: [bool; 3] = [false, false, true];
    const MAGENTA: [bool; 3] = [true, false, true];
    let folder = Folder::with(&[("a.toml", SCENE), ("paint.rs", &KERNEL.replace("Vec3::X", "Vec3::Q"))]);
    let Some(desktop) = gpu().and_then(|_| Desktop::start(folder)) else {
        return skip("the viewer's window, which needs Xvfb, xdotool and a Vulkan driver");
    };
    let folder = &desktop.folder;
    let log = std::fs::File::create(folder.path("log")).unwrap();
    let mut command = folder.command("view a.toml --paused --speed 10 --threads 1");
    command.env("DISPLAY", &desktop.display).env("WINIT_X11_SCALE_FACTOR", "1").stderr(log);
    // Lavapipe crashes when it draws with the narrower vectors that CI asks for, or finds code for them in its cache.
    command.env_remove("LP_NATIVE_VECTOR_WIDTH").env("MESA_SHADER_CACHE_DISABLE", "true");
    let mut viewer = Process(command.spawn().unwrap());

    // A mistake at the start is written in the window, in its own shade of red.
    desktop.sees_title("mistake");
    desktop.wait_until(|| desktop.patch(|[red, green, blue]| red > 200 && green < 130 && blue < 130).count > 50);
    folder.write("paint.rs", KERNEL);
    desktop.sees_title("paused at step 0");
    desktop.sees(BLUE, |_| true);
    // No window manager is there to give it the keyboard.
    desktop.xdotool("search --name weft$ windowfocus --sync");

    desktop.xdotool(&format!("mousemove {STEP_BUTTON} click 1"));
    desktop.sees_title("paused at step 1");
    desktop.sees(RED, |ball| ball.count > 1000);

    // The small ball starts to the right of the large one. Half a turn takes it to the left.
    desktop.sees(MAGENTA, |patch| patch.mean_x > 550);
    desktop.xdotool(&format!("mousemove {IN_THE_PICTURE} mousedown 1"));
    let small_ball = || desktop.patch(|[red, green, blue]| red > 120 && green < 70 && blue > 120);
    // The window misses a move that comes in the same frame as the press.
    let at_rest = small_ball();
    let mut wiggle = [460, 490].into_iter().cycle();
    desktop.wait_until(|| {
        desktop.xdotool(&format!("mousemove {} 400", wiggle.next().unwrap()));
        small_ball() != at_rest
    });
    let comes_to_the_left = (580..1200).step_by(100).any(|x| {
        let before = small_ball();
        desktop.xdotool(&format!("mousemove {x} 400"));
        desktop.wait_until(|| small_ball() != before);
        (1..400).contains(&small_ball().mean_x)
    });
    assert!(comes_to_the_left);
    desktop.xdotool("mouseup 1 key Home");
    desktop.sees(MAGENTA, |patch| patch.mean_x > 550);
    let ball = desktop.sees(RED, |_| true);
    desktop.xdotool(&format!("mousemove {IN_THE_PICTURE} click --repeat 4 4"));
    desktop.sees(RED, |zoomed| zoomed.count > ball.count * 3 / 2);

    // The new kernel goes on from step 1, and paints the ball green only once the slider has been moved.
    folder.write("paint.rs", KERNEL.replace("Vec3::X", "Vec3::Q"));
    desktop.sees_title("mistake, paused at step 1");
    folder.write("paint.rs", KERNEL.replace("Vec3::X", "if green > 0.7 { Vec3::Y } else { Vec3::Z }"));
    desktop.sees_title("paused at step 1");
    desktop.xdotool("key space");
    desktop.sees_title("running");
    desktop.sees(BLUE, |_| true);
    desktop.xdotool(&format!("mousemove {SLIDER_END} mousedown 1"));
    desktop.sees(GREEN, |ball| ball.count > 1000);
    desktop.xdotool("mouseup 1 key space key r");
    desktop.sees_title("paused at step 0");

    folder.write("paint.rs", KERNEL.replace("color[tid()]", "color[tid() + 1]"));
    desktop.xdotool("key space");
    desktop.wait_until(|| desktop.title().contains("fault after step"));
    assert!(folder.text("log").contains("out of bounds"));

    folder.write("paint.rs", KERNEL.replace("{ color", "{ while green > 0.0 { color[0].x += 1.0; } color"));
    desktop.sees_title("busy, running");
    desktop.xdotool("key ctrl+q");
    desktop.wait_until(|| viewer.0.try_wait().unwrap().is_some());
    assert_eq!(viewer.0.wait().unwrap().code(), Some(0));
    assert!(!folder.path("out").exists());
}
