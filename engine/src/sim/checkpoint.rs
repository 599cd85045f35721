//! Saving a simulation's state, and restoring it.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::Arc;

use weft_kernels::{Scalar, Type};

use super::Simulation;
use super::saved::{Checkpoint, STEP_KEY, metadata};
use crate::array::Buffer;
use crate::error::{Error, Result};
use crate::expr::{InitialKey, STEP};
use crate::io::{Destination, save_checkpoint};
use crate::program::VariableId;

/// The prefixes of tensor names that are not `entity.array`.
const PARAMETER: &str = "parameter:";
const INITIAL: &str = "initial:";

/// A value of `initial(..)` that a checkpoint holds.
pub(super) struct SavedInitial {
    pub key: InitialKey,
    pub name: String,
    pub ty: Type,
    pub shape: Vec<usize>,
}

impl Simulation {
    /// Saves the arrays, the parameters, the values of `initial(..)` and the step count, as a safetensors file. The
    /// setup runs first if necessary. The file is replaced atomically, so `path` always holds either the old checkpoint
    /// or the new.
    pub fn save_checkpoint(&mut self, path: impl AsRef<Path>) -> Result<()> {
        self.save_checkpoint_with_notes(path, &[])
    }

    /// Like `save_checkpoint`, but also saves notes of your own, which [`Checkpoint::note`] returns by key.
    pub fn save_checkpoint_with_notes(&mut self, path: impl AsRef<Path>, notes: &[(&str, &str)]) -> Result<()> {
        self.save_in(Destination::File(path.as_ref()), notes)
    }

