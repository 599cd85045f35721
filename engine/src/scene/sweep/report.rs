//! A sweep's results: as plain data, as a table and as files.

use std::fmt;
use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::array::AnyArray;
use crate::device::Traffic;
use crate::error::Result;
use crate::io::write::save_csv;
use crate::output::float_bits;
use crate::sim::Timing;

/// The results of a [`Sweep`](crate::Sweep). It displays as a table.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SweepReport {
    /// The names of the batched parameters.
    pub parameters: Vec<String>,
    /// The names of the checks.
    pub checks: Vec<String>,
    /// The names of the columns that [`Sweep::column`](crate::Sweep::column) added.
    pub columns: Vec<String>,
    /// The names of the inputs, if the sweep takes gradients or fits.
    #[serde(default)]
    pub inputs: Vec<String>,
    /// The copies that were run to their end, in order.
    pub copies: Vec<CopyReport>,
    /// The time spent on parsing, lowering and compiling.
    pub compile_time: Duration,
    /// The time spent on the steps of all copies.
    pub step_time: Duration,
    /// The time spent on the objectives' forward and backward passes.
    #[serde(default)]
    pub gradient_time: Duration,
    /// The cost of each operation, summed over all the copies, after
    /// [`Sweep::set_profiling`](crate::Sweep::set_profiling).
    #[serde(default)]
    pub profile: Vec<Timing>,
    /// The data transferred between the host and a GPU.
    pub traffic: Traffic,
    /// The total number of iterations of all calls of `solve`, in all the copies.
    #[serde(default)]
    pub solver_iterations: u64,
    /// Whether [`Sweep::interrupt_when`](crate::Sweep::interrupt_when) ended it early, so that some results are missing.
    #[serde(default)]
    pub is_interrupted: bool,
    /// The copies whose steps ended before the scene's `until` was met.
    #[serde(default)]
    pub(super) ran_out: Vec<usize>,
}

/// The results of one copy. Its lists are in the same order as the names in the [`SweepReport`].
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CopyReport {
    /// Its number in the whole sweep, from 0.
    pub copy: usize,
    /// Each parameter's value, as it was given.
    pub parameters: Vec<String>,
    /// The steps that it took.
    pub steps: u64,
    /// The message of each check's first failure.
    pub failures: Vec<Option<String>>,
    /// Each expression's value, as it prints, on one line.
    pub columns: Vec<String>,
    /// Its gradient or its fit, if the sweep takes them.
    #[serde(default)]
    pub objective: Option<ObjectiveReport>,
    /// The shape and the bytes of each of `Sweep::kept_arrays`.
    pub(super) arrays: Vec<(Vec<usize>, Vec<u8>)>,
}

/// One copy's gradient or fit. [`Sweep::inputs_of`](crate::Sweep::inputs_of) returns its arrays.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ObjectiveReport {
    /// The objective's value, or the lowest value that the fit found.
    #[serde(with = "float_bits")]
    pub value: f64,
    /// The derivative with respect to each input, or its fitted value, as text on one line. An input of more than 32
    /// elements has no text.
    pub inputs: Vec<Option<String>>,
    /// If the gradient was verified, a message for each derivative that central differences contradict.
    pub disagreements: Option<Vec<String>>,
    /// For a fit, the objective's value at the start and after each iteration.
    #[serde(with = "list_of_bits")]
    pub history: Vec<f64>,
    pub(super) stored: Vec<Option<StoredInput>>,
}

/// An input's derivative or fitted contents, as plain data.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct StoredInput {
    pub element: String,
    pub shape: Vec<usize>,
    pub bytes: Vec<u8>,
}

impl StoredInput {
    pub fn of(array: &AnyArray) -> StoredInput {
        let element = array.element_type().to_string();
        StoredInput { element, shape: array.shape().to_vec(), bytes: array.0.bytes().to_vec() }
    }
}

impl SweepReport {
    /// Merges the report of other copies of the same sweep. They are taken to have run concurrently, so each time
    /// becomes the longer of the two.
    pub fn merge(&mut self, other: SweepReport) {
        self.copies.extend(other.copies);
        self.copies.sort_by_key(|copy| copy.copy);
        self.ran_out.extend(other.ran_out);
        self.compile_time = self.compile_time.max(other.compile_time);
        self.step_time = self.step_time.max(other.step_time);
        self.gradient_time = self.gradient_time.max(other.gradient_time);
        self.is_interrupted |= other.is_interrupted;
        self.traffic = self.traffic + other.traffic;
        self.solver_iterations += other.solver_iterations;
        self.add_profile(other.profile);
    }

