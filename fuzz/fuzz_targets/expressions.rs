//! Any text is an expression with a value, or an error.
#![no_main]

use std::sync::LazyLock;

use weft::{Device, Scene};

const SCENE: &str = "
source = 'struct Grain { mass: f32, spin: Vec2 } fn twice<T>(x: T) -> T { x + x }'
params = { n = 3, dt = 0.5, g = [0.0, -9.8, 0.0] }

[entities.e]
a = { type = 'f32', values = [1, -2, 0.5] }
b = { type = 'i32', values = [2, 0, 1] }
u = { type = 'f64', values = [[1, 2, 3], [4, 5, 6]] }
v = { type = 'Vec3', shape = [3], fill = [1, 2, 3] }
m = { type = 'Mat2', shape = [2] }
t = { type = 'bool', values = [true, false, true] }
s = { type = 'String', values = ['x', '', 'é'] }
z = { type = 'u8', shape = [0, 2] }
p = { type = 'Grain', shape = [3] }
";

libfuzzer_sys::fuzz_target!(|text: &str| {
    static ARRAYS: LazyLock<Scene> = LazyLock::new(|| Scene::parse("fuzz.toml", SCENE).expect("the scene is valid"));
    let mut simulation = ARRAYS.build(&Device::portable()).expect("the scene is valid");
    let _ = simulation.eval(text).map_or_else(|error| error.to_string(), |value| value.to_string());
});
