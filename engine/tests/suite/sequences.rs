//! `scan`, `sort`, `argsort`, `filter` and `concat`, against plain Rust.

use weft::{Array, Kernels, Result, Simulation};

use crate::support::devices;

fn scrambled() -> impl Iterator<Item = u64> {
    (0..20_011_u64).map(|index| (index % 7001).wrapping_mul(0x9e37_79b9_7f4a_7c15))
}

macro_rules! sorts {
    ($($name:ident: $scalar:ty, $make:expr, $compare:expr;)*) => {$(
        #[test]
        fn $name() -> Result<()> {
            let values: Vec<$scalar> = scrambled().map($make).collect();
            let mut order: Vec<i32> = (0..values.len() as i32).collect();
            order.sort_by(|&a, &b| $compare(&values[a as usize], &values[b as usize]));
            for device in devices() {
                let mut simulation = Simulation::new(&device, &Kernels::parse("none.rs", "")?);
                simulation.insert("all", "a", Array::from_slice(&values)?)?;
                assert!(simulation.eval("argsort(a)")?.as_slice::<i32>()? == order);
                let sorted = simulation.eval("sort(a)")?;
                let mut pairs = sorted.as_slice::<$scalar>()?.iter().zip(&order);
                assert!(pairs.all(|(found, &from)| $compare(found, &values[from as usize]).is_eq()));
            }
            Ok(())
        }
    )*};
}

sorts! {
    sorts_bool: bool, |bits| bits >> 63 == 1, Ord::cmp;
    sorts_i8: i8, |bits| bits as i8, Ord::cmp;
    sorts_u16: u16, |bits| bits as u16, Ord::cmp;
    sorts_i32: i32, |bits| bits as i32, Ord::cmp;
    sorts_i64: i64, |bits| bits as i64, Ord::cmp;
    sorts_u64: u64, |bits| bits, Ord::cmp;
    sorts_f16: weft::half::f16, |bits| weft::half::f16::from_bits(bits as u16), weft::half::f16::total_cmp;
    sorts_f32: f32, |bits| f32::from_bits(bits as u32 & 0xffc0_0001), f32::total_cmp;
    sorts_f64: f64, f64::from_bits, f64::total_cmp;
    sorts_strings: String, |bits| bits.to_string(), Ord::cmp;
}

#[test]
fn a_long_scan_does_not_drift() -> Result<()> {
    for device in devices() {
        let mut simulation = Simulation::new(&device, &Kernels::parse("none.rs", "")?);
        simulation.insert("all", "narrow", Array::filled([200_000], 0.1_f32)?)?;
        simulation.insert("all", "wide", Array::filled([200_000], 0.1_f64)?)?;
        let (narrow, wide) = (simulation.eval("scan(narrow)")?, simulation.eval("scan(wide)")?);
        for ((&narrow, &wide), count) in narrow.as_slice::<f32>()?.iter().zip(wide.as_slice::<f64>()?).zip(1..) {
            assert_eq!((narrow, wide), (count as f32 * 0.1, f64::from(count) * 0.1));
        }
    }
    Ok(())
}
