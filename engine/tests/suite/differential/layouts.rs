//! Random kernels of the kinds that `cpu` runs in ways of their own: stencils over short rows, loops along a row,
//! interpolation, tables of indices, other orders of the axes, and updates of one cell.
//!
//! Every number is a small integer, so that no order of a sum shows, even under `fast_math`.

use weft::{AnyArray, Device, ErrorKind, Kernels, Op, Result, Simulation};

use super::dice::Dice;
use crate::support::seeds;

const AXES: [&str; 3] = ["i", "j", "k"];

/// Rows shorter than any vector, rows that are packed if the launch is large, and rows too long for that.
const SHAPES: [&[usize]; 12] = [
    &[1030],
    &[700, 1],
    &[500, 3],
    &[9, 37],
    &[5, 600],
    &[2100, 16],
    &[340, 100],
    &[40, 20, 3],
    &[30, 4, 2],
    &[3, 9, 70],
    &[35, 30, 32],
    &[9, 180, 21],
];

/// A table of indices ends with this many that are far out of bounds, which lanes that are off must not follow.
const UNUSED_INDICES: usize = 40;

struct Case {
    text: String,
    element: &'static str,
    launch: Vec<usize>,
    /// The shape of `v`, and that of `u` and `sums`, which may be larger.
    shape: Vec<usize>,
    padded: Vec<usize>,
    /// Whether only one access can fault, so that the lowest thread that does is the same on every device.
    has_plain_fault: bool,
}

struct Writer {
    dice: Dice,
    element: &'static str,
    rank: usize,
    /// The name of the thread's index along each of the arrays' axes.
    own: Vec<&'static str>,
}

impl Writer {
    fn at(&self, change: impl Fn(usize, &str) -> String) -> String {
        let indices: Vec<_> = self.own.iter().enumerate().map(|(axis, name)| change(axis, name)).collect();
        if self.rank == 1 { format!("[{}]", indices[0]) } else { format!("[[{}]]", indices.join(", ")) }
    }

    fn own(&self) -> String {
        self.at(|_, name| name.into())
    }

