//! The interpreter's state, and all of its unsafe code: every access to a register or an array is checked here.
//!
//! A register has a lane for each thread of the block, in rows of 16. A uniform register has one row, which is read
//! whichever lane is asked for, so one loop handles every mix of uniform and varying operands.
#![expect(unsafe_code, reason = "threads share arrays, and the inner loops need code for the host's vector unit")]

use std::marker::PhantomData;
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64, Ordering::Relaxed};

use bytemuck::{Pod, Zeroable};
use weft_kernels::Scalar;
use weft_kernels::ir::ParamId;

use super::registers::{Layout, Register, narrow_lane};
use super::runs::Runs;
use crate::device::cpu::Frame;
use crate::device::launch::{PrintLog, Record};

/// The threads in a row.
pub(super) const LANES: usize = 16;
/// The maximum number of rows in a block. A mask has a bit for each.
pub(super) const MOST_ROWS: usize = 32;

/// One row of a 32-bit register. A 64-bit one takes two.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C, align(64))]
pub(super) struct Line([u32; LANES]);

pub(super) type Outcome = Result<(), Box<Record>>;

/// The closure that executes one instruction for every active lane.
pub(super) type Handler = Box<dyn Fn(&mut Machine<'_>) -> Outcome + Send + Sync>;

/// Compiles `work`, which should be `#[inline(always)]`, for the host's vector unit too.
pub(super) fn vectorised(work: impl Fn(&mut Machine<'_>) -> Outcome + Send + Sync + 'static) -> Handler {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") && is_x86_feature_detected!("popcnt") {
        #[target_feature(enable = "avx2,fma,popcnt")]
        fn with_avx2(work: impl Fn(&mut Machine<'_>) -> Outcome + Send + Sync + 'static) -> Handler {
            // A closure that is made here inherits the features.
            Box::new(move |machine| work(machine))
        }
        // SAFETY: the host has these features.
        return unsafe { with_avx2(work) };
    }
    Box::new(work)
}

/// The threads that run together.
#[derive(Clone, Copy, Default)]
pub(super) struct Block {
    /// The row-major position of the first thread.
    pub first: u32,
    /// Its index along each axis.
    pub index: [u32; 4],
}

/// The active lanes. All are in `start..end`.
#[derive(Clone, Copy, Default)]
pub(super) struct Mask<'a> {
    pub start: usize,
    pub end: usize,
    /// A bit for each row that has an active lane.
    pub rows: u32,
    /// Whether the range has so many inactive rows that skipping them pays.
    pub is_sparse: bool,
    /// `None` if every lane in the range is active.
    pub words: Option<Words<'a>>,
}

/// A word for each row, with a bit for each lane. A register holds two such lists.
#[derive(Clone, Copy)]
pub(super) struct Words<'a> {
    column: Column<'a, u32>,
    list: usize,
}

impl<'a> Words<'a> {
    #[inline(always)]
    pub fn new(column: Column<'a, u32>, list: usize) -> Words<'a> {
        Words { column, list }
    }

    #[inline(always)]
    pub fn get(self, row: usize) -> u32 {
        self.column.lane(2 * row + self.list)
    }

    #[inline(always)]
    pub fn set(self, row: usize, word: u32) {
        self.column.set_lane(2 * row + self.list, word);
    }
}

/// The numbers of the bits that are set, lowest first.
#[inline(always)]
pub(super) fn set_bits(mut bits: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (bits != 0).then_some(bits.trailing_zeros() as usize);
        bits &= bits.wrapping_sub(1);
        lowest
    })
}

/// A register whose values are borrowed from an array: the address of its first lane, and the size of a lane.
#[derive(Clone, Copy)]
struct Loan {
    top: NonNull<u8>,
    size: usize,
}

/// The memory of the registers, which a thread keeps from run to run.
pub(super) struct Scratch {
    lines: Vec<Line>,
    runs: Vec<Runs>,
    loans: Vec<Option<Loan>>,
}

