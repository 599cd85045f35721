//! The thread that owns the run: it steps, copies frames for the painter, and transfers the state to each new run.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use weft::Result;

use super::pace::Pace;
use super::parameter::Parameter;
use super::state::{End, Frames, Loaded, Progress, Shared, State};

/// After copying frames, it steps for at least this many times as long as that took.
const STEPPING_PER_COPY: u32 = 9;

struct Live {
    loaded: Loaded,
    end: Option<End>,
    has_stepped: bool,
    /// The steps until a plot needs a sample.
    steps_to_sample: u64,
    /// Whether the painter lacks the frames of the current step.
    is_unseen: bool,
    next_copy: Instant,
    /// `None` while paused.
    pace: Option<Pace>,
    /// For each check, whether its failure has been reported.
    reported: Vec<bool>,
}

enum Job {
    Adopt(Loaded),
    Step(u64),
    Copy,
}

pub fn serve(shared: &Shared) {
    let mut live: Option<Live> = None;
    while let Some(job) = shared.next_job(|state| match (state.loaded.take(), &mut live) {
        (Some(loaded), _) => ControlFlow::Break(Job::Adopt(loaded)),
        (None, Some(live)) => live.next_job(state),
        (None, None) => ControlFlow::Continue(None),
    }) {
        match (job, &mut live) {
            (Job::Adopt(loaded), _) => live = Some(Live::adopt(loaded, live.take(), shared)),
            (Job::Step(count), Some(live)) => live.step(count, shared),
            (Job::Copy, Some(live)) => live.copy_frames(shared),
            (_, None) => {}
        }
    }
}

impl Live {
    fn adopt(mut loaded: Loaded, earlier: Option<Live>, shared: &Shared) -> Live {
        let is_under_way = |earlier: &Live| earlier.has_stepped && !matches!(earlier.end, Some(End::Finished));
        let earlier = earlier.filter(|earlier| !loaded.resets && is_under_way(earlier));
        let carried = earlier.map(|earlier| carry_over(&mut loaded, earlier.loaded));
        let goes_on = matches!(carried, Some(Ok(_)));
        let notice = carried.and_then(|carried| {
            carried.unwrap_or_else(|error| Some(format!("The run has started again, since {}.", error.headline())))
        });
        if !goes_on {
            shared.print(&loaded.printed_by_setup);
        }
        let mut live = Live {
            reported: vec![false; loaded.run.checks().len()],
            loaded,
            end: None,
            has_stepped: goes_on,
            steps_to_sample: 1,
            is_unseen: true,
            next_copy: Instant::now(),
            pace: None,
        };
        live.end = live.sample().err().map(End::Fault);
        live.copy_frames(shared);
        shared.lock().status.notice = notice;
        live.publish(shared);
        shared.update(|state| state.status.loading_since = state.status.loading_since.filter(|_| state.awaits_run()));
        live
    }

    fn next_job(&mut self, state: &mut State) -> ControlFlow<Job, Option<Duration>> {
        let now = Instant::now();
        let is_running = self.end.is_none() && !state.controls.is_paused;
        let has_rested = now >= self.next_copy && state.painter_rested_at.is_none_or(|time| now >= time);
        let is_painter_free = state.frames.is_none() && !state.is_painting;
        if self.is_unseen && is_painter_free && (has_rested || !is_running) {
            return ControlFlow::Break(Job::Copy);
        }
        let single_steps = std::mem::take(&mut state.single_steps);
        if !is_running {
            self.pace = None;
            let can_step = self.end.is_none() && single_steps > 0;
            return if can_step { ControlFlow::Break(Job::Step(single_steps)) } else { ControlFlow::Continue(None) };
        }
        let usual_speed = state.status.progress.as_ref().map_or(f64::INFINITY, Progress::usual_speed);
        let pace = self.pace.get_or_insert_with(|| Pace::new(now));
        match pace.due(state.controls.speed.unwrap_or(usual_speed), now) {
            Ok(count) => ControlFlow::Break(Job::Step(count)),
            Err(wait) => {
                let rested_at = self.next_copy.max(state.painter_rested_at.unwrap_or(now));
                let can_copy_then = self.is_unseen && is_painter_free;
                ControlFlow::Continue(Some(if can_copy_then { wait.min(rested_at - now) } else { wait }))
            }
        }
    }

