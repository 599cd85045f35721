//! A scene as a function of its parameters and arrays.

use super::{Scene, until};
use crate::device::Device;
use crate::error::Result;
use crate::expr::{Text, Value};
use crate::gradient::{Fitted, Objective};
use crate::plan::{Op, Stage};

impl Scene {
    /// Makes `of`, an expression of one float at the end of the run, a function of the parameters and arrays in `wrt`.
    ///
    /// A parameter counts wherever it is used: in other parameters, in `fill` and in `[[setup]]` too. An array counts as
    /// it stands after the setup. Whatever has no derivative is refused here.
    pub fn objective(
        &self,
        device: &Device,
        of: impl Into<Value>,
        wrt: impl IntoIterator<Item = impl Into<Text>>,
    ) -> Result<Objective> {
        let wrt: Vec<Text> = wrt.into_iter().map(Into::into).collect();
        let definitions = self.declarations.definitions(&wrt.iter().map(Text::as_str).collect::<Vec<_>>())?;
        let mut objective = self.build(device)?.into_objective_after(&definitions, &of.into(), &wrt, self.steps)?;
        objective.if_never_stopped = self.until.as_ref().map(|it| until::never_met(&it.value(), self.steps));
        Ok(objective)
    }

    /// Makes the scene start from what a fit of its objective found.
    pub fn set_fitted(&mut self, fitted: &Fitted) {
        for (name, value) in &fitted.inputs {
            if !self.declarations.replace(name, value) {
                self.ops.push((Stage::Setup, Op::set(name.as_str(), value.clone())));
            }
        }
    }
}
