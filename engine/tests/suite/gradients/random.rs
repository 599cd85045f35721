//! Seeded random `f64` kernels, against central differences. `WEFT_SEEDS` runs more of them.

use weft::{Device, Result, Scene};

use super::{assert_close, devices, expect_differences, numbers};

const THREADS: usize = 19;

/// Writes statements over three variables, a local array, the thread's own row of `own`, a table `x` and sums `out`.
/// Conditions and trip counts come from integers, so the function is smooth.
struct Writer {
    state: u64,
    loops: usize,
    /// Whether every loop has a constant bound.
    is_bounded: bool,
}

impl Writer {
    fn below(&mut self, bound: usize) -> usize {
        self.state = self.state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.state >> 33) as usize % bound
    }

    fn index(&mut self, len: usize) -> String {
        let counter = self.below(self.loops + 1);
        format!("((j{counter} * {} + i + {}) % {len})", self.below(3) + 1, self.below(len))
    }

    fn place(&mut self) -> String {
        match self.below(6) {
            0 => format!("local[{}]", self.index(12)),
            1 => format!("own[[i, {}]]", self.index(3)),
            2 => "own[[i, 0]]".to_owned(),
            _ => format!("v{}", self.below(3)),
        }
    }

    fn condition(&mut self) -> String {
        format!("{} == 0", self.index(3))
    }

    fn value(&mut self, depth: usize) -> String {
        if depth == 0 {
            return match self.below(5) {
                0 | 1 => format!("x[{}]", self.index(5)),
                2 => "p".to_owned(),
                _ => self.place(),
            };
        }
        let (a, b) = (self.value(depth - 1), self.value(depth - 1));
        match self.below(6) {
            0 => format!("({a} - {b})"),
            1 => format!("({a} / (1.5 + {b} * {b}))"),
            2 => format!("(1.0 + {a}.mul_add({a}, 0.1)).sqrt()"),
            3 => format!("(if {} {{ {a} }} else {{ -{b} }})", self.condition()),
            _ => format!("({a} * {b})"),
        }
    }

    fn block(&mut self, depth: usize) -> String {
        (0..2 + self.below(2)).map(|_| self.statement(depth) + "\n").collect()
    }

    fn statement(&mut self, depth: usize) -> String {
        match self.below(if depth == 0 { 5 } else { 10 }) {
            0 => format!("out[{}] += {};", self.index(4), self.value(1)),
            1 if self.loops > 0 => {
                let jump = ["break", "continue", "break 'l1", "return"][self.below(4)];
                format!("if {} {{ {jump}; }}", self.condition())
            }
            2 => format!("{} += 0.3 * squash({});", self.place(), self.value(1)),
            1..5 => format!("{} = squash({});", self.place(), self.value(2)),
            5 | 6 => format!("if {} {{ {} }} else {{ {} }}", self.condition(), self.block(depth - 1), self.block(0)),
            kind => {
                let (passes, k) = (self.index(4), self.loops + 1);
                self.loops += 1;
                let body = self.block(depth - 1);
                self.loops -= 1;
                match kind {
                    _ if self.is_bounded => {
                        format!("'l{k}: for j{k} in 0..65 {{ if j{k} >= {passes} {{ break; }} {body} }}")
                    }
                    7 => format!("let mut j{k} = 0; 'l{k}: while j{k} < {passes} {{ j{k} += 1; {body} }}"),
                    8 => format!("'l{k}: for j{k} in (0..{passes}).rev() {{ {body} }}"),
                    _ => format!("'l{k}: for j{k} in 0..n {{ {body} }}"),
                }
            }
        }
    }
}

fn scene(seed: u64) -> String {
    let body = Writer { state: seed, loops: 0, is_bounded: false }.block(3);
    format!(
        "steps = 2
        source = '''
        fn squash(x: f64) -> f64 {{ x / (1.0 + x * x) + 0.3 }}
        #[kernel]
        fn k(own: &mut Array2<f64>, out: &mut Array<f64>, x: &Array<f64>, p: f64, n: i32) {{
            let (i, j0) = (tid(), 1);
            let (mut v0, mut v1, mut v2, mut local) = (x[i % 5], p, own[[i, 1]], [0.5; 12]);
            {body}
            own[[i, 2]] += v0 * v1 + v2 * local[i % 12];
        }}'''
        params = {{ p = 0.8, n = 3 }}
        step = [{{ kernel = 'k', over = [{THREADS}] }}]
        [entities.e]
        x = {{ type = 'f64', values = [0.3, -0.9, 0.55, 1.2, -0.1] }}
        own = {{ type = 'f64', shape = [{THREADS}, 3], fill = 0.7 }}
        out = {{ type = 'f64', shape = [4] }}"
    )
}

