//! Times `Kernel::launch_each` beside `Query::par_iter_mut`, and prints a Markdown table. Build it with `--release`.
//! An argument, such as `10000`, leaves out the rows with more entities than that.
//!
//! Each side has a world of its own, with the same entities, and runs its frames in one stretch while the other's threads sleep.

use std::time::{Duration, Instant};

use bevy_tasks::{ComputeTaskPool, TaskPool};
use weft::bevy_ecs::{self, prelude::*};
use weft::glam::Vec3;
use weft::{Device, Element, Kernel, kernels};

const ENTITIES: [usize; 4] = [1_000, 10_000, 100_000, 1_000_000];
const ARCHETYPES: [usize; 3] = [1, 20, 500];
const FRAMES: usize = 101;
const DT: f32 = 0.001;

#[derive(Component, Element, Clone, Copy)]
#[repr(C)]
struct Position(Vec3);

#[derive(Component, Element, Clone, Copy)]
#[repr(C)]
struct Velocity(Vec3);

/// These spell the number of an entity's archetype in binary.
#[derive(Component)]
struct Bit<const N: usize>;

fn drift(mut position: Mut<Position>, velocity: Mut<Velocity>) {
    position.0 += velocity.0 * DT;
}

/// Eight substeps around a softened point mass.
fn orbit(mut position: Mut<Position>, mut velocity: Mut<Velocity>) {
    let (mut x, mut v) = (position.0, velocity.0);
    for _ in 0..8 {
        let squared = x.length_squared() + 1.0;
        v -= x * (DT / (squared * squared.sqrt()));
        x += v * DT;
    }
    position.0 = x;
    velocity.0 = v;
}

fn spawn(entities: usize, archetypes: usize) -> World {
    let tags: [fn(&mut EntityWorldMut); 9] = [
        |entity| _ = entity.insert(Bit::<0>),
        |entity| _ = entity.insert(Bit::<1>),
        |entity| _ = entity.insert(Bit::<2>),
        |entity| _ = entity.insert(Bit::<3>),
        |entity| _ = entity.insert(Bit::<4>),
        |entity| _ = entity.insert(Bit::<5>),
        |entity| _ = entity.insert(Bit::<6>),
        |entity| _ = entity.insert(Bit::<7>),
        |entity| _ = entity.insert(Bit::<8>),
    ];
    let mut world = World::new();
    for index in 0..entities {
        let position = Position(Vec3::new(1.0 + index as f32 / entities as f32, 0.0, 0.5));
        let mut entity = world.spawn((position, Velocity(Vec3::Y)));
        (0..tags.len()).filter(|bit| (index % archetypes) >> bit & 1 == 1).for_each(|bit| tags[bit](&mut entity));
    }
    world
}

/// The time of the median frame, which leaves out the first one's compiling.
fn time(
    world: &mut World,
    mut frame: impl FnMut(&mut Query<(&mut Position, &mut Velocity)>) -> weft::Result<()>,
) -> weft::Result<Duration> {
    let mut state = world.query::<(&mut Position, &mut Velocity)>();
    let mut times = Vec::new();
    for _ in 0..FRAMES {
        let mut query = state.query_mut(&mut *world);
        let start = Instant::now();
        frame(&mut query)?;
        times.push(start.elapsed());
    }
    times.sort();
    Ok(times[FRAMES / 2])
}

fn compare(name: &str, mut kernel: Kernel, in_rust: impl Fn(Mut<Position>, Mut<Velocity>) + Sync) -> weft::Result<()> {
    let most = std::env::args().nth(1).map_or(usize::MAX, |most| most.parse().expect("a number of entities"));
    for entities in ENTITIES.into_iter().filter(|&entities| entities <= most) {
        for archetypes in ARCHETYPES {
            let [mut ours, mut theirs] = [(); 2].map(|()| spawn(entities, archetypes));
            let par_iter_mut = time(&mut theirs, |query| {
                query.par_iter_mut().for_each(|(position, velocity)| in_rust(position, velocity));
                Ok(())
            })?;
            let launch_each = time(&mut ours, |query| kernel.launch_each(query, DT))?;

            let [ours, theirs] = [ours, theirs]
                .map(|mut world| world.query::<&Position>().iter(&world).map(|it| it.0).collect::<Vec<Vec3>>());
            assert!(
                ours.iter().zip(&theirs).all(|(ours, theirs)| ours.abs_diff_eq(*theirs, 1e-3)),
                "the results differ"
            );
            let speedup = par_iter_mut.as_secs_f64() / launch_each.as_secs_f64();
            println!("| {name} | {entities} | {archetypes} | {par_iter_mut:.1?} | {launch_each:.1?} | {speedup:.2} |");
        }
    }
    Ok(())
}

fn main() -> weft::Result<()> {
    let kernels = kernels! {
        #[kernel]
        fn drift(position: &mut Array<Vec3>, velocity: &Array<Vec3>, dt: f32) {
            position[tid()] += velocity[tid()] * dt;
        }

        #[kernel]
        fn orbit(position: &mut Array<Vec3>, velocity: &mut Array<Vec3>, dt: f32) {
            let mut x = position[tid()];
            let mut v = velocity[tid()];
            for _ in 0..8 {
                let squared = x.length_squared() + 1.0;
                v -= x * (dt / (squared * squared.sqrt()));
                x += v * dt;
            }
            position[tid()] = x;
            velocity[tid()] = v;
        }
    };
    let device = Device::cpu();
    let pool = ComputeTaskPool::get_or_init(TaskPool::default);
    println!("{}; {} threads in Bevy's pool; the median of {FRAMES} frames\n", device.description(), pool.thread_num());
    println!("| kernel | entities | archetypes | `par_iter_mut` | `launch_each` | speed-up |");
    println!("| --- | --: | --: | --: | --: | --: |");
    compare("drift", kernels.kernel("drift", &device)?, drift)?;
    compare("orbit", kernels.kernel("orbit", &device)?, orbit)
}