    /// A way to keep the index `X` inside `N` elements.
    fn edge(&mut self) -> &'static str {
        self.dice.pick(&[
            "(X).clamp(0, N - 1)",
            "(X).rem_euclid(N)",
            "(X + 4 * N) % N",
            "wrap(X, N)",
            "(N - 1 - (N - 1 - (X).abs()).abs()).clamp(0, N - 1)",
        ])
    }

    /// A load from near the thread, along the last axis and at times another.
    fn neighbour(&mut self, step: &str) -> String {
        let (edge, other, other_step) = (self.edge(), self.dice.below(self.rank), self.dice.pick(&[-1, 0, 0, 1]));
        let index = |axis: usize, name: &str| {
            let step = if axis + 1 == self.rank {
                step.to_owned()
            } else {
                (other_step * i32::from(axis == other)).to_string()
            };
            edge.replace('X', &format!("{name} + {step}")).replace('N', &format!("u.dim({axis})"))
        };
        format!("u{}", self.at(index))
    }

    fn with_last(&self, index: &str) -> String {
        let last = self.rank - 1;
        let index = index.replace('X', self.own[last]).replace('N', &format!("u.dim({last})"));
        self.at(|axis, name| if axis == last { index.clone() } else { name.into() })
    }

    /// Two indices along each axis, around a place that has nothing to do with the thread's.
    fn corners(&mut self) -> (String, Vec<String>) {
        let high = self.dice.pick(&["L + 1", "(L + 1).min(N - 1)", "(L + 1) % N"]);
        let room = if high == "L + 1" { "(N - 1)" } else { "N" };
        let place = self.own.join(" * 31 + ");
        let lows = (0..self.rank).map(|axis| {
            format!("let low{axis} = ({place}) * {} % {room};", 7 + axis).replace('N', &format!("u.dim({axis})"))
        });
        let corners = (0..1 << self.rank).map(|corner: usize| {
            self.at(|axis, _| {
                let index = if corner >> (self.rank - 1 - axis) & 1 == 1 { high } else { "L" };
                index.replace('L', &format!("low{axis}")).replace('N', &format!("u.dim({axis})"))
            })
        });
        (lows.collect(), corners.collect())
    }

    /// A statement that adds to `total`, or writes an array.
    fn statement(&mut self) -> String {
        let (last, step) = (self.own[self.rank - 1], self.dice.pick(&[-3_i32, -2, -1, -1, 0, 1, 1, 2]));
        let (own, place) = (self.own(), self.own.join(" + "));
        match self.dice.below(18) {
            0..=3 => format!(
                "total += {} * (2 as Number) - {};",
                self.neighbour(&step.to_string()),
                self.neighbour(&(-step).to_string())
            ),
            4 => format!(
                "if {last} + {step} >= 0 && {last} + {step} < u.dim({}) {{ total += u{}; }}",
                self.rank - 1,
                self.with_last(&format!("X + {step}"))
            ),
            5 => format!("for d in -two..=two {{ total += {}; }}", self.neighbour("d")),
            6 => format!("total += {};", self.neighbour(&format!("steps[{}]", step.rem_euclid(3)))),
            7 => {
                let forms = [
                    "N - 1 - X",
                    "X / 2",
                    "(X + 1) / 2",
                    "X >> 2",
                    "(X / 2 + 1).min(N - 1)",
                    "X / 3",
                    "(2 * X).min(N - 1)",
                    "(X - N / 2).abs()",
                ];
                let index = self.dice.pick(&forms);
                format!("total += u{};", self.with_last(index))
            }
            8 => {
                let (lows, corners) = self.corners();
                format!("{{ {lows} total += u{}; }}", corners.join(" - u"))
            }
            9 => {
                let (lows, corners) = self.corners();
                let sums: String = corners
                    .iter()
                    .zip(1..)
                    .map(|(corner, factor)| format!("sums{corner} += u{own} * ({factor} as Number);"))
                    .collect();
                format!("{{ {lows} {sums} }}")
            }
            10 => format!(
                "if ({place}) % 3 != 0 {{ peak.atomic_max(0, ({place}) * 37 % 1001); peak.atomic_min(1, -({place})); count[0] += {last}; }}"
            ),
            11 => format!("{{ let row = ({place}) % table.dim(0); for c in 0..3 {{ total += table[[row, c]]; }} }}"),
            12 => format!(
                "{{ let mut c = 0; while c < ({place}) % 41 {{ total += table[[c % table.dim(0), 2]]; c += 1; }} }}"
            ),
            13 => format!("for c in 0..({place}) % 23 {{ if c % 5 != 1 {{ v{own} += table[[c, 1]]; }} }}"),
            14 => format!("sums{} += total;", self.with_last("N - 1 - X")),
            15 => format!("total += u{0}; sums{0} += total;", self.with_last("order[X]")),
            16 => format!("if ({place}) % 3 != 0 {{ total += u{}; }}", self.with_last("order[X]")),
            _ => format!("if {last} > 0 && {last} < 20 || {} == 2 {{ v{own} += total; }}", self.own[0]),
        }
    }

    fn source(&self, attribute: &str, launch_rank: usize, body: &str) -> String {
        let (element, array) = (self.element, ["Array", "Array2", "Array3"][self.rank - 1]);
        let (number, value) = match element {
            "Vec2" => ("f32", "Vec2::new(x, 3.0 - x)"),
            "Vec3" => ("f32", "Vec3::new(x, 3.0 - x, 2.0 * x)"),
            "DVec2" => ("f64", "DVec2::new(x, 3.0 - x)"),
            _ => (element, "x"),
        };
        let indices = ["i = tid()", "(i, j) = tid2()", "(i, j, k) = tid3()"][launch_rank - 1];
        format!(
            "type Number = {number};
fn wrap(x: i32, n: i32) -> i32 {{ (if x < 0 {{ x + n }} else if x >= n {{ x - n }} else {{ x }}).clamp(0, n - 1) }}
#[kernel] fn fill(array: &mut Array<{element}>) {{ let x = (1 + tid() * 7 % 29) as Number; array[tid()] = {value}; }}
#[kernel] fn fill_steps(array: &mut Array<i32>) {{ array[tid()] = 2 * tid() - 1; }}
#[kernel] fn fill_order(array: &mut Array<i32>) {{
    let used = array.len() - {UNUSED_INDICES};
    array[tid()] = if tid() < used {{ (tid() * 11 + 3) % used }} else {{ 1 << 30 }};
}}
#[{attribute}]
fn random(u: &{array}<{element}>, v: &mut {array}<{element}>, sums: &mut {array}<{element}>, table: &Array2<{element}>,
          steps: &Array<i32>, order: &Array<i32>, peak: &mut Array<i32>, count: &mut Array<i32>, two: i32) {{
let {indices};
let mut total = table[[0, 0]];
{body}
}}
"
        )
    }

    /// The body of a kernel with a thread for each row.
    fn row_loop(&mut self) -> String {
        let (counter, own) = (self.own[self.rank - 1], self.own());
        let neighbour = self.neighbour("-1");
        let body = match self.dice.below(6) {
            0 => format!("v{own} = u{own} * (3 as Number) + {neighbour};"),
            1 => format!("v{own} += {neighbour}; if {counter} % 3 == 0 {{ total += u{own}; }}"),
            2 => format!("total -= u{own}; sums{own} += {neighbour};"),
            3 => format!("total += u{}; best = best.max({counter} * 7 % 50);", self.with_last("X * 5 % N")),
            4 => format!("total += u{0} * u{0} - u{own};", self.with_last("order[X]")),
            _ => format!("total += u{own}; for d in 0..two {{ total += {}; }}", self.neighbour("d")),
        };
        let end = self
            .dice
            .pick(&["v.dim(L)", "v.dim(L)", "v.dim(L) - i % 7", "v.dim(L) + (i == 4) as i32 * 5"])
            .replace('L', &(self.rank - 1).to_string());
        let first = self.with_last("0");
        format!("let mut best = 0; for {counter} in 0..{end} {{ {body} }} v{first} += total; count[0] += best;")
    }
}

