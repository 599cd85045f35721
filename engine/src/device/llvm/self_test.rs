//! Compiles, loads and runs one small kernel, before an LLVM is trusted with a user's.
//!
//! Every process pays for this, so the kernel is written in LLVM's IR, and needs neither weft's compiler nor the cache.
#![expect(unsafe_code, reason = "calls generated code")]

use super::jit::Jit;
use super::loader::{Code, kernel_abi};

kernel_abi! {
    type Entry = fn(&mut [f32; 4], u32) -> f32;
}

pub(super) fn run(jit: &Jit) -> Result<(), String> {
    let code = Code::load(&jit.object(include_str!("self_test.ll"), &jit.host)?)?;
    let mut numbers = [3.0, 5.0, 7.0, 9.0];
    // SAFETY: that is the function's type, and it touches only the four numbers.
    let floor = unsafe { std::mem::transmute::<*const u8, Entry>(code.entry())(&mut numbers, 3) };
    let found = (numbers, floor);
    let expected = ([4.5, 12.5, 24.5, 0.0], 4.0);
    if found == expected { Ok(()) } else { Err(format!("a kernel gave {found:?} in place of {expected:?}")) }
}
