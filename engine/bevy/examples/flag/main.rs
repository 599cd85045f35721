//! A flag and its confetti, simulated and drawn on one GPU. The flag's positions are the vertices of a sheet, and the
//! confetti's are instances of a small box. Edit `flag.toml` or `flag.rs` while it runs. Space starts it again.

use std::time::Duration;

use bevy::core_pipeline::tonemapping::Tonemapping;
use bevy::prelude::*;
use bevy::time::common_conditions::on_timer;
use bevy_weft::{WeftDrawing, WeftDrawingPlugin, WeftGpuPlugin, WeftPlugin, WeftReadback, WeftSimulation};

fn main() -> AppExit {
    let assets = AssetPlugin { file_path: concat!(env!("CARGO_MANIFEST_DIR"), "/examples/flag").into(), ..default() };
    App::new()
        .add_plugins((DefaultPlugins.set(assets), WeftPlugin, WeftGpuPlugin, WeftDrawingPlugin))
        .insert_resource(ClearColor(Color::srgb(0.55, 0.72, 0.9)))
        .add_systems(Startup, (add_flag, add_surroundings))
        .add_systems(Update, (reset_on_space, ask_for_positions.run_if(on_timer(Duration::from_secs(2)))))
        .run()
}

fn add_flag(
    mut commands: Commands,
    assets: Res<AssetServer>,
    mut meshes: ResMut<Assets<Mesh>>,
    mut materials: ResMut<Assets<StandardMaterial>>,
) {
    let simulation = commands.spawn(WeftSimulation::new(assets.load("flag.toml"))).observe(log_reach).id();

    let two_sided = StandardMaterial { cull_mode: None, double_sided: true, perceptual_roughness: 0.8, ..default() };
    let material = materials.add(two_sided);
    commands.spawn(WeftDrawing::grid(simulation, "flag.position", material.clone()).with_colors("flag.color"));

    let scrap = meshes.add(Cuboid::new(0.04, 0.002, 0.025));
    let confetti = WeftDrawing::instances(simulation, "confetti.place", scrap, material);
    commands.spawn(confetti.with_colors("tint").with_sizes("size").with_rotations("turn"));
}

fn add_surroundings(
    mut commands: Commands,
    mut meshes: ResMut<Assets<Mesh>>,
    mut materials: ResMut<Assets<StandardMaterial>>,
) {
    let lawn = meshes.add(Circle::new(30.0).mesh().build().rotated_by(Quat::from_rotation_arc(Vec3::Z, Vec3::Y)));
    commands.spawn((Mesh3d(lawn), MeshMaterial3d(materials.add(Color::srgb(0.35, 0.5, 0.3)))));
    commands.spawn((
        Mesh3d(meshes.add(Cylinder::new(0.025, 2.3))),
        MeshMaterial3d(materials.add(Color::srgb(0.7, 0.7, 0.7))),
        Transform::from_xyz(-0.025, 1.15, 0.0),
    ));
    commands.spawn((
        DirectionalLight { illuminance: 5000.0, shadow_maps_enabled: true, ..default() },
        Transform::from_xyz(-2.0, 3.0, 2.5).looking_at(Vec3::ZERO, Vec3::Y),
    ));
    commands.spawn((
        Camera3d::default(),
        Tonemapping::Reinhard,
        Transform::from_xyz(1.4, 1.9, 3.6).looking_at(Vec3::new(0.8, 1.15, 0.0), Vec3::Y),
    ));
}

fn reset_on_space(keys: Res<ButtonInput<KeyCode>>, mut simulation: Single<&mut WeftSimulation>) {
    if keys.just_pressed(KeyCode::Space) {
        simulation.reset();
    }
}

fn ask_for_positions(mut simulation: Single<&mut WeftSimulation>) {
    simulation.read_back("flag.position");
}

fn log_reach(readback: On<WeftReadback>) -> Result {
    let reach = readback.array.as_slice::<Vec3>()?.iter().map(|position| position.x).fold(0.0, f32::max);
    info!("after {} steps, the flag reaches {reach:.2} m from its pole", readback.step);
    Ok(())
}
