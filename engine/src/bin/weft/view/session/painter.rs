//! The thread that draws the latest frames, whenever they or their viewports change.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::{Duration, Instant};

use weft::{Frame, Result};

use super::state::{Figure, FigureKind, Frames, Shared, State, Viewport};

/// While the run goes on, new frames are drawn no more often than this.
const FRAME_TIME: Duration = Duration::from_millis(25);

#[derive(Default)]
struct Painter {
    frames: Frames,
    /// The viewports that the frames have been drawn in.
    viewports: Vec<(String, Viewport)>,
    figures: Vec<Figure>,
}

struct Job {
    frames: Option<Frames>,
    viewports: Vec<(String, Viewport)>,
}

pub fn serve(shared: &Shared) {
    let mut painter = Painter::default();
    while let Some(job) = shared.next_job(|state| painter.next_job(state)) {
        let start = Instant::now();
        painter.paint(job);
        let figures = painter.figures.clone();
        shared.update(|state| {
            state.status.figures = figures;
            state.is_painting = false;
            // It rests for as long as it has worked, which leaves at least half of its core for stepping.
            state.painter_rested_at = Some(start + FRAME_TIME.max(2 * start.elapsed()));
        });
    }
}

impl Painter {
    fn next_job(&self, state: &mut State) -> ControlFlow<Job, Option<Duration>> {
        if state.frames.is_none() && state.viewports == self.viewports {
            return ControlFlow::Continue(None);
        }
        state.is_painting = true;
        ControlFlow::Break(Job { frames: state.frames.take(), viewports: state.viewports.clone() })
    }

    fn paint(&mut self, job: Job) {
        if let Some(frames) = job.frames {
            self.figures = frames.iter().map(|(name, frame)| self.undrawn(name, frame)).collect();
            self.frames = frames;
            self.viewports.clear();
        }
        for ((name, frame), figure) in self.frames.iter_mut().zip(&mut self.figures) {
            let changed = job.viewports.iter().find(|view| view.0 == *name && !self.viewports.contains(view));
            if let (Ok(frame), Some((_, viewport))) = (frame, changed) {
                figure.pixels = Some(frame.draw(viewport.size, viewport.orbit).map(Arc::new));
            }
        }
        self.viewports = job.viewports;
    }

    fn undrawn(&self, name: &str, frame: &Result<Frame>) -> Figure {
        let kind = match frame {
            Ok(frame) if frame.is_plot() => FigureKind::Plot,
            Ok(frame) if !frame.is_3d() => FigureKind::Flat,
            Ok(_) => FigureKind::Solid,
            // It keeps its place in the window.
            Err(_) => self.figures.iter().find(|it| it.name == name).map_or(FigureKind::Plot, |it| it.kind),
        };
        Figure { name: name.to_string(), kind, pixels: frame.as_ref().err().cloned().map(Err) }
    }
}
