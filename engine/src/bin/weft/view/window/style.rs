//! Fonts, colours and number formatting.

use std::sync::Arc;

use eframe::egui::{self, Color32, FontData, FontDefinitions, FontFamily, Frame, Ui};

pub const GOOD: Color32 = Color32::from_rgb(112, 200, 128);
pub const BAD: Color32 = Color32::from_rgb(255, 122, 112);
pub const NOTABLE: Color32 = Color32::from_rgb(240, 190, 100);
const TEXT: Color32 = Color32::from_gray(205);
const PANEL: Color32 = Color32::from_rgb(30, 33, 40);
const CANVAS: Color32 = Color32::from_rgb(12, 14, 18);

/// The font is that of the pictures.
pub fn apply(context: &egui::Context) {
    let mut fonts = FontDefinitions::empty();
    let faces =
        [(FontFamily::Proportional, dejavu::sans::regular()), (FontFamily::Monospace, dejavu::sans_mono::regular())];
    for (family, bytes) in faces {
        fonts.font_data.insert(family.to_string(), Arc::new(FontData::from_static(bytes)));
        fonts.families.insert(family.clone(), vec![family.to_string()]);
    }
    context.set_fonts(fonts);
    context.set_theme(egui::Theme::Dark);
    context.all_styles_mut(|style| {
        style.visuals.panel_fill = PANEL;
        style.visuals.widgets.noninteractive.fg_stroke.color = TEXT;
        style.visuals.widgets.inactive.fg_stroke.color = TEXT;
    });
}

pub fn panel(ui: &Ui) -> Frame {
    Frame::side_top_panel(ui.style()).inner_margin(8)
}

pub fn canvas() -> Frame {
    Frame::NONE.fill(CANVAS).inner_margin(4)
}

/// To five significant digits, with an exponent only where that is shorter to read.
pub fn number(value: f64) -> String {
    let rounded: f64 = format!("{value:.4e}").parse().unwrap_or(value);
    if rounded == 0.0 || (1e-3..1e6).contains(&rounded.abs()) { rounded.to_string() } else { format!("{rounded:e}") }
}
