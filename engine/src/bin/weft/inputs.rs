//! The files that a scene is made from, and detecting when any of them is saved.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

/// How often the files are polled. Polling works on every file system, however an editor saves.
pub const POLL_TIME: Duration = Duration::from_millis(100);

/// Bounds the search for bases and modules, which may form a cycle.
const MAX_FILES: usize = 1000;

/// Each file's modification time and length, if it exists.
type Stamps = BTreeMap<PathBuf, Option<(SystemTime, u64)>>;

pub struct Inputs(Stamps);

impl Inputs {
    /// `loaded` is what `--load` names.
    pub fn of(scene: &Path, loaded: &[(String, PathBuf)]) -> Inputs {
        let mut stamps = stamps_of(scene);
        stamps.extend(loaded.iter().map(|(_, file)| (file.clone(), stamp(file))));
        Inputs(stamps)
    }

    /// Whether any file has changed since the last call.
    pub fn have_changed(&mut self) -> bool {
        let before = self.0.clone();
        self.0.iter_mut().for_each(|(path, seen)| *seen = stamp(path));
        before != self.0
    }

    /// Waits until the files stop changing, since a save may take several writes.
    pub fn wait_until_settled(&mut self, gives_up: impl Fn() -> bool) {
        while !gives_up() {
            std::thread::sleep(POLL_TIME);
            if !self.have_changed() {
                break;
            }
        }
    }
}

fn stamp(path: &Path) -> Option<(SystemTime, u64)> {
    let metadata = path.metadata().ok()?;
    Some((metadata.modified().ok()?, metadata.len()))
}

/// The scene, its bases and the files that they name, even if they have mistakes or are missing.
fn stamps_of(scene: &Path) -> Stamps {
    let mut stamps = Stamps::new();
    let mut pending = Vec::new();
    let mut next_scene = Some(scene.to_path_buf());
    while let Some(scene) = next_scene.take().filter(|_| stamps.len() < MAX_FILES) {
        if stamps.insert(scene.clone(), stamp(&scene)).is_none() {
            next_scene = push_inputs_of(&scene, &mut pending);
        }
    }
    while let Some(path) = pending.pop().filter(|_| stamps.len() < MAX_FILES) {
        let is_new = stamps.insert(path.clone(), stamp(&path)).is_none();
        if is_new && path.extension().is_some_and(|extension| extension == "rs") {
            pending.extend(modules(&std::fs::read_to_string(&path).unwrap_or_default(), &path));
        }
    }
    stamps
}

/// Appends the kernel and data files that one scene file names, and returns its base.
fn push_inputs_of(scene: &Path, files: &mut Vec<PathBuf>) -> Option<PathBuf> {
    let text = std::fs::read_to_string(scene).ok()?;
    let mut table: toml::Table = text.trim_start_matches('\u{feff}').parse().ok()?;
    let folder = scene.parent().unwrap_or(Path::new(""));
    table.remove("output");
    files.extend(modules(table.get("source").and_then(toml::Value::as_str).unwrap_or(""), scene));
    table.iter().for_each(|(key, value)| push_files(key, value, folder, files));
    Some(folder.join(table.get("extends")?.as_str()?))
}

fn push_files(key: &str, value: &toml::Value, folder: &Path, files: &mut Vec<PathBuf>) {
    match value {
        toml::Value::String(name) if ["file", "kernels", "font"].contains(&key) => files.push(folder.join(name)),
        toml::Value::Array(items) => items.iter().for_each(|item| push_files(key, item, folder, files)),
        toml::Value::Table(table) => table.iter().for_each(|(key, item)| push_files(key, item, folder, files)),
        _ => {}
    }
}

/// Every file that a `mod name;` in this text could mean.
fn modules(text: &str, file: &Path) -> Vec<PathBuf> {
    let words: Vec<&str> =
        text.split(|letter: char| !letter.is_alphanumeric() && letter != '_').filter(|word| !word.is_empty()).collect();
    let names = words.windows(2).filter(|pair| pair[0] == "mod").map(|pair| pair[1]);
    let folders = [file.with_file_name(""), file.with_extension("")];
    let places = names.flat_map(|name| folders.iter().map(move |folder| folder.join(name)));
    places.flat_map(|place| [place.with_extension("rs"), place.join("mod.rs")]).collect()
}