impl Scratch {
    pub const EMPTY: Scratch = Scratch { lines: Vec::new(), runs: Vec::new(), loans: Vec::new() };
}

pub(super) struct Machine<'a> {
    /// Borrowed for `'a`. A register of any width and uniformity fits if it starts before `end`.
    lines: *mut Line,
    end: usize,
    pub layout: Layout,
    /// The rows of a block in this run, which may be fewer than the layout has.
    height: usize,
    /// For each varying slot, its runs if its register is linear.
    pub runs: &'a mut [Runs],
    /// For each varying slot, the array memory that it has borrowed, if any.
    loans: &'a mut [Option<Loan>],
    pub mask: Mask<'a>,
    pub block: Block,
    pub frame: Frame<'a>,
    pub printed: &'a mut PrintLog,
}

impl<'a> Machine<'a> {
    /// The constants go to the first uniform slots.
    #[inline]
    pub fn new(
        scratch: &'a mut Scratch,
        layout: Layout,
        height: usize,
        constants: &[Line],
        frame: Frame<'a>,
        printed: &'a mut PrintLog,
    ) -> Machine<'a> {
        let Scratch { lines, runs, loans } = scratch;
        loans.clear();
        loans.resize(layout.varying, None);
        let end = layout.lines();
        let len = end + 2 * height.max(1);
        if lines.len() < len || runs.len() < layout.varying {
            lines.resize(len.max(lines.len()), Line::default());
            runs.resize(layout.varying.max(runs.len()), Runs::default());
        }
        lines[..constants.len()].copy_from_slice(constants);
        let (mask, block) = Default::default();
        Machine { lines: lines.as_mut_ptr(), end, layout, height, runs, loans, mask, block, frame, printed }
    }

    #[inline]
    pub fn run(&mut self, handlers: &[Handler]) -> Outcome {
        for handler in handlers {
            handler(self)?;
        }
        Ok(())
    }

    /// The rows that have an active lane.
    #[inline(always)]
    pub fn rows(&self) -> impl Iterator<Item = usize> + use<> {
        set_bits(self.mask.rows)
    }

    /// All the rows from the first active one to the last.
    #[inline(always)]
    pub fn spanned_rows(&self) -> Range<usize> {
        // Clamping to the registers' height lets the optimiser drop each access's bounds check.
        self.mask.start / LANES..(self.mask.end.wrapping_add(LANES - 1) / LANES).min(self.height)
    }

    #[inline(always)]
    pub fn column<T: Pod>(&self, register: Register) -> Column<'a, T> {
        const { assert!(size_of::<[T; LANES]>() <= 2 * size_of::<Line>()) };
        let line = register.line as usize;
        assert!(line < self.end);
        let top = self.lines.wrapping_add(line).cast();
        Column { top, significant: register.significant.into(), height: self.height, borrow: PhantomData }
    }

    #[inline(always)]
    pub fn columns<T: Pod, const N: usize>(&self, registers: [Register; N]) -> [Column<'a, T>; N] {
        let mut columns = [self.column(registers[0]); N];
        for part in 1..N {
            columns[part] = self.column(registers[part]);
        }
        columns
    }

    /// A register that may have borrowed its values.
    #[inline(always)]
    pub fn operand<T: Pod>(&self, register: Register) -> Operand<'a, T> {
        let mut column = self.column(register);
        if register.may_borrow
            && let Some(Loan { top, size }) = self.loans[register.slot as usize]
        {
            assert!(size_of::<T>() <= size);
            column.top = top.as_ptr().cast();
        }
        Operand(column)
    }

    /// Ends the register's loan, and starts a new one at that offset if the array has a value there for every lane. No
    /// other thread may write the values in the mask's rows. Returns whether the loan was made.
    #[inline(always)]
    pub fn borrow(&mut self, register: Register, from: Option<(Memory<'a>, usize)>) -> bool {
        let size = if register.is_wide() { 8 } else { 4 };
        let inside = from.filter(|&(memory, offset)| offset.saturating_add(self.height * LANES * size) <= memory.len);
        let top = inside.and_then(|(memory, offset)| NonNull::new(memory.data.wrapping_add(offset)));
        self.loans[register.slot as usize] = top.map(|top| Loan { top, size });
        top.is_some()
    }

    /// The only row of a register that is known to be uniform.
    #[inline(always)]
    pub fn uniform<T: Pod>(&self, register: Register) -> Column<'a, T> {
        Column { significant: 0, height: 1, ..self.column(register) }
    }

    #[inline(always)]
    pub fn scalars(&self, register: Register) -> Scalars<'a> {
        match register.is_wide() {
            true => Scalars::Wide(self.column(register)),
            false => Scalars::Narrow(self.column(register), register.ty),
        }
    }

    #[inline(always)]
    pub fn memory(&self, array: ParamId, element_size: usize) -> Memory<'a> {
        let array = &self.frame.arrays[array.index()];
        let len = array.dims.iter().fold(element_size, |len, &dim| len.wrapping_mul(dim as usize));
        Memory { data: array.data, len, borrow: PhantomData }
    }
}

