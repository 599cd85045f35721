//! Divides a sweep into waves of copies that run together. A copy that cannot join a wave runs alone.

use std::ops::Range;

use weft_kernels::Diagnostic;

use super::Sweep;
use super::alone::run_alone;
use super::context::Context;
use super::wave::{Member, run_wave};
use crate::array::{AnyArray, ElementType};
use crate::error::{Error, Result};
use crate::scene::declarations::Variation;
use crate::sim::{Batch, Simulation};

pub(super) struct Waves<'a> {
    sweep: &'a Sweep,
    /// A simulation that is used only to evaluate each copy's parameters and arrays. It never runs.
    maker: Simulation,
    variation: Variation<'a>,
}

/// A value's type and shape, and whether it is weakly typed. Copies can share compiled code only if their values agree
/// on these.
type Signature = (ElementType, Vec<usize>, bool);

impl<'a> Waves<'a> {
    /// Refuses a sweep whose copies differ in a shape.
    pub fn new(sweep: &'a Sweep, context: &mut Context) -> Result<Waves<'a>> {
        let mut maker = context.empty_simulation();
        maker.set_fast_math(sweep.scene.fast_math);
        let first = sweep.scene_of(0)?.declarations;
        first.evaluate(&mut maker).map_err(|error| sweep.blame(0, error))?;
        context.report.compile_time += maker.compile_time();
        let variation = Variation::new(&sweep.scene.declarations, first, &context.report.parameters)?;
        let mut waves = Waves { sweep, maker, variation };
        if waves.variation.may_reshape {
            waves.refuse_other_shapes()?;
        }
        Ok(waves)
    }

    /// The largest number of copies whose arrays fit in the cache together.
    pub fn ideal_size(&self) -> usize {
        Batch::ideal_size(&self.maker)
    }

    pub fn run(mut self, context: &mut Context, mut copies: Range<usize>) -> Result<()> {
        let sweep = self.sweep;
        let most = if sweep.folder.is_some() { 1 } else { self.ideal_size() };
        while !copies.is_empty() {
            // Make the waves equal in size, so that the last is not much smaller than the rest.
            let mut wanted = copies.start..copies.start + copies.len().div_ceil(copies.len().div_ceil(most));
            if let Some(saved) = &context.saved {
                wanted = saved.same_part(wanted);
            }
            let members = if wanted.len() > 1 { self.members(wanted)? } else { Vec::new() };
            let wave = copies.start..copies.start + members.len().max(1);
            copies.start = wave.end;
            if wave.len() == 1 || !run_wave(context, wave.start, &self.variation.names, members)? {
                for copy in wave.clone() {
                    let outcome = sweep.scene_of(copy).and_then(|scene| run_alone(context, copy, &scene));
                    outcome.map_err(|error| sweep.blame(copy, error))?;
                    if copy + 1 < wave.end && context.must_stop() {
                        break;
                    }
                }
            }
            if !copies.is_empty() && context.must_stop() {
                break;
            }
        }
        context.report.traffic = context.report.traffic + self.maker.traffic();
        Ok(())
    }

    /// The longest prefix of `copies` that can share the first copy's compiled code.
    fn members(&mut self, copies: Range<usize>) -> Result<Vec<Member>> {
        let mut members = Vec::new();
        let mut first = None;
        for copy in copies {
            let (member, signatures) = self.member(copy)?;
            match &first {
                None => first = Some(signatures),
                Some(first) if *first != signatures => break,
                Some(_) => {}
            }
            members.push(member);
        }
        Ok(members)
    }

    fn member(&mut self, copy: usize) -> Result<(Member, Vec<Signature>)> {
        let Waves { sweep, maker, variation } = self;
        let mut make = || {
            variation.evaluate(&sweep.settings(copy), maker)?;
            let limits = sweep.scene.checks.iter().map(|check| check.limits(maker)).collect::<Result<_>>()?;
            let mut member = Member { values: Vec::new(), limits };
            let mut signatures = Vec::new();
            for name in &variation.names {
                let value = maker.array(name)?;
                signatures.push((value.element_type(), value.shape().to_vec(), maker.is_weakly_typed(name)));
                member.values.push(AnyArray(value.0.try_clone()?));
            }
            Ok((member, signatures))
        };
        make().map_err(|error| sweep.blame(copy, error))
    }

    /// Checks the array shapes of every copy before any runs.
    fn refuse_other_shapes(&mut self) -> Result<()> {
        let sweep = self.sweep;
        let (_, first) = self.member(0)?;
        for copy in 1..sweep.copies() {
            let (_, signatures) = self.member(copy)?;
            let mut all = self.variation.names.iter().zip(first.iter().zip(&signatures));
            if let Some((name, (a, b))) = all.find(|(name, (a, b))| name.contains('.') && a.1 != b.1) {
                let error = Diagnostic::error("a parameter that changes a shape cannot be batched")
                    .label(sweep.scene.declarations.location_of(name), "its shape differs between the copies")
                    .note(format!("`{name}` has the shape {:?} in {}", a.1, sweep.name_of(0)))
                    .note(format!("and {:?} in {}", b.1, sweep.name_of(copy)));
                return Err(Error::invalid(error.help("run the scene once for each shape, with `--set`")));
            }
        }
        Ok(())
    }
}
