//! Finds libLLVM and loads the functions of its C interface that are needed.
#![expect(unsafe_code, reason = "loads a shared library")]

use std::ffi::{c_char, c_int, c_uint, c_void};
use std::path::{Path, PathBuf};
use std::process::Command;

use libloading::Library;

/// The first with opaque pointers by default and `LLVMGetVersion`.
const OLDEST_VERSION: c_uint = 16;
const ARCHITECTURE: &str = if cfg!(target_arch = "aarch64") { "AArch64" } else { "X86" };

/// Any of LLVM's opaque references.
pub(super) type Ref = *mut c_void;

macro_rules! functions {
    ($(fn $name:ident($($parameter:ty),*) $(-> $result:ty)?;)*) => {
        #[expect(non_snake_case, reason = "LLVM's own names")]
        pub(super) struct Api {
            $(pub $name: unsafe extern "C" fn($($parameter),*) $(-> $result)?,)*
        }

        impl Api {
            fn resolve(library: &Library) -> Result<Api, libloading::Error> {
                // SAFETY: each type is that of the function's declaration in LLVM's C headers, from version 16 on.
                unsafe { Ok(Api { $($name: *library.get(stringify!($name))?,)* }) }
            }
        }
    };
}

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
    fn LLVMContextCreate() -> Ref;
    fn LLVMContextDispose(Ref);
    fn LLVMCreateMemoryBufferWithMemoryRangeCopy(*const c_char, usize, *const c_char) -> Ref;
    fn LLVMGetBufferStart(Ref) -> *const c_char;
    fn LLVMGetBufferSize(Ref) -> usize;
    fn LLVMDisposeMemoryBuffer(Ref);
    fn LLVMParseIRInContext(Ref, Ref, *mut Ref, *mut *mut c_char) -> c_int;
    fn LLVMVerifyModule(Ref, c_int, *mut *mut c_char) -> c_int;
    fn LLVMCreatePassBuilderOptions() -> Ref;
    fn LLVMDisposePassBuilderOptions(Ref);
    fn LLVMRunPasses(Ref, *const c_char, Ref, Ref) -> Ref;
    fn LLVMTargetMachineEmitToMemoryBuffer(Ref, Ref, c_int, *mut *mut c_char, *mut Ref) -> c_int;
    fn LLVMOrcCreateLLJIT(*mut Ref, Ref) -> Ref;
    fn LLVMOrcLLJITGetDataLayoutStr(Ref) -> *const c_char;
    fn LLVMOrcLLJITGetTripleString(Ref) -> *const c_char;
    fn LLVMOrcLLJITGetGlobalPrefix(Ref) -> c_char;
    fn LLVMOrcLLJITGetMainJITDylib(Ref) -> Ref;
    fn LLVMOrcCreateDynamicLibrarySearchGeneratorForProcess(*mut Ref, c_char, Ref, Ref) -> Ref;
    fn LLVMOrcJITDylibAddGenerator(Ref, Ref);
    fn LLVMOrcJITDylibCreateResourceTracker(Ref) -> Ref;
    fn LLVMOrcResourceTrackerRemove(Ref) -> Ref;
    fn LLVMOrcReleaseResourceTracker(Ref);
    fn LLVMOrcLLJITAddObjectFileWithRT(Ref, Ref, Ref) -> Ref;
    fn LLVMOrcLLJITLookup(Ref, *mut u64, *const c_char) -> Ref;
}

pub(super) struct Loaded {
    pub api: Api,
    /// Major, minor and patch.
    pub version: [u32; 3],
    pub path: PathBuf,
}

/// The first usable library, or why there is none. `WEFT_LLVM` names the only file or folder to try.
pub(super) fn load() -> Result<Loaded, String> {
    if !cfg!(any(target_arch = "x86_64", target_arch = "aarch64")) {
        return Err("weft generates code only for x86-64 and AArch64".into());
    }
    if let Some(chosen) = std::env::var_os("WEFT_LLVM").map(PathBuf::from) {
        let file = libraries_in(&chosen).into_iter().next().unwrap_or(chosen);
        return open(&file).map_err(|reason| format!("WEFT_LLVM names {}, but {reason}", file.display()));
    }
    // Asking `rustc` takes tens of milliseconds, so it comes after the toolchain that built this program.
    let built_with = option_env!("WEFT_BUILD_SYSROOT").map(PathBuf::from);
    let sysroots = built_with.into_iter().chain(std::iter::once_with(current_sysroot).flatten());
    let system = ["/opt/homebrew/opt/llvm/lib", "/usr/local/opt/llvm/lib", "/usr/local/lib", "/usr/lib64", "/usr/lib"];
    let debian = format!("/usr/lib/{}-linux-gnu", std::env::consts::ARCH);
    let others = system.into_iter().chain([&debian[..], r"C:\Program Files\LLVM\bin"]).map(PathBuf::from);
    let mut files = sysroots.map(|root| root.join("lib")).chain(others).flat_map(|folder| libraries_in(&folder));
    files
        .find_map(|file| open(&file).ok())
        .ok_or_else(|| format!("no libLLVM of version {OLDEST_VERSION} or later was found"))
}

fn current_sysroot() -> Option<PathBuf> {
    let output =
        Command::new("rustc").args(["--print", "sysroot"]).output().ok().filter(|output| output.status.success())?;
    Some(String::from_utf8(output.stdout).ok()?.trim().into())
}

/// By falling name, so that the newest version comes first.
fn libraries_in(folder: &Path) -> Vec<PathBuf> {
    let is_llvm = |name: &str| {
        name == "LLVM-C.dll" || (name.starts_with("libLLVM") && (name.contains(".so") || name.ends_with(".dylib")))
    };
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let mut files: Vec<_> =
        entries.filter(|entry| entry.file_name().to_str().is_some_and(is_llvm)).map(|entry| entry.path()).collect();
    files.sort_by(|a, b| b.cmp(a));
    files
}

fn open(path: &Path) -> Result<Loaded, String> {
    // SAFETY: loading runs the library's initialisers, which for LLVM are harmless. Its symbols stay local, so it can
    // live beside a graphics driver's own LLVM.
    let library = unsafe { Library::new(path) }.map_err(|error| format!("it cannot be loaded: {error}"))?;
    // LLVM does not survive being unloaded.
    let library: &'static Library = Box::leak(Box::new(library));
    let too_old = |_| format!("it is not LLVM {OLDEST_VERSION} or later");
    let api = Api::resolve(library).map_err(too_old)?;
    let [mut major, mut minor, mut patch] = [0; 3];
    // SAFETY: the three pointers are valid for writes.
    unsafe { (api.LLVMGetVersion)(&raw mut major, &raw mut minor, &raw mut patch) };
    for part in ["TargetInfo", "Target", "TargetMC", "AsmPrinter"] {
        // SAFETY: these functions take and return nothing, and may be called more than once.
        unsafe {
            library
                .get::<unsafe extern "C" fn()>(&format!("LLVMInitialize{ARCHITECTURE}{part}")[..])
                .map_err(too_old)?()
        };
    }
    Ok(Loaded { api, version: [major, minor, patch], path: path.to_owned() })
}
