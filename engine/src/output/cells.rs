//! The cells that a `.vtu` output or a picture names, as in `cells = { tetra = "tet" }`.

use weft_kernels::Scalar;

use super::geometry::copy_of;
use crate::error::Result;
use crate::expr::{Text, Value, invalid, quoted, unknown, with_help};
use crate::io::write::Cells;
use crate::io::{CELL_TYPES, CellType};
use crate::sim::{Expression, Simulation};

pub(super) struct CompiledCells {
    pub cell: &'static CellType,
    nodes: Expression,
}

impl CompiledCells {
    pub fn prepare(
        name: &Text,
        nodes: &Text,
        entity: Option<&str>,
        simulation: &mut Simulation,
    ) -> Result<CompiledCells> {
        let Some(cell) = CellType::named(name.as_str()).filter(|cell| cell.vtk.is_some()) else {
            let known = || CELL_TYPES.iter().filter(|cell| cell.vtk.is_some()).map(|cell| cell.name);
            let message = format!("`{}` is no type of cell in a VTK file", name.as_str());
            let error = unknown(message, name.as_str(), known(), &name.location());
            return Err(error.map(|error| error.note(format!("the types are {}", quoted(known())))));
        };
        let expression = match entity {
            Some(entity) if simulation.array_names(entity)?.iter().any(|array| array == nodes.as_str()) => {
                simulation.prepare_array(entity, nodes.as_str())?
            }
            Some(entity) => simulation.prepare_column(Value::from(nodes).in_entity(entity))?,
            None => simulation.prepare_column(nodes)?,
        };
        let ty = &expression.element_type().0;
        let width = match (ty.leaf_count(), expression.shape()) {
            (1, Some(&[_, columns])) => columns,
            (numbers, _) => numbers,
        };
        if width != cell.nodes || !ty.scalar().is_some_and(Scalar::is_integer) {
            let message = format!("a `{}` is {} integers, and this holds `{ty}`", cell.name, cell.nodes);
            let help = format!("give an array of `[i32; {}]`, or name another type of cell", cell.nodes);
            return Err(with_help(invalid(message, &nodes.location()), help));
        }
        Ok(CompiledCells { cell, nodes: expression })
    }

    /// The number of cells, unless that changes during the run.
    pub fn known_len(&self) -> Option<usize> {
        let elements: usize = self.nodes.shape()?.iter().product();
        Some(elements * self.nodes.element_type().0.leaf_count() / self.cell.nodes)
    }

    pub fn copy(&self, simulation: &mut Simulation) -> Result<Cells> {
        Ok(Cells { cell: self.cell, nodes: copy_of(&self.nodes, simulation)? })
    }
}
