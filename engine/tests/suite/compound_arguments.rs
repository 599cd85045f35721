//! Grids, meshes, trees of boxes and sparse matrices in direct launches.

use weft::bevy_ecs::{self, prelude::*};
use weft::glam::{IVec3, Vec2, Vec3};
use weft::{Argument, Device, Element, Kernel, Kernels};

use crate::support::gpu;

const KERNELS: &str = "
    #[kernel]
    fn count(near: &HashGrid, crowd: &mut Array<i32>, position: &Array<Vec2>, radius: f32) {
        for j in near.query(position[tid()], radius) { crowd[tid()] += (j != tid()) as i32; }
    }

    #[kernel]
    fn land(position: &mut Array<Vec3>, ground: &Mesh, reach: f32) {
        position[tid()] = ground.closest_point(position[tid()], reach).point;
    }

    #[kernel]
    fn touch(others: &mut Array<i32>, low: &Array<Vec2>, high: &Array<Vec2>, tree: &Bvh) {
        for j in tree.query_box(low[tid()], high[tid()]) { others[tid()] += (j != tid()) as i32; }
    }

    #[kernel]
    fn multiply(y: &mut Array<f32>, k: &Sparse<f32>, x: &Array<f32>) {
        for (j, value) in k.row(tid()) { y[tid()] += value * x[j]; }
    }

    #[kernel]
    fn shift(k: &mut Sparse<f32>, by: f32) { k[[tid(), tid()]] += by; }
";

#[derive(Component, Element, Clone, Copy)]
#[repr(C)]
struct Position(Vec3);

fn kernel(name: &str, device: &Device) -> Kernel {
    Kernels::parse("compound.rs", KERNELS).unwrap().kernel(name, device).unwrap()
}

#[test]
fn a_grid_follows_its_points_and_its_period() {
    for device in [Device::cpu()].into_iter().chain(gpu()) {
        let mut count = kernel("count", &device);
        let mut crowd = |points: &[Vec2], period: f64| {
            let mut crowd = vec![0; points.len()];
            count.launch((Argument::periodic_hash_grid(points, 1.5, [period]), &mut crowd, points, 1.5)).unwrap();
            crowd
        };
        let mut points = [Vec2::ZERO, Vec2::X, Vec2::splat(5.0), Vec2::X * 9.0];
        assert_eq!(crowd(&points, f64::INFINITY), [1, 1, 0, 0]);
        assert_eq!(crowd(&points, 10.0), [2, 1, 0, 1]);
        points[1] = Vec2::new(5.0, 6.0);
        assert_eq!(crowd(&points, 10.0), [1, 1, 1, 1]);
    }
}

#[test]
fn the_entities_of_a_query_meet_a_mesh() {
    let mut land = kernel("land", &Device::portable());
    let mut world = World::new();
    let leaf = world.spawn(Position(Vec3::new(1.0, 2.0, 5.0))).id();
    let mut falling = world.query::<&mut Position>();
    for height in [3.0, 1.0] {
        let points = [Vec3::ZERO, Vec3::X * 8.0, Vec3::Y * 8.0].map(|point| point + Vec3::Z * height);
        let triangles = vec![IVec3::new(0, 1, 2)];
        let ground = Argument::mesh(&points[..], &triangles);
        land.launch_each(&mut falling.query_mut(&mut world), (ground, 10.0)).unwrap();
        assert!(world.get::<Position>(leaf).unwrap().0.abs_diff_eq(Vec3::new(1.0, 2.0, height), 1e-5));
    }
}

#[test]
fn boxes_find_those_that_they_touch() {
    let low = vec![Vec2::ZERO, Vec2::splat(0.5), Vec2::splat(1.25), Vec2::splat(7.0)];
    let high: Vec<Vec2> = low.iter().map(|corner| corner + 1.0).collect();
    let mut others = vec![0; 4];
    kernel("touch", &Device::portable()).launch((&mut others, &low, &high, Argument::bvh(&low, &high))).unwrap();
    assert_eq!(others, [1, 2, 1, 0]);
}

