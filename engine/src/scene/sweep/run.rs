//! Running a sweep: opening its checkpoints, dividing its copies between shards, and gathering their reports.

use std::cell::Cell;
use std::ops::Range;
use std::sync::mpsc::channel;

use super::Sweep;
use super::context::{Context, Printer};
use super::gradients::Gradients;
use super::message::Message;
use super::report::SweepReport;
use super::store::{Saved, Store};
use super::waves::Waves;
use crate::array::invalid;
use crate::device::Device;
use crate::error::{Result, never_stopped};
use crate::scene::notes::Notes;
use crate::scene::warnings::Warnings;

/// For progress: roughly the fraction of a gradient's work that its ordinary run accounts for.
const FORWARD_SHARE: f64 = 0.2;

impl Sweep {
    /// Runs every copy, and prints to standard output. A failed check is recorded in the report. A fault is returned as
    /// an error that names its copy.
    pub fn run(&self, device: &Device) -> Result<SweepReport> {
        let print = |text: &str| drop(std::io::Write::write_all(&mut std::io::stdout(), text.as_bytes()));
        self.run_some(device, 0..self.copies(), print, |_| ())
    }

    /// Runs a range of the copies. `print` receives what they print, copy by copy, and `progress` receives the fraction
    /// of the work that is done, from 0 to 1.
    ///
    /// If `device` belongs to one of several [`Shards`](crate::Shards), the copies are divided between the shards. The
    /// first shard prints for all of them and gets the whole report.
    pub fn run_some(
        &self,
        device: &Device,
        copies: Range<usize>,
        print: impl FnMut(&str) + Send + 'static,
        mut progress: impl FnMut(f64),
    ) -> Result<SweepReport> {
        if copies.end > self.copies() {
            return Err(invalid(format!("there are {} copies, so {copies:?} cannot be run", self.copies())));
        }
        let Some(path) = &self.resumed else {
            return self.run_share(device, copies, None, Printer::new(print), &mut progress);
        };
        if self.goal.is_some() {
            return Err(invalid("a gradient is of one whole run, so a sweep that takes them cannot be resumed"));
        }
        let saved = Saved::open(path, &device.unsharded())?;
        saved.check_axes(&self.axes)?;
        let sweep = Sweep { scene: saved.notes().carry_over(&self.scene)?, ..self.clone() };
        sweep.run_share(device, copies, Some(saved), Printer::new(print), &mut progress)
    }

    /// Runs this shard's share of the copies. The first shard then collects the others' results, printed text and
    /// warnings.
    fn run_share(
        &self,
        device: &Device,
        copies: Range<usize>,
        saved: Option<Saved>,
        printer: Printer,
        progress: &mut dyn FnMut(f64),
    ) -> Result<SweepReport> {
        let is_first = device.shard_index() == 0;
        let cut = |shard: usize| copies.start + shard * copies.len() / device.shard_count();
        let share = cut(device.shard_index())..cut(device.shard_index() + 1);
        let begin = |path| Store::begin(path, &self.axes, Notes::new(&self.scene), saved.as_ref(), device);
        let store = self.checkpoint_path.as_deref().map(begin).transpose()?;

        let warnings = self.scene.warnings.clone().unwrap_or_else(Warnings::to_standard_error);
        let (keep_printed, printed) = channel();
        let (keep_warning, kept_warnings) = channel();
        let phase = Cell::new([0.0, 1.0]);
        let mut reached = 0.0_f64;
        let mut context = Context {
            sweep: self,
            device: &device.unsharded(),
            printer: if is_first { printer } else { Printer::new(move |it| drop(keep_printed.send(it.to_string()))) },
            warnings: if is_first {
                warnings
            } else {
                Warnings::new(move |it| drop(keep_warning.send(it.to_string())))
            },
            saved,
            store,
            report: self.empty_report(),
            progress: Box::new(|copy| {
                let [start, end] = phase.get();
                reached = reached.max(start + (end - start) * (copy - share.start as f64) / share.len() as f64);
                progress(reached);
            }),
        };
        self.run_copies(&mut context, share.clone(), &phase)?;

        let Context { mut report, printer, warnings, store, .. } = context;
        if !is_first {
            let printed = printed.try_iter().collect();
            let mut message = Message { report, printed, warnings: kept_warnings.try_iter().collect() };
            device.gather_among_shards(message.encode())?;
            return Ok(message.report);
        }
        for message in Message::decode_all(&device.gather_among_shards(Vec::new())?)? {
            report.merge(message.report);
            printer.print(&message.printed);
            message.warnings.into_iter().for_each(|warning| warnings.give(warning));
        }
        store.map_or(Ok(()), |store| store.end(&device.unsharded()))?;
        if let (Some(condition), [first, others @ ..]) = (&self.scene.until, &report.ran_out[..]) {
            let others = if others.is_empty() { String::new() } else { format!(", and in {} more", others.len()) };
            let warning = never_stopped(condition.location(), self.scene.steps);
            warnings.give(warning.note(format!("in {}{others}", self.name_of(*first))));
        }
        Ok(report)
    }

    /// A gradient visits the copies twice. `phase` is the range of the overall progress that the current visit covers.
    fn run_copies(&self, context: &mut Context, copies: Range<usize>, phase: &Cell<[f64; 2]>) -> Result<()> {
        let waves = Waves::new(self, context)?;
        let Some(goal) = &self.goal else { return waves.run(context, copies) };
        let mut gradients = Gradients::new(self, goal, context, copies.clone(), waves.ideal_size())?;
        if goal.fit.is_some() {
            drop(waves);
            return gradients.fit(context, copies);
        }
        phase.set([0.0, FORWARD_SHARE]);
        waves.run(context, copies.clone())?;
        phase.set([FORWARD_SHARE, 1.0]);
        if context.report.is_interrupted { Ok(()) } else { gradients.differentiate(context, copies) }
    }

    fn empty_report(&self) -> SweepReport {
        SweepReport {
            parameters: self.axes.iter().map(|(name, _)| name.clone()).collect(),
            checks: self.scene.checks.iter().map(|check| check.name.clone()).collect(),
            columns: self.columns.iter().map(|(name, _)| name.clone()).collect(),
            inputs: self.goal.iter().flat_map(|goal| &goal.wrt).map(|name| name.as_str().to_string()).collect(),
            compile_time: self.scene.parse_time,
            ..SweepReport::default()
        }
    }
}
