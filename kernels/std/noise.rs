//! Noise
//!
//! A seed is any integer, and only its value matters. `p` counts cells of the lattice, and a `period` of 0 leaves its axis
//! open. [Fields](fields.md#noise) has the details.

/// Perlin's gradient noise in 1 to 4 dimensions, from -1 to 1.
pub fn perlin_noise<S: Integer, T: Float, const N: usize>(seed: S, p: Vector<T, N>) -> T {
    perlin_noise_periodic(seed, p, Vector::<i32, N>::ZERO)
}

pub fn perlin_noise<S: Integer, T: Float>(seed: S, p: T) -> T { perlin_noise_periodic(seed, p, 0) }

pub fn perlin_noise_periodic<S: Integer, T: Float, const N: usize>(seed: S, p: Vector<T, N>, period: Vector<i32, N>) -> T {
    lattice_cell(p as Vector<T::Wide, N>, period).noise(noise_key(seed, 0)).0 as T
}

pub fn perlin_noise_periodic<S: Integer, T: Float>(seed: S, p: T, period: i32) -> T {
    perlin_noise_periodic(seed, Vector::<T, 1>::splat(p), Vector::<i32, 1>::splat(period))
}

/// A field with no divergence: the curl of Perlin noise.
pub fn curl_noise<S: Integer, T: Float>(seed: S, p: Vector<T, 2>) -> Vector<T, 2> { curl_noise_periodic(seed, p, IVec2::ZERO) }
pub fn curl_noise<S: Integer, T: Float>(seed: S, p: Vector<T, 3>) -> Vector<T, 3> { curl_noise_periodic(seed, p, IVec3::ZERO) }
/// The last coordinate is time.
pub fn curl_noise<S: Integer, T: Float>(seed: S, p: Vector<T, 4>) -> Vector<T, 3> { curl_noise_periodic(seed, p, IVec4::ZERO) }

pub fn curl_noise_periodic<S: Integer, T: Float>(seed: S, p: Vector<T, 2>, period: IVec2) -> Vector<T, 2> {
    let (_, slope) = lattice_cell(p as Vector<T::Wide, 2>, period).noise(noise_key(seed, 0));
    Vector::<T, 2>::new(slope.y as T, -slope.x as T)
}

pub fn curl_noise_periodic<S: Integer, T: Float>(seed: S, p: Vector<T, 3>, period: IVec3) -> Vector<T, 3> {
    lattice_cell(p as Vector<T::Wide, 3>, period).curl(seed) as Vector<T, 3>
}

pub fn curl_noise_periodic<S: Integer, T: Float>(seed: S, p: Vector<T, 4>, period: IVec4) -> Vector<T, 3> {
    lattice_cell(p as Vector<T::Wide, 4>, period).curl(seed) as Vector<T, 3>
}

/// The sum of `gain.powi(k) * perlin_noise(seed + k, p * lacunarity.powi(k))` for `k` in `0..octaves`.
pub fn perlin_noise<S: Integer, P>(seed: S, p: P, octaves: i32, lacunarity: P::Scalar, gain: P::Scalar) -> P::Scalar {
    sum_of_octaves(seed, p, octaves, lacunarity, gain, |seed, p| perlin_noise(seed, p))
}

/// The same sum of `curl_noise`. It has as many components as that.
pub fn curl_noise<S: Integer, P>(seed: S, p: P, octaves: i32, lacunarity: P::Scalar, gain: P::Scalar) -> Vector<P::Scalar, { P::LEN - P::LEN / 4 }> {
    sum_of_octaves(seed, p, octaves, lacunarity, gain, |seed, p| curl_noise(seed, p))
}

fn sum_of_octaves<S, P, R>(seed: S, mut p: P, octaves: i32, lacunarity: P::Scalar, gain: P::Scalar, noise: impl Fn(S, P) -> R) -> R {
    let mut total = R::ZERO;
    let mut amplitude = P::Scalar::ONE;
    for octave in 0..octaves {
        total += noise(seed + octave as S, p) * amplitude;
        p *= lacunarity;
        amplitude *= gain;
    }
    total
}

/// The cell that a point is in.
struct LatticeCell<T, const N: usize> {
    /// The integer coordinates of its lowest and its highest corner.
    ends: [Vector<i32, N>; 2],
    /// From the lowest corner to the point.
    offset: Vector<T, N>,
}

