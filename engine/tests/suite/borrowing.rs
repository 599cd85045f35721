//! Launches, calls and steps over the caller's own memory.

use std::panic::{AssertUnwindSafe, catch_unwind};

use weft::glam::{Vec3, Vec4};
use weft::{
    AnyArray, Argument, Array, Device, Element, ElementType, ErrorKind, Kernels, Op, Result, Shards, Simulation, Split,
    Stage, Vector,
};

use crate::support::devices;

const KERNELS: &str = r#"
    #[repr(u8)] enum Phase { Ice = 1, Water }
    #[kernel] fn offset(table: &mut Array2<f32>, by: &Array2<f32>, gain: f32) {
        let (row, column) = tid2();
        table[[row, column]] += by[[row, column]] * gain + (row * 100) as f32;
    }
    #[kernel] fn double(x: &mut Array<Vec4>) { x[tid()] *= 2.0; }
    #[kernel] fn flip(flag: &mut Array<bool>) { flag[tid()] = !flag[tid()]; }
    #[kernel] fn melt(phase: &mut Array<Phase>) { phase[tid()] = Phase::Water; }
    #[kernel] fn fill(level: &mut Array<f32>, inflow: &Array<f32>) { level[tid()] += inflow[tid()]; }
    #[kernel] fn shift(level: &Array<f32>, inflow: &mut Array<f32>) { inflow[tid()] = level[(tid() + 1) % 3]; }
    #[procedure] fn total(table: &mut Array2<f32>) -> f32 { *table = table * 2.0; sum(table) }
"#;

fn kernels() -> Kernels {
    Kernels::parse("borrowing.rs", KERNELS).unwrap()
}

#[track_caller]
fn assert_refused<T>(outcome: Result<T>, words: &str) {
    let error = outcome.err().expect("it is refused");
    assert!(error.kind() == ErrorKind::Invalid && error.to_string().contains(words), "{error}");
}

#[test]
fn an_array_takes_over_the_memory_of_a_vec() -> Result<()> {
    #[derive(Element, Clone, Copy, Debug, PartialEq)]
    #[repr(C)]
    struct Padded {
        flag: u8,
        mass: f64,
    }

    fn check<T: Element + PartialEq + std::fmt::Debug>(element: T) -> Result<()> {
        let mut elements = Vec::with_capacity(9);
        elements.resize(6, element.clone());
        let start = elements.as_ptr();
        let array = Array::from_vec([2, 3], elements)?;
        assert_eq!(array.as_slice().as_ptr(), start);
        let array = AnyArray::from(array);
        assert_eq!(array.digest()?, AnyArray::from(Array::filled([2, 3], element)?).digest()?);
        assert_eq!(array.into_array::<T>()?.as_slice().as_ptr(), start);
        assert!(Array::<T>::from_vec([0, 3], Vec::with_capacity(4))?.is_empty());
        Ok(())
    }
    check(7_u8)?;
    check(Vec3::Y)?;
    check(Vec4::W)?;
    check("text".to_owned())?;
    check(Padded { flag: 1, mass: 2.5 })?;
    assert_refused(Array::from_vec([2, 2], vec![1, 2, 3]), "cannot reshape 3 elements");
    Ok(())
}

#[test]
fn an_array_from_a_vec_can_shrink_and_grow() -> Result<()> {
    let mut simulation = Simulation::new(&Device::portable(), &kernels());
    simulation.insert("drops", "height", Array::from_vec([3], vec![2.0_f32, -1.0, 0.5])?)?;
    simulation.run(Op::set("height", "filter(height, height > 0.0)").resize())?;
    simulation.run(Op::set("height", "concat(height, height)").resize())?;
    assert_eq!(simulation.read::<f32>("height")?, [2.0, 0.5, 2.0, 0.5]);
    Ok(())
}

#[test]
fn slices_bytes_and_untyped_arrays_are_lent_with_any_shape() -> Result<()> {
    let kernels = kernels();
    let float = ElementType::of::<f32>()?;
    let by = vec![1.0_f32, 2.0, 3.0, 4.0, 5.0, 6.0];
    let expected = [2.0_f32, 4.0, 6.0, 108.0, 110.0, 112.0];
    for device in devices() {
        let mut offset = kernels.kernel("offset", &device)?;
        let mut table = vec![0.0_f32; 6];
        offset.launch((Argument::shaped([2, 3], &mut table), Argument::shaped([2, 3], &by), 2.0_f32))?;
        assert_eq!(table, expected);

        let mut untyped = AnyArray::zeros(&float, [2, 3])?;
        let gain = AnyArray::from(Array::filled([], 2.0_f32)?);
        offset.launch((&mut untyped, &AnyArray::from(Array::from_vec([2, 3], by.clone())?), &gain))?;
        assert_eq!(untyped.as_slice::<f32>()?, expected);

        // Only one of these starts is aligned.
        for start in 0..4 {
            let mut memory = [0_u8; 32];
            let table = Argument::from_bytes_mut(&float, [2, 3], &mut memory[start..start + 24]);
            let by = Argument::from_bytes(&float, [2, 3], bytemuck::cast_slice(&by));
            offset.launch((table, by, Argument::from_bytes(&float, [], &2.0_f32.to_ne_bytes())))?;
            assert_eq!(memory[start..start + 24], *bytemuck::cast_slice::<f32, u8>(&expected));
            assert!(memory[..start].iter().chain(&memory[start + 24..]).all(|&byte| byte == 0));
        }

        let results = kernels.procedure("total", &device)?.call(Argument::shaped([3, 2], &mut table))?;
        assert_eq!(results[0].as_slice::<f32>()?, [684.0]);
        assert_eq!(table, expected.map(|value| 2.0 * value));
    }
    Ok(())
}

