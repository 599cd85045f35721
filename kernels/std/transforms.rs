// What one thread does in the launches that the engine makes for `fft`, `matmul` and their kin.
//
// A transform sees an array as a flat `[outer, len, inner]`, and works along `len`.

/// One butterfly of a stage of Stockham's algorithm, which needs no reordering. The stages before this one have made
/// transforms of length `done`, and it joins `R` of those. `roots` has the `len`th roots of unity, in the transform's order.
fn butterfly<const R: usize, T: Float>(
    out: &mut Array<Complex<T>>,
    from: &Array<Complex<T>>,
    roots: &Array<Complex<T>>,
    [inner, done]: [i32; 2],
    thread: i32,
) {
    let len = roots.len();
    let count = len / R;
    let j = thread / inner % count;
    let start = thread / inner / count * len * inner + thread % inner;
    let k = j % done;
    let mut parts = [Complex::<T>::ZERO; R];
    for r in 0..R {
        let part = from[start + (j + r * count) * inner];
        parts[r] = if r == 0 { part } else { part * roots[r * k * (count / done)] };
    }
    let joined = short_transform(parts, roots);
    for r in 0..R { out[start + ((j - k) * R + k + r * done) * inner] = joined[r]; }
}

fn short_transform<T: Float>([a, b]: [Complex<T>; 2], roots: &Array<Complex<T>>) -> [Complex<T>; 2] { [a + b, a - b] }

fn short_transform<T: Float>([a, b, c, d]: [Complex<T>; 4], roots: &Array<Complex<T>>) -> [Complex<T>; 4] {
    let turned = Complex::new(d.im - b.im, b.re - d.re) * roots[roots.len() / 4].im;
    [(a + c) + (b + d), (a - c) + turned, (a + c) - (b + d), (a - c) - turned]
}

/// Of an odd length. The frequencies `q` and `R - q` share their products.
fn short_transform<T: Float, const R: usize>(parts: [Complex<T>; R], roots: &Array<Complex<T>>) -> [Complex<T>; R] {
    let mut joined = [parts[0]; R];
    for q in 1..=R / 2 {
        joined[0] += parts[q] + parts[R - q];
        let mut even = parts[0];
        let mut odd = Complex::<T>::ZERO;
        for r in 1..=R / 2 {
            let root = roots[q * r % R * (roots.len() / R)];
            even += (parts[r] + parts[R - r]) * root.re;
            odd += (parts[r] - parts[R - r]) * root.im;
        }
        let turned = Complex::new(-odd.im, odd.re);
        joined[q] = even + turned;
        joined[R - q] = even - turned;
    }
    joined
}

/// For an element of an array with that length: its index along the axis, and where its line starts in `from`.
fn line_of([inner, from_len, len]: [i32; 3], position: i32) -> (i32, i32) {
    (position / inner % len, position / inner / len * from_len * inner + position % inner)
}

/// An element of the array whose lines are those of `from`, cropped or padded with zeros.
fn resized<T: Float>(from: &Array<Complex<T>>, layout: [i32; 3], position: i32) -> Complex<T> {
    let [inner, from_len, _] = layout;
    let (k, start) = line_of(layout, position);
    if k < from_len { from[start + k * inner] } else { Complex::<T>::ZERO }
}

/// The same, times a weight for each index along the axis.
fn weighted<T: Float>(
    from: &Array<Complex<T>>,
    weights: &Array<Complex<T>>,
    layout: [i32; 3],
    position: i32,
) -> Complex<T> {
    resized(from, layout, position) * weights[line_of(layout, position).0.min(weights.len() - 1)]
}

/// An element of the whole spectrum of a real array, from the frequencies that are not negative.
fn mirrored<T: Float>(from: &Array<Complex<T>>, layout: [i32; 3], position: i32) -> Complex<T> {
    let [inner, from_len, len] = layout;
    let (k, start) = line_of(layout, position);
    let frequency = k.min(len - k);
    let value = if frequency < from_len { from[start + frequency * inner] } else { Complex::<T>::ZERO };
    if k == 0 || k == len - k { Complex::from(value.re) } else if k == frequency { value } else { value.conj() }
}

/// One element of the spectrum of a real array, whose rows have that length, from the frequencies that `rfft` gives.
fn complete_spectrum<T: Float>(
    out: &mut Array<Complex<T>>,
    half: &Array<Complex<T>>,
    opposite_rows: &Array<i32>,
    len: i32,
    (row, k): (i32, i32),
) {
    let kept = len / 2 + 1;
    out[row * len + k] = if k < kept { half[row * kept + k] } else { half[opposite_rows[row] * kept + len - k].conj() };
}

/// An entry of the product of a matrix with a matrix or a vector.
fn product_entry<T, B>(a: &Array2<T>, b: &B, row: i32, col: i32) -> T {
    let len = a.dim(1);
    assert!(len == b.dim(0), "`matmul` was given {} columns and {} rows", len, b.dim(0));
    // Summing in runs keeps down the rounding error of a long sum.
    let mut total = T::ZERO;
    for first in (0..len).step_by(256) {
        let mut part = T::ZERO;
        for k in first..first + (len - first).min(256) { part += a[[row, k]] * entry(b, k, col); }
        total += part;
    }
    total
}

fn entry<T>(b: &Array<T>, row: i32, col: i32) -> T { b[row] }
fn entry<T>(b: &Array2<T>, row: i32, col: i32) -> T { b[[row, col]] }
