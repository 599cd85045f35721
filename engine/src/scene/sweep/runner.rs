//! Cuts a sweep into waves of copies that run together, and runs by itself each copy that can join none.

use std::ops::Range;
use std::time::Duration;

use weft_kernels::{Diagnostic, Type};

use super::Sweep;
use super::report::{CopyReport, SweepReport, cell};
use crate::array::Buffer;
use crate::device::Device;
use crate::error::{Error, Result};
use crate::scene::Run;
use crate::scene::check::Limits;
use crate::scene::declarations::Variation;
use crate::sim::{Expression, Simulation};

/// A run's steps are cut into this many parts, to show its progress.
const PARTS: u64 = 32;

pub(super) struct Runner<'a> {
    pub sweep: &'a Sweep,
    pub device: &'a Device,
    /// It takes the number of the copy that the work has reached, with a fraction.
    pub progress: &'a mut dyn FnMut(f64),
    pub report: SweepReport,
    /// Makes each copy's parameters and arrays. Every simulation here prints and warns where it does.
    pub maker: Simulation,
}

/// How a copy starts.
pub(super) struct Member {
    /// Each of `Variation::names`.
    pub values: Vec<Buffer>,
    /// The type and the shape of each, and whether it is plain. Copies share plans only if they agree on these.
    kinds: Vec<(Type, Vec<usize>, bool)>,
    /// One for each check.
    pub limits: Vec<Limits>,
}

