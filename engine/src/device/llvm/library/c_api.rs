//! libLLVM, through its C interface.
#![expect(unsafe_code, reason = "calls LLVM's C interface")]

use std::ffi::{CString, c_char, c_int, c_uint};
use std::path::Path;
use std::ptr::null_mut;

use weft_kernels::emit::llvm::SCALAR_HEADING;

use super::ffi::{FileType, Interface, Owned, Ref, c_string, functions, load, take_string, with_target};
use crate::device::llvm::processor::{Architecture, Processor};

/// The first with opaque pointers by default and `LLVMGetVersion`.
pub(in crate::device::llvm) const OLDEST_VERSION: u32 = 16;

const OPTIMISE_DEFAULT: c_int = 2;
const POSITION_INDEPENDENT: c_int = 2;
const SMALL_CODE_MODEL: c_int = 3;
const RETURN_STATUS: c_int = 2;

// As LLVM's C headers declare them, from version 16 on.
functions! {
    fn LLVMGetVersion(*mut c_uint, *mut c_uint, *mut c_uint);
    fn LLVMDisposeMessage(*mut c_char);
    fn LLVMGetErrorMessage(Ref) -> *mut c_char;
    fn LLVMDisposeErrorMessage(*mut c_char);
    fn LLVMGetHostCPUName() -> *mut c_char;
    fn LLVMGetHostCPUFeatures() -> *mut c_char;
    fn LLVMGetTargetFromTriple(*const c_char, *mut Ref, *mut *mut c_char) -> c_int;
    fn LLVMCreateTargetMachine(Ref, *const c_char, *const c_char, *const c_char, c_int, c_int, c_int) -> Ref;
    fn LLVMDisposeTargetMachine(Ref);
    fn LLVMCreateTargetDataLayout(Ref) -> Ref;
    fn LLVMCopyStringRepOfTargetData(Ref) -> *mut c_char;
    fn LLVMDisposeTargetData(Ref);
    fn LLVMContextCreate() -> Ref;
    fn LLVMContextDispose(Ref);
    fn LLVMCreateMemoryBufferWithMemoryRangeCopy(*const c_char, usize, *const c_char) -> Ref;
    fn LLVMGetBufferStart(Ref) -> *const u8;
    fn LLVMGetBufferSize(Ref) -> usize;
    fn LLVMDisposeMemoryBuffer(Ref);
    fn LLVMParseIRInContext(Ref, Ref, *mut Ref, *mut *mut c_char) -> c_int;
    fn LLVMVerifyModule(Ref, c_int, *mut *mut c_char) -> c_int;
    fn LLVMCreatePassBuilderOptions() -> Ref;
    fn LLVMDisposePassBuilderOptions(Ref);
    fn LLVMRunPasses(Ref, *const c_char, Ref, Ref) -> Ref;
    fn LLVMTargetMachineEmitToMemoryBuffer(Ref, Ref, c_int, *mut *mut c_char, *mut Ref) -> c_int;
}

impl Api {
    pub(super) fn open(path: &Path, host: Architecture) -> Result<Api, String> {
        let library = load(path)?;
        let api = Api::resolve(library)
            .map_err(|missing| format!("it is not LLVM {OLDEST_VERSION} or later: it has no `{missing}`"))?;
        initialise(library, host)?;
        // The tests compile for other machines too.
        #[cfg(test)]
        for architecture in [Architecture::X86_64, Architecture::Aarch64] {
            let _ = initialise(library, architecture);
        }
        Ok(api)
    }

    /// Makes a call that returns a failure flag, and writes a message.
    unsafe fn status(&self, call: impl FnOnce(*mut *mut c_char) -> c_int) -> Result<(), String> {
        let mut text = null_mut();
        let has_failed = call(&raw mut text) != 0;
        // SAFETY: such a call leaves the pointer null, or hands a string over.
        let message = unsafe { take_string(text, self.LLVMDisposeMessage) };
        if has_failed { Err(message) } else { Ok(()) }
    }

    fn target_machine(&self, processor: &Processor) -> Result<Owned, String> {
        let triple = c_string(processor.architecture.triple());
        let mut target = null_mut();
        // SAFETY: the strings outlive the calls, and LLVM copies them.
        unsafe {
            self.status(|message| (self.LLVMGetTargetFromTriple)(triple.as_ptr(), &raw mut target, message))?;
            let machine = (self.LLVMCreateTargetMachine)(
                target,
                triple.as_ptr(),
                c_string(&processor.name).as_ptr(),
                c_string(&processor.features).as_ptr(),
                OPTIMISE_DEFAULT,
                POSITION_INDEPENDENT,
                SMALL_CODE_MODEL,
            );
            Ok(Owned::new(machine, self.LLVMDisposeTargetMachine))
        }
    }

