//! Reads builtins.txt, whose head explains it, and makes kernels of its groups.

use std::fmt::Write;
use std::fs;

use weft::{Array, Device, Kernels, Op, Simulation, Stage};

use super::numbers;
use crate::support::in_repository;

/// Expressions of the same arguments, and the points to take them at.
#[derive(Default)]
pub struct Group {
    /// Each name and type.
    arguments: Vec<(String, String)>,
    pub points: Vec<String>,
    pub expressions: Vec<String>,
    /// The highest derivative that exists at all the points.
    pub order: usize,
    pub f32_tolerance: f64,
    /// The same for second derivatives, if they are to be compared in `f32` too.
    pub f32_second_tolerance: Option<f64>,
    pub on_every_device: bool,
}

fn read(name: &str) -> String {
    fs::read_to_string(in_repository("engine/tests/suite/gradients").join(name)).unwrap()
}

pub fn text() -> String {
    read("builtins.txt")
}

pub fn groups() -> Vec<Group> {
    let mut groups: Vec<Group> = Vec::new();
    for line in text().lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        let (keyword, rest) = line.split_once(' ').unwrap();
        let items = rest.split(';').map(|item| item.trim().to_owned());
        if keyword == "given" {
            let pairs = rest.split(", ").map(|argument| argument.split_once(": ").unwrap());
            let arguments = pairs.map(|(name, ty)| (name.to_owned(), ty.to_owned())).collect();
            groups.push(Group { arguments, order: 1, f32_tolerance: 2e-5, ..Group::default() });
            continue;
        }
        let group = groups.last_mut().unwrap();
        match keyword {
            "at" => group.points.extend(items),
            "of" => group.expressions.extend(items),
            "order" => group.order = rest.parse().unwrap(),
            "within" => group.f32_tolerance = rest.parse().unwrap(),
            "second" => group.f32_second_tolerance = rest.strip_prefix("within ").map(|rest| rest.parse().unwrap()),
            "on" => group.on_every_device = true,
            _ => panic!("cannot read `{line}`"),
        }
    }
    groups
}

/// How many floats a type of the table has.
fn size(ty: &str) -> usize {
    match ty.split_at(1) {
        ("T", _) => 1,
        ("Q", _) => 4,
        ("V", length) => length.parse().unwrap(),
        (_, rows) => rows.parse::<usize>().unwrap().pow(2),
    }
}

impl Group {
    /// How many floats the arguments have.
    pub fn width(&self) -> usize {
        self.arguments.iter().map(|(_, ty)| size(ty)).sum()
    }

    fn source(float: &str, body: &str) -> String {
        let parameters = "all: &Array2<T>, out: &mut Array2<T>";
        format!("type T = {float};\n{}\n#[kernel] fn test({parameters}) {{\n{body}}}", read("builtins_helpers.txt"))
    }

    /// Statements that give the arguments their values. `float` spells the one at a position.
    fn bindings(&self, float: impl Fn(usize) -> String) -> String {
        let mut bindings = String::new();
        let mut positions = 0..;
        for (name, ty) in &self.arguments {
            let floats = positions.by_ref().take(size(ty)).map(&float).collect::<Vec<_>>().join(", ");
            let value = match &ty[..1] {
                "T" => floats,
                "M" => format!("{ty}::from_cols_array([{floats}])"),
                _ => format!("{ty}::from_array([{floats}])"),
            };
            writeln!(bindings, "let {name} = {value};").unwrap();
        }
        bindings
    }

    /// A kernel that takes the arguments from a row of `all`, and writes a float for each expression to a row of `out`.
    fn kernel(&self, float: &str) -> String {
        let mut body = self.bindings(|k| format!("all[[tid(), {k}]]"));
        for (k, expression) in self.expressions.iter().enumerate() {
            writeln!(body, "out[[tid(), {k}]] = weigh({expression});").unwrap();
        }
        Group::source(float, &body)
    }

