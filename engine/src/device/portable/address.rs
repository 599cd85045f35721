//! Address computation: where each lane's access falls in an array.

use weft_kernels::Scalar;
use weft_kernels::ir::ParamId;

use super::linear::expand;
use super::machine::{Column, Machine, Memory};
use super::registers::Register;

#[derive(Clone, Copy)]
pub(super) struct Address {
    pub array: ParamId,
    pub element_size: usize,
    pub position: Register,
    pub shift: Option<Register>,
    pub offset: usize,
    /// Whether other blocks may write or access it meanwhile.
    pub shared: bool,
}

impl Address {
    /// Whether scalars of this type can move in groups, by plain loads and stores.
    pub fn is_plain(&self, ty: Scalar) -> bool {
        !self.shared && self.shift.is_none_or(Register::is_uniform) && ty.size() >= 4
    }

    /// Whether every lane accesses the same scalar.
    pub fn is_uniform(&self) -> bool {
        self.position.is_uniform() && self.shift.is_none_or(Register::is_uniform)
    }

    /// The array, with the shift if that is uniform.
    #[inline(always)]
    pub fn elements<'a>(&self, machine: &Machine<'a>) -> Elements<'a> {
        let shift =
            self.shift.filter(|shift| shift.is_uniform()).map_or(0, |shift| machine.uniform::<i32>(shift).lane(0));
        let offset = self.offset.wrapping_add_signed(shift as isize);
        Elements { memory: machine.memory(self.array, self.element_size), size: self.element_size, offset }
    }

    /// Each lane's byte offset, for a handler that takes the lanes one by one.
    #[inline(always)]
    pub fn offsets<'a>(&self, machine: &mut Machine<'a>) -> Offsets<'a> {
        expand(machine, self.position);
        let shifts = self.shift.filter(|shift| !shift.is_uniform());
        if let Some(shifts) = shifts {
            expand(machine, shifts);
        }
        let shifts = shifts.map(|shifts| machine.column(shifts));
        Offsets { elements: self.elements(machine), positions: machine.column(self.position), shifts }
    }
}

/// One part of each element of an array.
#[derive(Clone, Copy)]
pub(super) struct Elements<'a> {
    pub memory: Memory<'a>,
    size: usize,
    offset: usize,
}

impl Elements<'_> {
    /// The byte offset of that element's part.
    #[inline(always)]
    pub fn at(self, position: u32) -> usize {
        // An element has far fewer than 2³² bytes.
        let bytes = u64::from(position).wrapping_mul(self.size as u64).wrapping_add(self.offset as u64);
        usize::try_from(bytes).unwrap_or(usize::MAX)
    }
}

#[derive(Clone, Copy)]
pub(super) struct Offsets<'a> {
    pub elements: Elements<'a>,
    positions: Column<'a, u32>,
    shifts: Option<Column<'a, i32>>,
}

impl Offsets<'_> {
    #[inline(always)]
    pub fn of(self, lane: usize) -> usize {
        let shift = if let Some(shifts) = self.shifts { shifts.lane(lane) } else { 0 };
        self.elements.at(self.positions.lane(lane)).wrapping_add_signed(shift as isize)
    }
}