    /// Adds each row to the existing row of the same name. Repeated names are matched in order.
    pub(super) fn add_profile(&mut self, rows: Vec<Timing>) {
        let mut unmatched: Vec<usize> = (0..self.profile.len()).collect();
        for row in rows {
            let is_alike =
                |&index: &usize| self.profile[index].stage == row.stage && self.profile[index].name == row.name;
            let Some(position) = unmatched.iter().position(is_alike) else {
                self.profile.push(row);
                continue;
            };
            let total = &mut self.profile[unmatched.remove(position)];
            total.runs += row.runs;
            total.time += row.time;
            total.elements += row.elements;
            total.bytes += row.bytes;
            total.solver_iterations += row.solver_iterations;
        }
    }

    /// Writes the table as CSV, with `true` for a check that passed. The file is replaced atomically.
    pub fn save_csv(&self, path: impl AsRef<Path>) -> Result<()> {
        save_csv(path.as_ref(), self.rows(["true", "false"]))
    }

    /// Writes the value after each iteration of each copy's fit as CSV, with the columns `copy`, `iteration` and `value`.
    pub fn save_history(&self, path: impl AsRef<Path>) -> Result<()> {
        let header = ["copy", "iteration", "value"].map(String::from).to_vec();
        let rows = self.copies.iter().flat_map(|copy| {
            let history = copy.objective.iter().flat_map(|objective| &objective.history).enumerate();
            history.map(|(iteration, value)| vec![copy.copy.to_string(), iteration.to_string(), format!("{value:?}")])
        });
        save_csv(path.as_ref(), std::iter::once(header).chain(rows))
    }

    /// The header, and then a row for each copy.
    fn rows(&self, [passed, failed]: [&'static str; 2]) -> impl Iterator<Item = Vec<String>> {
        let verdict = move |has_passed: bool| if has_passed { passed } else { failed }.to_string();
        let objectives = || self.copies.iter().filter_map(|copy| copy.objective.as_ref());
        let is_fit = objectives().any(|objective| !objective.history.is_empty());
        let is_verified = objectives().any(|objective| objective.disagreements.is_some());
        let has_text = |&input: &usize| objectives().any(|it| it.inputs.get(input).is_some_and(Option::is_some));
        let shown: Vec<usize> = (0..self.inputs.len()).filter(has_text).collect();

        let mut header =
            [&["copy".into()], &self.parameters[..], &["steps".into()], &self.checks, &self.columns].concat();
        header.extend(objectives().next().map(|_| "value".to_string()));
        let prefix = if is_fit { "fitted" } else { "d/d" };
        header.extend(shown.iter().map(|&input| format!("{prefix} {}", self.inputs[input])));
        header.extend(is_verified.then(|| "verified".to_string()));
        header.extend(is_fit.then(|| "iterations".to_string()));

        let width = header.len();
        let rows = self.copies.iter().map(move |copy| {
            let mut row = [&[copy.copy.to_string()], &copy.parameters[..], &[copy.steps.to_string()]].concat();
            row.extend(copy.failures.iter().map(|failure| verdict(failure.is_none())));
            row.extend_from_slice(&copy.columns);
            if let Some(objective) = &copy.objective {
                row.push(format!("{:?}", objective.value));
                row.extend(
                    shown.iter().map(|&input| objective.inputs.get(input).cloned().flatten().unwrap_or_default()),
                );
                row.extend(objective.disagreements.as_ref().map(|all| verdict(all.is_empty())));
                row.extend(objective.history.len().checked_sub(1).map(|iterations| iterations.to_string()));
            }
            row.resize(width, String::new());
            row
        });
        std::iter::once(header).chain(rows)
    }
}

impl fmt::Display for SweepReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        /// The widest that a column gets. A longer cell shifts the rest of its own row, and leaves the other rows
        /// alone.
        const WIDEST: usize = 60;
        let rows: Vec<_> = self.rows(["ok", "FAILED"]).collect();
        let width = |at: usize| rows.iter().filter_map(|row| Some(row.get(at)?.chars().count())).max().unwrap_or(0);
        let widths: Vec<usize> = (0..rows[0].len()).map(|at| width(at).min(WIDEST)).collect();
        rows.iter().try_for_each(|row| {
            let cells: Vec<_> = row.iter().zip(&widths).map(|(cell, &width)| format!("{cell:>width$}")).collect();
            writeln!(f, "{}", cells.join("  "))
        })
    }
}

/// Formats a value on one line, for a table cell.
pub(super) fn cell(value: &AnyArray) -> String {
    value.to_string().lines().map(str::trim_start).collect::<Vec<_>>().join(" ")
}

/// Floats as their bits, like `float_bits`.
mod list_of_bits {
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(values: &[f64], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(values.iter().map(|value| value.to_bits()))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<f64>, D::Error> {
        Ok(Vec::deserialize(deserializer)?.into_iter().map(f64::from_bits).collect())
    }
}
