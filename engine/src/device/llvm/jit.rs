//! Turns LLVM IR text into code in this process.
#![expect(unsafe_code, reason = "calls LLVM's C interface")]

use std::ffi::{CStr, CString, c_char, c_int};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicUsize, Ordering};

use blake3::{Hash, Hasher};
use weft_kernels::emit::llvm::SCALAR_HEADING;

use super::library::{Api, Loaded, Ref};

const OPTIMISE_DEFAULT: c_int = 2;
const POSITION_INDEPENDENT: c_int = 2;
const SMALL_CODE_MODEL: c_int = 3;
const RETURN_STATUS: c_int = 2;
const ASSEMBLY_FILE: c_int = 0;
const OBJECT_FILE: c_int = 1;

pub(super) struct Jit {
    pub library: Loaded,
    session: Handle,
    triple: String,
    data_layout: String,
    pub host: Processor,
    /// Has taken in all that shapes the code but the text and the processor.
    toolchain: Hasher,
    functions: AtomicUsize,
}

/// A processor as LLVM names it.
#[derive(Clone)]
pub(super) struct Processor {
    pub name: String,
    pub features: String,
}

/// A compiled function, which is unloaded when this is dropped.
pub(super) struct Code {
    jit: &'static Jit,
    tracker: Handle,
    pub address: usize,
}

/// An object of ORC.
struct Handle(Ref);

// SAFETY: ORC locks its own objects, and allows calls from any thread.
unsafe impl Send for Handle {}
// SAFETY: as for `Send`.
unsafe impl Sync for Handle {}

/// An object that is disposed of on drop.
struct Owned(Ref, unsafe extern "C" fn(Ref));

impl Drop for Owned {
    fn drop(&mut self) {
        // SAFETY: each is made from an object and the function that disposes of its kind, and nothing else frees it.
        unsafe { self.1(self.0) }
    }
}

impl Api {
    /// Copies and frees a string that LLVM has handed over.
    unsafe fn message(&self, text: *mut c_char) -> String {
        if text.is_null() {
            return String::new();
        }
        // SAFETY: the caller passes a string from LLVM that it owns.
        unsafe {
            let copy = CStr::from_ptr(text).to_string_lossy().into_owned();
            (self.LLVMDisposeMessage)(text);
            copy
        }
    }

    /// Makes a call that returns a failure flag, and writes a message.
    unsafe fn status(&self, call: impl FnOnce(*mut *mut c_char) -> c_int) -> Result<(), String> {
        let mut text = null_mut();
        let has_failed = call(&raw mut text) != 0;
        // SAFETY: such a call leaves the pointer null, or hands a string over.
        let message = unsafe { self.message(text) };
        if has_failed { Err(message) } else { Ok(()) }
    }

    /// Consumes an `LLVMErrorRef`.
    unsafe fn check(&self, error: Ref) -> Result<(), String> {
        if error.is_null() {
            return Ok(());
        }
        // SAFETY: the caller passes an error that it owns. Getting its message consumes it.
        unsafe {
            let text = (self.LLVMGetErrorMessage)(error);
            let copy = CStr::from_ptr(text).to_string_lossy().into_owned();
            (self.LLVMDisposeErrorMessage)(text);
            Err(copy)
        }
    }
}

/// Of weft's build, only this file stands between a module's text and its code. Vendors patch LLVM without changing its
/// version, so the library's size and date count too.
pub(super) fn toolchain(library: &Loaded, triple: &str) -> Hasher {
    let file = std::fs::metadata(&library.path).ok().map(|file| (file.len(), file.modified().ok()));
    let mut hasher = Hasher::new();
    hasher.update(include_bytes!("jit.rs"));
    hasher.update(format!("{:?}", (env!("CARGO_PKG_VERSION"), library.version, file, triple)).as_bytes());
    hasher
}

fn c_string(text: &str) -> CString {
    CString::new(text).unwrap_or_default()
}

