//! `std::elements` and `boundary_faces`, against closed forms.

use weft::glam::{DMat3, DVec3, Vec3};
use weft::{Device, Kernels, Result, Scene, Simulation};

use super::sample;
use crate::folder::Folder;
use crate::support::devices;

/// A type of cell, with the nodes of its reference cell in halves.
struct Cell {
    function: &'static str,
    face_function: &'static str,
    dimension: usize,
    nodes: &'static [[u8; 3]],
}

const TRIANGLE: [[u8; 3]; 6] = [[0, 0, 0], [2, 0, 0], [0, 2, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]];
const TETRA: [[u8; 3]; 10] =
    [[0, 0, 0], [2, 0, 0], [0, 2, 0], [0, 0, 2], [1, 0, 0], [1, 1, 0], [0, 1, 0], [0, 0, 1], [1, 0, 1], [0, 1, 1]];
const CUBE: [[u8; 3]; 8] = [[0, 0, 0], [2, 0, 0], [2, 2, 0], [0, 2, 0], [0, 0, 2], [2, 0, 2], [2, 2, 2], [0, 2, 2]];

fn cells() -> [Cell; 6] {
    let cell = |function, face_function, dimension, nodes| Cell { function, face_function, dimension, nodes };
    [
        cell("triangle", "line", 2, &TRIANGLE[..3]),
        cell("triangle", "line", 2, &TRIANGLE),
        cell("quad", "line", 2, &CUBE[..4]),
        cell("tetra", "triangle", 3, &TETRA[..4]),
        cell("tetra", "triangle", 3, &TETRA),
        cell("hexahedron", "quad", 3, &CUBE),
    ]
}

impl Cell {
    fn is_box(&self) -> bool {
        matches!(self.function, "quad" | "hexahedron")
    }

    /// A scene of one such cell. In the kernels `CELL` and `FACE` make elements, `S` is the scalar and `V` the vector.
    fn build(&self, kernels: &str, rest: &str, scalar: &str, map: DMat3, device: &Device) -> Result<Simulation> {
        let Cell { function, face_function, dimension, nodes } = *self;
        let points = nodes.iter().map(|node| map * DVec3::from(node.map(f64::from)) / 2.0);
        let points: Vec<Vec<f64>> = points.map(|point| point.to_array()[..dimension].to_vec()).collect();
        let count = nodes.len();
        let text = format!(
            "source = '''\nuse std::elements::{{{function} as CELL, {face_function} as FACE}};\n\
             type S = {scalar};\ntype V = Vector<S, {dimension}>;\ntype Nodes = [i32; {count}];\n{kernels}'''\n\
             entities.mesh.position = {{ type = 'V', values = {points:?} }}\n\
             entities.mesh.cell = {{ type = 'Nodes', values = [{:?}] }}\n{rest}",
            Vec::from_iter(0..count)
        );
        Scene::parse("cell.toml", &text)?.build(device)
    }
}

fn numbers(simulation: &mut Simulation, expression: &str) -> Result<Vec<f64>> {
    Ok(simulation.eval(expression)?.convert::<f64>()?.as_slice().to_vec())
}

#[track_caller]
fn assert_near(found: &[f64], expected: &[f64], tolerance: f64, what: &str) {
    let is_near = found.len() == expected.len() && found.iter().zip(expected).all(|(a, b)| (a - b).abs() < tolerance);
    assert!(is_near, "{what}: found {found:?}, expected {expected:?}");
}

#[test]
fn each_rule_integrates_the_monomials_of_its_degree() -> Result<()> {
    let kernel = "#[kernel]
        fn moments(moment: &mut Array4<S>, cell: &Array<Nodes>, position: &Array<V>) {
            let (degree, a, b, c) = tid4();
            moment[[degree, a, b, c]] = CELL(cell[0], position).integrate(degree, |point| {
                let p = point.position;
                p.x.powi(a) * p.y.powi(b) * p[V::LEN - 1].powi(c)
            });
        }";
    let rest = "entities.mesh.moment = { type = 'S', shape = [6, 6, 6, 6] }\nstep = [{ kernel = 'moments' }]";
    let factorial = |n: usize| (1..=n).product::<usize>() as f64;
    for cell in cells().iter().filter(|cell| cell.is_box() || cell.nodes.len() == cell.dimension + 1) {
        let mut simulation = cell.build(kernel, rest, "f64", DMat3::IDENTITY, &Device::portable())?;
        simulation.step(1)?;
        for (index, found) in numbers(&mut simulation, "moment")?.into_iter().enumerate() {
            let [degree, powers @ ..] = [216, 36, 6, 1].map(|stride| index / stride % 6);
            let total: usize = powers.iter().sum();
            let (reach, expected) = match cell.is_box() {
                true => (powers.into_iter().max().unwrap(), powers.iter().map(|&it| 1.0 / (it + 1) as f64).product()),
                false => (total, powers.map(factorial).iter().product::<f64>() / factorial(total + cell.dimension)),
            };
            if reach <= degree && (cell.dimension == 3 || powers[2] == 0) {
                assert_near(&[found], &[expected], 1e-15, &format!("{} {degree} {powers:?}", cell.function));
            }
        }
    }
    Ok(())
}

