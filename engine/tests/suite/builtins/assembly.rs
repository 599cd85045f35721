//! `take`, `add_at`, `block` and `mul_stacked`.

use weft::{Device, Result, Scene};

use crate::support::devices;

/// Entry `[[row, col]]` of `whole` is `4 * col + row + 1`. Two threads add the same element, whose nodes fall.
const SCENE: &str = r#"
source = '''
#[kernel]
fn assemble(bar: &Array<IVec2>, shift: &Array<Vec2>, force: &mut Array<Vec2>, k: &mut Sparse<Mat2>, part: &mut Sparse<f32>) {
    let mut whole = Mat4::ZERO;
    for at in 0..16 { whole[[at % 4, at / 4]] = (at + 1) as f32; }
    let nodes = bar[tid()];
    force.add_at(nodes, whole.mul_stacked(shift.take(nodes)));
    k.add_at(nodes, whole);
    part.add_at(nodes.to_array(), whole.block::<2, 2>(1, 2));
}
'''
step = [{ kernel = "assemble" }]
check = [
    { value = "force", equals = [[50, 56], [38, 44]] },
    { value = "k * shift", equals = "force" },
    { value = "k[[1, 0]]", equals = [[18, 26], [20, 28]] },
    { value = "part.values()", equals = [30, 22, 28, 20] },
]

[entities.pair]
bar = { type = "IVec2", values = [[1, 0], [1, 0]] }
shift = { type = "Vec2", values = [[1, 0], [0, 2]] }
force = { type = "Vec2", like = "shift" }
k = { type = "Sparse<Mat2>", pattern = "bar", size = 2 }
part = { type = "Sparse<f32>", pattern = "bar", size = 2 }
"#;

#[test]
fn blocks_go_to_their_pairs_of_nodes() -> Result<()> {
    devices().iter().try_for_each(|device| Scene::parse("pair.toml", SCENE)?.run(device).map(drop))
}

#[test]
fn sizes_that_do_not_fit_are_refused() {
    for (right, wrong, words) in [
        ("k.add_at(nodes, whole)", "k.add_at(nodes, Mat3::ZERO)", "as many rows as the blocks"),
        ("whole.block::<2, 2>(1, 2)", "whole", "a row for each node"),
        ("whole.mul_stacked(shift.take(nodes))", "shift.take([0, 1, 1])", "one value for each node"),
        ("whole.mul_stacked", "Mat3::ZERO.mul_stacked", "for each float of the vectors"),
    ] {
        let run =
            Scene::parse("pair.toml", &SCENE.replace(right, wrong)).and_then(|scene| scene.run(&Device::portable()));
        let error = run.err().expect(wrong).to_string();
        assert!(error.contains(words) && error.contains(wrong), "{error}");
    }
}
