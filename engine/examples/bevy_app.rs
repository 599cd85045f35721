//! A bevy_ecs application. A simulation of the wind steps as one of its systems, and a kernel blows a million ordinary
//! entities along. The same arithmetic in `Query::par_iter_mut` moves a second set of components, for comparison.

use std::time::{Duration, Instant};

use bevy_tasks::{ComputeTaskPool, TaskPool};
use weft::bevy_ecs::{self, prelude::*};
use weft::glam::Vec3;
use weft::{Array, Device, Element, Kernel, Op, Simulation, Stage, kernels};

const ENTITIES: usize = 1_000_000;
const FRAMES: usize = 50;
const DT: f32 = 0.01;

#[derive(Component, Element, Clone, Copy)]
#[repr(C)]
struct Position(Vec3);

#[derive(Component, Element, Clone, Copy)]
#[repr(C)]
struct Velocity(Vec3);

#[derive(Component)]
struct RustPosition(Vec3);

#[derive(Component)]
struct RustVelocity(Vec3);

/// Splits the entities between two archetypes.
#[derive(Component)]
struct Golden;

#[derive(Resource)]
struct Blow(Kernel);

/// The quickest frame of each way to move the entities.
#[derive(Resource)]
struct Best {
    kernel: Duration,
    rust: Duration,
}

fn step_wind(mut wind: ResMut<Simulation>) -> Result {
    wind.step(1)?;
    Ok(())
}

fn blow_with_kernel(
    mut leaves: Query<(&mut Position, &mut Velocity)>,
    mut blow: ResMut<Blow>,
    wind: Res<Simulation>,
    mut best: ResMut<Best>,
) -> Result {
    let (wind, start) = (wind.read::<Vec3>("gust")?[0], Instant::now());
    blow.0.launch_each(&mut leaves, (wind, DT))?;
    best.kernel = best.kernel.min(start.elapsed());
    Ok(())
}

fn blow_with_rust(
    mut leaves: Query<(&mut RustPosition, &mut RustVelocity)>,
    wind: Res<Simulation>,
    mut best: ResMut<Best>,
) -> Result {
    let (wind, start) = (wind.read::<Vec3>("gust")?[0], Instant::now());
    leaves.par_iter_mut().for_each(|(mut position, mut velocity)| {
        let slip = wind - velocity.0;
        velocity.0 += (slip * slip.length() + Vec3::new(0.0, -9.81, 0.0)) * DT;
        position.0 += velocity.0 * DT;
    });
    best.rust = best.rust.min(start.elapsed());
    Ok(())
}

fn main() -> weft::Result<()> {
    let kernels = kernels! {
        #[kernel]
        fn veer(gust: &mut Array<Vec3>, step: i32) {
            let angle = step as f32 * 0.05;
            gust[0] = Vec3::new(angle.cos(), 0.0, angle.sin()) * 4.0;
        }

        #[kernel]
        fn blow(position: &mut Array<Vec3>, velocity: &mut Array<Vec3>, wind: Vec3, dt: f32) {
            let i = tid();
            let slip = wind - velocity[i];
            velocity[i] += (slip * slip.length() + Vec3::new(0.0, -9.81, 0.0)) * dt;
            position[i] += velocity[i] * dt;
        }
    };
    let device = Device::cpu();
    let mut wind = Simulation::new(&device, &kernels);
    wind.insert("air", "gust", Array::<Vec3>::zeros([1])?)?;
    wind.add(Stage::Step, Op::kernel("veer"));

    ComputeTaskPool::get_or_init(TaskPool::default);
    let mut world = World::new();
    world.insert_resource(wind);
    world.insert_resource(Blow(kernels.kernel("blow", &device)?));
    world.insert_resource(Best { kernel: Duration::MAX, rust: Duration::MAX });
    for index in 0..ENTITIES {
        let (place, speed) = (Vec3::new(index as f32 * 0.001, 100.0, 0.0), Vec3::Y * (index % 7) as f32);
        let mut leaf = world.spawn((Position(place), Velocity(speed), RustPosition(place), RustVelocity(speed)));
        if index % 3 == 0 {
            leaf.insert(Golden);
        }
    }

    let mut frame = Schedule::default();
    frame.add_systems((step_wind, blow_with_kernel, blow_with_rust).chain());
    (0..FRAMES).for_each(|_| frame.run(&mut world));

    let Best { kernel, rust } = world.resource();
    println!("{ENTITIES} entities, {} threads, best of {FRAMES} frames", device.threads());
    println!("kernel on {}: {kernel:.2?}\npar_iter_mut: {rust:.2?}", device.backend());
    let mut both = world.query::<(&Position, &RustPosition)>();
    assert!(both.iter(&world).all(|(ours, theirs)| ours.0.abs_diff_eq(theirs.0, 1e-4)));
    Ok(())
}
