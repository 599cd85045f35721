//! All the functions that generated code may call. LLVM calls them where a processor lacks the instruction.
#![expect(unsafe_code, reason = "copies memory for generated code")]

use half::f16;
use weft_kernels::Scalar;

use super::abi::kernel_abi;

/// The function that LLVM knows by this name.
pub(in crate::device::llvm) fn address_of(name: &str) -> Option<u64> {
    let function = match name {
        "memcpy" | "memmove" => copy as *const (),
        "memset" => fill as *const (),
        // x86-64 before SSE4.1.
        "floorf" => floor_f32 as *const (),
        "floor" => floor_f64 as *const (),
        "ceilf" => ceil_f32 as *const (),
        "ceil" => ceil_f64 as *const (),
        "truncf" => trunc_f32 as *const (),
        "trunc" => trunc_f64 as *const (),
        "rintf" => round_ties_even_f32 as *const (),
        "rint" => round_ties_even_f64 as *const (),
        // x86-64 without FMA.
        "fmaf" => mul_add_f32 as *const (),
        "fma" => mul_add_f64 as *const (),
        // x86-64 without F16C, which has no conversion from `f64` either.
        "__extendhfsf2" => f16_to_f32 as *const (),
        "__truncsfhf2" => f32_to_f16 as *const (),
        "__truncdfhf2" => f64_to_f16 as *const (),
        _ => return None,
    };
    Some(function.expose_provenance() as u64)
}

kernel_abi! {
    fn copy(target: *mut u8, source: *const u8, len: usize) -> *mut u8 {
        // SAFETY: LLVM calls this in place of loads and stores of the same bytes.
        unsafe { target.copy_from(source, len) };
        target
    }
    fn fill(target: *mut u8, byte: i32, len: usize) -> *mut u8 {
        // SAFETY: LLVM calls this in place of stores to the same bytes.
        unsafe { target.write_bytes(byte as u8, len) };
        target
    }

    fn floor_f32(x: f32) -> f32 { x.floor() }
    fn floor_f64(x: f64) -> f64 { x.floor() }
    fn ceil_f32(x: f32) -> f32 { x.ceil() }
    fn ceil_f64(x: f64) -> f64 { x.ceil() }
    fn trunc_f32(x: f32) -> f32 { x.trunc() }
    fn trunc_f64(x: f64) -> f64 { x.trunc() }
    fn round_ties_even_f32(x: f32) -> f32 { x.round_ties_even() }
    fn round_ties_even_f64(x: f64) -> f64 { x.round_ties_even() }
    fn mul_add_f32(a: f32, b: f32, c: f32) -> f32 { a.mul_add(b, c) }
    fn mul_add_f64(a: f64, b: f64, c: f64) -> f64 { a.mul_add(b, c) }

    // An `f16` is passed in the low bits of the register that an `f32` would be in.
    fn f16_to_f32(register: f32) -> f32 { f16::from_bits(register.to_bits() as u16).to_f32() }
    fn f32_to_f16(x: f32) -> f32 { f32::from_bits(f16::from_f32(x).to_bits().into()) }
    fn f64_to_f16(x: f64) -> f32 { f32::from_bits(Scalar::F16.round(x) as u32) }
}
