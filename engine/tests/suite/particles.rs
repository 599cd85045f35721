//! `if` on entries, `keep`, `append` and `reorder`, and the functions that make and search arrays.

use std::sync::{Arc, Mutex};

use weft::{Device, ErrorKind, Scene, Shards};

use crate::support::devices;

/// Runs a scene and its checks on every device, and gives its warnings.
#[track_caller]
fn passes(text: &str) -> String {
    let mut scene = Scene::parse("scene.toml", text).unwrap();
    let warnings = Arc::new(Mutex::new(String::new()));
    let sink = warnings.clone();
    scene.on_warning(move |warning| sink.lock().unwrap().push_str(warning));
    for device in devices() {
        scene.run(&device).unwrap_or_else(|error| panic!("on {}: {error}", device.name()));
    }
    warnings.lock().unwrap().clone()
}

#[track_caller]
fn is_refused(text: &str, words: &str) {
    let error = Scene::parse("scene.toml", text).and_then(|scene| scene.run(&Device::portable())).err().unwrap();
    assert!(error.kind() == ErrorKind::Invalid && error.to_string().contains(words), "{error}");
    assert!(error.to_string().contains("scene.toml:"), "{error}");
}

const DROPS: &str = r#"
    [entities.drops]
    height = { type = "f32", values = [4, 0.5, 2.5] }
    alive = { type = "bool", like = "height", fill = "height > 1.0" }
    speed = { type = "Vec2", like = "alive", fill = [1, 2] }
    gauge = { type = "f32", values = [1, 2, 3] }
"#;

#[test]
fn a_condition_is_asked_once_for_all_entities() {
    passes(
        r#"
        steps = 4
        entities = { a.x = { type = "i32", values = [0] }, b.x = { type = "i32", values = [0] } }
        step = [
            { set = "x", to = "x + 1", on = ["a", "b"], if = "a.x[0] < 2" },
            { set = "x", to = "x + 10", on = "b", if = "x[0] < 5", every = 3 },
            { set = "a.x", to = 99, if = false },
        ]
        check = [{ value = "a.x", equals = [2] }, { value = "b.x", equals = [12] }]
        "#,
    );
    is_refused(&format!("step = [{{ print = 1, if = \"height > 1.0\" }}]{DROPS}"), "`all(..)` or `any(..)`");
    is_refused(&format!("step = [{{ set = \"hight\", to = 1, if = false }}]{DROPS}"), "did you mean `height`");
}

#[test]
fn keep_follows_chains_of_like_and_not_what_is_only_indexed() {
    for mask in ["alive", "height > gauge[0]", "height > mean(gauge) && speed.x > 0.0"] {
        let warnings = passes(&format!(
            r#"
            step = [{{ keep = "{mask}" }}]
            check = [
                {{ value = "height", equals = [4, 2.5] }},
                {{ value = "alive", equals = [true, true] }},
                {{ value = "speed.len()", equals = 2 }},
                {{ value = "gauge", equals = [1, 2, 3] }},
            ]{DROPS}"#
        ));
        assert!(warnings.contains("`keep` leaves `drops.gauge` alone"), "{warnings}");
    }
}

#[test]
fn an_entity_may_empty_and_fill_again() {
    passes(&format!(
        r#"
        steps = 3
        step = [
            {{ keep = "drops.height > 9.0", on = "drops", if = "step == 1" }},
            {{ append = "tap", to = "drops" }},
            {{ append = "drops", to = "drops", if = "step == 2" }},
        ]
        check = [
            {{ value = "drops.height", equals = [7, 7, 7, 7] }},
            {{ value = "alive", equals = [false, false, false, false] }},
            {{ value = "sum(speed)", equals = [4, 8] }},
            {{ value = "drops.gauge", equals = [1, 2, 3, 5, 6, 5, 6, 5, 6, 1, 2, 3, 5, 6, 5, 6, 5, 6] }},
        ]
        entities.tap = {{ height = {{ type = "f32", values = [7] }}, gauge = {{ type = "f32", values = [5, 6] }} }}{DROPS}"#
    ));
}

#[test]
fn reorder_may_read_one_of_its_arrays() {
    passes(
        r#"
        entities.a = { order = { type = "i32", values = [2, 0, 1] }, x = { type = "f32", like = "order", values = [5, 6, 7] } }
        step = [{ reorder = "order", on = "a" }]
        check = [{ value = "order", equals = [1, 2, 0] }, { value = "x", equals = [7, 5, 6] }]
        "#,
    );
}

#[test]
fn mistakes_are_named() {
    for (entry, words) in [
        (r#"keep = "height", on = "drops""#, "a mask is an array of `bool`"),
        (r#"keep = "true", on = "drops""#, "reads no array of `drops`"),
        (r#"keep = "alive", on = "drop""#, "no entity `drop`"),
        (r#"reorder = "slice(argsort(height), [0], [2])""#, "2 positions for 3 elements"),
        (r#"reorder = "height""#, "indices must be integers"),
        (r#"append = "drops""#, "the entity that grows"),
        (r#"append = "tap", to = "drops""#, "has no array that `drops` has too"),
        (r#"print = "zeros([3])""#, "zeros::<f32>"),
        (r#"print = "arange(-1)""#, "negative"),
        (r#"print = "argmax(speed)""#, "array of scalars"),
        (r#"print = "full([100000, 100000], 1)""#, "past the limit"),
    ] {
        is_refused(
            &format!("step = [{{ {entry} }}]\nentities.tap.y = {{ type = \"f32\", shape = [1] }}{DROPS}"),
            words,
        );
    }
}

#[test]
fn new_arrays_and_positions_are_those_of_numpy() {
    let text = r#"
        steps = 2
        shard.grid = {}
        entities.grid.u = { type = "f32", values = [[3, 9, 1], [9, 1, 4], [0.5, 2, 9], [7, 0.5, 6]] }
        entities.list.a = { type = "i32", shape = [1] }
        step = [{ set = "a", to = "arange(step + 2) + full([step + 2], 5)", resize = true }]
        check = [
            { value = "[argmax(u), argmin(u)]", equals = [1, 6] },
            { value = "argmax(u, axis = 0)", equals = [1, 0, 2] },
            { value = "argmin(u, axis = 1)", equals = [2, 1, 0, 1] },
            { value = "argmax(select(u == 4.0, f32::NAN, u))", equals = 5 },
            { value = "argmax(u < 2.0)", equals = 2 },
            { value = "sum(select(u > 5.0, 1, 0))", equals = 5 },
            { value = "sum(zeros_like(u) + 1.0)", equals = 12 },
            { value = "zeros::<IVec2>([2])", equals = [[0, 0], [0, 0]] },
            { value = "full([2], \"a\")", equals = ["a", "a"] },
            { value = "a + arange(1)", equals = [5, 6, 7] },
            { value = "argmax(a)", equals = 2 },
            { value = "arange(0).len()", equals = 0 },
        ]
    "#;
    passes(text);
    let scene = Scene::parse("scene.toml", text).unwrap();
    Shards::run_on(&[Device::cpu(), Device::portable()], |device| scene.run(device).map(drop)).unwrap();
}

#[test]
fn a_users_function_wins_over_a_new_name() {
    passes(
        r#"
        source = """
        fn select(a: i32, b: i32, c: i32) -> i32 { a + b + c }
        fn arange(n: i32) -> i32 { -n }
        fn zeros(n: i32) -> i32 { n + 1 }
        """
        entities.list.a = { type = "i32", values = [1, 2] }
        check = [{ value = "select(a, 10, arange(a)) + zeros(a)", equals = [12, 13] }]
        "#,
    );
}
