//! The operations that build a sparsity pattern, or match the entries of two.

use std::borrow::Cow;

use weft_kernels::{Scalar, Type};

use super::pattern::{Pattern, by_rows, first_outside, group_by_key, integers};
use super::rules::pattern_rules;
use super::size::count;
use crate::array::{Buffer, element_count, invalid};
use crate::device::Device;
use crate::error::Result;
use crate::program::{Context, Operation, Rules};

/// A pattern is two operands, its starts and its columns. A height or a width is one `i32`.
#[derive(Clone, Copy)]
pub(crate) enum Structure {
    /// From a height, a width and perhaps an array of elements: the diagonal, and each pair of indices in an element.
    OfElements,
    /// From a height, a width, and the triplets' rows and columns: a pattern, the triplets' indices sorted by entry,
    /// and where each entry's triplets start in that list.
    OfTriplets,
    /// From a pattern and its width: its transpose, and the position that each entry of that had.
    Transpose,
    /// From two patterns: their union, and each of its entries' positions in the first and in the second, or -1.
    Union,
    /// From two patterns: that of their product.
    Product,
    /// From a pattern: the row of each entry.
    Rows,
}

impl Operation for Structure {
    fn name(&self) -> String {
        match self {
            Structure::OfElements => "pattern_of_elements",
            Structure::OfTriplets => "pattern_of_triplets",
            Structure::Transpose => "pattern_of_transpose",
            Structure::Union => "pattern_of_sum",
            Structure::Product => "pattern_of_product",
            Structure::Rows => "rows_of_entries",
        }
        .to_owned()
    }

    fn rules(&self) -> Rules<'_> {
        pattern_rules()
    }

    fn run(&self, inputs: &[&Buffer], outputs: &mut [&mut Buffer], context: &mut Context) -> Result<()> {
        let size = || [count(inputs[0]), count(inputs[1])];
        let results: Vec<Buffer> = match self {
            Structure::OfElements => of_elements(size(), inputs.get(2).copied(), context.device)?.into(),
            Structure::OfTriplets => of_triplets(size(), inputs[2].as_slice()?, inputs[3].as_slice()?)?.into(),
            Structure::Transpose => transpose(Pattern::of(inputs)?, count(inputs[2]))?.into(),
            Structure::Union => union(Pattern::of(inputs)?, Pattern::of(&inputs[2..])?, context.device)?.into(),
            Structure::Product => product(Pattern::of(inputs)?, Pattern::of(&inputs[2..])?, context.device)?.into(),
            Structure::Rows => vec![Pattern::of(inputs)?.rows()?],
        };
        outputs.iter_mut().zip(results).for_each(|(output, result)| **output = result);
        Ok(())
    }
}

/// How many indices an element of this type has, if it can give a pattern.
pub(crate) fn indices_per_element(ty: &Type) -> Option<usize> {
    match ty {
        Type::Vector(scalar, len) if scalar.is_integer() => Some(*len as usize),
        Type::Fixed(item, len @ 1..) if item.as_scalar().is_some_and(Scalar::is_integer) => Some(*len as usize),
        _ => None,
    }
}

fn of_elements([height, width]: [usize; 2], elements: Option<&Buffer>, device: &Device) -> Result<[Buffer; 2]> {
    let diagonal = height.min(width);
    let corners = elements.and_then(|elements| indices_per_element(elements.ty())).unwrap_or(1);
    let indices = elements.map(|elements| checked_indices(elements, corners, [height, width])).transpose()?;
    let indices = indices.unwrap_or_default();
    let [starts, order] = group_by_key(&indices, height)?;
    let mentions = Pattern::of(&[&starts, &order])?;
    by_rows(height, device, |row, columns| {
        if row < diagonal {
            columns.add(&[row as i32]);
        }
        for &position in mentions.row(row) {
            let first = position as u32 - position as u32 % corners as u32;
            columns.add(&indices[first as usize..][..corners]);
        }
    })
}

