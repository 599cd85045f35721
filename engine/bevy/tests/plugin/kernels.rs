//! Kernels as systems.

use bevy::ecs::entity_disabling::Disabled;
use bevy::ecs::query::QueryFilter;
use bevy::ecs::schedule::ScheduleConfigs;
use bevy::ecs::system::{RunSystemOnce, ScheduleSystem};
use bevy::prelude::*;
use bevy_weft::{KernelLauncher, KernelSystem, WeftDevice, WeftKernels};
use weft::{Argument, Device, Element, Kernels, kernels};

use crate::support::{TestApp, error_lines, errors_about};

#[derive(Component, Element, Clone, Copy, Debug, PartialEq)]
#[repr(C)]
struct Speed(f32);

#[derive(Component, Element, Clone, Copy)]
#[component(storage = "SparseSet")]
#[repr(C)]
struct SparseSpeed(f32);

#[derive(Component)]
struct Tag;

#[derive(Component)]
#[component(storage = "SparseSet")]
struct SparseTag;

fn inline_kernels() -> Kernels {
    kernels! {
        extern struct weft::Transform;

        #[kernel]
        fn rise(transform: &mut Array<Transform>, speed: &Array<f32>, dt: f32) {
            if speed[tid()] > 0.0 { transform[tid()].translation.y += speed[tid()] * dt; }
        }

        #[kernel]
        fn turn(transform: &mut Array<Transform>) {
            let old = transform[tid()];
            transform[tid()] = Transform {
                translation: old.rotation * old.scale,
                rotation: old.rotation.conjugate(),
                scale: old.translation,
            };
        }

        #[kernel]
        fn measure(transform: &Array<Transform>, speed: &mut Array<f32>) {
            speed[tid()] = transform[tid()].scale.z + transform[tid()].rotation.w;
        }
    }
}

#[test]
fn a_kernel_reads_and_writes_each_field_of_a_transform() {
    for device in [Device::cpu(), Device::portable()] {
        let mut app = TestApp::new(&[]);
        let kernels = inline_kernels();
        let turn = KernelSystem::<&mut Transform>::new(kernels.clone(), "turn").build();
        let measure = KernelSystem::<(&Transform, &mut Speed)>::new(kernels, "measure").build();
        app.insert_resource(WeftDevice(device)).add_systems(Update, (turn, measure).chain());
        let start = |index: usize| Transform {
            translation: Vec3::new(1.0, 2.0, index as f32),
            rotation: Quat::from_axis_angle(Vec3::new(0.6, 0.0, 0.8), index as f32),
            scale: Vec3::new(3.0, 4.0, 5.0),
        };
        let entities: Vec<Entity> =
            (0..37).map(|index| app.world_mut().spawn((start(index), Speed(0.0))).id()).collect();
        app.update();
        for (index, entity) in entities.into_iter().enumerate() {
            let old = start(index);
            let new = app.world().get::<Transform>(entity).unwrap();
            assert!(new.translation.abs_diff_eq(old.rotation * old.scale, 1e-4), "{new:?}");
            assert_eq!((new.rotation, new.scale), (old.rotation.conjugate(), old.translation));
            assert_eq!(app.world().get::<Speed>(entity), Some(&Speed(index as f32 + old.rotation.w)));
        }
    }
}

/// For each frame, the entities that a later system saw as changed, and then every entity's global height.
type History = (Vec<Vec<Entity>>, Vec<f32>);

/// Entities of many archetypes, some with a child, of which a few get another speed between the frames.
fn history(rise: ScheduleConfigs<ScheduleSystem>, device: Device) -> History {
    #[derive(Resource, Default)]
    struct Seen(Vec<Vec<Entity>>);
    fn watch(changed: Query<Entity, Changed<Transform>>, mut seen: ResMut<Seen>) {
        seen.0.push(changed.iter().collect());
    }

    let mut app = TestApp::new(&[]);
    app.insert_resource(WeftDevice(device)).init_resource::<Seen>().add_systems(Update, (rise, watch).chain());
    let mut entities = Vec::new();
    for index in 0..120 {
        let speed = (index % 4) as f32;
        let mut entity = app.world_mut().spawn((Transform::IDENTITY, Speed(speed), SparseSpeed(speed)));
        if index % 3 == 0 {
            entity.insert(Tag);
        }
        if index % 5 < 2 {
            entity.insert(SparseTag);
        }
        if index == 9 {
            entity.insert(Disabled);
        }
        let parent = entity.id();
        entities.push(parent);
        if index % 7 == 0 {
            entities.push(app.world_mut().spawn((Transform::IDENTITY, ChildOf(parent))).id());
        }
    }
    for frame in 0..4 {
        app.update();
        for &entity in entities.iter().skip(frame).step_by(6) {
            app.world_mut().get_mut::<Speed>(entity).into_iter().for_each(|mut speed| speed.0 = 2.0 - speed.0);
        }
    }
    let heights = entities.iter().map(|&entity| app.world().get::<GlobalTransform>(entity).unwrap().translation().y);
    let heights = heights.collect();
    (app.world_mut().remove_resource::<Seen>().unwrap().0, heights)
}

