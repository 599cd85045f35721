//! Expressions over whole arrays.

use std::sync::{Arc, Mutex};

use weft::glam::{DVec2, Mat2, Vec3};
use weft::{Array, Device, Element, ErrorKind, Kernels, Literal, Op, Simulation, Stage};

use crate::support::devices;

const HELPERS: &str = "
    const SCALE: f32 = 10.0;
    struct Pair { low: f32, high: f32 }
    fn cube(x: f32) -> f32 { x * x * x }
    fn corner(table: &Array2<i32>, offset: i32) -> i32 { table[[0, 0]] + offset }
    fn place() -> f32 { tid() as f32 }
    fn bump(count: &mut i32) -> i32 { *count += 1; *count }
    impl Pair { fn widen(&mut self) -> f32 { self.high += 1.0; self.high - self.low } }
";

fn array<T: Element>(values: impl Into<Literal>) -> Array<T> {
    Array::from_literal(values).unwrap()
}

fn sample(device: &Device) -> Simulation {
    let mut simulation = Simulation::new(device, &Kernels::parse("helpers.rs", HELPERS).unwrap());
    simulation.insert("data", "x", array::<f32>([1.0, -2.0, 4.0])).unwrap();
    simulation.insert("data", "wide", array::<f64>([0.5, 0.25, 2.0])).unwrap();
    simulation.insert("data", "one", array::<f32>([2.0])).unwrap();
    simulation.insert("data", "table", array::<i32>([[1, 2, 3], [4, 5, 6]])).unwrap();
    simulation.insert("data", "order", array::<u8>([2, 0, 1])).unwrap();
    simulation.insert("data", "arrow", array::<Vec3>([[3, 4, 0], [0, -1, 0]])).unwrap();
    simulation.insert("data", "word", array::<String>(["b", "a", "c"])).unwrap();
    simulation.insert("data", "twin", array::<f32>([1.0])).unwrap();
    simulation.insert("other", "twin", array::<f32>([2.0])).unwrap();
    simulation.set("n", 4).unwrap();
    simulation.set("dt", 0.5).unwrap();
    simulation.set("gravity", [0, -10, 0]).unwrap();
    simulation.set("turn", [[0, -1], [1, 0]]).unwrap();
    simulation
}

