//! Named arrays as the rows of a table, and as CSV.

use std::io;

use weft_kernels::{Scalar, Type};

use super::Named;
use crate::array::Buffer;
use crate::io::columns::{Column, columns};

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

/// The header and the rows. Floats have the fewest digits that read back exactly.
pub(super) fn csv(arrays: &Named) -> io::Result<(Vec<u8>, Vec<u8>)> {
    let columns: Vec<Vec<Column>> = arrays.iter().map(|(name, array)| columns(name, array.ty())).collect();
    let mut writer = ::csv::WriterBuilder::new().buffer_capacity(256).from_writer(Vec::new());
    for ((name, array), columns) in arrays.iter().zip(&columns) {
        let names = columns.iter().map(|column| &column.name).chain((*array.ty() == Type::String).then_some(name));
        names.into_iter().try_for_each(|name| writer.write_field(inert(name)))?;
    }
    writer.write_record(None::<&str>)?;
    writer.flush()?;
    let header_len = writer.get_ref().len();
    for row in 0..row_count(arrays)? {
        for ((_, array), columns) in arrays.iter().zip(&columns) {
            let index = index_of(array, row);
            array.strings().get(index).into_iter().try_for_each(|text| writer.write_field(inert(text)))?;
            columns.iter().try_for_each(|column| writer.write_field(number(column, array.element(index))))?;
        }
        writer.write_record(None::<&str>)?;
    }
    let mut header = writer.into_inner().map_err(|cause| cause.into_error())?;
    let rows = header.split_off(header_len);
    Ok((header, rows))
}

fn number(column: &Column, element: &[u8]) -> String {
    match column.scalar {
        Scalar::F64 => format!("{:?}", column.number(element)),
        Scalar::F16 | Scalar::F32 => format!("{:?}", column.number(element) as f32),
        scalar => scalar.to_integer(column.bits(element)).to_string(),
    }
}

/// Text that a spreadsheet would run as a formula gets the apostrophe that keeps it text.
fn inert(text: &str) -> String {
    let is_formula = text.trim_start().starts_with(['=', '+', '-', '@']) && text.parse::<f64>().is_err();
    if is_formula { format!("'{text}") } else { text.to_string() }
}