/// The field is linear, plus a square if the cell is quadratic, so the cell holds it exactly.
const IDENTITIES: &str = "
    const BEND: S = if Nodes::LEN == 6 || Nodes::LEN == 10 { 1.0 } else { 0.0 };
    fn field(p: V) -> S { 1.0 + 2.0 * p.x - p.y + BEND * p.length_squared() }
    fn slope(p: V) -> V { let mut g = p * (2.0 * BEND); g.x += 2.0; g.y -= 1.0; g }

    #[kernel]
    fn measure(cell: &Array<Nodes>, position: &Array<V>, u: &Array<S>, found: &mut Array<S>) {
        let element = CELL(cell[tid()], position);
        found[0] = element.integrate(2, |point| point.gradient_of(position).trace()) / V::LEN as S;
        let point = element.at(V::splat(0.125) + V::X * 0.25);
        found[2] = point.value_of(u) - field(point.position);
        found[3] = point.gradient_of(u).distance(slope(point.position));
        found[4] = element.at_node(Nodes::LEN - 1).position.distance(position[Nodes::LEN - 1]);
    }

    #[kernel]
    fn flux<F>(face: &Array<F>, position: &Array<V>, found: &mut Array<S>) {
        let element = FACE(face[tid()], position);
        found[1] += element.integrate(1, |point| (point.position + V::ONE).dot(point.normal)) / V::LEN as S;
        // Along a face, the gradient of the position projects onto that face.
        let point = element.centre();
        found[5] += (point.gradient_of(position) * V::ONE + point.normal * point.normal.element_sum()).distance(V::ONE);
    }

    #[procedure]
    fn all_of(cell: &Array<Nodes>, position: &Array<V>) -> Array<S> {
        let mut found = zeros::<S>([6]);
        measure(cell, position, field(position), &mut found).over([1]);
        let face = boundary_faces(cell, position);
        flux(face, position, &mut found).over([face.len()]);
        found
    }
";

#[test]
fn cells_hold_their_polynomials_and_faces_enclose_them() -> Result<()> {
    let map = DMat3::from_cols_array(&[2.0, 0.5, 0.0, -0.25, 1.0, 0.0, 0.5, 0.25, 1.0]);
    for (index, cell) in cells().iter().enumerate() {
        let reference = if cell.is_box() { 1.0 } else { [0.5, 1.0 / 6.0][cell.dimension - 2] };
        let size = reference * map.determinant();
        for (turn, device) in devices().iter().enumerate() {
            let (scalar, tolerance) = if turn == index % 2 { ("f64", 1e-13) } else { ("f32", 1e-5) };
            // A mirrored cell has the same size, and its faces still look outwards.
            let mirror = DMat3::from_diagonal(DVec3::new(if turn == 1 { -1.0 } else { 1.0 }, 1.0, 1.0));
            let mut simulation = cell.build(IDENTITIES, "", scalar, mirror * map, device)?;
            let what = format!("{} of {} on {}", cell.function, cell.nodes.len(), device.name());
            let found = numbers(&mut simulation, "all_of(cell, position)")?;
            assert_near(&found, &[size, size, 0.0, 0.0, 0.0, 0.0], tolerance, &what);
        }
    }
    Ok(())
}

#[test]
fn assembly_gives_the_textbook_matrices() -> Result<()> {
    let kernel = "#[kernel]
        fn assemble(cell: &Array<Nodes>, position: &Array<V>, mass: &mut Array2<S>, k: &mut Array2<S>, f: &mut Array<S>) {
            let element = CELL(cell[tid()], position);
            element.assemble_matrix(mass, 4, |point, i, j| point.shape[i] * point.shape[j]);
            element.assemble_matrix(k, DEGREE, |point, i, j| point.gradient[i].dot(point.gradient[j]));
            element.assemble_vector(f, 2, |point, i| point.shape[i]);
        }";
    let rest = "step = [{ kernel = 'assemble' }]
        entities.mesh.mass = { type = 'S', shape = ['position.len()', 'position.len()'] }
        entities.mesh.k = { type = 'S', like = 'mass' }
        entities.mesh.f = { type = 'S', like = 'position' }";
    // The first row of each matrix and the load, with their common denominators.
    let expected: [[(&[i8], f64); 3]; 4] = [
        [(&[2, 1, 1], 24.0), (&[2, -1, -1], 2.0), (&[1, 1, 1], 6.0)],
        [(&[6, -1, -1, 0, -4, 0], 360.0), (&[6, 1, 1, -4, 0, -4], 6.0), (&[0, 0, 0, 1, 1, 1], 6.0)],
        [(&[4, 2, 1, 2], 36.0), (&[4, -1, -2, -1], 6.0), (&[1, 1, 1, 1], 4.0)],
        [(&[2, 1, 1, 1], 120.0), (&[3, -1, -1, -1], 6.0), (&[1, 1, 1, 1], 24.0)],
    ];
    for (cell, expected) in cells().iter().zip(expected) {
        let kernel = kernel.replace("DEGREE", if cell.nodes.len() == cell.dimension + 1 { "0" } else { "2" });
        let mut simulation = cell.build(&kernel, rest, "f64", DMat3::IDENTITY, &Device::portable())?;
        simulation.step(1)?;
        for (name, (row, denominator)) in ["mass", "k", "f"].into_iter().zip(expected) {
            let row: Vec<f64> = row.iter().map(|&entry| f64::from(entry) / denominator).collect();
            assert_near(&numbers(&mut simulation, name)?[..row.len()], &row, 1e-14, name);
        }
    }
    Ok(())
}

