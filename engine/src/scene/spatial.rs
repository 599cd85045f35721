//! Declarations of components of type `HashGrid`, `Mesh` and `Bvh`.

use std::path::{Path, PathBuf};

use super::document::{Node, locate};
use super::value::SceneValue;
use crate::array::ElementType;
use crate::error::Result;
use crate::expr::Text;
use crate::sim::{Kernels, Simulation, Spatial};

#[derive(Clone)]
pub(super) struct SpatialDeclaration {
    pub entity: Text,
    pub name: Text,
    source: Source,
}

#[derive(Clone)]
enum Source {
    Arrays(Spatial),
    File { path: PathBuf, location: Text, point: ElementType },
}

impl SpatialDeclaration {
    pub fn new(entity: Text, name: Text, spatial: Spatial) -> SpatialDeclaration {
        SpatialDeclaration { entity, name, source: Source::Arrays(spatial) }
    }

    /// `None` if the component is an array.
    pub fn read(entity: Text, node: &Node<'_>, kernels: &Kernels) -> Result<Option<SpatialDeclaration>> {
        let entries = node.entries().unwrap_or_default();
        let kind = entries.iter().find(|entry| entry.key == "type");
        // A struct of the scene's own kernels may have any of these names.
        let is_element = |kind: &Node<'_>| kind.text().and_then(|name| kernels.element_type(name)).is_ok();
        let source = match kind.map(|kind| (kind, kind.as_str().map(str::trim))) {
            Some((kind, Some("HashGrid"))) if !is_element(kind) => read_grid(node)?,
            Some((kind, Some("Mesh"))) if !is_element(kind) => read_mesh(node, kernels)?,
            Some((kind, Some("Bvh"))) if !is_element(kind) => read_bvh(node)?,
            _ => return Ok(None),
        };
        Ok(Some(SpatialDeclaration { entity, name: node.name(), source }))
    }

    pub fn file(&self) -> Option<&Path> {
        if let Source::File { path, .. } = &self.source { Some(path) } else { None }
    }

    pub fn attach(&self, simulation: &mut Simulation) -> Result<()> {
        let spatial = match &self.source {
            Source::Arrays(spatial) => spatial.clone(),
            Source::File { path, location, point } => {
                Spatial::load_mesh(path, point).map_err(|error| locate(error, location))?
            }
        };
        simulation.attach(&self.entity, &self.name, spatial)
    }
}

fn read_grid(node: &Node<'_>) -> Result<Source> {
    let table = node.table(&["type", "points", "cell", "period"])?;
    let points = table.require("points", "name the array to search, as in `points = \"position\"`")?.text()?;
    let cell =
        SceneValue::read(table.require("cell", "give about the radius of a query, as in `cell = 0.1`")?)?.value();
    Ok(Source::Arrays(match table.read("period", SceneValue::read)? {
        Some(period) => Spatial::periodic_hash_grid(points, cell, period.value()),
        None => Spatial::hash_grid(points, cell),
    }))
}

fn read_bvh(node: &Node<'_>) -> Result<Source> {
    let table = node.table(&["type", "lower", "upper"])?;
    let lower = table.require("lower", "name the array of the boxes' lower corners, as in `lower = \"low\"`")?;
    let upper = table.require("upper", "name the array of the boxes' upper corners, as in `upper = \"high\"`")?;
    Ok(Source::Arrays(Spatial::bvh(lower.text()?, upper.text()?)))
}

fn read_mesh(node: &Node<'_>, kernels: &Kernels) -> Result<Source> {
    let table = node.table(&["type", "points", "triangles", "file", "point_type"])?;
    let main = table.one_of(&["points", "file"], "a mesh")?;
    if main.key == "points" {
        table.allow_with("points", &["type", "triangles"])?;
        let triangles = table.require("triangles", "name an array of `IVec3`, as in `triangles = \"triangle\"`")?;
        return Ok(Source::Arrays(Spatial::mesh(main.text()?, triangles.text()?)));
    }
    table.allow_with("file", &["type", "point_type"])?;
    let point = kernels.element_type(table.read("point_type", Node::text)?.unwrap_or_else(|| "Vec3".into()))?;
    Ok(Source::File { path: main.path()?, location: main.location(), point })
}