    /// For each point and then each expression, the floats of `results`, a list of so many. That can name the function `f`,
    /// and the `point`, a `Point`. It has at least four floats, so that its gradient is taken in reverse mode.
    pub fn inside_a_kernel(&self, float: &str, points: &[Vec<f64>], results: &str, len: usize) -> Vec<Vec<f64>> {
        let count = self.expressions.len();
        let arms = self.expressions.iter().enumerate().map(|(k, expression)| format!("{k} => weigh({expression}),\n"));
        let body = format!(
            "type Point = Vector<T, {}>;
            let f = |point: Point| -> T {{ {} match tid() % {count} {{ {} _ => 0.0 }} }};
            let mut point = Point::ZERO;
            for k in 0..{} {{ point[k] = all[[tid(), k]]; }}
            for (k, result) in ({results}).into_iter().enumerate() {{ out[[tid(), k]] = result; }}",
            self.width().max(4),
            self.bindings(|k| format!("point[{k}]")),
            arms.collect::<String>(),
            self.width(),
        );
        let rows: Vec<_> = points.iter().flat_map(|point| vec![point.clone(); count]).collect();
        outputs(simulation(&Device::portable(), &Group::source(float, &body), float, &rows, [rows.len(), len]))
    }

    /// Names the row of a point and an expression.
    pub fn case(&self, row: usize) -> String {
        let count = self.expressions.len();
        format!("`{}` at `{}`", self.expressions[row % count], self.points[row / count])
    }

    /// The floats of the arguments, at each point.
    pub fn coordinates(&self) -> Vec<Vec<f64>> {
        let types: Vec<_> = self.arguments.iter().map(|(_, ty)| ty.as_str()).collect();
        let mut body = String::new();
        for (row, point) in self.points.iter().enumerate() {
            writeln!(body, "let point: ({},) = ({point},); let mut column = 0;", types.join(", ")).unwrap();
            for k in 0..types.len() {
                writeln!(body, "for x in floats(point.{k}) {{ out[[{row}, column]] = x; column += 1; }}").unwrap();
            }
        }
        let shape = [self.points.len(), self.width()];
        outputs(simulation(&Device::portable(), &Group::source("f64", &body), "f64", &[vec![0.0]], shape))
    }

    /// A simulation whose one step evaluates the expressions at each of `rows`.
    pub fn simulation(&self, device: &Device, float: &str, rows: &[Vec<f64>]) -> Simulation {
        simulation(device, &self.kernel(float), float, rows, [rows.len(), self.expressions.len()])
    }

    /// The expressions' values at each of `rows`, from a plain run in `f64`.
    pub fn values(&self, rows: &[Vec<f64>]) -> Vec<Vec<f64>> {
        outputs(self.simulation(&Device::portable(), "f64", rows))
    }
}

pub fn insert(simulation: &mut Simulation, name: &str, float: &str, rows: &[Vec<f64>]) {
    let array = Array::from_vec([rows.len(), rows[0].len()], rows.concat()).unwrap();
    let array = weft::AnyArray::from(array);
    let array = if float == "f32" { array.convert::<f32>().unwrap().into() } else { array };
    simulation.insert("data", name, array).unwrap();
}

fn simulation(device: &Device, source: &str, float: &str, rows: &[Vec<f64>], shape: [usize; 2]) -> Simulation {
    let kernels = Kernels::parse("table.rs", source).unwrap_or_else(|error| panic!("{error}"));
    let mut simulation = Simulation::new(device, &kernels);
    insert(&mut simulation, "all", float, rows);
    insert(&mut simulation, "out", float, &vec![vec![0.0; shape[1]]; shape[0]]);
    simulation.add(Stage::Step, Op::kernel("test").over(rows.len().to_string().as_str()));
    simulation
}

fn outputs(mut simulation: Simulation) -> Vec<Vec<f64>> {
    simulation.step(1).unwrap_or_else(|error| panic!("{error}"));
    let out = simulation.eval("out").unwrap();
    numbers(&out).chunks(out.shape()[1]).map(<[f64]>::to_vec).collect()
}
