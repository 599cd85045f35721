//! Hot reload: continuing from another simulation's state, as after its kernels or parameters have been edited.

use std::collections::HashMap;

use weft_kernels::{Diagnostic, Scalar};

use super::Simulation;
use super::state::Start;
use crate::array::Buffer;
use crate::error::{Error, Result};
use crate::expr::{Role, STEP};
use crate::program::VariableId;

impl Simulation {
    /// Continues from the state of `earlier`, as a hot reload does. This simulation runs its own setup. It then takes
    /// the step count, and each array, matrix and parameter of the same name that `earlier` has written since its
    /// setup. So edits take effect for whatever the steps only read, for `initial(..)`, and for the parameters in
    /// `edited`.
    ///
    /// It is an error if such an array has another type here or starts with another shape, or if `earlier` has faulted.
    /// This simulation is then still at its start, and can be run from there.
    ///
    /// ```
    /// use weft::{Array, Device, Kernels, Op, Simulation, Stage};
    ///
    /// let build = |inflow: f32| -> weft::Result<Simulation> {
    ///     let mut tank = Simulation::new(&Device::cpu(), &Kernels::from_sources([])?);
    ///     tank.insert("tank", "inflow", Array::filled([1], inflow)?)?;
    ///     tank.insert("tank", "level", Array::<f32>::zeros([1])?)?;
    ///     tank.add(Stage::Step, Op::set("level", "level + inflow"));
    ///     Ok(tank)
    /// };
    /// let mut earlier = build(1.0)?;
    /// earlier.step(3)?;
    /// let mut tank = build(10.0)?;
    /// tank.carry_over(&earlier, &[])?;
    /// tank.step(1)?;
    /// assert_eq!(tank.steps(), 4);
    /// assert_eq!(tank.read::<f32>("level")?, [13.0]);
    /// # Ok::<(), weft::Error>(())
    /// ```
    pub fn carry_over(&mut self, earlier: &Simulation, edited: &[&str]) -> Result<()> {
        self.setup()?;
        if earlier.known_fault().is_some() {
            return Err(misfit("a fault has left it unspecified".into()));
        }
        self.find_varying();
        let mut pairs = self.fitting_arrays(earlier)?;
        pairs.extend(self.fitting_parameters(earlier, edited));
        let copy = |(id, source): (VariableId, VariableId)| Ok((id, earlier.buffer(source).try_clone()?));
        let copies: Result<Vec<_>> = pairs.into_iter().map(copy).collect();
        for (id, buffer) in earlier.state.devices.settle(copies)? {
            self.replace(id, buffer);
        }
        Scalar::I64.write(earlier.steps(), self.state.storage.get_mut(STEP).0.bytes_mut());
        self.compile()
    }

    /// Records each variable's state after the setup, or after restoring a checkpoint instead.
    pub(super) fn record_starts(&mut self) {
        let start = |id| Start { last_change: self.state.storage.last_change(id), shape: self.shape_now(id).to_vec() };
        self.starts = (0..self.state.names.variables.len()).map(start).collect();
        self.state.storage.advance_tick();
    }

    /// Pairs each array that is to be carried over with its source in `earlier`.
    fn fitting_arrays(&self, earlier: &Simulation) -> Result<Vec<(VariableId, VariableId)>> {
        let sources: HashMap<String, VariableId> = earlier.written_arrays().collect();
        let mut pairs = Vec::new();
        let mut fresh = Vec::new();
        for (name, id) in self.saved_variables().into_iter().filter(|(_, id)| self.is_array(*id)) {
            match sources.get(&name) {
                Some(&source) => {
                    self.check_fit(id, earlier, source).map_err(|cause| misfit(format!("`{name}` {cause}")))?;
                    pairs.push((id, source));
                }
                None => fresh.push(id),
            }
        }
        // An array that starts afresh would lack the particles that the others of its entity have gained.
        let variables = &self.state.names.variables;
        let is_data = |id: VariableId| matches!(variables[id].role, Role::Data);
        let known = earlier.saved_variables();
        fresh.retain(|&id| is_data(id) && !known.contains_key(&self.state.names.full_name(id)));
        let resized =
            pairs.iter().filter(|&&(id, source)| is_data(id) && self.shape_now(id) != earlier.shape_now(source));
        for &(id, _) in resized {
            let is_alike = |other: VariableId| {
                variables[other].entity == variables[id].entity && self.shape_now(other) == self.shape_now(id)
            };
            if let Some(&other) = fresh.iter().find(|&&other| is_alike(other)) {
                let [new, old] = [other, id].map(|id| self.state.names.full_name(id));
                return Err(misfit(format!("`{new}` is new, and `{old}` has been resized since the setup")));
            }
        }
        Ok(pairs)
    }

