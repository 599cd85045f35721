//! A scene as a function of its parameters and arrays.

use super::Scene;
use crate::device::Device;
use crate::error::Result;
use crate::expr::{Text, Value};
use crate::gradient::{Fitted, Objective};
use crate::plan::{Op, Stage};
use crate::sim::Differentiable;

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
        let mut simulation = self.empty_simulation(device);
        simulation.defer_compilation();
        self.build_in(simulation)?.into_objective_with(definitions, of, wrt, self.steps)
    }

    /// Makes the expressions in `of`, at the end of the run, the outputs of a pure function whose arguments are the
    /// parameters and arrays in `wrt`. Those count as in [`Scene::objective`], and shapes stay as they are.
    pub fn differentiable(
        &self,
        device: &Device,
        of: impl IntoIterator<Item = impl Into<Value>>,
        wrt: impl IntoIterator<Item = impl Into<Text>>,
    ) -> Result<Differentiable> {
        let wrt: Vec<Text> = wrt.into_iter().map(Into::into).collect();
        let definitions = self.declarations.definitions(&wrt.iter().map(Text::as_str).collect::<Vec<_>>())?;
        let mut simulation = self.empty_simulation(device);
        simulation.defer_compilation();
        self.build_in(simulation)?.into_differentiable_with(definitions, of, wrt, self.steps)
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