fn compare_with_iter_mut<S: Component + Element, F: QueryFilter + 'static>(kernels: &Kernels, read: fn(&S) -> f32) {
    let in_rust = move |mut query: Query<(&mut Transform, &S), F>| {
        for (mut transform, speed) in &mut query {
            if read(speed) > 0.0 {
                transform.translation.y += read(speed) * 0.5;
            }
        }
    };
    let expected = history(in_rust.into_configs(), Device::portable());
    assert!(expected.1.iter().any(|&height| height > 0.0) && expected.1.contains(&0.0));
    for device in [Device::cpu(), Device::portable()] {
        let rise = KernelSystem::<(&mut Transform, &S), F>::new(kernels.clone(), "rise").build_with(|| 0.5_f32);
        assert_eq!(history(rise, device), expected, "with {}", std::any::type_name::<F>());
    }
}

#[test]
fn filters_changes_and_propagation_are_those_of_iter_mut() {
    let kernels = inline_kernels();
    let speed = |speed: &Speed| speed.0;
    compare_with_iter_mut::<Speed, ()>(&kernels, speed);
    compare_with_iter_mut::<Speed, Without<Tag>>(&kernels, speed);
    compare_with_iter_mut::<Speed, With<SparseTag>>(&kernels, speed);
    compare_with_iter_mut::<Speed, Changed<Speed>>(&kernels, speed);
    compare_with_iter_mut::<Speed, Or<(Changed<Transform>, With<Tag>)>>(&kernels, speed);
    compare_with_iter_mut::<SparseSpeed, With<Tag>>(&kernels, |speed| speed.0);
}

fn speed(app: &TestApp, entity: Entity) -> f32 {
    app.world().get::<Speed>(entity).unwrap().0
}

fn has_struct(app: &TestApp, kernels: &Handle<WeftKernels>, name: &str) -> bool {
    let asset = app.world().resource::<Assets<WeftKernels>>().get(kernels);
    asset.is_some_and(|asset| asset.get().is_ok_and(|kernels| kernels.element_type(name).is_ok()))
}

#[test]
fn a_kernel_file_reloads_and_its_old_code_outlasts_mistakes() {
    let push = "mod gain;
        #[kernel]
        fn push(speed: &mut Array<f32>, transform: &Array<Transform>, dt: f32) {
            speed[tid()] += transform[tid()].scale.x * dt * gain::GAIN;
        }";
    let mut app = TestApp::new(&[("push.rs", push), ("gain.rs", "pub const GAIN: f32 = 64.0;")]);
    let system = KernelSystem::<(&mut Speed, &Transform)>::new("push.rs", "push");
    app.add_systems(FixedUpdate, system.build_with(|time: Res<Time>| time.delta_secs()));
    let entity = app.world_mut().spawn((Speed(0.0), Transform::IDENTITY)).id();
    let kernels = app.load("push.rs");
    app.update_until(|app| has_struct(app, &kernels, "Transform"));
    app.tick(2);
    assert_eq!(speed(&app, entity), 2.0);

    app.save("gain.rs", "pub const GAIN: f32 = 640.0; pub struct Tenfold(f32);");
    app.update_until(|app| has_struct(app, &kernels, "gain::Tenfold"));
    app.tick(1);
    assert_eq!(speed(&app, entity), 12.0);

    app.save("push.rs", push.replace("* dt", "* unknown"));
    app.update_until(|_| !error_lines("push.rs").is_empty());
    app.tick(2);
    assert_eq!((speed(&app, entity), error_lines("push.rs")), (32.0, vec![4]));

    app.save("push.rs", push.replace("fn push", "fn renamed") + "struct Renamed(f32);");
    app.update_until(|app| has_struct(app, &kernels, "Renamed"));
    app.tick(2);
    assert_eq!((speed(&app, entity), errors_about("`push`").len()), (52.0, 1));

    // Only a launch finds this mistake, so one is lost.
    app.save("push.rs", push.replace("dt: f32", "dt: f32, more: f32") + "struct Longer(f32);");
    app.update_until(|app| has_struct(app, &kernels, "Longer"));
    app.tick(3);
    assert_eq!((speed(&app, entity), errors_about("do not match `push`").len()), (72.0, 1));
}