/// The indices of all the elements, each of which must be both a row and a column.
fn checked_indices(elements: &Buffer, corners: usize, size: [usize; 2]) -> Result<Cow<'_, [i32]>> {
    element_count(&[elements.len(), corners])?;
    let scalar = elements.ty().scalar().unwrap_or(Scalar::I32);
    let read = |bytes: &[u8]| scalar.to_integer(scalar.read(bytes));
    let indices: Cow<[i32]> = match scalar {
        Scalar::I32 => bytemuck::cast_slice(elements.bytes()).into(),
        _ => elements.bytes().chunks(scalar.size()).map(|bytes| read(bytes).try_into().unwrap_or(-1)).collect(),
    };
    let Some(position) = first_outside(&indices, size[0].min(size[1])) else { return Ok(indices) };
    let index = read(&elements.bytes()[position * scalar.size()..]);
    let element = position / corners;
    let error = invalid(format!("element {element} of the pattern has the index {index}, and the size is {size:?}"));
    Err(error.map(|error| error.help("indices count from 0, and must be below the matrix's `size`")))
}

fn of_triplets([height, width]: [usize; 2], rows: &[i32], columns: &[i32]) -> Result<[Buffer; 4]> {
    if rows.len() != columns.len() {
        return Err(invalid(format!("`sparse` is given {} rows and {} columns", rows.len(), columns.len())));
    }
    if let Some(triplet) = first_outside(rows, height).into_iter().chain(first_outside(columns, width)).min() {
        let index = [rows[triplet], columns[triplet]];
        return Err(invalid(format!("triplet {triplet} is at {index:?}, outside the size [{height}, {width}]")));
    }
    let [mut starts, mut order] = group_by_key(rows, height)?;
    let triplets = order.as_mut_slice::<i32>()?;
    let mut distinct = Vec::new();
    let mut runs = vec![0];
    let mut row_start = 0;
    for end in &mut starts.as_mut_slice::<i32>()?[1..] {
        let row = &mut triplets[row_start..*end as usize];
        row.sort_unstable_by_key(|&triplet| (columns[triplet as usize], triplet));
        for repeats in row.chunk_by(|&one, &next| columns[one as usize] == columns[next as usize]) {
            distinct.push(columns[repeats[0] as usize]);
            runs.push(runs[runs.len() - 1] + repeats.len() as i32);
        }
        row_start = *end as usize;
        *end = distinct.len() as i32;
    }
    Ok([starts, integers(&distinct)?, order, integers(&runs)?])
}

fn transpose(pattern: Pattern, width: usize) -> Result<[Buffer; 3]> {
    if first_outside(pattern.columns, width).is_some() {
        return Err(invalid(format!("this sparse matrix has an entry beyond its {width} columns")));
    }
    let [starts, sources] = group_by_key(pattern.columns, width)?;
    Ok([starts, pattern.rows()?.gather(&sources)?, sources])
}

fn union(first: Pattern, second: Pattern, device: &Device) -> Result<[Buffer; 4]> {
    let [starts, columns] = by_rows(first.height(), device, |row, columns| {
        columns.add(first.row(row));
        columns.add(second.row(row));
    })?;
    let both = Pattern::of(&[&starts, &columns])?;
    let sources_in = |part: Pattern| {
        let mut sources = vec![-1; both.columns.len()];
        both.for_each_common(part, |own, theirs| sources[own] = theirs as i32);
        integers(&sources)
    };
    let [in_first, in_second] = [sources_in(first)?, sources_in(second)?];
    Ok([starts, columns, in_first, in_second])
}

fn product(first: Pattern, second: Pattern, device: &Device) -> Result<[Buffer; 2]> {
    by_rows(first.height(), device, |row, columns| {
        first.row(row).iter().for_each(|&inner| columns.add(second.row(inner as usize)));
    })
}
