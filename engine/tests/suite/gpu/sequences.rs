//! Sorts, scans, filters and moves of arrays that only the GPU has, against plain Rust.

use weft::half::f16;
use weft::{Array, Device, Element, Kernels, Op, Result, Simulation};

use super::{baseline_gpu, build, gpus, outcome};
use crate::support::{devices, gpu};

const TOUCH: &str = "
    #[kernel] fn touch<T>(a: &mut Array<T>, never: bool) { if never { a[0] = a[1]; } }
    #[kernel] fn touch<T>(a: &mut Array3<T>, never: bool) { if never { a[[0, 0, 0]] = a[[0, 0, 1]]; } }";

/// Arrays that a launch has written, so that the host's copies are out of date.
struct Resident(Simulation);

impl Resident {
    fn new(device: &Device) -> Result<Resident> {
        Ok(Resident(Simulation::new(device, &Kernels::parse("touch.rs", TOUCH)?)))
    }

    fn insert<T: Element>(&mut self, name: &str, array: Array<T>) -> Result<()> {
        self.0.insert(name, name, array)?;
        self.0.run(Op::kernel("touch").arg("a", name).arg("never", false))
    }

    /// Its value, which must be all that comes to the host, apart from that many bytes of lengths.
    #[track_caller]
    fn eval<T: Element>(&mut self, expression: &str, lengths: usize) -> Vec<T> {
        let before = self.0.traffic();
        let values = self.0.eval(expression).unwrap().as_slice::<T>().unwrap().to_vec();
        let traffic = self.0.traffic() - before;
        if self.0.device().name() == "gpu" {
            assert!(traffic.dispatches > 0 || values.is_empty(), "`{expression}` launched nothing");
            assert_eq!(traffic.bytes_to_host as usize, size_of_val(&values[..]) + lengths, "{expression}");
            assert_eq!(traffic.bytes_to_device, 0, "{expression}");
        }
        values
    }
}

/// With many that are equal.
fn scrambled(len: usize) -> impl Iterator<Item = u64> {
    (0..len as u64).map(move |index| (index % (len as u64 / 3 + 2) + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15))
}

fn check_sort<T: Element + Copy, K: Ord>(
    arrays: &mut Resident,
    lens: &[usize],
    make: fn(u64) -> T,
    key: fn(T) -> K,
) -> Result<()> {
    for &len in lens {
        let name = format!("{}_{len}", std::any::type_name::<T>().rsplit(':').next().unwrap());
        let values: Vec<T> = scrambled(len).map(make).collect();
        arrays.insert(&name, Array::from_slice(&values)?)?;
        let mut order: Vec<i32> = (0..len as i32).collect();
        order.sort_by_key(|&position| key(values[position as usize]));
        assert!(arrays.eval::<i32>(&format!("argsort({name})"), 0) == order, "{name}");
        let sorted = arrays.eval::<T>(&format!("sort({name})"), 0);
        assert!(sorted.into_iter().map(key).eq(order.iter().map(|&position| key(values[position as usize]))), "{name}");
    }
    Ok(())
}

/// An integer that rises as `total_cmp` does, given a float's bits with their sign extended.
fn float_rank(bits: i64) -> i64 {
    if bits < 0 { bits ^ i64::MAX } else { bits }
}

#[test]
fn sorts_are_stable_through_each_number_of_passes() -> Result<()> {
    let Some(device) = gpu() else { return Ok(()) };
    let arrays = &mut Resident::new(&device)?;
    check_sort(arrays, &[1, 16, 17, 64, 65, 257, 4100], |bits| bits as i32, |value| value)?;
    check_sort(arrays, &[70], |bits| bits as u32, |value| value)?;
    check_sort(arrays, &[301], |bits| bits >> 63 == 1, |value| value)?;
    check_sort(arrays, &[301], |bits| bits as i8, |value| value)?;
    check_sort(arrays, &[301], |bits| f16::from_bits(bits as u16), |it| float_rank((it.to_bits() as i16).into()))?;
    // Both zeros, both infinities, subnormal numbers, and NaNs of both signs.
    let special = |bits: u64| f32::from_bits(bits as u32 & 0x8040_0001 | [0, 0x7f80_0000][(bits >> 63) as usize]);
    check_sort(arrays, &[301], special, |it| float_rank((it.to_bits() as i32).into()))?;
    if !device.description().contains("no f64") {
        check_sort(
            arrays,
            &[301],
            |bits| f64::from_bits(bits & 0xffc0_0000_8000_0001),
            |it| float_rank(it.to_bits() as i64),
        )?;
        check_sort(arrays, &[301], |bits| bits as i64 >> 30, |value| value)?;
    }
    Ok(())
}

