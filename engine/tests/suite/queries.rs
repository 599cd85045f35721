//! `Kernel::launch_each` over many tables.

use std::sync::mpsc::channel;

use weft::bevy_ecs::query::QueryState;
use weft::bevy_ecs::{self, prelude::*};
use weft::{Device, Element, ErrorKind, Kernel, Kernels};

use crate::{allocations, support};

const KERNELS: &str = r#"
    struct Cargo { is_full: bool, mass: f64 }

    #[kernel]
    fn advance(place: &mut Array<i32>, speed: &mut Array<i32>, by: i32) { place[tid()] += speed[tid()] * by; }

    #[kernel]
    fn drift(place: &mut Array<i32>, speed: &Array<i32>, by: i32) { place[tid()] += speed[tid()] * by; }

    #[kernel]
    fn tally(place: &mut Array<i32>, bins: &mut Array<i32>) { bins[place[tid()] % 3] += 1; place[tid()] += 1; }

    #[kernel]
    fn report(place: &Array<i32>, bad: i32) { println!("{}", place[tid()]); assert!(place[tid()] < bad, "at {}", place[tid()]); }

    #[kernel]
    fn load(cargo: &mut Array<Cargo>, place: &Array<i32>) { cargo[tid()] = Cargo { is_full: true, mass: place[tid()] as f64 }; }

    #[kernel]
    fn weigh(place: &mut Array<i32>, cargo: &Array<Cargo>) { place[tid()] = cargo[tid()].mass as i32 * cargo[tid()].is_full as i32; }

    #[kernel]
    fn sift(place: &mut Array<i32>, speed: &mut Array<i32>, count: &mut Array<i32>, every: i32) {
        let i = tid();
        if place[i] % every == 0 { place[i] = place[i]; count[0] += 1; }
        for _ in 0..place[i] % 2 { speed[i] += 1; }
    }

    #[kernel]
    fn flag(place: &mut Array<i32>, is_tagged: bool) { place[tid()] = is_tagged as i32; }
"#;

#[derive(Component, Element, Clone, Copy)]
#[repr(C)]
struct Place(i32);

#[derive(Component, Element, Clone, Copy)]
#[repr(C)]
struct Speed(i32);

#[derive(Component, Element, Clone, Copy, Debug, PartialEq)]
#[repr(C)]
struct Cargo {
    is_full: bool,
    mass: f64,
}

#[derive(Component)]
struct Bit<const N: usize>;

fn kernel(name: &str, device: &Device) -> Kernel {
    Kernels::parse("queries.rs", KERNELS).unwrap().kernel(name, device).unwrap()
}

/// Tables of those lengths, of which there are at most 32. An entity's place and speed are its position in the list.
fn world_of(lengths: impl IntoIterator<Item = usize>) -> (World, Vec<Entity>) {
    let mut world = World::new();
    let mut entities = Vec::new();
    let tags: [fn(&mut EntityWorldMut); 5] = [
        |entity| _ = entity.insert(Bit::<0>),
        |entity| _ = entity.insert(Bit::<1>),
        |entity| _ = entity.insert(Bit::<2>),
        |entity| _ = entity.insert(Bit::<3>),
        |entity| _ = entity.insert(Bit::<4>),
    ];
    for (table, length) in lengths.into_iter().enumerate() {
        for _ in 0..length {
            let index = entities.len() as i32;
            let mut entity = world.spawn((Place(index), Speed(index), Cargo { is_full: false, mass: 0.0 }));
            (0..5).filter(|bit| table >> bit & 1 == 1).for_each(|bit| tags[bit](&mut entity));
            entities.push(entity.id());
        }
    }
    world.clear_trackers();
    (world, entities)
}

fn changed<T: Component>(world: &mut World) -> usize {
    world.query_filtered::<(), Changed<T>>().iter(world).count()
}

