//! The key `extends`: loading a scene's base files, and merging their keys.

use std::collections::HashMap;
use std::path::PathBuf;

use weft_kernels::Diagnostic;

use super::document::{Document, Node, SceneFile, Table, locate};
use crate::error::{Error, Result};

/// The maximum length of a chain of `extends`.
const MAX_BASES: usize = 32;

/// A scene's file and those that it extends, the deepest base first.
pub(super) fn with_bases(scene: SceneFile) -> Result<Vec<SceneFile>> {
    let mut seen = vec![scene.identity()];
    let mut files = vec![scene];
    while let Some(base) = read_base(&files, &seen)? {
        seen.push(base.identity());
        files.push(base);
    }
    files.reverse();
    Ok(files)
}

/// Reads the file that the last of `files` extends. `seen` holds their canonical paths, to detect a cycle.
fn read_base(files: &[SceneFile], seen: &[PathBuf]) -> Result<Option<SceneFile>> {
    let Some(file) = files.last() else { return Ok(None) };
    let document = Document::parse(file)?;
    let root = document.root();
    // A later format may change the meaning of any key, so the format number is checked first.
    if let Some(format) = root.get("format").filter(|format| format.count().ok() != Some(1)) {
        return Err(format.error(format!("unknown format {}", format.written()), "this version reads `format = 1`"));
    }
    let Some(extends) = root.get("extends") else { return Ok(None) };
    if files.len() > MAX_BASES {
        let message = format!("a chain of `extends` is past the limit of {MAX_BASES} bases");
        return Err(extends.error(message, "merge some of them into one file"));
    }
    let base = SceneFile::read(extends.path()?).map_err(|error| locate(error, &extends.location()))?;
    let identity = base.identity();
    if let Some(start) = seen.iter().position(|known| *known == identity) {
        let names: Vec<String> = files[start..].iter().map(|file| file.path.display().to_string()).collect();
        let message = format!("`{0}` extends itself, in the cycle {1} -> {0}", names[0], names.join(" -> "));
        let error = Diagnostic::error(message).at(extends.location().location());
        return Err(Error::invalid(error.help("move what they share into a file that extends none of them")));
    }
    Ok(Some(base))
}

/// An entity, with its components from all the files.
pub(super) struct Entity<'a> {
    /// Where it is first named.
    pub node: Node<'a>,
    pub components: Vec<Node<'a>>,
}

/// The top-level tables of a scene's files, the deepest base first.
pub(super) struct Chain<'a>(pub Vec<Table<'a>>);

impl<'a> Chain<'a> {
    /// Reads a key's value from the last file that has it. The values that it overrides must be valid too.
    pub fn setting<T>(&self, key: &str, read: impl Fn(&Node<'a>) -> Result<T>) -> Result<Option<T>> {
        self.values(key).try_fold(None, |_, node| read(node).map(Some))
    }

    /// Reads each table of every file's `[[key]]`, in order.
    pub fn list<T>(&self, key: &str, read: impl FnMut(&Node<'a>) -> Result<T>) -> Result<Vec<T>> {
        let lists = self.values(key).map(Node::tables).collect::<Result<Vec<_>>>()?;
        lists.iter().flatten().map(read).collect()
    }

    /// The entries of every file's `[key]`.
    pub fn named(&self, key: &str) -> Result<Vec<Node<'a>>> {
        merge(self.values(key))
    }

    pub fn entities(&self) -> Result<Vec<Entity<'a>>> {
        let entity = |tables: Vec<Node<'a>>| Ok(Entity { components: merge(&tables)?, node: tables[0].clone() });
        group_by_name(self.values("entities"))?.into_iter().map(entity).collect()
    }

    fn values(&self, key: &str) -> impl Iterator<Item = &Node<'a>> {
        self.0.iter().filter_map(move |table| table.get(key))
    }
}

/// Merges the entries of several tables. A later entry replaces an earlier one of the same name.
fn merge<'a: 'b, 'b>(tables: impl IntoIterator<Item = &'b Node<'a>>) -> Result<Vec<Node<'a>>> {
    Ok(group_by_name(tables)?.into_iter().filter_map(|mut group| group.pop()).collect())
}

/// Groups the entries of several tables by name, in the order in which the names first appear.
fn group_by_name<'a: 'b, 'b>(tables: impl IntoIterator<Item = &'b Node<'a>>) -> Result<Vec<Vec<Node<'a>>>> {
    let mut positions = HashMap::new();
    let mut groups: Vec<Vec<Node<'a>>> = Vec::new();
    for table in tables {
        for entry in table.entries()? {
            let position = *positions.entry(entry.key).or_insert(groups.len());
            if position == groups.len() {
                groups.push(Vec::new());
            }
            groups[position].push(entry);
        }
    }
    Ok(groups)
}
