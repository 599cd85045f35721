// What test_torch.py and test_jax.py differentiate.

#[repr(u8)]
enum Phase {
    Ice = 1,
    Water,
}

struct Settings {
    gain: f32,
    offset: f32,
}

#[kernel]
fn mix<T>(x: &mut Array<T>, y: &mut Array<T>, count: &mut Array<i32>, w: &Array<T>, gain: T) {
    let i = tid();
    y[i] = x[i] * w[(i + 1) % w.len()];
    x[i] = gain * x[i].sin();
    count[i] += 1;
}

#[kernel]
fn scale<T>(x: &mut Array<T>, by: T) {
    x[tid()] *= by;
}

#[kernel]
fn multiply<T>(x: &mut Array<T>, by: &Array<T>) {
    x[tid()] *= by[tid()];
}

#[kernel]
fn transform(point: &mut Array<DVec3>, frame: &mut Array<DMat3>, shift: DVec3) {
    point[tid()] = frame[tid()] * point[tid()] + shift;
    frame[tid()] = frame[tid()] * DMat3::from_diagonal(shift);
}

#[kernel]
fn pick(out: &mut Array<f32>, from: &Array<f32>, at: &Array<i32>) {
    out[tid()] = from[at[tid()] - 1];
}

#[kernel]
fn melt(heat: &mut Array<f32>, phase: &Array<Phase>) {
    if phase[tid()] == Phase::Ice {
        heat[tid()] *= 0.5;
    }
}

#[kernel]
fn adjust(x: &mut Array<f32>, settings: Settings) {
    x[tid()] = x[tid()] * settings.gain + settings.offset;
}

#[kernel]
fn retune(settings: &mut Array<Settings>) {
    settings[tid()].gain = 1.0;
}

#[kernel]
fn crowd(x: &mut Array<f32>, near: &HashGrid) {}

#[kernel]
fn spread(u: &Array<f64>, next: &mut Array<f64>, rate: f64) {
    let (i, n) = (tid(), u.len());
    next[i] = u[i] + rate * (u[(i + 1) % n] - u[i]).sin();
}

#[procedure]
fn relax(u: &mut Array<f64>, rate: f64, times: i32) -> (f64, Array<f64>) {
    let mut next = zeros_like(u);
    for _ in 0..times {
        spread(u, next, rate);
        swap(u, next);
    }
    (sum(u * u), slice(u, [1], [u.len()]) * rate)
}

#[procedure]
fn tally(total: &mut f32, a: &Array<f32>) {
    *total = *total * 2.0 + sum(a);
}

#[procedure]
fn ramp(n: i32, slope: f32) -> Array<f32> {
    arange(n) as f32 * slope
}

#[procedure]
fn power(x: f32, n: i32) -> f32 {
    if n == 1 { x } else { x * power(x, n - 1) }
}

#[procedure]
fn positive(a: &Array<f32>) -> Array<f32> {
    filter(a * a, a > 0.0)
}

#[procedure]
fn spectrum(z: &Array<Complex<f64>>) -> Array<Complex<f64>> {
    fft(z * z)
}

#[procedure]
fn widen(a: &Array<f32>, shift: i32) -> (f64, i64) {
    (sum(a * a) as f64, 1_i64 << shift)
}
