//! A transform by decimation in frequency, of all the columns of a panel at once.
//!
//! All of it is inlined into the function that pulp compiles for the processor's vector instructions.

use pulp::Simd;
use rustfft::num_complex::{Complex, Complex64};

use super::roots::{Direction, factorise, root_of_unity};
use super::vector::Real;

const RADICES: [usize; 5] = [4, 2, 3, 5, 7];
/// For a longer line, the panel and the twiddle factors would take much memory.
const LONGEST: usize = 1 << 16;
/// The stages run one after another on a part of the panel that fits in the L1 cache.
const CACHED_BYTES: usize = 24 << 10;

pub(super) struct Stages<T> {
    stages: Vec<Stage<T>>,
    /// The row in which each frequency ends up.
    pub rows: Vec<usize>,
}

impl<T: Real> Stages<T> {
    /// `None` if the length is too large, or has a large prime factor.
    pub fn new(len: usize, direction: Direction) -> Option<Stages<T>> {
        let mut stages = Vec::new();
        let mut rows = vec![0];
        let mut part_len = len;
        for radix in factorise(len, &RADICES).filter(|_| len <= LONGEST)? {
            stages.push(Stage::new(part_len, radix, direction));
            part_len /= radix;
            let earlier = &rows;
            rows = (0..radix).flat_map(|digit| earlier.iter().map(move |row| row + digit * part_len)).collect();
        }
        Some(Stages { stages, rows })
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    /// A row of the panel is `width` vectors. Once the transforms are short enough for the cache, each goes through all its
    /// stages before the next.
    #[inline(always)]
    pub fn run<S: Simd>(&self, simd: S, panel: &mut [T::Vector<S>], width: usize) {
        let is_short = |stage: &&Stage<T>| stage.len * width * size_of::<T::Vector<S>>() <= CACHED_BYTES;
        let step = self.stages.iter().find(is_short).map_or(1, |stage| stage.len);
        for start in (0..self.len()).step_by(step) {
            for stage in self.stages.iter().filter(|stage| stage.len <= step || start.is_multiple_of(stage.len)) {
                stage.run(simd, &mut panel[start * width..][..stage.len.max(step) * width], width);
            }
        }
    }
}

/// Splits each transform of `len` into `radix` shorter ones.
struct Stage<T> {
    len: usize,
    radix: usize,
    /// The `radix`th roots of unity.
    roots: Vec<Factor<T>>,
    /// `radix` twiddle factors for each butterfly.
    twiddles: Vec<Factor<T>>,
}

/// A complex factor, stored as two multipliers: one for a number's parts, and one for its parts swapped.
pub(super) type Factor<T> = [Complex<T>; 2];

pub(super) fn factor<T: Real>(Complex64 { re, im }: Complex64) -> Factor<T> {
    [Complex::new(T::of(re), T::of(re)), Complex::new(T::of(-im), T::of(im))]
}

#[inline(always)]
pub(super) fn multiply<T: Real, S: Simd>(
    simd: S,
    numbers: T::Vector<S>,
    [straight, swapped]: Factor<T>,
) -> T::Vector<S> {
    let product = T::times(simd, numbers, T::splat(simd, straight));
    T::times_plus(simd, T::swap(simd, numbers), T::splat(simd, swapped), product)
}

impl<T: Real> Stage<T> {
    fn new(len: usize, radix: usize, direction: Direction) -> Stage<T> {
        let root = |count: usize, parts: usize| factor(root_of_unity(count as u64, parts as u64, direction));
        let roots = (0..radix).map(|count| root(count, radix)).collect();
        let twiddles = (0..len).map(|at| root(at / radix * (at % radix), len)).collect();
        Stage { len, radix, roots, twiddles }
    }

    #[inline(always)]
    fn run<S: Simd>(&self, simd: S, panel: &mut [T::Vector<S>], width: usize) {
        match self.radix {
            2 => self.butterflies::<S, 2>(simd, panel, width),
            3 => self.butterflies::<S, 3>(simd, panel, width),
            4 => self.butterflies::<S, 4>(simd, panel, width),
            5 => self.butterflies::<S, 5>(simd, panel, width),
            _ => self.butterflies::<S, 7>(simd, panel, width),
        }
    }

