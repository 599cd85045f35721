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
