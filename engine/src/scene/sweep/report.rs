//! What a sweep found, as plain data, as a table and as files.

use std::fmt;
use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use weft_kernels::{Diagnostic, Type};

use super::Sweep;
use crate::array::{AnyArray, Buffer, invalid};
use crate::device::Traffic;
use crate::error::{Error, Result};
use crate::io::write::save_csv;

/// How the copies of a [`Sweep`] have fared. It displays as a table.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SweepReport {
    /// The names of the batched parameters.
    pub parameters: Vec<String>,
    /// The names of the checks.
    pub checks: Vec<String>,
    /// The names of the chosen expressions.
    pub columns: Vec<String>,
    /// The copies that were run, in order.
    pub copies: Vec<CopyReport>,
    /// The time spent on parsing, planning and compiling.
    pub compile_time: Duration,
    /// The time spent on the steps of all copies.
    pub step_time: Duration,
    /// What crossed between the host and a GPU.
    pub traffic: Traffic,
    /// The copies whose steps ended before the scene's `until` was met.
    #[serde(default)]
    pub(super) ran_out: Vec<usize>,
}

/// How one copy has fared. Its lists follow the names in the [`SweepReport`].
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
    /// The shape and the bytes of each of `Sweep::kept_arrays`.
    pub(super) arrays: Vec<(Vec<usize>, Vec<u8>)>,
}

impl SweepReport {
    /// Adds the report of other copies of the sweep that ran at the same time, so the times are the longer of the two.
    pub fn merge(&mut self, other: SweepReport) {
        self.copies.extend(other.copies);
        self.copies.sort_by_key(|copy| copy.copy);
        self.ran_out.extend(other.ran_out);
        self.compile_time = self.compile_time.max(other.compile_time);
        self.step_time = self.step_time.max(other.step_time);
        self.traffic = self.traffic + other.traffic;
    }

    /// Writes the table as CSV, with `true` for a check that passed. The file is replaced atomically.
    pub fn save_csv(&self, path: impl AsRef<Path>) -> Result<()> {
        save_csv(path.as_ref(), self.rows(["true", "false"]))
    }

    /// The header, and then a row for each copy.
    fn rows(&self, [passed, failed]: [&str; 2]) -> impl Iterator<Item = Vec<String>> {
        let row = |copy: &str, parameters: &[String], steps: &str, checks: &[String], columns: &[String]| {
            [&[copy.to_string()], parameters, &[steps.to_string()], checks, columns].concat()
        };
        let rows = self.copies.iter().map(move |copy| {
            let verdict = |failure: &Option<String>| if failure.is_none() { passed } else { failed }.to_string();
            let checks: Vec<_> = copy.failures.iter().map(verdict).collect();
            row(&copy.copy.to_string(), &copy.parameters, &copy.steps.to_string(), &checks, &copy.columns)
        });
        std::iter::once(row("copy", &self.parameters, "steps", &self.checks, &self.columns)).chain(rows)
    }
}

impl fmt::Display for SweepReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        /// A longer cell pushes the rest of its own row aside, and no other.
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

/// A value as one cell.
pub(super) fn cell(value: &Buffer) -> String {
    value.to_string().lines().map(str::trim_start).collect::<Vec<_>>().join(" ")
}

impl Sweep {
    /// The full name and the element type of each array that a report keeps.
    pub(super) fn kept_arrays(&self) -> impl Iterator<Item = (String, &Type)> {
        self.scene.declarations.arrays().filter(|(_, ty)| self.keeps_arrays && **ty != Type::String)
    }

    /// Writes each numeric array as `ENTITY.ARRAY.npy` in a folder that exists, with a first axis that counts the
    /// report's copies. They must have run after [`Sweep::keep_arrays`].
    pub fn dump(&self, report: &SweepReport, folder: impl AsRef<Path>) -> Result<()> {
        let unfit = || invalid("the report has no arrays of this sweep: call `keep_arrays` before running it");
        let first = report.copies.first().filter(|_| self.keeps_arrays).ok_or_else(unfit)?;
        for (index, (name, ty)) in self.kept_arrays().enumerate() {
            let (shape, _) = first.arrays.get(index).ok_or_else(unfit)?;
            let mut stack = Buffer::zeros(ty.clone(), &[&[report.copies.len()], &shape[..]].concat())?;
            let size = stack.bytes().len() / report.copies.len();
            for (position, copy) in report.copies.iter().enumerate() {
                let (other, bytes) = copy.arrays.get(index).ok_or_else(unfit)?;
                if other != shape {
                    let (a, b) = (first.copy, copy.copy);
                    let message =
                        format!("cannot dump `{name}`: its shape is {shape:?} in copy {a}, and {other:?} in copy {b}");
                    let help = "a parameter that changes a shape cannot be batched: dump each copy with `--set`";
                    return Err(Error::invalid(Diagnostic::error(message).help(help)));
                } else if bytes.len() != size {
                    return Err(unfit());
                }
                stack.bytes_mut()[position * size..][..size].copy_from_slice(bytes);
            }
            AnyArray(stack).save_npy_in(&folder, &name)?;
        }
        Ok(())
    }
}
