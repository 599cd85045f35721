//! The layout of elements, against Rust's own, and arrays as bytes.

use std::mem::offset_of;
use std::panic::{AssertUnwindSafe, catch_unwind};

use weft::glam::{Mat3, Vec4};
use weft::num_complex::Complex;
use weft::{AnyArray, Array, Element, ElementType, ErrorKind, Kernels, Matrix, Op, Simulation};

use crate::support::devices;

#[derive(Element, Clone, Copy, Debug, PartialEq)]
#[repr(u8)]
enum Phase {
    Ice = 1,
    Water = 4,
}

#[derive(Element, Clone, Copy, Debug, PartialEq)]
#[repr(C)]
struct Cell {
    is_wet: bool,
    count: u16,
    phase: Phase,
}

fn of<T: Element>() -> ElementType {
    ElementType::of::<T>().unwrap()
}

/// Each axis's length and stride.
fn axes(element: ElementType) -> Vec<(usize, usize)> {
    element.shape().into_iter().zip(element.strides()).collect()
}

#[test]
fn layouts_are_those_of_rust() {
    assert_eq!((of::<Cell>().size(), of::<Cell>().alignment()), (size_of::<Cell>(), align_of::<Cell>()));
    assert_eq!((of::<Vec4>().size(), of::<Vec4>().alignment()), (size_of::<Vec4>(), align_of::<Vec4>()));
    let fields = [
        ("is_wet".to_string(), offset_of!(Cell, is_wet), of::<bool>()),
        ("count".to_string(), offset_of!(Cell, count), of::<u16>()),
        ("phase".to_string(), offset_of!(Cell, phase), of::<Phase>()),
    ];
    let found = of::<Cell>().fields().into_iter().map(|field| (field.name, field.offset, field.element));
    assert_eq!(Vec::from_iter(found), fields);
    assert_eq!(Vec::from_iter(of::<Phase>().variants()), [("Ice", 1), ("Water", 4)]);
    assert_eq!((of::<Phase>().scalar(), of::<Cell>().scalar()), (Some(of::<u8>()), None));

    assert_eq!(axes(of::<f64>()), []);
    assert_eq!(axes(of::<Mat3>()), [(3, 4), (3, 12)]);
    assert_eq!(axes(of::<[Matrix<f64, 2, 3>; 5]>()), [(5, 48), (2, 8), (3, 16)]);
    assert_eq!(axes(of::<[[Complex<f32>; 3]; 2]>()), [(2, 24), (3, 8)]);
    assert_eq!(of::<[Complex<f32>; 3]>().item(), of::<Complex<f32>>());
    assert_eq!((axes(of::<[Cell; 2]>()), of::<[Cell; 2]>().item()), (vec![(2, 6)], of::<Cell>()));
}

#[test]
fn bytes_always_make_valid_elements() {
    let mut cells = AnyArray::from_bytes(&of::<Cell>(), [1], &[7, 99, 2, 2, 4, 99]).unwrap();
    assert_eq!(cells.as_bytes().unwrap(), [1, 0, 2, 2, 4, 0]);
    assert_eq!(cells.as_slice::<Cell>().unwrap(), [Cell { is_wet: true, count: 514, phase: Phase::Water }]);

    let error = cells.edit_bytes(|bytes| bytes[4] = 9).unwrap_err();
    assert_eq!(error.headline(), "9 is no variant of `Phase`");
    assert_eq!(cells.as_slice::<Cell>().unwrap()[0].phase, Phase::Ice);

    let spoil = |bytes: &mut [u8]| {
        bytes[0] = 200;
        std::panic::resume_unwind(Box::new(()))
    };
    assert!(catch_unwind(AssertUnwindSafe(|| cells.edit_bytes::<()>(spoil))).is_err());
    assert_eq!(cells.as_bytes().unwrap()[0], 1);
}

#[test]
fn wrong_bytes_are_refused() {
    let error = AnyArray::from_bytes(&of::<f32>(), [2], &[0; 7]).unwrap_err();
    assert_eq!(error.headline(), "`f32` of shape [2] takes 8 bytes, and 7 are given");
    assert!(AnyArray::from_bytes(&of::<Phase>(), [1], &[0]).is_err());
    assert_eq!(AnyArray::from_bytes(&of::<String>(), [1], &[]).unwrap_err().kind(), ErrorKind::StringUse);
    assert_eq!(AnyArray::zeros(&of::<String>(), [1]).unwrap().as_bytes().unwrap_err().kind(), ErrorKind::StringUse);
}

#[test]
fn a_simulation_sees_edited_bytes_on_every_device() {
    for device in devices() {
        let mut simulation = Simulation::new(&device, &Kernels::from_sources([]).unwrap());
        simulation.insert("e", "x", Array::from_slice(&[1_i32, 2]).unwrap()).unwrap();
        simulation.run(Op::set("x", "x * 2")).unwrap();
        simulation.edit_bytes("x", |bytes| bytes[..4].copy_from_slice(&10_i32.to_ne_bytes())).unwrap();
        simulation.run(Op::set("x", "x * 2")).unwrap();
        let expected = [20_i32.to_ne_bytes(), 8_i32.to_ne_bytes()].concat();
        assert_eq!(simulation.array("x").unwrap().as_bytes().unwrap(), expected, "on {}", device.name());
        assert!(simulation.edit_bytes("step", |_| ()).is_err());
    }
}

#[test]
fn an_array_is_exchanged_for_one_like_it() -> weft::Result<()> {
    for device in devices() {
        let mut simulation = Simulation::new(&device, &Kernels::from_sources([])?);
        simulation.insert("e", "x", Array::from_slice(&[1_i32, 2])?)?;
        simulation.run(Op::set("x", "x * 2"))?;
        let mut other = AnyArray::from(Array::from_slice(&[10_i32, 20])?);
        let address = other.as_bytes()?.as_ptr();
        simulation.exchange("x", &mut other)?;
        assert_eq!(simulation.array("x")?.as_bytes()?.as_ptr(), address);
        simulation.run(Op::set("x", "x * 2"))?;
        assert_eq!((simulation.read::<i32>("x")?, other.as_slice::<i32>()?), (&[20, 40][..], &[2, 4][..]));
        assert!(simulation.exchange("x", &mut AnyArray::zeros(&of::<i32>(), [3])?).is_err());
        assert_eq!(simulation.uses_gpu(), device.name() == "gpu");
    }
    Ok(())
}