    /// Returns the checkpoint as bytes instead of writing a file, for [`Checkpoint::from_bytes`]. With several shards,
    /// each gets all the bytes.
    pub fn checkpoint_to_bytes(&mut self, notes: &[(&str, &str)]) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.save_in(Destination::Memory(&mut bytes), notes)?;
        Ok(bytes)
    }

    fn save_in(&mut self, destination: Destination, notes: &[(&str, &str)]) -> Result<()> {
        let mut notes = metadata(notes)?;
        self.setup()?;
        let state = &self.state;
        let variables = self.saved_variables().into_iter().map(|(name, id)| (name, &state.storage.get(id).0));
        let initials = self.saved_initials().into_iter().map(|(name, key)| (name, &*state.initials[key]));
        let tensors: Vec<_> = variables.chain(initials).collect();
        state.devices.settle(tensors.iter().try_for_each(|(_, array)| array.fetch()))?;
        notes.push((STEP_KEY, self.steps().to_string()));
        save_checkpoint(destination, &tensors, &notes, self.device().communicator())
    }

    /// Restores the state from a checkpoint, instead of running the setup. The simulation must have arrays of the same
    /// names, types and shapes, except for lengths that its operations change. If it does not, it is left unchanged.
    pub fn resume(&mut self, path: impl AsRef<Path>) -> Result<()> {
        self.restore(&Checkpoint::open(path, self.device())?)
    }

    /// Like `resume`, but from a checkpoint that is already open. A parameter whose type has changed keeps its current
    /// value.
    pub fn restore(&mut self, checkpoint: &Checkpoint) -> Result<()> {
        self.refuse_after_fault()?;
        let (steps, _) = checkpoint.progress(1)?[0];
        let variables = self.variables_in(checkpoint)?;
        let mut initials = HashMap::new();
        for SavedInitial { key, name, ty, shape } in self.initials_in(checkpoint)? {
            let slab = self.slab_of_initial(&key).filter(|slab| slab.shape == shape);
            initials.insert(key, Arc::new(checkpoint.read(&name, 0, &ty, slab)?));
        }
        for (name, id) in variables {
            // Free each old array before reading its replacement, so that memory holds only one copy.
            let array = &mut self.state.storage.get_mut(id).0;
            let ty = array.ty().clone();
            let slab = array.slab().cloned();
            *array = Buffer::zeros_in(ty.clone(), array.whole_shape(), slab.clone())?;
            *array = checkpoint.read(&name, 0, &ty, slab).inspect_err(|error| self.fault = Some(error.clone()))?;
        }
        Scalar::I64.write(steps, self.state.storage.get_mut(STEP).0.bytes_mut());
        self.state.initials = initials;
        self.state.is_set_up = true;
        self.record_starts();
        self.forget_plans();
        self.compile()
    }

    /// The variables that a checkpoint holds, by tensor name. Grids and meshes are rebuilt from these.
    pub(super) fn saved_variables(&self) -> BTreeMap<String, VariableId> {
        let names = &self.state.names;
        let arrays = self.arrays().filter_map(|(entity, name, _)| {
            Some((format!("{entity}.{name}"), names.array(names.entity(entity)?, name)?))
        });
        let parameters =
            self.parameters().filter_map(|(name, _)| Some((format!("{PARAMETER}{name}"), names.parameter(name)?)));
        let matrices =
            self.sparse_components().flat_map(|matrix| matrix.variables()).map(|id| (names.full_name(id), id));
        arrays.chain(matrices).chain(parameters).collect()
    }

    /// The values of `initial(..)` that a checkpoint holds, by tensor name.
    pub(super) fn saved_initials(&self) -> BTreeMap<String, &InitialKey> {
        let name_of = |(text, entity): &InitialKey| {
            format!("{INITIAL}{}:{text}", entity.map_or("", |entity| &self.state.names.entities[entity]))
        };
        self.state.initials.keys().map(|key| (name_of(key), key)).collect()
    }

    /// The variables that take their values from the checkpoint. It is an error if an array does not match its saved
    /// version.
    pub(super) fn variables_in(&mut self, checkpoint: &Checkpoint) -> Result<Vec<(String, VariableId)>> {
        self.find_varying();
        let mut variables = Vec::new();
        for (name, id) in self.saved_variables() {
            if self.takes_value(checkpoint, &name, id, 0)? {
                variables.push((name, id));
            }
        }
        Ok(variables)
    }

    /// Whether a variable takes one copy's saved value.
    pub(super) fn takes_value(&self, checkpoint: &Checkpoint, name: &str, id: VariableId, copy: usize) -> Result<bool> {
        let present = &self.state.storage.get(id).0;
        let ty = present.ty();
        let shape = present.whole_shape();
        let can_resize =
            self.varying.as_ref().is_some_and(|varying| varying.contains(&id)) || self.is_resizable_part(id);
        let cause = match (name.strip_prefix(PARAMETER), checkpoint.describe(name, copy)) {
            (Some(parameter), _) if checkpoint.skips_parameter(parameter) => return Ok(false),
            (Some(_), None) => return Ok(false),
            (Some(_), Some(saved)) if !saved.has_type(ty) || saved.shape != shape => return Ok(false),
            (None, None) => format!("it has no array `{name}`"),
            (None, Some(saved)) if !saved.has_type(ty) && saved.element == ty.to_string() => {
                format!("the fields of `{ty}` in `{name}` have changed")
            }
            (None, Some(saved)) if !saved.has_type(ty) => format!("its `{name}` holds `{}`, not `{ty}`", saved.element),
            (None, Some(saved)) if saved.shape != shape && !(can_resize && saved.shape.len() == shape.len()) => {
                format!("its `{name}` has the shape {:?}, not {shape:?}", saved.shape)
            }
            _ => return checkpoint.check_size(name, copy, ty).map(|()| true),
        };
        Err(mismatch(checkpoint, cause))
    }

    /// The checkpoint's values of `initial(..)`. An array that only the checkpoint has is an error.
    pub(super) fn initials_in(&self, checkpoint: &Checkpoint) -> Result<Vec<SavedInitial>> {
        let variables = self.saved_variables();
        let mut initials = Vec::new();
        for name in checkpoint.names().filter(|name| !variables.contains_key(*name) && !name.starts_with(PARAMETER)) {
            let Some((entity, text)) = name.strip_prefix(INITIAL).and_then(|rest| rest.split_once(':')) else {
                return Err(mismatch(checkpoint, format!("it has an array `{name}`, which is not here")));
            };
            // A value whose type no longer exists cannot be in use any more.
            if let Some(saved) = checkpoint.describe(name, 0)
                && let Ok(element) = self.kernels().element_type(&saved.element)
                && saved.has_type(&element.0)
            {
                let key = (text.to_string(), self.state.names.entity(entity));
                initials.push(SavedInitial { key, name: name.clone(), ty: element.0, shape: saved.shape });
            }
        }
        Ok(initials)
    }
}

fn mismatch(checkpoint: &Checkpoint, cause: String) -> Error {
    let help = "the arrays must match those that were saved; undo that edit, or start afresh";
    checkpoint.refusal(cause).map(|error| error.help(help))
}
