//! Colouring chunks of rows so that they can run in parallel without races. The colours run one after another, and no
//! two chunks of the same colour conflict.
//!
//! If neighbouring rows have nearby indices, a few colours are enough. If not, the chunks run one by one.

use std::ops::Range;

use crate::chunks::Chunks;
use crate::matrix::Matrix;
use crate::threads::Threads;

/// A flag for each run of columns.
type Footprint = [bool; Chunks::MOST];

pub(super) struct Colouring {
    chunks: Chunks,
    colours: Vec<Vec<usize>>,
}

impl Colouring {
    /// For chunks that write the unknowns of their rows, and read those of their columns.
    pub fn for_sweeps(a: &Matrix, threads: &dyn Threads) -> Colouring {
        let chunks = a.chunks();
        let footprints = footprints(a, chunks, chunks.rows_each, threads);
        Colouring::greedy(chunks, &|one, other| footprints[one][other] || footprints[other][one])
    }

    /// For chunks that add to the unknowns of their columns.
    pub fn for_scattering(a: &Matrix, chunks: Chunks, column_count: usize, threads: &dyn Threads) -> Colouring {
        let footprints = footprints(a, chunks, column_count.div_ceil(Chunks::MOST).next_power_of_two(), threads);
        Colouring::greedy(chunks, &|one, other| {
            footprints[one].iter().zip(&footprints[other]).fold(false, |meet, (a, b)| meet | a & b)
        })
    }

    fn greedy(chunks: Chunks, conflict: &dyn Fn(usize, usize) -> bool) -> Colouring {
        let mut colours: Vec<Vec<usize>> = Vec::new();
        for chunk in 0..chunks.count() {
            match colours.iter_mut().find(|colour| colour.iter().all(|&other| !conflict(chunk, other))) {
                Some(colour) => colour.push(chunk),
                None => colours.push(vec![chunk]),
            }
        }
        Colouring { chunks, colours }
    }

    pub fn for_each(&self, is_backward: bool, threads: &dyn Threads, work: &(dyn Fn(Range<usize>) + Sync)) {
        for turn in 0..self.colours.len() {
            let colour = &self.colours[if is_backward { self.colours.len() - 1 - turn } else { turn }];
            threads.run(colour.len(), &|task| work(self.chunks.rows(colour[task])));
        }
    }
}

/// Which runs of columns each chunk has entries in. The length of a run is a power of two.
fn footprints(a: &Matrix, chunks: Chunks, run: usize, threads: &dyn Threads) -> Vec<Footprint> {
    let mut footprints = vec![[false; Chunks::MOST]; chunks.count()];
    Chunks::new(chunks.count(), a.scalars()).fill(threads, &mut footprints, &|own, footprints| {
        for (rows, footprint) in own.map(|chunk| chunks.rows(chunk)).zip(footprints) {
            for &column in &a.columns[a.offsets[rows.start] as usize..a.offsets[rows.end] as usize] {
                footprint[column as usize >> run.trailing_zeros()] = true;
            }
        }
    });
    footprints
}
