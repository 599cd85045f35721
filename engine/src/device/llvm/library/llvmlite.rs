//! The LLVM in the Python package llvmlite, which hides LLVM's C interface behind functions of its own.
//!
//! Those functions are private to llvmlite, so only releases whose source has been compared with the declarations here are
//! used. llvmlite's lock is in its Python code, and guards the global context and the objects that Python threads share. Nothing
//! here touches those, so weft compiles on several threads, beside Numba, without it.
#![expect(unsafe_code, reason = "calls llvmlite's library")]

use std::ffi::{c_char, c_int, c_uint};
use std::ops::RangeInclusive;
use std::path::Path;
use std::ptr::null_mut;

use weft_kernels::emit::llvm::SCALAR_HEADING;

use super::ffi::{FileType, Interface, Owned, Ref, c_string, functions, load, take_string, with_target};
use crate::device::llvm::processor::{Architecture, Processor};

pub(in crate::device::llvm) const FILE_NAMES: [&str; 3] = ["libllvmlite.so", "libllvmlite.dylib", "llvmlite.dll"];
/// The releases that weft knows, as pip spells them.
pub(in crate::device::llvm) const REQUIREMENT: &str = "llvmlite>=0.45,<0.51";
const MINOR_RELEASES: RangeInclusive<u32> = 45..=50;
/// The major versions of LLVM that those releases carry.
const LLVM_VERSIONS: [u32; 2] = [20, 22];

const SPEED_LEVEL: c_int = 2;
/// A last argument that llvmlite dropped in 0.48. Later releases ignore the register that it is passed in.
const SIZE_LEVEL: c_int = 0;

functions! {
    fn LLVMPY_GetVersionInfo() -> c_uint;
    fn LLVMPY_InitializeNativeTarget();
    fn LLVMPY_InitializeNativeAsmPrinter();
    fn LLVMPY_DisposeString(*mut c_char);
    fn LLVMPY_GetHostCPUName(*mut *mut c_char);
    fn LLVMPY_GetHostCPUFeatures(*mut *mut c_char) -> c_int;
    fn LLVMPY_GetTargetFromTriple(*const c_char, *mut *mut c_char) -> Ref;
    fn LLVMPY_CreateTargetMachine(
        Ref, *const c_char, *const c_char, *const c_char, c_int, *const c_char, *const c_char, c_int, c_int, *const c_char
    ) -> Ref;
    fn LLVMPY_DisposeTargetMachine(Ref);
    fn LLVMPY_CreateTargetMachineData(Ref) -> Ref;
    fn LLVMPY_CopyStringRepOfTargetData(Ref, *mut *mut c_char);
    fn LLVMPY_DisposeTargetData(Ref);
    fn LLVMPY_ContextCreate() -> Ref;
    fn LLVMPY_ContextDispose(Ref);
    fn LLVMPY_ParseAssembly(Ref, *const c_char, *mut *mut c_char) -> Ref;
    fn LLVMPY_VerifyModule(Ref, *mut *mut c_char) -> c_int;
    fn LLVMPY_CreatePipelineTuningOptions() -> Ref;
    fn LLVMPY_PTOSetLoopInterleaving(Ref, bool);
    fn LLVMPY_PTOSetLoopVectorization(Ref, bool);
    fn LLVMPY_PTOSetLoopUnrolling(Ref, bool);
    fn LLVMPY_PTOSetSLPVectorization(Ref, bool);
    fn LLVMPY_DisposePipelineTuningOptions(Ref);
    fn LLVMPY_CreatePassBuilder(Ref, Ref) -> Ref;
    fn LLVMPY_DisposePassBuilder(Ref);
    fn LLVMPY_buildPerModuleDefaultPipeline(Ref, c_int, c_int) -> Ref;
    fn LLVMPY_RunNewModulePassManager(Ref, Ref, Ref);
    fn LLVMPY_DisposeNewModulePassManger(Ref);
    fn LLVMPY_TargetMachineEmitToMemory(Ref, Ref, c_int, *mut *mut c_char) -> Ref;
    fn LLVMPY_GetBufferStart(Ref) -> *const u8;
    fn LLVMPY_GetBufferSize(Ref) -> usize;
    fn LLVMPY_DisposeMemoryBuffer(Ref);
}

