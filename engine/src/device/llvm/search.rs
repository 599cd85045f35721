//! Finds the first LLVM that works, and remembers why the others did not.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, OnceLock, PoisonError};

use weft_kernels::Diagnostic;

use super::jit::Jit;
use super::library::Library;
use super::places::System;
use super::processor::Architecture;
use super::self_test;

const NO_CODE_GENERATOR: &str = "weft generates code only for x86-64 and AArch64";

/// The files and folders that the host program has offered.
static OFFERED: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

pub(in crate::device) fn offer(place: PathBuf) {
    OFFERED.lock().unwrap_or_else(PoisonError::into_inner).push(place);
}

#[derive(Default)]
pub(in crate::device) struct Search {
    pub(super) found: Option<Jit>,
    /// The libraries that were of no use, each with the reason.
    rejected: Vec<(PathBuf, String)>,
    /// The folders that held no library.
    empty: Vec<PathBuf>,
    /// Whether `WEFT_LLVM` named the only place to try.
    is_confined: bool,
}

impl Search {
    /// The one search of this process, which the first call makes.
    pub fn outcome() -> &'static Search {
        static OUTCOME: OnceLock<Search> = OnceLock::new();
        OUTCOME.get_or_init(|| match (Architecture::HOST, std::env::var_os("WEFT_LLVM")) {
            (None, _) => Search::default(),
            (Some(host), Some(named)) => Search { is_confined: true, ..Search::of([Place::named(named.into())], host) },
            (Some(host), None) => Search::of(usual_places(), host),
        })
    }

    fn of(places: impl IntoIterator<Item = Place>, host: Architecture) -> Search {
        let mut search = Search::default();
        // A library often has several names.
        let mut tried = HashSet::new();
        for place in places {
            let files = place.libraries();
            if files.is_empty() {
                search.empty.push(place.into_path());
            }
            for file in files {
                if !tried.insert(file.canonicalize().unwrap_or_else(|_| file.clone())) {
                    continue;
                }
                match open_and_test(&file, host) {
                    Ok(jit) => return Search { found: Some(jit), ..search },
                    Err(reason) => search.rejected.push((file, reason)),
                }
            }
        }
        search
    }

    /// Why kernels are interpreted, when nothing was found.
    pub fn warning(&self) -> Diagnostic {
        let warning =
            |reason: &str| Diagnostic::warning(format!("kernels will be interpreted, which is slower: {reason}"));
        if Architecture::HOST.is_none() {
            return warning(NO_CODE_GENERATOR);
        }
        let warning = match (&self.rejected[..], &self.empty[..]) {
            ([(file, reason), ..], _) if self.is_confined => {
                warning(&format!("WEFT_LLVM names {}, but {reason}", file.display()))
            }
            (_, [folder]) if self.is_confined => {
                warning(&format!("WEFT_LLVM names {}, but there is no LLVM in it", folder.display()))
            }
            _ => self
                .rejections()
                .fold(warning("no usable LLVM was found"), Diagnostic::note)
                .note("`weft devices` lists the folders that were searched"),
        };
        warning.help(System::HOST.advice())
    }

    /// What was tried and, if nothing worked, what to do.
    pub fn report(&self) -> Vec<String> {
        if Architecture::HOST.is_none() {
            return vec![NO_CODE_GENERATOR.to_owned()];
        }
        let mut lines = Vec::new();
        if self.is_confined {
            lines.push("WEFT_LLVM is set, so nothing else is tried".to_owned());
        }
        lines.extend(self.empty.iter().map(|folder| format!("{}: no LLVM there", folder.display())));
        lines.extend(self.rejections());
        lines.push(match &self.found {
            Some(jit) => format!("{}: passed its self-test, and is in use", jit.library.path.display()),
            None => format!("for the fast path, {}", System::HOST.advice()),
        });
        lines
    }

    fn rejections(&self) -> impl Iterator<Item = String> {
        self.rejected.iter().map(|(file, reason)| format!("{}: {reason}", file.display()))
    }
}

fn open_and_test(file: &Path, host: Architecture) -> Result<Jit, String> {
    let jit = Jit::new(Library::open(file, host)?, host);
    // A parser's message goes on to quote the source.
    let first_line = |reason: String| reason.lines().next().unwrap_or_default().to_owned();
    self_test::run(&jit).map_err(|reason| format!("it failed its self-test: {}", first_line(reason)))?;
    Ok(jit)
}

enum Place {
    /// Or a bare name, which the system's loader looks up.
    File(PathBuf),
    Folder(PathBuf),
    /// As `System::folders` gives it.
    Pattern(String),
}

impl Place {
    fn named(path: PathBuf) -> Place {
        if path.is_dir() { Place::Folder(path) } else { Place::File(path) }
    }

    /// The newest first.
    fn libraries(&self) -> Vec<PathBuf> {
        let libraries_in = |folder: &Path| newest_first(folder, |name| System::HOST.is_library(name));
        match self {
            Place::File(file) => vec![file.clone()],
            Place::Folder(folder) => libraries_in(folder),
            Place::Pattern(pattern) => folders_matching(pattern).iter().flat_map(|it| libraries_in(it)).collect(),
        }
    }

    fn into_path(self) -> PathBuf {
        match self {
            Place::File(path) | Place::Folder(path) => path,
            Place::Pattern(pattern) => pattern.into(),
        }
    }
}

fn usual_places() -> impl Iterator<Item = Place> {
    let offered = OFFERED.lock().unwrap_or_else(PoisonError::into_inner).clone();
    // Asking `rustc` takes tens of milliseconds, so it comes after the toolchain that built this program.
    let built_with = option_env!("WEFT_BUILD_SYSROOT").map(PathBuf::from);
    let current = std::iter::once_with(current_sysroot).flatten();
    let other = current.filter(|root| Some(root.as_path()) != option_env!("WEFT_BUILD_SYSROOT").map(Path::new));
    let toolchains = built_with.into_iter().chain(other).map(|root| Place::Folder(root.join("lib")));
    let folders = System::HOST.folders(std::env::consts::ARCH, &|name| std::env::var(name).ok());
    offered.into_iter().map(Place::named).chain(toolchains).chain(folders.into_iter().map(Place::Pattern))
}

fn current_sysroot() -> Option<PathBuf> {
    let output =
        Command::new("rustc").args(["--print", "sysroot"]).output().ok().filter(|output| output.status.success())?;
    Some(String::from_utf8(output.stdout).ok()?.trim().into())
}

fn folders_matching(pattern: &str) -> Vec<PathBuf> {
    let parts = pattern.split_once("*/").and_then(|(head, tail)| Some((head.rsplit_once('/')?, tail)));
    let Some(((parent, start), tail)) = parts else { return vec![pattern.into()] };
    newest_first(Path::new(parent), |name| name.starts_with(start)).iter().map(|folder| folder.join(tail)).collect()
}

/// A folder's entries, by the first number in their names and then by name, both falling.
fn newest_first(folder: &Path, is_wanted: impl Fn(&str) -> bool) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let mut names: Vec<_> =
        entries.filter_map(|entry| entry.file_name().into_string().ok()).filter(|name| is_wanted(name)).collect();
    let version = |name: &str| name.split(|c: char| !c.is_ascii_digit()).find_map(|digits| digits.parse::<u32>().ok());
    names.sort_by_cached_key(|name| Reverse((version(name), name.clone())));
    names.iter().map(|name| folder.join(name)).collect()
}
