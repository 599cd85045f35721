//! Declarations of components of type `Sparse<T>`.

use std::path::{Path, PathBuf};

use crate::array::ElementType;
use crate::error::Result;
use crate::expr::{Text, Value};
use crate::scene::document::{Node, error_at, locate};
use crate::scene::value::SceneValue;
use crate::sim::{Kernels, Simulation, Sparse};

#[derive(Clone)]
pub(super) struct SparseDeclaration {
    pub entity: Text,
    pub name: Text,
    block: ElementType,
    source: Source,
}

#[derive(Clone)]
enum Source {
    Sized { size: SceneValue, pattern: Option<Text> },
    File { path: PathBuf, location: Text },
}

impl SparseDeclaration {
    pub fn sized(
        entity: Text,
        name: Text,
        block: ElementType,
        size: SceneValue,
        pattern: Option<Text>,
    ) -> SparseDeclaration {
        SparseDeclaration { entity, name, block, source: Source::Sized { size, pattern } }
    }

    /// `None` if the component is of another type.
    pub fn read(entity: Text, node: &Node<'_>, kernels: &Kernels) -> Result<Option<SparseDeclaration>> {
        let entries = node.entries().unwrap_or_default();
        let Some(kind) = entries.iter().find(|entry| entry.key == "type") else { return Ok(None) };
        let arguments = kind.as_str().and_then(|ty| ty.trim().strip_prefix("Sparse")).map(str::trim_start);
        let Some(arguments) = arguments.filter(|rest| rest.is_empty() || rest.starts_with('<')) else {
            return Ok(None);
        };
        // The scene's own kernels may have a struct of this name.
        if kernels.element_type(kind.text()?).is_ok() {
            return Ok(None);
        }
        let Some(block) = arguments.strip_prefix('<').and_then(|rest| rest.strip_suffix('>')) else {
            let help = "write `Sparse<f64>` for numbers, or `Sparse<Mat3>` for blocks";
            return Err(error_at(&kind.location(), "a `Sparse` needs the type of its entries", help));
        };
        let block = kernels.element_type(block).map_err(|error| locate(error, &kind.location()))?;

        let table = node.table(&["type", "pattern", "size", "file"])?;
        let source = match table.get("file") {
            Some(file) => {
                table.allow_with("file", &["type"])?;
                Source::File { path: file.path()?, location: file.location() }
            }
            None => Source::Sized {
                size: SceneValue::read(
                    table.require("size", "give the number of rows, as in `size = \"position.len()\"`")?,
                )?,
                pattern: table.read("pattern", Node::text)?,
            },
        };
        Ok(Some(SparseDeclaration { entity, name: node.name(), block, source }))
    }

    pub fn file(&self) -> Option<&Path> {
        if let Source::File { path, .. } = &self.source { Some(path) } else { None }
    }

    /// Takes the matrix from a file instead of from its declaration.
    pub fn load(&mut self, path: &Path, location: Text) {
        self.source = Source::File { path: path.into(), location };
    }

    pub fn full_name(&self) -> String {
        format!("{}.{}", self.entity.as_str(), self.name.as_str())
    }

    /// The expressions in its declaration.
    pub fn reads(&self) -> Vec<Value> {
        match &self.source {
            Source::Sized { size, pattern } => pattern.iter().map(Value::from).chain([size.value()]).collect(),
            Source::File { .. } => Vec::new(),
        }
    }

    pub fn insert(&self, simulation: &mut Simulation) -> Result<()> {
        let matrix = match &self.source {
            Source::Sized { size, pattern: Some(pattern) } => Sparse::with_pattern(&self.block, pattern, size.value()),
            Source::Sized { size, pattern: None } => Sparse::zeros(&self.block, size.value()),
            Source::File { path, location } => {
                Sparse::load(&self.block, path).map_err(|error| locate(error, location))?
            }
        };
        simulation.insert_sparse(&self.entity, &self.name, matrix)
    }
}