impl Jit {
    pub fn new(library: Loaded) -> Result<Jit, String> {
        let api = &library.api;
        let (mut session, mut generator) = (null_mut(), null_mut());
        // SAFETY: a null builder asks for the defaults. The session is never disposed of, so its strings stay valid,
        // and its library takes over the generator, which finds the C library's functions.
        let (triple, data_layout, host) = unsafe {
            api.check((api.LLVMOrcCreateLLJIT)(&raw mut session, null_mut()))?;
            let prefix = (api.LLVMOrcLLJITGetGlobalPrefix)(session);
            api.check((api.LLVMOrcCreateDynamicLibrarySearchGeneratorForProcess)(
                &raw mut generator,
                prefix,
                null_mut(),
                null_mut(),
            ))?;
            (api.LLVMOrcJITDylibAddGenerator)((api.LLVMOrcLLJITGetMainJITDylib)(session), generator);
            let text = |text| CStr::from_ptr(text).to_string_lossy().into_owned();
            let host = Processor {
                name: api.message((api.LLVMGetHostCPUName)()),
                features: api.message((api.LLVMGetHostCPUFeatures)()),
            };
            (text((api.LLVMOrcLLJITGetTripleString)(session)), text((api.LLVMOrcLLJITGetDataLayoutStr)(session)), host)
        };
        let toolchain = toolchain(&library, &triple);
        let functions = AtomicUsize::new(0);
        Ok(Jit { library, session: Handle(session), triple, data_layout, host, toolchain, functions })
    }

    /// Covers everything that shapes a module's code. The text has a kernel's helpers, constants and flags in it.
    pub fn key(&self, text: &str, processor: &Processor) -> Hash {
        let mut hasher = self.toolchain.clone();
        hasher.update(format!("{:?}", [&processor.name, &processor.features]).as_bytes());
        hasher.update(text.as_bytes()).finalize()
    }

    /// The text is vectorised and unrolled already, so these few passes do what `default<O2>` would, in less time.
    fn passes_for(&self, text: &str) -> CString {
        // From version 18 on, a named `instcombine` aborts unless it reaches a fixed point in one go.
        let combine = if self.library.version[0] >= 18 { "instcombine<no-verify-fixpoint>" } else { "instcombine" };
        // With this, code that runs one thread at a time tests four points of a grid, or boxes of a mesh, at once.
        let vectorise = if text.starts_with(SCALAR_HEADING) { "slp-vectorizer," } else { "" };
        c_string(&format!(
            "function(sroa,early-cse<memssa>,{combine},simplifycfg,loop-mssa(licm),gvn,dse,adce,{vectorise}\
             {combine},simplifycfg)"
        ))
    }