impl<'a> Runner<'a> {
    pub fn new(
        sweep: &'a Sweep,
        device: &'a Device,
        print: impl FnMut(&str) + Send + 'static,
        progress: &'a mut dyn FnMut(f64),
    ) -> Runner<'a> {
        let mut maker = sweep.scene.empty_simulation(device);
        maker.set_fast_math(sweep.scene.fast_math);
        maker.on_print(print);
        let report = SweepReport {
            parameters: sweep.axes.iter().map(|(name, _)| name.clone()).collect(),
            checks: sweep.scene.checks.iter().map(|check| check.name.clone()).collect(),
            columns: sweep.columns.iter().map(|(name, _)| name.clone()).collect(),
            compile_time: sweep.scene.parse_time,
            ..SweepReport::default()
        };
        Runner { sweep, device, progress, report, maker }
    }

    pub fn run(mut self, copies: Range<usize>) -> Result<SweepReport> {
        let sweep = self.sweep;
        let first = sweep.scene_of(0)?.declarations;
        first.evaluate(&mut self.maker).map_err(|error| sweep.blame(0, error))?;
        self.report.compile_time += self.maker.compile_time();
        let mut variation = Variation::new(&sweep.scene.declarations, first, &self.report.parameters)?;
        if variation.may_reshape {
            self.refuse_other_shapes(&mut variation)?;
        }
        let size = |array: &Buffer| array.len() * array.element_size().max(1);
        let bytes: usize = self.maker.arrays().map(|(_, _, array)| size(&array.0)).sum();
        // Even a copy without arrays takes some memory.
        let most = if sweep.folder.is_some() { 1 } else { (self.device.room_for_copies() / bytes.max(64)).max(1) };
        let mut start = copies.start;
        while start < copies.end {
            // Waves of one size, so that the last is not a few stragglers.
            let size = (copies.end - start).div_ceil((copies.end - start).div_ceil(most));
            let mut members: Vec<Member> = Vec::new();
            for copy in (start..start + size).take_while(|_| size > 1) {
                let member = self.member(&mut variation, copy)?;
                if members.first().is_some_and(|first| first.kinds != member.kinds) {
                    break;
                }
                members.push(member);
            }
            let wave = start..start + members.len().max(1);
            if wave.len() == 1 || !self.run_wave(start, &variation.names, members)? {
                wave.clone().try_for_each(|copy| self.run_alone(copy).map_err(|error| sweep.blame(copy, error)))?;
            }
            start = wave.end;
        }
        self.report.traffic = self.report.traffic + self.maker.traffic();
        Ok(self.report)
    }

    fn member(&mut self, variation: &mut Variation, copy: usize) -> Result<Member> {
        let (sweep, maker) = (self.sweep, &mut self.maker);
        let mut make = || {
            variation.evaluate(&sweep.settings(copy), maker)?;
            let limits = sweep.scene.checks.iter().map(|check| check.limits(maker)).collect::<Result<_>>()?;
            let mut member = Member { values: Vec::new(), kinds: Vec::new(), limits };
            for name in &variation.names {
                let (value, is_plain) = maker.variable(name)?;
                member.kinds.push((value.ty().clone(), value.shape().to_vec(), is_plain));
                member.values.push(value.try_clone()?);
            }
            Ok(member)
        };
        make().map_err(|error| sweep.blame(copy, error))
    }

    /// Looks at every copy, before any runs.
    fn refuse_other_shapes(&mut self, variation: &mut Variation) -> Result<()> {
        let (sweep, first) = (self.sweep, self.member(variation, 0)?.kinds);
        for copy in 1..sweep.copies() {
            let kinds = self.member(variation, copy)?.kinds;
            let mut all = variation.names.iter().zip(first.iter().zip(&kinds));
            if let Some((name, (a, b))) = all.find(|(name, (a, b))| name.contains('.') && a.1 != b.1) {
                let error = Diagnostic::error("a parameter that changes a shape cannot be batched")
                    .label(sweep.scene.declarations.place_of(name), "its shape differs between the copies")
                    .note(format!("`{name}` has the shape {:?} in {}", a.1, sweep.name_of(0)))
                    .note(format!("and {:?} in {}", b.1, sweep.name_of(copy)));
                return Err(Error::invalid(error.help("run the scene once for each shape, with `--set`")));
            }
        }
        Ok(())
    }

    /// One copy's run, with the chosen expressions prepared. A model's is checked, but not compiled.
    pub fn start(&self, copy: usize, is_model: bool) -> Result<(Run, Vec<Expression>)> {
        let mut simulation = Simulation::new(self.device, &self.sweep.scene.kernels);
        simulation.share_console(&self.maker);
        if is_model {
            simulation.become_model();
        }
        let mut run = self.sweep.scene_of(copy)?.start_in(simulation)?;
        let columns = self
            .sweep
            .columns
            .iter()
            .map(|(_, text)| run.simulation.prepare_column(text.into()))
            .collect::<Result<_>>()?;
        Ok((run, columns))
    }

    fn run_alone(&mut self, copy: usize) -> Result<()> {
        let (mut run, columns) = self.start(copy, false)?;
        if let Some(folder) = &self.sweep.folder {
            let digits = (self.sweep.copies() - 1).to_string().len();
            run.write_outputs(folder.join(format!("{copy:0digits$}")))?;
        }
        while run.advance(self.part())? {
            (self.progress)(copy as f64 + run.simulation.steps() as f64 / run.total_steps as f64);
        }
        // One warning at the end serves all copies.
        if run.ran_out() {
            self.report.ran_out.push(copy);
        }
        run.until = None;
        run.finish()?;
        let columns = columns.iter().map(|column| Ok(run.simulation.value(column)?.0)).collect::<Result<Vec<_>>>()?;
        let (simulation, failures) = (&run.simulation, run.results.into_iter().map(|result| result.failure).collect());
        self.add_copy(copy, simulation.steps(), failures, &columns, |name| simulation.variable(name)?.0.try_clone())?;
        self.add_costs(simulation, run.step_time);
        Ok(())
    }

    /// The most steps between two reports of progress.
    pub fn part(&self) -> u64 {
        self.sweep.scene.steps.div_ceil(PARTS)
    }

    pub fn add_copy(
        &mut self,
        copy: usize,
        steps: u64,
        failures: Vec<Option<Error>>,
        columns: &[Buffer],
        array: impl Fn(&str) -> Result<Buffer>,
    ) -> Result<()> {
        let sweep = self.sweep;
        let keep = |(name, _): (String, _)| array(&name).map(|array| (array.shape().to_vec(), array.bytes().to_vec()));
        self.report.copies.push(CopyReport {
            copy,
            parameters: sweep.settings(copy).iter().map(|(_, value)| value.to_string()).collect(),
            steps,
            failures: failures.into_iter().map(|failure| Some(sweep.blame(copy, failure?).to_string())).collect(),
            columns: columns.iter().map(cell).collect(),
            arrays: sweep.kept_arrays().map(keep).collect::<Result<_>>()?,
        });
        (self.progress)(copy as f64 + 1.0);
        Ok(())
    }

    pub fn add_costs(&mut self, simulation: &Simulation, step_time: Duration) {
        self.report.compile_time += simulation.compile_time();
        self.report.step_time += step_time;
        self.report.traffic = self.report.traffic + simulation.traffic();
    }
}
