//! Code for processors and systems that the tests do not run on.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use object::{Object, ObjectSymbol};

use super::{kernel, llvm_for};
use crate::device::llvm::loader::{address_of, link};
use crate::device::llvm::processor::Architecture::{self, Aarch64, X86_64};
use crate::device::llvm::{LateTime, Llvm};
use crate::{Device, Listing, Scene};

/// The system changes nothing in the code. For each, this is the oldest processor, which needs the most help.
const MACHINES: [(&str, Architecture, &str); 3] = [
    ("AArch64 Linux", Aarch64, "generic"),
    ("Apple silicon", Aarch64, "apple-m1"),
    ("x86-64 Windows", X86_64, "x86-64"),
];

fn scenes_under(folder: &Path) -> Vec<PathBuf> {
    let paths = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    let files = paths.flat_map(|path| if path.is_dir() { scenes_under(&path) } else { vec![path] });
    files.filter(|path| path.extension() == Some("toml".as_ref())).collect()
}

/// The names and texts, for four lanes, of the kernels of each scene that builds: its own, and those made for its expressions
/// and checks.
fn conformance_modules() -> Vec<(String, String)> {
    let mut device = Device::cpu().with_lanes(4).unwrap();
    // Only what a scene's setup runs is compiled for this machine.
    device.policy.late = Some(LateTime::default());
    let mut modules = Vec::new();
    for path in scenes_under(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/conformance")) {
        let found = Scene::load(&path).and_then(|mut scene| {
            scene.on_warning(|_| ());
            scene.start(&device)?.simulation_mut().emit(Listing::LlvmIr, None)
        });
        match found {
            Ok(found) => modules.extend(found),
            Err(error) => assert!(std::fs::read_to_string(&path).unwrap().contains("expect"), "{error}"),
        }
    }
    let mut seen = HashSet::new();
    modules.retain(|(_, text)| seen.insert(text.clone()));
    modules
}

/// A module's code, and the attributes that follow it.
fn split_at_attributes(text: &str) -> (&str, &str) {
    text.split_at(text.rfind("attributes #0").unwrap())
}

/// Compiles and links each module for one machine.
fn check_symbols((machine, architecture, processor): (&str, Architecture, &str), modules: &[(String, String)]) {
    let llvm = llvm_for(architecture, processor);
    // With four lanes only the attributes depend on the processor, so the scenes need building only once.
    let sample = kernel(DEMANDING);
    let sample_here = Llvm::new().unwrap().with_lanes(4).module(&sample, &[1000]).text;
    let sample_there = llvm.module(&sample, &[1000]).text;
    let (code, attributes) = split_at_attributes(&sample_there);
    assert_eq!(code, split_at_attributes(&sample_here).0);

    // Each undefined symbol, and a kernel that has it.
    let mut undefined = BTreeMap::new();
    for (name, text) in modules {
        let text = [split_at_attributes(text).0, attributes].concat();
        let object = llvm.objects.jit.object(&text, &llvm.objects.processor).unwrap();
        let file = object::File::parse(&object[..]).unwrap();
        for symbol in file.symbols().filter(|symbol| symbol.is_undefined()) {
            undefined.insert(symbol.name().unwrap().to_owned(), name);
        }
        link(&object, &|_| Some(0)).unwrap_or_else(|reason| panic!("`{name}` on {machine}: {reason}"));
    }
    println!("{machine}: {} kernels call {:?}", modules.len(), undefined.keys());
    assert!(architecture != X86_64 || undefined.contains_key("floorf"), "SSE2 cannot round");
    undefined.retain(|name, _| address_of(name).is_none());
    assert!(undefined.is_empty(), "on {machine}, weft does not supply {undefined:?}");
}

#[test]
fn every_conformance_kernel_links_on_each_machine_with_only_what_weft_supplies() {
    let modules = &conformance_modules();
    assert!(modules.len() > 300, "only {} kernels", modules.len());
    std::thread::scope(|scope| {
        for machine in MACHINES {
            scope.spawn(move || check_symbols(machine, modules));
        }
    });
}

#[test]
fn code_that_calls_anything_else_is_refused_by_name() {
    let llvm = llvm_for(X86_64, "x86-64");
    let text = "declare void @puts()\ndefine void @kernel() {\n call void @puts()\n ret void\n}";
    let object = llvm.objects.jit.object(text, &llvm.objects.processor).unwrap();
    assert_eq!(link(&object, &address_of).err().unwrap(), "the code calls `puts`, which weft does not supply");
}

/// It needs many registers and several pages of stack, and has every operation that AArch64 may leave to a helper.
const DEMANDING: &str = "
    #[kernel]
    fn demanding(m: &mut Array<DMat4>, h: &mut Array<f16>, counts: &mut Array<i32>, most: &mut Array<f32>, k: &Array<i32>) {
        let i = tid();
        m[i] = m[k[i]].inverse() * m[i].inverse();
        h[i] = (m[i].determinant() + h[i] as f64) as f16;
        let earlier = counts.atomic_add(k[i], 1);
        most.atomic_max(earlier, (h[i] as f32).floor());
    }";

