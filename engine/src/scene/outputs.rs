//! `[[output]]` tables.

use super::document::{Node, Table};
use super::given::Given;
use crate::array::Literal;
use crate::error::Result;
use crate::expr::{Text, Value};
use crate::output::{
    DATA_KEYS, FIGURE_KEYS, LAYER_KEYS, OUTPUT_KEYS, Output, PICTURE_FIGURE_KEYS, PLOT_KEYS, STYLE_KEYS,
};

const CONTENTS: [&str; 8] = ["file", "entity", "cells", "columns", "styles", "data", "layers", "camera"];
const SUBJECTS: [&str; 3] = ["image", "points", "mesh"];
const CAMERA_KEYS: [&str; 5] = ["eye", "target", "direction", "up", "fov"];

pub(super) fn read_output(node: &Node<'_>, time: Option<&Text>) -> Result<Output> {
    let settings = [&OUTPUT_KEYS[..], &FIGURE_KEYS, &PICTURE_FIGURE_KEYS, &PLOT_KEYS].concat();
    let table = node.table(&[&CONTENTS[..], &SUBJECTS, &settings, &LAYER_KEYS].concat())?;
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
    for style in table.read("styles", Node::entries)?.unwrap_or_default() {
        output = output.style(style.name(), all_settings(&style, &STYLE_KEYS)?);
    }
    for data in table.read("data", Node::tables)?.unwrap_or_default() {
        output = output.data(all_settings(&data, &[&DATA_KEYS[..], &STYLE_KEYS].concat())?);
    }
    output = with_settings(add_layers(output, &table)?, &table, &settings)?;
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
    given.try_fold(output, |output, node| Ok(output.with(node.name(), setting(node)?)))
}

/// The settings of a table that may have only these keys.
fn all_settings(node: &Node<'_>, keys: &[&str]) -> Result<Vec<(Text, Value)>> {
    node.table(keys)?;
    node.entries()?.iter().map(|entry| Ok((entry.name(), setting(entry)?))).collect()
}

/// A file is named relative to the scene.
fn setting(node: &Node<'_>) -> Result<Value> {
    let given = match node.key {
        "file" | "font" => Given::Literal(Literal::String(node.path()?.display().to_string()), node.place()),
        _ => Given::read(node)?,
    };
    Ok(given.value())
}
