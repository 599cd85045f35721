//! Sizes submissions, and the slices of a long launch, by their estimated time. A driver resets a GPU whose job takes
//! about two seconds.
//!
//! The host sees only how long all the work between two waits took. That is an upper bound on the time of each launch
//! in it, so a launch's estimate is the lowest such bound so far. If the work took longer than expected, the excess is
//! added to every launch's estimate.
//!
//! Work that the host does not wait for is timed until the host sees that it has ended, which may be a frame later.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::lock;

/// The budget: the time that a submission should take. It leaves room for a cost that grows twentyfold without warning.
pub(super) const DEFAULT_BUDGET: Duration = Duration::from_millis(100);

/// Fewer threads than this take as long as this many, even on a small GPU.
const FEWEST_THREADS: u32 = 1 << 12;
/// Fewer threads than this leave a large GPU partly idle. To reach this many, a slice may take up to `BUDGETS_TO_FILL`
/// budgets.
const FILLING_THREADS: u32 = 1 << 16;
const BUDGETS_TO_FILL: f64 = 5.0;
/// How many budgets of work are recorded between two measurements, normally and during a launch's first run.
const BUDGETS_UNMEASURED: f64 = 8.0;
const FIRST_BUDGETS_UNMEASURED: f64 = 2.0;
/// The time that a slow GPU takes for one instruction of one thread.
const SECONDS_PER_INSTRUCTION: f64 = 1e-10;

/// The estimated cost of one thread of a launch.
pub(super) struct Estimate {
    seconds: f64,
    first_run: Option<FirstRun>,
}

/// The progress of timing a launch whose instruction count has no bound. Its first threads may be much cheaper than the
/// rest.
#[derive(Clone, Copy)]
struct FirstRun {
    threads: u64,
    timed: u64,
}

impl FirstRun {
    /// The maximum number of threads in a submission.
    fn trusted(self) -> f64 {
        (2.0 * self.timed as f64).max(FEWEST_THREADS.into())
    }
}

pub(super) type Cost = Arc<Mutex<Estimate>>;

/// Threads of one launch that were recorded since the last measurement.
struct Slice {
    cost: Cost,
    threads: u32,
    /// How many guessed conditions had to be right for it to run. `None` if the host will not learn whether it ran.
    guesses: Option<u32>,
}

/// The work between two measurements.
pub(super) struct Interval {
    start: Duration,
    expected: f64,
    slices: Vec<Slice>,
}

pub(super) struct Pacer {
    budget: f64,
    /// The expected seconds of the submission that is being recorded, and of all the slices.
    recording: f64,
    expected: f64,
    /// How much of the work between two measurements has been recorded, from 0 to 1.
    unmeasured: f64,
    slices: Vec<Slice>,
    /// When the first submission since the last measurement was made.
    start: Option<Duration>,
    /// When the last measurement was made.
    measured: Duration,
}

impl Estimate {
    /// Whether none of its threads has been timed yet, and there is no other estimate.
    pub fn is_untimed(&self) -> bool {
        self.first_run.is_some_and(|run| run.timed == 0)
    }

    fn time(&self, threads: u32) -> f64 {
        self.seconds * f64::from(threads.max(FEWEST_THREADS))
    }
}

impl Pacer {
    pub fn new(budget: Duration) -> Pacer {
        Pacer {
            budget: budget.as_secs_f64(),
            recording: 0.0,
            expected: 0.0,
            unmeasured: 0.0,
            slices: Vec::new(),
            start: None,
            measured: Duration::ZERO,
        }
    }

    /// The initial estimate for a launch that has not run. Without a bound on its instructions, the smallest slice is
    /// assumed to fill a submission.
    pub fn guess(&self, instructions: Option<usize>, threads: u32) -> Cost {
        let first_run = FirstRun { threads: threads.into(), timed: 0 };
        Arc::new(Mutex::new(match instructions {
            Some(count) => Estimate { seconds: count as f64 * SECONDS_PER_INSTRUCTION, first_run: None },
            None => Estimate { seconds: self.budget / first_run.trusted(), first_run: Some(first_run) },
        }))
    }

    /// The maximum number of threads in the next slice of a launch. It is a multiple of `FEWEST_THREADS`.
    pub fn slice(&self, cost: &Cost) -> u32 {
        let estimate = lock(cost);
        let affordable = self.budget / estimate.seconds;
        let most = affordable.max((BUDGETS_TO_FILL * affordable).min(FILLING_THREADS.into()));
        let most = estimate.first_run.map_or(most, |run| most.min(run.trusted()));
        (most as u32 / FEWEST_THREADS).max(1) * FEWEST_THREADS
    }

    /// Whether the host should wait, and so measure, before it records more.
    pub fn is_due(&self) -> bool {
        self.unmeasured > 0.99
    }

