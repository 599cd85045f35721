//! A scene as a differentiable function of its parameters and arrays.

use super::Scene;
use crate::device::Device;
use crate::error::Result;
use crate::expr::{Text, Value};
use crate::gradient::{Fitted, Objective};
use crate::plan::{Op, Stage};
use crate::sim::Differentiable;

impl Scene {
    /// Makes an objective: the value of `of` at the end of the run, which must be a single float, as a function of the
    /// parameters and arrays in `wrt`.
    ///
    /// A parameter is differentiated wherever it is used, including in other parameters, in `fill` and in `[[setup]]`.
    /// For an array, the input is its contents after the setup. Anything that has no derivative is rejected here.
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

    /// Makes a pure function whose arguments are the parameters and arrays in `wrt`, and whose outputs are the
    /// expressions in `of` at the end of the run. The arguments are treated as in [`Scene::objective`], and their
    /// shapes are fixed.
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

    /// Sets the scene's starting values to the result of fitting its objective.
    pub fn set_fitted(&mut self, fitted: &Fitted) {
        for (name, value) in &fitted.inputs {
            if !self.declarations.replace(name, value) {
                self.ops.push((Stage::Setup, Op::set(name.as_str(), value.clone())));
            }
        }
    }
}
