//! weft inside another program.

use weft::bevy_ecs::system::RunSystemOnce;
use weft::bevy_ecs::{self, prelude::*};
use weft::glam::Vec3;
use weft::{Array, Device, Element, ErrorKind, Kernels, Op, Simulation, Stage};

use crate::allocations;
use crate::support::devices;

const KERNELS: &str = r#"
    struct Grain { is_wet: bool, mass: f64 }

    #[kernel]
    fn drift(position: &mut Array<Vec3>, velocity: &Array<Vec3>, dt: f32) { position[tid()] += velocity[tid()] * dt; }

    #[kernel]
    fn total(position: &Array<Vec3>, sum: &mut Array<Vec3>) { sum[0] += position[tid()]; }

    #[kernel]
    fn fill<T>(a: &mut Array<T>, value: T) { a[tid()] = value; }

    #[kernel]
    fn number(a: &mut Array2<i32>) { let (i, j) = tid2(); a[[i, j]] = 10 * i + j; }

    #[kernel]
    fn soak(dry: &Array<Grain>, wet: &mut Array<Grain>) { wet[tid()] = Grain { is_wet: true, mass: dry[tid()].mass * 2.0 }; }

    #[kernel]
    fn follow(position: &mut Array<Vec3>) { position[tid()] = position[0]; }

    #[kernel]
    fn line_up(position: &mut Array<Vec3>) { position[tid()].x = tid() as f32; }

    #[kernel]
    fn share(position: &mut Array<Vec3>) { position[tid()] /= position.len() as f32; }
"#;

#[derive(Element, Clone, Copy, Debug, PartialEq)]
#[repr(C)]
struct Grain {
    is_wet: bool,
    mass: f64,
}

#[derive(Component, Element, Clone, Copy)]
#[repr(C)]
struct Position(Vec3);

#[derive(Component, Element, Clone, Copy)]
#[repr(C)]
struct Velocity(Vec3);

#[derive(Component)]
struct Tagged;

fn kernels() -> Kernels {
    Kernels::parse("kernels.rs", KERNELS).unwrap()
}

fn rain(device: &Device, count: usize) -> Simulation {
    let mut simulation = Simulation::new(device, &kernels());
    simulation.insert("rain", "position", Array::<Vec3>::zeros([count]).unwrap()).unwrap();
    simulation.insert("rain", "velocity", Array::filled([count], Vec3::X).unwrap()).unwrap();
    simulation.set("dt", 0.5).unwrap();
    simulation.add(Stage::Step, Op::kernel("drift"));
    simulation
}

#[test]
fn a_kernel_runs_on_plain_memory() {
    let kernels = kernels();
    for device in devices() {
        let mut fill = kernels.kernel("fill", &device).unwrap();
        // The slice is aligned to nothing, and its neighbours must stay as they are.
        let mut bytes = vec![1_u8; 203];
        fill.launch((&mut bytes[1..202], 7)).unwrap();
        assert_eq!(bytes, [&[1][..], &[7; 201], &[1]].concat());
        let mut wide = vec![0.0; 4];
        fill.launch_over([3], (&mut wide, 0.1)).unwrap();
        assert_eq!(wide, [0.1, 0.1, 0.1, 0.0]);

        let mut table = Array::<i32>::zeros([2, 3]).unwrap();
        kernels.kernel("number", &device).unwrap().launch(&mut table).unwrap();
        assert_eq!(table.as_slice(), [0, 1, 2, 10, 11, 12]);

        let dry = vec![Grain { is_wet: false, mass: 1.5 }; 2];
        let mut wet = dry.clone();
        kernels.kernel("soak", &device).unwrap().launch((&dry, &mut wet)).unwrap();
        assert_eq!(wet, [Grain { is_wet: true, mass: 3.0 }; 2]);
    }
}

#[test]
fn wrong_arguments_are_refused() {
    let mut fill = kernels().kernel("fill", &Device::portable()).unwrap();
    let mut bytes = vec![0_u8; 2];
    let errors = [
        (fill.launch((&mut bytes, 300)), ErrorKind::Invalid, "300 does not fit `u8`"),
        (fill.launch((&bytes, 1)), ErrorKind::Invalid, "`&mut`"),
        (fill.launch(&mut bytes), ErrorKind::Invalid, "`value` (a value)"),
        (fill.launch_over([1, 1], (&mut bytes, 1)), ErrorKind::Invalid, "tid2()"),
        (fill.launch_over([3], (&mut bytes, 1)), ErrorKind::Fault, "out of bounds"),
        (fill.launch((&mut vec![String::new()], 1)), ErrorKind::StringUse, "String"),
    ];
    for (result, kind, words) in errors {
        let error = result.expect_err(words);
        assert!(error.kind() == kind && error.to_string().contains(words), "{error}");
    }
}

#[test]
fn host_slices_are_not_copies() {
    let (mut simulation, position) = (rain(&Device::cpu(), 4), Array::<Vec3>::zeros([4]).unwrap());
    let address = position.as_slice().as_ptr();
    simulation.insert("rain", "position", position).unwrap();
    simulation.write::<Vec3>("position").unwrap()[3] = Vec3::Y;
    simulation.step(2).unwrap();
    let position = simulation.read::<Vec3>("rain.position").unwrap();
    assert_eq!((position.as_ptr(), position[3]), (address, Vec3::new(1.0, 1.0, 0.0)));
    assert_eq!(simulation.read::<f32>("position").unwrap_err().kind(), ErrorKind::Invalid);
}