#[test]
fn scans_are_exact_through_each_number_of_levels() -> Result<()> {
    let Some(device) = baseline_gpu() else { return Ok(()) };
    let mut arrays = Resident::new(&device)?;
    for len in [1, 16, 17, 1024, 1025, 65_537] {
        // The totals of blocks overflow, though no running sum does.
        let sum_at = |k: usize| match k % 32 {
            15 => 2_000_000_000,
            31 => -2_000_000_000,
            _ => k as i32 % 7,
        };
        let sums: Vec<i32> = (0..len).map(sum_at).collect();
        let steps: Vec<i32> = (0..len).map(|k| sums[k] - k.checked_sub(1).map_or(0, |k| sums[k])).collect();
        arrays.insert(&format!("n{len}"), Array::from_slice(&steps)?)?;
        assert!(arrays.eval::<i32>(&format!("scan(n{len})"), 0) == sums, "{len}");
    }

    let pairs: Vec<[f32; 2]> = scrambled(1100).map(|bits| [0.1, (bits >> 40) as f32 / 1024.0 - 8000.0]).collect();
    arrays.insert("pairs", Array::from_slice(&pairs)?)?;
    let mut totals = [0.0_f64; 2];
    for (found, pair) in arrays.eval::<[f32; 2]>("scan(pairs)", 0).into_iter().zip(pairs) {
        totals = [0, 1].map(|k| totals[k] + f64::from(pair[k]));
        assert_eq!(found, totals.map(|total| total as f32));
    }

    let mut halves = [f16::ONE; 2100];
    halves[2090] = f16::INFINITY;
    arrays.insert("halves", Array::from_slice(&halves)?)?;
    let sums = (1..=2100).map(|count| if count > 2090 { f16::INFINITY } else { f16::from_f32(count as f32) });
    assert!(arrays.eval::<f16>("scan(halves)", 0).into_iter().eq(sums));
    Ok(())
}

#[test]
fn the_first_overflow_of_a_scan_is_its_fault() {
    for (ty, fill, sum) in [("i32", -7_000_001, "-2149000307"), ("u8", 3, "258")] {
        let scene = format!(
            "entities.all.a = {{ type = '{ty}', shape = [5000] }}
            step = [{{ set = 'a', to = 'a + {fill}' }}, {{ set = 'a', to = 'scan(a)' }}]"
        );
        for device in devices() {
            let error = outcome(&device, &scene).1.unwrap();
            assert_eq!(error.headline(), format!("the running sum {sum} does not fit `{ty}`"));
            assert!(
                error.to_string().contains("scene.toml:2") && error.to_string().contains("a wider type"),
                "{error}"
            );
        }
    }
}

#[test]
fn a_filter_brings_back_only_its_length() -> Result<()> {
    let Some(device) = baseline_gpu() else { return Ok(()) };
    let mut arrays = Resident::new(&device)?;
    for (len, share) in [(1, 4), (32, 4), (33, 2), (40, 0), (2048, 1), (2049, 3), (131_073, 1)] {
        let mask: Vec<bool> = scrambled(len).map(|bits| bits >> 62 < share).collect();
        arrays.insert(&format!("mask{len}"), Array::from_slice(&mask)?)?;
        arrays.insert(&format!("a{len}"), Array::from_fn([len], |index| index[0] as i32)?)?;
        let kept = (0..len as i32).filter(|&position| mask[position as usize]);
        assert!(arrays.eval::<i32>(&format!("filter(a{len}, mask{len})"), 4).into_iter().eq(kept), "{len}");
    }
    Ok(())
}

