//! The fast CPU back end: explicit SIMD, compiled by a libLLVM that is loaded at run time.

mod jit;
mod library;
mod native;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use weft_kernels::emit::llvm::{Isa, Module, Target, emit};
use weft_kernels::ir::Kernel;
use weft_kernels::{Diagnostic, Scalar};

use self::jit::{Jit, Processor};
use self::native::Native;
use super::cpu::Body;
use crate::error::{Error, ErrorKind, Result};

type Cache = HashMap<(usize, Target), Arc<Native>>;

#[derive(Clone)]
pub(super) struct Llvm {
    jit: &'static Jit,
    processor: Processor,
    lanes: usize,
    isa: Isa,
    /// By the kernel's address, which its entry keeps alive.
    compiled: Arc<Mutex<Cache>>,
}

impl Llvm {
    /// For the host's widest vectors, or the reason why there is no LLVM.
    pub fn new() -> Result<Llvm, &'static str> {
        static JIT: OnceLock<Result<Jit, String>> = OnceLock::new();
        let jit = JIT.get_or_init(|| Jit::new(library::load()?)).as_ref().map_err(String::as_str)?;
        Ok(Llvm::for_lanes(jit, None))
    }

    pub fn with_lanes(&self, lanes: usize) -> Llvm {
        Llvm::for_lanes(self.jit, Some(lanes))
    }

    fn for_lanes(jit: &'static Jit, lanes: Option<usize>) -> Llvm {
        let mut processor = jit.host.clone();
        let (widest, isa) = match () {
            () if processor.has("avx512bw") && processor.has("avx512vl") => (16, Isa::Avx512),
            () if processor.has("avx2") && processor.has("fma") => (8, Isa::Avx2),
            () => (4, Isa::Other),
        };
        let lanes = lanes.unwrap_or(widest);
        // Narrower vectors get the code that a narrower processor would.
        let isa = if lanes < widest { if lanes == 8 { Isa::Avx2 } else { Isa::Other } } else { isa };
        if widest == 16 && lanes < 16 {
            processor.features.push_str(",-avx512f");
        }
        Llvm { jit, processor, lanes, isa, compiled: Arc::default() }
    }

    pub fn description(&self) -> String {
        let (library, lanes) = (&self.jit.library, self.lanes);
        format!("{}, {lanes} lanes, LLVM {} ({})", self.processor.name, library.major_version, library.path.display())
    }

    /// Without F16C, converting an `f16` calls a function that the process may not have.
    pub fn can_compile(&self, kernel: &Kernel) -> bool {
        !cfg!(target_arch = "x86_64")
            || self.processor.has("f16c")
            || kernel.values.iter().all(|value| value.ty != Scalar::F16)
    }

    fn target(&self, kernel: &Kernel, shape: &[usize]) -> Target {
        Target::new(self.lanes, self.isa, kernel, shape)
    }

    pub fn module(&self, kernel: &Kernel, shape: &[usize]) -> Module {
        emit(kernel, self.target(kernel, shape))
    }

    pub fn assembly(&self, kernel: &Kernel, shape: &[usize]) -> Result<String> {
        self.jit.assembly(&self.module(kernel, shape).text, &self.processor).map_err(|reason| refused(kernel, &reason))
    }

    pub fn compile(&self, kernel: &Arc<Kernel>, shape: &[usize]) -> Result<Arc<dyn Body>> {
        let key = (Arc::as_ptr(kernel).addr(), self.target(kernel, shape));
        let cache = || self.compiled.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(native) = cache().get(&key) {
            return Ok(native.clone());
        }
        let Module { text, scratch_bytes } = self.module(kernel, shape);
        // Each plan merges and stacks its kernels afresh, and gets the same text as the plan before it.
        let known = cache().values().find(|known| known.text == text).map(|known| known.code.clone());
        let is_new = known.is_none();
        let compile = || self.jit.compile(&text, &self.processor).map_err(|reason| refused(kernel, &reason));
        let code = known.map_or_else(|| compile().map(Arc::new), Ok)?;
        let native = Arc::new(Native { kernel: kernel.clone(), code, text, scratch_bytes, lanes: self.lanes });
        let mut cache = cache();
        // A kernel that only its code refers to will never be launched again, but its like may be while nothing new is.
        cache.retain(|_, known| Arc::strong_count(&known.kernel) > 1 || !is_new && known.text != native.text);
        cache.insert(key, native.clone());
        Ok(native)
    }
}

impl Processor {
    fn has(&self, feature: &str) -> bool {
        self.features.split(',').any(|entry| entry.strip_prefix('+') == Some(feature))
    }
}

fn refused(kernel: &Kernel, reason: &str) -> Error {
    let error = Diagnostic::error(format!("LLVM could not compile `{}`: {reason}", kernel.name));
    Error::new(ErrorKind::Device, error.help("this is a bug in weft; please report it, and use `portable` meanwhile"))
}
