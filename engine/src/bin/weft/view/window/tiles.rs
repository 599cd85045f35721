//! The figures, tiled side by side, and their mouse controls.

use std::collections::HashMap;
use std::f64::consts::FRAC_PI_2;
use std::sync::Arc;

use eframe::egui::{
    Color32, ColorImage, PointerButton, Rect, Response, ScrollArea, Sense, TextureHandle, TextureOptions, Ui,
    UiBuilder, Vec2, pos2, vec2,
};
use weft::{Orbit, Pixels};

use super::super::session::{Figure, FigureKind, Session, Status, Viewport};
use super::messages::diagnostic;
use super::style::BAD;

/// The fraction of the height that plots get below the pictures.
const PLOT_SHARE: f32 = 0.34;
/// Tiles are arranged to be as large as can be at this ratio of width to height.
const ASPECT: f32 = 1.4;
const GAP: f32 = 4.0;

const RADIANS_PER_POINT: f64 = 0.008;
/// Scrolling this far doubles the zoom.
const POINTS_PER_DOUBLING: f64 = 240.0;
const MOST_ZOOM: f64 = 1000.0;

#[derive(Default)]
pub struct Tiles {
    /// The name of the figure that is maximised, if any.
    chosen: Option<String>,
    /// By the figure's name.
    tiles: HashMap<String, Tile>,
}

#[derive(Default)]
struct Tile {
    orbit: Orbit,
    /// With the pixels that it holds.
    texture: Option<(TextureHandle, Arc<Pixels>)>,
}

impl Tiles {
    pub fn reset_cameras(&mut self) {
        self.tiles.values_mut().for_each(|tile| tile.orbit = Orbit::default());
    }

    pub fn show(&mut self, ui: &mut Ui, session: &Session, status: &Status) {
        let figures = &status.figures;
        self.tiles.retain(|name, _| figures.iter().any(|figure| figure.name == *name));
        self.chosen.take_if(|name| figures.len() < 2 || figures.iter().all(|figure| figure.name != *name));
        if figures.is_empty() && status.progress.is_some() {
            ui.centered_and_justified(|ui| ui.weak("Nothing here changes or can be drawn. Give Show an expression."));
        } else if figures.len() > 1 {
            ui.horizontal_wrapped(|ui| {
                ui.selectable_value(&mut self.chosen, None, "All");
                for figure in figures {
                    ui.selectable_value(&mut self.chosen, Some(figure.name.clone()), &figure.name);
                }
            });
        }
        let visible = figures.iter().filter(|figure| self.chosen.as_ref().is_none_or(|name| *name == figure.name));
        let mut viewports = Vec::new();
        for (figure, rect) in arrange(visible.collect(), ui.available_rect_before_wrap()) {
            let tile = self.tiles.entry(figure.name.clone()).or_default();
            viewports.push((figure.name.clone(), tile.show(ui, figure, rect)));
        }
        session.set_viewports(viewports);
    }
}

impl Tile {
    fn show(&mut self, ui: &mut Ui, figure: &Figure, rect: Rect) -> Viewport {
        // Align to whole pixels, so that the drawing is not resampled.
        let scale = ui.ctx().pixels_per_point();
        let corner = (rect.min * scale).round() / scale;
        let size = (rect.size() * scale).floor().clamp(Vec2::splat(1.0), Vec2::splat(weft::Frame::MAX_SIDE as f32));
        let rect = Rect::from_min_size(corner, size / scale);
        if figure.kind != FigureKind::Plot {
            let response = ui.interact(rect, ui.make_persistent_id(&figure.name), Sense::click_and_drag());
            self.follow_mouse(ui, &response, figure.kind);
        }
        match &figure.pixels {
            Some(Err(error)) => {
                let mut inside = ui.new_child(UiBuilder::new().id_salt(&figure.name).max_rect(rect.shrink(GAP)));
                ScrollArea::both().show(&mut inside, |ui| diagnostic(ui, error, BAD));
                self.texture = None;
            }
            Some(Ok(pixels)) => self.upload(ui, pixels),
            None => {}
        }
        if let Some((texture, _)) = &self.texture {
            ui.painter().image(texture.id(), rect, Rect::from_min_max(pos2(0.0, 0.0), pos2(1.0, 1.0)), Color32::WHITE);
        }
        Viewport { size: [size.x as usize, size.y as usize], orbit: self.orbit }
    }

