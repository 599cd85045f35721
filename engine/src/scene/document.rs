//! A TOML document in which every value has its source location, so that errors can quote the line.

use std::ops::Range;
use std::path::{Component, Path, PathBuf};

use toml::Spanned;
use toml::de::{DeTable, DeValue};
use weft_kernels::{Diagnostic, Location, nearest};

use crate::array::Literal;
use crate::error::{Error, Result};
use crate::expr::{Source, Text};
use crate::io::Files;

/// The text of a scene, and the path that the paths in it are relative to.
#[derive(Clone)]
pub(super) struct SceneFile {
    pub path: PathBuf,
    pub source: Source,
}

impl SceneFile {
    pub fn read(path: impl Into<PathBuf>) -> Result<SceneFile> {
        let path = path.into();
        Ok(SceneFile { source: Source::read(&path)?, path })
    }

    /// The canonical path, which is the same however the file was named.
    pub fn identity(&self) -> PathBuf {
        Files::current().identity(&self.path)
    }
}

pub(super) struct Document<'a> {
    source: &'a Source,
    folder: &'a Path,
    root: Spanned<DeValue<'a>>,
}

impl<'a> Document<'a> {
    pub fn parse(SceneFile { path, source }: &'a SceneFile) -> Result<Document<'a>> {
        let table = DeTable::parse(source.as_str()).map_err(|cause| {
            let location = Location::new(&source.0, cause.span().unwrap_or(0..0));
            Error::invalid(Diagnostic::error(format!("this is not valid TOML: {}", cause.message())).at(location))
        })?;
        if table.get_ref().is_empty() {
            let error = Diagnostic::error(format!("the scene `{}` is empty", source.0.path));
            return Err(Error::invalid(error.help("`weft new` writes one to start from")));
        }
        let folder = path.parent().unwrap_or(Path::new(""));
        Ok(Document { source, folder, root: Spanned::new(0..0, DeValue::Table(table.into_inner())) })
    }

    /// Parses a text as a single TOML value, or returns `None` if it is not one.
    pub fn parse_value(source: &'a Source) -> Option<Document<'a>> {
        let root = DeValue::parse(source.as_str()).ok().filter(|root| !root.get_ref().is_datetime())?;
        Some(Document { source, folder: Path::new(""), root })
    }

    pub fn root(&self) -> Node<'_> {
        Node { source: self.source, folder: self.folder, key: "the scene", key_range: 0..0, value: &self.root }
    }
}

/// A TOML value, with its key.
#[derive(Clone)]
pub(super) struct Node<'a> {
    source: &'a Source,
    folder: &'a Path,
    pub key: &'a str,
    key_range: Range<usize>,
    value: &'a Spanned<DeValue<'a>>,
}

impl<'a> Node<'a> {
    /// The key, with its source location.
    pub fn name(&self) -> Text {
        self.source.text(self.key, self.key_range.clone())
    }