fn check_moves<T: Element + Copy + PartialEq>(device: &Device, make: fn(usize) -> T) -> Result<()> {
    let mut arrays = Resident::new(device)?;
    let at = |i: usize, j: usize, k: usize| make((i * 5 + j) * 7 + k);
    arrays.insert("a", Array::from_fn([3, 5, 7], |index| at(index[0], index[1], index[2]))?)?;
    arrays.insert("b", Array::from_fn([9], |index| make(200 + index[0]))?)?;
    let block = || (1..3).flat_map(|i| (1..4).flat_map(move |j| (2..5).map(move |k| at(i, j, k))));
    let patched = (0..105).map(|n| match (n / 35, n / 7 % 5, n % 7) {
        (i @ ..2, j @ 2.., k @ 4..) => at(i + 1, j - 1, k - 2),
        _ => make(n),
    });
    let cases: [(&str, Vec<T>); 6] = [
        ("slice(a, [1, 1, 2], [3, 4, 5])", block().collect()),
        ("slice(b, [3], [8])", (203..208).map(make).collect()),
        ("slice(a, [1, 1, 2], [3, 1, 5])", Vec::new()),
        ("update_slice(a, slice(a, [1, 1, 2], [3, 4, 5]), [0, 2, 4])", patched.collect()),
        ("concat(b, slice(b, [1], [3]))", (200..209).chain(201..203).map(make).collect()),
        ("reshape(slice(b, [step], [step + 6]), [step + 2, 3])", (200..206).map(make).collect()),
    ];
    for (expression, expected) in cases {
        assert!(arrays.eval::<T>(expression, 0) == expected, "{expression} on {}", device.name());
    }
    Ok(())
}

#[test]
fn blocks_of_words_and_of_bytes_move() -> Result<()> {
    for device in [Device::portable()].into_iter().chain(baseline_gpu()) {
        check_moves(&device, |n| [n as f32, -1.0, 0.5 * n as f32])?;
        check_moves(&device, |n| [n as u8, 7, !n as u8])?;
    }
    Ok(())
}

const FOUNTAIN: &str = "
source = '''
#[kernel] fn aim(id: &mut Array<i32>, life: &mut Array<i32>, round: i32) {
    id[tid()] = round * id.len() + tid();
    life[tid()] = 1 + id[tid()] * 7 % 5;
}
#[kernel] fn age(life: &mut Array<i32>, tag: &mut Array<u8>, id: &Array<i32>) {
    life[tid()] -= 1;
    tag[tid()] += id[tid()] as u8;
}'''
step = [
    { kernel = 'age', on = 'drops' },
    { keep = 'life > 0', on = 'drops' },
    { kernel = 'aim', on = 'nozzle', args = { round = 'step' } },
    { append = 'nozzle', to = 'drops' },
    { reorder = 'argsort(life)', on = 'drops' },
]
[entities]
nozzle = { id = { type = 'i32', shape = [103] }, life = { type = 'i32', like = 'id' } }
drops = { id = { type = 'i32', shape = [0] }, life = { type = 'i32', like = 'id' }, tag = { type = 'u8', like = 'id', fill = 9 } }";

#[test]
fn particles_come_and_go_on_the_device() {
    let mut drops: Vec<(i32, i32, u8)> = Vec::new();
    for round in 0..20 {
        drops.iter_mut().for_each(|(id, life, tag)| (*life, *tag) = (*life - 1, tag.wrapping_add(*id as u8)));
        drops.retain(|&(_, life, _)| life > 0);
        drops.extend((round * 103..(round + 1) * 103).map(|id| (id, 1 + id * 7 % 5, 9)));
        drops.sort_by_key(|&(_, life, _)| life);
    }
    for device in [Device::cpu(), Device::portable()].into_iter().chain(gpus()) {
        let mut simulation = build(&device, FOUNTAIN);
        // The arrays outgrow their memory in these steps.
        simulation.step(3).unwrap();
        let before = simulation.traffic();
        simulation.step(17).unwrap();
        let traffic = simulation.traffic() - before;
        if device.name() == "gpu" {
            // The sort needs each new length.
            assert_eq!([traffic.bytes_to_device, traffic.bytes_to_host], [0, 17 * 4]);
        }
        assert!(simulation.read::<i32>("drops.id").unwrap().iter().eq(drops.iter().map(|(id, ..)| id)));
        assert!(simulation.read::<u8>("tag").unwrap().iter().eq(drops.iter().map(|(.., tag)| tag)));
    }
}

#[test]
fn what_the_adapter_cannot_hold_is_left_to_the_host() {
    let scene = "
        entities.all = { key = { type = 'i32', values = [3, 1, 2, 0] }, wide = { type = 'f64', like = 'key', values = [0.5, 1.5, 2.5, 3.5] } }
        step = [{ set = 'key', to = 'key - 1' }, { keep = 'key >= 0', on = 'all' }, { reorder = 'argsort(key)', on = 'all' }]
        check = [{ value = 'scan(wide)', equals = [1.5, 4, 4.5] }, { value = 'sort(-wide)', equals = [-2.5, -1.5, -0.5] }]";
    baseline_gpu().iter().for_each(|device| super::passes(device, scene));
}
