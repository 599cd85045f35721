fn opaque_f64(x: f64) -> f64 {
    return bitcast<f64>(bitcast<u64>(x) ^ u64(zero));
}

// Vulkan asks no more digits of an `f64` quotient or root than of an `f32` one.
fn f64_division() -> bool {
    let x = opaque_f64(f64(member + 3u));
    let one = opaque_f64(opaque_f64(opaque_f64(1.0) / x) * x);
    let root = opaque_f64(sqrt(x));
    return (abs(one - 1.0) < 1e-15) & (abs(opaque_f64(root * root) - x) < 2e-15 * x);
}
