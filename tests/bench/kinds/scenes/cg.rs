//! Groundwater in uneven soil. Each implicit step is solved by conjugate gradients, preconditioned by the diagonal.

/// `east` and `north` are the conductances to the next cell along each axis. No water leaves the field.
#[kernel]
fn apply(out: &mut Array2<f64>, p: &Array2<f64>, east: &Array2<f64>, north: &Array2<f64>) {
    let (i, j) = tid2();
    let centre = p[[i, j]];
    let mut sum = centre;
    if i > 0 {
        sum += east[[i - 1, j]] * (centre - p[[i - 1, j]]);
    }
    if i + 1 < p.dim(0) {
        sum += east[[i, j]] * (centre - p[[i + 1, j]]);
    }
    if j > 0 {
        sum += north[[i, j - 1]] * (centre - p[[i, j - 1]]);
    }
    if j + 1 < p.dim(1) {
        sum += north[[i, j]] * (centre - p[[i, j + 1]]);
    }
    out[[i, j]] = sum;
}

#[procedure]
fn seep(head: &mut Array2<f64>, east: &Array2<f64>, north: &Array2<f64>, diagonal: &Array2<f64>, tolerance: f64) {
    let mut q = zeros_like(head);
    apply(&mut q, head, east, north);
    let mut r = head - q;
    let mut p = r / diagonal;
    let mut rho = inner(r, p);
    while rho > tolerance * tolerance {
        apply(&mut q, p, east, north);
        let alpha = rho / inner(p, q);
        *head += alpha * p;
        r -= alpha * q;
        let z = r / diagonal;
        let previous = rho;
        rho = inner(r, z);
        p = z + rho / previous * p;
    }
}