    /// Whether the current submission has time for these threads. An empty one always has.
    pub fn has_room(&self, cost: &Cost, threads: u32) -> bool {
        self.recording == 0.0 || self.recording + lock(cost).time(threads) <= self.budget
    }

    pub fn add(&mut self, cost: &Cost, threads: u32, guesses: Option<u32>) {
        let estimate = lock(cost);
        let time = estimate.time(threads);
        let budgets = if estimate.first_run.is_some() { FIRST_BUDGETS_UNMEASURED } else { BUDGETS_UNMEASURED };
        self.unmeasured += time / (budgets * self.budget);
        self.recording += time;
        self.expected += time;
        self.slices.push(Slice { cost: cost.clone(), threads, guesses });
    }

    pub fn note_submission(&mut self, now: Duration) {
        if self.recording > 0.0 {
            self.start.get_or_insert(now);
        }
        self.recording = 0.0;
    }

    /// Updates the estimates from the time at which all the slices were found to be done. Skipped slices say nothing
    /// about their cost. `right_guesses` tells which those are, and is `None` after a fault.
    pub fn measure(&mut self, now: Duration, right_guesses: Option<u32>) {
        if let Some(interval) = self.end_interval() {
            self.learn(interval, now, right_guesses, 0.0);
        }
    }

    /// Takes the slices that have been submitted, to be measured later.
    pub fn end_interval(&mut self) -> Option<Interval> {
        let start = self.start.take()?;
        self.unmeasured = 0.0;
        Some(Interval { start, expected: std::mem::take(&mut self.expected), slices: std::mem::take(&mut self.slices) })
    }

    /// Like `measure`, for work that the host did not wait for. The GPU may have been idle for some of the time, so an
    /// excess of less than a budget is ignored.
    pub fn measure_late(&mut self, interval: Interval, now: Duration, has_faulted: bool) {
        self.learn(interval, now, (!has_faulted).then_some(0), self.budget);
    }

