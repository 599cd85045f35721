//! `#[derive(Element)]` and `kernels!`.

use weft::glam::{Vec3, Vec4};
use weft::{Array, Element, ElementType, Kernels, Op, Result, Simulation, Source, kernels};

use crate::support::devices;

#[derive(Clone, Copy, Debug, PartialEq, Element)]
#[repr(C)]
struct Tag(u8, bool);

/// With padding after `tag` and at the end.
#[derive(Clone, Copy, Debug, PartialEq, Element)]
#[repr(C)]
struct Grain {
    tag: Tag,
    colour: weft::glam::Vec4,
    trail: [Vec3; 2],
}

const GRAIN: Grain = Grain { tag: Tag(3, false), colour: Vec4::W, trail: [Vec3::X, Vec3::Y] };

fn ages_a_grain(kernels: &Kernels) -> Result<()> {
    for device in devices() {
        let mut simulation = Simulation::new(&device, kernels);
        simulation.insert("sand", "grain", Array::filled([2], GRAIN)?)?;
        simulation.write::<Grain>("grain")?[1] = Grain { tag: Tag(9, true), ..GRAIN };
        simulation.run(Op::kernel("age"))?;
        let aged = |tag| Grain { tag, colour: Vec4::W, trail: [Vec3::X, Vec3::new(1.0, 1.0, 0.0)] };
        assert_eq!(simulation.read::<Grain>("grain")?, [aged(Tag(4, true)), aged(Tag(10, false))]);
    }
    Ok(())
}

#[test]
fn inline_kernels_see_extern_structs() -> Result<()> {
    ages_a_grain(&kernels! {
        extern struct Grain;
        extern struct self::Tag;

        /// A comment, a label and a negative literal all come through.
        #[kernel]
        fn age(grain: &mut Array<Grain>) {
            let mut it = grain[tid()];
            'once: loop {
                it.tag = Tag(it.tag.0 + 1, !it.tag.1);
                break 'once;
            }
            it.trail[1] -= it.trail[0] * -1.0;
            grain[tid()] = it;
        }
    })
}

#[test]
fn kernel_text_sees_declared_structs() -> Result<()> {
    let text = "#[kernel] fn age(grain: &mut Array<Grain>) {
        let it = grain[tid()];
        grain[tid()].tag = Tag(it.tag.0 + 1, !it.tag.1);
        grain[tid()].trail[1] += it.trail[0];
    }";
    let structs = ElementType::declarations(&[ElementType::of::<Grain>()?, ElementType::of::<Tag>()?]);
    ages_a_grain(&Kernels::from_sources([Source::new("structs", structs), Source::new("age.rs", text)])?)
}

#[derive(Clone, Copy, Debug, PartialEq, Element)]
#[repr(C)]
struct History<T: PartialEq, const N: usize = 2> {
    count: u8,
    values: [T; N],
}

#[derive(Clone, Copy, Debug, PartialEq, Element)]
#[repr(C)]
struct Probe(History<weft::glam::Vec3, 3>);

#[test]
fn generic_structs_are_elements() -> Result<()> {
    let inline = kernels! {
        extern struct History;
        extern struct Probe;

        #[kernel]
        fn note<T, const N: usize>(history: &mut Array<History<T, N>>, probe: &Array<Probe>, value: T) {
            history[tid()].values[N - 1] = value;
            history[tid()].count += probe[0].0.count;
        }
    };
    let text =
        "#[kernel] fn note<T, const N: usize>(history: &mut Array<History<T, N>>, probe: &Array<Probe>, value: T) {
        history[tid()].values[N - 1] = value;
        history[tid()].count += probe[0].0.count;
    }";
    let structs = ElementType::declarations(&[ElementType::of::<History<f32>>()?, ElementType::of::<Probe>()?]);
    let declared = Kernels::from_sources([Source::new("structs", structs), Source::new("note.rs", text)])?;
    let probe = vec![Probe(History { count: 3, values: [Vec3::ZERO; 3] })];
    for (kernels, device) in [inline, declared].iter().flat_map(|it| devices().into_iter().map(move |on| (it, on))) {
        let (mut heights, mut places) = (vec![History { count: 1, values: [0.5_f32; 2] }], vec![probe[0].0]);
        let mut note = kernels.kernel("note", &device)?;
        note.launch((&mut heights, &probe, 2.0_f32))?;
        note.launch((&mut places, &probe, Vec3::Y))?;
        assert_eq!(heights, [History { count: 4, values: [0.5, 2.0] }]);
        assert_eq!(places, [History { count: 6, values: [Vec3::ZERO, Vec3::ZERO, Vec3::Y] }]);
    }
    Ok(())
}