#[test]
fn entities_that_were_added_while_the_file_loaded_are_not_missed() {
    let launch = "#[kernel] fn launch(speed: &mut Array<f32>) { speed[tid()] += 5.0; }";
    let mut app = TestApp::new(&[("launch.rs", launch)]);
    app.add_systems(Update, KernelSystem::<&mut Speed, Added<Speed>>::new("launch.rs", "launch").build());
    let early = app.world_mut().spawn(Speed(1.0)).id();
    app.update_until(|app| speed(app, early) != 1.0);
    let late = app.world_mut().spawn(Speed(2.0)).id();
    (0..2).for_each(|_| app.update());
    assert_eq!([speed(&app, early), speed(&app, late)], [6.0, 7.0]);
}

#[test]
fn a_launcher_lends_a_grid_and_reports_a_fault_with_its_line() {
    #[derive(Resource)]
    struct Lamps {
        kernels: Handle<WeftKernels>,
        places: Vec<Vec3>,
    }
    fn count(
        mut launcher: KernelLauncher,
        mut lamps: ResMut<Lamps>,
        mut moths: Query<(&Transform, &mut Speed)>,
    ) -> Result {
        let Lamps { kernels, places } = &mut *lamps;
        launcher.launch(&*kernels, "drift", &mut *places)?;
        launcher.launch_each(&*kernels, "count", &mut moths, Argument::hash_grid(&*places, 1.0))?;
        Ok(())
    }
    let text = "#[kernel] fn drift(place: &mut Array<Vec3>) { place[tid()].x += 1.0; }
        #[kernel]
        fn count(transform: &Array<Transform>, seen: &mut Array<f32>, lamps: &HashGrid) {
            for _ in lamps.query(transform[tid()].translation, 1.5) { seen[tid()] += 1.0; }
            assert!(seen[tid()] < 4.0);
        }";
    let mut app = TestApp::new(&[("lamps.rs", text)]);
    let kernels = app.load("lamps.rs");
    app.update_until(|app| has_struct(app, &kernels, "Transform"));
    app.insert_resource(Lamps { kernels, places: vec![Vec3::ZERO, Vec3::X, Vec3::X * 2.0] }).add_systems(Update, count);
    let moths = [0.0, 2.0, 9.0].map(|x| app.world_mut().spawn((Transform::from_xyz(x, 0.0, 0.0), Speed(0.0))).id());
    app.update();
    assert_eq!(moths.map(|moth| speed(&app, moth)), [1.0, 3.0, 0.0]);
    app.update();
    assert_eq!(error_lines("lamps.rs"), [5]);
}

#[test]
fn a_launcher_allocates_no_more_than_its_kernel() {
    let kernels = Kernels::parse("add.rs", "#[kernel] fn add(x: &mut Array<f32>) { x[tid()] += 1.0; }").unwrap();
    let mut direct = kernels.kernel("add", &Device::portable()).unwrap();
    let mut app = TestApp::new(&[]);
    let handle = app.world_mut().resource_mut::<Assets<WeftKernels>>().add(kernels);
    let compare = move |mut launcher: KernelLauncher| {
        let mut x = vec![0.0_f32];
        let mut launch_both = || {
            let by_launcher = crate::allocations::during(|| _ = launcher.launch(&handle, "add", &mut x).unwrap());
            (by_launcher, crate::allocations::during(|| direct.launch(&mut x).unwrap()))
        };
        launch_both();
        let (by_launcher, by_kernel) = launch_both();
        assert_eq!((by_launcher, x[0]), (by_kernel, 4.0));
    };
    app.world_mut().run_system_once(compare).unwrap();
}
