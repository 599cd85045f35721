//! Where LLVM may be on each system, and how to install it there.
//!
//! Nothing here asks the system itself, and paths are text, so that any system can test the lists of all three.

use super::library::{LLVMLITE_FILE_NAMES, LLVMLITE_REQUIREMENT, OLDEST_VERSION};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum System {
    /// Or any other Unix.
    Linux,
    MacOs,
    Windows,
}

/// Gives an environment variable's value.
pub(super) type Environment<'a> = &'a dyn Fn(&str) -> Option<String>;

impl System {
    pub const HOST: System = if cfg!(windows) {
        System::Windows
    } else if cfg!(target_os = "macos") {
        System::MacOs
    } else {
        System::Linux
    };

    /// The folders to search, in order: the user's own, the system's, and then llvmlite in an active Python environment. A
    /// `*` stands for the rest of a folder's name, which is a version. `architecture` is as Rust names it.
    pub fn folders(self, architecture: &str, environment: Environment<'_>) -> Vec<String> {
        let mut folders = Folders { system: self, environment, list: Vec::new() };
        match self {
            System::Linux => {
                folders.under("LD_LIBRARY_PATH", "");
                folders.under("CONDA_PREFIX", "/lib");
                folders.beside_programs();
                folders.add(&["/usr/local/lib", "/usr/lib64", "/usr/lib"]);
                folders.add(&[&format!("/usr/lib/{architecture}-linux-gnu"), "/usr/lib/llvm-*/lib"]);
                folders.under("HOMEBREW_PREFIX", "/opt/llvm/lib");
                folders.under("HOMEBREW_PREFIX", "/opt/llvm@*/lib");
            }
            System::MacOs => {
                folders.under("DYLD_LIBRARY_PATH", "");
                folders.under("CONDA_PREFIX", "/lib");
                folders.beside_programs();
                folders.under("HOMEBREW_PREFIX", "/opt/llvm/lib");
                folders.under("HOMEBREW_PREFIX", "/opt/llvm@*/lib");
                folders.add(&["/opt/homebrew/opt/llvm/lib", "/opt/homebrew/opt/llvm@*/lib"]);
                folders.add(&["/usr/local/opt/llvm/lib", "/usr/local/opt/llvm@*/lib"]);
                folders.add(&["/opt/local/libexec/llvm-*/lib", "/usr/local/lib"]);
            }
            System::Windows => {
                folders.under("CONDA_PREFIX", r"\Library\bin");
                folders.under("PATH", "");
                folders.under("ProgramFiles", r"\LLVM\bin");
                folders.add(&[r"C:\Program Files\LLVM\bin"]);
            }
        }
        let llvmlite = match self {
            System::Windows => r"\Lib\site-packages\llvmlite\binding",
            System::Linux | System::MacOs => "/lib/python3*/site-packages/llvmlite/binding",
        };
        folders.under("VIRTUAL_ENV", llvmlite);
        folders.under("CONDA_PREFIX", llvmlite);
        folders.list
    }

    /// Whether a file of this name may be the whole of LLVM, and not one of its parts.
    pub fn is_library(self, name: &str) -> bool {
        let is_shared_library = match self {
            System::Linux => name.ends_with(".so") || name.contains(".so."),
            System::MacOs => name.ends_with(".dylib"),
            System::Windows => name.ends_with(".dll"),
        };
        let is_llvm = ["libLLVM.", "libLLVM-", "LLVM-C.", "LLVM-C-"].iter().any(|start| name.starts_with(start));
        is_shared_library && (is_llvm || LLVMLITE_FILE_NAMES.contains(&name))
    }

    /// How to get the fast path.
    pub fn advice(self) -> String {
        let commands = match self {
            System::Linux => "`apt install libllvm19`, `dnf install llvm-libs`",
            System::MacOs => "`brew install llvm`",
            System::Windows => "`winget install LLVM.LLVM`",
        };
        format!(
            "install LLVM {OLDEST_VERSION} or later ({commands}), or `pip install \"{LLVMLITE_REQUIREMENT}\"` in an active \
             Python environment, or set WEFT_LLVM to the library of either"
        )
    }

    /// Whether the path means the same in every working directory.
    fn is_absolute(self, path: &str) -> bool {
        match self {
            System::Windows => path.starts_with(r"\\") || matches!(path.get(1..3), Some(r":\" | ":/")),
            System::Linux | System::MacOs => path.starts_with('/'),
        }
    }
}

/// A list without repeats.
struct Folders<'a> {
    system: System,
    environment: Environment<'a>,
    list: Vec<String>,
}

impl Folders<'_> {
    fn add(&mut self, folders: &[&str]) {
        for &folder in folders {
            if !self.list.iter().any(|known| known == folder) {
                self.list.push(folder.to_owned());
            }
        }
    }

    /// Adds each folder that a variable lists, with a suffix.
    fn under(&mut self, variable: &str, suffix: &str) {
        for folder in self.listed_in(variable) {
            self.add(&[&format!("{folder}{suffix}")]);
        }
    }

    /// Adds the `lib` beside each `bin` on the `PATH`.
    fn beside_programs(&mut self) {
        for prefix in self.listed_in("PATH").iter().filter_map(|folder| folder.strip_suffix("/bin")) {
            self.add(&[&format!("{prefix}/lib")]);
        }
    }

    /// Relative entries are left out, or running a scene in a downloaded folder could load a library from it.
    fn listed_in(&self, variable: &str) -> Vec<String> {
        let value = (self.environment)(variable).unwrap_or_default();
        let entries = value.split(if self.system == System::Windows { ';' } else { ':' });
        let folders = entries.map(|entry| entry.trim_matches('"').trim_end_matches(['/', '\\']));
        folders.filter(|folder| self.system.is_absolute(folder)).map(str::to_owned).collect()
    }
}