#[test]
fn a_sparse_matrix_is_read_and_written_where_it_lies() {
    // [[1, 0, 2], [0, 3, 0]]
    let starts = vec![0, 2, 3];
    let columns = vec![0, 2, 1];
    let mut values = vec![1.0_f32, 2.0, 3.0];
    let device = Device::portable();
    kernel("shift", &device).launch((Argument::sparse(&starts, &columns, &mut values, 3), 4.0)).unwrap();
    assert_eq!(values, [5.0, 2.0, 7.0]);
    let mut y = vec![0.0_f32; 2];
    let x = vec![1.0_f32, 10.0, 100.0];
    kernel("multiply", &device).launch((&mut y, Argument::sparse(&starts, &columns, &values, 3), &x)).unwrap();
    assert_eq!(y, [205.0, 70.0]);
}

#[test]
fn wrong_structures_and_matrices_are_refused() {
    let device = Device::portable();
    let mut shift = kernel("shift", &device);
    let mut matrix = |starts: &[i32], columns: &[i32]| {
        shift.launch((Argument::sparse(starts, columns, &mut vec![0.0_f32; 2], 2), 1.0))
    };
    let mut land = kernel("land", &device);
    let mut on = |ground: Argument| land.launch((&mut vec![Vec3::ZERO], ground, 1.0));
    let points = vec![Vec3::ZERO; 3];
    let errors = [
        (matrix(&[], &[0, 1]), "must run from 0"),
        (matrix(&[0, 3, 2], &[0, 1]), "never fall"),
        (matrix(&[0, 2], &[1, 1]), "do not rise"),
        (matrix(&[0, 2], &[0, 2]), "the column 2"),
        (matrix(&[0, 1], &[0]), "2 values"),
        (shift.launch((Argument::sparse(&vec![0, 1], &vec![0], &vec![0.0_f32], 1), 1.0)), "`&mut`"),
        (on(Argument::mesh(&points, &vec![IVec3::new(0, 1, 3)])), "out of bounds"),
        (on(Argument::mesh(&points, &points)), "must be `IVec3`"),
        (on(Argument::mesh(Vec3::ZERO, &points)), "must be an array"),
        (on(Argument::hash_grid(&points, 1.0)), "HashGrid"),
        (on(Argument::periodic_hash_grid(&points, 1.0, [1.0, 1.0])), "a length for each axis"),
        (on((&points).into()), "`Argument::hash_grid`, `mesh` or `bvh`"),
    ];
    for (result, words) in errors {
        let error = result.expect_err(words).to_string();
        assert!(error.contains(words), "{error}");
    }
}

/// Its tree is built, and fitted, in several levels of tasks.
#[test]
fn a_large_mesh_has_every_triangle() {
    const TRIANGLES: i32 = 40_000;
    let corner = |index: i32| Vec3::new((index % 200) as f32, (index / 200) as f32, (index % 7) as f32);
    let corners = |index: i32| [Vec3::ZERO, Vec3::X, Vec3::Y].map(|offset| corner(index) + offset * 0.5);
    let points: Vec<Vec3> = (0..TRIANGLES).flat_map(corners).collect();
    let triangles: Vec<IVec3> = (0..TRIANGLES).map(|index| IVec3::new(0, 1, 2) + 3 * index).collect();
    let inside = |index: i32| corner(index) + Vec3::new(0.125, 0.125, 0.0);
    let mut positions: Vec<Vec3> = (0..TRIANGLES).map(|index| inside(index) + Vec3::Z * 0.125).collect();
    let mut land = kernel("land", &Device::cpu().with_threads(3).unwrap());
    land.launch((&mut positions, Argument::mesh(&points, &triangles), 0.25)).unwrap();
    assert!((0..).zip(positions).all(|(index, position)| position.abs_diff_eq(inside(index), 1e-3)));
}
