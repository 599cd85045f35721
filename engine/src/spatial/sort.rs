//! A stable radix sort of scalars.

use weft_kernels::{Scalar, Type};

use super::{ThreadPool, make_room};
use crate::array::Buffer;
use crate::error::Result;

/// The positions of an array's scalars or strings, from the least to the greatest by `total_cmp`.
pub(crate) fn order(pool: &ThreadPool, array: &Buffer) -> Result<Buffer> {
    let mut positions = Buffer::zeros(Type::I32, &[array.len()])?;
    let pool = pool.for_len(array.len());
    let target = positions.as_mut_slice::<i32>()?;
    match array.ty().as_scalar() {
        Some(scalar) if scalar.size() == 8 => order_by_key(pool, array, scalar, target, |key| key)?,
        Some(scalar) => order_by_key(pool, array, scalar, target, |key| key as u32)?,
        None => {
            target.iter_mut().zip(0..).for_each(|(position, index)| *position = index);
            target.sort_by_key(|&position| &array.strings()[position as usize]);
        }
    }
    Ok(positions)
}

fn order_by_key<K: Copy + Default + Into<u64> + Send + Sync>(
    pool: &ThreadPool,
    array: &Buffer,
    scalar: Scalar,
    positions: &mut [i32],
    narrow: impl Fn(u64) -> K,
) -> Result<()> {
    let mut items = Vec::<(K, i32)>::new();
    let mut spare = Vec::new();
    make_room(&mut items, array.len())?;
    make_room(&mut spare, array.len())?;
    let (mut ones, mut zeros) = (0, 0);
    for ((item, bytes), position) in items.iter_mut().zip(array.bytes().chunks_exact(scalar.size())).zip(0..) {
        let key = ordered_bits(scalar, scalar.read(bytes));
        (*item, ones, zeros) = ((narrow(key), position), ones | key, zeros | !key);
    }
    // A byte that all keys share needs no pass.
    for shift in (0..8 * scalar.size()).step_by(8).filter(|shift| ((ones & zeros) >> shift) as u8 != 0) {
        pool.distribute(&mut spare, |position| ((items[position].0.into() >> shift) as u8, items[position]));
        std::mem::swap(&mut items, &mut spare);
    }
    positions.iter_mut().zip(items).for_each(|(position, item)| *position = item.1);
    Ok(())
}

/// A radix key: its low bytes, as an unsigned number, sort as the value does.
fn ordered_bits(scalar: Scalar, bits: u64) -> u64 {
    let sign = 1 << (8 * scalar.size() - 1);
    if scalar.is_float() && bits & sign != 0 {
        !bits
    } else if scalar.is_float() || scalar.is_signed() {
        bits ^ sign
    } else {
        bits
    }
}
