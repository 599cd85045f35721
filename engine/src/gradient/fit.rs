//! Minimises an objective with L-BFGS or Adam. Each input is scaled by its own magnitude, so that a stiffness and a
//! friction can be fitted together.

use std::collections::VecDeque;
use std::f64::consts::PI;
use std::path::Path;

use weft_kernels::Diagnostic;

use super::Objective;
use super::numbers::{dot, largest, scale};
use super::schedule::Evaluation;
use crate::array::{AnyArray, floats};
use crate::error::{Error, ErrorKind, Result};
use crate::io::write::save_csv;

/// How many pairs of a step and its change in gradient L-BFGS remembers.
const HISTORY: usize = 12;
/// With no history, the first step changes no scaled input by more than this.
const FIRST_STEP: f64 = 0.1;
const MOST_TRIALS: usize = 30;
/// The constants of the Wolfe conditions: sufficient decrease (c₁) and curvature (c₂).
const ENOUGH_FALL: f64 = 1e-4;
const SLOPE_LEFT: f64 = 0.9;

/// The method that [`Objective::fit`] minimises with.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum Optimiser {
    /// Limited-memory BFGS with a line search. It needs no tuning, and stops when no step lowers the value.
    #[default]
    Lbfgs,
    /// Adam, which copes with a noisy objective. The number is the initial learning rate, as a fraction of each input's
    /// magnitude. It decays to zero by the last iteration.
    Adam(f64),
}

/// The best inputs that [`Objective::fit`] found.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Fitted {
    /// The objective's value for those inputs.
    pub value: f64,
    /// Each input's name and contents, in the order given.
    pub inputs: Vec<(String, AnyArray)>,
    /// The value at the start, and after each iteration.
    pub history: Vec<f64>,
}

impl Fitted {
    /// Writes the history as CSV, with the columns `iteration` and `value`.
    pub fn save_history(&self, path: impl AsRef<Path>) -> Result<()> {
        let header = ["iteration", "value"].map(String::from).to_vec();
        let rows = self.history.iter().enumerate().map(|(index, value)| vec![index.to_string(), format!("{value:?}")]);
        save_csv(path.as_ref(), std::iter::once(header).chain(rows))
    }
}

/// A point of the search: the scaled offset of every input float from its initial value, and the value and gradient
/// there.
#[derive(Clone)]
struct Point {
    position: Vec<f64>,
    value: f64,
    slope: Vec<f64>,
}

/// Why a search has not ended at a minimum.
enum Divergence {
    /// The last step met a fault, or a value that is not finite. A gradient need not be finite at a minimum.
    NotFinite,
    /// The value fell along the whole of the last line search.
    Unbounded,
    /// It ended at this value, which is above the first.
    Rose(f64),
}

impl Divergence {
    fn warning(&self, first: f64, lowest: f64) -> Diagnostic {
        let (what, help) = match self {
            Divergence::NotFinite => (
                "its last step met a fault, or a value that is not finite".to_owned(),
                "keep the inputs where the run is stable, as by fitting the logarithm of one that must be positive",
            ),
            Divergence::Unbounded => (
                "the value seems to fall without limit".to_owned(),
                "a fit minimises the value: check its sign, or square it",
            ),
            Divergence::Rose(last) => {
                (format!("the value rose from {first:.6e} to {last:.6e}"), "lower Adam's rate, or use L-BFGS")
            }
        };
        Diagnostic::warning(format!("the fit diverged: {what}"))
            .note(format!("it gives the inputs with the lowest value that it met, {lowest:.6e}"))
            .help(help)
    }
}

struct Search<'a> {
    objective: &'a mut Objective,
    /// Each input's number of floats, and its unit.
    inputs: Vec<(usize, f64)>,
    best: Evaluation,
    history: Vec<f64>,
    /// As of the latest iteration. A search may recover from any earlier one.
    divergence: Option<Divergence>,
    /// Whether the latest evaluation gave a finite value.
    had_value: bool,
    progress: &'a mut dyn FnMut(u64, f64),
}

impl Objective {
    /// Minimises the value, in at most `iterations` iterations. `progress` is called with each iteration's number and
    /// value. Warns if the search diverges.
    pub fn fit(&mut self, optimiser: Optimiser, iterations: u64, mut progress: impl FnMut(u64, f64)) -> Result<Fitted> {
        let best = self.evaluate(&[], true)?;
        let inputs: Vec<_> = best.inputs.iter().map(|input| floats(input)).map(|it| (it.len(), scale(&it))).collect();
        let start = point(vec![0.0; inputs.iter().map(|input| input.0).sum()], &best, &inputs).ok_or_else(|| {
            let error =
                Diagnostic::error(format!("the value, {}, or its gradient is not finite at the start", best.value()));
            Error::new(ErrorKind::Fault, error.help("start from other values; `--sanitize` finds where a NaN arises"))
        })?;
        let mut search = Search {
            objective: self,
            inputs,
            best,
            history: Vec::new(),
            divergence: None,
            had_value: true,
            progress: &mut progress,
        };
        search.note(&start);
        match optimiser {
            Optimiser::Lbfgs => search.lbfgs(start, iterations)?,
            Optimiser::Adam(rate) => search.adam(start, rate, iterations)?,
        }
        let Search { best, history, divergence, .. } = search;
        if let Some(divergence) = divergence {
            self.console.warn(&divergence.warning(history[0], best.value()));
        }
        let inputs = best.inputs.iter().map(|input| input.try_clone()).collect::<Result<_>>()?;
        Ok(Fitted { value: best.value(), inputs: self.named(inputs), history })
    }
}

