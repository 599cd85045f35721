//! The code that a simulation runs, as text.

use std::sync::Arc;

use weft_kernels::{Diagnostic, nearest};

use super::state::Assumptions;
use super::{Simulation, lower_stage};
use crate::device::{Launch, Listing, Role};
use crate::error::{Error, Result};
use crate::expr::quoted;
use crate::passes::{self, PASSES};
use crate::plan::Stage;
use crate::program::Extent;

impl Simulation {
    /// The name and the code of each kernel, or of only those with this name. That covers the instances that operations
    /// launch, the kernels generated for expressions and reductions, and kernels whose types are known without a
    /// launch.
    pub fn emit(&mut self, listing: Listing, kernel: Option<&str>) -> Result<Vec<(String, String)>> {
        let launches = self.every_launch()?;
        let base = |launch: &Launch| launch.kernel.name.split("::<").next().unwrap_or_default().to_owned();
        let is_wanted = |launch: &Launch| kernel.is_none_or(|name| name == launch.kernel.name || name == base(launch));
        if let Some(name) = kernel.filter(|_| !launches.iter().any(|(launch, _)| is_wanted(launch))) {
            let mut known: Vec<String> = launches.iter().map(|(launch, _)| base(launch)).collect();
            known.sort();
            known.dedup();
            let help = match nearest(name, known.iter().map(String::as_str)) {
                Some(near) => format!("did you mean `{near}`?"),
                None => format!("a generic kernel has code only where it is launched; these have: {}", quoted(known)),
            };
            return Err(Error::invalid(
                Diagnostic::error(format!("there is no code for a kernel `{name}`")).help(help),
            ));
        }
        let mut texts = Vec::new();
        for (launch, shape) in launches.iter().filter(|(launch, _)| is_wanted(launch)) {
            match self.device().list(launch, shape, listing) {
                Ok(text) => texts.push((launch.kernel.name.clone(), text)),
                // An expression that the GPU cannot compute runs on the host, so it has no shader.
                Err(_) if listing == Listing::Wgsl && launch.role == Role::Expression => {}
                Err(error) => return Err(error),
            }
        }
        Ok(texts)
    }

    /// A stage's program as text, after the pass named `after`, or else in its final form. `lower` names the program
    /// before any pass.
    ///
    /// The text is for people to read, and may change from one version to the next.
    pub fn emit_program(&mut self, stage: Stage, after: Option<&str>) -> Result<String> {
        let names = || ["lower"].into_iter().chain(PASSES.iter().map(|pass| pass.name));
        let count = match after {
            Some(after) => names().position(|name| name == after).ok_or_else(|| {
                let error = Diagnostic::error(format!("there is no pass `{after}`"));
                Error::invalid(error.help(format!("in order, the passes are {}", quoted(names()))))
            })?,
            None => PASSES.len(),
        };
        self.find_varying();
        let varying = self.varying.get_or_insert_default();
        let assumptions = Assumptions { varying, after_setup: stage != Stage::Setup, is_profiled: false };
        let mut program = self.state.with_builder(assumptions, |mut builder| {
            lower_stage(&mut builder, stage, &self.stages[stage as usize].ops, self.stop_when.as_ref())?;
            Ok(builder.finish(None))
        })?;
        passes::apply(&PASSES[..count], &mut program, self.device())?;
        Ok(program.to_string())
    }

    /// One launch of each kernel, with the shape that it is expected to have.
    fn every_launch(&mut self) -> Result<Vec<(Launch, Vec<usize>)>> {
        self.compile()?;
        let mut launches: Vec<(Launch, Vec<usize>)> = Vec::new();
        let mut add = |launch: &Launch, extent: &Extent| {
            if !launches.iter().any(|(known, _)| Arc::ptr_eq(&known.kernel, &launch.kernel)) {
                launches.push((launch.clone(), extent.expected()));
            }
        };
        let stages = self.stages.iter().map(|stage| &stage.compiled);
        for compiled in stages.chain(self.prepared.iter().map(|prepared| &prepared.compiled)).flatten() {
            compiled.systems.each_group(|group| {
                group
                    .code
                    .each_launch(&mut |fused| fused.launches.iter().for_each(|launch| add(launch, &fused.extent)));
            });
        }
        for instance in self.state.kernels.compiler.program.declared_instances().map_err(Error::invalid)? {
            let kernel = instance.compile(self.state.fast_math).map_err(Error::invalid)?;
            let shape = vec![128; usize::from(kernel.rank.unwrap_or(1))];
            add(&Launch { kernel, arguments: Vec::new(), role: Role::Kernel }, &Extent::Fixed(shape));
        }
        Ok(launches)
    }
}
