//! The interpreter's state, and all of its unsafe code: every access to a register or an array is checked here.
//!
//! The registers are a table. A row holds 16 threads, and a register is a column of it. A uniform register is read from
//! the first row whichever row is asked for, so one loop serves every mix of uniform and varying operands.
#![expect(unsafe_code, reason = "threads share arrays, and the inner loops need code for the host's vector unit")]

use std::marker::PhantomData;
use std::ops::Range;
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64, Ordering::Relaxed};

use bytemuck::{Pod, Zeroable};
use weft_kernels::ir::ParamId;

use super::Interpreter;
use super::registers::Register;
use crate::device::cpu::{Body, Frame, Halt};
use crate::device::launch::{PrintLog, Record};

/// The threads in a row.
pub(super) const LANES: usize = 16;

/// One row of a 32-bit register. A 64-bit one takes two.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C, align(64))]
pub(super) struct Line([u32; LANES]);

pub(super) type Outcome = Result<(), Box<Record>>;

/// One instruction, for every row in use.
pub(super) type Step = Box<dyn Fn(&mut Machine<'_>) -> Outcome + Send + Sync>;

/// Compiles `work`, which should be `#[inline(always)]`, for the host's vector unit too.
pub(super) fn vectorised(work: impl Fn(&mut Machine<'_>) -> Outcome + Send + Sync + 'static) -> Step {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") {
        #[target_feature(enable = "avx2,fma")]
        fn with_avx2(work: impl Fn(&mut Machine<'_>) -> Outcome + Send + Sync + 'static) -> Step {
            // A closure that is made here inherits the features.
            Box::new(move |machine| work(machine))
        }
        // SAFETY: the host has both features.
        return unsafe { with_avx2(work) };
    }
    Box::new(work)
}

/// The only way to an `Interpreter`, and so to a `Machine`: what `Memory` relies on is promised here.
impl Body for Interpreter {
    unsafe fn run(&self, frame: Frame<'_>, threads: Range<u32>, printed: &mut PrintLog) -> Result<(), Halt> {
        self.interpret(frame, threads, printed)
    }
}

/// The threads that run together, by their row-major positions.
#[derive(Clone, Copy, Default)]
pub(super) struct Block {
    pub first: u32,
    pub len: u32,
}

pub(super) struct Machine<'a> {
    /// `height` rows of `width` lines, borrowed for `'a`.
    lines: *mut Line,
    width: usize,
    height: usize,
    /// No lane outside these rows is switched on.
    rows: Range<usize>,
    pub block: Block,
    pub frame: Frame<'a>,
    pub printed: &'a mut PrintLog,
}

impl<'a> Machine<'a> {
    pub fn new(
        lines: &'a mut [Line],
        width: usize,
        height: usize,
        frame: Frame<'a>,
        printed: &'a mut PrintLog,
    ) -> Machine<'a> {
        let lines = lines[..width * height].as_mut_ptr();
        Machine { lines, width, height, rows: 0..0, block: Block::default(), frame, printed }
    }

    #[inline]
    pub fn run(&mut self, steps: &[Step]) -> Outcome {
        steps.iter().try_for_each(|step| step(self))
    }

    pub fn set_rows(&mut self, rows: Range<usize>) {
        self.rows = rows;
    }

    /// The rows that an instruction with this result must compute.
    #[inline(always)]
    pub fn rows(&self, result: Register) -> Range<usize> {
        let rows = if result.varying { self.rows.clone() } else { 0..1 };
        // Saying so here spares each access its check.
        rows.start..rows.end.min(self.height)
    }

    #[inline(always)]
    pub fn column<T: Pod>(&self, register: Register) -> Column<'a, T> {
        let slot = register.slot as usize;
        assert!(slot + size_of::<[T; LANES]>().div_ceil(size_of::<Line>()) <= self.width);
        let step = if register.varying { self.width } else { 0 };
        Column { top: self.lines.wrapping_add(slot), step, height: self.height, borrow: PhantomData }
    }

    #[inline(always)]
    pub fn columns<T: Pod, const N: usize>(&self, registers: [Register; N]) -> [Column<'a, T>; N] {
        let mut columns = [self.column(registers[0]); N];
        for part in 1..N {
            columns[part] = self.column(registers[part]);
        }
        columns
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
    top: *mut Line,
    step: usize,
    height: usize,
    borrow: PhantomData<&'a T>,
}

impl<T: Pod> Column<'_, T> {
    #[inline(always)]
    fn address(self, row: usize) -> *mut [T; LANES] {
        assert!(row < self.height);
        self.top.wrapping_add(row * self.step).cast()
    }

    #[inline(always)]
    pub fn get(self, row: usize) -> [T; LANES] {
        // SAFETY: the row and the slots were checked to lie in the table, which is aligned and this thread's own.
        unsafe { self.address(row).read() }
    }

    #[inline(always)]
    pub fn set(self, row: usize, lanes: [T; LANES]) {
        // SAFETY: as for `get`.
        unsafe { self.address(row).write(lanes) }
    }

    #[inline(always)]
    pub fn set_quad(self, row: usize, quad: usize, lanes: [T; 4]) {
        // SAFETY: as for `get`.
        unsafe { (*self.address(row).cast::<[[T; 4]; LANES / 4]>())[quad] = lanes }
    }

    #[inline(always)]
    pub fn lane(self, row: usize, lane: usize) -> T {
        // SAFETY: as for `get`.
        unsafe { (*self.address(row))[lane] }
    }

    #[inline(always)]
    pub fn set_lane(self, row: usize, lane: usize, value: T) {
        // SAFETY: as for `get`.
        unsafe { (*self.address(row))[lane] = value }
    }
}

/// The bytes of an array. An access past its end does nothing, which is how lanes that are switched off stay harmless.
///
/// `get` and `change` are for elements that no other thread writes or reaches, as the kernel's usage tells. The rest go
/// through `load` and `update`. Only mutable parameters are written, as the IR's validator sees to.
#[derive(Clone, Copy)]
pub(super) struct Memory<'a> {
    data: *mut u8,
    len: usize,
    borrow: PhantomData<&'a ()>,
}

/// Evaluates `$work` with the atomic integer of `$size` bytes at `$offset`, or gives 0 if there is none.
macro_rules! with_atomic {
    ($memory:ident, $offset:ident, $size:ident, |$cell:ident| $work:expr) => {
        match $size {
            1 => $memory.atomic::<AtomicU8>($offset).map_or(0, |$cell| u64::from($work)),
            2 => $memory.atomic::<AtomicU16>($offset).map_or(0, |$cell| u64::from($work)),
            4 => $memory.atomic::<AtomicU32>($offset).map_or(0, |$cell| u64::from($work)),
            _ => $memory.atomic::<AtomicU64>($offset).map_or(0, |$cell| $work),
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

    /// Changes a scalar indivisibly, and gives its earlier bits.
    #[inline(always)]
    pub fn update(self, offset: usize, size: usize, change: impl Fn(u64) -> u64) -> u64 {
        with_atomic!(self, offset, size, |cell| cell.update(Relaxed, Relaxed, |old| change(old as _) as _))
    }
}
