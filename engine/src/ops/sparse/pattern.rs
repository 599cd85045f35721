//! Sparsity patterns in compressed sparse row (CSR) form, and the two ways to build one: row by row, and by sorting.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use weft_kernels::Type;

use crate::array::{Buffer, MAX_ELEMENTS, invalid};
use crate::device::Device;
use crate::error::Result;

/// One thread takes this many rows at a time.
const ROWS_PER_TASK: usize = 4096;

#[derive(Clone, Copy)]
pub(super) struct Pattern<'a> {
    pub starts: &'a [i32],
    pub columns: &'a [i32],
}

impl<'a> Pattern<'a> {
    /// The first two buffers as a pattern. They are checked, since a checkpoint may have supplied them.
    pub fn of(buffers: &[&'a Buffer]) -> Result<Pattern<'a>> {
        let pattern = Pattern { starts: buffers[0].as_slice()?, columns: buffers[1].as_slice()? };
        let ends = [pattern.starts.first(), pattern.starts.last()];
        if ends != [Some(&0), Some(&(pattern.columns.len() as i32))] || !pattern.starts.is_sorted() {
            return Err(invalid("the pattern of this sparse matrix is damaged"));
        }
        Ok(pattern)
    }

    pub fn height(&self) -> usize {
        self.starts.len() - 1
    }

    /// The positions of a row's entries. A row past the end has none.
    pub fn places(&self, row: usize) -> Range<usize> {
        if row < self.height() { self.starts[row] as usize..self.starts[row + 1] as usize } else { 0..0 }
    }

    pub fn row(&self, row: usize) -> &'a [i32] {
        &self.columns[self.places(row)]
    }

    /// The row of each entry.
    pub fn rows(&self) -> Result<Buffer> {
        let mut buffer = Buffer::zeros(Type::I32, &[self.columns.len()])?;
        let rows = buffer.as_mut_slice::<i32>()?;
        (0..self.height()).for_each(|row| rows[self.places(row)].fill(row as i32));
        Ok(buffer)
    }

    /// For each entry that both patterns have, calls `found` with its positions here and in `other`.
    pub fn for_each_common(&self, other: Pattern, mut found: impl FnMut(usize, usize)) {
        for row in 0..self.height().min(other.height()) {
            let mut theirs = other.places(row).peekable();
            for own in self.places(row) {
                while theirs.next_if(|&position| other.columns[position] < self.columns[own]).is_some() {}
                if let Some(position) = theirs.next_if(|&position| other.columns[position] == self.columns[own]) {
                    found(own, position);
                }
            }
        }
    }
}

/// The starts and the columns of a new pattern. `add_columns` lists those of a row, in any order and with repeats.
pub(super) fn by_rows(
    height: usize,
    device: &Device,
    add_columns: impl Fn(usize, &mut RowColumns) + Sync,
) -> Result<[Buffer; 2]> {
    let mut starts = Buffer::zeros(Type::I32, &[height + 1])?;
    let lengths = &mut starts.as_mut_slice::<i32>()?[1..];
    let total = AtomicUsize::new(0);
    let make_rows = |(task, lengths): (usize, &mut [i32])| {
        let mut columns: Vec<i32> = Vec::new();
        let mut found = RowColumns::default();
        for (row, length) in (task * ROWS_PER_TASK..).zip(lengths) {
            add_columns(row, &mut found);
            let row_columns = found.sorted();
            if total.load(Ordering::Relaxed) + columns.len() + row_columns.len() > MAX_ELEMENTS {
                return Err(invalid(format!("this sparse matrix is past the limit of {MAX_ELEMENTS} entries")));
            }
            columns
                .try_reserve(row_columns.len())
                .map_err(|_| invalid("there is not enough memory for this matrix"))?;
            columns.extend_from_slice(row_columns);
            *length = row_columns.len() as i32;
            found.clear();
        }
        total.fetch_add(columns.len(), Ordering::Relaxed);
        Ok(columns)
    };
    let has_failed = AtomicBool::new(false);
    let parts =
        device.map(lengths.chunks_mut(ROWS_PER_TASK).enumerate(), |task| match has_failed.load(Ordering::Relaxed) {
            true => Ok(Vec::new()),
            false => make_rows(task).inspect_err(|_| has_failed.store(true, Ordering::Relaxed)),
        });
    let parts: Vec<Vec<i32>> = parts.into_iter().collect::<Result<_>>()?;

    let mut columns = Buffer::zeros(Type::I32, &[total.into_inner()])?;
    let mut filled = 0;
    for part in parts {
        columns.as_mut_slice()?[filled..][..part.len()].copy_from_slice(&part);
        filled += part.len();
    }
    accumulate(starts.as_mut_slice()?);
    Ok([starts, columns])
}

/// The columns of one row, while they are being listed.
pub(super) struct RowColumns {
    listed: Vec<i32>,
    /// A small hash table of recently added columns. Most columns are repeats, and this keeps them out of the sort.
    recent: [i32; 256],
}

impl Default for RowColumns {
    fn default() -> RowColumns {
        RowColumns { listed: Vec::new(), recent: [-1; 256] }
    }
}

impl RowColumns {
    pub fn add(&mut self, columns: &[i32]) {
        for &column in columns {
            if std::mem::replace(&mut self.recent[hash(column)], column) != column {
                self.listed.push(column);
            }
        }
    }

    fn sorted(&mut self) -> &[i32] {
        self.listed.sort_unstable();
        self.listed.dedup();
        &self.listed
    }

    fn clear(&mut self) {
        self.listed.drain(..).for_each(|column| self.recent[hash(column)] = -1);
    }
}

fn hash(column: i32) -> usize {
    ((column as u32).wrapping_mul(0x9E37_79B9) >> 24) as usize
}

/// A stable counting sort of keys, which must all be below `count`. It gives where each key begins, and the positions
/// of the keys in their sorted order. Those two are a pattern, with a row for each key.
pub(super) fn group_by_key(keys: &[i32], count: usize) -> Result<[Buffer; 2]> {
    let mut starts = Buffer::zeros(Type::I32, &[count + 1])?;
    let mut order = Buffer::zeros(Type::I32, &[keys.len()])?;
    let ends = starts.as_mut_slice::<i32>()?;
    let positions = order.as_mut_slice::<i32>()?;
    keys.iter().for_each(|&key| ends[key as usize] += 1);
    accumulate(ends);
    // Filling each group backwards leaves its cursor at the group's start.
    for (position, &key) in keys.iter().enumerate().rev() {
        ends[key as usize] -= 1;
        positions[ends[key as usize] as usize] = position as i32;
    }
    Ok([starts, order])
}

fn accumulate(counts: &mut [i32]) {
    let mut sum = 0;
    for count in counts {
        sum += *count;
        *count = sum;
    }
}

/// The position of the first index that is not in `0..end`.
pub(super) fn first_outside(indices: &[i32], end: usize) -> Option<usize> {
    indices.iter().position(|&index| index as u32 as usize >= end)
}

pub(crate) fn integers(values: &[i32]) -> Result<Buffer> {
    let mut buffer = Buffer::zeros(Type::I32, &[values.len()])?;
    buffer.as_mut_slice()?.copy_from_slice(values);
    Ok(buffer)
}
