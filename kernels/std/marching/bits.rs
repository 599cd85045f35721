//! A bit for each sample of a grid, and lists of the bits that are set.

/// One bit of an array of words.
pub struct Bit {
    word: i32,
    bit: i32,
}

/// A word holds 32 samples along the first axis, so threads side by side read samples side by side. The words are in
/// row-major order. A word of zeros ends each of the other axes, so that no sample is a neighbour of the next row's first.
pub struct Layout<const N: usize> {
    /// The shape of the words, without those zeros.
    filled: Vector<i32, N>,
    stride: Vector<i32, N>,
    len: i32,
}

pub fn layout_for<const N: usize>(samples: Vector<i32, N>) -> Layout<N> {
    let filled = samples.with_x((samples.x as u32).div_ceil(32) as i32);
    let mut stride = Vector::<i32, N>::ONE;
    for axis in (1..N).rev() { stride[axis - 1] = stride[axis] * (filled[axis] + 1); }
    Layout::<N> { filled, stride, len: stride.x * filled.x }
}

impl<const N: usize> Layout<N> {
    /// From a cell's lowest corner to this one.
    fn offset(self, corner: i32) -> Vector<i32, N> {
        let mut offset = Vector::<i32, N>::ZERO;
        for axis in 0..N { offset[axis] = corner >> axis & 1; }
        offset
    }

    fn corner(self, cell: Bit, corner: i32) -> Bit {
        let offset = self.offset(corner);
        let bit = cell.bit + offset.x;
        Bit { word: cell.word + offset.with_x(bit >> 5).dot(self.stride), bit: bit & 31 }
    }

    fn indices(self, sample: Bit) -> Vector<i32, N> {
        let mut indices = Vector::<i32, N>::ZERO;
        let mut rest = sample.word;
        for axis in 0..N - 1 {
            indices[axis] = rest / self.stride[axis];
            rest -= indices[axis] * self.stride[axis];
        }
        indices[N - 1] = rest;
        indices.with_x(indices.x * 32 + sample.bit)
    }

    /// For each sample of a word, the bit of that corner of its cell.
    fn ahead(self, words: &Array<u32>, word: i32, corner: i32) -> u32 {
        let there = word + self.offset(corner & !1).dot(self.stride);
        let own = word_or_zero(words, there);
        if corner & 1 == 0 { own } else { own >> 1 | word_or_zero(words, there + self.stride.x) << 31 }
    }

    /// For each sample of a word, the bit of the cell that has it as that corner.
    fn behind(self, words: &Array<u32>, word: i32, corner: i32) -> u32 {
        let there = word - self.offset(corner & !1).dot(self.stride);
        let own = word_or_zero(words, there);
        if corner & 1 == 0 { own } else { own << 1 | word_or_zero(words, there - self.stride.x) >> 31 }
    }
}

fn word_or_zero(words: &Array<u32>, word: i32) -> u32 { if word >= 0 && word < words.len() { words[word] } else { 0 } }

impl Bit {
    /// Its index in the list that `set_bits` gives.
    fn count_before(self, words: &Array<u32>, ends: &Array<i32>) -> i32 {
        ends[self.word] - (words[self.word] >> self.bit).count_ones() as i32
    }
}

/// A list of the bits that are set, in order, and where those of each word end in it.
#[procedure]
pub fn set_bits(words: &Array<u32>) -> (Array<Bit>, Array<i32>) {
    let ends = scan(words.count_ones() as i32);
    let count = total(ends);
    let mut list = zeros::<Bit>([count]);
    list_set_bits(words, ends, &mut list);
    (list, ends)
}

#[kernel]
fn list_set_bits(words: &Array<u32>, ends: &Array<i32>, list: &mut Array<Bit>) {
    let word = tid();
    let mut left = words[word];
    while left != 0 {
        list[ends[word] - left.count_ones() as i32] = Bit { word, bit: left.trailing_zeros() as i32 };
        left &= left - 1;
    }
}

/// The last of some running sums.
pub fn total(ends: &Array<i32>) -> i32 { if ends.is_empty() { 0 } else { ends[ends.len() - 1] } }
