//! Saving the copies of a batch in one checkpoint, and restoring them.

use std::path::Path;

use weft_kernels::Type;

use super::batch::Batch;
use super::checkpoint::SavedInitial;
use super::saved::{BATCH_KEY, Checkpoint, Layout, Stored, metadata, name_in_copy};
use crate::array::{Buffer, element_count};
use crate::batch::Column;
use crate::error::Result;
use crate::io::{Destination, save_checkpoint};

impl Batch {
    /// Saves every copy in one file, as [`Simulation::save_checkpoint`](crate::Simulation::save_checkpoint) does for
    /// one. What the copies share is saved once.
    pub fn save_checkpoint(&mut self, path: impl AsRef<Path>) -> Result<()> {
        self.save_checkpoint_with_notes(path, &[])
    }

    /// Like `save_checkpoint`, but also saves notes of your own, which [`Checkpoint::note`] returns by key.
    pub fn save_checkpoint_with_notes(&mut self, path: impl AsRef<Path>, notes: &[(&str, &str)]) -> Result<()> {
        self.save_in(Destination::File(path.as_ref()), notes)
    }

    /// Returns the checkpoint as bytes instead of writing a file, for [`Checkpoint::from_bytes`].
    pub fn checkpoint_to_bytes(&mut self, notes: &[(&str, &str)]) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.save_in(Destination::Memory(&mut bytes), notes)?;
        Ok(bytes)
    }

    fn save_in(&mut self, destination: Destination, notes: &[(&str, &str)]) -> Result<()> {
        let mut notes = metadata(notes)?;
        self.setup()?;
        let copies = &self.copies;
        let model = &copies.model;
        let mut layout = Layout::default();
        layout.copies.extend(self.steps().into_iter().zip(self.stopped()));
        let mut tensors = Vec::new();
        let mut add = |name: String, column: &Column| {
            let (stored, parts) = model.state.devices.settle(tensors_of(&name, column, copies.count()))?;
            tensors.extend(parts);
            layout.values.insert(name, stored);
            Ok::<_, crate::Error>(())
        };
        for (name, id) in model.saved_variables() {
            add(name, copies.column(id))?;
        }
        for (name, key) in model.saved_initials() {
            match copies.column_of_initial(key) {
                Some(column) => add(name, column)?,
                // It was recorded before the batch was made.
                None => add(name, &Column::Shared(model.state.initials[key].try_clone()?))?,
            }
        }
        notes.push((BATCH_KEY, serde_json::json!(layout).to_string()));
        let tensors: Vec<_> = tensors.iter().map(|(name, tensor)| (name.clone(), tensor)).collect();
        save_checkpoint(destination, &tensors, &notes, None)
    }

    /// Restores every copy from a checkpoint with the same number of copies, instead of running the setup. The arrays
    /// must match as for [`Simulation::resume`](crate::Simulation::resume); if they do not, the batch is unchanged. A
    /// copy that had stopped stays stopped.
    pub fn resume(&mut self, path: impl AsRef<Path>) -> Result<()> {
        self.restore(&Checkpoint::open(path, self.copies.model.device())?)
    }

    /// Like `resume`, but from a checkpoint that is already open.
    pub fn restore(&mut self, checkpoint: &Checkpoint) -> Result<()> {
        let count = self.copies.count();
        let model = &mut self.copies.model;
        model.refuse_after_fault()?;
        let progress = checkpoint.progress(count)?;
        let mut running = progress.iter().filter(|(_, has_stopped)| !has_stopped).map(|(steps, _)| steps);
        if running.next().is_some_and(|first| running.any(|steps| steps != first)) {
            return Err(checkpoint.refusal("its copies that are still running differ in their step counts".into()));
        }
        let mut variables = Vec::new();
        for (name, id) in model.variables_in(checkpoint)? {
            // Values that are stored in separate tensors may differ in shape.
            for copy in (1..count).take_while(|_| checkpoint.stored(&name) == Some(Stored::Separate)) {
                if !model.takes_value(checkpoint, &name, id, copy)? {
                    return Err(checkpoint.refusal(format!("its copies differ in the type of `{name}`")));
                }
            }
            variables.push((id, read_column(checkpoint, &name, model.state.storage.get(id).0.ty())?));
        }
        let mut initials = Vec::new();
        for SavedInitial { key, name, ty, shape } in model.initials_in(checkpoint)? {
            let column = read_column(checkpoint, &name, &ty)?;
            if matches!(&column, Column::Separate(values) if values.iter().any(|value| value.shape() != shape)) {
                return Err(checkpoint.refusal(format!("its copies differ in the shape of `{name}`")));
            }
            initials.push((key, column));
        }
        self.copies.restore(variables, initials, progress)
    }
}

/// The tensors that store one variable's value in every copy.
fn tensors_of(name: &str, column: &Column, count: usize) -> Result<(Stored, Vec<(String, Buffer)>)> {
    if column.is_shared() {
        return Ok((Stored::Shared, vec![(name.to_string(), column.of(0)?)]));
    }
    let values = (0..count).map(|copy| column.of(copy)).collect::<Result<Vec<_>>>()?;
    let ty = values[0].ty().clone();
    let stack_shape = [&[count], values[0].shape()].concat();
    let has_one_shape = values.iter().all(|value| value.shape() == values[0].shape());
    // Strings vary in length, so one copy's could not be found in a stack without reading the others'.
    if ty == Type::String || !has_one_shape || element_count(&stack_shape).is_err() {
        let named = values.into_iter().enumerate().map(|(copy, value)| (name_in_copy(name, copy), value));
        return Ok((Stored::Separate, named.collect()));
    }
    let mut stack = Buffer::zeros(ty, &stack_shape)?;
    for (copy, value) in values.into_iter().enumerate() {
        stack.copy_run(copy * value.len(), &value, 0..value.len());
    }
    Ok((Stored::Stacked, vec![(name.to_string(), stack)]))
}

fn read_column(checkpoint: &Checkpoint, name: &str, ty: &Type) -> Result<Column> {
    let read = |copy| checkpoint.read(name, copy, ty, None);
    match checkpoint.stored(name) {
        Some(Stored::Shared) => read(0).map(Column::Shared),
        _ => (0..checkpoint.copies()).map(read).collect::<Result<_>>().map(Column::Separate),
    }
}
