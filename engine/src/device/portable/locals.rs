//! Tables and local arrays.

use bytemuck::Pod;

use super::machine::{Handler, Machine, vectorised};
use super::mask::{blend_columns, for_each_thread};
use super::registers::Register;

/// Sets each lane of `out` to the bits that `entry` returns for its index. `out` is uniform exactly if `index` is.
#[inline(always)]
pub(super) fn look_up(machine: &Machine<'_>, out: Register, index: Register, entry: impl Fn(usize) -> u64) {
    let indices = machine.column::<u32>(index);
    let scalars = machine.scalars(out);
    let entry = |lane| entry(indices.lane(lane) as usize);
    match index.is_uniform() {
        true => scalars.fill(0, entry(0)),
        false => for_each_thread(machine, |lane| scalars.set_lane(lane, entry(lane))),
    }
}

pub(super) fn table_load(out: Register, table: Vec<u64>, index: Register) -> Handler {
    Box::new(move |machine| {
        look_up(machine, out, index, |index| table.get(index).map_or(0, |&bits| bits));
        Ok(())
    })
}

/// An entry of a local array, which is `len` consecutive registers.
#[derive(Clone, Copy)]
pub(super) struct Entry {
    pub first: Register,
    pub len: u32,
    pub index: Register,
}

impl Entry {
    pub fn load(self, out: Register) -> Handler {
        self.transfer(move |entry| (out, entry))
    }

    pub fn store(self, value: Register) -> Handler {
        self.transfer(move |entry| (entry, value))
    }

    /// Copies under the mask. `ends` returns the target and the source.
    fn transfer(self, ends: impl Fn(Register) -> (Register, Register) + Send + Sync + 'static) -> Handler {
        vectorised(
            #[inline(always)]
            move |machine| {
                match self.first.is_wide() {
                    true => self.copy::<u64>(machine, &ends),
                    false => self.copy::<u32>(machine, &ends),
                }
                Ok(())
            },
        )
    }

    #[inline(always)]
    fn copy<T: Pod>(self, machine: &Machine<'_>, ends: &impl Fn(Register) -> (Register, Register)) {
        let indices = machine.column::<u32>(self.index);
        let columns = |lane| {
            let (target, source) =
                ends(self.first.entry(indices.lane(lane).min(self.len.saturating_sub(1)), machine.layout));
            (machine.column::<T>(target), machine.column::<T>(source))
        };
        if self.index.is_uniform() {
            let (target, source) = columns(0);
            return blend_columns(machine, target, source);
        }
        for_each_thread(machine, |lane| {
            let (target, source) = columns(lane);
            target.set_lane(lane, source.lane(lane));
        });
    }
}