    /// The value as it is written, quotes and all.
    pub fn written(&self) -> &'a str {
        self.source.as_str().get(self.value.span()).unwrap_or_default()
    }

    /// The first line of the value, for errors to point at.
    pub fn location(&self) -> Text {
        self.source.text(self.written().lines().next().unwrap_or_default(), self.value.span())
    }

    pub fn error(&self, message: impl Into<String>, help: impl Into<String>) -> Error {
        error_at(&self.location(), message, help)
    }

    pub fn expected(&self, what: &str) -> Error {
        let message = format!("`{}` must be {what}, not {}", self.key, self.kind());
        Error::invalid(Diagnostic::error(message).at(self.location().location()))
    }

    fn kind(&self) -> String {
        match self.value.get_ref() {
            DeValue::Array(_) => "a list".to_string(),
            DeValue::Table(_) => "a table".to_string(),
            DeValue::String(_) => "a string".to_string(),
            _ => format!("`{}`", self.written()),
        }
    }

    pub fn as_str(&self) -> Option<&'a str> {
        self.value.get_ref().as_str()
    }

    pub fn is_table(&self) -> bool {
        self.value.get_ref().is_table()
    }

    pub fn text(&self) -> Result<Text> {
        Ok(self.source.text(self.as_str().ok_or_else(|| self.expected("a string"))?, self.value.span()))
    }

    /// The string as a path, relative to the file that holds it.
    pub fn path(&self) -> Result<PathBuf> {
        Ok(self.beside(self.text()?.as_str()))
    }

    /// Resolves a path relative to the file that contains this value. Kernel modules are identified by their paths, so
    /// `.` and `..` are removed wherever the result still names the same file.
    pub fn beside(&self, name: &str) -> PathBuf {
        let files = Files::current();
        let mut path = self.folder.to_path_buf();
        for component in Path::new(name).components() {
            match component {
                Component::CurDir => {}
                Component::ParentDir if files.is_plain_folder(&path) => _ = path.pop(),
                _ => path.push(component),
            }
        }
        path
    }

    /// One string, or a list of them.
    pub fn texts(&self) -> Result<Vec<Text>> {
        match self.as_list() {
            Some(items) => items.iter().map(Node::text).collect(),
            None => Ok(vec![self.text().map_err(|_| self.expected("a string or a list of strings"))?]),
        }
    }

    pub fn bool(&self) -> Result<bool> {
        self.value.get_ref().as_bool().ok_or_else(|| self.expected("`true` or `false`"))
    }

    pub fn count(&self) -> Result<u64> {
        let count = if let Ok(Literal::Integer(count)) = self.literal() { u64::try_from(count).ok() } else { None };
        count.ok_or_else(|| self.expected("a whole number, 0 or more"))
    }

    pub fn as_list(&self) -> Option<Vec<Node<'a>>> {
        Some(self.value.get_ref().as_array()?.iter().map(|value| Node { value, ..self.clone() }).collect())
    }

    /// The tables of `[[key]]`, or of a list.
    pub fn tables(&self) -> Result<Vec<Node<'a>>> {
        let help = format!("write each as `[[{0}]]`, or all as `{0} = [{{ .. }}, {{ .. }}]`", self.key);
        self.as_list().ok_or_else(|| self.expected("a list of tables").map(|error| error.help(help)))
    }

    /// A table's values, in the order written.
    pub fn entries(&self) -> Result<Vec<Node<'a>>> {
        let table = self.value.get_ref().as_table().ok_or_else(|| self.expected("a table"))?;
        let node = |(key, value): (&'a Spanned<std::borrow::Cow<'a, str>>, _)| Node {
            source: self.source,
            folder: self.folder,
            key: key.get_ref(),
            key_range: key.span(),
            value,
        };
        let mut entries: Vec<Node<'a>> = table.iter().map(node).collect();
        entries.sort_by_key(|entry| entry.key_range.start);
        Ok(entries)
    }

    /// The value of a key, if this is a table that has it.
    pub fn get(&self, key: &str) -> Option<Node<'a>> {
        self.entries().ok()?.into_iter().find(|entry| entry.key == key)
    }

    /// Reads this value as a table, and rejects any key that is not in `keys`.
    pub fn table(&self, keys: &[&str]) -> Result<Table<'a>> {
        let entries = self.entries()?;
        match entries.iter().find(|entry| !keys.contains(&entry.key)) {
            Some(unknown) => {
                let help = suggestion(unknown.key, keys, "keys here");
                Err(error_at(&unknown.name(), format!("unknown key `{}`", unknown.key), help))
            }
            None => Ok(Table { node: self.clone(), entries }),
        }
    }

    pub fn literal(&self) -> Result<Literal> {
        let too_large = || self.error(format!("`{}` is too large", self.written()), "no number type holds it");
        Ok(match self.value.get_ref() {
            DeValue::Boolean(value) => Literal::Bool(*value),
            DeValue::String(text) => Literal::String(text.to_string()),
            DeValue::Integer(digits) => {
                Literal::Integer(i128::from_str_radix(digits.as_str(), digits.radix()).map_err(|_| too_large())?)
            }
            DeValue::Float(digits) => {
                let value = digits.as_str().parse::<f64>().ok();
                let value = value.filter(|value| !value.is_infinite() || digits.as_str().contains("inf"));
                Literal::Float(value.ok_or_else(too_large)?)
            }
            DeValue::Array(items) => Literal::List(
                items.iter().map(|value| Node { value, ..self.clone() }.literal()).collect::<Result<_>>()?,
            ),
            DeValue::Table(_) => {
                let fields = self.entries()?.into_iter().map(|field| Ok((field.key.to_string(), field.literal()?)));
                Literal::Table(fields.collect::<Result<_>>()?)
            }
            DeValue::Datetime(_) => return Err(self.error("a date is not a value", "put an expression in quotes")),
        })
    }
}

