use std::elements;

/// Hooke's law, for the gradient of a displacement.
fn stress(gradient: DMat3, lambda: f64, mu: f64) -> DMat3 {
    lambda * gradient.trace() * DMat3::IDENTITY + mu * (gradient + gradient.transpose())
}

/// Lamé's stress in plane strain, between the radii 1 and 2.
fn exact_stress(p: DVec3, pressure: f64, poisson: f64) -> DMat3 {
    let radius = p.truncate().length();
    let outwards = (p.truncate() / radius).extend(0.0);
    let around = DVec3::Z.cross(outwards);
    let mean = pressure / 3.0;
    let spread = 4.0 * mean / (radius * radius);
    (mean - spread) * outwards.outer(outwards)
        + (mean + spread) * around.outer(around)
        + 2.0 * poisson * mean * DVec3::Z.outer(DVec3::Z)
}

/// Lamé's displacement.
fn exact_shift(p: DVec3, pressure: f64, poisson: f64, mu: f64) -> DVec3 {
    let across = p.truncate();
    (across * (1.0 - 2.0 * poisson + 4.0 / across.length_squared()) * pressure / (6.0 * mu)).extend(0.0)
}

#[kernel]
fn assemble(tet: &Array<[i32; 10]>, position: &Array<DVec3>, stiffness: &mut Sparse<DMat3>, lambda: f64, mu: f64) {
    elements::tetra(tet[tid()], position).assemble_matrix(stiffness, 2, |point, i, j| {
        let coupling = point.gradient[i].outer(point.gradient[j]);
        lambda * coupling + mu * (coupling.transpose() + coupling.trace() * DMat3::IDENTITY)
    });
}

/// Gmsh does not wind a group's faces by the volume behind them, so the pressure takes its side from the axis.
#[kernel]
fn press(bore: &Array<[i32; 6]>, position: &Array<DVec3>, load: &mut Array<DVec3>, pressure: f64) {
    elements::triangle(bore[tid()], position).assemble_vector(load, 4, |point, i| {
        point.normal * point.normal.dot(point.position).signum() * pressure * point.shape[i]
    });
}

/// The cut faces are planes of symmetry, along which the wall may slide.
#[kernel]
fn hold(position: &Array<DVec3>, held: &mut Array<BVec3>) {
    let p = position[tid()];
    held[tid()] = BVec3::new(p.x < 1e-9, p.y < 1e-9, p.z < 1e-9 || p.z > 0.5 - 1e-9);
}

#[procedure]
fn settle(stiffness: &Sparse<DMat3>, load: &Array<DVec3>, held: &Array<BVec3>, shift: &mut Array<DVec3>) {
    *shift = solve(stiffness, load, fixed = held);
}

/// The integrals of the squared errors of the displacement and of the stress.
#[kernel]
fn compare(
    tet: &Array<[i32; 10]>,
    position: &Array<DVec3>,
    shift: &Array<DVec3>,
    error: &mut Array<DVec2>,
    lambda: f64,
    mu: f64,
    pressure: f64,
    poisson: f64,
) {
    error[tid()] = elements::tetra(tet[tid()], position).integrate(5, |point| {
        let in_shift = point.value_of(shift) - exact_shift(point.position, pressure, poisson, mu);
        let in_stress = stress(point.gradient_of(shift), lambda, mu) - exact_stress(point.position, pressure, poisson);
        DVec2::new(in_shift.length_squared(), (in_stress * in_stress).trace())
    });
}

/// The stress around the axis at each node, summed over the elements that meet there.
#[kernel]
fn recover(
    tet: &Array<[i32; 10]>,
    position: &Array<DVec3>,
    shift: &Array<DVec3>,
    hoop: &mut Array<f64>,
    meeting: &mut Array<f64>,
    lambda: f64,
    mu: f64,
) {
    let element = elements::tetra(tet[tid()], position);
    for k in 0..10 {
        let point = element.at_node(k);
        let around = DVec3::Z.cross(point.position).normalize();
        hoop[element.node[k]] += around.dot(stress(point.gradient_of(shift), lambda, mu) * around);
        meeting[element.node[k]] += 1.0;
    }
}
