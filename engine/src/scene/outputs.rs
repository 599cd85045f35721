//! Reading `[[output]]` tables.

use super::document::{Node, Table};
use super::value::SceneValue;
use crate::array::Literal;
use crate::error::Result;
use crate::expr::{Text, Value};
use crate::output::{
    CAMERA_KEYS, DATA_KEYS, FIGURE_KEYS, GRID_KEYS, LAYER_KEYS, OUTPUT_KEYS, Output, PICTURE_FIGURE_KEYS, PLOT_KEYS,
    STYLE_KEYS,
};

const CONTENTS: [&str; 8] = ["file", "entity", "cells", "columns", "styles", "data", "layers", "camera"];
const MESH_KEYS: [&str; 3] = ["triangles", "edges", "wireframe"];

type AddLayer = fn(Output, Text) -> Output;

/// The keys that say what a layer shows.
const LAYERS: [(&str, AddLayer); 9] = [
    ("image", Output::image),
    ("slice", Output::slice),
    ("contours", Output::contours),
    ("isosurface", Output::isosurface),
    ("streamlines", Output::streamlines),
    ("arrows", Output::arrows),
    ("lines", Output::lines),
    ("mesh", Output::mesh),
    ("points", Output::points),
];

pub(super) fn read_output(node: &Node<'_>) -> Result<Output> {
    let subjects = LAYERS.map(|(key, _)| key);
    let settings = [&OUTPUT_KEYS[..], &GRID_KEYS, &FIGURE_KEYS, &PICTURE_FIGURE_KEYS, &PLOT_KEYS].concat();
    let table = node.table(&[&CONTENTS[..], &subjects, &settings, &LAYER_KEYS].concat())?;
    let mut output = Output::new(table.require("file", "name it, as in `file = \"sand.pvd\"`")?.text()?);
    if let Some(entity) = table.get("entity") {
        output = output.entity(entity.text()?);
    }
    for column in table.read("columns", Node::entries)?.unwrap_or_default() {
        output = output.column(column.name(), SceneValue::read(&column)?.value());
    }
    for style in table.read("styles", Node::entries)?.unwrap_or_default() {
        output = output.style(style.name(), all_settings(&style, &STYLE_KEYS)?);
    }
    for data in table.read("data", Node::tables)?.unwrap_or_default() {
        output = output.data(all_settings(&data, &[&DATA_KEYS[..], &STYLE_KEYS].concat())?);
    }
    let own: Vec<&Node<'_>> = subjects.iter().filter_map(|key| table.get(key)).collect();
    if let [first, second, ..] = own[..]
        && first.key != "mesh"
    {
        let message = format!("`{}` cannot go with `{}`", second.key, first.key);
        return Err(second.error(message, "give each a table of its own in `layers`"));
    }
    output = add_layers(with_settings(output, &table, &settings)?, &table, &own)?;
    for layer in table.read("layers", Node::tables)?.unwrap_or_default() {
        let layer = layer.table(&[&subjects[..], &["cells"], &LAYER_KEYS, &GRID_KEYS].concat())?;
        output = add_layers(output, &layer, &[layer.one_of(&subjects, "a layer")?])?;
        output = with_settings(output, &layer, &GRID_KEYS)?;
    }
    match table.get("camera") {
        Some(camera) => with_settings(output, &camera.table(&CAMERA_KEYS)?, &CAMERA_KEYS),
        None => Ok(output),
    }
}

/// Adds a layer for each subject key. Only the output's own table may have two: a mesh and points, in which case the
/// style applies to the points.
fn add_layers(mut output: Output, table: &Table<'_>, subjects: &[&Node<'_>]) -> Result<Output> {
    let add = |output, subject: &Node<'_>| -> Result<Output> {
        let (_, add) = LAYERS.iter().find(|(key, _)| *key == subject.key).expect("it is one of the subjects");
        Ok(add(output, subject.text()?))
    };
    output = subjects.iter().take(1).copied().try_fold(output, add)?;
    for cells in table.read("cells", Node::entries)?.unwrap_or_default() {
        output = output.cells(cells.name(), cells.text()?);
    }
    let (of_mesh, style): (Vec<&str>, Vec<&str>) = LAYER_KEYS.into_iter().partition(|key| MESH_KEYS.contains(key));
    output = with_settings(output, table, &of_mesh)?;
    output = subjects.iter().skip(1).copied().try_fold(output, add)?;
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

/// Reads one setting. File names are resolved relative to the scene.
fn setting(node: &Node<'_>) -> Result<Value> {
    let given = match node.key {
        "file" | "font" => SceneValue::Literal(Literal::String(node.path()?.display().to_string()), node.location()),
        _ => SceneValue::read(node)?,
    };
    Ok(given.value())
}
