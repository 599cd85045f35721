//! What the solvers do to one element, a float or a vector of floats, and the norm of an array of those.

/// `fixed` is a `bool`, or has one for each component.
fn choose<T>(if_free: T, if_fixed: T, fixed: bool) -> T { if fixed { if_fixed } else { if_free } }

fn choose<S, const N: usize>(if_free: Vector<S, N>, if_fixed: Vector<S, N>, fixed: Vector<bool, N>) -> Vector<S, N> {
    Vector::select(fixed, if_fixed, if_free)
}

/// Zero where it is fixed.
fn free<T, K>(value: T, fixed: K) -> T { choose(value, T::ZERO, fixed) }

/// Zero if the divisor is, so that a solve which goes well makes no NaN for `--sanitize` to find.
fn over<T>(value: T, divisor: T::Scalar) -> T { if divisor == 0.0 { T::ZERO } else { value / divisor } }

fn dot<S: Float>(a: S, b: S) -> S { a * b }
fn dot<S, const N: usize>(a: Vector<S, N>, b: Vector<S, N>) -> S { a.dot(b) }

/// The sum of this over an array gives two inner products, in one trip through memory.
fn dots<T>(a: T, b: T, c: T) -> Vector<T::Scalar, 2> { Vector::from_array([dot(a, b), dot(a, c)]) }

/// The same for the three that two arrays have.
fn gram<T>(a: T, b: T) -> Vector<T::Scalar, 3> { Vector::from_array([dot(a, a), dot(a, b), dot(b, b)]) }

/// The Euclidean norm, by Blue's method: small, ordinary and large elements are scaled and summed apart, so that no square
/// overflows or vanishes.
#[procedure]
fn norm<V>(v: V) -> _ { root_of_squares(sum(scaled_squares(v))) }

fn scaled_squares<T>(value: T) -> Vector<T::Scalar, 3> {
    let size = largest(value);
    let is_small = size < T::Scalar::power_of_two(-3 * T::Scalar::MAX_EXP / 8);
    let is_large = size > T::Scalar::power_of_two(3 * T::Scalar::MAX_EXP / 8);
    let scale = blue_scale::<T::Scalar>();
    let scaled = value * if is_small { scale } else if is_large { 1.0 / scale } else { 1.0 };
    let is_own = Vector::from_array([is_small, !is_small && !is_large, is_large]);
    Vector::select(is_own, Vector::<T::Scalar, 3>::splat(dot(scaled, scaled)), Vector::<T::Scalar, 3>::ZERO)
}

fn root_of_squares<S>(squares: Vector<S, 3>) -> S {
    let small = squares[0].sqrt() / blue_scale::<S>();
    let large = squares[2].sqrt() * blue_scale::<S>();
    small.hypot(squares[1].sqrt()).hypot(large)
}

fn blue_scale<S>() -> S { S::power_of_two(5 * S::MAX_EXP / 8) }

fn largest<S: Float>(value: S) -> S { value.abs() }
fn largest<S, const N: usize>(value: Vector<S, N>) -> S { value.abs().max_element() }

/// Numbers from -1 to 1 that depend on the key alone, so that they are the same on any device and any number of shards.
fn noise<S: Float>(like: S, key: i32) -> S {
    let mut bits = (key as u32 + 1) * 0x9E37_79B9;
    bits = (bits ^ (bits >> 16)) * 0x85EB_CA6B;
    bits = (bits ^ (bits >> 13)) * 0xC2B2_AE35;
    (bits as i32) as S * S::power_of_two(-31)
}

fn noise<S, const N: usize>(mut like: Vector<S, N>, key: i32) -> Vector<S, N> {
    for k in 0..N { like[k] = noise(like[k], key * N + k); }
    like
}

/// Jacobi's weight for an entry of the diagonal. One that has no inverse leaves its unknown as it is.
fn inverse_block<S: Float, K>(entry: S, fixed: K) -> S { if entry.is_normal() { 1.0 / entry } else { 1.0 } }

fn inverse_block<S, const N: usize>(block: Matrix<S, N, N>, fixed: bool) -> Matrix<S, N, N> {
    inverse_block(block, Vector::<bool, N>::splat(fixed))
}

/// The block is scaled to a unit diagonal first. If it is singular even so, the weight is that scaling alone.
fn inverse_block<S, const N: usize>(block: Matrix<S, N, N>, fixed: Vector<bool, N>) -> Matrix<S, N, N> {
    let mut scales = Vector::<S, N>::ZERO;
    for k in 0..N { scales[k] = inverse_block(block[[k, k]].abs(), false).sqrt(); }
    let mut scaled = Matrix::<S, N, N>::IDENTITY;
    for col in 0..N {
        for row in 0..N {
            if !fixed[row] && !fixed[col] { scaled[[row, col]] = block[[row, col]] * scales[row] * scales[col]; }
        }
    }
    let mut inverse = scaled.inverse();
    let mut is_sound = true;
    for col in 0..N { is_sound &= inverse[col].abs().element_sum() < 0.01 / S::EPSILON; }
    if !is_sound { inverse = Matrix::<S, N, N>::IDENTITY; }
    for col in 0..N { inverse[col] *= scales * scales[col]; }
    inverse
}