impl Api {
    pub(super) fn open(path: &Path) -> Result<Api, String> {
        let unknown = |what: String| format!("{what}, and weft needs {REQUIREMENT}");
        // The library lies in `llvmlite/binding`.
        let package = path.with_file_name("..");
        if let Some(release) = release_of(&package).filter(|release| !is_known(release)) {
            return Err(unknown(format!("it is llvmlite {release}")));
        }
        if cfg!(windows) {
            // The wheel's C++ runtime, which otherwise only Python's `import llvmlite` lets Windows find.
            for file in std::fs::read_dir(package.join("../llvmlite.libs")).into_iter().flatten().flatten() {
                let _ = load(&file.path());
            }
        }
        let library = load(path)?;
        let api = Api::resolve(library).map_err(|missing| unknown(format!("it has no `{missing}`")))?;
        let [major, ..] = api.version();
        if !LLVM_VERSIONS.contains(&major) {
            return Err(unknown(format!("it is an llvmlite with LLVM {major}")));
        }
        // SAFETY: both take and return nothing, and may be called more than once.
        unsafe {
            (api.LLVMPY_InitializeNativeTarget)();
            (api.LLVMPY_InitializeNativeAsmPrinter)();
        }
        // The tests compile for other machines too.
        #[cfg(test)]
        for part in ["TargetInfos", "Targets", "TargetMCs", "AsmPrinters"] {
            // SAFETY: as above.
            unsafe { library.get::<unsafe extern "C" fn()>(&format!("LLVMPY_InitializeAll{part}")[..]).unwrap()() };
        }
        Ok(api)
    }

    /// Makes a call that may hand a string over through its last argument.
    unsafe fn with_string<T>(&self, call: impl FnOnce(*mut *mut c_char) -> T) -> (T, String) {
        let mut text = null_mut();
        let result = call(&raw mut text);
        // SAFETY: such a call leaves the pointer null, or hands a string over.
        (result, unsafe { take_string(text, self.LLVMPY_DisposeString) })
    }

    /// Makes a call that returns an object, or else null and a message.
    unsafe fn object(&self, call: impl FnOnce(*mut *mut c_char) -> Ref) -> Result<Ref, String> {
        // SAFETY: the caller's promise.
        let (object, message) = unsafe { self.with_string(call) };
        if object.is_null() { Err(message) } else { Ok(object) }
    }

    fn target_machine(&self, processor: &Processor) -> Result<Owned, String> {
        const NO: c_int = 0;
        let triple = c_string(processor.architecture.triple());
        // SAFETY: the strings outlive the calls, and LLVM copies them.
        unsafe {
            let target = self.object(|message| (self.LLVMPY_GetTargetFromTriple)(triple.as_ptr(), message))?;
            let machine = (self.LLVMPY_CreateTargetMachine)(
                target,
                triple.as_ptr(),
                c_string(&processor.name).as_ptr(),
                c_string(&processor.features).as_ptr(),
                SPEED_LEVEL,
                c"pic".as_ptr(),
                c"small".as_ptr(),
                NO, // Whether to print machine instructions.
                NO, // Whether it is for one of LLVM's own JITs.
                c"".as_ptr(),
            );
            Ok(Owned::new(machine, self.LLVMPY_DisposeTargetMachine))
        }
    }