    fn step(&mut self, count: u64, shared: &Shared) {
        let start = Instant::now();
        shared.update(|state| state.status.stepping_since = Some(start));
        self.has_stepped = true;
        self.end = self.advance(count).unwrap_or_else(|fault| Some(End::Fault(fault)));
        // A fault leaves the arrays unspecified, so the figures stay as they were.
        self.is_unseen = !matches!(self.end, Some(End::Fault(_)));
        if let Some(pace) = &mut self.pace {
            pace.took(count, start, Instant::now());
        }
        self.publish(shared);
    }

    fn advance(&mut self, mut count: u64) -> Result<Option<End>> {
        while count > 0 {
            let steps = count.min(self.steps_to_sample);
            let has_more = self.loaded.run.advance(steps)?;
            self.sample()?;
            if !has_more {
                return self.loaded.run.finish().map(|()| Some(End::Finished));
            }
            count -= steps;
        }
        Ok(None)
    }

    fn sample(&mut self) -> Result<()> {
        self.steps_to_sample = self.loaded.preview.record(self.loaded.run.simulation_mut())?;
        Ok(())
    }

    fn copy_frames(&mut self, shared: &Shared) {
        let start = Instant::now();
        let Loaded { run, preview, refused, .. } = &mut self.loaded;
        let names: Vec<String> = preview.names().map(str::to_string).collect();
        let mut frames = Frames::new();
        for name in names {
            let frame = preview.frame(run.simulation_mut(), &name);
            frames.push((name, frame));
        }
        frames.extend(refused.iter().map(|(name, error)| (name.clone(), Err(error.clone()))));
        let _superseded = shared.update(|state| state.frames.replace(frames));
        self.is_unseen = false;
        self.next_copy = Instant::now() + start.elapsed() * STEPPING_PER_COPY;
    }

    fn publish(&mut self, shared: &Shared) {
        let Loaded { run, texts, total, .. } = &mut self.loaded;
        for (check, is_reported) in run.checks().iter().zip(&mut self.reported) {
            if let Some(failure) = check.failure.as_ref().filter(|_| !*is_reported) {
                shared.report(failure);
                *is_reported = true;
            }
        }
        if let Some(End::Fault(fault)) = &self.end {
            shared.report(fault);
        }
        let arrays = run.simulation().arrays();
        let arrays = arrays.map(|(entity, name, array)| {
            (format!("{entity}.{name}"), format!("{} {:?}", array.element_type(), array.shape()))
        });
        let progress = Progress {
            arrays: arrays.collect(),
            step: run.simulation().steps(),
            total: *total,
            // When this is read depends on the machine's speed, so a fault in it must not end the run.
            time: run.time().ok().flatten(),
            steps_per_second: self.pace.as_ref().and_then(|pace| pace.steps_per_second),
            end: self.end.clone(),
            parameters: Parameter::all(run.simulation_mut(), texts),
            checks: run.checks().to_vec(),
        };
        shared.update(|state| {
            state.status.progress = Some(progress);
            state.status.stepping_since = None;
        });
    }
}

/// Transfers the earlier run's state to the new one. Returns a notice if that hides a change to the initial state.
fn carry_over(new: &mut Loaded, earlier: Loaded) -> Result<Option<String>> {
    new.run.carry_over(&earlier.run)?;
    new.preview.carry_over(earlier.preview);
    let has_changed = earlier.start.iter().any(|(name, digest)| new.start.get(name).is_some_and(|it| it != digest));
    new.start.extend(earlier.start);
    Ok(has_changed.then(|| "The setup now gives another start. Reset to run from it.".to_string()))
}
