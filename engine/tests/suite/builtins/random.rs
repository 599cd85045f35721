//! `Rng`.

use super::harness::{launch, parse};
use crate::support::devices;

/// Philox4x32-10, as Salmon and others describe it.
fn philox(mut x: [u32; 4], mut key: [u32; 2]) -> [u32; 4] {
    for _ in 0..10 {
        let (p, q) = (u64::from(x[0]) * 0xd251_1f53, u64::from(x[2]) * 0xcd9e_8d57);
        x = [(q >> 32) as u32 ^ x[1] ^ key[0], q as u32, (p >> 32) as u32 ^ x[3] ^ key[1], p as u32];
        key = [key[0].wrapping_add(0x9e37_79b9), key[1].wrapping_add(0xbb67_ae85)];
    }
    x
}

/// The first twelve words, with the layout that the reference page gives.
fn words(seed: u64, stream: u64, step: u64) -> [u32; 12] {
    let high = |x: u64| (x >> 32) as u32;
    let key = [seed as u32, high(seed) ^ high(step).wrapping_mul(0x9e37_79b9)];
    std::array::from_fn(|k| philox([k as u32 / 4, step as u32, stream as u32, high(stream)], key)[k % 4])
}

/// The known answers of Random123's `kat_vectors`.
#[test]
fn philox_gives_its_published_vectors() {
    let zeros = [0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8];
    let ones = [0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd];
    let pi = [0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1];
    assert_eq!(philox([0; 4], [0; 2]), zeros);
    assert_eq!(philox([!0; 4], [!0; 2]), ones);
    assert_eq!(philox([0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344], [0xa4093822, 0x299f31d0]), pi);
    let kernels = parse(
        "#[kernel]
        fn test(out: &mut Array2<u32>) {
            let mut rng = Rng::new(0, 0);
            if tid() == 1 {
                rng = Rng::new(-1, -1, u32::MAX);
                rng.counter[0] = u32::MAX;
            } else if tid() == 2 {
                rng = Rng::new(0x299f31d0_a4093822u64, 0x03707344_13198a2eu64, 0x85a308d3u32);
                rng.counter[0] = 0x243f6a88;
            }
            for k in 0..4 {
                out[[tid(), k]] = rng.u32();
            }
        }",
    );
    for device in devices() {
        assert_eq!(launch::<u32>(&device, &kernels, [], &[3, 4]), [zeros, ones, pi].concat(), "{}", device.name());
    }
}

#[test]
fn any_integers_choose_the_sequence() {
    compare!(Exact, [], |a: i32, b: u64, c: i8, n: u32| {
        words(a as u64, b, c as u64) => {
            let (mut rng, mut words) = (Rng::new(a, b, c), [0u32; 12]);
            for k in 0..12 {
                words[k] = rng.u32();
            }
            words
        };
        words(b, a as u64, 0)[n as usize % 12] => {
            let mut rng = Rng::new(b, a);
            for _ in 0..n % 12 {
                rng.u32();
            }
            rng.u32()
        };
        words(n.into(), 1, b)[0] => { let mut rng = Rng::new(n, 1, b); rng.u32() };
        (words(7, n.into(), 0)[0] >> 8) as f32 / 16_777_216.0 => { let mut rng = Rng::new(7, n); rng.f32() };
        {
            let [high, low, ..] = words(7, n.into(), 0).map(u64::from);
            (high >> 5 << 26 | low >> 6) as f64 / (1u64 << 53) as f64
        } => { let mut rng = Rng::new(7, n); rng.f64() };
    });
}

#[test]
fn normal_numbers_follow_the_bell_curve() {
    const COUNT: usize = 100_000;
    let kernels = parse(
        "#[kernel]
        fn test(out: &mut Array<[f32; 2]>) {
            let mut rng = Rng::new(1, tid());
            out[tid()] = [rng.normal(), rng.normal_f64() as f32];
        }",
    );
    let cumulative = [(-3.0, 0.00135), (-2.0, 0.02275), (-1.0, 0.15866), (0.0, 0.5), (0.5, 0.69146), (2.0, 0.97725)];
    for device in devices() {
        let samples = launch::<[f32; 2]>(&device, &kernels, [], &[COUNT]);
        for (column, (x, expected)) in (0..2).flat_map(|column| cumulative.map(|point| (column, point))) {
            let share = samples.iter().filter(|pair| pair[column] < x).count() as f64 / COUNT as f64;
            let deviation = f64::sqrt(expected * (1.0 - expected) / COUNT as f64);
            assert!((share - expected).abs() < 4.0 * deviation, "{}: {share} are below {x}", device.name());
        }
    }
}