    #[inline(always)]
    fn butterflies<S: Simd, const R: usize>(&self, simd: S, panel: &mut [T::Vector<S>], width: usize) {
        let roots = splat_each::<T, S, R>(simd, &self.roots);
        let span = self.len / R * width;
        let mut rest = panel;
        while let Some(whole) = rest.split_off_mut(..R * span) {
            for j in 0..self.len / R {
                let twiddles = self.twiddles.as_chunks::<R>().0[j];
                let mut later = &mut whole[j * width..];
                let rows: [_; R] = std::array::from_fn(|_| {
                    &mut later.split_off_mut(..span.min(later.len())).expect("it is no longer than the rest")[..width]
                });
                #[expect(clippy::needless_range_loop, reason = "it indexes each of the rows")]
                for column in 0..width {
                    let mut parts = butterfly::<T, S, R>(simd, std::array::from_fn(|r| rows[r][column]), &roots);
                    if j > 0 {
                        for r in 1..R {
                            parts[r] = multiply(simd, parts[r], twiddles[r]);
                        }
                    }
                    for r in 0..R {
                        rows[r][column] = parts[r];
                    }
                }
            }
        }
    }
}

#[inline(always)]
fn splat_each<T: Real, S: Simd, const R: usize>(simd: S, factors: &[Factor<T>]) -> [[T::Vector<S>; 2]; R] {
    let mut vectors: [[T::Vector<S>; 2]; R] = [bytemuck::Zeroable::zeroed(); R];
    for (vector, factor) in vectors.iter_mut().zip(&factors[..R]) {
        *vector = [T::splat(simd, factor[0]), T::splat(simd, factor[1])];
    }
    vectors
}

/// The transform of length `R`, which is 2, 4 or odd.
#[inline(always)]
fn butterfly<T: Real, S: Simd, const R: usize>(
    simd: S,
    parts: [T::Vector<S>; R],
    roots: &[[T::Vector<S>; 2]; R],
) -> [T::Vector<S>; R] {
    let mut joined = parts;
    if R == 2 {
        [joined[0], joined[1]] = sum_and_difference::<T, S>(simd, parts[0], parts[1]);
    } else if R == 4 {
        let [even_sum, even_difference] = sum_and_difference::<T, S>(simd, parts[0], parts[2]);
        let [odd_sum, odd_difference] = sum_and_difference::<T, S>(simd, parts[1], parts[3]);
        let turned = T::times(simd, T::swap(simd, odd_difference), roots[1][1]);
        [joined[0], joined[2]] = sum_and_difference::<T, S>(simd, even_sum, odd_sum);
        [joined[1], joined[3]] = sum_and_difference::<T, S>(simd, even_difference, turned);
    } else {
        // The frequencies `q` and `R - q` share their products.
        let mut pairs = parts;
        for r in 1..R / 2 + 1 {
            let [sum, difference] = sum_and_difference::<T, S>(simd, parts[r], parts[R - r]);
            [pairs[r], pairs[R - r]] = [sum, T::swap(simd, difference)];
            joined[0] = T::plus(simd, joined[0], sum);
        }
        for q in 1..R / 2 + 1 {
            let mut even = T::times_plus(simd, pairs[1], roots[q][0], parts[0]);
            let mut odd = T::times(simd, pairs[R - 1], roots[q][1]);
            for r in 2..R / 2 + 1 {
                even = T::times_plus(simd, pairs[r], roots[q * r % R][0], even);
                odd = T::times_plus(simd, pairs[R - r], roots[q * r % R][1], odd);
            }
            [joined[q], joined[R - q]] = sum_and_difference::<T, S>(simd, even, odd);
        }
    }
    joined
}

#[inline(always)]
fn sum_and_difference<T: Real, S: Simd>(simd: S, a: T::Vector<S>, b: T::Vector<S>) -> [T::Vector<S>; 2] {
    [T::plus(simd, a, b), T::minus(simd, a, b)]
}
