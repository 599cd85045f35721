//! Times `Kernel::launch_each` beside `Query::par_iter_mut`, and prints a Markdown table. Build it with `--release`.
//! An argument, such as `10000`, leaves out the rows with more entities than that.
//!
//! Each side has a world of its own, with the same entities, and runs a round of frames while the other's threads sleep.

use std::time::{Duration, Instant};

use bevy_ecs::component::Mutable;
use bevy_tasks::{ComputeTaskPool, TaskPool};
use weft::bevy_ecs::{self, prelude::*};
use weft::glam::{Quat, Vec3};
use weft::{Device, Element, Kernel, kernels};

const ENTITIES: [usize; 4] = [1_000, 10_000, 100_000, 1_000_000];
const ARCHETYPES: [usize; 3] = [1, 20, 500];
const ROUNDS: usize = 5;
const FRAMES: usize = 21;
const DT: f32 = 0.001;

#[derive(Component, Element, Clone, Copy)]
#[repr(C)]
struct Position(Vec3);

#[derive(Component, Element, Clone, Copy)]
#[repr(C)]
struct Velocity(Vec3);

/// Laid out as Bevy's `Transform` is, with its padding.
#[derive(Component, Element, Clone, Copy)]
#[repr(C)]
struct Pose {
    rotation: Quat,
    translation: Vec3,
    scale: Vec3,
}

/// The component that says where an entity is.
trait Place: Component<Mutability = Mutable> + Element {
    fn at(position: Vec3) -> Self;
    fn position(&self) -> Vec3;
}

impl Place for Position {
    fn at(position: Vec3) -> Position {
        Position(position)
    }

    fn position(&self) -> Vec3 {
        self.0
    }
}

impl Place for Pose {
    fn at(translation: Vec3) -> Pose {
        Pose { rotation: Quat::IDENTITY, translation, scale: Vec3::ONE }
    }

    fn position(&self) -> Vec3 {
        self.translation
    }
}

/// These spell the number of an entity's archetype in binary.
#[derive(Component)]
struct Bit<const N: usize>;

fn drift(mut position: Mut<Position>, velocity: Mut<Velocity>) {
    position.0 += velocity.0 * DT;
}

fn glide(mut pose: Mut<Pose>, velocity: Mut<Velocity>) {
    pose.translation += velocity.0 * DT;
}

/// Eight substeps around a softened point mass.
fn orbit(mut position: Mut<Position>, mut velocity: Mut<Velocity>) {
    let mut x = position.0;
    let mut v = velocity.0;
    for _ in 0..8 {
        let squared = x.length_squared() + 1.0;
        v -= x * (DT / (squared * squared.sqrt()));
        x += v * DT;
    }
    position.0 = x;
    velocity.0 = v;
}

fn spawn<P: Place>(entities: usize, archetypes: usize) -> World {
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
        let position = P::at(Vec3::new(1.0 + index as f32 / entities as f32, 0.0, 0.5));
        let mut entity = world.spawn((position, Velocity(Vec3::Y)));
        (0..tags.len()).filter(|bit| (index % archetypes) >> bit & 1 == 1).for_each(|bit| tags[bit](&mut entity));
    }
    world
}

/// The time of each frame of a round.
fn time<P: Place>(
    world: &mut World,
    mut frame: impl FnMut(&mut Query<(&mut P, &mut Velocity)>) -> weft::Result<()>,
) -> weft::Result<Vec<Duration>> {
    let mut state = world.query::<(&mut P, &mut Velocity)>();
    let mut times = Vec::new();
    for _ in 0..FRAMES {
        let mut query = state.query_mut(&mut *world);
        let start = Instant::now();
        frame(&mut query)?;
        times.push(start.elapsed());
    }
    Ok(times)
}

/// This leaves out the first frame's compiling.
fn median(mut times: Vec<Duration>) -> Duration {
    times.sort();
    times[times.len() / 2]
}

fn compare<P: Place>(
    name: &str,
    mut kernel: Kernel,
    in_rust: impl Fn(Mut<P>, Mut<Velocity>) + Sync,
) -> weft::Result<()> {
    let most = std::env::args().nth(1).map_or(usize::MAX, |most| most.parse().expect("a number of entities"));
    for entities in ENTITIES.into_iter().filter(|&entities| entities <= most) {
        for archetypes in ARCHETYPES {
            let [mut ours, mut theirs] = [(); 2].map(|()| spawn::<P>(entities, archetypes));
            let mut their_times = Vec::new();
            let mut our_times = Vec::new();
            for _ in 0..ROUNDS {
                their_times.extend(time::<P>(&mut theirs, |query| {
                    query.par_iter_mut().for_each(|(position, velocity)| in_rust(position, velocity));
                    Ok(())
                })?);
                our_times.extend(time::<P>(&mut ours, |query| kernel.launch_each(query, DT))?);
            }
            let par_iter_mut = median(their_times);
            let launch_each = median(our_times);

            let [ours, theirs] = [ours, theirs]
                .map(|mut world| world.query::<&P>().iter(&world).map(P::position).collect::<Vec<Vec3>>());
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

        extern struct Pose;

        #[kernel]
        fn glide(pose: &mut Array<Pose>, velocity: &Array<Vec3>, dt: f32) {
            pose[tid()].translation += velocity[tid()] * dt;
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
    println!(
        "{}; {} threads in Bevy's pool; the median of {} frames\n",
        device.description(),
        pool.thread_num(),
        ROUNDS * FRAMES
    );
    println!("| kernel | entities | archetypes | `par_iter_mut` | `launch_each` | speed-up |");
    println!("| --- | --: | --: | --: | --: | --: |");
    compare("drift", kernels.kernel("drift", &device)?, drift)?;
    compare("glide", kernels.kernel("glide", &device)?, glide)?;
    compare("orbit", kernels.kernel("orbit", &device)?, orbit)
}
