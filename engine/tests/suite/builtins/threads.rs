//! The thread's index, and the methods of arrays.

use weft::{Array, Kernels, Op, Simulation};

use super::harness::{launch, parse};
use crate::support::devices;

#[test]
fn the_last_axis_moves_fastest() {
    let kernels = Kernels::parse(
        "test.rs",
        "#[kernel] fn two(a: &mut Array2<i32>) { let (i, j) = tid2(); a[[i, j]] = i * a.dim(1) + j; }
        #[kernel] fn three(b: &mut Array3<i32>) { let (i, j, k) = tid3(); b[[i, j, k]] = (i * 3 + j) * 5 + k; }
        #[kernel] fn four(c: &mut Array4<i32>) {
            let (i, j, k, l) = tid4();
            assert!(c.len() == 210 && !c.is_empty());
            c[[i, j, k, l]] = ((i * 3 + j) * 5 + k) * 7 + l;
        }",
    )
    .unwrap();
    for device in devices() {
        let mut simulation = Simulation::new(&device, &kernels);
        for (kernel, name, rank) in [("two", "a", 2), ("three", "b", 3), ("four", "c", 4)] {
            let shape = &[2, 3, 5, 7][..rank];
            simulation.insert("grid", name, Array::<i32>::zeros(shape).unwrap()).unwrap();
            simulation.run(Op::kernel(kernel).over(name)).unwrap();
            let expected: Vec<i32> = (0..shape.iter().product::<usize>() as i32).collect();
            assert_eq!(simulation.read::<i32>(name).unwrap(), expected, "{}", device.name());
        }
    }
}

#[test]
fn atomic_operations_return_the_earlier_value() {
    let kernels = parse(
        "#[kernel]
        fn test(out: &mut Array2<i32>) {
            let i = tid();
            out[[i, 1]] = out.atomic_exchange([i, 0], 5);
            out[[i, 2]] = out.atomic_add([i, 0], 2);
            out[[i, 3]] = out.atomic_min([i, 0], -3);
            out[[i, 4]] = out.atomic_max([i, 0], 9);
            out[[i, 5]] = out.atomic_compare_exchange([i, 0], 8, 1);
            out[[i, 6]] = out.atomic_compare_exchange([i, 0], 9, 4);
        }",
    );
    for device in devices() {
        let expected = [4, 0, 5, 7, -3, 9, 9].repeat(19);
        assert_eq!(launch::<i32>(&device, &kernels, [], &[19, 7]), expected, "{}", device.name());
    }
}
