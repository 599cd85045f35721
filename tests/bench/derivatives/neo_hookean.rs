// A neo-Hookean tetrahedron's gradient and Hessian: from its energy, and derived by hand. `T` is `f32` or `f64`.

type V = Vector<T, 3>;
type M = Matrix<T, 3, 3>;
type Stiffness = Matrix<T, 12, 12>;

/// `rest` is the inverse of the edges at rest. `mu` and `lambda` include the volume.
fn energy(x: [V; 4], rest: M, mu: T, lambda: T) -> T {
    let f = deformation(x, rest);
    let log_volume = f.determinant().ln();
    0.5 * mu * ((f.transpose() * f).trace() - 3.0) - mu * log_volume + 0.5 * lambda * log_volume * log_volume
}

fn deformation(x: [V; 4], rest: M) -> M {
    M::from_cols(x[1] - x[0], x[2] - x[0], x[3] - x[0]) * rest
}

fn corners(position: &Array<V>, tet: IVec4) -> [V; 4] {
    [position[tet.x], position[tet.y], position[tet.z], position[tet.w]]
}

/// The determinant, and the inverse's transpose times it.
fn cofactors(f: M) -> (T, M) {
    let cofactors = M::from_cols(f.col(1).cross(f.col(2)), f.col(2).cross(f.col(0)), f.col(0).cross(f.col(1)));
    (f.col(0).dot(cofactors.col(0)), cofactors)
}

/// A matrix's columns for the last three corners, after their negated sum for the first.
fn for_corners(m: M) -> [V; 4] {
    [-(m.col(0) + m.col(1) + m.col(2)), m.col(0), m.col(1), m.col(2)]
}

#[kernel]
fn gradient_from_energy(out: &mut Array<[V; 4]>, position: &Array<V>, tet: &Array<IVec4>, rest: &Array<M>, mu: T, lambda: T) {
    let i = tid();
    out[i] = gradient(|x| energy(x, rest[i], mu, lambda), corners(position, tet[i]));
}

#[kernel]
fn gradient_by_hand(out: &mut Array<[V; 4]>, position: &Array<V>, tet: &Array<IVec4>, rest: &Array<M>, mu: T, lambda: T) {
    let i = tid();
    let f = deformation(corners(position, tet[i]), rest[i]);
    let (volume, cofactors) = cofactors(f);
    let stress = mu * f + (lambda * volume.ln() - mu) / volume * cofactors;
    out[i] = for_corners(stress * rest[i].transpose());
}

#[kernel]
fn hessian_from_energy(out: &mut Array<Stiffness>, position: &Array<V>, tet: &Array<IVec4>, rest: &Array<M>, mu: T, lambda: T) {
    let i = tid();
    out[i] = hessian(|x| energy(x, rest[i], mu, lambda), corners(position, tet[i]));
}

/// With the shape functions' gradients `b` at rest and `g` now, the block of the corners `p` and `q` is
/// `mu (b[p] . b[q]) I + lambda g[p] g[q]ᵀ + (mu - lambda ln J) g[q] g[p]ᵀ`. Half of the entries are mirrored.
#[kernel]
fn hessian_by_hand(out: &mut Array<Stiffness>, position: &Array<V>, tet: &Array<IVec4>, rest: &Array<M>, mu: T, lambda: T) {
    let i = tid();
    let (volume, cofactors) = cofactors(deformation(corners(position, tet[i]), rest[i]));
    let b = for_corners(rest[i].transpose());
    let g = for_corners(cofactors * rest[i].transpose() * volume.recip());
    let twist = mu - lambda * volume.ln();
    let mut k = Stiffness::ZERO;
    for p in 0..4 {
        for q in p..4 {
            let block = (lambda * g[p]).outer(g[q]) + (twist * g[q]).outer(g[p]);
            for row in 0..3 {
                for col in (if p == q { row } else { 0 })..3 {
                    let entry = if row == col { block[[row, col]] + mu * b[p].dot(b[q]) } else { block[[row, col]] };
                    k[[3 * p + row, 3 * q + col]] = entry;
                    k[[3 * q + col, 3 * p + row]] = entry;
                }
            }
        }
    }
    out[i] = k;
}