    /// Like `fitting_arrays`, for parameters. One whose type has changed starts afresh.
    fn fitting_parameters(&self, earlier: &Simulation, edited: &[&str]) -> Vec<(VariableId, VariableId)> {
        let names = self.parameters().map(|(name, _)| name).filter(|name| !edited.contains(name));
        let pairs = names.filter_map(|name| self.state.names.parameter(name).zip(earlier.state.names.parameter(name)));
        let is_alike = |own: &Buffer, other: &Buffer| own.ty() == other.ty() && own.shape() == other.shape();
        pairs
            .filter(|&(id, source)| earlier.is_written(source) && is_alike(self.buffer(id), earlier.buffer(source)))
            .collect()
    }

    /// Checks that an array can take the value of `source`. The error says why not.
    fn check_fit(&self, id: VariableId, earlier: &Simulation, source: VariableId) -> Result<(), String> {
        let own = self.buffer(id);
        let other = earlier.buffer(source);
        let start = self.shape_at_start(id);
        let earlier_start = earlier.shape_at_start(source);
        let can_resize = self.varying.as_ref().is_some_and(|it| it.contains(&id)) || self.is_resizable_part(id);
        let is_split_alike = match (own.slab(), other.slab()) {
            (Some(own), Some(other)) => own.is_split_like(other) && own.held_shape() == other.held_shape(),
            (own, other) => own.is_none() && other.is_none(),
        };
        if own.ty() != other.ty() && own.ty().to_string() == other.ty().to_string() {
            Err(format!("holds `{}`, whose definition has changed", own.ty()))
        } else if own.ty() != other.ty() {
            Err(format!("now holds `{}`, not `{}`", own.ty(), other.ty()))
        } else if start != earlier_start {
            Err(format!("now starts with the shape {start:?}, not {earlier_start:?}"))
        } else if own.whole_shape() != other.whole_shape() && !can_resize {
            Err(format!("has come to the shape {:?}, and is now fixed at {start:?}", other.whole_shape()))
        } else if !is_split_alike {
            Err("is now split between the shards in another way".into())
        } else {
            Ok(())
        }
    }

    /// The arrays that have been written since the setup, by name. A matrix's pattern counts as written if its values
    /// are.
    fn written_arrays(&self) -> impl Iterator<Item = (String, VariableId)> {
        let parts = self.sparse_components().flat_map(|matrix| matrix.variables().map(|part| (part, matrix.values)));
        let values_of: HashMap<VariableId, VariableId> = parts.collect();
        let is_written = move |id: &VariableId| self.is_written(*values_of.get(id).unwrap_or(id));
        self.saved_variables().into_iter().filter(move |(_, id)| self.is_array(*id) && is_written(id))
    }

    /// Whether it has been written or added since the setup. Before the setup, nothing has.
    fn is_written(&self, id: VariableId) -> bool {
        self.state.is_set_up
            && self.starts.get(id).is_none_or(|it| it.last_change != self.state.storage.last_change(id))
    }

    fn is_array(&self, id: VariableId) -> bool {
        self.state.names.variables[id].entity.is_some()
    }

    fn buffer(&self, id: VariableId) -> &Buffer {
        &self.state.storage.get(id).0
    }

    fn shape_now(&self, id: VariableId) -> &[usize] {
        self.buffer(id).whole_shape()
    }

    fn shape_at_start(&self, id: VariableId) -> &[usize] {
        self.starts.get(id).map_or(self.shape_now(id), |start| &start.shape)
    }
}

fn misfit(cause: String) -> Error {
    Error::invalid(Diagnostic::error(format!("the state cannot be kept: {cause}")).help("run from the start"))
}