/// From plain runs: by each float of `x`, by `p`, and by all of `own` together.
fn differences(scene: &Scene, of: &str) -> Result<Vec<f64>> {
    let value = |input: usize, step: f64| {
        let mut simulation = scene.build(&Device::portable())?;
        match input {
            0..5 => simulation.write::<f64>("x")?[input] += step,
            5 => simulation.write::<f64>("p")?[0] += step,
            _ => simulation.write::<f64>("own")?.iter_mut().for_each(|own| *own += step),
        }
        simulation.step(2)?;
        Ok(numbers(&simulation.eval(of)?)[0])
    };
    (0..7).map(|input| Ok::<_, weft::Error>((value(input, 1e-6)? - value(input, -1e-6)?) / 2e-6)).collect()
}

#[test]
fn random_kernels_agree_with_central_differences() -> Result<()> {
    const OF: &str = "inner(own, own) + inner(out, out)";
    let devices = devices();
    for seed in crate::support::seeds(24) {
        let text = scene(seed);
        let scene = Scene::parse("random.toml", &text)?;
        let expected = differences(&scene, OF)?;
        // The interpreter takes every kernel, and the devices that compile take some.
        for device in devices.iter().filter(|device| device.name() == "portable" || seed % 8 == 0) {
            println!("seed {seed} on {}:\n{text}", device.name());
            let derivatives = scene.objective(device, OF, ["x", "p", "own"])?.gradient()?.derivatives;
            let mut found = [numbers(&derivatives[0].1), numbers(&derivatives[1].1)].concat();
            found.push(numbers(&derivatives[2].1).iter().sum());
            assert_close(&found, &expected, 1e-6);
        }
    }
    Ok(())
}

/// The same statements as a function, whose derivatives the kernel compares with differences. `out` has a share of each.
fn scene_with_a_function(seed: u64) -> String {
    let body = Writer { state: seed, loops: 0, is_bounded: seed.is_multiple_of(2) }.block(2);
    format!(
        "source = '''
        type V = Vector<f64, 5>;
        fn squash(x: f64) -> f64 {{ x / (1.0 + x * x) + 0.3 }}
        fn f(x: V, p: f64, n: i32) -> f64 {{
            let (i, j0) = (tid(), 1);
            let (mut v0, mut v1, mut v2, mut local) = (x[i % 5], p, 0.7, [0.5; 12]);
            let (mut own, mut out) = (DMat3::IDENTITY, [0.0f64; 4]);
            let mut statements = || {{ {body} }};
            statements();
            v0 * v1 + v2 * local[i % 12] + own.row(i).length_squared() + out[i] * out[3]
        }}
        #[kernel]
        fn k(out: &mut Array<f64>, x: [f64; 2], n: i32) {{
            let point = V::from_array([0.3, -0.9, x[0], 1.2, -0.1]);
            let along = V::from_array([0.4, 0.9, -0.7, 0.2, -1.3]);
            let g = |point| f(point, x[1], n);
            let (mut values, mut slopes) = ([0.0; 2], [V::ZERO; 2]);
            for k in 0..n - 1 {{
                let moved = point + along * (k as f64 - 0.5) * 1e-5;
                (values[k], slopes[k]) = (g(moved), gradient(g, moved));
            }}
            let bend = hessian(g, point) * along;
            assert_near!(slopes[0].midpoint(slopes[1]).dot(along), (values[1] - values[0]) / 1e-5, 1e-6);
            assert_near!(bend, (slopes[1] - slopes[0]) / 1e-5, 1e-6);
            out[tid()] = slopes[0].dot(along) + bend.element_sum();
        }}'''
        params = {{ x = [0.0, 0.0], n = 3 }}
        step = [{{ kernel = 'k' }}]
        entities.e.out = {{ type = 'f64', shape = [3] }}"
    )
}

#[test]
fn derivatives_of_random_functions_agree_with_central_differences() {
    for seed in crate::support::seeds(8) {
        let text = scene_with_a_function(seed);
        println!("seed {seed}:\n{text}");
        expect_differences(&text, "sum(out)", &[0.55, 0.8], &[Device::portable()], 1e-6);
    }
}
