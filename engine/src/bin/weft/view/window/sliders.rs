//! A slider for each number in each parameter.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use eframe::egui::{Button, Key, Label, RichText, Slider, SliderClamping, TextEdit, Ui};
use weft::Literal;

use super::super::session::{Controls, Parameter, Progress, Session};
use super::style::{NOTABLE, number};

/// A parameter with more numbers than this is a table of data.
const MOST_LEAVES: usize = 32;

const NAME_WIDTH: f32 = 112.0;
/// The room beside a slider, for its number and the button that undoes it.
const VALUE_WIDTH: f32 = 112.0;
const LEAST_SLIDER_WIDTH: f32 = 40.0;

#[derive(Default)]
pub struct Sliders {
    /// By the name of the number. A range stays as it is until the number leaves it.
    ranges: HashMap<String, RangeInclusive<f64>>,
    /// The name and the text of the string that is being typed.
    typed: Option<(String, String)>,
}

impl Sliders {
    pub fn show(&mut self, ui: &mut Ui, session: &Session, progress: &Progress, controls: &Controls) {
        ui.spacing_mut().slider_width = (ui.available_width() - NAME_WIDTH - VALUE_WIDTH).max(LEAST_SLIDER_WIDTH);
        for parameter in &progress.parameters {
            let setting = controls.settings.get(&parameter.name);
            // The run lags behind a slider that is moving.
            let shown = setting.filter(|_| !parameter.varies).unwrap_or(parameter);
            ui.push_id(&parameter.name, |ui| self.parameter(ui, session, shown, setting.is_some()));
        }
    }

    fn parameter(&mut self, ui: &mut Ui, session: &Session, parameter: &Parameter, is_set: bool) {
        let mut edited = parameter.clone();
        let leaves = edited.leaves_mut();
        if leaves.len() > MOST_LEAVES {
            ui.weak(format!("{}: {} values", parameter.name, leaves.len()));
            return;
        }
        let mut is_changed = false;
        for (index, (name, leaf)) in leaves.into_iter().enumerate() {
            ui.horizontal(|ui| {
                let text = if is_set { RichText::new(&name).color(NOTABLE) } else { RichText::new(&name) };
                let label = ui.scope(|ui| {
                    ui.set_width(NAME_WIDTH);
                    ui.add(Label::new(text).truncate().show_tooltip_when_elided(false))
                });
                label.inner.on_hover_text(format!("{name}\n{} = {}", parameter.name, parameter.text));
                is_changed |= self.leaf(ui, name, leaf);
                if is_set && index == 0 && ui.add(Button::new("↺").small()).on_hover_text("As in the scene").clicked()
                {
                    session.set(parameter, None);
                }
            });
        }
        if is_changed {
            session.set(parameter, Some(edited.value));
        }
    }

    /// Returns whether the user has changed it.
    fn leaf(&mut self, ui: &mut Ui, name: String, leaf: &mut Literal) -> bool {
        match leaf {
            Literal::Bool(flag) => ui.checkbox(flag, "").changed(),
            Literal::Float(value) => {
                let range = self.range(name, *value, float_range);
                let slider = Slider::new(value, range).custom_formatter(|value, _| number(value));
                ui.add(slider.clamping(SliderClamping::Never).update_while_editing(false)).changed()
            }
            Literal::Integer(value) => {
                let mut moved = *value as f64;
                let slider = Slider::new(&mut moved, self.range(name, *value as f64, integer_range)).integer();
                let is_changed = ui.add(slider.clamping(SliderClamping::Never).update_while_editing(false)).changed();
                *value = if is_changed { moved.round() as i128 } else { *value };
                is_changed
            }
            Literal::String(text) => self.text(ui, name, text),
            _ => false,
        }
    }

    /// A text field for a string or an enum's variant. An edit takes effect when Enter is pressed.
    fn text(&mut self, ui: &mut Ui, name: String, text: &mut String) -> bool {
        let mut typed =
            self.typed.take_if(|(owner, _)| *owner == name).map_or_else(|| text.clone(), |(_, typed)| typed);
        let field = ui.add(TextEdit::singleline(&mut typed).desired_width(ui.spacing().slider_width));
        let is_entered = field.lost_focus() && ui.input(|input| input.key_pressed(Key::Enter)) && typed != *text;
        if is_entered {
            *text = typed;
        } else if field.has_focus() {
            self.typed = Some((name, typed));
        }
        is_entered
    }

    fn range(&mut self, name: String, value: f64, around: fn(f64) -> RangeInclusive<f64>) -> RangeInclusive<f64> {
        let value = if value.is_finite() { value.clamp(f64::MIN / 4.0, f64::MAX / 4.0) } else { 0.0 };
        let range = self.ranges.entry(name).or_insert_with(|| around(value));
        if !range.contains(&value) {
            *range = around(value);
        }
        range.clone()
    }
}

/// From zero to twice the value, which puts the handle in the middle.
fn float_range(value: f64) -> RangeInclusive<f64> {
    if value == 0.0 { -1.0..=1.0 } else { (2.0 * value).min(0.0)..=(2.0 * value).max(0.0) }
}

/// Most positive integers are counts, which cannot be zero.
fn integer_range(value: f64) -> RangeInclusive<f64> {
    (2.0 * value).min(1.0)..=(2.0 * value).max(10.0)
}