    fn upload(&mut self, ui: &Ui, pixels: &Arc<Pixels>) {
        if self.texture.as_ref().is_some_and(|(_, held)| Arc::ptr_eq(held, pixels)) {
            return;
        }
        // The pixels are opaque, so they are their own premultiplied form.
        let colors = bytemuck::pod_collect_to_vec(&pixels.rgba);
        let image = ColorImage::new([pixels.width, pixels.height], colors);
        self.texture = Some((ui.ctx().load_texture("figure", image, TextureOptions::LINEAR), pixels.clone()));
    }

    fn follow_mouse(&mut self, ui: &Ui, response: &Response, kind: FigureKind) {
        let orbit = &mut self.orbit;
        let rect = response.rect;
        // As `Orbit::pan` measures lengths.
        let in_heights = |offset: Vec2| [offset.x, -offset.y].map(|length| f64::from(length / rect.height()));
        let drag = response.drag_delta();
        let is_plain = response.dragged_by(PointerButton::Primary) && !ui.input(|input| input.modifiers.shift);
        if is_plain && kind == FigureKind::Solid {
            orbit.azimuth -= f64::from(drag.x) * RADIANS_PER_POINT;
            orbit.elevation = (orbit.elevation + f64::from(drag.y) * RADIANS_PER_POINT).clamp(-FRAC_PI_2, FRAC_PI_2);
        } else {
            let [right, up] = in_heights(drag);
            orbit.pan = [orbit.pan[0] + right, orbit.pan[1] + up];
        }
        if let Some(pointer) = response.hover_pos() {
            let (scrolled, pinch) = ui.input(|input| (input.smooth_scroll_delta.y, input.zoom_delta()));
            let wanted = orbit.zoom * f64::from(pinch) * (f64::from(scrolled) / POINTS_PER_DOUBLING).exp2();
            let zoom = wanted.clamp(1.0 / MOST_ZOOM, MOST_ZOOM);
            if zoom != orbit.zoom {
                // What is under the pointer stays there.
                let fixed = in_heights(pointer - rect.center());
                orbit.pan = [0, 1].map(|axis| fixed[axis] + (orbit.pan[axis] - fixed[axis]) * zoom / orbit.zoom);
                orbit.zoom = zoom;
            }
        }
        if response.double_clicked() {
            *orbit = Orbit::default();
        }
    }
}

/// Pictures above, and plots below.
fn arrange(figures: Vec<&Figure>, area: Rect) -> Vec<(&Figure, Rect)> {
    let (plots, pictures): (Vec<_>, Vec<_>) = figures.into_iter().partition(|figure| figure.kind == FigureKind::Plot);
    let picture_share = match (pictures.is_empty(), plots.is_empty()) {
        (true, _) => 0.0,
        (false, true) => 1.0,
        (false, false) => 1.0 - PLOT_SHARE,
    };
    let (above, below) = area.split_top_bottom_at_fraction(picture_share);
    let rects = grid(pictures.len(), above).chain(grid(plots.len(), below));
    pictures.into_iter().chain(plots).zip(rects).collect()
}

fn grid(count: usize, area: Rect) -> impl Iterator<Item = Rect> {
    let cell = move |columns: usize| area.size() / vec2(columns as f32, count.div_ceil(columns) as f32);
    let fitting_width = |columns: &usize| cell(*columns).x.min(cell(*columns).y * ASPECT);
    let columns = (1..=count).max_by(|a, b| fitting_width(a).total_cmp(&fitting_width(b))).unwrap_or(1);
    (0..count).map(move |index| {
        let place = vec2((index % columns) as f32, (index / columns) as f32);
        Rect::from_min_size(area.min + place * cell(columns), cell(columns)).shrink(GAP / 2.0)
    })
}
