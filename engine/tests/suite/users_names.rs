//! A name that was free in the first release keeps its user's meaning, although weft has since given it one of its own.

use weft::{Device, Scene};

/// What kernels, expressions, procedures and scene files have gained. Add to it with each new built-in and key.
const ADDED: &str = "
    Bvh Complex Complex32 Complex64 Fn FnMut Sparse
    elements integrators marching multigrid num_complex solvers
    curl_noise curl_noise_periodic gradient hessian jacobian marching_cubes marching_squares newton perlin_noise
    perlin_noise_periodic pull_back rigid_body_modes sample_cubic sample_cubic_periodic sample_linear
    sample_linear_periodic solve with_derivative
    I add_at arg barycentric cholesky cis conj from_polar im inv nearest nearest_within norm norm_sqr
    positive_semi_definite qr query_box query_ray re scale signed_distance_within to_polar unscale
    arange argmax argmin boundary_faces diagonal fft full ifft irfft matmul rfft select sparse transpose zeros zeros_like
    columns is_empty over procedure row rows swap values
    append call extends interval into keep lower pattern reorder size time upper
";

/// One way to use every name. In each text `$` stands for the name, and `@` for a number that only it has.
#[derive(Default)]
struct Usage {
    /// Kernel items, and lines of the scene file.
    items: &'static str,
    keys: &'static str,
    /// An entry of the step.
    entry: &'static str,
    /// Expressions that must give the number. `zero` is an `i32`, `x` an array of zeros, and `own` an array of `Own`.
    in_kernels: &'static [&'static str],
    in_scenes: &'static [&'static str],
}

