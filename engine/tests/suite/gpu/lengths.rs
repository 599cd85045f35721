//! Lengths that only the GPU knows: the host seldom waits for them, and no result shows it.

use weft::{Device, Simulation};

use super::{baseline_gpu, build, outcome};

/// Each step adds that many drops, which live for one to five steps. None are added from the step `dry` on.
fn fountain(drops: usize, entries: &str) -> String {
    format!(
        "source = '''
        #[kernel] fn aim(id: &mut Array<i32>, life: &mut Array<i32>, round: i32, dry: i32) {{
            id[tid()] = round * id.len() + tid();
            life[tid()] = if round < dry {{ 1 + id[tid()] * 7 % 5 }} else {{ 0 }};
        }}
        #[kernel] fn age(life: &mut Array<i32>, tag: &mut Array<u8>) {{
            life[tid()] -= 1;
            tag[tid()] += life.len() as u8;
        }}
        #[kernel] fn peek(life: &mut Array<i32>, id: &Array<i32>, round: i32) {{
            if round == 12 {{ life[tid()] = id[tid() + 1]; }}
        }}'''
        steps = 20
        params = {{ dry = 1000, total = {{ type = 'f32', value = 0.0 }}, oldest = {{ type = 'i32', value = 0 }} }}
        step = [
            {{ kernel = 'aim', on = 'nozzle', args = {{ round = 'step' }} }},
            {{ append = 'nozzle', to = 'drops' }},
            {{ kernel = 'age', on = 'drops' }},
            {{ keep = 'life > 0', on = 'drops' }},
            {entries}
        ]
        finish = [{{ print = '[total, oldest as f32]' }}, {{ print = 'drops.id' }}, {{ print = 'tag' }}, {{ print = 'log' }}]
        [entities]
        book.log = {{ type = 'i32', shape = [0] }}
        nozzle = {{ id = {{ type = 'i32', shape = [{drops}] }}, life = {{ type = 'i32', like = 'id' }} }}
        [entities.drops]
        id = {{ type = 'i32', shape = [0] }}
        life = {{ type = 'i32', like = 'id' }}
        tag = {{ type = 'u8', like = 'id', fill = 9 }}"
    )
}

fn total(simulation: &mut Simulation) -> f32 {
    simulation.eval("total").unwrap().as_slice::<f32>().unwrap()[0]
}

#[test]
fn a_particle_scene_waits_for_few_of_its_lengths() {
    const DROPS: i32 = 2100;
    const STEPS: i32 = 30;
    let Some(device) = baseline_gpu() else { return };
    let mut drops: Vec<(i32, i32, u8)> = Vec::new();
    let mut expected = 0.0;
    for round in 0..STEPS {
        drops.extend((round * DROPS..(round + 1) * DROPS).map(|id| (id, 1 + id * 7 % 5, 9)));
        let len = drops.len() as u8;
        drops.iter_mut().for_each(|(_, life, tag)| (*life, *tag) = (*life - 1, tag.wrapping_add(len)));
        drops.retain(|&(_, life, _)| life > 0);
        expected += drops.iter().map(|&(id, ..)| f64::from(id as f32 * 0.1)).sum::<f64>();
    }

    let reductions =
        "{ set = 'total', to = 'total + sum(drops.id as f32 * 0.1)' }, { set = 'oldest', to = 'min(drops.id)' }";
    let scene = fountain(DROPS as usize, reductions);
    let mut simulation = build(&device, &scene);
    simulation.step(STEPS as u64).unwrap();
    let lengths = simulation.traffic().bytes_to_host / 4;
    assert!(lengths <= 8, "{lengths} lengths came back in {STEPS} steps");
    assert!(simulation.read::<i32>("drops.id").unwrap().iter().eq(drops.iter().map(|(id, ..)| id)));
    assert!(simulation.read::<u8>("tag").unwrap().iter().eq(drops.iter().map(|(.., tag)| tag)));
    assert_eq!(simulation.eval("oldest").unwrap().to_string(), drops[0].0.to_string());
    assert!((f64::from(total(&mut simulation)) / expected - 1.0).abs() < 1e-6);

    // A run of one step waits for its length, and rounds its sums in the same way.
    let mut waiting = build(&device, &scene);
    (0..STEPS).for_each(|_| _ = waiting.step(1).unwrap());
    assert_eq!(waiting.traffic().bytes_to_host / 4, STEPS as u64);
    assert_eq!(total(&mut waiting).to_bits(), total(&mut simulation).to_bits());
}

#[test]
fn whatever_follows_a_filter_sees_the_true_length() {
    let Some(device) = crate::support::gpu() else { return };
    let cases = [
        "{ set = 'total', to = 'total + drops.id.len() as f32' }, { print = 'drops.id', every = 7 }",
        "{ set = 'log', to = 'concat(filter(log, log % 3 != 0), [oldest])', resize = true }, { set = 'oldest', to = 'drops.id[0]' }",
        "{ set = 'log', to = 'concat([7, 8], filter(drops.id, drops.life > 1))', resize = true }, { set = 'oldest', to = 'oldest + log[3]' }",
        "{ reorder = 'argsort(life)', on = 'drops', every = 3 }",
        "{ set = 'oldest', to = 'oldest + 1', if = 'drops.id[0] % 2 == 0' }",
    ];
    for entries in cases {
        let scene = fountain(7, entries);
        let [found, expected] = [&device, &Device::portable()].map(|device| outcome(device, &scene));
        assert!(
            found.1.is_none() && expected.1.is_none(),
            "{entries}\n{:?}",
            found.1.or(expected.1).map(|it| it.to_string())
        );
        assert_eq!(found.0, expected.0, "{entries}");
    }
}

#[test]
fn faults_go_by_the_true_length() {
    let Some(device) = baseline_gpu() else { return };
    let cases = [
        ("{ kernel = 'peek', on = 'drops', args = { round = 'step' } }", "out of bounds"),
        ("{ set = 'dry', to = '10' }, { set = 'oldest', to = 'min(drops.id)' }", "there is nothing to compare"),
        (
            "{ set = 'log', to = 'drops.id', resize = true, every = 100 }, { set = 'log', to = 'log + drops.id', if = 'step > 9' }",
            "differ",
        ),
    ];
    for (entries, words) in cases {
        let scene = fountain(7, entries);
        let [found, expected] = [&device, &Device::portable()].map(|device| outcome(device, &scene).1.unwrap());
        assert!(found.headline().contains(words), "{found}");
        assert_eq!(found.headline(), expected.headline());
    }
}