/// Returns `None` if the value or the gradient is not finite.
fn point(position: Vec<f64>, found: &Evaluation, inputs: &[(usize, f64)]) -> Option<Point> {
    let slopes = found.derivatives.iter().zip(inputs);
    let slope: Vec<f64> =
        slopes.flat_map(|(buffer, (_, unit))| floats(buffer).into_iter().map(move |it| it * unit)).collect();
    let is_finite = slope.iter().chain([&found.value()]).all(|number| number.is_finite());
    (is_finite && slope.len() == position.len()).then_some(Point { position, value: found.value(), slope })
}

fn plus(first: &[f64], factor: f64, second: &[f64]) -> Vec<f64> {
    first.iter().zip(second).map(|(a, b)| a + factor * b).collect()
}

impl Search<'_> {
    /// Evaluates the objective at `position`. Returns `None` after a fault or a NaN: either means that the step went
    /// too far.
    fn visit(&mut self, position: Vec<f64>) -> Result<Option<Point>> {
        let mut rest = position.iter();
        let offsets = self.inputs.iter().map(|&(len, unit)| rest.by_ref().take(len).map(|it| it * unit).collect());
        self.had_value = false;
        let found = match self.objective.evaluate(&offsets.collect::<Vec<_>>(), true) {
            Err(error) if self.objective.survives(&error) => return Ok(None),
            outcome => outcome?,
        };
        let point = point(position, &found, &self.inputs);
        self.had_value = found.value().is_finite();
        if self.had_value && found.value() < self.best.value() {
            self.best = found;
        }
        Ok(point)
    }

    fn note(&mut self, point: &Point) {
        (self.progress)(self.history.len() as u64, point.value);
        self.history.push(point.value);
    }

    fn adam(&mut self, mut here: Point, mut rate: f64, iterations: u64) -> Result<()> {
        const MEMORY: [f64; 2] = [0.9, 0.99];
        let mut moments = vec![[0.0; 2]; here.position.len()];
        for iteration in 0..iterations {
            let [first, second] = MEMORY.map(|memory| 1.0 - memory.powf(iteration as f64 + 1.0));
            let step = moments.iter_mut().zip(&here.slope).map(|([mean, square], slope)| {
                *mean += (1.0 - MEMORY[0]) * (slope - *mean);
                *square += (1.0 - MEMORY[1]) * (slope * slope - *square);
                *mean / first / (*square / second).sqrt().max(f64::MIN_POSITIVE)
            });
            let share = 0.5 + 0.5 * (PI * iteration as f64 / iterations as f64).cos();
            match self.visit(plus(&here.position, -rate * share, &step.collect::<Vec<_>>()))? {
                Some(next) => here = next,
                None => rate /= 2.0,
            }
            self.divergence = match self.had_value {
                true => (here.value > self.history[0]).then_some(Divergence::Rose(here.value)),
                false => Some(Divergence::NotFinite),
            };
            self.note(&here);
        }
        Ok(())
    }

    fn lbfgs(&mut self, mut here: Point, iterations: u64) -> Result<()> {
        let mut pairs = VecDeque::new();
        while self.history.len() as u64 <= iterations && largest(&here.slope) > 0.0 {
            let Some(next) = self.along(&here, &descent(&here.slope, &pairs))? else {
                if pairs.is_empty() {
                    break;
                }
                pairs.clear();
                continue;
            };
            let step = plus(&next.position, -1.0, &here.position);
            let change = plus(&next.slope, -1.0, &here.slope);
            if dot(&step, &change) > 0.0 {
                pairs.push_front((step, change));
                pairs.truncate(HISTORY);
            }
            here = next;
            self.note(&here);
        }
        Ok(())
    }

    /// A line search by doubling and bisection. It uses the weak Wolfe curvature condition, which can also be met at a
    /// kink.
    fn along(&mut self, from: &Point, direction: &[f64]) -> Result<Option<Point>> {
        let slope = dot(&from.slope, direction);
        let least_step = self.objective.run.epsilon / largest(direction);
        let mut short = 0.0;
        let mut long = f64::INFINITY;
        let mut step = 1.0;
        let mut lower = None;
        // Follows the shortest trial that was too long. There is none yet.
        let mut divergence = Some(Divergence::Unbounded);
        self.divergence = None;
        for _ in 0..MOST_TRIALS {
            let found = self.visit(plus(&from.position, step, direction))?;
            match found.filter(|found| found.value < from.value + ENOUGH_FALL * step * slope.min(0.0)) {
                Some(found) if dot(&found.slope, direction) >= SLOPE_LEFT * slope => return Ok(Some(found)),
                Some(found) => (short, lower) = (step, Some(found)),
                None => {
                    long = step;
                    divergence = (!self.had_value).then_some(Divergence::NotFinite);
                }
            }
            step = if long.is_finite() { short.midpoint(long) } else { 2.0 * short };
            if long - short < least_step.max(short / 16.0) {
                break;
            }
        }
        self.divergence = divergence;
        Ok(lower)
    }
}

/// The L-BFGS search direction, by the two-loop recursion. The newest pair comes first.
fn descent(slope: &[f64], pairs: &VecDeque<(Vec<f64>, Vec<f64>)>) -> Vec<f64> {
    let mut direction = slope.to_vec();
    let mut shares = Vec::new();
    for (step, change) in pairs {
        shares.push(dot(step, &direction) / dot(step, change));
        direction = plus(&direction, -shares[shares.len() - 1], change);
    }
    let size =
        pairs.front().map_or(FIRST_STEP / largest(slope), |(step, change)| dot(step, change) / dot(change, change));
    direction.iter_mut().for_each(|along| *along *= size);
    for ((step, change), share) in pairs.iter().zip(shares).rev() {
        direction = plus(&direction, share - dot(change, &direction) / dot(step, change), step);
    }
    direction.into_iter().map(|along| -along).collect()
}