/// A table whose keys have been validated.
pub(super) struct Table<'a> {
    pub node: Node<'a>,
    entries: Vec<Node<'a>>,
}

impl<'a> Table<'a> {
    pub fn get(&self, key: &str) -> Option<&Node<'a>> {
        self.entries.iter().find(|entry| entry.key == key)
    }

    /// Reads the value of a key, if it is there.
    pub fn read<T>(&self, key: &str, read: impl FnOnce(&Node<'a>) -> Result<T>) -> Result<Option<T>> {
        self.get(key).map(read).transpose()
    }

    pub fn require(&self, key: &str, help: &str) -> Result<&Node<'a>> {
        self.get(key).ok_or_else(|| self.node.error(format!("the key `{key}` is missing"), help))
    }

    /// Requires exactly one of these keys, and returns its value. `what` names the table in errors.
    pub fn one_of(&self, keys: &[&str], what: &str) -> Result<&Node<'a>> {
        let help = format!("{what} has exactly one of `{}`", keys.join("`, `"));
        let mut found = self.entries.iter().filter(|entry| keys.contains(&entry.key));
        match (found.next(), found.next()) {
            (Some(only), None) => Ok(only),
            (Some(first), Some(second)) => {
                Err(error_at(&second.name(), format!("`{}` cannot go with `{}`", second.key, first.key), help))
            }
            (None, _) => Err(self.node.error(format!("a key is missing from {what}"), help)),
        }
    }

    /// Rejects every key except `main` and `others`.
    pub fn allow_with(&self, main: &str, others: &[&str]) -> Result<()> {
        match self.entries.iter().find(|entry| entry.key != main && !others.contains(&entry.key)) {
            Some(entry) => {
                let help = format!("`{main}` goes with `{}`", others.join("`, `"));
                Err(error_at(&entry.name(), format!("`{}` cannot go with `{main}`", entry.key), help))
            }
            None => Ok(()),
        }
    }
}

pub(super) fn error_at(location: &Text, message: impl Into<String>, help: impl Into<String>) -> Error {
    Error::invalid(Diagnostic::error(message).at(location.location()).help(help))
}

/// Adds a source location to an error that has none.
pub(super) fn locate(error: Error, location: &Text) -> Error {
    error.map(|error| if error.labels.is_empty() { error.at(location.location()) } else { error })
}

/// Help text that suggests the nearest known name. If none is close, it also lists them all.
pub(super) fn suggestion(name: &str, known: &[&str], plural: &str) -> String {
    if let Some(near) = nearest(name, known.iter().copied()) {
        return format!("did you mean `{near}`?");
    }
    let likeness = |candidate: &str| strsim::jaro_winkler(&name[..name.floor_char_boundary(64)], candidate);
    match known.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))) {
        Some(near) => format!("the nearest is `{near}`; the {plural} are `{}`", known.join("`, `")),
        None => format!("there are no {plural}"),
    }
}
