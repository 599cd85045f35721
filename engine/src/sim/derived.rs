//! Objectives of simulations whose parameters and arrays were computed from each other.

use super::Simulation;
use crate::error::Result;
use crate::expr::{Text, Value};
use crate::gradient::Objective;
use crate::plan::Op;

impl Simulation {
    /// Like [`Simulation::into_objective`], for when some parameters and arrays were computed from the inputs.
    /// `derived` lists their names and expressions. They are evaluated again before the setup, in this order, so that
    /// the gradient flows through them.
    ///
    /// ```
    /// use weft::{Device, Kernels, Simulation};
    ///
    /// let mut simulation = Simulation::new(&Device::cpu(), &Kernels::from_sources([])?);
    /// simulation.set("side", 3.0)?;
    /// simulation.set("area", "side * side")?;
    /// let mut objective = simulation.into_objective_with([("area", "side * side")], "area", ["side"], 0)?;
    /// assert_eq!(objective.gradient()?.derivatives[0].1.as_slice::<f64>()?, [6.0]);
    /// # Ok::<(), weft::Error>(())
    /// ```
    #[doc(hidden)]
    pub fn into_objective_with(
        self,
        derived: impl IntoIterator<Item = (impl Into<Text>, impl Into<Value>)>,
        of: impl Into<Value>,
        wrt: impl IntoIterator<Item = impl Into<Text>>,
        steps: u64,
    ) -> Result<Objective> {
        let definitions = self.definitions(derived)?;
        let wrt: Vec<Text> = wrt.into_iter().map(Into::into).collect();
        self.into_objective_after(&definitions, &of.into(), &wrt, steps)
    }

    /// For each derived value, its full name and the operation that recomputes it.
    pub(super) fn definitions(
        &self,
        derived: impl IntoIterator<Item = (impl Into<Text>, impl Into<Value>)>,
    ) -> Result<Vec<(String, Op)>> {
        let mut definitions = Vec::new();
        for (name, value) in derived {
            let name: Text = name.into();
            let id = self.state.names.find(name.as_str(), None, &name.location())?;
            definitions.push((self.state.names.full_name(id), Op::set(name, value)));
        }
        Ok(definitions)
    }
}
