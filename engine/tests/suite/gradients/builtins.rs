//! The built-ins that have rules of their own, and a sample of those that are made of them.

use weft::Device;

use super::{devices, expect, expect_differences};

/// Sums the expressions with unequal weights. They see the floats `a` to `d`, the vectors `u` and `v`, and `m`.
fn scene(expressions: &[&str]) -> String {
    let terms = expressions.iter().enumerate().map(|(k, text)| format!("out[{k}] = weigh({text}) * 1.{k};"));
    format!(
        "source = '''
        fn weigh(x: f64) -> f64 {{ x }}
        fn weigh<const N: usize>(v: Vector<f64, N>) -> f64 {{ let mut s = 0.0; for k in 0..N {{ s = 0.7 * s + v[k]; }} s }}
        fn weigh<const N: usize>(m: Matrix<f64, N, N>) -> f64 {{ let mut s = 0.0; for k in 0..N {{ s = 0.3 * s + weigh(m.col(k)); }} s }}
        fn weigh(q: DQuat) -> f64 {{ weigh(DVec4::new(q.x, q.y, q.z, q.w)) }}
        fn weigh<A, B>(pair: (A, B)) -> f64 {{ weigh(pair.0) - 0.6 * weigh(pair.1) }}
        fn svd<M>(m: M) -> f64 {{ let (u, s, v) = m.svd(); weigh((u * M::from_diagonal(s * s * s) * v.transpose(), s)) + weigh(u) * weigh(u) }}
        fn eigen<M>(m: M) -> M {{ let (v, l) = m.symmetric_eigen(); v * M::from_diagonal(l * l * l) * v.transpose() }}
        fn cubed<M>(m: M) -> M {{ let (u, s, v) = m.svd(); u * M::from_diagonal(s * s * s) * v.transpose() }}
        #[kernel]
        fn k(out: &mut Array<f64>, x: [f64; 4]) {{
            let (a, b, c, d) = (x[0], x[1], x[2], x[3]);
            let (u, v) = (DVec3::new(a, b, c), DVec3::new(d, a * b, -c));
            let (m, small) = (DMat3::from_cols(u, v, DVec3::new(c, 1.0, a + d)), DMat2::from_cols_array(x));
            {}
        }}'''
        params.x = [0.0, 0.0, 0.0, 0.0]
        entities.e.out = {{ type = 'f64', shape = [{}] }}
        step = [{{ kernel = 'k', over = [1] }}]",
        terms.collect::<Vec<_>>().join("\n"),
        expressions.len()
    )
}

const X: [f64; 4] = [0.37, -0.62, 1.45, 2.3];

#[test]
fn functions_of_numbers() {
    let unary = "sin cos tan asin acos atan exp exp2 exp_m1 ln_1p cbrt sinh cosh tanh asinh atanh abs recip fract round \
                 signum next_up next_down to_degrees fract_gl saturate";
    let mut terms: Vec<String> = unary.split_whitespace().map(|name| format!("(a.{name}(), b.{name}())")).collect();
    terms.extend("ln log2 log10 sqrt acosh".split(' ').map(|name| format!("c.{name}()")));
    let binary = "atan2 hypot copysign min max rem rem_euclid div_euclid midpoint";
    terms.extend(binary.split(' ').map(|name| format!("(d.{name}(b), b.{name}(a))")));
    let others = "c.powf(b); b.powf(3.0); b.powf(2.0); b.powi(-3); d.log(c); a.mul_add(b, c); a.clamp(b, c); d.clamp(a, c); \
                  a.smoothstep(b, c); a.lerp(b, c)";
    terms.extend(others.split("; ").map(String::from));
    let terms: Vec<&str> = terms.iter().map(String::as_str).collect();
    expect_differences(&scene(&terms), "sum(out)", &X, &[Device::portable()], 1e-8);
    expect_differences(&scene(&["a.sin() * b.exp() + c.powf(d)"]), "sum(out)", &X, &devices(), 1e-8);
}

#[test]
fn vectors_matrices_and_quaternions() {
    let terms = [
        "u.length() * u.distance(v)",
        "(u.normalize(), v.normalize_or_zero())",
        "(u.cross(v), u.project_onto(v))",
        "(u.angle_between(v), u.clamp_length_max(c))",
        "(u.any_orthonormal_pair(), u.copysign(v))",
        "(m.inverse(), m.determinant())",
        "DQuat::from_axis_angle(u.normalize(), d) * v",
        "DQuat::from_scaled_axis(u).slerp(DQuat::from_rotation_x(d), a)",
        "DQuat::from_mat3(DMat3::from_rotation_y(a) * DMat3::from_rotation_z(b)).to_axis_angle()",
        "DQuat::from_rotation_arc(u.normalize(), v.normalize())",
    ];
    expect_differences(&scene(&terms), "sum(out)", &X, &[Device::portable()], 1e-8);
}

#[test]
fn decompositions() {
    let terms =
        ["(svd(m), svd(small))", "(m.polar(), small.polar())", "(eigen(m), eigen(small))", "m.symmetric_eigen().1"];
    expect_differences(&scene(&terms), "sum(out)", &X, &[Device::portable()], 1e-7);
    expect_differences(&scene(&["cubed(small)"]), "sum(out)", &X, &devices(), 1e-7);
}

#[test]
fn decompositions_of_matter_at_rest() {
    let rest = "DMat3::IDENTITY + DMat3::from_cols(u, DVec3::new(d, c, a), DVec3::new(b, b, d))";
    let terms = [format!("cubed({rest})"), format!("({rest}).polar()"), format!("eigen({rest})")];
    expect_differences(
        &scene(&terms.each_ref().map(String::as_str)),
        "sum(out)",
        &[0.0; 4],
        &[Device::portable()],
        1e-6,
    );
}

#[test]
fn sums_over_neighbours() {
    let text = "steps = 3
        source = '''
        #[kernel]
        fn place(position: &mut Array<DVec2>, x: [f64; 3]) {
            let t = tid() as f64;
            position[tid()] = DVec2::new((t * x[0]).sin(), (t * x[1]).cos());
        }
        #[kernel]
        fn push(position: &Array<DVec2>, next: &mut Array<DVec2>, near: &HashGrid, x: [f64; 3]) {
            let (i, radius) = (tid(), x[2]);
            next[i] = position[i];
            for j in near.query(position[i], radius) {
                let gap = near.displacement(position[j], position[i]);
                next[i] += gap * (radius * radius - gap.length_squared()).powi(3);
            }
        }'''
        params.x = [0.0, 0.0, 0.0]
        setup = [{ kernel = 'place' }]
        step = [{ kernel = 'push' }, { swap = ['position', 'next'] }]
        [entities.e]
        position = { type = 'DVec2', shape = [70] }
        next = { type = 'DVec2', like = 'position' }
        near = { type = 'HashGrid', points = 'position', cell = 'x[2]', period = 2.5 }";
    expect_differences(text, "sum(position.x * position.y.exp())", &[0.31, 0.57, 0.6], &devices(), 1e-6);
}

#[test]
fn distances_to_a_mesh() {
    // Above the first corner of a level triangle, moving the point or lowering that corner adds as much.
    let text = "source = '''
        #[kernel]
        fn k(out: &mut Array<f32>, surface: &Mesh, p: Vec3) {
            out[0] = surface.closest_point(p, 9.0).distance + 2.0 * surface.signed_distance(p);
            out[1] = surface.ray(p, Vec3::new(3.0, -4.0, 0.0), 9.0).distance;
        }'''
        params.p = [1.0, 2.0, 1.0]
        step = [{ kernel = 'k', over = [1] }]
        [entities.e]
        out = { type = 'f32', shape = [2] }
        corner = { type = 'Vec3', values = [[0, 0, 0], [4, 0, 0], [0, 0, 4]] }
        triangle = { type = 'IVec3', values = [[0, 2, 1]] }
        surface = { type = 'Mesh', points = 'corner', triangles = 'triangle' }";
    let heights = |weights: [f64; 3], factor: f64| weights.map(|weight| [0.0, -factor * weight, 0.0]).concat();
    expect(text, "out[0]", &[("p", &[0.0, 3.0, 0.0]), ("corner", &heights([0.5, 0.25, 0.25], 3.0))]);
    expect(text, "out[1]", &[("p", &[0.0, 1.25, 0.0]), ("corner", &heights([0.125, 0.625, 0.25], 1.25))]);
}
