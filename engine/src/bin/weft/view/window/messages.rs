//! The panel under the figures, which is there only while something needs the user's attention.

use std::time::Duration;

use eframe::egui::{Color32, Label, Panel, RichText, ScrollArea, Ui};

use super::super::super::console;
use super::super::session::{End, Status};
use super::style::{self, BAD, NOTABLE};

/// After this long, a step or a setup may be an endless one.
const PATIENCE: Duration = Duration::from_secs(3);

pub fn show(ui: &mut Ui, status: &Status, start_again: fn() -> std::io::Result<()>) {
    let fault = status.progress.as_ref().and_then(|progress| match &progress.end {
        Some(End::Fault(fault)) => Some(fault),
        _ => None,
    });
    let overdue = overdue(status);
    if status.mistake.is_none() && fault.is_none() && overdue.is_none() && status.notice.is_none() {
        return;
    }
    let most_height = ui.available_height() * if status.progress.is_some() { 0.5 } else { 0.9 };
    Panel::bottom("messages").frame(style::panel(ui)).resizable(false).show(ui, |ui| {
        let area =
            ScrollArea::both().auto_shrink([false, true]).max_height(most_height).min_scrolled_height(most_height);
        area.show(ui, |ui| {
            if let Some(text) = overdue {
                ui.colored_label(NOTABLE, text);
                let button = ui.button("Abandon it").on_hover_text("Open this window again, paused at the start");
                if let Some(Err(cause)) = button.clicked().then(start_again) {
                    console::message(format_args!("error: cannot start again: {cause}"));
                }
            }
            if let Some(mistake) = &status.mistake {
                diagnostic(ui, mistake, BAD);
                let present = if status.progress.is_some() { " Until then, the earlier version runs." } else { "" };
                ui.weak(format!("Mend this and save.{present}"));
            }
            if let Some(fault) = fault {
                diagnostic(ui, fault, BAD);
                ui.weak("The run has stopped. A reset or an edit starts it again.");
            }
            if let Some(notice) = &status.notice {
                ui.colored_label(NOTABLE, notice);
            }
        });
    });
}

/// What has been running for suspiciously long, if anything.
pub fn overdue(status: &Status) -> Option<String> {
    let jobs =
        [(status.stepping_since, "A step has been running"), (status.loading_since, "The scene has been loading")];
    jobs.into_iter().find_map(|(since, what)| {
        let time = since?.elapsed();
        (time > PATIENCE).then(|| format!("{what} for {} s. Edits wait for it.", time.as_secs()))
    })
}

/// A message as the terminal shows it. It is not wrapped, since its markers must stay under the source line.
pub fn diagnostic(ui: &mut Ui, message: &impl ToString, color: Color32) {
    ui.add(Label::new(RichText::new(message.to_string().trim_end()).monospace().color(color)).extend());
}