    /// The text is vectorised and unrolled already, so these few passes do what `default<O2>` would, in less time.
    fn passes_for(&self, text: &str) -> CString {
        // From version 18 on, a named `instcombine` aborts unless it reaches a fixed point in one go.
        let combine = if self.version()[0] >= 18 { "instcombine<no-verify-fixpoint>" } else { "instcombine" };
        // With this, code that runs one thread at a time tests four points of a grid, or boxes of a mesh, at once.
        let vectorise = if text.starts_with(SCALAR_HEADING) { "slp-vectorizer," } else { "" };
        c_string(&format!(
            "function(sroa,early-cse<memssa>,{combine},simplifycfg,loop-mssa(licm),gvn,dse,adce,{vectorise}\
             {combine},simplifycfg)"
        ))
    }
}

fn initialise(library: &libloading::Library, architecture: Architecture) -> Result<(), String> {
    let name = match architecture {
        Architecture::X86_64 => "X86",
        Architecture::Aarch64 => "AArch64",
    };
    for part in ["TargetInfo", "Target", "TargetMC", "AsmPrinter"] {
        // SAFETY: these functions take and return nothing, and may be called more than once.
        unsafe {
            let function = library.get::<unsafe extern "C" fn()>(&format!("LLVMInitialize{name}{part}")[..]);
            function.map_err(|_| format!("it was built without its {name} target"))?();
        }
    }
    Ok(())
}

impl Interface for Api {
    fn version(&self) -> [u32; 3] {
        let [mut major, mut minor, mut patch] = [0; 3];
        // SAFETY: the three pointers are valid for writes.
        unsafe { (self.LLVMGetVersion)(&raw mut major, &raw mut minor, &raw mut patch) };
        [major, minor, patch]
    }

    fn host(&self, architecture: Architecture) -> Processor {
        // SAFETY: both functions hand a string over.
        unsafe {
            let name = take_string((self.LLVMGetHostCPUName)(), self.LLVMDisposeMessage);
            let features = take_string((self.LLVMGetHostCPUFeatures)(), self.LLVMDisposeMessage);
            Processor::new(architecture, &name, &features)
        }
    }

    fn translate(&self, text: &str, processor: &Processor, file_type: FileType) -> Result<Vec<u8>, String> {
        let passes = self.passes_for(text);
        let machine = self.target_machine(processor)?;
        // SAFETY: every object is made here and used on this thread alone. Parsing takes over the source buffer, and the
        // context owns the module. Getting an error's message consumes the error. The output outlives the slice of it.
        unsafe {
            let layout = Owned::new((self.LLVMCreateTargetDataLayout)(machine.0), self.LLVMDisposeTargetData);
            let layout = take_string((self.LLVMCopyStringRepOfTargetData)(layout.0), self.LLVMDisposeMessage);
            let text = with_target(text, processor, &layout);
            let source =
                (self.LLVMCreateMemoryBufferWithMemoryRangeCopy)(text.as_ptr().cast(), text.len(), c"kernel".as_ptr());

            let context = Owned::new((self.LLVMContextCreate)(), self.LLVMContextDispose);
            let mut module = null_mut();
            self.status(|message| (self.LLVMParseIRInContext)(context.0, source, &raw mut module, message))?;
            self.status(|message| (self.LLVMVerifyModule)(module, RETURN_STATUS, message))?;

            let options = Owned::new((self.LLVMCreatePassBuilderOptions)(), self.LLVMDisposePassBuilderOptions);
            let error = (self.LLVMRunPasses)(module, passes.as_ptr(), machine.0, options.0);
            if !error.is_null() {
                return Err(take_string((self.LLVMGetErrorMessage)(error), self.LLVMDisposeErrorMessage));
            }

            let emit = self.LLVMTargetMachineEmitToMemoryBuffer;
            let mut output = null_mut();
            self.status(|message| emit(machine.0, module, file_type as c_int, message, &raw mut output))?;
            let output = Owned::new(output, self.LLVMDisposeMemoryBuffer);
            Ok(std::slice::from_raw_parts((self.LLVMGetBufferStart)(output.0), (self.LLVMGetBufferSize)(output.0))
                .to_vec())
        }
    }
}
