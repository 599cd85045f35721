//! Saving a simulation's state, and taking it up again.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use weft_kernels::{Diagnostic, Scalar};

use super::Simulation;
use crate::array::Buffer;
use crate::error::{Error, Result};
use crate::expr::{STEP, VariableId};
use crate::io::{Checkpoint, save_checkpoint};

/// The starts of the tensors' names that are not `entity.array`.
const PARAMETER: &str = "parameter:";
const INITIAL: &str = "initial:";

impl Simulation {
    /// Saves the arrays, the parameters, the values of `initial(..)` and the step count, as a safetensors file. The setup
    /// runs first if it has not yet. Whatever happens meanwhile, `path` holds either the old checkpoint or the new.
    pub fn save_checkpoint(&mut self, path: impl AsRef<Path>) -> Result<()> {
        self.save_with_notes(path.as_ref(), Vec::new())
    }

    /// Takes up the state in a checkpoint, in place of the setup. The simulation must have arrays of the same names, types
    /// and shapes, apart from lengths that its operations change; if not, it is left as it was.
    pub fn resume(&mut self, path: impl AsRef<Path>) -> Result<()> {
        self.restore(&Checkpoint::load(path.as_ref(), self.device().rank())?, &|_| true)
    }

    /// Notes are further entries of the metadata, in JSON.
    pub(crate) fn save_with_notes(&mut self, path: &Path, mut notes: Vec<(&str, String)>) -> Result<()> {
        self.setup()?;
        let state = &self.state;
        let mut tensors: Vec<_> = self.saved().into_iter().map(|(name, id)| (name, &state.storage.get(id).0)).collect();
        let mut initials: Vec<_> = (state.initials.iter())
            .map(|((text, entity), value)| {
                (format!("{INITIAL}{}:{text}", entity.map_or("", |entity| &state.names.entities[entity])), &**value)
            })
            .collect();
        initials.sort_by(|a, b| a.0.cmp(&b.0));
        tensors.extend(initials);
        state.devices.settle(tensors.iter().try_for_each(|(_, array)| array.fetch()))?;
        notes.push(("step", self.steps().to_string()));
        save_checkpoint(path, &tensors, &notes, self.device().rank())
    }

    /// A parameter is restored only if `is_wanted`, and if it still has its type.
    pub(crate) fn restore(&mut self, checkpoint: &Checkpoint, is_wanted: &dyn Fn(&str) -> bool) -> Result<()> {
        self.refuse_after_fault()?;
        let mismatch = |cause: String| {
            let error = Diagnostic::error(format!("cannot resume from `{}`: {cause}", checkpoint.path.display()));
            Error::invalid(error.help("the arrays must match those that were saved; undo that edit, or start afresh"))
        };
        let step = checkpoint.note::<i64>("step")?.filter(|&step| step >= 0);
        let step = step.ok_or_else(|| mismatch("it has no step count".into()))?;
        self.find_varying();
        let (saved, mut values) = (self.saved(), Vec::new());
        for (name, &id) in &saved {
            let present = &self.state.storage.get(id).0;
            let (ty, shape) = (present.ty(), present.whole_shape());
            let can_resize = self.varying.as_ref().is_some_and(|varying| varying.contains(&id));
            match (name.strip_prefix(PARAMETER), checkpoint.tensors.get(name)) {
                (Some(name), Some(it)) if is_wanted(name) && it.has_type(ty) && it.shape == shape => {}
                (Some(_), _) => continue,
                (None, None) => return Err(mismatch(format!("it has no array `{name}`"))),
                (None, Some(it)) if !it.has_type(ty) && it.element == ty.to_string() => {
                    return Err(mismatch(format!("the fields of `{ty}` in `{name}` have changed")));
                }
                (None, Some(it)) if !it.has_type(ty) => {
                    return Err(mismatch(format!("its `{name}` holds `{}`, not `{ty}`", it.element)));
                }
                (None, Some(it)) if it.shape != shape && !(can_resize && it.shape.len() == shape.len()) => {
                    return Err(mismatch(format!("its `{name}` has the shape {:?}, not {shape:?}", it.shape)));
                }
                _ => {}
            }
            checkpoint.check_size(name, ty)?;
            values.push((id, name));
        }
        let mut initials = std::collections::HashMap::new();
        for (name, description) in checkpoint.tensors.iter().filter(|(name, _)| !saved.contains_key(*name)) {
            if let Some((entity, text)) = name.strip_prefix(INITIAL).and_then(|rest| rest.split_once(':')) {
                // One whose type has gone cannot be in use any more.
                let element = self.kernels().element_type(&description.element).ok();
                if let Some(element) = element.filter(|element| description.has_type(&element.0)) {
                    let key = (text.to_string(), self.state.names.entity(entity));
                    let slab = self.slab_of_initial(&key).filter(|slab| slab.shape == description.shape);
                    initials.insert(key, Arc::new(checkpoint.array(name, &element.0, slab)?));
                }
            } else if !name.starts_with(PARAMETER) {
                return Err(mismatch(format!("it has an array `{name}`, which is not here")));
            }
        }
        for (id, name) in values {
            // Each array goes before the next is read, so that memory holds one copy.
            let array = &mut self.state.storage.get_mut(id).0;
            let (ty, slab) = (array.ty().clone(), array.slab().cloned());
            *array = Buffer::zeros_in(ty.clone(), array.whole_shape(), slab.clone())?;
            *array = checkpoint.array(name, &ty, slab).inspect_err(|error| self.fault = Some(error.clone()))?;
        }
        Scalar::I64.write(step as u64, self.state.storage.get_mut(STEP).0.bytes_mut());
        (self.state.initials, self.state.is_set_up) = (initials, true);
        self.forget_plans();
        self.compile()
    }

    /// Each parameter's name and value.
    pub(crate) fn parameters(&self) -> impl Iterator<Item = (&str, &Buffer)> {
        let all = self.state.names.variables.iter().enumerate();
        let parameters = all.filter(|(id, variable)| *id != STEP && variable.entity.is_none());
        parameters.map(|(id, variable)| (variable.name.as_str(), &self.state.storage.get(id).0))
    }

    /// The variables that a checkpoint holds, by their tensors' names. Grids and meshes are built again from these.
    fn saved(&self) -> BTreeMap<String, VariableId> {
        let names = &self.state.names;
        let arrays = self.arrays().filter_map(|(entity, name, _)| {
            Some((format!("{entity}.{name}"), names.array(names.entity(entity)?, name)?))
        });
        let parameters =
            self.parameters().filter_map(|(name, _)| Some((format!("{PARAMETER}{name}"), names.parameter(name)?)));
        arrays.chain(parameters).collect()
    }
}
