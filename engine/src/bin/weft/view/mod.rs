//! `weft view`: opening the window, and giving it a session that follows the scene's files.

mod session;
mod window;

use std::panic::AssertUnwindSafe;
use std::path::PathBuf;
use std::sync::{Arc, Weak};
use std::time::Duration;

use eframe::egui;
use weft::{Device, Result, Run, Scene};

use self::session::{Controls, Event, Origin, Session};
use self::window::Window;
use super::arguments::ViewArguments;
use super::console;
use super::inputs::{Inputs, POLL_TIME};
use super::invocation::Invocation;

const WINDOW_SIZE: [f32; 2] = [1200.0, 760.0];
const LEAST_WINDOW_SIZE: [f32; 2] = [640.0, 400.0];

/// Changes that come within this time share a repaint.
const REPAINT_TIME: Duration = Duration::from_millis(20);

/// Returns only if there can be no window, with the reason.
pub fn view(arguments: &ViewArguments) -> String {
    if cfg!(all(unix, not(target_os = "macos"))) && std::env::var_os("DISPLAY").is_none_or(|name| name.is_empty()) {
        return "there is no display: `DISPLAY` names no X11 or XWayland server".into();
    }
    // winit panics if a library of the desktop's is missing.
    let usual_hook = std::panic::take_hook();
    let window_thread = std::thread::current().id();
    std::panic::set_hook(Box::new(move |panic| {
        if std::thread::current().id() != window_thread {
            usual_hook(panic);
        }
    }));
    match std::panic::catch_unwind(AssertUnwindSafe(|| open_window(arguments))) {
        // A step may never end, and a driver's handlers for `exit` could wait for it, or unload the code that it runs.
        Ok(Ok(())) => signal_hook::low_level::exit(0),
        Ok(Err(eframe::Error::Wgpu(cause))) => {
            format!("the window needs a graphics driver, such as Mesa's for Vulkan: {cause}")
        }
        Ok(Err(eframe::Error::WinitEventLoop(_))) => {
            format!("the display `{}` cannot be opened", std::env::var("DISPLAY").unwrap_or_default())
        }
        Ok(Err(cause)) => format!("the window cannot be opened: {cause}"),
        Err(panic) => {
            let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
            format!("the window has failed: {}", text.unwrap_or("its cause is unknown"))
        }
    }
}

fn open_window(arguments: &ViewArguments) -> eframe::Result {
    let viewport = egui::ViewportBuilder::default()
        .with_inner_size(WINDOW_SIZE)
        .with_min_inner_size(LEAST_WINDOW_SIZE)
        .with_icon(egui::IconData::default());
    // Dithering would change the colours of the pictures.
    let options = eframe::NativeOptions { viewport, dithering: false, ..Default::default() };
    let create: eframe::AppCreator = Box::new(|creation| {
        let session = start_session(arguments, creation.egui_ctx.clone())?;
        let name = arguments.scene.file_name().unwrap_or_default().display().to_string();
        Ok(Box::new(Window::new(&creation.egui_ctx, name, session, start_again)))
    });
    eframe::run_native("weft", options, create)
}

fn start_session(arguments: &ViewArguments, context: egui::Context) -> std::io::Result<Arc<Session>> {
    let controls = Controls {
        is_paused: arguments.paused,
        speed: arguments.speed,
        is_endless: arguments.endless,
        shown: arguments.show.clone(),
        ..Controls::default()
    };
    let listener = move |event: Event| match event {
        Event::Changed => context.request_repaint_after(REPAINT_TIME),
        Event::Printed(text) => console::print(text),
        Event::Message(text) => console::message(text),
    };
    let session = Arc::new(Session::new(Files { arguments: arguments.clone(), device: None }, controls, listener)?);
    let follower = Arc::downgrade(&session);
    let ViewArguments { scene, options, .. } = arguments.clone();
    std::thread::Builder::new().name("weft files".into()).spawn(move || follow(scene, options.load, follower))?;
    Ok(session)
}

/// Reloads now, and after each save.
fn follow(scene: PathBuf, loaded: Vec<(String, PathBuf)>, session: Weak<Session>) {
    loop {
        let mut inputs = Inputs::of(&scene, &loaded);
        let Some(()) = session.upgrade().map(|session| session.reload()) else { return };
        while !inputs.have_changed() {
            std::thread::sleep(POLL_TIME);
        }
        inputs.wait_until_settled(|| false);
    }
}

/// Replaces this process by a paused one, which is the only way to end a step that does not end by itself.
fn start_again() -> std::io::Result<()> {
    let invocation = Invocation::present();
    let mut command = invocation.again();
    let words = invocation.arguments.iter().skip(1).filter(|&word| word != "--paused");
    command.args(["view", "--paused"]).args(words);
    #[cfg(unix)]
    return Err(std::os::unix::process::CommandExt::exec(&mut command));
    #[cfg(not(unix))]
    command.spawn().map(|_| signal_hook::low_level::exit(0))
}

/// The scene and the device that the command line names.
struct Files {
    arguments: ViewArguments,
    device: Option<Device>,
}

impl Origin for Files {
    fn read(&mut self) -> Result<Scene> {
        self.arguments.options.load(&self.arguments.scene)
    }

    fn start(&mut self, scene: &Scene) -> Result<Run> {
        let ViewArguments { options, device, sanitize, resume, .. } = &self.arguments;
        let device = match &self.device {
            Some(device) => device,
            None => &*self.device.insert(options.open_or_sanitizer(*device, *sanitize)?),
        };
        match resume {
            Some(checkpoint) => scene.resume(device, checkpoint),
            None => scene.start(device),
        }
    }
}
