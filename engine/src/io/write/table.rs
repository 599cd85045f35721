//! Named arrays as the rows of a table, and as CSV.

use std::io;

use weft_kernels::{Scalar, Type};

use super::csv::{line, name_cell, text_cell};
use crate::array::Buffer;
use crate::io::columns::{Column, columns};

pub(crate) type Named = Vec<(String, Buffer)>;

/// A row for each element. A single value is repeated down its column.
pub(super) fn row_count(arrays: &Named) -> io::Result<usize> {
    let mut lists = arrays.iter().filter(|(_, array)| !array.shape().is_empty());
    let Some((first, rows)) = lists.next().map(|(name, array)| (name, array.len())) else { return Ok(1) };
    match lists.find(|(_, array)| array.len() != rows) {
        Some((name, array)) => {
            Err(io::Error::other(format!("`{first}` has {rows} rows, and `{name}` {}", array.len())))
        }
        None => Ok(rows),
    }
}

pub(super) fn index_of(array: &Buffer, row: usize) -> usize {
    if array.shape().is_empty() { 0 } else { row }
}

/// One frame of a CSV output.
pub(super) struct Table {
    pub columns: Vec<TableColumn>,
    pub rows: String,
    pub row_count: u64,
}

pub(super) struct TableColumn {
    pub name: String,
    pub is_text: bool,
}

impl Table {
    /// Floats have the fewest digits that read back exactly.
    pub fn new(arrays: &Named) -> io::Result<Table> {
        let parts: Vec<Vec<Column>> = arrays.iter().map(|(name, array)| columns(name, array.ty())).collect();
        let mut table = Table { columns: Vec::new(), rows: String::new(), row_count: row_count(arrays)? as u64 };
        for ((name, array), parts) in arrays.iter().zip(&parts) {
            let is_text = *array.ty() == Type::String;
            let names = parts.iter().map(|part| &part.name).chain(is_text.then_some(name));
            table.columns.extend(names.map(|name| TableColumn { name: name.clone(), is_text }));
        }
        for row in 0..table.row_count as usize {
            table.rows += &line(arrays.iter().zip(&parts).flat_map(|((_, array), parts)| {
                let index = index_of(array, row);
                let numbers = parts.iter().map(move |part| number(part, array.element(index)));
                numbers.chain(array.strings().get(index).map(|text| text_cell(text)))
            }));
        }
        Ok(table)
    }

    pub fn header(&self) -> String {
        line(self.columns.iter().map(|column| name_cell(&column.name)))
    }
}

fn number(column: &Column, element: &[u8]) -> String {
    match column.scalar {
        Scalar::F64 => format!("{:?}", column.number(element)),
        Scalar::F16 | Scalar::F32 => format!("{:?}", column.number(element) as f32),
        scalar => scalar.to_integer(column.bits(element)).to_string(),
    }
}