    /// llvmlite offers LICM, GVN and the SLP vectoriser only within LLVM's standard pipeline, so this runs that, without what
    /// the emitter has done already.
    unsafe fn optimise(&self, module: Ref, machine: &Owned, is_scalar: bool) {
        // SAFETY: the caller passes a verified module that no other thread uses. A run leaves dangling callbacks in its
        // builder, so each builder serves one run.
        unsafe {
            let tuning =
                Owned::new((self.LLVMPY_CreatePipelineTuningOptions)(), self.LLVMPY_DisposePipelineTuningOptions);
            (self.LLVMPY_PTOSetLoopInterleaving)(tuning.0, false);
            (self.LLVMPY_PTOSetLoopVectorization)(tuning.0, false);
            (self.LLVMPY_PTOSetLoopUnrolling)(tuning.0, false);
            (self.LLVMPY_PTOSetSLPVectorization)(tuning.0, is_scalar);
            let builder = (self.LLVMPY_CreatePassBuilder)(machine.0, tuning.0);
            let builder = Owned::new(builder, self.LLVMPY_DisposePassBuilder);
            let passes = (self.LLVMPY_buildPerModuleDefaultPipeline)(builder.0, SPEED_LEVEL, SIZE_LEVEL);
            let passes = Owned::new(passes, self.LLVMPY_DisposeNewModulePassManger);
            (self.LLVMPY_RunNewModulePassManager)(passes.0, module, builder.0);
        }
    }
}

/// Such as `0.50.0`. The library itself tells only LLVM's version, which has to do if it was copied out of its package.
fn release_of(package: &Path) -> Option<String> {
    let text = std::fs::read_to_string(package.join("_version.py")).ok()?;
    let is_release = |word: &&str| word.split_once('.').is_some_and(|(major, _)| major.parse::<u32>().is_ok());
    text.split(['\'', '"']).find(is_release).map(str::to_owned)
}

fn is_known(release: &str) -> bool {
    let minor = release.strip_prefix("0.").and_then(|rest| rest.split('.').next()?.parse().ok());
    minor.is_some_and(|minor| MINOR_RELEASES.contains(&minor))
}

impl Interface for Api {
    fn version(&self) -> [u32; 3] {
        // SAFETY: it takes nothing, and returns a number.
        let [_, major, minor, patch] = unsafe { (self.LLVMPY_GetVersionInfo)() }.to_be_bytes();
        [major, minor, patch].map(u32::from)
    }

    fn host(&self, architecture: Architecture) -> Processor {
        // SAFETY: both hand a string over. Where LLVM cannot list the features it gives none, and the name implies them.
        unsafe {
            let ((), name) = self.with_string(|name| (self.LLVMPY_GetHostCPUName)(name));
            let (_, features) = self.with_string(|features| (self.LLVMPY_GetHostCPUFeatures)(features));
            Processor::new(architecture, &name, &features)
        }
    }

    fn translate(&self, text: &str, processor: &Processor, file_type: FileType) -> Result<Vec<u8>, String> {
        let machine = self.target_machine(processor)?;
        // SAFETY: every object is made here and used on this thread alone. The context owns the module, and the output
        // outlives the slice of it.
        unsafe {
            let layout = Owned::new((self.LLVMPY_CreateTargetMachineData)(machine.0), self.LLVMPY_DisposeTargetData);
            let ((), layout) = self.with_string(|text| (self.LLVMPY_CopyStringRepOfTargetData)(layout.0, text));
            let source = c_string(&with_target(text, processor, &layout));

            let context = Owned::new((self.LLVMPY_ContextCreate)(), self.LLVMPY_ContextDispose);
            let module = self.object(|message| (self.LLVMPY_ParseAssembly)(context.0, source.as_ptr(), message))?;
            let (status, message) = self.with_string(|message| (self.LLVMPY_VerifyModule)(module, message));
            if status != 0 {
                return Err(message);
            }
            self.optimise(module, &machine, text.starts_with(SCALAR_HEADING));

            let emit = self.LLVMPY_TargetMachineEmitToMemory;
            let output = self.object(|message| emit(machine.0, module, file_type as c_int, message))?;
            let output = Owned::new(output, self.LLVMPY_DisposeMemoryBuffer);
            let start = (self.LLVMPY_GetBufferStart)(output.0);
            Ok(std::slice::from_raw_parts(start, (self.LLVMPY_GetBufferSize)(output.0)).to_vec())
        }
    }
}
