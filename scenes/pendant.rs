//! The rod hangs along -y. Node `i` is number `i % 9` of the 3 by 3 in cross-section `i / 9`.

struct Rest {
    /// It maps a tetrahedron's edges to its deformation gradient.
    inverse: DMat3,
    volume: f64,
}

fn edges(corner: [DVec3; 4]) -> DMat3 {
    DMat3::from_cols(corner[1] - corner[0], corner[2] - corner[0], corner[3] - corner[0])
}

/// A neo-Hookean material with a Poisson's ratio of 0. This is all that the scene says of it. An inverted tetrahedron has no
/// energy, but NaN, so the line search never accepts one.
fn elastic(corner: [DVec3; 4], rest: Rest, shear: f64) -> f64 {
    let f = edges(corner) * rest.inverse;
    rest.volume * shear * (((f.transpose() * f).trace() - 3.0) / 2.0 - f.determinant().ln())
}

#[kernel]
fn find_energies(tet: &Array<IVec4>, rest: &Array<Rest>, x: &Array<DVec3>, shear: f64, stored: &mut Array<f64>) {
    stored[tid()] = elastic(x.take(tet[tid()]), rest[tid()], shear);
}

#[kernel]
fn add_gradients(tet: &Array<IVec4>, rest: &Array<Rest>, x: &Array<DVec3>, shear: f64, slopes: &mut Array<DVec3>) {
    let nodes = tet[tid()];
    slopes.add_at(nodes, gradient(|corner| elastic(corner, rest[tid()], shear), x.take(nodes)));
}

#[kernel]
fn add_hessians(tet: &Array<IVec4>, rest: &Array<Rest>, x: &Array<DVec3>, shear: f64, k: &mut Sparse<DMat3>) {
    let nodes = tet[tid()];
    k.add_at(nodes, hessian(|corner| elastic(corner, rest[tid()], shear), x.take(nodes)).positive_semi_definite());
}

#[procedure]
fn energies(tet: &Array<IVec4>, rest: &Array<Rest>, x: &Array<DVec3>, shear: f64) -> Array<f64> {
    let mut stored = zeros::<f64>([tet.len()]);
    find_energies(tet, rest, x, shear, &mut stored);
    stored
}

#[procedure]
fn forces(tet: &Array<IVec4>, rest: &Array<Rest>, x: &Array<DVec3>, shear: f64) -> Array<DVec3> {
    let mut slopes = zeros_like(x);
    add_gradients(tet, rest, x, shear, &mut slopes);
    -slopes
}

/// Backward Euler: the next position minimises the elastic energy, plus a penalty for straying from free fall.
#[procedure]
fn advance(
    position: &mut Array<DVec3>,
    velocity: &mut Array<DVec3>,
    tet: &Array<IVec4>,
    rest: &Array<Rest>,
    mass: &Array<f64>,
    mass_matrix: &Sparse<DMat3>,
    held: &Array<bool>,
    shear: f64,
    gravity: f64,
    dt: f64,
) {
    let falling = position + dt * velocity + dt * dt * gravity * DVec3::NEG_Y;
    let inertia = mass / (dt * dt);
    let energy = |x| sum(energies(tet, rest, x, shear)) + inner(inertia, (x - falling).length_squared()) / 2.0;
    let slopes = |x| inertia * (x - falling) - forces(tet, rest, x, shear);
    let stiffness = |x| {
        let mut k = mass_matrix / (dt * dt);
        add_hessians(tet, rest, x, shear, &mut k);
        k
    };
    let tolerance = 1e-6 * gravity * sum(mass);
    let next = newton(energy, slopes, stiffness, position, fixed = held, method = "direct", tolerance = tolerance);
    *velocity = (next - position) / dt;
    *position = next;
}

/// An explicit method is stable up to 2 / ω, where ω² is the greatest eigenvalue of the stiffness over the mass. The power method
/// finds that from below, so this limit errs on the long side.
#[procedure]
fn explicit_limit(
    straight: &Array<DVec3>,
    tet: &Array<IVec4>,
    rest: &Array<Rest>,
    mass: &Array<f64>,
    mass_matrix: &Sparse<DMat3>,
    held: &Array<bool>,
    shear: f64,
) -> f64 {
    let mut k = mass_matrix * 0.0;
    add_hessians(tet, rest, straight, shear, &mut k);
    let mut mode = tremor(arange(mass.len()));
    for _ in 0..300 {
        mode = select(held, DVec3::ZERO, k * mode / mass);
        mode /= max(mode.length());
    }
    2.0 / (inner(mode, k * mode) / inner(mass, mode.length_squared())).sqrt()
}

/// By how much 50 steps of the leapfrog method multiply a tremor of the straight rod.
#[procedure]
fn explicit_growth(
    straight: &Array<DVec3>,
    tet: &Array<IVec4>,
    rest: &Array<Rest>,
    mass: &Array<f64>,
    held: &Array<bool>,
    shear: f64,
    dt: f64,
) -> f64 {
    let size = 1e-12;
    let mut x = straight + size * tremor(arange(mass.len()));
    let mut v = zeros_like(x);
    for _ in 0..50 {
        v += select(held, DVec3::ZERO, dt * forces(tet, rest, x, shear) / mass);
        x += dt * v;
    }
    max((x - straight).length()) / size
}

fn tremor(node: i32) -> DVec3 {
    let mut rng = Rng::new(1, node);
    DVec3::new(rng.f64(), rng.f64(), rng.f64()) - 0.5
}

/// Bends the rod into an arc that turns by `curl`.
#[kernel]
fn place_nodes(straight: &mut Array<DVec3>, position: &mut Array<DVec3>, side: f64, length: f64, curl: f64) {
    let at = IVec3::new(tid() % 3 - 1, -(tid() / 9), tid() / 3 % 3 - 1) as DVec3 * side;
    let centre = DVec3::X * (length / curl);
    straight[tid()] = at;
    position[tid()] = centre + DQuat::from_rotation_z(-at.y / centre.x) * (at.with_y(0.0) - centre);
}

/// Cuts each cube into the six tetrahedra about a diagonal. Neighbouring cubes are mirror images, so the rod has no favoured side.
#[kernel]
fn cut_cubes(tet: &mut Array<IVec4>, rest: &mut Array<Rest>, mass: &mut Array<f64>, straight: &Array<DVec3>, density: f64) {
    let cube = IVec3::new(tid() / 6 % 2, tid() / 12 % 2, tid() / 24);
    let stride = IVec3::new(1, 3, 9);
    let along = stride * (1 - 2 * (cube % 2));
    let first = along[tid() % 3];
    let second = along[(tid() + 1 + tid() / 3 % 2) % 3];
    let start = (cube + cube % 2).dot(stride);
    let nodes = start + IVec4::new(0, first, first + second, along.element_sum());
    let shape = edges(straight.take(nodes));
    let volume = shape.determinant().abs() / 6.0;
    tet[tid()] = nodes;
    rest[tid()] = Rest { inverse: shape.inverse(), volume };
    mass.add_at(nodes, [density * volume / 4.0; 4]);
}

#[kernel]
fn lump(mass: &Array<f64>, mass_matrix: &mut Sparse<DMat3>) {
    mass_matrix[[tid(), tid()]] = DMat3::IDENTITY * mass[tid()];
}

/// The hanging rod's length. Where its weight pulls with `q` times the shear modulus, its stretch `s` has `s - 1 / s = q`.
fn hanging_length(length: f64, q: f64) -> f64 { length * ((q + (q * q + 4.0).sqrt()) / 4.0 + (q / 2.0).asinh() / q) }
