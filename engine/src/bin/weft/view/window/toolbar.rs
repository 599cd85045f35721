//! The buttons that control the run, and its progress.

use eframe::egui::{Align, Button, Layout, Slider, SliderClamping, Ui};

use super::super::session::{Controls, End, Progress, Session, Status};
use super::style::{BAD, GOOD, number};

const BUTTON_SIZE: [f32; 2] = [64.0, 22.0];

/// Beyond this, the speed slider jumps to no limit.
const HIGHEST_SPEED: f64 = 1e6;

pub fn show(ui: &mut Ui, session: &Session, status: &Status, controls: &Controls) {
    ui.horizontal(|ui| {
        let can_step = status.progress.as_ref().is_some_and(|progress| progress.end.is_none());
        let mut button = |is_enabled, label: &str, key: &str| {
            ui.add_enabled(is_enabled, Button::new(label).min_size(BUTTON_SIZE.into())).on_hover_text(key).clicked()
        };
        if button(true, if controls.is_paused { "Run" } else { "Pause" }, "Space") {
            session.set_paused(!controls.is_paused);
        }
        if button(can_step, "Step", "S") {
            session.step();
        }
        if button(status.progress.is_some(), "Reset", "R") {
            session.reset();
        }
        if let Some(progress) = &status.progress {
            ui.separator();
            speed(ui, session, controls.speed.unwrap_or(progress.usual_speed()));
            let mut is_endless = controls.is_endless;
            if ui.checkbox(&mut is_endless, "Endless").on_hover_text("Go on past the scene's `steps`").changed() {
                session.set_endless(is_endless);
            }
            ui.separator();
            position(ui, progress, controls);
        }
        if status.loading_since.is_some() {
            ui.with_layout(Layout::right_to_left(Align::Center), |ui| ui.weak("loading…"));
        }
    });
}

fn speed(ui: &mut Ui, session: &Session, mut speed: f64) {
    ui.label("Speed");
    let slider = Slider::new(&mut speed, 1.0..=f64::INFINITY)
        .logarithmic(true)
        .largest_finite(HIGHEST_SPEED)
        .clamping(SliderClamping::Never)
        .custom_formatter(|speed, _| if speed.is_finite() { number(speed) } else { "full".into() });
    if ui.add(slider).on_hover_text("The most steps a second").changed() && speed > 0.0 {
        session.set_speed(speed);
    }
}

fn position(ui: &mut Ui, progress: &Progress, controls: &Controls) {
    let total = if controls.is_endless { String::new() } else { format!(" of {}", progress.total) };
    ui.label(format!("step {}{total}", progress.step));
    if let Some(time) = progress.time {
        ui.label(format!("time {}", number(time)));
    }
    match (&progress.end, progress.steps_per_second) {
        (Some(End::Finished), _) => _ = ui.colored_label(GOOD, "finished"),
        (Some(End::Fault(_)), _) => _ = ui.colored_label(BAD, "fault"),
        (None, Some(rate)) if !controls.is_paused => {
            _ = ui.weak(format!("{rate:.*} steps/s", usize::from(rate < 10.0)))
        }
        (None, _) => {}
    }
}
