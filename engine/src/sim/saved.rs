//! `Checkpoint`: the saved state of a simulation, or of the copies of a batch.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use weft_kernels::{Diagnostic, Type};

use crate::array::{Buffer, Slab, invalid};
use crate::device::Device;
use crate::error::{Error, Result};
use crate::io::{CheckpointFile, Description, IN_MEMORY};

/// The keys of the metadata that hold a simulation's step count, and a batch's [`Layout`].
pub(super) const STEP_KEY: &str = "step";
pub(super) const BATCH_KEY: &str = "batch";
const OWN_KEYS: [&str; 5] = [STEP_KEY, BATCH_KEY, "format", "format_version", "tensors"];

/// A checkpoint, in a file or in memory, that has been opened and found intact. Its arrays are read only when they are
/// restored, by [`Simulation::restore`](crate::Simulation::restore) or [`Batch::restore`](crate::Batch::restore).
/// Cloning is cheap.
///
/// ```
/// use weft::{Checkpoint, Device, Kernels, Simulation};
///
/// let folder = tempfile::tempdir()?;
/// let path = folder.path().join("run.safetensors");
/// let mut simulation = Simulation::new(&Device::cpu(), &Kernels::from_sources([])?);
/// simulation.set("dt", 0.5)?;
/// simulation.save_checkpoint_with_notes(&path, &[("author", "Ada")])?;
///
/// simulation.set("dt", 0.25)?;
/// let checkpoint = Checkpoint::open(&path, simulation.device())?;
/// assert_eq!(checkpoint.note("author"), Some("Ada"));
/// simulation.restore(&checkpoint)?;
/// assert_eq!(simulation.read::<f64>("dt")?, [0.5]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Checkpoint {
    file: Arc<CheckpointFile>,
    layout: Arc<Layout>,
    /// The range of the file's copies that are selected.
    selected: Range<usize>,
    skipped_parameters: Vec<String>,
}

/// The contents of a checkpoint file. A simulation's has one copy, and every value is `Shared`.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Layout {
    /// Each copy's step count, and whether it has stopped.
    pub copies: Vec<(u64, bool)>,
    pub values: BTreeMap<String, Stored>,
}

/// How the copies' values of one name are stored.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Stored {
    /// As one tensor, which all copies share.
    Shared,
    /// As one tensor, with a first axis for the copies.
    Stacked,
    /// As a tensor for each copy, named by [`name_in_copy`].
    #[serde(rename = "apart")]
    Separate,
}

/// No array has this name, since it has more than one `.`.
pub(super) fn name_in_copy(name: &str, copy: usize) -> String {
    format!("copy.{copy}.{name}")
}

/// The caller's notes, as entries of the metadata.
pub(super) fn metadata<'a>(notes: &[(&'a str, &str)]) -> Result<Vec<(&'a str, String)>> {
    match notes.iter().find(|(key, _)| OWN_KEYS.contains(key)) {
        Some((key, _)) => Err(invalid(format!("a note cannot have the key `{key}`, which the checkpoint itself uses"))),
        None => Ok(notes.iter().map(|(key, text)| (*key, text.to_string())).collect()),
    }
}

impl Checkpoint {
    /// Opens the file for a simulation on this device. It is an error if the file is damaged. With several shards, each
    /// must call this.
    pub fn open(path: impl AsRef<Path>, device: &Device) -> Result<Checkpoint> {
        Checkpoint::new(CheckpointFile::open(path.as_ref(), device.communicator())?)
    }

    /// Opens a checkpoint from the bytes of its file, or from those of
    /// [`Simulation::checkpoint_to_bytes`](crate::Simulation::checkpoint_to_bytes). It is an error if they are damaged.
    pub fn from_bytes(bytes: impl Into<Vec<u8>>) -> Result<Checkpoint> {
        Checkpoint::new(CheckpointFile::from_bytes(bytes.into())?)
    }

    fn new(file: CheckpointFile) -> Result<Checkpoint> {
        let layout = match file.note::<Layout>(BATCH_KEY)? {
            Some(layout) => layout,
            None => {
                let step = file.note::<u64>(STEP_KEY)?;
                let values = file.tensors.keys().map(|name| (name.clone(), Stored::Shared)).collect();
                Layout { copies: step.map(|step| (step, false)).into_iter().collect(), values }
            }
        };
        if layout.copies.iter().any(|(steps, _)| i64::try_from(*steps).is_err()) {
            return Err(file.damaged("a step count is too large"));
        }
        let selected = 0..layout.copies.len();
        Ok(Checkpoint { file: Arc::new(file), layout: Arc::new(layout), selected, skipped_parameters: Vec::new() })
    }

