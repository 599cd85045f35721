//! Drawings, rendered into an image and read back.
//!
//! The camera looks along -z, with a pixel for each unit and the origin in the middle. The only light comes from the front,
//! and from the left at 45 degrees. There is one test, since the renderer is slow to start.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use bevy::camera::RenderTarget;
use bevy::core_pipeline::tonemapping::{DebandDither, Tonemapping};
use bevy::light::{CascadeShadowConfigBuilder, DirectionalLightShadowMap};
use bevy::prelude::*;
use bevy::render::gpu_readback::{Readback, ReadbackComplete};
use bevy::render::render_resource::{TextureFormat, TextureUsages};
use bevy_weft::{WeftDevice, WeftDrawing, WeftSimulation};
use weft::{Array, Device, Kernels, Op, Simulation, Stage};

use crate::support::{TestApp, errors_about, has_gpu};

const SIDE: usize = 64;

/// Which of red, green and blue are bright.
type Pixel = [bool; 3];
const BLACK: Pixel = [false; 3];
const WHITE: Pixel = [true; 3];
const RED: Pixel = [true, false, false];
const GREEN: Pixel = [false, true, false];
const BLUE: Pixel = [false, false, true];

fn pixel(frame: &[u8], x: i32, y: i32) -> Pixel {
    let at = 4 * ((31 - y) as usize * SIDE + (32 + x) as usize);
    [0, 1, 2].map(|channel| frame[at + channel] > 100)
}

struct Studio {
    app: TestApp,
    frames: Arc<Mutex<Vec<Vec<u8>>>>,
    material: Handle<StandardMaterial>,
    /// Four units wide and high, facing the camera.
    square: Handle<Mesh>,
}

impl Studio {
    fn new() -> Studio {
        let mut app = TestApp::with_renderer();
        app.insert_resource(ClearColor(Color::BLACK))
            .insert_resource(GlobalAmbientLight::NONE)
            .insert_resource(DirectionalLightShadowMap { size: 512 });
        let world = app.world_mut();
        let mut image = Image::new_target_texture(SIDE as u32, SIDE as u32, TextureFormat::Rgba8UnormSrgb, None);
        image.texture_descriptor.usage |= TextureUsages::COPY_SRC;
        let image = world.add_asset(image);
        world.spawn((
            (Camera3d::default(), RenderTarget::Image(image.clone().into()), Transform::from_xyz(0.0, 0.0, 20.0)),
            Projection::from(OrthographicProjection::default_3d()),
            (Msaa::Off, Tonemapping::None, DebandDither::Disabled),
        ));
        world.spawn((
            DirectionalLight { illuminance: 4000.0, shadow_maps_enabled: true, ..default() },
            CascadeShadowConfigBuilder { num_cascades: 1, maximum_distance: 30.0, ..default() }.build(),
            Transform::from_xyz(-1.0, 0.0, 1.0).looking_at(Vec3::ZERO, Vec3::Y),
        ));
        let frames: Arc<Mutex<Vec<Vec<u8>>>> = Arc::default();
        let sink = frames.clone();
        let keep = move |frame: On<ReadbackComplete>| sink.lock().unwrap().push(frame.data.clone());
        world.spawn(Readback::texture(image)).observe(keep);
        let material = world.add_asset(StandardMaterial { reflectance: 0.0, ..default() });
        let square = world.add_asset(Rectangle::new(4.0, 4.0));
        Studio { app, frames, material, square }
    }

    /// Draws until the picture has these pixels, and gives the frames since the last call.
    #[track_caller]
    fn expect(&mut self, pixels: &[(i32, i32, Pixel)]) -> Vec<Vec<u8>> {
        let wrong = |frame: &Vec<u8>| -> Vec<_> {
            let found = pixels.iter().map(|&(x, y, expected)| (x, y, expected, pixel(frame, x, y)));
            found.filter(|(.., expected, found)| expected != found).collect()
        };
        // The first frames are drawn while Bevy loads its shaders.
        let start = Instant::now();
        while start.elapsed() < Duration::from_secs(60) {
            self.app.update();
            let mut frames = self.frames.lock().unwrap();
            if frames.last().is_some_and(|frame| wrong(frame).is_empty()) {
                return std::mem::take(&mut frames);
            }
        }
        panic!(
            "x, y, expected, found: {:?}\n{:?}",
            self.frames.lock().unwrap().last().map(wrong),
            errors_about("drawing")
        );
    }

    fn spawn(&mut self, bundle: impl Bundle) -> Entity {
        self.app.world_mut().spawn(bundle).id()
    }