impl Case {
    fn new(seed: u64) -> Case {
        let mut dice = Dice(seed);
        let shape = dice.pick(&SHAPES).to_vec();
        let (rank, element) = (shape.len(), dice.pick(&["i32", "f32", "f32", "f64", "Vec2", "Vec3", "DVec2", "i16"]));
        let padding = dice.pick(&[0, 0, 0, 2]);
        let padded = shape.iter().map(|length| length + padding).collect();
        let attribute = dice.pick(&["kernel", "kernel(fast_math)"]);
        let mut writer = Writer { dice, element, rank, own: AXES[..rank].to_vec() };
        let mut launch = shape.clone();
        let mut has_plain_fault = true;
        let body = match writer.dice.below(8) {
            0 | 1 if rank > 1 => {
                launch.pop();
                writer.row_loop()
            }
            2 => {
                // Red and black: each thread reads only what no thread writes.
                let (last, own) = (writer.own[rank - 1], writer.own());
                let sides = ["X - 1", "X + 1"].map(|index| format!("v{}", writer.with_last(index))).join(" + ");
                format!(
                    "if {last} > 0 && {last} < v.dim({}) - 1 && ({}) % 2 == 1 {{ v{own} = {sides} - u{own}; }}",
                    rank - 1,
                    writer.own.join(" + ")
                )
            }
            kind => {
                if kind == 3 {
                    writer.own.reverse();
                    launch.reverse();
                }
                let mut statements: String = (0..1 + writer.dice.below(3)).map(|_| writer.statement() + "\n").collect();
                has_plain_fault = !statements.contains("low0") || shape.iter().all(|&length| length > 1);
                if writer.dice.one_in(5) {
                    let place = writer.own.join(" + ");
                    statements += &format!("if {place} > 30 {{ total += u{}; }}", writer.with_last("X + 1"));
                }
                format!("{statements} v{} += total;", writer.own())
            }
        };
        let text = writer.source(attribute, launch.len(), &body) + &format!("// seed {seed}, over {launch:?}");
        Case { text, element, launch, shape, padded, has_plain_fault }
    }

    /// The arrays after the launch, or the fault.
    fn run(&self, kernels: &Kernels, start: &[(&str, AnyArray)], device: &Device) -> Result<Vec<String>, String> {
        let mut simulation = Simulation::new(device, kernels);
        start.iter().for_each(|(name, array)| simulation.insert("data", *name, array.clone()).unwrap());
        match simulation.run(Op::kernel("random").over(format!("{:?}", self.launch)).arg("two", 2)) {
            Ok(()) => Ok(simulation.arrays().map(|(.., array)| array.to_string()).collect()),
            Err(fault) if fault.kind() == ErrorKind::Fault => {
                Err(if self.has_plain_fault { fault.to_string() } else { String::new() })
            }
            Err(error) => panic!("{}\n{error}", self.text),
        }
    }

    fn arrays(&self, kernels: &Kernels) -> Result<Vec<(&'static str, AnyArray)>> {
        let filled = |element: &str, kernel: &str, shape: &[usize]| {
            let mut simulation = Simulation::new(&Device::portable(), kernels);
            simulation.insert(
                "data",
                "array",
                AnyArray::zeros(&kernels.element_type(element)?, [shape.iter().product()])?,
            )?;
            simulation.run(Op::kernel(kernel))?;
            simulation.array("array")?.clone().reshape(shape)
        };
        let numbers = [("u", &self.padded[..]), ("v", &self.shape), ("sums", &self.padded), ("table", &[45, 3])];
        let numbers = numbers.into_iter().map(|(name, shape)| Ok((name, filled(self.element, "fill", shape)?)));
        let integers = [("steps", 3), ("peak", 2), ("count", 1)].into_iter();
        let integers = integers.map(|(name, length)| Ok((name, filled("i32", "fill_steps", &[length])?)));
        let order = filled("i32", "fill_order", &[self.padded[self.padded.len() - 1] + UNUSED_INDICES])?;
        numbers.chain(integers).chain([Ok(("order", order))]).collect()
    }
}

#[test]
fn cpu_agrees_with_portable_on_each_way_to_lay_out_threads() {
    let devices = [4, 8, 16].map(|lanes| Device::cpu().with_lanes(lanes).unwrap());
    if devices[0].backend() != "llvm" {
        return crate::support::skip("the differential test of layouts: there is no LLVM");
    }
    for seed in seeds(60) {
        let case = Case::new(seed);
        let kernels = Kernels::parse("random.rs", &case.text).unwrap_or_else(|error| panic!("{}\n{error}", case.text));
        let start = case.arrays(&kernels).unwrap();
        let expected = case.run(&kernels, &start, &Device::portable());
        let device = &devices[seed as usize % devices.len()];
        let found = case.run(&kernels, &start, device);
        let faults = [&expected, &found].map(|outcome| outcome.as_ref().err());
        assert!(found == expected, "{}\non {}\nfaults: {faults:?}", case.text, device.description());
    }
}
