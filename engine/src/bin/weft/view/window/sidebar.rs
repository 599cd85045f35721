//! The panel beside the figures: parameters, checks, what else to show, and what the scene has printed.

use eframe::egui::{CollapsingHeader, Key, Label, RichText, ScrollArea, TextEdit, Ui};
use weft::CheckResult;

use super::super::session::{Controls, Progress, Session, Status};
use super::messages::diagnostic;
use super::sliders::Sliders;
use super::style::{BAD, GOOD};

const LOG_HEIGHT: f32 = 180.0;

#[derive(Default)]
pub struct Sidebar {
    sliders: Sliders,
    /// The expression that is being typed.
    typed: String,
}

impl Sidebar {
    pub fn show(&mut self, ui: &mut Ui, session: &Session, status: &Status, controls: &Controls) {
        ScrollArea::vertical().auto_shrink(false).show(ui, |ui| {
            if let Some(progress) = &status.progress {
                if !progress.parameters.is_empty() {
                    section(ui, "Parameters", |ui| self.sliders.show(ui, session, progress, controls));
                }
                if !progress.checks.is_empty() {
                    section(ui, "Checks", |ui| progress.checks.iter().enumerate().for_each(|it| check(ui, it)));
                }
                section(ui, "Show", |ui| self.expressions(ui, session, progress, controls));
            }
            if !status.log.is_empty() {
                section(ui, "Printed", |ui| {
                    let lines = Vec::from_iter(status.log.iter().map(String::as_str)).join("\n");
                    let area =
                        ScrollArea::both().max_height(LOG_HEIGHT).auto_shrink([false, true]).stick_to_bottom(true);
                    area.show(ui, |ui| diagnostic(ui, &lines, ui.visuals().text_color()));
                });
            }
        });
    }

    fn expressions(&mut self, ui: &mut Ui, session: &Session, progress: &Progress, controls: &Controls) {
        let field = TextEdit::singleline(&mut self.typed).hint_text("an expression, such as max(u)");
        let is_entered =
            ui.add(field.desired_width(f32::INFINITY)).lost_focus() && ui.input(|input| input.key_pressed(Key::Enter));
        if is_entered && !self.typed.trim().is_empty() {
            session.set_shown(std::mem::take(&mut self.typed).trim(), true);
        }
        let choice = |ui: &mut Ui, expression: &String, detail: &str| {
            ui.horizontal_wrapped(|ui| {
                let mut is_shown = controls.shown.contains(expression);
                if ui.checkbox(&mut is_shown, expression).changed() {
                    session.set_shown(expression, is_shown);
                }
                ui.weak(detail);
            });
        };
        let is_array = |expression: &String| progress.arrays.iter().any(|(name, _)| name == expression);
        controls.shown.iter().filter(|it| !is_array(it)).for_each(|expression| choice(ui, expression, ""));
        progress.arrays.iter().for_each(|(name, detail)| choice(ui, name, detail));
    }
}

fn section(ui: &mut Ui, heading: &str, contents: impl FnOnce(&mut Ui)) {
    CollapsingHeader::new(RichText::new(heading).strong()).default_open(true).show_unindented(ui, contents);
    ui.add_space(8.0);
}

fn check(ui: &mut Ui, (index, check): (usize, &CheckResult)) {
    let (mark, color, verdict) = match check.failure {
        Some(_) => ("✘", BAD, "It has failed"),
        None if check.has_been_tested => ("✔", GOOD, "It has passed so far"),
        None => ("○", ui.visuals().weak_text_color(), "It has not fallen due yet"),
    };
    ui.horizontal_top(|ui| {
        ui.colored_label(color, mark).on_hover_text(verdict);
        ui.add(Label::new(&check.name).wrap());
    });
    if let Some(failure) = &check.failure {
        ScrollArea::horizontal().id_salt(index).show(ui, |ui| diagnostic(ui, failure, BAD));
    }
}
