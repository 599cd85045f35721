//! The window. It shows a session's status and forwards the user's input, and never waits for the session's threads.

mod messages;
mod sidebar;
mod sliders;
mod style;
mod tiles;
mod toolbar;

use std::sync::Arc;
use std::time::Duration;

use eframe::egui::{self, CentralPanel, Key, Modifiers, Panel, Ui, ViewportCommand};

use self::sidebar::Sidebar;
use self::tiles::Tiles;
use super::session::{Controls, End, Session, Status};

const SIDEBAR_WIDTH: f32 = 340.0;

/// While a thread is busy, the window checks this often how long it has been busy.
const WATCH_TIME: Duration = Duration::from_millis(500);

pub struct Window {
    /// The name of the scene's file.
    name: String,
    title: String,
    session: Arc<Session>,
    start_again: fn() -> std::io::Result<()>,
    sidebar: Sidebar,
    tiles: Tiles,
}

impl Window {
    pub fn new(
        context: &egui::Context,
        name: String,
        session: Arc<Session>,
        start_again: fn() -> std::io::Result<()>,
    ) -> Window {
        style::apply(context);
        Window {
            name,
            title: String::new(),
            session,
            start_again,
            sidebar: Sidebar::default(),
            tiles: Tiles::default(),
        }
    }

    fn take_keys(&mut self, context: &egui::Context, controls: &Controls) {
        let is_pressed = |modifiers, key| context.input_mut(|input| input.consume_key(modifiers, key));
        if is_pressed(Modifiers::COMMAND, Key::Q) || is_pressed(Modifiers::COMMAND, Key::W) {
            context.send_viewport_cmd(ViewportCommand::Close);
        }
        if context.text_edit_focused() {
            return;
        }
        if is_pressed(Modifiers::NONE, Key::Space) {
            self.session.set_paused(!controls.is_paused);
        }
        let steps = context.input_mut(|input| input.count_and_consume_key(Modifiers::NONE, Key::S));
        (0..steps).for_each(|_| self.session.step());
        if is_pressed(Modifiers::NONE, Key::R) {
            self.session.reset();
        }
        if is_pressed(Modifiers::NONE, Key::Home) {
            self.tiles.reset_cameras();
        }
    }

    fn update_title(&mut self, context: &egui::Context, status: &Status, controls: &Controls) {
        let title = format!("{}: {} - weft", self.name, summary(status, controls));
        if title != self.title {
            context.send_viewport_cmd(ViewportCommand::Title(title.clone()));
            self.title = title;
        }
    }
}

impl eframe::App for Window {
    fn ui(&mut self, ui: &mut Ui, _: &mut eframe::Frame) {
        let context = ui.ctx().clone();
        self.take_keys(&context, &self.session.controls());
        let status = self.session.status();
        let controls = self.session.controls();
        self.update_title(&context, &status, &controls);
        if status.loading_since.or(status.stepping_since).is_some() {
            context.request_repaint_after(WATCH_TIME);
        }
        let session = &*self.session;
        Panel::top("toolbar").frame(style::panel(ui)).show(ui, |ui| toolbar::show(ui, session, &status, &controls));
        let sidebar = Panel::right("sidebar").frame(style::panel(ui)).default_size(SIDEBAR_WIDTH);
        sidebar.show(ui, |ui| self.sidebar.show(ui, session, &status, &controls));
        messages::show(ui, &status, self.start_again);
        CentralPanel::default().frame(style::canvas()).show(ui, |ui| self.tiles.show(ui, session, &status));
    }
}

/// The state in a few words, which a task bar can show while the window is behind an editor.
fn summary(status: &Status, controls: &Controls) -> String {
    let mut parts = Vec::new();
    parts.extend(status.mistake.as_ref().map(|_| "mistake".to_string()));
    parts.extend(messages::overdue(status).map(|_| "busy".to_string()));
    if let Some(progress) = &status.progress {
        let step = progress.step;
        parts.push(match &progress.end {
            Some(End::Fault(_)) => format!("fault after step {step}"),
            Some(End::Finished) => format!("finished at step {step}"),
            None if controls.is_paused => format!("paused at step {step}"),
            None => "running".to_string(),
        });
        let failed = progress.checks.iter().filter(|check| check.failure.is_some()).count();
        parts.extend((failed > 0).then(|| format!("{failed} check{} failed", if failed == 1 { "" } else { "s" })));
    }
    if parts.is_empty() { "loading".to_string() } else { parts.join(", ") }
}
