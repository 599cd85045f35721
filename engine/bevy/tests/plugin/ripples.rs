use bevy::core_pipeline::tonemapping::Tonemapping;
use bevy::prelude::*;
use bevy_weft::{WeftDrawing, WeftDrawingPlugin, WeftGpuPlugin, WeftPlugin, WeftSimulation};
use weft::{Array, Device, Op, Simulation, Stage, kernels};

fn main() {
    App::new()
        .add_plugins((DefaultPlugins, WeftPlugin, WeftGpuPlugin, WeftDrawingPlugin))
        .add_systems(Startup, add_pond)
        .run();
}

fn pond(device: &Device) -> weft::Result<Simulation> {
    let kernels = kernels! {
        #[kernel]
        fn ripple(position: &mut Array2<Vec3>, step: i32) {
            let (i, j) = tid2();
            let place = Vec2::new(i as f32, j as f32) / 16.0 - 2.0;
            let height = 0.1 * (8.0 * place.length() - 0.1 * step as f32).sin();
            position[[i, j]] = Vec3::new(place.x, height, place.y);
        }
    };
    let mut pond = Simulation::new(device, &kernels);
    pond.insert("water", "position", Array::<Vec3>::zeros([65, 65])?)?;
    pond.add(Stage::Step, Op::kernel("ripple"));
    Ok(pond)
}

fn add_pond(mut commands: Commands, mut materials: ResMut<Assets<StandardMaterial>>) {
    let simulation = commands.spawn(WeftSimulation::from_fn(pond)).id();
    commands.spawn(WeftDrawing::grid(simulation, "position", materials.add(Color::srgb(0.2, 0.5, 0.9))));

    let facing_pond_from = |x, y, z| Transform::from_xyz(x, y, z).looking_at(Vec3::ZERO, Vec3::Y);
    commands.spawn((DirectionalLight::default(), facing_pond_from(2.0, 2.0, 1.0)));
    commands.spawn((Camera3d::default(), Tonemapping::Reinhard, facing_pond_from(0.0, 3.5, 4.5)));
}