#[test]
fn a_struct_with_other_fields_is_refused() -> Result<()> {
    let kernels = kernels! {
        struct Tag(bool, u8);
        #[kernel]
        fn clear(tag: &mut Array<Tag>) {
            tag[tid()].0 = false;
        }
    };
    let mut simulation = Simulation::new(&devices()[0], &kernels);
    simulation.insert("sand", "tag", Array::filled([1], Tag(3, true))?)?;
    assert!(simulation.run(Op::kernel("clear")).unwrap_err().to_string().contains("Tag"));
    let theirs = weft::AnyArray::zeros(&kernels.element_type("Tag")?, [1])?;
    assert!(theirs.as_slice::<Tag>().unwrap_err().to_string().contains("fields of `Tag`"));
    Ok(())
}

#[test]
fn a_fault_names_the_line_of_the_rust_file() -> Result<()> {
    let line = line!() + 4;
    let kernels = kernels! {
        #[kernel]
        fn overreach(u: &mut Array<f32>) {
            u[tid() + 1] = 0.0;
        }
    };
    let mut simulation = Simulation::new(&devices()[0], &kernels);
    simulation.insert("line", "u", Array::<f32>::zeros([1])?)?;
    let message = simulation.run(Op::kernel("overreach")).unwrap_err().to_string();
    assert!(message.contains(&format!("macros.rs:{line}:")) && message.contains("u[tid() + 1] = 0.0;"), "{message}");
    Ok(())
}

#[test]
fn padded_elements_copy_and_print() -> Result<()> {
    let grains = Array::filled([2], GRAIN)?;
    assert_eq!(grains.clone().reshape([1, 2])?.slice([0, 1], [1, 2])?[[0, 0]], GRAIN);
    let text = "Grain { tag: Tag { 0: 3, 1: false }, colour: [0, 0, 0, 1], trail: [[1, 0, 0], [0, 1, 0]] }";
    assert_eq!(grains.as_string()?[1], text);
    Ok(())
}

/// What rustc says of a program, with the newest build of the macros.
fn rustc_messages(program: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("main.rs"), program).unwrap();
    let is_macros = |name: &str| name.contains("weft_macros-") && name.ends_with(std::env::consts::DLL_SUFFIX);
    let built = std::env::current_exe().unwrap().parent().unwrap().read_dir().unwrap().map(Result::unwrap);
    let built = built.filter(|file| is_macros(&file.file_name().to_string_lossy()));
    let macros = built.max_by_key(|file| file.metadata().unwrap().modified().unwrap()).unwrap().path();
    let mut rustc = std::process::Command::new(std::env::var_os("RUSTC").unwrap_or("rustc".into()));
    rustc.args(["--edition=2024", "--emit=metadata", "--error-format=short", "--out-dir"]).arg(folder.path());
    rustc.arg(folder.path().join("main.rs")).arg(format!("--extern=weft={}", macros.display()));
    String::from_utf8(rustc.output().unwrap().stderr).unwrap()
}

#[test]
fn a_mistake_is_a_build_error_on_its_token() {
    let messages = rustc_messages(
        "fn main() { weft::kernels! {
#[kernel]
fn ease(x: &mut Array<f32>) {
    let (é, speed) = (1.0, 2.0); x[tid()] = é * spede;
} }; }
#[derive(weft::Element)]
#[repr(C, packed)]
struct Tight(u8, f32);",
    );
    assert!(messages.contains("main.rs:4:49: error") && messages.contains("`speed`"), "{messages}");
    assert!(messages.contains("main.rs:7:11: error") && messages.contains("plain `#[repr(C)]`"), "{messages}");
}
