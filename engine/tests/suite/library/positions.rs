//! Where an error points.

use weft::{Device, Error, Kernels, Scene};

fn position(error: &Error) -> Option<(&str, usize, usize)> {
    Some((error.file()?, error.line()?, error.column()?))
}

#[test]
fn a_mistake_in_a_kernel_counts_its_column_in_characters() {
    let error = Kernels::parse("a.rs", "#[kernel]\nfn f(x: &mut Array<f32>) {\n/* é */ x[0] = nope; }").err().unwrap();
    assert_eq!(position(&error), Some(("a.rs", 3, 16)));
}

#[test]
fn a_fault_points_at_its_line_of_the_scene() {
    let text = "entities.e.x = { type = 'f32', shape = [1] }\nstep = [{ kernel = 'f' }]\nsource = '''\n\
                #[kernel] fn f(x: &mut Array<f32>) {\n    panic!(\"no\");\n}'''";
    let error = Scene::parse("a.toml", text).unwrap().run(&Device::portable()).err().unwrap();
    assert_eq!(position(&error), Some(("a.toml", 5, 5)), "{error}");
}

#[test]
fn a_mistake_in_a_scene_has_a_position_and_a_missing_file_has_none() {
    let error = Scene::parse("a.toml", "steps = 1\n  stpes = 2").err().unwrap();
    assert_eq!(position(&error), Some(("a.toml", 2, 3)));
    let error = Kernels::load("no such file.rs").err().unwrap();
    assert_eq!((error.file(), error.line(), error.column()), (None, None, None));
}
