//! A sweep's checkpoint: an index file, and beside it a folder of parts.
//!
//! A part is the checkpoint of one wave, or of a copy that runs alone, so a save writes only the copies that are
//! running. It is named `GENERATION-START-END.safetensors`, after the run that wrote it and its range of copies. Each
//! run of the sweep is a new generation, and replaces only its own parts. The index lists the valid generations, and a
//! copy is restored from the latest of them that saved it. The index is replaced only after a generation's first part
//! is on disk, so killing the process at any moment leaves a complete checkpoint.

use std::hash::{BuildHasher, RandomState};
use std::ops::Range;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use weft_kernels::Diagnostic;

use crate::device::Device;
use crate::error::{Error, Result};
use crate::io::{Destination, link_or_copy, prepare_file, save_checkpoint};
use crate::scene::notes::{Notes, SCENE_KEY, SWEEP_KEY, read_note};
use crate::sim::{Batch, Checkpoint};

/// The key of a list with the notes of each copy of a wave. The notes under `SCENE_KEY` are shared by all copies.
pub(super) const COPIES_KEY: &str = "copies";

/// Each batched parameter, with the text of its values.
pub(super) type Axes = Vec<(String, Vec<String>)>;

#[derive(Serialize, Deserialize)]
struct Index {
    axes: Axes,
    /// The oldest comes first.
    generations: Vec<String>,
    /// The scene's overrides: the parameters that were set and the arrays that were loaded.
    notes: Notes,
}

struct Part {
    generation: String,
    copies: Range<usize>,
}

impl Part {
    fn file_name(&self) -> String {
        format!("{}-{}-{}.safetensors", self.generation, self.copies.start, self.copies.end)
    }

    /// Every part in a folder, whether or not the index lists its generation.
    fn all_in(folder: &Path) -> Vec<Part> {
        let parse = |name: &str| {
            let [generation, start, end] = name.strip_suffix(".safetensors")?.split('-').collect::<Vec<_>>()[..] else {
                return None;
            };
            let part = Part { generation: generation.into(), copies: start.parse().ok()?..end.parse().ok()? };
            (generation.len() == 16 && u64::from_str_radix(generation, 16).is_ok() && part.file_name() == name)
                .then_some(part)
        };
        folder.read_dir().into_iter().flatten().flatten().filter_map(|file| parse(file.file_name().to_str()?)).collect()
    }
}

/// The folder of parts. If the index is a symbolic link, the folder is next to the link's target.
fn folder_of(index: &Path) -> PathBuf {
    let mut name = if index.is_symlink() { index.canonicalize().unwrap_or(index.into()) } else { index.into() };
    name.as_mut_os_string().push(".parts");
    name
}

/// A checkpoint to resume from.
pub(super) struct Saved {
    path: PathBuf,
    index: Index,
    /// The parts that hold the latest state of some copy.
    parts: Vec<Part>,
    /// For each copy, the index of its part.
    owners: Vec<Option<usize>>,
    /// The part that was read last. It is cached because several copies that run alone may restore from the same part.
    open: Option<OpenPart>,
}

struct OpenPart {
    position: usize,
    checkpoint: Checkpoint,
    notes: Vec<Notes>,
}

impl Saved {
    /// `device` must be unsharded.
    pub fn open(path: &Path, device: &Device) -> Result<Saved> {
        let Some(index) = read_note::<Index>(&Checkpoint::open(path, device)?, path, SWEEP_KEY)? else {
            return Err(refusal(path, "it holds one run, not a batch", "resume it without `--batch`"));
        };
        let count = index.axes.iter().fold(1_usize, |count, (_, values)| count.saturating_mul(values.len()));
        let mut owners = vec![None; count.min(Batch::MAX_COPIES)];
        let age = |part: &Part| index.generations.iter().rev().position(|generation| *generation == part.generation);
        let mut found = Part::all_in(&folder_of(path));
        found.retain(|part| age(part).is_some());
        found.sort_by_key(age);
        let mut parts = Vec::new();
        for part in found {
            let range = owners.get_mut(part.copies.clone()).unwrap_or_default();
            if range.contains(&None) {
                range.iter_mut().for_each(|owner| *owner = owner.or(Some(parts.len())));
                parts.push(part);
            }
        }
        if parts.is_empty() {
            let cause = format!("its copies are not in the folder `{}`", folder_of(path).display());
            return Err(refusal(path, &cause, "move or copy that folder together with the file"));
        }
        Ok(Saved { path: path.into(), index, parts, owners, open: None })
    }

    pub fn notes(&self) -> &Notes {
        &self.index.notes
    }

    /// Rejects a checkpoint of a sweep over other parameters or values.
    pub fn check_axes(&self, axes: &Axes) -> Result<()> {
        let names = |axes: &Axes| axes.iter().map(|(name, _)| format!("`{name}`")).collect::<Vec<_>>().join(" and ");
        let saved = &self.index.axes;
        let cause = match saved.iter().zip(axes).find(|(then, now)| then != now) {
            _ if names(saved) != names(axes) => format!("it is a batch over {}, not {}", names(saved), names(axes)),
            None => return Ok(()),
            Some(((name, then), (_, now))) => match then.iter().zip(now).find(|(then, now)| then != now) {
                Some((then, now)) => format!("its batch has `{name}` = {then} where this one has {now}"),
                None => format!("its batch has {} values of `{name}`, not {}", then.len(), now.len()),
            },
        };
        Err(refusal(&self.path, &cause, "give the `--batch` flags that it had, or start afresh"))
    }