#[test]
fn the_boundary_of_a_cube_from_a_file() -> Result<()> {
    for (file, cell, count) in [("text_41.msh", "[i32; 10]", 24), ("image.vti", "[i32; 8]", 22)] {
        let text = format!(
            "entities.a.position = {{ type = 'DVec3', file = '{file}' }}\n\
             entities.a.cell = {{ type = '{cell}', file = '{file}' }}"
        );
        let mut simulation = Scene::parse(sample("cube.toml"), &text)?.build(&Device::portable())?;
        let faces = "boundary_faces(cell, reshape(position, [position.len()]))";
        assert_eq!(numbers(&mut simulation, &format!("{faces}.len()"))?, [f64::from(count)]);
    }
    Ok(())
}

/// The entries of a mass matrix add up to the volume, (s + 1)³, whose derivative is 3 (s + 1)².
#[test]
fn an_assembly_is_differentiated() -> Result<()> {
    let scene = r#"
        source = '''
        #[kernel]
        fn weigh(cell: &Array<[i32; 10]>, position: &Array<DVec3>, mass: &mut Array2<f64>) {
            let element = std::elements::tetra(cell[tid()], position);
            element.assemble_matrix(mass, 2, |point, i, j| point.shape[i] * point.shape[j]);
        }
        '''
        params.s = 0.5
        step = [{ set = "position", to = "position * (s + 1.0)" }, { kernel = "weigh" }]
        [entities.cube]
        position = { type = "DVec3", file = "cube.msh" }
        cell = { type = "[i32; 10]", file = "cube.msh" }
        mass = { type = "f64", shape = [63, 63] }
    "#;
    let folder = Folder::with(&[("a.toml", scene)]);
    std::fs::copy(sample("text_41.msh"), folder.path("cube.msh")).unwrap();
    let mut objective = Scene::load(folder.path("a.toml"))?.objective(&Device::portable(), "sum(mass)", ["s"])?;
    assert_near(objective.gradient()?.derivatives[0].1.as_slice()?, &[6.75], 1e-12, "the derivative");
    Ok(())
}

#[test]
fn mistakes_are_named() {
    let flat = "entities.a.p = { type = 'Vec3', values = [[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]] }";
    for (faces, words) in [
        ("full([1], IVec4::new(0, 1, 2, 3)), p", "is flat and has no outside"),
        ("full([1], IVec3::new(0, 1, 2)), p", "need 2-D points"),
        ("full([1], IVec3::new(0, 1, 4)), p.truncate()", "cell 0 has the node 4, but there are 4 points"),
    ] {
        let mut simulation = Scene::parse("a.toml", flat).unwrap().build(&Device::portable()).unwrap();
        let message = simulation.eval(format!("boundary_faces({faces})")).unwrap_err().to_string();
        assert!(message.contains(words), "{message}");
    }
    let kernels = Kernels::parse("a.rs", "#[kernel] fn f(p: &Array<Vec3>) { std::elements::tetra(IVec3::ZERO, p); }");
    let points = vec![Vec3::ZERO];
    let launched = kernels.and_then(|kernels| kernels.kernel("f", &Device::portable())?.launch((&points,)));
    assert!(launched.unwrap_err().to_string().contains("a tetrahedron has 4 or 10 nodes"));
}

#[test]
fn a_users_names_win() -> Result<()> {
    let text = "source = '''
        use std::elements::*;
        struct Point { x: i32 }
        fn tetra(a: i32, b: i32) -> Point { Point { x: a + b } }
        fn boundary_faces(a: i32, b: i32) -> i32 { tetra(a, b).x }'''";
    let mut simulation = Scene::parse("a.toml", text)?.build(&Device::portable())?;
    assert_eq!(numbers(&mut simulation, "boundary_faces(arange(2), arange(2) + 1)")?, [1.0, 3.0]);
    Ok(())
}
