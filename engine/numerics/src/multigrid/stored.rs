//! The matrices that a hierarchy owns, and how they are built row by row.

use std::ops::Range;
use std::sync::{Mutex, OnceLock, PoisonError};

use crate::chunks::Chunks;
use crate::error::Error;
use crate::matrix::{Floats, Matrix};
use crate::threads::Threads;

pub(super) struct Stored<T> {
    pub offsets: Vec<u32>,
    pub columns: Vec<u32>,
    pub values: Vec<T>,
    block_height: usize,
    block_width: usize,
}

impl<T: Copy + Default + Send + Sync> Stored<T> {
    pub fn empty(block_height: usize, block_width: usize) -> Stored<T> {
        Stored { offsets: vec![0], columns: Vec::new(), values: Vec::new(), block_height, block_width }
    }

    pub fn end_row(&mut self) {
        self.offsets.push(self.columns.len() as u32);
    }

    /// Adds the rows that `build` makes of each chunk.
    pub fn with_rows(
        mut self,
        chunks: Chunks,
        threads: &dyn Threads,
        build: &(dyn Fn(Range<usize>, &mut Stored<T>) + Sync),
    ) -> Result<Stored<T>, Error> {
        /// This many chunks are built at a time. Building all at once would hold the matrix in memory twice.
        const GROUP: usize = 32;
        for first in (0..chunks.count()).step_by(GROUP) {
            let parts: Vec<_> = (first..chunks.count().min(first + GROUP)).map(|_| OnceLock::new()).collect();
            threads.run(parts.len(), &|task| {
                let mut part = Stored::empty(self.block_height, self.block_width);
                build(chunks.rows(first + task), &mut part);
                parts[task].get_or_init(|| part);
            });
            for part in parts.into_iter().filter_map(OnceLock::into_inner) {
                u32::try_from(self.columns.len() + part.columns.len()).map_err(|_| Error::OutOfMemory)?;
                self.values.try_reserve(part.values.len()).map_err(|_| Error::OutOfMemory)?;
                self.offsets.extend(part.offsets[1..].iter().map(|end| end + self.columns.len() as u32));
                self.columns.extend_from_slice(&part.columns);
                self.values.extend_from_slice(&part.values);
            }
            // Reserve room for the rest now, assuming that it is like the start. Growing in steps would leave holes in
            // the heap.
            if first == 0 && chunks.count() > GROUP {
                let expected = self.columns.len() / GROUP * chunks.count() / 4 * 5;
                _ = self.columns.try_reserve_exact(expected);
                _ = self.values.try_reserve_exact(expected * self.block_height * self.block_width);
            }
        }
        self.columns.shrink_to_fit();
        self.values.shrink_to_fit();
        Ok(self)
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&*self.offsets) + size_of_val(&*self.columns) + size_of_val(&*self.values)
    }

    fn view_of<'a>(&'a self, values: Floats<'a>) -> Matrix<'a> {
        let Stored { offsets, columns, block_height, block_width, .. } = self;
        Matrix { offsets, columns, values, block_height: *block_height, block_width: *block_width }
    }
}

impl Stored<f64> {
    pub fn view(&self) -> Matrix<'_> {
        self.view_of(Floats::F64(&self.values))
    }
}

impl Stored<f32> {
    pub fn view(&self) -> Matrix<'_> {
        self.view_of(Floats::F32(&self.values))
    }

    pub fn transposed(&self, column_count: usize) -> Stored<f32> {
        let (height, width) = (self.block_height, self.block_width);
        let mut offsets = vec![0; column_count + 1];
        self.columns.iter().for_each(|&column| offsets[column as usize + 1] += 1);
        (0..column_count).for_each(|column| offsets[column + 1] += offsets[column]);
        let mut next = offsets.clone();
        let mut columns = vec![0; self.columns.len()];
        let mut values = vec![0.0; self.values.len()];
        let view = self.view();
        for row in 0..view.rows() {
            for (entry, column) in view.row(row) {
                let place = next[column] as usize;
                next[column] += 1;
                columns[place] = row as u32;
                for down in 0..height {
                    for across in 0..width {
                        values[(place * height + down) * width + across] =
                            self.values[(entry * width + across) * height + down];
                    }
                }
            }
        }
        Stored { offsets, columns, values, block_height: width, block_width: height }
    }
}

/// A sparse accumulator for one row of blocks.
pub(super) struct RowSums {
    /// For each column, its position in `columns`, or `ABSENT`.
    positions: Vec<u32>,
    len: usize,
    /// These two have room past `len`, where the values are zeros.
    columns: Vec<u32>,
    values: Vec<f64>,
}

const ABSENT: u32 = u32::MAX;

impl RowSums {
    /// Calls `add` with each position in `columns`, and that column's block, which starts as zeros.
    #[inline(always)]
    pub fn add_to_each(&mut self, columns: &[u32], block_len: usize, mut add: impl FnMut(usize, &mut [f64])) {
        if self.len + columns.len() >= self.columns.len() {
            self.columns.resize(2 * (self.len + columns.len()) + 1, 0);
            self.values.resize(self.columns.len() * block_len, 0.0);
        }
        // As locals these stay in registers.
        let positions = &mut self.positions[..];
        let own = &mut self.columns[..];
        let values = &mut self.values[..];
        let mut len = self.len as u32;
        for (at, &column) in columns.iter().enumerate() {
            let mut position = positions[column as usize];
            if position == ABSENT {
                position = len;
                positions[column as usize] = len;
                own[len as usize] = column;
                len += 1;
            }
            add(at, &mut values[position as usize * block_len..][..block_len]);
        }
        self.len = len as usize;
    }

    pub fn has(&self, column: usize) -> bool {
        self.positions[column] != ABSENT
    }

    /// Passes each column and its block to `take`, in insertion order, and clears the accumulator.
    #[inline(always)]
    pub fn drain(&mut self, block_len: usize, mut take: impl FnMut(usize, &[f64])) {
        for (&column, block) in self.columns[..self.len].iter().zip(self.values.chunks_exact_mut(block_len)) {
            take(column as usize, block);
            block.fill(0.0);
            self.positions[column as usize] = ABSENT;
        }
        self.len = 0;
    }

    /// Appends it to a matrix as the next row, sorted by column, and clears the accumulator.
    #[inline(always)]
    pub fn append_to(&mut self, block_len: usize, matrix: &mut Stored<f64>) {
        self.columns[..self.len].sort_unstable();
        for &column in &self.columns[..self.len] {
            let position = self.positions[column as usize] as usize;
            matrix.columns.push(column);
            matrix.values.extend_from_slice(&self.values[position * block_len..][..block_len]);
        }
        matrix.end_row();
        self.drain(block_len, |_, _| {});
    }
}

/// A pool of `RowSums`. Each is as long as a full row, so there are only as many as there are concurrent tasks.
pub(super) struct RowSumsPool {
    column_count: usize,
    idle: Mutex<Vec<RowSums>>,
}

impl RowSumsPool {
    pub fn new(column_count: usize) -> RowSumsPool {
        RowSumsPool { column_count, idle: Mutex::default() }
    }

    pub fn lend(&self, work: impl FnOnce(&mut RowSums)) {
        let idle = || self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        let fresh =
            || RowSums { positions: vec![ABSENT; self.column_count], len: 0, columns: Vec::new(), values: Vec::new() };
        let spare = idle().pop();
        let mut sums = spare.unwrap_or_else(fresh);
        work(&mut sums);
        idle().push(sums);
    }
}
