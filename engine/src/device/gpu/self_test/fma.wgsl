// FLOAT is the type, and SMALL a power of two whose square vanishes beside 1.
//
// Some drivers split every `fma` and fuse it again only if nothing else uses the product, so one product here is shared.
fn FLOAT_fma() -> bool {
    let a = opaque_FLOAT(1.0 + SMALL);
    let rounded = opaque_FLOAT(a * a);
    let with_shared_product = opaque_FLOAT(fma(a, a, -rounded));
    let with_constant = opaque_FLOAT(fma(a, FLOAT(1.0 - SMALL), opaque_FLOAT(-1.0)));
    return (with_shared_product == SMALL * SMALL) & (with_constant == -SMALL * SMALL);
}