#[test]
fn elements_that_rust_aligns_less_strictly_go_through_a_copy() -> Result<()> {
    #[repr(C, align(16))]
    struct Shifted(f32, [Vector<f32, 4>; 2]);

    let mut shifted = Shifted(0.0, [Vector::from_array([1.0, 2.0, 3.0, 4.0]); 2]);
    kernels().kernel("double", &Device::cpu())?.launch(&mut shifted.1[..])?;
    assert_eq!(shifted.1, [Vector::from_array([2.0, 4.0, 6.0, 8.0]); 2]);
    assert_eq!(shifted.0, 0.0);
    Ok(())
}

#[test]
fn wrong_shapes_and_bytes_are_refused_and_change_nothing() -> Result<()> {
    let kernels = kernels();
    let device = Device::portable();
    let mut flip = kernels.kernel("flip", &device)?;
    let flag = ElementType::of::<bool>()?;
    let mut bytes = [1, 0, 2];
    assert_refused(flip.launch(Argument::from_bytes_mut(&flag, [3], &mut bytes)), "neither 0 nor 1");
    assert_refused(flip.launch(Argument::from_bytes_mut(&flag, [4], &mut bytes)), "takes 4 bytes, and there are 3");
    assert_refused(flip.launch(Argument::from_bytes(&flag, [2], &bytes[..2])), "&mut");
    let phases = Argument::from_bytes_mut(&kernels.element_type("Phase")?, [3], &mut bytes);
    assert_refused(kernels.kernel("melt", &device)?.launch(phases), "0 is no variant");
    assert_eq!(bytes, [1, 0, 2]);
    assert_refused(flip.launch(Argument::shaped([2, 2], &mut vec![true; 3])), "cannot reshape 3 elements");
    assert_refused(flip.launch(Argument::shaped([usize::MAX, 2], &mut vec![true; 3])), "past the limit");
    assert_refused(flip.launch(Argument::shaped([1], true)), "only an array");
    Ok(())
}

#[cfg(feature = "ndarray")]
#[test]
fn ndarray_views_are_lent_in_any_layout() -> Result<()> {
    let by = ndarray::arr2(&[[1.0_f32, 2.0, 3.0], [4.0, 5.0, 6.0]]);
    for device in devices() {
        let mut offset = kernels().kernel("offset", &device)?;
        let mut table = ndarray::Array2::<f32>::zeros((2, 3));
        offset.launch((table.view_mut(), by.view(), 1.0_f32))?;
        assert_eq!(table, ndarray::arr2(&[[1.0, 2.0, 3.0], [104.0, 105.0, 106.0]]));

        // The even rows, each backwards.
        let mut table = ndarray::Array2::<f32>::zeros((5, 2));
        let mut view = table.view_mut();
        view.slice_axis_inplace(ndarray::Axis(0), ndarray::Slice::new(0, None, 2));
        view.invert_axis(ndarray::Axis(1));
        offset.launch((view, by.t(), 1.0_f32))?;
        assert_eq!(table, ndarray::arr2(&[[4.0, 1.0], [0.0, 0.0], [105.0, 102.0], [0.0, 0.0], [206.0, 203.0]]));
    }
    Ok(())
}

fn tanks(device: &Device, step: impl IntoIterator<Item = Op>) -> Result<Simulation> {
    let mut tanks = Simulation::new(device, &kernels());
    tanks.insert("tanks", "level", Array::filled([3], 50.0_f32)?)?;
    tanks.insert("tanks", "inflow", Array::filled([3], 7.0_f32)?)?;
    tanks.set("peak", 0.0)?;
    step.into_iter().for_each(|op| tanks.add(Stage::Step, op));
    Ok(tanks)
}

#[test]
fn steps_work_on_what_is_lent_and_leave_the_simulations_own_arrays() -> Result<()> {
    for device in devices() {
        let mut tanks = tanks(&device, [Op::kernel("fill"), Op::set("peak", "max(inflow)")])?;
        tanks.step(1)?;
        let mut level = vec![0.0_f32; 3];
        let inflow = vec![1.0_f32, 2.0, 3.0];
        assert_eq!(tanks.step_with(2, [("level", (&mut level).into()), ("inflow", (&inflow).into())])?, 2);
        assert_eq!(level, [2.0, 4.0, 6.0]);
        assert_eq!(tanks.eval("peak")?.to_string(), "3");
        drop((level, inflow));

        tanks.step(1)?;
        assert_eq!(tanks.read::<f32>("level")?, [64.0; 3]);
        assert_eq!(tanks.eval("peak")?.to_string(), "7");
    }
    Ok(())
}

