//! Ties that differences cannot judge: of more than two numbers, and of singular values beside a threshold.

use super::expect;

fn with_array(ty: &str, values: &str) -> String {
    format!("entities.e.a = {{ type = '{ty}', values = {values} }}")
}

#[test]
fn elements_of_a_vector_share_equally() {
    let scene = with_array("Vec4", "[[2, 2, 5, 2], [1, 1, 1, 1]]");
    let third = 1.0 / 3.0;
    expect(&scene, "sum(a.min_element())", &[("a", &[third, third, 0.0, third, 0.25, 0.25, 0.25, 0.25])]);
    expect(&scene, "sum(a.max_element())", &[("a", &[0.0, 0.0, 1.0, 0.0, 0.25, 0.25, 0.25, 0.25])]);
}

#[test]
fn reductions_share_equally() {
    let scene = with_array("f32", "[[1, 7, 1], [1, 7, 4]]");
    let third = 1.0 / 3.0;
    expect(&scene, "min(a) + 4.0 * max(a)", &[("a", &[third, 2.0, third, third, 2.0, 0.0])]);
    expect(&scene, "sum(min(a, axis = 0))", &[("a", &[0.5, 0.5, 1.0, 0.5, 0.5, 0.0])]);
    expect(&scene, "max(filter(a, a < 2.0))", &[("a", &[third, 0.0, third, third, 0.0, 0.0])]);
    let vectors = with_array("Vec2", "[[1, 3], [1, 2]]");
    expect(&vectors, "max(a).element_sum()", &[("a", &[0.5, 1.0, 0.5, 0.0])]);
}

#[test]
fn a_reduction_of_several_levels_shares_equally() {
    let scene = "entities.e.a = { type = 'f32', shape = [50001], fill = 3.0 }";
    expect(scene, "max(a)", &[("a", &vec![1.0 / 50001.0; 50001])]);
}

#[test]
fn equal_keys_share_their_places_in_a_sort() {
    let scene = with_array("f32", "[5, 2, 2, 0, 2]") + "\nentities.e.w = { type = 'f32', values = [1, 2, 4, 9, 16] }";
    expect(&scene, "inner(sort(a), w)", &[("a", &[16.0, 5.0, 5.0, 1.0, 5.0])]);
}

/// The gradient sees the singular values that the run saw, also where it needs parted ones for `u` and `v`.
#[test]
fn matter_at_rest_takes_the_branch_of_the_plain_run() {
    let scene = with_array("Mat2", "[[[1, 0], [0, 1]]]")
        + "
        entities.e.out = { type = 'f32', like = 'a' }
        step = [{ kernel = 'k' }]
        source = '''
        #[kernel]
        fn k(out: &mut Array<f32>, a: &Array<Mat2>) {
            let (u, sigma, v) = a[0].svd();
            let strain = u * Mat2::from_diagonal(sigma - 1.0) * v.transpose();
            out[0] = 1e4 * (sigma - 1.0).length_squared() + strain[[0, 1]];
            if sigma != Vec2::ONE { out[0] += sigma.x; }
        }'''";
    expect(&scene, "out[0]", &[("a", &[0.0, 0.5, 0.5, 0.0])]);
}