#[test]
fn chunks_that_cross_tables_run_and_mark_each_entity_once() {
    let lengths = [1, 9000, 3, 64, 5001, 17, 2, 700];
    let count: usize = lengths.iter().sum();
    for device in [Device::cpu(), Device::portable()] {
        let device = device.with_threads(3).unwrap();
        let (mut world, entities) = world_of(lengths);
        let mut moving = world.query::<(&mut Place, &mut Speed)>();
        kernel("advance", &device).launch_each(&mut moving.query_mut(&mut world), 2).unwrap();
        assert_eq!([changed::<Place>(&mut world), changed::<Speed>(&mut world)], [count, 0]);

        let mut tally = kernel("tally", &device);
        let mut bins = vec![0; 3];
        let mut places = world.query::<&mut Place>();
        (0..2).for_each(|_| tally.launch_each(&mut places.query_mut(&mut world), &mut bins).unwrap());
        assert_eq!(bins, [count as i32, count as i32, 0]);
        assert!((0..).zip(entities).all(|(index, entity)| world.get::<Place>(entity).unwrap().0 == 3 * index + 2));
    }
}

#[test]
fn a_launch_allocates_nothing_for_each_table_and_plans_nothing_for_new_lengths() {
    let mut drift = kernel("drift", &Device::cpu().with_threads(1).unwrap());
    let mut allocations = |tables: usize| {
        let (mut world, _) = world_of(1..=tables);
        let mut state: QueryState<(&mut Place, &Speed)> = world.query();
        let mut query = state.query_mut(&mut world);
        allocations::during(|| drift.launch_each(&mut query, 1).unwrap())
    };
    let [first, few, many] = [1, 9, 32].map(&mut allocations);
    assert!(few == many && many < first, "{first}, {few} and {many}");
}

#[test]
fn components_with_padding_are_not_copied() {
    let mut weigh = kernel("weigh", &Device::cpu().with_threads(1).unwrap());
    let mut allocations = |tables: usize| {
        let (mut world, entities) = world_of(1..=tables);
        for &entity in &entities {
            world.entity_mut(entity).insert(Cargo { is_full: true, mass: 7.0 });
        }
        let mut state: QueryState<(&mut Place, &Cargo)> = world.query();
        let mut query = state.query_mut(&mut world);
        let count = allocations::during(|| weigh.launch_each(&mut query, ()).unwrap());
        assert!(entities.iter().all(|&entity| world.get::<Place>(entity).unwrap().0 == 7));
        count
    };
    let [_, few, many] = [1, 9, 32].map(&mut allocations);
    assert_eq!(few, many);
}

/// A launch prints at most that many lines, and then says how many it has cut.
#[test]
fn all_tables_are_one_launch() {
    let (mut world, _) = world_of([100; 12]);
    let mut report = kernel("report", &Device::portable().with_threads(2).unwrap());
    let (sender, printed) = channel();
    report.on_print(move |text| sender.send(text.to_owned()).unwrap());
    let mut places = world.query::<&Place>();
    let order: Vec<i32> = places.iter(&world).map(|place| place.0).collect();

    report.launch_each(&mut places.query(&world), i32::MAX).unwrap();
    let printed: String = printed.try_iter().collect();
    let lines: Vec<&str> = printed.lines().collect();
    let (last, kept) = lines.split_last().unwrap();
    assert!(last.contains(&format!("printed {} lines more", order.len() - kept.len())), "{last}");
    assert!(kept.iter().zip(&order).all(|(line, place)| *line == place.to_string()));

    report.on_print(|_| ());
    let error = report.launch_each(&mut places.query(&world), 250).unwrap_err();
    let position = order.iter().position(|&place| place >= 250).unwrap();
    assert_eq!(error.kind(), ErrorKind::Fault);
    assert!(error.to_string().contains(&format!("at {}", order[position])), "{error}");
    assert!(error.to_string().contains(&format!("thread {position}")), "{error}");
}

