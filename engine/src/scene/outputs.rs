//! `[[output]]` tables.

use super::document::{Node, Table};
use super::given::Given;
use crate::error::Result;
use crate::expr::Text;
use crate::output::{LAYER_KEYS, OUTPUT_KEYS, Output};

const CONTENTS: [&str; 6] = ["file", "entity", "cells", "columns", "layers", "camera"];
const SUBJECTS: [&str; 3] = ["image", "points", "mesh"];
const CAMERA_KEYS: [&str; 5] = ["eye", "target", "direction", "up", "fov"];

pub(super) fn read_output(node: &Node<'_>, time: Option<&Text>) -> Result<Output> {
    let table = node.table(&[&CONTENTS[..], &SUBJECTS, &OUTPUT_KEYS, &LAYER_KEYS].concat())?;
    let mut output = Output::new(table.require("file", "name it, as in `file = \"sand.pvd\"`")?.text()?);
    if let Some(time) = time {
        output = output.time(time);
    }
    if let Some(entity) = table.get("entity") {
        output = output.entity(entity.text()?);
    }
    for cells in table.read("cells", Node::entries)?.unwrap_or_default() {
        output = output.cells(cells.name(), cells.text()?);
    }
    for column in table.read("columns", Node::entries)?.unwrap_or_default() {
        output = output.column(column.name(), Given::read(&column)?.value());
    }
    output = with_settings(add_layers(output, &table)?, &table, &OUTPUT_KEYS)?;
    for layer in table.read("layers", Node::tables)?.unwrap_or_default() {
        let layer = layer.table(&[&SUBJECTS[..], &LAYER_KEYS].concat())?;
        layer.one_of(&SUBJECTS, "a layer")?;
        output = add_layers(output, &layer)?;
    }
    match table.get("camera") {
        Some(camera) => with_settings(output, &camera.table(&CAMERA_KEYS)?, &CAMERA_KEYS),
        None => Ok(output),
    }
}

/// Where a table has both a mesh and points, its style is the points'.
fn add_layers(mut output: Output, table: &Table<'_>) -> Result<Output> {
    if let Some(mesh) = table.get("mesh") {
        output = output.mesh(mesh.text()?);
    }
    output = with_settings(output, table, &["triangles"])?;
    if let Some(points) = table.get("points") {
        output = output.points(points.text()?);
    }
    if let Some(image) = table.get("image") {
        output = output.image(image.text()?);
    }
    let style: Vec<&str> = LAYER_KEYS.into_iter().filter(|&key| key != "triangles").collect();
    with_settings(output, table, &style)
}

fn with_settings(output: Output, table: &Table<'_>, keys: &[&str]) -> Result<Output> {
    let mut given = keys.iter().filter_map(|key| table.get(key));
    given.try_fold(output, |output, node| Ok(output.with(node.name(), Given::read(node)?.value())))
}