fn lattice_cell<T: Float, const N: usize>(p: Vector<T, N>, period: Vector<i32, N>) -> LatticeCell<T, N> {
    if N > 4 { compile_error!("noise has 1 to 4 dimensions"); }
    let mut ends = [period; 2];
    for axis in 0..N {
        assert!(period[axis] >= 0, "the period of noise cannot be negative, but it is {}", period[axis]);
        let low = p[axis].floor();
        // An open axis repeats after 2³² cells.
        let turns = (low * T::power_of_two(-32) + 0.5).floor();
        let index = if period[axis] == 0 { (low - turns * T::power_of_two(32)) as i32 } else { low.wrapped_index(period[axis]) };
        ends[0][axis] = index;
        ends[1][axis] = if index + 1 == period[axis] { 0 } else { index + 1 };
    }
    LatticeCell::<T, N> { ends, offset: p - p.floor() }
}

impl<T: Float, const N: usize> LatticeCell<T, N> {
    /// The noise and its gradient.
    fn noise(self, key: u32) -> (T, Vector<T, N>) {
        let mut values = [T::ZERO; { 1 << N }];
        let mut slopes = [Vector::<T, N>::ZERO; { 1 << N }];
        // Two loops, each short enough to be always unrolled. Corners then share the hashes of their first coordinates.
        for pair in 0..1 << (N - 1) {
            for corner in 2 * pair..2 * pair + 2 {
                let mut hash = key;
                let mut offset = self.offset;
                for axis in 0..N {
                    let end = corner >> axis & 1;
                    hash = scrambled(hash + self.ends[end][axis] as u32);
                    offset[axis] -= end as T;
                }
                slopes[corner] = Self::corner_slope(hash);
                values[corner] = slopes[corner].dot(offset);
            }
        }
        for axis in 0..N {
            // The quintic has no slope or curvature at either end, so the noise has two continuous derivatives.
            let t = self.offset[axis];
            let blend = t * t * t * (t * (6.0 * t - 15.0) + 10.0);
            let blend_slope = 30.0 * (t * (1.0 - t)) * (t * (1.0 - t));
            for pair in 0..1 << (N - 1 - axis) {
                let rise = values[2 * pair + 1] - values[2 * pair];
                values[pair] = values[2 * pair] + rise * blend;
                slopes[pair] = slopes[2 * pair].lerp_monotonic(slopes[2 * pair + 1], blend);
                slopes[pair][axis] += rise * blend_slope;
            }
        }
        (values[0], slopes[0])
    }

    /// No point is further than √N / 2 from the corners, on average by their weights. So slopes of length 2 / √N keep the
    /// noise within 1. One dimension has only two directions, so there the length varies too.
    fn corner_slope(hash: u32) -> Vector<T, N> {
        let bits = if N == 4 { 8 } else { 10 };
        let mut slope = Vector::<T, N>::ZERO;
        // Odd numbers, so none is 0.
        for axis in 0..N { slope[axis] = ((hash << (bits * axis)) as i32 >> (31 - bits) | 1) as T; }
        slope * if N == 1 { T::power_of_two(1 - bits) } else { 2.0 / (slope.length_squared() * N as T).sqrt() }
    }

    fn curl<S: Integer>(self, seed: S) -> Vector<T, 3> {
        let (_, x) = self.noise(noise_key(seed, 1));
        let (_, y) = self.noise(noise_key(seed, 2));
        let (_, z) = self.noise(noise_key(seed, 3));
        Vector::<T, 3>::new(z.y - y.z, x.z - z.x, y.x - x.y)
    }
}

/// One seed has a key for each of several independent noises.
fn noise_key<S: Integer>(seed: S, stream: u32) -> u32 {
    scrambled(scrambled(scrambled(seed as u32 + 0x9e37_79b9) + seed.high_word()) + stream)
}

/// The finaliser of Appleby's MurmurHash3: each bit of the result depends on all of those of `x`.
fn scrambled(x: u32) -> u32 {
    let x = (x ^ x >> 16) * 0x85eb_ca6b;
    let x = (x ^ x >> 13) * 0xc2b2_ae35;
    x ^ x >> 16
}