    fn add_simulation(&mut self, device: &Device) -> Entity {
        self.spawn(WeftSimulation::from(simulation(device).unwrap()))
    }

    fn dots(&self, simulation: Entity) -> WeftDrawing {
        WeftDrawing::instances(simulation, "place", self.square.clone(), self.material.clone()).with_colors("tint")
    }

    fn sheet(&self, simulation: Entity) -> WeftDrawing {
        WeftDrawing::grid(simulation, "corner", self.material.clone()).with_colors("paint")
    }
}

/// Two dots, ten units in front of a sheet that fills the lower half of the picture. A step moves them down by 30.
fn simulation(device: &Device) -> weft::Result<Simulation> {
    let mut simulation = Simulation::new(device, &Kernels::from_sources([])?);
    let places = [Vec3::new(-20.0, 15.0, 10.0), Vec3::new(10.0, 15.0, 10.0)];
    simulation.insert("dots", "place", Array::from_slice(&places)?)?;
    simulation.insert("dots", "next", Array::from_slice(&places)?)?;
    simulation.insert(
        "dots",
        "tint",
        Array::from_slice(&[Vec4::new(1.0, 0.0, 0.0, 1.0), Vec4::new(0.0, 1.0, 0.0, 1.0)])?,
    )?;
    simulation.insert("dots", "size", Array::from_slice(&[Vec3::ONE, Vec3::new(4.0, 1.0, 1.0)])?)?;
    simulation.insert(
        "dots",
        "turn",
        Array::from_slice(&[Quat::IDENTITY, Quat::from_rotation_z(45_f32.to_radians())])?,
    )?;
    let corner = |index: &[usize]| Vec2::new(60.0 * index[0] as f32 - 30.0, -30.0 * index[1] as f32);
    simulation.insert("sheet", "corner", Array::from_fn([2, 2], corner)?)?;
    simulation.insert("sheet", "paint", Array::filled([2, 2], Vec3::ONE)?)?;
    simulation.insert("sheet", "away", Array::filled([2, 2], Vec3::X)?)?;
    simulation.insert("sheet", "half", Array::from_slice(&[IVec3::new(0, 1, 2)])?)?;
    simulation.insert("sheet", "torn", Array::from_slice(&[IVec3::new(0, 1, 2), IVec3::new(0, -1, 2)])?)?;
    simulation.add(Stage::Step, Op::set("next", "place - Vec3::Y * 30.0"));
    simulation.add(Stage::Step, Op::swap("place", "next"));
    simulation.setup()?;
    Ok(simulation)
}

#[test]
fn arrays_are_drawn_lit_and_shadowed_on_bevys_gpu_and_from_the_host() {
    if !has_gpu() {
        return;
    }
    let mut studio = Studio::new();
    let gpu = studio.app.world().resource::<WeftDevice>().0.clone();
    assert_eq!(gpu.name(), "gpu");
    instances_follow_their_arrays(&mut studio, &gpu);
    surfaces_have_normals(&mut studio, &Device::portable());
    mistakes_name_their_cause(&mut studio, &gpu);
}

fn instances_follow_their_arrays(studio: &mut Studio, gpu: &Device) {
    let simulation = studio.add_simulation(gpu);
    let dots = studio.spawn(studio.dots(simulation).with_sizes("size").with_rotations("turn"));
    let sheet = studio.spawn(studio.sheet(simulation));
    // The second dot is stretched along x, and then turned to rise to the right.
    studio.expect(&[(-20, 15, RED), (-16, 15, BLACK), (14, 19, GREEN), (14, 11, BLACK), (-11, -15, WHITE)]);

    let traffic = |studio: &Studio| studio.app.simulation(simulation).get().unwrap().traffic();
    let before = traffic(studio);
    studio.app.tick(1);
    // The first dot's shadow falls ten units to its right.
    studio.expect(&[(-20, 15, BLACK), (-20, -15, RED), (-11, -15, BLACK), (-10, -5, WHITE)]);
    let drawing = traffic(studio) - before;
    // Only `next` is uploaded, for its first use.
    assert_eq!((drawing.dispatches, drawing.waits, drawing.bytes_to_host, drawing.bytes_to_device), (1, 0, 0, 24));

    // More than one batch holds, with the last of them in view.
    let count = 5000;
    let place = |index: &[usize]| match index[0] {
        0 => Vec3::new(-20.0, -15.0, 10.0),
        4999 => Vec3::new(20.0, 20.0, 0.0),
        _ => Vec3::Y * 100.0,
    };
    let mut component = studio.app.simulation_mut(simulation);
    let grown = component.get_mut().unwrap();
    grown.insert("dots", "place", Array::from_fn([count], place).unwrap()).unwrap();
    grown.insert("dots", "tint", Array::filled([count], Vec3::Z).unwrap()).unwrap();
    grown.insert("dots", "size", Array::filled([count], 2.0_f32).unwrap()).unwrap();
    grown.insert("dots", "turn", Array::filled([count], Quat::IDENTITY).unwrap()).unwrap();
    let frames = studio.expect(&[(-20, -15, BLUE), (22, 22, BLUE), (0, 10, BLACK), (0, 0, BLACK)]);
    assert!(frames.iter().all(|frame| [RED, BLUE].contains(&pixel(frame, -20, -15))), "it does not flicker");
    assert_eq!(studio.app.world().get::<Children>(dots).unwrap().len(), 2);

    studio.app.world_mut().entity_mut(dots).remove::<WeftDrawing>();
    studio.expect(&[(-20, -15, WHITE), (22, 22, BLACK)]);
    studio.app.world_mut().despawn(sheet);
    studio.app.world_mut().despawn(simulation);
}

