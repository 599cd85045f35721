//! Cuts a launch's threads into chunks for the workers.

use std::ops::Range;

/// Chunks start at multiples of the widest body, where there are enough threads for that, or else of one vector.
pub(super) const GRAIN: usize = 64;
const VECTOR: usize = 16;

#[derive(Clone, Copy)]
pub(super) struct Chunks {
    pub count: usize,
    threads: usize,
    grain: usize,
}

impl Chunks {
    /// Makes at most `most` chunks. Whole rows are preferred, which keeps vectors aligned with the rows.
    pub fn new(shape: [i32; 4], most: usize, workers: usize) -> Chunks {
        let threads = shape.iter().map(|&dim| dim as usize).product::<usize>();
        let row = shape.iter().rfind(|&&dim| dim > 1).map_or(1, |&dim| dim as usize);
        match [row, GRAIN].into_iter().find(|&grain| threads / grain >= 2 * most.clamp(1, 8)) {
            Some(grain) => Chunks::of_grains(threads, grain, most),
            None if threads >= VECTOR * workers => Chunks::of_grains(threads, VECTOR, most),
            // A partial vector takes as long as a full one, so no worker should get more than one.
            None => Chunks::of_grains(threads, 1, most.min(workers)),
        }
    }

    /// Makes at most `most` chunks, which start at multiples of `grain`.
    pub fn of_grains(threads: usize, grain: usize, most: usize) -> Chunks {
        Chunks { count: most.clamp(1, threads.div_ceil(grain).max(1)), threads, grain }
    }

    pub fn threads(&self, chunk: usize) -> Range<usize> {
        let grains = self.threads.div_ceil(self.grain);
        let start = |chunk: usize| (chunk * grains / self.count * self.grain).min(self.threads);
        start(chunk)..start(chunk + 1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ends(shape: [i32; 4], most: usize) -> Vec<usize> {
        let chunks = Chunks::new(shape, most, 2);
        (0..chunks.count).map(|chunk| chunks.threads(chunk).end).collect()
    }

    #[test]
    fn few_threads_with_much_to_do_keep_their_vectors_whole() {
        assert_eq!(ends([1, 5, 16, 1], 64), [16, 32, 48, 64, 80]);
        assert_eq!(ends([40, 1, 1, 1], 64), [16, 32, 40]);
        assert_eq!(ends([16, 1, 1, 1], 64), [8, 16]);
    }

    #[test]
    fn chunks_are_whole_rows_where_there_are_enough() {
        assert_eq!(ends([9, 100, 1, 1], 2), [400, 900]);
        assert_eq!(ends([3, 100, 1, 1], 2), [128, 300]);
    }
}