#[test]
fn a_swap_does_not_carry_off_what_is_lent() -> Result<()> {
    for device in devices() {
        let mut tanks = tanks(&device, [Op::kernel("shift"), Op::swap("level", "inflow")])?;
        let mut level = vec![1.0_f32, 2.0, 3.0];
        tanks.step_with(1, [("level", (&mut level).into())])?;
        assert_eq!(level, [2.0, 3.0, 1.0]);
        level.fill(-1.0);
        assert_eq!(tanks.read::<f32>("inflow")?, [1.0, 2.0, 3.0]);
        assert_eq!(tanks.read::<f32>("level")?, [50.0; 3]);
    }
    Ok(())
}

/// The step's only swap or replacement is one that the planner has made.
#[test]
fn an_operation_does_not_replace_what_is_lent() -> Result<()> {
    let mut tanks = tanks(&Device::portable(), [Op::set("level", "sort(level)")])?;
    for _ in 0..2 {
        let mut level = vec![3.0_f32, 1.0, 2.0];
        tanks.step_with(1, [("level", (&mut level).into())])?;
        assert_eq!(level, [1.0, 2.0, 3.0]);
    }
    Ok(())
}

#[test]
fn a_panic_leaves_no_loan_in_the_simulation() -> Result<()> {
    let mut tanks = tanks(&Device::portable(), [Op::kernel("fill"), Op::print("level")])?;
    tanks.on_print(|_| std::panic::resume_unwind(Box::new("the sink fails")));
    let mut level = vec![0.0_f32; 3];
    assert!(catch_unwind(AssertUnwindSafe(|| tanks.step_with(1, [("level", (&mut level).into())]))).is_err());
    assert_eq!(level, [7.0; 3]);
    assert_eq!(tanks.read::<f32>("level")?, [50.0; 3]);
    Ok(())
}

#[test]
fn loans_that_a_step_cannot_take_are_refused_before_it() -> Result<()> {
    let device = Device::portable();
    let mut level = vec![1.0_f32; 3];
    let mut other = level.clone();
    let mut filled = tanks(&device, [Op::kernel("fill")])?;
    assert_refused(filled.step_with(1, [("level", (&level).into())]), "`level` is written by a step");
    assert_refused(filled.step_with(1, [("level", (&mut level[..2]).into())]), "with shape [2]");
    assert_refused(filled.step_with(1, [("level", (&mut vec![0; 3]).into())]), "an array of `i32`");
    assert_refused(filled.step_with(1, [("level", 1.0.into())]), "no array is lent");
    assert_refused(filled.step_with(1, [("peak", (&level).into())]), "is no array");
    let twice = [("level", (&mut level).into()), ("tanks.level", (&mut other).into())];
    assert_refused(filled.step_with(1, twice), "is lent twice");
    assert_eq!(filled.steps(), 0);

    let mut growing = tanks(&device, [Op::set("level", "concat(level, inflow)").resize()])?;
    assert_refused(growing.step_with(1, [("level", (&mut level).into())]), "may change its length");
    assert_eq!(level, [1.0; 3]);
    Ok(())
}

#[test]
fn shards_take_no_loan_and_give_no_product() -> Result<()> {
    Shards::run_on(&[Device::portable(), Device::portable()], |device| {
        let mut tanks = Simulation::new(device, &kernels());
        tanks.shard("tanks", Split::along(0))?;
        tanks.insert("tanks", "level", Array::<f32>::zeros([4])?)?;
        assert_refused(tanks.step_with(1, [("level", (&mut vec![0.0_f32; 4]).into())]), "`level` is sharded");
        assert_refused(kernels().differentiable("fill", device), "cannot be sharded");
        assert_refused(tanks.into_differentiable(["level"], ["level"], 1), "cannot be sharded");
        Ok(())
    })
}

/// The two steps differ only in the array that they swap, and a copy must be allocated.
#[test]
fn only_a_step_that_moves_the_array_gets_a_copy() -> Result<()> {
    let allocations = |swapped: &str| -> Result<usize> {
        let mut tanks = tanks(&Device::portable().with_threads(1)?, [Op::kernel("fill"), Op::swap(swapped, "spare")])?;
        tanks.insert("tanks", "spare", Array::<f32>::zeros([3])?)?;
        let mut level = vec![0.0_f32; 3];
        tanks.step(2)?;
        Ok(crate::allocations::during(|| _ = tanks.step_with(1, [("level", (&mut level).into())]).unwrap()))
    };
    assert!(allocations("inflow")? < allocations("level")?);
    Ok(())
}
