//! A simulation's pictures, as the bytes of PNG files.

use pyo3::prelude::*;
use pyo3::types::PyBytes;
use weft::{Frame, Preview};

use crate::error::Result;
use crate::scene::Scene;
use crate::simulation::Simulation;

/// Draws the output or the expression that `name` gives, or else the first picture, if there is any.
#[pyfunction]
pub fn draw<'py>(
    py: Python<'py>,
    simulation: &Simulation,
    scene: &Scene,
    name: Option<&str>,
) -> Result<Option<Bound<'py, PyBytes>>> {
    let png = simulation.read(py, |engine| {
        let frame = if engine.is_set_up() {
            frame(engine, &scene.0, name)?
        } else {
            // A picture needs the setup, and running that now would hide what the caller has yet to assign.
            frame(&mut copy_of(engine, &scene.0)?, &scene.0, name)?
        };
        Ok(frame.as_ref().map(Frame::to_png).transpose()?)
    })?;
    Ok(png.map(|png| PyBytes::new(py, &png)))
}

fn copy_of(simulation: &weft::Simulation, scene: &weft::Scene) -> weft::Result<weft::Simulation> {
    let mut scene = scene.clone();
    scene.on_warning(|_| ());
    let mut copy = scene.build(simulation.device())?;
    copy.on_print(|_| ());
    for (name, value) in simulation.parameters() {
        // A parameter that has been set is no longer a constant, which a shape or a recursion may need it to be.
        if copy.array(name)?.digest()? != value.digest()? {
            copy.set(name, value.clone())?;
        }
    }
    for (entity, name, array) in simulation.arrays() {
        copy.insert(entity, name, array.clone())?;
    }
    Ok(copy)
}

fn frame(simulation: &mut weft::Simulation, scene: &weft::Scene, name: Option<&str>) -> weft::Result<Option<Frame>> {
    simulation.setup()?;
    let mut preview = Preview::new(simulation, scene.outputs())?;
    if let Some(name) = name {
        preview.show(simulation, name)?;
        return preview.frame(simulation, name).map(Some);
    }
    // A plot of single values has no history here, so pictures come first and a parameter's plot is left out.
    let is_parameter = |name: &str| simulation.parameters().any(|(parameter, _)| parameter == name);
    let names: Vec<String> = preview.names().filter(|name| !is_parameter(name)).map(str::to_owned).collect();
    let mut first_plot = None;
    for name in names {
        let frame = preview.frame(simulation, &name)?;
        if !frame.is_plot() {
            return Ok(Some(frame));
        }
        first_plot.get_or_insert(frame);
    }
    Ok(first_plot)
}