    fn learn(&mut self, interval: Interval, now: Duration, right_guesses: Option<u32>, tolerance: f64) {
        #[derive(Default)]
        struct Threads {
            recorded: u64,
            run: u64,
        }
        let elapsed = now.saturating_sub(interval.start).as_secs_f64();
        // The time that this work spent queued behind earlier work has already been charged to that work.
        let excess = now.saturating_sub(interval.start.max(self.measured)).as_secs_f64() - interval.expected;
        self.measured = now;
        let mut launches = HashMap::new();
        for slice in interval.slices {
            let has_run = slice.guesses.zip(right_guesses).is_some_and(|(needed, right)| needed <= right);
            let (_, threads) = launches.entry(Arc::as_ptr(&slice.cost)).or_insert((slice.cost, Threads::default()));
            let count = u64::from(slice.threads.max(FEWEST_THREADS));
            threads.recorded += count;
            threads.run += if has_run { count } else { 0 };
        }
        for (cost, threads) in launches.into_values() {
            let mut estimate = lock(&cost);
            if excess > tolerance {
                estimate.seconds += excess / threads.recorded as f64;
            } else if threads.run > 0 {
                estimate.seconds = estimate.seconds.min(elapsed.max(1e-6) / threads.run as f64);
            }
            let first_run = estimate.first_run.map(|run| FirstRun { timed: run.timed + threads.run, ..run });
            estimate.first_run = first_run.filter(|run| run.timed < run.threads);
            if let Some(run) = estimate.first_run {
                estimate.seconds = estimate.seconds.max(self.budget / run.trusted());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A GPU whose times are made up, driven as a stream drives a real one.
    struct Model {
        pacer: Pacer,
        now: f64,
        recorded: Vec<f64>,
        submissions: Vec<f64>,
    }

    impl Model {
        fn new() -> Model {
            Model { pacer: Pacer::new(DEFAULT_BUDGET), now: 0.0, recorded: Vec::new(), submissions: Vec::new() }
        }

        fn submit(&mut self) {
            self.pacer.note_submission(Duration::from_secs_f64(self.now));
            let time = self.recorded.drain(..).sum();
            self.submissions.push(time);
            self.now += time;
        }

        fn wait(&mut self, right_guesses: Option<u32>) {
            self.submit();
            self.pacer.measure(Duration::from_secs_f64(self.now), right_guesses);
        }

        /// `seconds` is the true time of a slice, from its first thread and their number. Gives the number of slices.
        fn launch(&mut self, cost: &Cost, threads: u32, seconds: impl Fn(f64, f64) -> f64) -> usize {
            let mut first = 0;
            let mut slices = 0;
            while first < threads {
                if self.pacer.is_due() {
                    self.wait(Some(0));
                }
                let count = self.pacer.slice(cost).min(threads - first);
                if !self.pacer.has_room(cost, count) || self.recorded.len() == 512 {
                    self.submit();
                }
                self.pacer.add(cost, count, Some(0));
                self.recorded.push(seconds(first.into(), count.into()));
                first += count;
                slices += 1;
            }
            slices
        }

        fn longest(&mut self) -> f64 {
            self.wait(Some(0));
            self.submissions.iter().copied().fold(0.0, f64::max)
        }
    }

    #[test]
    fn many_launches_of_four_milliseconds_fill_submissions_and_no_more() {
        let mut model = Model::new();
        let cost = model.pacer.guess(None, 1000);
        (0..2000).for_each(|_| _ = model.launch(&cost, 1000, |_, _| 0.004));
        assert!(model.longest() < 0.101);
        // Eight seconds are 80 budgets.
        assert!((80..100).contains(&model.submissions.len()), "{}", model.submissions.len());
    }

    #[test]
    fn the_first_run_of_a_long_launch_is_safe_even_if_its_first_threads_are_cheap() {
        let mut model = Model::new();
        let threads = 4e6;
        let even = model.pacer.guess(None, threads as u32);
        assert!(model.launch(&even, threads as u32, |_, count| 10.0 * count / threads) < 125);
        assert!(model.longest() < 0.2);
        let rising = model.pacer.guess(None, threads as u32);
        model.launch(&rising, threads as u32, |first, count| 10.0 * count * (2.0 * first + count) / threads.powi(2));
        assert!(model.longest() < 0.6, "{}", model.longest());
    }

    #[test]
    fn short_launches_are_whole_and_share_submissions_once_they_are_measured() {
        let mut model = Model::new();
        let costs = [None, Some(30), None].map(|instructions| model.pacer.guess(instructions, 1 << 20));
        let step = |model: &mut Model| costs.iter().map(|cost| model.launch(cost, 1 << 20, |_, _| 2e-5)).sum::<usize>();
        step(&mut model);
        step(&mut model);
        model.wait(Some(0));
        model.submissions.clear();
        (0..100).for_each(|_| assert_eq!(step(&mut model), 3));
        model.wait(Some(0));
        assert_eq!(model.submissions.len(), 1);
    }

    #[test]
    fn a_cost_that_grows_is_followed() {
        let mut model = Model::new();
        let cost = model.pacer.guess(None, 1 << 22);
        for step in 0..1000 {
            model.launch(&cost, 1 << 22, |_, count| 0.01 * 1.007_f64.powi(step) * count / f64::from(1 << 22));
        }
        assert!(model.longest() < 0.3, "the last launch takes ten seconds");
    }

    /// Leaves the recorded work, and sees its end a frame later, or when it ends if that is later still.
    fn draw_frame(model: &mut Model) {
        let start = model.now;
        model.submit();
        let interval = model.pacer.end_interval().unwrap();
        model.now = model.now.max(start + 1.0 / 60.0);
        model.pacer.measure_late(interval, Duration::from_secs_f64(model.now), false);
    }

    #[test]
    fn the_idle_time_between_frames_is_blamed_on_no_launch() {
        let mut model = Model::new();
        let costs: Vec<_> = (0..100).map(|_| model.pacer.guess(Some(30), 1 << 16)).collect();
        for _ in 0..200 {
            costs.iter().for_each(|cost| _ = model.launch(cost, 1 << 16, |_, _| 1e-5));
            draw_frame(&mut model);
        }
        assert_eq!(model.submissions.len(), 200);
    }

    #[test]
    fn a_cost_that_grows_is_followed_without_waits() {
        let mut model = Model::new();
        let cost = model.pacer.guess(Some(10), 1 << 22);
        for step in 0..1000 {
            model.launch(&cost, 1 << 22, |_, count| 0.01 * 1.007_f64.powi(step) * count / f64::from(1 << 22));
            draw_frame(&mut model);
        }
        assert!(model.longest() < 0.3, "the last launch takes ten seconds");
    }

    #[test]
    fn slices_keep_a_large_gpu_full_when_one_thread_takes_longer_than_the_budget() {
        let mut model = Model::new();
        let cost = model.pacer.guess(None, 1 << 22);
        let waves = |_, count: f64| 0.15 * (count / 65536.0).ceil();
        model.launch(&cost, 1 << 22, waves);
        assert_eq!(model.launch(&cost, 1 << 22, waves), 64);
    }

    #[test]
    fn launches_that_were_skipped_do_not_seem_cheap() {
        for (needed, right) in [(Some(3), Some(2)), (None, Some(5)), (Some(0), None)] {
            let mut model = Model::new();
            let cost = model.pacer.guess(None, 1 << 20);
            model.pacer.add(&cost, FEWEST_THREADS, needed);
            model.wait(right);
            assert!(lock(&cost).is_untimed());
            assert_eq!(model.pacer.slice(&cost), FEWEST_THREADS);
        }
    }
}