    /// Parses, verifies, optimises and compiles a module.
    fn translate(&self, text: &str, processor: &Processor, file_type: c_int) -> Result<Vec<u8>, String> {
        let api = &self.library.api;
        let passes = self.passes_for(text);
        let text = format!("target triple = \"{}\"\ntarget datalayout = \"{}\"\n{text}", self.triple, self.data_layout);
        let [triple, name, features] = [&self.triple, &processor.name, &processor.features].map(|text| c_string(text));
        let (mut target, mut module, mut output) = (null_mut(), null_mut(), null_mut());
        // SAFETY: every object is made here and used on this thread alone. Parsing takes over the source buffer, the
        // context owns the module, and the strings outlive the calls.
        unsafe {
            api.status(|message| (api.LLVMGetTargetFromTriple)(triple.as_ptr(), &raw mut target, message))?;
            let (level, relocation, model) = (OPTIMISE_DEFAULT, POSITION_INDEPENDENT, SMALL_CODE_MODEL);
            let machine = (api.LLVMCreateTargetMachine)(
                target,
                triple.as_ptr(),
                name.as_ptr(),
                features.as_ptr(),
                level,
                relocation,
                model,
            );
            let machine = Owned(machine, api.LLVMDisposeTargetMachine);
            let context = Owned((api.LLVMContextCreate)(), api.LLVMContextDispose);
            let options = Owned((api.LLVMCreatePassBuilderOptions)(), api.LLVMDisposePassBuilderOptions);
            let source =
                (api.LLVMCreateMemoryBufferWithMemoryRangeCopy)(text.as_ptr().cast(), text.len(), c"kernel".as_ptr());
            api.status(|message| (api.LLVMParseIRInContext)(context.0, source, &raw mut module, message))?;
            api.status(|message| (api.LLVMVerifyModule)(module, RETURN_STATUS, message))?;
            api.check((api.LLVMRunPasses)(module, passes.as_ptr(), machine.0, options.0))?;
            api.status(|message| {
                (api.LLVMTargetMachineEmitToMemoryBuffer)(machine.0, module, file_type, message, &raw mut output)
            })?;
        }
        let output = Owned(output, api.LLVMDisposeMemoryBuffer);
        // SAFETY: the buffer holds that many bytes, and outlives the slice.
        let bytes = unsafe {
            std::slice::from_raw_parts((api.LLVMGetBufferStart)(output.0).cast(), (api.LLVMGetBufferSize)(output.0))
        };
        Ok(bytes.to_vec())
    }

    pub fn assembly(&self, text: &str, processor: &Processor) -> Result<String, String> {
        Ok(String::from_utf8_lossy(&self.translate(text, processor, ASSEMBLY_FILE)?).into_owned())
    }

    /// Compiles a module to an object file, in which its function `@kernel` is named after the module's key.
    pub fn object(&self, text: &str, processor: &Processor, key: &Hash) -> Result<Vec<u8>, String> {
        self.translate(&text.replace("@kernel(", &format!("@k{key}(")), processor, OBJECT_FILE)
    }

    /// Loads what `object` gave for this key, in this process or another, and finds its function.
    pub fn link(&'static self, mut object: Vec<u8>, key: &Hash) -> Result<Code, String> {
        // All modules share one table of symbols, and two devices may load the same. So the function gets a new name of
        // the same length. Nothing else in the file can spell the old one, which is a hash of its source.
        let stored = format!("k{key}");
        let name =
            format!("kernel{:01$}", self.functions.fetch_add(1, Ordering::Relaxed), stored.len() - "kernel".len());
        let position = object.windows(stored.len()).rposition(|window| window == stored.as_bytes());
        object[position.ok_or("the object file has no kernel")?..][..name.len()].copy_from_slice(name.as_bytes());
        let (api, session, mut address) = (&self.library.api, self.session.0, 0);
        // SAFETY: the session takes over the copy of the object file. `Code` owns the tracker.
        unsafe {
            let copy = api.LLVMCreateMemoryBufferWithMemoryRangeCopy;
            let object = copy(object.as_ptr().cast(), object.len(), c"kernel".as_ptr());
            let tracker = (api.LLVMOrcJITDylibCreateResourceTracker)((api.LLVMOrcLLJITGetMainJITDylib)(session));
            let mut code = Code { jit: self, tracker: Handle(tracker), address: 0 };
            api.check((api.LLVMOrcLLJITAddObjectFileWithRT)(session, tracker, object))?;
            api.check((api.LLVMOrcLLJITLookup)(session, &raw mut address, c_string(&name).as_ptr()))?;
            code.address = address as usize;
            Ok(code)
        }
    }
}

impl Drop for Code {
    fn drop(&mut self) {
        let api = &self.jit.library.api;
        // SAFETY: whoever runs the code borrows this, so none of it is running.
        unsafe {
            let _ = api.check((api.LLVMOrcResourceTrackerRemove)(self.tracker.0));
            (api.LLVMOrcReleaseResourceTracker)(self.tracker.0);
        }
    }
}
