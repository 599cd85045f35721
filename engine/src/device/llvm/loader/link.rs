//! Lays an ELF object out as one block of code and constants.

use std::collections::HashMap;

use object::read::elf::ElfFile64;
use object::{
    Architecture, LittleEndian, Object, ObjectSection, ObjectSymbol, RelocationFlags, RelocationTarget, SectionFlags,
    SectionIndex, SymbolIndex, elf,
};

use super::relocation;

type File<'a> = ElfFile64<'a, LittleEndian>;

/// The smallest page of any system, and the unit of AArch64's `adrp`.
const PAGE_BYTES: u64 = 4096;

/// Linked code, which runs from any address that is a multiple of 4096. It is never written to.
pub(in crate::device::llvm) struct Image {
    pub bytes: Vec<u8>,
    /// Where the function `@kernel` starts.
    pub entry: usize,
}

/// `resolve` gives the addresses of the functions that the object calls and does not define.
pub(in crate::device::llvm) fn link(object: &[u8], resolve: &dyn Fn(&str) -> Option<u64>) -> Result<Image, String> {
    let file = File::parse(object).map_err(malformed)?;
    let mut bytes = Vec::new();
    let sections = place_sections(&file, &mut bytes)?;
    let symbols = place_symbols(&file, &sections, resolve, &mut bytes)?;
    for section in file.sections() {
        let Some(&start) = sections.get(&section.index()) else { continue };
        for (offset, entry) in section.relocations() {
            let (RelocationTarget::Symbol(symbol), RelocationFlags::Elf { r_type }) = (entry.target(), entry.flags())
            else {
                return Err(malformed("a relocation has no symbol"));
            };
            let symbol = symbols.get(&symbol).ok_or_else(|| malformed("a relocation's symbol has no address"))?;
            let target = *symbol as i64 + entry.addend();
            let position = start + offset as usize;
            let word = bytes.get_mut(position..).and_then(|rest| rest.first_chunk_mut());
            let word = word.ok_or_else(|| malformed("a relocation lies outside the code"))?;
            let old = u32::from_le_bytes(*word);
            *word = relocation::apply(file.architecture(), r_type, old, position as i64, target)?.to_le_bytes();
        }
    }
    let entry = file.symbols().find(|symbol| symbol.is_global() && symbol.name() == Ok("kernel"));
    let entry = entry.and_then(|symbol| symbols.get(&symbol.index()));
    Ok(Image { bytes, entry: *entry.ok_or_else(|| malformed("it has no kernel"))? })
}

fn malformed(reason: impl std::fmt::Display) -> String {
    format!("the object file is malformed: {reason}")
}

/// Appends the sections that the code needs in memory, and returns where each starts.
fn place_sections(file: &File<'_>, bytes: &mut Vec<u8>) -> Result<HashMap<SectionIndex, usize>, String> {
    let mut starts = HashMap::new();
    for section in file.sections() {
        let SectionFlags::Elf { sh_flags } = section.flags() else { continue };
        let has = |flag: u32| sh_flags & u64::from(flag) != 0;
        if !has(elf::SHF_ALLOC) {
            continue;
        }
        if has(elf::SHF_WRITE) || section.align() > PAGE_BYTES {
            return Err(format!("weft cannot load the section `{}`", section.name().unwrap_or_default()));
        }
        starts.insert(section.index(), append(bytes, section.data().map_err(malformed)?, section.align() as usize));
    }
    Ok(starts)
}

/// Where each symbol lies. A function of this process may be further away than a call can reach, so its symbol is given a
/// stub that jumps there.
fn place_symbols(
    file: &File<'_>,
    sections: &HashMap<SectionIndex, usize>,
    resolve: &dyn Fn(&str) -> Option<u64>,
    bytes: &mut Vec<u8>,
) -> Result<HashMap<SymbolIndex, usize>, String> {
    let mut positions = HashMap::new();
    for symbol in file.symbols() {
        if symbol.is_undefined() {
            let name = symbol.name().map_err(malformed)?;
            let address =
                resolve(name).ok_or_else(|| format!("the code calls `{name}`, which weft does not supply"))?;
            positions.insert(symbol.index(), append(bytes, &stub(file.architecture(), address), 16));
        } else if let Some(start) = symbol.section_index().and_then(|section| sections.get(&section)) {
            positions.insert(symbol.index(), start + symbol.address() as usize);
        }
    }
    Ok(positions)
}

/// A jump to the address that follows it.
fn stub(architecture: Architecture, address: u64) -> Vec<u8> {
    let instructions = match architecture {
        // ldr x16, 8; br x16
        Architecture::Aarch64 => [0x50, 0x00, 0x00, 0x58, 0x00, 0x02, 0x1f, 0xd6],
        // jmp [rip + 2]; ud2
        _ => [0xff, 0x25, 0x02, 0x00, 0x00, 0x00, 0x0f, 0x0b],
    };
    [instructions, address.to_le_bytes()].concat()
}

fn append(bytes: &mut Vec<u8>, part: &[u8], alignment: usize) -> usize {
    let start = bytes.len().next_multiple_of(alignment.max(1));
    bytes.resize(start, 0);
    bytes.extend_from_slice(part);
    start
}