#[test]
fn values_and_types() {
    let cases = [
        ("1.0 / n", "f64", "0.25"),
        ("7 / n + step", "i64", "1"),
        ("n.sqrt() + dt.powi(2)", "f64", "2.25"),
        ("abs(-n).max(2)", "i64", "4"),
        ("min(n, 3)", "i64", "3"),
        ("n as u8 + 1", "u8", "5"),
        ("if n > 4 { 1 / (n - 4) } else { 9 }", "i64", "9"),
        ("n < 3 && x[n] > 0.0", "bool", "false"),
        ("match n { 0 => 1.5, 1..=4 => dt, _ => 0.0 }", "f64", "0.5"),
        ("{ let h = 1.0 / n; h * h }", "f64", "0.0625"),
        ("gravity * dt", "f64", "[0, -5, 0]"),
        ("gravity[1] + turn[1][0] + turn[[0, 1]]", "i64", "-10"),
        ("[n, n + 1, dt]", "f64", "[4, 5, 0.5]"),
        ("[[n + 1, 0], [2, n - 1]]", "i64", "[[5, 0],\n [2, 3]]"),
        ("Vec3::from_array([n, 0, 1]) * dt", "Vec3", "[2, 0, 0.5]"),
        ("x * dt + n", "f32", "[4.5, 3, 6]"),
        ("x * wide[2] / one", "f32", "[1, -2, 4]"),
        ("cube(x) / SCALE", "f32", "[0.1, -0.8, 6.4]"),
        ("abs(x) / x.len()", "f32", "[0.33333334, 0.6666667, 1.3333334]"),
        ("if x > 0.0 { x } else { 0.0 }", "f32", "[1, 0, 4]"),
        ("x * if x > 2.0 { 1 } else if x > 0.0 { dt } else { 0 }", "f32", "[0.5, -0, 4]"),
        ("x * (if n > 0 { 2 } else { 3 }) * abs(n)", "f32", "[8, -16, 32]"),
        ("n.max(2) / 3 + max(n, 5) / 2 + 2.pow(n)", "i64", "19"),
        ("x as f64 * wide", "f64", "[0.5, -0.5, 8]"),
        ("x == [1, 2, 4]", "bool", "[true, false, true]"),
        ("Pair { low: x, high: n }.high", "f32", "[4, 4, 4]"),
        ("arrow + gravity * dt", "Vec3", "[[3, -1, 0], [0, -6, 0]]"),
        ("arrow.length()[0] + arrow[1].y", "f32", "4"),
        ("arrow.dot([0, 1, 0])", "f32", "[4, -1]"),
        ("table[[1, 2]] * table.dim(0)", "i32", "12"),
        ("corner(&table, table)", "i32", "[[2, 3, 4],\n [5, 6, 7]]"),
        ("x[order]", "f32", "[4, 1, -2]"),
        ("gather(table, [[5], [0]])", "i32", "[[6],\n [1]]"),
        ("reshape(table * 2, [3, 2])[[2, 0]]", "i32", "10"),
        ("slice(table, [0, n - 3], [2, 3])", "i32", "[[2, 3],\n [5, 6]]"),
        ("update_slice(x, [7, 8], [1])", "f32", "[1, 7, 8]"),
        ("sum(table, axis = 0)", "i64", "[5, 7, 9]"),
        ("sum(order * 100)", "u64", "300"),
        ("sum(x > 0.0)", "i64", "2"),
        ("mean(table, axis = 1)", "f64", "[2, 5]"),
        ("mean(arrow)", "Vec3", "[1.5, 1.5, 0]"),
        ("min(arrow) + max(arrow)", "Vec3", "[3, 3, 0]"),
        ("max(table, axis = 1)", "i32", "[3, 6]"),
        ("all(table > 1, axis = 1)", "bool", "[false, true]"),
        ("any(x < 0.0)", "bool", "true"),
        ("inner(arrow, gravity)", "f32", "-30"),
        ("inner(x, [1, 1, 0.5])", "f32", "1"),
        ("sum([1, 2, n])", "i64", "7"),
        ("word < \"b\"", "bool", "[false, true, false]"),
        ("word[2] == \"c\" && word.len() == 3", "bool", "true"),
        ("join(gather(word, order))", "String", "\"cba\""),
        ("join(as_string(table), axis = 0)", "String", "[\"14\", \"25\", \"36\"]"),
        ("other.twin - data.twin", "f32", "[1]"),
        ("1.0 / n.ilog2() + dt * count_ones(n + 3)", "f64", "2"),
        ("n.pow(n.trailing_zeros()) - 20", "i64", "-4"),
        ("Pair { low: x, high: n }.widen()", "f32", "[4, 7, 1]"),
        ("{ let mut p = Pair { low: 0.0, high: n }; p.widen() + p.widen() }", "f32", "11"),
        ("bump(&mut 4) + table[[0, 0]]", "i32", "6"),
        ("{ let (n, m) = (n + 1, n); n * m }", "i64", "20"),
        ("{ let mut total = 0.0; for i in 0..x.len() { total += data.x[i] * dt; } total / max(x) }", "f32", "0.375"),
        ("{ let mut y = x; while y < 3.0 { y += 2.0; } y }", "f32", "[3, 4, 4]"),
        ("{ let mut k = 0; loop { k += 1; if k * k > n { break k; } } }", "i64", "3"),
        ("{ let high = 1.0; let Pair { low, .. } = Pair { low: dt, high }; low }", "f32", "0.5"),
        ("match (n, 1) { (0, _) => 0, (dt, n) => dt - n }", "i64", "3"),
        ("match n + 1 { k if k > 4 => k, _ => 0 }", "i64", "5"),
        ("{ assert!(n > 0); if dt > 0.0 { dt } else { panic!(\"no time\") } }", "f64", "0.5"),
        ("matches!(n, 1..=4) && !matches!(n, k if k > 4)", "bool", "true"),
        ("x.is_empty() || slice(x, [1], [1]).is_empty()", "bool", "true"),
        ("if n < 0 { max(slice(x, [1], [1])) } else { 3.0 }", "f32", "3"),
    ];
    for device in devices() {
        let mut simulation = sample(&device);
        let mut failures = Vec::new();
        for (text, ty, expected) in cases {
            let found = simulation.eval(text).map(|value| (value.element_type().to_string(), value.to_string()));
            if !found.as_ref().is_ok_and(|found| *found == (ty.to_owned(), expected.to_owned())) {
                failures.push(format!("{text} on {}: {found:?}", device.name()));
            }
        }
        assert!(failures.is_empty(), "{}", failures.join("\n"));
    }
}