#[test]
fn strings_keep_their_text_and_their_type() {
    let text = ["", "水", "say \"hi\"\n"].map(String::from);
    for device in devices() {
        let mut simulation = rain(&device, 1);
        simulation.insert("notes", "a", Array::from_slice(&text).unwrap()).unwrap();
        simulation.insert("notes", "b", Array::<String>::zeros([3]).unwrap()).unwrap();
        simulation.add(Stage::Step, Op::set("b", "gather(a, [2, 1, 0])"));
        simulation.add(Stage::Step, Op::swap("a", "b"));
        simulation.step(2).unwrap();
        assert_eq!(simulation.read::<String>("a").unwrap(), text);
        let misuses =
            [Op::kernel("fill").arg("value", 0), Op::set("a", 1), Op::set("velocity", "a"), Op::set("dt", "a[0]")];
        for op in misuses {
            assert_eq!(simulation.run(op).unwrap_err().kind(), ErrorKind::StringUse);
        }
        assert_eq!(simulation.read::<f32>("a").unwrap_err().kind(), ErrorKind::StringUse);
    }
}

#[test]
fn a_simulation_steps_as_a_system_of_an_application() {
    let mut world = World::new();
    world.insert_resource(rain(&Device::cpu(), 2));
    let marker = world.spawn(Position(Vec3::ZERO)).id();
    let step = |mut rain: ResMut<Simulation>| assert_eq!(rain.step(1).unwrap(), 1);
    let follow =
        |rain: Res<Simulation>, mut marker: Single<&mut Position>| marker.0 = rain.read("position").unwrap()[1];
    let mut frame = Schedule::default();
    frame.add_systems((step, follow).chain());
    (0..3).for_each(|_| frame.run(&mut world));
    assert_eq!(world.get::<Position>(marker).unwrap().0, Vec3::X * 1.5);
}

#[test]
fn a_kernel_runs_over_components_across_archetypes() {
    for device in devices() {
        let mut world = World::new();
        let spawn = |index: usize| {
            let mut entity = world.spawn((Position(Vec3::Y), Velocity(Vec3::X * index as f32)));
            if index.is_multiple_of(3) { entity.insert(Tagged).id() } else { entity.id() }
        };
        let moving: Vec<Entity> = (0..1000).map(spawn).collect();
        let still = world.spawn(Position(Vec3::Z)).id();
        world.clear_trackers();

        let [mut drift, mut total] = ["drift", "total"].map(|name| kernels().kernel(name, &device).unwrap());
        let drift = move |mut query: Query<(&mut Position, &Velocity)>| drift.launch_each(&mut query, 2.0).unwrap();
        world.run_system_once(drift).unwrap();
        for (index, &entity) in moving.iter().enumerate() {
            assert_eq!(world.get::<Position>(entity).unwrap().0, Vec3::new(2.0 * index as f32, 1.0, 0.0));
        }
        assert_eq!(world.get::<Position>(still).unwrap().0, Vec3::Z);
        assert_eq!(world.query_filtered::<(), Changed<Position>>().iter(&world).count(), 1000);

        let total = move |mut query: Query<&Position>| {
            let mut sum = vec![Vec3::ZERO];
            total.launch_each(&mut query, &mut sum).unwrap();
            sum[0]
        };
        assert_eq!(world.run_system_once(total).unwrap(), Vec3::new(999_000.0, 1000.0, 1.0));
    }
}

#[test]
fn a_kernel_that_would_miss_other_archetypes_is_refused() {
    let mut world = World::new();
    world.spawn(Position(Vec3::ONE));
    for (name, words) in [("follow", "other than `tid()`"), ("line_up", "uses `tid()`"), ("share", "length")] {
        let mut kernel = kernels().kernel(name, &Device::portable()).unwrap();
        let launch = move |mut query: Query<&mut Position>| kernel.launch_each(&mut query, ()).unwrap_err().to_string();
        let message: String = world.run_system_once(launch).unwrap();
        assert!(message.contains(words), "{message}");
    }
}

#[test]
fn a_steady_step_allocates_nothing() {
    // With one thread, all the work is done on this one. The larger size makes several systems.
    for (device, count) in
        [Device::cpu(), Device::portable()].into_iter().flat_map(|d| [(d.clone(), 300), (d, 100_000)])
    {
        let mut simulation = rain(&device.with_threads(1).unwrap(), count);
        simulation.set("time", 0.0).unwrap();
        let body = [Op::kernel("drift").arg("dt", "dt / (pass + 1)"), Op::swap("position", "velocity")];
        simulation.add(Stage::Step, Op::repeat(2, body).until("time < 0.0").may_run_out());
        simulation.add(Stage::Step, Op::set("dt", "0.1 / max(velocity.length())").every(2));
        simulation.add(Stage::Step, Op::set("velocity", "velocity - mean(position) * dt"));
        simulation.add(Stage::Step, Op::set("time", "time + dt"));
        simulation.stop_when("time > 1e9");
        simulation.step(2).unwrap();
        assert_eq!(allocations::during(|| assert_eq!(simulation.step(4).unwrap(), 4)), 0, "{count} elements");
    }
}