#[test]
fn padded_components_and_values_of_a_table_reach_the_kernel() {
    for device in [Device::portable(), Device::sanitizer()] {
        let (mut world, entities) = world_of([3, 2, 4]);
        let mut loading = world.query::<(&mut Cargo, &mut Place)>();
        kernel("load", &device).launch_each(&mut loading.query_mut(&mut world), ()).unwrap();
        for (index, &entity) in entities.iter().enumerate() {
            assert_eq!(world.get::<Cargo>(entity), Some(&Cargo { is_full: true, mass: index as f64 }));
        }
        assert_eq!([changed::<Cargo>(&mut world), changed::<Place>(&mut world)], [9, 0]);

        let mut tagged = world.query::<(&mut Place, Has<Bit<0>>)>();
        kernel("flag", &device).launch_each(&mut tagged.query_mut(&mut world), ()).unwrap();
        let flags: Vec<i32> = entities.iter().map(|&entity| world.get::<Place>(entity).unwrap().0).collect();
        assert_eq!(flags, [0, 0, 0, 1, 1, 0, 0, 0, 0]);
        assert_eq!(changed::<Place>(&mut world), 9);
    }
}

#[test]
fn only_the_entities_whose_thread_writes_a_component_are_marked() {
    fn marked<T: Component>(world: &mut World) -> Vec<i32> {
        let mut places: Vec<i32> = world.query_filtered::<&Place, Changed<T>>().iter(world).map(|it| it.0).collect();
        places.sort();
        places
    }
    let threaded = [Device::cpu(), Device::portable()].map(|device| device.with_threads(3).unwrap());
    for device in threaded.into_iter().chain([Device::sanitizer()]).chain(support::gpu()) {
        let (mut world, _) = world_of([1, 2500, 3, 496]);
        let mut sift = kernel("sift", &device);
        let mut count = vec![0];
        let mut query = world.query::<(&mut Place, &mut Speed)>();
        sift.launch_each(&mut query.query_mut(&mut world), (&mut count, 3)).unwrap();
        assert_eq!(marked::<Place>(&mut world), Vec::from_iter((0..3000).step_by(3)));
        assert_eq!(marked::<Speed>(&mut world), Vec::from_iter((1..3000).step_by(2)));

        // The same argument types, with no query and so no ticks.
        sift.launch((&mut vec![3, 4], &mut vec![0, 0], &mut count, 3)).unwrap();
        assert_eq!(count, [1001]);
    }
}

#[test]
fn chosen_tables_run_and_may_be_empty() {
    let (mut world, _) = world_of([3, 2, 4]);
    let mut moving = world.query::<(&mut Place, &Speed)>();
    let mut moving = moving.query_mut(&mut world);
    let tables = moving.contiguous_iter_mut().unwrap().map(|(place, speed)| {
        let rows = if speed.len() == 2 { 0 } else { 2 };
        (place.slice(0..rows as u32), &speed[..rows])
    });
    kernel("drift", &Device::portable()).launch_tables(tables, 10).unwrap();
    let mut places: Vec<i32> = world.query::<&Place>().iter(&world).map(|place| place.0).collect();
    places.sort();
    assert_eq!(places, [0, 2, 3, 4, 7, 8, 11, 55, 66]);
    assert_eq!(changed::<Place>(&mut world), 4);
}

#[test]
fn a_refused_launch_marks_nothing() {
    let (mut world, _) = world_of([3, 2]);
    let mut advance = kernel("advance", &Device::portable());
    let mut reading = world.query::<(&mut Place, &Speed)>();
    let error = advance.launch_each(&mut reading.query_mut(&mut world), 1).unwrap_err();
    assert!(error.to_string().contains("not lent with `&mut`"), "{error}");
    let mut writing = world.query::<(&mut Place, &mut Speed)>();
    assert!(advance.launch_each(&mut writing.query_mut(&mut world), 0.5).is_err());
    assert_eq!(changed::<Place>(&mut world), 0);
}
