//! The named expressions of a table or a plot.

use super::geometry::copy_of;
use crate::error::Result;
use crate::expr::{Text, Value, invalid, with_help};
use crate::io::write::Named;
use crate::sim::{Expression, Simulation};

pub(super) type Columns = Vec<(String, Expression)>;

pub(super) fn copy(columns: &Columns, simulation: &mut Simulation) -> Result<Named> {
    columns.iter().map(|(name, expression)| Ok((name.clone(), copy_of(expression, simulation)?))).collect()
}

pub(super) fn prepare_columns(columns: &[(Text, Value)], simulation: &mut Simulation) -> Result<Columns> {
    columns
        .iter()
        .map(|(name, value)| Ok((name.as_str().to_string(), simulation.prepare_column(value.clone())?)))
        .collect()
}

pub(super) fn check_rows(columns: &Columns, file: &Text) -> Result<()> {
    let rows = |shape: &[usize]| (!shape.is_empty()).then(|| shape.iter().product::<usize>());
    let mut lists = columns.iter().filter_map(|(name, column)| Some((name, rows(column.shape()?)?)));
    let Some((first, count)) = lists.next() else { return Ok(()) };
    let Some((name, other)) = lists.find(|(_, other)| *other != count) else { return Ok(()) };
    let error = invalid(format!("`{first}` has {count} rows, and `{name}` {other}"), &file.location());
    Err(with_help(error, "a table takes single values, and arrays of one length"))
}
