//! Choosing a default picture or plot for a preview, when the scene has none.

use weft_kernels::Type;

use super::Output;
use super::settings::prepare_numbers;
use crate::array::AnyArray;
use crate::error::Result;
use crate::expr::{Text, invalid, with_help};
use crate::sim::Simulation;

/// The maximum number of arrays, and of parameters, that are shown by default.
const MOST_GUESSES: usize = 4;

/// These files are never written. Their extensions only select the kind of output.
const PICTURE: &str = "preview.png";
pub(super) const PLOT: &str = "preview.svg";

/// The figure that suits an expression's shape.
pub(super) fn of_expression(text: &Text, simulation: &mut Simulation) -> Result<Output> {
    let expression = prepare_numbers(&text.into(), simulation)?;
    let shape = match expression.shape() {
        Some(shape) => shape.to_vec(),
        None => simulation.value(&expression)?.shape().to_vec(),
    };
    let source = text.as_str();
    let plot = Output::new(PLOT).column(text, text);
    Ok(match shape[..] {
        [_] if is_point(&expression.element_type().0) => Output::new(PICTURE).points(text),
        [] => plot,
        [1] if expression.shape().is_some() => plot,
        [_] => plot.column("element", format!("arange(({source}).len())")).with("x", "element"),
        [_, _] => Output::new(PICTURE).image(text),
        [planes, rows, columns] => {
            let middle = planes / 2;
            let slice = format!("slice({source}, [{middle}, 0, 0], [{}, {rows}, {columns}])", middle + 1);
            let image = Output::new(PICTURE).image(format!("reshape({slice}, [{rows}, {columns}])"));
            image.with("label", format!("{source}, plane {middle}"))
        }
        _ => {
            let error = invalid(format!("an array of shape {shape:?} cannot be drawn"), &text.location());
            return Err(with_help(
                error,
                "use `slice`, `reshape`, or `sum` along an axis, to leave three axes or fewer",
            ));
        }
    })
}

/// One picture of every entity that has points or a mesh, and the names of those entities.
pub(super) fn of_bodies(simulation: &Simulation) -> Result<(Output, Vec<String>)> {
    let mut picture = Output::new(PICTURE);
    let mut bodies = Vec::new();
    for entity in entities(simulation) {
        let meshes = simulation.meshes(entity)?;
        let is_in_mesh = meshes.iter().any(|(_, arrays)| arrays.iter().any(|name| name == "position"));
        let array = |name: &str| simulation.array(format!("{entity}.{name}")).ok();
        let position = array("position").filter(|position| is_point(&position.element_type().0) && !is_in_mesh);
        if position.is_some() || !meshes.is_empty() {
            bodies.push(entity.to_string());
        }
        picture = meshes.into_iter().fold(picture, |picture, (name, _)| picture.mesh(name));
        let has_triangles = array("triangle").or(array("triangles")).is_some();
        picture = match position.map(|position| position.shape().len()) {
            Some(rank) if rank == 2 || has_triangles => picture.mesh(entity),
            Some(_) => picture.points(format!("{entity}.position")),
            None => picture,
        };
    }
    Ok((picture, bodies))
}

/// The full name of the most informative array of each entity, except for the entities in `apart_from`.
pub(super) fn main_arrays(simulation: &Simulation, apart_from: &[String]) -> Vec<String> {
    let main_array = |entity: &str| {
        let own = simulation.arrays().filter(|(owner, ..)| *owner == entity);
        let ranked = own.filter_map(|(_, name, array)| Some((precedence(name, array)?, name)));
        ranked.min_by_key(|(precedence, _)| *precedence).map(|(_, name)| format!("{entity}.{name}"))
    };
    let others = entities(simulation).into_iter().filter(|entity| apart_from.iter().all(|other| other != entity));
    others.filter_map(main_array).take(MOST_GUESSES).collect()
}

/// The parameters that the run changes.
pub(super) fn varying_parameters(simulation: &mut Simulation) -> Vec<String> {
    let names: Vec<String> = simulation.parameters().map(|(name, _)| name.to_string()).collect();
    names.into_iter().filter(|name| simulation.varies(name)).take(MOST_GUESSES).collect()
}

/// Ranks an array for showing by default: the lowest value wins. `None` if it cannot be drawn.
fn precedence(name: &str, array: &AnyArray) -> Option<(bool, u8)> {
    let element = array.element_type().0;
    let form = match array.shape().len() {
        2 | 3 => 0,
        1 if is_point(&element) => 1,
        // An array called `x` most likely holds the coordinates of the others.
        1 if name == "x" => 3,
        1 => 2,
        _ => return None,
    };
    Some((!element.scalar()?.is_float(), form))
}

fn is_point(element: &Type) -> bool {
    matches!(element, Type::Vector(scalar, 2 | 3) if scalar.is_float())
}

fn entities(simulation: &Simulation) -> Vec<&str> {
    let mut seen = std::collections::HashSet::new();
    simulation.arrays().map(|(entity, ..)| entity).filter(|entity| seen.insert(*entity)).collect()
}
