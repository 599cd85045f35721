//! The ELF relocations of position-independent code in the small code model, as the two processors' ABIs define them.

use object::Architecture::{self, Aarch64, X86_64};
use object::elf;

/// The 32-bit word at `position`, made to refer to `target`. Both count from the start of a page.
pub(super) fn apply(
    architecture: Architecture,
    kind: u32,
    word: u32,
    position: i64,
    target: i64,
) -> Result<u32, String> {
    let distance = target - position;
    // The offset within the page, in units of the size that the instruction accesses.
    let in_page = |size: i64| with_field(word, 10, 12, (target & 0xfff) / size);
    let relocated = match (architecture, kind) {
        (X86_64, elf::R_X86_64_PC32 | elf::R_X86_64_PLT32) | (Aarch64, elf::R_AARCH64_PREL32) => {
            fits(distance, 32).then_some(distance as u32)
        }
        (Aarch64, elf::R_AARCH64_CALL26 | elf::R_AARCH64_JUMP26) => {
            fits(distance, 28).then(|| with_field(word, 0, 26, distance >> 2))
        }
        (Aarch64, elf::R_AARCH64_ADR_PREL_PG_HI21) => {
            let pages = (target >> 12) - (position >> 12);
            fits(pages, 21).then(|| with_field(with_field(word, 29, 2, pages), 5, 19, pages >> 2))
        }
        (Aarch64, elf::R_AARCH64_ADD_ABS_LO12_NC | elf::R_AARCH64_LDST8_ABS_LO12_NC) => Some(in_page(1)),
        (Aarch64, elf::R_AARCH64_LDST16_ABS_LO12_NC) => Some(in_page(2)),
        (Aarch64, elf::R_AARCH64_LDST32_ABS_LO12_NC) => Some(in_page(4)),
        (Aarch64, elf::R_AARCH64_LDST64_ABS_LO12_NC) => Some(in_page(8)),
        (Aarch64, elf::R_AARCH64_LDST128_ABS_LO12_NC) => Some(in_page(16)),
        _ => return Err(format!("weft cannot apply relocations of type {kind} for {architecture:?}")),
    };
    relocated.ok_or_else(|| "the code is too large to link".into())
}

/// Whether a signed field of that many bits can hold the value.
fn fits(value: i64, bits: u32) -> bool {
    matches!(value >> (bits - 1), 0 | -1)
}

/// The word with the low bits of `value` in the field that starts at `lowest_bit`.
fn with_field(word: u32, lowest_bit: u32, bits: u32, value: i64) -> u32 {
    let mask = ((1 << bits) - 1) << lowest_bit;
    (word & !mask) | (((value as u32) << lowest_bit) & mask)
}
