//! What code is generated for: a processor, and never an operating system.
//!
//! On every system LLVM is asked for the ELF object that it would make for Linux, and `loader` loads that. So Windows and macOS
//! run the machine code that is tested on Linux, and none of LLVM's rules for those systems apply: no call of `__chkstk` or
//! `bzero`, and no COFF or Mach-O relocations.

use weft_kernels::emit::llvm::Isa;

/// macOS and Windows overwrite x18 at any time. Vectors are NEON's: a processor's name may imply SVE or SME where the system
/// has turned them off.
const AARCH64_RESTRICTIONS: &str = "+reserve-x18,-sve,-sme";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Architecture {
    X86_64,
    Aarch64,
}

impl Architecture {
    /// There is none on a machine that weft generates no code for.
    pub const HOST: Option<Architecture> = if !cfg!(all(target_pointer_width = "64", target_endian = "little")) {
        None
    } else if cfg!(target_arch = "x86_64") {
        Some(Architecture::X86_64)
    } else if cfg!(target_arch = "aarch64") {
        Some(Architecture::Aarch64)
    } else {
        None
    };

    pub fn triple(self) -> &'static str {
        match self {
            Architecture::X86_64 => "x86_64-unknown-linux-gnu",
            Architecture::Aarch64 => "aarch64-unknown-linux-gnu",
        }
    }
}

/// A processor as LLVM names it.
#[derive(Clone, Debug)]
pub(super) struct Processor {
    pub architecture: Architecture,
    pub name: String,
    /// Such as `+avx2,-avx512f`. Later entries override earlier ones, and all override what the name implies.
    pub features: String,
}

impl Processor {
    pub fn new(architecture: Architecture, name: &str, features: &str) -> Processor {
        let features = match architecture {
            Architecture::X86_64 => features.to_owned(),
            Architecture::Aarch64 if features.is_empty() => AARCH64_RESTRICTIONS.to_owned(),
            Architecture::Aarch64 => format!("{features},{AARCH64_RESTRICTIONS}"),
        };
        Processor { architecture, name: name.to_owned(), features }
    }

    /// How many `f32` its widest vectors hold, and their instruction set.
    pub fn widest_vectors(&self) -> (usize, Isa) {
        match self.architecture {
            Architecture::Aarch64 => (4, Isa::Neon),
            Architecture::X86_64 if self.has("avx512bw") && self.has("avx512vl") => (16, Isa::Avx512),
            Architecture::X86_64 if self.has("avx2") && self.has("fma") => (8, Isa::Avx2),
            Architecture::X86_64 => (4, Isa::Other),
        }
    }

    fn has(&self, feature: &str) -> bool {
        self.features.split(',').any(|entry| entry.strip_prefix('+') == Some(feature))
    }
}
