//! Where each system is searched for LLVM.

use crate::device::llvm::places::System;

fn folders(system: System, variables: &[(&str, &str)]) -> Vec<String> {
    system.folders("aarch64", &|name| {
        variables.iter().find(|(known, _)| *known == name).map(|(_, value)| (*value).into())
    })
}

#[test]
fn the_folders_on_linux() {
    let variables = [
        ("PATH", "/opt/llvm 19/bin/:bin::/usr/bin:/usr/games:/home/ada/conda/bin"),
        ("LD_LIBRARY_PATH", "/cluster/llvm/lib64:."),
        ("CONDA_PREFIX", "/home/ada/conda"),
        ("VIRTUAL_ENV", "/home/ada/venv"),
        ("HOMEBREW_PREFIX", "/brew"),
    ];
    let expected = [
        "/cluster/llvm/lib64",
        "/home/ada/conda/lib",
        "/opt/llvm 19/lib",
        "/usr/lib",
        "/usr/local/lib",
        "/usr/lib64",
        "/usr/lib/aarch64-linux-gnu",
        "/usr/lib/llvm-*/lib",
        "/brew/opt/llvm/lib",
        "/brew/opt/llvm@*/lib",
        "/home/ada/venv/lib/python3*/site-packages/llvmlite/binding",
        "/home/ada/conda/lib/python3*/site-packages/llvmlite/binding",
    ];
    assert_eq!(folders(System::Linux, &variables), expected);
}

#[test]
fn the_folders_on_macos() {
    let homebrew_and_macports = [
        "/opt/homebrew/opt/llvm/lib",
        "/opt/homebrew/opt/llvm@*/lib",
        "/usr/local/opt/llvm/lib",
        "/usr/local/opt/llvm@*/lib",
        "/opt/local/libexec/llvm-*/lib",
        "/usr/local/lib",
    ];
    assert_eq!(folders(System::MacOs, &[]), homebrew_and_macports);

    let variables = [("PATH", "/Users/ada/llvm/bin"), ("CONDA_PREFIX", "/conda"), ("HOMEBREW_PREFIX", "/opt/homebrew")];
    let own = ["/conda/lib", "/Users/ada/llvm/lib"];
    let llvmlite = ["/conda/lib/python3*/site-packages/llvmlite/binding"];
    assert_eq!(folders(System::MacOs, &variables), [&own[..], &homebrew_and_macports, &llvmlite].concat());
}

#[test]
fn the_folders_on_windows() {
    let variables = [
        ("PATH", r#"C:\Windows\System32;.;"D:\My Tools\LLVM\bin\";;\\server\tools;D:relative"#),
        ("CONDA_PREFIX", r"C:\conda"),
        ("VIRTUAL_ENV", r"C:\work\.venv"),
        ("ProgramFiles", r"E:\Programs"),
    ];
    let expected = [
        r"C:\conda\Library\bin",
        r"C:\Windows\System32",
        r"D:\My Tools\LLVM\bin",
        r"\\server\tools",
        r"E:\Programs\LLVM\bin",
        r"C:\Program Files\LLVM\bin",
        r"C:\work\.venv\Lib\site-packages\llvmlite\binding",
        r"C:\conda\Lib\site-packages\llvmlite\binding",
    ];
    assert_eq!(folders(System::Windows, &variables), expected);
}

#[test]
fn each_system_knows_its_own_libraries_and_its_own_package_manager() {
    let systems = [
        (System::Linux, "apt install", &["libLLVM.so.22.1-rust-1.95.0-stable", "libLLVM-16.so.1", "libllvmlite.so"]),
        (System::MacOs, "brew install", &["libLLVM.dylib", "libLLVM.20.1.dylib", "libllvmlite.dylib"]),
        (System::Windows, "winget install", &["LLVM-C.dll", "libLLVM-19.dll", "llvmlite.dll"]),
    ];
    for (system, ..) in systems {
        for (other, command, names) in systems {
            assert_eq!(system.advice().contains(command), system == other);
            assert!(names.iter().all(|name| system.is_library(name) == (system == other)), "{system:?} {names:?}");
        }
        for part in ["libLLVMCore.so", "libLLVMSPIRVLib.so.15", "libLLVMDemangle.dylib", "libLLVM-19.a", "LLVM-C.lib"] {
            assert!(!system.is_library(part), "{system:?} {part}");
        }
    }
}
