//! Calls a compiled kernel, and decodes what it reports.
#![expect(unsafe_code, reason = "calls generated code")]

use std::cell::RefCell;
use std::ops::Range;
use std::sync::Arc;

use weft_kernels::emit::llvm::{PRINT, REPORT_STRIDE};
use weft_kernels::ir::{Kernel, MessageId, Piece};

use super::loader::{Code, kernel_abi};
use crate::device::cpu::{Body, Frame, Halt, RawArray};
use crate::device::launch::{PrintLog, Record};

kernel_abi! {
    type Report = fn(&mut Listener<'_>, *const u8, u32, i32, u32, u32, u64);
    type Entry = fn(*const RawArray, &[i32; 4], u32, u32, *mut Line, Report, &mut Listener<'_>) -> i32;
}

#[derive(Clone, Copy)]
#[repr(C, align(64))]
struct Line([u8; 64]);

thread_local! {
    static SCRATCH: RefCell<Vec<Line>> = const { RefCell::new(Vec::new()) };
}

pub(super) struct Native {
    pub kernel: Arc<Kernel>,
    pub code: Arc<Code>,
    pub scratch_bytes: usize,
}

struct Listener<'a> {
    kernel: &'a Kernel,
    arrays: &'a [RawArray],
    printed: &'a mut PrintLog,
    fault: Option<Halt>,
}

impl Body for Native {
    unsafe fn run(&self, frame: Frame<'_>, threads: Range<u32>, printed: &mut PrintLog) -> Result<(), Halt> {
        if threads.is_empty() {
            return Ok(());
        }
        let mut listener = Listener { kernel: &self.kernel, arrays: frame.arrays, printed, fault: None };
        SCRATCH.with_borrow_mut(|scratch| {
            if scratch.len() * size_of::<Line>() < self.scratch_bytes {
                scratch.resize(self.scratch_bytes.div_ceil(size_of::<Line>()), Line([0; 64]));
            }
            // SAFETY: the code is the function that `emit::llvm` describes, for this kernel. The caller vouches for the
            // arrays and the range, and the scratch memory is as large as the module asked for.
            unsafe {
                let entry = std::mem::transmute::<*const u8, Entry>(self.code.entry());
                entry(
                    frame.arrays.as_ptr(),
                    &frame.shape,
                    threads.start,
                    threads.end,
                    scratch.as_mut_ptr(),
                    report,
                    &mut listener,
                );
            }
        });
        listener.fault.map_or(Ok(()), Err)
    }
}

kernel_abi! {
    fn report(listener: &mut Listener<'_>, scratch: *const u8, message: u32, kind: i32, first: u32, end: u32, lanes: u64) {
        // SAFETY: only generated code calls this, with the arguments that `emit::llvm` describes.
        unsafe { decode(listener, scratch, message, kind, first, end, lanes) }
    }
}

unsafe fn decode(
    listener: &mut Listener<'_>,
    scratch: *const u8,
    message: u32,
    kind: i32,
    first: u32,
    end: u32,
    lanes: u64,
) {
    let message = MessageId(message);
    let pieces = &listener.kernel.messages[message.index()].pieces;
    let types = pieces.iter().flat_map(|piece| if let Piece::Value(ty, _) = piece { ty.leaves() } else { Vec::new() });
    let types: Vec<_> = types.map(|leaf| leaf.scalar).collect();
    let shape = usize::try_from(kind).map_or(&[][..], |array| &listener.arrays[array].dims[..types.len() / 2]);
    for lane in (0..u64::BITS).filter(|lane| lanes >> lane & 1 == 1) {
        let spilled = types[..types.len() - shape.len()].iter().enumerate().map(|(position, ty)| {
            let offset = position * REPORT_STRIDE + lane as usize * ty.size();
            // SAFETY: the generated code has just stored a vector of this type there.
            ty.read(unsafe { std::slice::from_raw_parts(scratch.add(offset), ty.size()) })
        });
        let values = spilled.chain(shape.iter().map(|&dim| dim as u64)).collect();
        let record = Record { thread: first + lane, message, values };
        if kind != PRINT {
            listener.fault = Some(Halt { fault: record, untouched: end });
            return;
        }
        listener.printed.push(record);
    }
}