fn surfaces_have_normals(studio: &mut Studio, device: &Device) {
    let simulation = studio.add_simulation(device);
    let material = studio.material.clone();
    let surface = studio.spawn((studio.sheet(simulation), Transform::from_xyz(0.0, 30.0, 0.0)));
    studio.expect(&[(-20, 25, WHITE), (20, 5, WHITE), (0, -15, BLACK)]);

    studio.app.world_mut().resource_mut::<Assets<StandardMaterial>>().get_mut(&material).unwrap().base_color =
        Color::srgb(0.0, 1.0, 0.0);
    studio.expect(&[(-20, 25, GREEN)]);

    let mut show = |drawing: WeftDrawing, pixels: &[(i32, i32, Pixel)]| {
        studio.app.world_mut().entity_mut(surface).insert(drawing.with_colors("paint"));
        studio.expect(pixels);
    };
    show(WeftDrawing::triangles(simulation, "corner", "half", material.clone()), &[(-20, 25, GREEN), (20, 5, BLACK)]);
    // These normals face away from the light.
    show(WeftDrawing::grid(simulation, "corner", material.clone()).with_normals("away"), &[(-20, 25, BLACK)]);

    // The mesh's own normals would face away too.
    let other_half = Mesh::from(Rectangle::default())
        .with_inserted_attribute(Mesh::ATTRIBUTE_NORMAL, vec![Vec3::X; 4])
        .with_inserted_indices(bevy::mesh::Indices::U16(vec![1, 3, 2]));
    let other_half = studio.app.world_mut().add_asset(other_half);
    let drawing = WeftDrawing::vertices(simulation, "corner", other_half, material).with_colors("paint");
    studio.app.world_mut().entity_mut(surface).insert(drawing);
    studio.expect(&[(-20, 25, BLACK), (20, 5, GREEN)]);
}

fn mistakes_name_their_cause(studio: &mut Studio, gpu: &Device) {
    let simulation = studio.add_simulation(gpu);
    let bystander = studio.spawn(());
    let material = || studio.material.clone();
    let mistakes = [
        (WeftDrawing::grid(simulation, "cornre", material()), "`cornre`"),
        (WeftDrawing::grid(simulation, "half", material()), "`half` holds `IVec3`, but positions are `Vec3` or `Vec2`"),
        (WeftDrawing::grid(simulation, "place", material()), "two axes of 2 or more, not the shape [2]"),
        (studio.dots(simulation).with_sizes("away"), "`away` has 4 elements, for 2 positions"),
        (studio.sheet(simulation).with_sizes("away"), "are for instances"),
        (studio.sheet(bystander), "has no `WeftSimulation`"),
        (WeftDrawing::triangles(simulation, "corner", "torn", material()), "triangle 1 of `torn` has the vertex -1"),
        (WeftDrawing::vertices(simulation, "place", studio.square.clone(), material()), "4 vertices, for 2 positions"),
    ];
    let drawings = mistakes.map(|(drawing, cause)| (studio.spawn(drawing), cause));
    studio.app.update();
    studio.app.update();
    for (entity, cause) in drawings {
        let errors = errors_about(&format!("drawing of entity {entity}"));
        assert!(errors.len() == 1 && errors[0].contains(cause), "{cause}: {errors:?}");
    }
}