#[test]
fn aarch64_code_keeps_the_rules_of_every_system() {
    let kernel = kernel(DEMANDING);
    // The last has SVE.
    for processor in ["generic", "apple-m1", "neoverse-v2"] {
        let assembly = llvm_for(Aarch64, processor).assembly(&kernel, &[1000]).unwrap();
        let words: HashSet<_> = assembly.split(|c: char| !c.is_ascii_alphanumeric()).collect();
        assert!(words.contains("x17") && words.contains("x19"), "{processor} has registers to spare");
        assert!(!words.contains("x18") && !words.contains("w18"), "{processor} uses the system's register");
        assert!(!words.contains("z0") && !words.contains("p0"), "{processor} uses SVE");
        let mut calls = assembly.lines().filter(|line| line.starts_with("\tbl\t"));
        assert_eq!(calls.find(|call| !call.ends_with("threads")), None, "{processor} calls a helper");
        assert!(assembly.contains("x29, sp"), "{processor} has no frame pointer");
    }
}

#[test]
fn x86_64_code_touches_each_page_of_a_large_frame_itself() {
    let llvm = Llvm { lanes: 16, ..llvm_for(X86_64, "x86-64") };
    let assembly = llvm.assembly(&kernel(DEMANDING), &[1000]).unwrap();
    assert!(assembly.contains("subq\t$4096, %rsp") && !assembly.contains("chkstk"));
}

#[test]
fn neon_code_is_vectorised() {
    let cases = [
        ("(x: &mut Array<f32>, y: &Array<f32>, a: f32) { x[tid()] += a * y[tid()]; }", "fmul", ".4s"),
        ("(x: &mut Array<f64>) { x[tid()] = x[tid()].sqrt(); }", "fsqrt", ".2d"),
        ("(x: &mut Array<f32>) { x[tid()] = x[tid()].exp(); }", "fmul", ".4s"),
        ("(n: &mut Array<i32>, x: &Array<f32>) { n[tid()] = x[tid()] as i32; }", "fcvtzs", ".4s"),
        ("(p: &mut Array<Vec3>) { p[tid()] = p[tid()].normalize(); }", "fsqrt", ".4s"),
        ("(x: &mut Array<f32>) { let mut y = x[tid()]; while y > 1.0 { y *= 0.7; } x[tid()] = y; }", "fmul", ".4s"),
        (
            "(v: &mut Array2<f32>, u: &Array2<f32>) { let (i, j) = tid2(); v[[i, j]] = u[[i, (j - 1).max(0)]] - u[[i, j]]; }",
            "fsub",
            ".4s",
        ),
    ];
    for processor in ["generic", "apple-m1"] {
        let llvm = llvm_for(Aarch64, processor);
        for (text, instruction, lanes) in cases {
            let kernel = kernel(&format!("#[kernel] fn case{text}"));
            // With these shapes, even the edges of a row are run as vectors.
            let shape = if kernel.rank == Some(2) { vec![100, 100] } else { vec![1000] };
            let assembly = llvm.assembly(&kernel, &shape).unwrap();
            let uses: Vec<_> =
                assembly.lines().filter(|line| line.split_whitespace().next() == Some(instruction)).collect();
            assert!(
                !uses.is_empty() && uses.iter().all(|line| line.contains(lanes)),
                "{text} on {processor}: {uses:?}"
            );
        }
    }
}

/// SSE2 has none of these operations, so each is a call of a function that weft supplies.
#[test]
#[cfg(target_arch = "x86_64")]
fn the_supplied_functions_give_the_right_answers() -> crate::Result<()> {
    use half::f16;

    use crate::device::Backend;
    use crate::{Array, Kernels};

    let text = "
        #[kernel]
        fn all<T>(out: &mut Array2<T>, halves: &mut Array<f16>, x: &Array<T>) {
            let i = tid();
            let y = x[i];
            out[[i, 0]] = y.floor();
            out[[i, 1]] = y.ceil();
            out[[i, 2]] = y.trunc();
            out[[i, 3]] = y.round_ties_even();
            out[[i, 4]] = y.mul_add(y, -(y * y));
            out[[i, 5]] = halves[i] as T;
            halves[i] = y as f16;
        }";
    let device = Device::new("cpu", Backend::Llvm(llvm_for(X86_64, "x86-64"))).without_cache();
    let kernels = Kernels::parse("all.rs", text)?;
    macro_rules! check {
        ($float:ty, $from:ident) => {
            let x: Vec<$float> = vec![-2.5, -0.3, 0.1, 1.5, 2.5, 1000.7, 70000.1];
            let mut out = Array::<$float>::zeros([x.len(), 6])?;
            let mut halves = vec![f16::from_f32(-0.375); x.len()];
            kernels.kernel("all", &device)?.launch_over([x.len()], (&mut out, &mut halves, &x))?;
            for (i, y) in x.iter().enumerate() {
                let expected = [y.floor(), y.ceil(), y.trunc(), y.round_ties_even(), y.mul_add(*y, -(y * y)), -0.375];
                assert_eq!(std::array::from_fn(|column| out[[i, column]]), expected);
                assert_eq!(halves[i], f16::$from(*y));
            }
        };
    }
    check!(f32, from_f32);
    check!(f64, from_f64);
    Ok(())
}
