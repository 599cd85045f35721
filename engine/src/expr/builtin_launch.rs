//! Launches of the functions in `kernels/std/transforms.rs`, each of which fills a new array.

use weft_kernels::{Location, Namespace};

use super::builder::Builder;
use super::generate::Signature;
use super::term::Term;
use crate::error::Result;
use crate::program::{Extent, Kind, Slot};

pub(super) struct BuiltinLaunch<'a> {
    pub name: &'a str,
    /// The kernel's body, in which `_out` is the output, and `#` stands for the list of the inputs.
    pub body: &'a str,
    /// Each slot comes with the rank that the kernel sees it with.
    pub output: (Slot, u8),
    pub inputs: &'a [(Slot, u8)],
    pub extent: Extent,
}

impl Builder<'_> {
    pub(super) fn launch_builtin(&mut self, launch: BuiltinLaunch, location: &Location) -> Result<Term> {
        let BuiltinLaunch { name, body, output: (output, rank), inputs, extent } = launch;
        let mut signature = Signature::new(self, output, rank);
        let names: Vec<String> = inputs.iter().map(|&(slot, rank)| signature.bind(self, slot, rank)).collect();
        let [open, close] = Namespace::BUILTIN.brackets();
        let body = format!("{open}{{ {} }}{close};", body.replace('#', &names.join(", ")));
        let launch = signature.finish(self, name, &body, self.scope.fast_math, location)?;
        self.compute(Kind::launch(launch, extent, None), location)?;
        Ok(self.term_of(output, location))
    }
}