#[test]
fn mistakes_are_refused_before_anything_runs() {
    use ErrorKind::{Invalid, StringUse};
    let cases = [
        ("x + wide", Invalid, "f64"),
        ("table * dt", Invalid, "i32"),
        ("order + 256", Invalid, "256 does not fit `u8`"),
        ("x + slice(x, [0], [2])", Invalid, "the shapes [3] and [2] differ"),
        ("twin", Invalid, "`data.twin`, `other.twin`"),
        ("tabel", Invalid, "did you mean `table`?"),
        ("data.arow", Invalid, "did you mean `arrow`?"),
        ("data", Invalid, "is an entity"),
        ("pass", Invalid, "only inside a `repeat`"),
        ("summ(x)", Invalid, "did you mean `sum`?"),
        ("sum(x, axis = 1)", Invalid, "no axis 1"),
        ("sum(x, along = 0)", Invalid, "sum(a, axis = k)"),
        ("all(x)", Invalid, "`bool`"),
        ("max(slice(x, [1], [1]))", Invalid, "empty"),
        ("inner(x, wide)", Invalid, "one type and one shape"),
        ("slice(x, [1], [4])", Invalid, "out of bounds"),
        ("slice(x, [-1], [2])", Invalid, "negative"),
        ("reshape(table, [4])", Invalid, "[4]"),
        ("table[1]", Invalid, "takes 2 indices"),
        ("1 / (n - 4)", Invalid, "zero"),
        ("n = 3", Invalid, "`==`"),
        ("{ n = 3; n }", Invalid, "cannot change `n`"),
        ("{ if n > 0 { return; } n }", Invalid, "cannot `return`"),
        ("tid()", Invalid, "no thread, so `tid()`"),
        ("x + std::tid() as f32", Invalid, "no thread, so `tid()`"),
        ("table + tid2().1", Invalid, "no thread, so `tid2()`"),
        ("sum(table * tid3().0, axis = 0)", Invalid, "no thread, so `tid3()`"),
        ("x[tid4().3]", Invalid, "no thread, so `tid4()`"),
        ("max(x * place())", Invalid, "no thread, so `tid()`"),
        ("{ let mut k = 0; k += tid(); k }", Invalid, "no thread, so `tid()`"),
        ("word as f32", StringUse, "`String` to `f32`"),
        ("x as String", StringUse, "`f32` to `String`"),
        ("word + word", StringUse, "String"),
        ("word == 1", StringUse, "String"),
        ("sum(word)", StringUse, "String"),
        ("join(x)", StringUse, "String"),
        ("gather(x, word)", StringUse, "String"),
    ];
    let (mut simulation, mut failures) = (sample(&Device::portable()), Vec::new());
    for (text, kind, words) in cases {
        let found = simulation.prepare(text);
        if !found.as_ref().is_err_and(|error| error.kind() == kind && error.to_string().contains(words)) {
            failures.push(format!("{text}: {found:?}"));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn an_index_out_of_bounds_is_a_fault_that_names_the_array() {
    for device in devices() {
        let error = sample(&device).eval("table[[2, 0]]").unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Fault);
        assert!(error.headline().contains("table"), "{error}");
    }
}

#[test]
fn a_lost_remainder_warns_only_on_its_way_to_a_float() {
    let warnings_of = |text: &str| {
        let (mut simulation, count) = (sample(&Device::portable()), Arc::new(Mutex::new(0)));
        let sink = count.clone();
        simulation.on_warning(move |_| *sink.lock().unwrap() += 1);
        simulation.set("quarter", "1 / n").unwrap();
        simulation.add(Stage::Step, Op::set("one", text));
        simulation.step(3).unwrap();
        *count.lock().unwrap()
    };
    for text in ["1 / n", "(1 / n + 1) * dt", "(1 / n) as f32", "one * quarter", "step / 2"] {
        assert_eq!(warnings_of(text), 1, "{text}");
    }
    for text in ["8 / n", "1.0 / n", "x[1 / n]", "2 * step / 2"] {
        assert_eq!(warnings_of(text), 0, "{text}");
    }
}

#[test]
fn reductions_agree_with_loops_for_every_kind_of_tree() {
    let shapes =
        [[1, 1, 1], [3, 257, 1], [2, 1031, 3], [1, 70_001, 1], [2, 67, 65], [300, 2, 5], [1, 2500, 70], [4, 0, 2]];
    for device in devices() {
        let mut simulation = sample(&device);
        for shape in shapes {
            let value = |index: &[usize]| ((index[0] * 7919 + index[1] * 104_729 + index[2] * 31) % 2001) as i32 - 1000;
            let data = Array::from_fn(shape, value).unwrap();
            simulation.insert("data", "cube", data.clone()).unwrap();
            for axis in [None, Some(0), Some(1), Some(2)] {
                let kept: Vec<usize> = (0..3).filter(|&other| axis.is_some_and(|axis| axis != other)).collect();
                let dims: Vec<usize> = kept.iter().map(|&axis| shape[axis]).collect();
                let mut expected = Array::<i64>::zeros(&dims).unwrap();
                for (index, &value) in data.indexed_iter() {
                    *expected.get_mut(kept.iter().map(|&axis| index[axis]).collect::<Vec<_>>()).unwrap() +=
                        i64::from(value);
                }
                let text = axis.map_or("sum(cube)".to_owned(), |axis| format!("sum(cube, axis = {axis})"));
                let found = simulation.eval(&text).unwrap();
                assert_eq!(
                    (found.shape(), found.as_slice::<i64>().unwrap()),
                    (&dims[..], expected.as_slice()),
                    "{text} {shape:?}"
                );
            }
        }
    }
}

#[test]
fn a_nan_anywhere_reaches_min_and_max() {
    for device in devices() {
        let mut simulation = sample(&device);
        for position in [0, 63, 1500, 2002] {
            let data = Array::from_fn([2003], |i| if i[0] == position { f32::NAN } else { i[0] as f32 }).unwrap();
            simulation.insert("data", "u", data).unwrap();
            assert_eq!(simulation.eval("[min(u), max(u)]").unwrap().to_string(), "[NaN, NaN]");
        }
    }
}

#[test]
fn sums_neither_drift_nor_depend_on_threads() {
    let data = Array::from_fn([3_000_001], |i| 0.1 + (i[0] % 13) as f32 * 1e-3).unwrap();
    let exact: f64 = data.iter().map(|&value| f64::from(value)).sum();
    let reference = data.sum(&Device::portable().with_threads(1).unwrap()).unwrap();
    assert!((f64::from(reference) / exact - 1.0).abs() < 3e-7, "{reference} against {exact}");
    for device in [Device::cpu(), Device::portable()] {
        assert_eq!(data.sum(&device.with_threads(3).unwrap()).unwrap(), reference);
    }
}

#[test]
fn arrays_sum_on_a_device() {
    for device in devices() {
        let turns = array::<Mat2>([[[1, 2], [3, 4]], [[10, 20], [30, 40]]]);
        assert_eq!(turns.sum(&device).unwrap(), Mat2::from_cols_array(&[11.0, 33.0, 22.0, 44.0]));
        assert_eq!(turns.inner::<f32>(&turns, &device).unwrap(), 3030.0);
        let grid = array::<DVec2>([[[1, 2], [3, 4]], [[5, 6], [7, 8]]]);
        assert_eq!(grid.sum_along(1, &device).unwrap().as_slice(), [DVec2::new(4.0, 6.0), DVec2::new(12.0, 14.0)]);
        let ones = Array::filled([2, 2], DVec2::ONE).unwrap();
        assert_eq!(grid.inner_along::<f64>(&ones, 0, &device).unwrap().as_slice(), [14.0, 22.0]);
        assert_eq!(Array::<Vec3>::zeros([0]).unwrap().sum(&device).unwrap(), Vec3::ZERO);
        assert_eq!(array::<u8>([200, 100]).sum(&device).unwrap_err().kind(), ErrorKind::Invalid);
        assert_eq!(array::<String>(["a"]).sum(&device).unwrap_err().kind(), ErrorKind::StringUse);
        assert_eq!(grid.sum_along(2, &device).unwrap_err().kind(), ErrorKind::Invalid);
    }
}

#[test]
fn no_expression_of_a_scene_has_a_thread() {
    let start = "source = 'fn me() -> i32 { tid() } #[kernel] fn k(u: &mut Array<i32>, n: i32) { u[me()] = n; }'
        entities.a.u = { type = 'i32', shape = [2] }";
    for line in [
        "params.p = 'me()'",
        "until = 'me() > 0'",
        "entities.a.v = { type = 'i32', shape = ['me()'] }",
        "entities.a.v = { type = 'i32', like = 'u', fill = 'me()' }",
        "step = [{ set = 'u', to = 'u + me()' }]",
        "step = [{ print = 'me()' }]",
        "step = [{ kernel = 'k', args = { n = 'me()' } }]",
        "step = [{ kernel = 'k', args = { n = 1 }, over = 'me() + 1' }]",
        "step = [{ print = '1', every = 'me() + 1' }]",
        "step = [{ repeat = 2, while = 'pass < me()', do = [{ print = '1' }] }]",
        "check = [{ value = 'u', equals = 'initial(u + me())' }]",
        "check = [{ that = 'u == me()' }]",
        "output = [{ file = 'a.csv', columns = { i = 'u + me()' } }]",
    ] {
        let scene = weft::Scene::parse("a.toml", &format!("{start}\n{line}")).unwrap();
        let error = scene.run(&Device::portable()).err().expect(line);
        assert!(error.exit_status() == 2 && error.to_string().contains("no thread"), "{line}: {error}");
    }
}