    /// The longest prefix of `copies` that are all in the same part, or all in none.
    pub fn same_part(&self, copies: Range<usize>) -> Range<usize> {
        let owners = &self.owners[copies.clone()];
        copies.start..copies.start + owners.iter().take_while(|owner| **owner == owners[0]).count()
    }

    /// The state and the notes of copies that are in one part, or `None` if they were never saved.
    pub fn read(&mut self, copies: Range<usize>, device: &Device) -> Result<Option<(Checkpoint, Vec<Notes>)>> {
        let Some(position) = self.owners[copies.start] else { return Ok(None) };
        let open = match self.open.take().filter(|open| open.position == position) {
            Some(open) => open,
            None => self.open_part(position, device)?,
        };
        let OpenPart { checkpoint, notes, .. } = self.open.insert(open);
        let first = self.parts[position].copies.start;
        let within = copies.start - first..copies.end - first;
        Ok(Some((checkpoint.select(within.clone())?, notes[within].to_vec())))
    }

    fn open_part(&self, position: usize, device: &Device) -> Result<OpenPart> {
        let part = &self.parts[position];
        let path = folder_of(&self.path).join(part.file_name());
        let checkpoint = Checkpoint::open(&path, device)?;
        let shared: Notes = read_note(&checkpoint, &path, SCENE_KEY)?.unwrap_or_default();
        let notes: Vec<Notes> = match read_note::<Vec<Notes>>(&checkpoint, &path, COPIES_KEY)? {
            Some(each) => each.into_iter().map(|own| own.with_shared(&shared)).collect(),
            None => vec![shared],
        };
        if notes.len() != part.copies.len() {
            return Err(refusal(&path, "it holds other copies than its name says", "remove it, to run those again"));
        }
        Ok(OpenPart { position, checkpoint, notes })
    }
}

/// A checkpoint that is being written.
pub(super) struct Store {
    path: PathBuf,
    folder: PathBuf,
    generation: String,
    /// The index, until it has been written.
    pending: Option<Index>,
}

impl Store {
    /// Begins a generation, which continues from `saved` if there is one. Every shard must call this.
    pub fn begin(path: &Path, axes: &Axes, notes: Notes, saved: Option<&Saved>, device: &Device) -> Result<Store> {
        let generation = format!("{:016x}", device.largest_among_shards(RandomState::new().hash_one(()))?);
        let folder = folder_of(path);
        if device.shard_index() == 0 {
            prepare_file(path)?;
            prepare_file(&folder.join(&generation))?;
            remove_stale_parts(path, &device.unsharded());
            for (saved, part) in saved.iter().flat_map(|saved| saved.parts.iter().map(move |part| (saved, part))) {
                let target = folder.join(part.file_name());
                if !target.exists() {
                    link_or_copy(&folder_of(&saved.path).join(part.file_name()), &target)?;
                }
            }
        }
        // A barrier, so that no shard saves before the folder is ready.
        device.largest_among_shards(0)?;
        let mut generations = Vec::new();
        if let Some(Saved { index, parts, .. }) = saved {
            let is_in_use = |generation: &&String| parts.iter().any(|part| part.generation == **generation);
            generations.extend(index.generations.iter().filter(is_in_use).cloned());
        }
        generations.push(generation.clone());
        Ok(Store {
            path: path.into(),
            folder,
            generation,
            pending: Some(Index { axes: axes.clone(), generations, notes }),
        })
    }

    /// Saves a part. `write` is called with the path of the file for these copies.
    pub fn save(&mut self, copies: Range<usize>, write: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
        write(&self.folder.join(Part { generation: self.generation.clone(), copies }.file_name()))?;
        self.write_index()
    }

    /// Called on the first shard, once all shards have finished.
    pub fn end(mut self, device: &Device) -> Result<()> {
        // A generation that continues earlier ones is a valid checkpoint even if it has saved nothing itself.
        if self.pending.as_ref().is_some_and(|index| index.generations.len() > 1) {
            self.write_index()?;
        }
        remove_stale_parts(&self.path, device);
        Ok(())
    }

    /// Each shard writes the same bytes, so none waits for another.
    fn write_index(&mut self) -> Result<()> {
        let Some(index) = self.pending.take() else { return Ok(()) };
        save_checkpoint(Destination::File(&self.path), &[], &[(SWEEP_KEY, serde_json::json!(index).to_string())], None)
    }
}

/// Removes the parts that the index at `path` does not use. Failures are ignored, since a leftover part only takes up
/// space.
fn remove_stale_parts(path: &Path, device: &Device) {
    let Ok(saved) = Saved::open(path, device) else { return };
    let in_use: std::collections::HashSet<String> = saved.parts.iter().map(Part::file_name).collect();
    let folder = folder_of(path);
    for name in Part::all_in(&folder).iter().map(Part::file_name).filter(|name| !in_use.contains(name)) {
        let _ = std::fs::remove_file(folder.join(name));
    }
}

fn refusal(path: &Path, cause: &str, help: &str) -> Error {
    Error::invalid(Diagnostic::error(format!("cannot resume from `{}`: {cause}", path.display())).help(help))
}
