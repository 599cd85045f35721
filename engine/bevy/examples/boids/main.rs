//! A hundred thousand boids. Each is an ordinary entity with a `Transform` and a mesh, and the kernels in `flock.rs` steer
//! and move them. An argument gives another number of boids.

use std::time::Duration;

use bevy::core_pipeline::tonemapping::Tonemapping;
use bevy::prelude::*;
use bevy_weft::{KernelLauncher, KernelSystem, WeftKernels, WeftPlugin};
use weft::{Argument, Element};

const KERNELS: &str = "flock.rs";
/// How far a boid sees, and so the size of the grid's cells.
const SIGHT: f32 = 2.0;
const VOLUME_PER_BOID: f32 = 8.0;

#[derive(Component, Element, Clone, Copy)]
#[repr(C)]
struct Velocity(Vec3);

#[derive(Resource)]
struct Flock {
    kernels: Handle<WeftKernels>,
    /// Half the size of the box that the boids keep to.
    bounds: Vec3,
    /// A thread reaches only its own entity's components, so it reads its neighbours from these copies.
    positions: Vec<Vec3>,
    velocities: Vec<Vec3>,
}

fn main() -> Result {
    let count: usize = std::env::args().nth(1).map_or(Ok(100_000), |count| count.parse())?;
    let assets = AssetPlugin { file_path: concat!(env!("CARGO_MANIFEST_DIR"), "/examples/boids").into(), ..default() };
    let mut app = App::new();
    app.add_plugins((DefaultPlugins.set(assets), WeftPlugin));

    let proportions = Vec3::new(8.0, 1.0, 5.0);
    let flock = Flock {
        kernels: app.world().resource::<AssetServer>().load(KERNELS),
        bounds: proportions * (count as f32 * VOLUME_PER_BOID / proportions.element_product()).cbrt() / 2.0,
        positions: vec![Vec3::ZERO; count],
        velocities: vec![Vec3::ZERO; count],
    };
    let fly = KernelSystem::<(&mut Transform, &Velocity)>::new(KERNELS, "fly");
    app.insert_resource(flock)
        .insert_resource(ClearColor(Color::srgb(0.03, 0.04, 0.08)))
        .insert_resource(Time::<Fixed>::from_hz(60.0))
        // A slow machine shows slow motion, instead of falling ever further behind.
        .insert_resource(Time::<Virtual>::from_max_delta(Duration::from_millis(70)))
        .add_systems(Startup, add_camera_and_light)
        .add_systems(Update, add_boids.run_if(not(any_with_component::<Velocity>)))
        .add_systems(
            FixedUpdate,
            (steer, fly.build_with(|time: Res<Time>| time.delta_secs())).chain().run_if(any_with_component::<Velocity>),
        )
        .run();
    Ok(())
}

fn add_camera_and_light(mut commands: Commands, flock: Res<Flock>) {
    let eye = Vec3::new(0.0, 1.25, 1.35) * flock.bounds.x;
    let target = Vec3::Z * 0.1 * flock.bounds.x;
    commands.spawn((
        Camera3d::default(),
        Tonemapping::Linear,
        Transform::from_translation(eye).looking_at(target, Vec3::Y),
    ));
    let sun = DirectionalLight { illuminance: 4000.0, ..default() };
    commands.spawn((sun, Transform::from_xyz(1.0, 3.0, 2.0).looking_at(Vec3::ZERO, Vec3::Y)));
}

fn add_boids(
    mut commands: Commands,
    mut launcher: KernelLauncher,
    mut flock: ResMut<Flock>,
    mut meshes: ResMut<Assets<Mesh>>,
    mut materials: ResMut<Assets<StandardMaterial>>,
) -> Result {
    let Flock { kernels, bounds, positions, velocities } = &mut *flock;
    let has_loaded = launcher.launch(&*kernels, "scatter", (&mut *positions, &mut *velocities, *bounds))?;
    if !has_loaded {
        return Ok(());
    }
    let cone = meshes.add(Cone { radius: 0.16, height: 0.7 }.mesh().resolution(3));
    let colours = [20.0, 45.0, 175.0, 205.0].map(|hue| materials.add(Color::hsl(hue, 0.85, 0.62)));
    let boids = positions.iter().zip(velocities).map(|(&position, &mut velocity)| {
        // Boids that start near each other share a colour, which shows how the flocks mix.
        let band = (position.x / bounds.x + 1.0) / 2.0 * colours.len() as f32;
        let colour = colours[(band as usize).min(colours.len() - 1)].clone();
        (Transform::from_translation(position), Velocity(velocity), Mesh3d(cone.clone()), MeshMaterial3d(colour))
    });
    commands.spawn_batch(boids.collect::<Vec<_>>());
    Ok(())
}

fn steer(
    mut launcher: KernelLauncher,
    mut flock: ResMut<Flock>,
    mut boids: Query<(&Transform, &mut Velocity)>,
    time: Res<Time>,
) -> Result {
    let Flock { kernels, bounds, positions, velocities } = &mut *flock;
    positions.clear();
    velocities.clear();
    for (transform, velocity) in boids.iter() {
        positions.push(transform.translation);
        velocities.push(velocity.0);
    }
    let grid = Argument::hash_grid(&*positions, SIGHT.into());
    let arguments = (&*positions, &*velocities, grid, SIGHT, *bounds, time.delta_secs());
    launcher.launch_each(&*kernels, "steer", &mut boids, arguments)?;
    Ok(())
}