/// A register, seen as lanes of `T`.
#[derive(Clone, Copy)]
pub(super) struct Column<'a, T> {
    top: *mut T,
    /// As in `Register`.
    significant: usize,
    height: usize,
    borrow: PhantomData<&'a T>,
}

impl<T: Pod> Column<'_, T> {
    #[inline(always)]
    fn row(self, row: usize) -> *mut [T; LANES] {
        assert!(row < self.height);
        self.top.wrapping_add((row * LANES) & self.significant).cast()
    }

    #[inline(always)]
    fn window<const N: usize>(self, first: usize) -> *mut [T; N] {
        assert!(N <= LANES && first < (self.height * LANES + 1).saturating_sub(N));
        self.top.wrapping_add(first & self.significant).cast()
    }

    #[inline(always)]
    pub fn get(self, row: usize) -> [T; LANES] {
        // SAFETY: the line and the lanes were checked to lie in the scratch, which is aligned and this thread's own.
        unsafe { self.row(row).read() }
    }

    #[inline(always)]
    pub fn set(self, row: usize, lanes: [T; LANES]) {
        // SAFETY: as for `get`.
        unsafe { self.row(row).write(lanes) }
    }

    /// `N` lanes, starting at any lane.
    #[inline(always)]
    pub fn lanes<const N: usize>(self, first: usize) -> [T; N] {
        // SAFETY: as for `get`.
        unsafe { self.window(first).read() }
    }

    #[inline(always)]
    pub fn set_lanes<const N: usize>(self, first: usize, lanes: [T; N]) {
        // SAFETY: as for `get`.
        unsafe { self.window(first).write(lanes) }
    }

    #[inline(always)]
    pub fn lane(self, lane: usize) -> T {
        self.lanes::<1>(lane)[0]
    }

    #[inline(always)]
    pub fn set_lane(self, lane: usize, value: T) {
        self.set_lanes(lane, [value]);
    }

    /// For a register that is known not to be uniform. It saves a loop from masking each lane's number.
    #[inline(always)]
    pub fn varying(self) -> Self {
        Column { significant: usize::MAX, ..self }
    }
}

/// Lanes that can only be read, since they may lie in an array.
#[derive(Clone, Copy)]
pub(super) struct Operand<'a, T>(Column<'a, T>);

impl<T: Pod> Operand<'_, T> {
    #[inline(always)]
    pub fn get(self, row: usize) -> [T; LANES] {
        // SAFETY: as for `Column::get`, or `Machine::borrow` has checked that every row lies in an array of this
        // launch.
        unsafe { self.0.row(row).read_unaligned() }
    }
}