    /// The file that it was opened from, if there is one.
    pub fn path(&self) -> Option<&Path> {
        Some(self.file.path.as_path()).filter(|path| *path != Path::new(IN_MEMORY))
    }

    /// The text that was saved under this key.
    pub fn note(&self, key: &str) -> Option<&str> {
        self.file.text_of(key)
    }

    /// The number of copies that it holds, which is 1 for a simulation.
    pub fn copies(&self) -> usize {
        self.selected.len()
    }

    /// A checkpoint of only these copies. A single copy of a batch can be restored into a simulation.
    pub fn select(&self, copies: Range<usize>) -> Result<Checkpoint> {
        if copies.is_empty() || copies.end > self.copies() {
            return Err(self.refusal(format!("it has {} copies, and {copies:?} are wanted", self.copies())));
        }
        let first = self.selected.start;
        Ok(Checkpoint { selected: first + copies.start..first + copies.end, ..self.clone() })
    }

    /// Makes restoring leave this parameter unchanged.
    #[doc(hidden)]
    pub fn skip_parameter(&mut self, name: &str) {
        self.skipped_parameters.push(name.to_string());
    }

    pub(super) fn skips_parameter(&self, name: &str) -> bool {
        self.skipped_parameters.iter().any(|skipped| skipped == name)
    }

    /// Each copy's step count, and whether it has stopped. It is an error unless there are exactly `count` copies.
    pub(super) fn progress(&self, count: usize) -> Result<&[(u64, bool)]> {
        let in_words = |count| if count == 1 { "one run".to_string() } else { format!("a batch of {count} copies") };
        let cause = match self.copies() {
            saved if saved == count => return Ok(&self.layout.copies[self.selected.clone()]),
            0 => "it has no step count".to_string(),
            saved => format!("it holds {}, not {}", in_words(saved), in_words(count)),
        };
        Err(self.refusal(cause).map(|error| error.help("resume it as it was saved")))
    }

    /// The names of its values.
    pub(super) fn names(&self) -> impl Iterator<Item = &String> {
        self.layout.values.keys()
    }

    pub(super) fn stored(&self, name: &str) -> Option<Stored> {
        self.layout.values.get(name).copied()
    }

    /// The type and the shape of one copy's value.
    pub(super) fn describe(&self, name: &str, copy: usize) -> Option<Description> {
        let (tensor, layer) = self.locate(name, copy)?;
        let mut description = self.file.tensors.get(&tensor)?.clone();
        if layer.is_some() {
            description.shape = description.shape.get(1..)?.to_vec();
        }
        Some(description)
    }

    /// Rejects a value whose size in bytes does not match its description.
    pub(super) fn check_size(&self, name: &str, copy: usize, ty: &Type) -> Result<()> {
        self.file.check_size(&self.locate(name, copy).unwrap_or_default().0, ty)
    }

    /// Reads one copy's value, or one shard's part of it. `ty` must be the type in its description.
    pub(super) fn read(&self, name: &str, copy: usize, ty: &Type, slab: Option<Slab>) -> Result<Buffer> {
        match self.locate(name, copy).unwrap_or_default() {
            (tensor, Some(layer)) => self.file.layer(&tensor, layer, ty)?.into_slab(slab),
            (tensor, None) => self.file.array(&tensor, ty, slab),
        }
    }

    pub(super) fn refusal(&self, cause: String) -> Error {
        Error::invalid(Diagnostic::error(format!("cannot resume from `{}`: {cause}", self.file.path.display())))
    }

    /// The tensor that holds one copy's value, and the copy's index along its first axis if it is stacked.
    fn locate(&self, name: &str, copy: usize) -> Option<(String, Option<usize>)> {
        let copy = self.selected.start + copy;
        Some(match self.stored(name)? {
            Stored::Shared => (name.to_string(), None),
            Stored::Stacked => (name.to_string(), Some(copy)),
            Stored::Separate => (name_in_copy(name, copy), None),
        })
    }
}