impl Usage {
    fn scene(&self, names: &[&str]) -> String {
        let for_each = |text: &str, separator: &str| {
            let texts =
                (1..).zip(names).map(|(number, name)| text.replace('$', name).replace('@', &format!("{number}")));
            texts.filter(|text| !text.is_empty()).collect::<Vec<_>>().join(separator)
        };
        let expected: usize = (1..=names.len()).sum();
        let sums = self.in_kernels.iter().map(|term| format!("assert!({} == {expected});", for_each(term, " + ")));
        let checks = self
            .in_scenes
            .iter()
            .map(|term| format!("{{ name = '{term}', value = '{}', equals = {expected} }}", for_each(term, " + ")));
        format!(
            "source = '''
                struct Own {{ count: i32 }}
                #[kernel] fn examine(x: &Array<i32>) {{ let zero = x[tid()]; {} }}
                {}
            '''
            params.zero = {{ type = 'i32', value = 0 }}
            entities.plain.x = {{ type = 'i32', shape = [2] }}
            entities.plain.own = {{ type = 'Own', shape = [2] }}
            entities.plain.tally = {{ type = 'i32', shape = [{}] }}
            {}
            steps = 1
            step = [{{ kernel = 'examine' }}, {}]
            check = [{}]",
            sums.collect::<String>(),
            for_each(self.items, "\n"),
            names.len() + 1,
            for_each(self.keys, "\n"),
            for_each(self.entry, ", "),
            checks.collect::<Vec<_>>().join(", "),
        )
    }

    fn run(&self, names: &[&str]) -> weft::Result<()> {
        let mut scene = Scene::parse("names.toml", &self.scene(names))?;
        scene.on_warning(|warning| panic!("{warning}"));
        scene.run(&Device::portable().with_threads(1)?).map(drop)
    }

    /// Names go in groups, to save time. Those of a group that fails are tried one by one, for the message.
    #[track_caller]
    fn keeps_its_meaning(&self) {
        let names: Vec<&str> = ADDED.split_whitespace().collect();
        for group in names.chunks(16) {
            if let Err(error) = self.run(group) {
                let failing: Vec<_> = group.iter().filter(|name| self.run(&[name]).is_err()).collect();
                panic!("{failing:?} lost their meaning:\n{error}");
            }
        }
    }
}

#[test]
fn functions() {
    Usage {
        items: "fn $(a: i32) -> i32 { a + @ } fn $(a: i32, b: i32) -> i32 { b + @ } fn $(a: i32, b: i32, c: i32) -> i32 { c + @ }",
        in_kernels: &["$(zero)", "$(1, zero)"],
        in_scenes: &["$(x)", "$(x, zero)", "$(x, x, x)", "$(zero)"],
        ..Usage::default()
    }
    .keeps_its_meaning();
}

#[test]
fn methods_of_a_struct() {
    Usage {
        items: "impl Own { fn $(self) -> i32 { @ } fn $(self, b: i32) -> i32 { b + @ } fn $(self, b: i32, c: i32) -> i32 { c + @ } }",
        in_kernels: &["Own { count: zero }.$()"],
        in_scenes: &["own.$()", "$(own)", "$(own, x)", "$(own, x, x)"],
        ..Usage::default()
    }
    .keeps_its_meaning();
}

#[test]
fn methods_of_built_in_types() {
    Usage {
        items: "impl Mat2 { fn $(self) -> i32 { @ } fn $(self, b: Vec2) -> i32 { @ } } impl i32 { fn $(self) -> i32 { self + @ } }",
        in_kernels: &["Mat2::IDENTITY.$()", "Mat2::IDENTITY.$(Vec2::ONE)", "zero.$()"],
        in_scenes: &["Mat2::IDENTITY.$(Vec2::ONE)", "x.$()", "$(x)"],
        ..Usage::default()
    }
    .keeps_its_meaning();
}

#[test]
fn kernels() {
    Usage {
        items: "#[kernel] fn $(tally: &mut Array<i32>) { if tid() == @ { tally[@] = @; } }",
        entry: "{ kernel = '$' }",
        in_scenes: &["tally[@]"],
        ..Usage::default()
    }
    .keeps_its_meaning();
}

#[test]
fn structs_and_their_fields() {
    Usage {
        items: "struct $ { $: i32 } impl $ { fn new() -> $ { $ { $: @ } } }",
        keys: "entities.e.a@ = { type = '$', values = [{ $ = @ }] }",
        in_kernels: &["$::new().$"],
        in_scenes: &["a@.$", "$::new().$"],
        ..Usage::default()
    }
    .keeps_its_meaning();
}

#[test]
fn generic_tuple_structs() {
    Usage {
        items: "struct $<T>(T);",
        keys: "entities.e.a@ = { type = '$<i32>', shape = [1], fill = '$(@_i32)' }",
        in_kernels: &["$(zero + @).0"],
        in_scenes: &["a@.0"],
        ..Usage::default()
    }
    .keeps_its_meaning();
}

#[test]
fn aliases_and_generic_parameters() {
    Usage {
        items: "type $ = i32; fn same@<$>(a: $) -> $ { a }",
        keys: "entities.e.a@ = { type = '$', values = [@] }",
        in_kernels: &["same@(@.0 as $)"],
        in_scenes: &["a@", "(@.0 as $)"],
        ..Usage::default()
    }
    .keeps_its_meaning();
}

#[test]
fn constants() {
    Usage {
        items: "const $: i32 = @;",
        in_kernels: &["$", "([0; $].len() as i32)"],
        in_scenes: &["$"],
        ..Usage::default()
    }
    .keeps_its_meaning();
}

#[test]
fn variables() {
    Usage {
        items: "fn same@($: i32) -> i32 { $ }",
        in_kernels: &["same@(@)", "({ let $ = @; $ })"],
        in_scenes: &["({ let $ = x + @; $ })", "({ let mut $ = 0; for k in 0..@ { $ += 1; } $ })"],
        ..Usage::default()
    }
    .keeps_its_meaning();
}

#[test]
fn modules() {
    Usage {
        items: "mod $ { pub fn number() -> i32 { @ } pub const N@: i32 = @; } use $::*;",
        in_kernels: &["$::number()", "N@"],
        in_scenes: &["$::number()"],
        ..Usage::default()
    }
    .keeps_its_meaning();
}

#[test]
fn parameters() {
    Usage {
        items: "#[kernel] fn note@(tally: &mut Array<i32>, $: i32) { if tid() == @ { tally[@] = $; } }",
        keys: "params.$ = @",
        entry: "{ kernel = 'note@' }",
        in_scenes: &["$", "tally[@]"],
        ..Usage::default()
    }
    .keeps_its_meaning();
}

#[test]
fn arrays() {
    Usage {
        keys: "entities.e.$ = { type = 'i32', shape = [2] }",
        entry: "{ set = '$', to = '$ + @' }",
        in_scenes: &["$", "e.$", "$[1]"],
        ..Usage::default()
    }
    .keeps_its_meaning();
}

#[test]
fn entities() {
    Usage {
        keys: "entities.$.a = { type = 'i32', shape = [2] }",
        entry: "{ set = 'a', to = 'a + @', on = '$' }",
        in_scenes: &["$.a"],
        ..Usage::default()
    }
    .keeps_its_meaning();
}