/// A register, seen as the IR's bits.
#[derive(Clone, Copy)]
pub(super) enum Scalars<'a> {
    Narrow(Column<'a, u32>, Scalar),
    Wide(Column<'a, u64>),
}

impl Scalars<'_> {
    #[inline(always)]
    pub fn lane(self, lane: usize) -> u64 {
        match self {
            Scalars::Narrow(column, ty) => u64::from(column.lane(lane)) & ty.mask(),
            Scalars::Wide(column) => column.lane(lane),
        }
    }

    #[inline(always)]
    pub fn set_lane(self, lane: usize, bits: u64) {
        match self {
            Scalars::Narrow(column, ty) => column.set_lane(lane, narrow_lane(ty, bits)),
            Scalars::Wide(column) => column.set_lane(lane, bits),
        }
    }

    /// Gives every lane of a row the same value.
    #[inline(always)]
    pub fn fill(self, row: usize, bits: u64) {
        match self {
            Scalars::Narrow(column, ty) => column.set(row, [narrow_lane(ty, bits); LANES]),
            Scalars::Wide(column) => column.set(row, [bits; LANES]),
        }
    }
}

/// The bytes of an array. An access past its end does nothing, which keeps inactive lanes harmless.
///
/// `get` and `change` are for elements that no other thread writes or accesses respectively, according to the kernel's
/// usage analysis. All others go through `load`, `store` and `replace`. Only mutable parameters are written, which the
/// IR's validator ensures.
#[derive(Clone, Copy)]
pub(super) struct Memory<'a> {
    data: *mut u8,
    len: usize,
    borrow: PhantomData<&'a ()>,
}

/// Evaluates `$work` with the atomic integer of `$size` bytes at `$offset`, or returns 0 if there is none.
macro_rules! with_atomic {
    ($memory:ident, $offset:ident, $size:ident, |$cell:ident| $work:expr) => {
        match $size {
            1 => $memory.atomic::<AtomicU8>($offset).map_or(0, |$cell| u64::from($work)),
            2 => $memory.atomic::<AtomicU16>($offset).map_or(0, |$cell| u64::from($work)),
            4 => $memory.atomic::<AtomicU32>($offset).map_or(0, |$cell| u64::from($work)),
            _ => $memory.atomic::<AtomicU64>($offset).map_or(0, |$cell| Into::<u64>::into($work)),
        }
    };
}

impl<'a> Memory<'a> {
    #[inline(always)]
    fn address<T>(self, offset: usize) -> Option<*mut T> {
        (offset < (self.len + 1).saturating_sub(size_of::<T>())).then(|| self.data.wrapping_add(offset).cast())
    }

    #[inline(always)]
    pub fn get<T: Pod>(self, offset: usize) -> Option<T> {
        // SAFETY: the bytes lie in the array, and no other thread writes them.
        self.address::<T>(offset).map(|address| unsafe { address.read_unaligned() })
    }

    #[inline(always)]
    pub fn change<T: Pod>(self, offset: usize, change: impl FnOnce(&mut T)) {
        if let Some((address, mut value)) = self.address::<T>(offset).zip(self.get(offset)) {
            change(&mut value);
            // SAFETY: the bytes lie in a mutable array, and no other thread reaches them.
            unsafe { address.write_unaligned(value) }
        }
    }

    #[inline(always)]
    fn atomic<A>(self, offset: usize) -> Option<&'a A> {
        // SAFETY: `A` is an atomic integer, aligned and in the array. Other threads reach it only in this way.
        self.address::<A>(offset).filter(|address| address.is_aligned()).map(|address| unsafe { &*address })
    }

    /// The bits of a scalar that other threads may write.
    #[inline(always)]
    pub fn load(self, offset: usize, size: usize) -> u64 {
        with_atomic!(self, offset, size, |cell| cell.load(Relaxed))
    }

    #[inline(always)]
    pub fn store(self, offset: usize, size: usize, bits: u64) {
        with_atomic!(self, offset, size, |cell| {
            cell.store(bits as _, Relaxed);
            0_u64
        });
    }

    /// Compare-and-swap: stores `new` if the scalar still has the bits `old`, and returns whether it did.
    #[inline(always)]
    pub fn replace(self, offset: usize, size: usize, old: u64, new: u64) -> bool {
        with_atomic!(self, offset, size, |cell| cell.compare_exchange(old as _, new as _, Relaxed, Relaxed).is_err())
            == 0
    }
}
