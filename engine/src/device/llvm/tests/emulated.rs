//! AArch64 code, linked by weft's own loader and run by qemu-user.

use std::process::Command;

use bytemuck::{Pod, cast_slice, pod_collect_to_vec};
use glam::Vec3;
use half::f16;
use object::elf::{self, FileHeader64, Ident, ProgramHeader64};
use object::{LittleEndian, U16, U32, U64, bytes_of};

use super::{kernel, llvm_for, skip};
use crate::device::llvm::Llvm;
use crate::device::llvm::loader::link;
use crate::device::llvm::processor::Architecture::Aarch64;

/// Not a multiple of the lanes, so that the last vector is masked.
const COUNT: usize = 203;

/// LLVM's name for a processor, and qemu's for one that has its features. The first lacks the atomics of later ones.
const PROCESSORS: [(&str, &str); 2] = [("generic", "cortex-a53"), ("apple-m1", "max")];

/// `mov x8, x3; svc #0; ret`, which makes the system call that its fourth argument names.
const SYSTEM_CALL: [u32; 3] = [0xaa03_03e8, 0xd400_0001, 0xd65f_03c0];
const WRITE: u32 = 64;
const EXIT: u32 = 93;

/// A Linux program whose file is also its memory.
struct Executable(Vec<u8>);

impl Executable {
    const BASE: u64 = 0x1000_0000;
    const PAGE: usize = 4096;

    fn new() -> Executable {
        Executable(vec![0; Executable::PAGE])
    }

    /// Gives the bytes' address, which starts a page.
    fn add(&mut self, bytes: &[u8]) -> u64 {
        let start = self.0.len();
        self.0.extend(bytes);
        self.0.resize(self.0.len().next_multiple_of(Executable::PAGE), 0);
        Executable::BASE + start as u64
    }

    /// Gives the address of the module's function.
    fn add_module(&mut self, llvm: &Llvm, text: &str, resolve: &dyn Fn(&str) -> Option<u64>) -> u64 {
        let image = link(&llvm.objects.jit.object(text, &llvm.objects.processor).unwrap(), resolve).unwrap();
        self.add(&image.bytes) + image.entry as u64
    }

    fn finish(mut self, entry: u64) -> Vec<u8> {
        let short = |value: usize| U16::new(LittleEndian, value as u16);
        let word = |value| U32::new(LittleEndian, value);
        let long = |value| U64::new(LittleEndian, value);
        let header_size = size_of::<FileHeader64<LittleEndian>>();
        let header = FileHeader64 {
            e_ident: Ident {
                magic: elf::ELFMAG,
                class: elf::ELFCLASS64,
                data: elf::ELFDATA2LSB,
                version: elf::EV_CURRENT,
                os_abi: elf::ELFOSABI_NONE,
                abi_version: 0,
                padding: [0; 7],
            },
            e_type: short(elf::ET_EXEC.into()),
            e_machine: short(elf::EM_AARCH64.into()),
            e_version: word(elf::EV_CURRENT.into()),
            e_entry: long(entry),
            e_phoff: long(header_size as u64),
            e_shoff: long(0),
            e_flags: word(0),
            e_ehsize: short(header_size),
            e_phentsize: short(size_of::<ProgramHeader64<LittleEndian>>()),
            e_phnum: short(1),
            e_shentsize: short(0),
            e_shnum: short(0),
            e_shstrndx: short(0),
        };
        let segment = ProgramHeader64 {
            p_type: word(elf::PT_LOAD),
            p_flags: word(elf::PF_R | elf::PF_W | elf::PF_X),
            p_offset: long(0),
            p_vaddr: long(Executable::BASE),
            p_paddr: long(Executable::BASE),
            p_filesz: long(self.0.len() as u64),
            p_memsz: long(self.0.len() as u64),
            p_align: long(Executable::PAGE as u64),
        };
        let headers = [bytes_of(&header), bytes_of(&segment)].concat();
        self.0[..headers.len()].copy_from_slice(&headers);
        self.0
    }
}

struct Argument {
    bytes: Vec<u8>,
    shape: [i32; 4],
}

fn list<T: Pod>(items: &[T]) -> Argument {
    Argument { bytes: cast_slice(items).to_vec(), shape: [items.len() as i32, 1, 1, 1] }
}

/// Launches a kernel on one emulated processor, and gives its status and the final bytes of its first argument.
fn emulate((processor, emulated): (&str, &str), text: &str, shape: [i32; 4], arguments: &[Argument]) -> (i32, Vec<u8>) {
    let llvm = llvm_for(Aarch64, processor);
    let kernel = kernel(text);
    let dims: Vec<_> = shape[..kernel.rank.unwrap().into()].iter().map(|&dim| dim as usize).collect();
    let module = llvm.module(&kernel, &dims);

    let mut program = Executable::new();
    let addresses: Vec<_> = arguments.iter().map(|argument| program.add(&argument.bytes)).collect();
    let raw_array =
        |(address, argument): (&u64, &Argument)| [&address.to_le_bytes(), cast_slice(&argument.shape)].concat();
    let arrays = program.add(&addresses.iter().zip(arguments).flat_map(raw_array).collect::<Vec<_>>());
    let launch_shape = program.add(cast_slice(&shape));
    let scratch = program.add(&vec![0; module.scratch_bytes]);
    let system_call = program.add(cast_slice(&SYSTEM_CALL));
    let launch = program.add_module(&llvm, &module.text, &|_| None);

    let threads: i32 = shape.iter().product();
    let first = addresses[0];
    let len = arguments[0].bytes.len();
    let main = format!(
        "declare i32 @launch(i64, i64, i32, i32, i64, ptr, ptr)
        declare void @system_call(i64, i64, i64, i64)
        define internal void @report() nounwind {{
            ret void
        }}
        define void @kernel() nounwind {{
            %status = call i32 @launch(i64 {arrays}, i64 {launch_shape}, i32 0, i32 {threads}, i64 {scratch}, ptr @report, ptr null)
            call void @system_call(i64 1, i64 {first}, i64 {len}, i64 {WRITE})
            %wide = zext i32 %status to i64
            call void @system_call(i64 %wide, i64 0, i64 0, i64 {EXIT})
            unreachable
        }}"
    );
    let entry = program.add_module(&llvm, &main, &|name| Some(if name == "launch" { launch } else { system_call }));

    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("program");
    std::fs::write(&path, program.finish(entry)).unwrap();
    #[cfg(unix)]
    std::fs::set_permissions(&path, std::os::unix::fs::PermissionsExt::from_mode(0o700)).unwrap();
    let output = Command::new("qemu-aarch64").args(["-cpu", emulated]).arg(&path).output().unwrap();
    assert!(output.stderr.is_empty(), "{}", String::from_utf8_lossy(&output.stderr));
    (output.status.code().unwrap(), output.stdout)
}

/// The first argument's final contents, on which the processors must agree, if there is an emulator.
fn run<T: Pod>(text: &str, shape: [i32; 4], arguments: &[Argument], status: i32) -> Option<Vec<T>> {
    if Command::new("qemu-aarch64").arg("--version").output().is_err() {
        skip("AArch64 code, because there is no `qemu-aarch64`");
        return None;
    }
    let [first, second] = PROCESSORS.map(|processor| emulate(processor, text, shape, arguments));
    assert_eq!(first, second);
    assert_eq!(first.0, status);
    Some(pod_collect_to_vec(&first.1))
}

/// Checks `out[tid()] = body`, in which `x` is an element of the input, against a Rust function, bit for bit.
#[track_caller]
fn check_map<X: Pod, Y: Pod>([from, to]: [&str; 2], body: &str, input: &[X], function: impl Fn(X) -> Y) {
    let text = format!(
        "#[kernel] fn map(out: &mut Array<{to}>, input: &Array<{from}>) {{ let x = input[tid()]; out[tid()] = {body}; }}"
    );
    let expected: Vec<Y> = input.iter().copied().map(function).collect();
    let arguments = [list(&vec![Y::zeroed(); input.len()]), list(input)];
    if let Some(found) = run::<u8>(&text, [input.len() as i32, 1, 1, 1], &arguments, 0) {
        assert_eq!(found, cast_slice::<Y, u8>(&expected), "{body}");
    }
}

fn samples() -> Vec<f32> {
    (0..COUNT).map(|i| (i as f32 - 101.5) * 0.37).collect()
}

#[test]
fn arithmetic_rounds_as_rusts_does() {
    let floats = [samples(), vec![1e-40, -0.0, 2.5, 1e15]].concat();
    check_map(["f32", "f32"], "(x * 1.1 + x.abs().sqrt()) / 3.0 - x.floor()", &floats, |x| {
        (x * 1.1 + x.abs().sqrt()) / 3.0 - x.floor()
    });
    check_map(["f32", "f64"], "(x as f64).mul_add(0.1, x.round_ties_even() as f64)", &floats, |x| {
        f64::from(x).mul_add(0.1, x.round_ties_even().into())
    });
    let integers: Vec<i64> = (0..COUNT as i64).map(|i| (i - 99).pow(7) * 1001).collect();
    check_map(["i64", "i64"], "x / 7 + x % (x.count_ones() as i64 + 1) + (x >> 3)", &integers, |x| {
        x / 7 + x % (i64::from(x.count_ones()) + 1) + (x >> 3)
    });
}

#[test]
fn casts_saturate_and_halves_round() {
    let extremes = [f32::NAN, f32::INFINITY, f32::NEG_INFINITY, 3e9, -3e9, 255.9, 256.0, 1e30];
    let floats = [&samples()[..], &extremes].concat();
    check_map(["f32", "[i64; 4]"], "[x as i32 as i64, x as u8 as i64, x as u32 as i64, x as i64]", &floats, |x| {
        [i64::from(x as i32), i64::from(x as u8), i64::from(x as u32), x as i64]
    });
    let floats = [samples(), vec![1e-7, 65504.0, 1e6]].concat();
    check_map(["f32", "f16"], "x as f16", &floats, f16::from_f32);
    let halves: Vec<_> = floats.into_iter().map(f16::from_f32).collect();
    check_map(["f16", "f64"], "x as f64", &halves, f16::to_f64);
}

#[test]
fn vectors_tables_and_divergent_loops() {
    let points: Vec<_> = samples().into_iter().map(|x| Vec3::new(x, 1.0 - x, x * x)).collect();
    check_map(["Vec3", "Vec3"], "x.cross(Vec3::new(1.0, 2.0, 3.0))", &points, |x| x.cross(Vec3::new(1.0, 2.0, 3.0)));

    let numbers: Vec<u32> = (1..=COUNT as u32).collect();
    check_map(["u32", "u32"], "[2_u32, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31][x % 11]", &numbers, |x| {
        [2_u32, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31][x as usize % 11]
    });
    let collatz = "{ let mut n = x; let mut steps = 0_u32;
        while n != 1 { n = if n % 2 == 0 { n / 2 } else { 3 * n + 1 }; steps += 1; } steps }";
    check_map(["u32", "u32"], collatz, &numbers, |x| {
        let next = |&n: &u32| (n != 1).then_some(if n % 2 == 0 { n / 2 } else { 3 * n + 1 });
        std::iter::successors(Some(x), next).count() as u32 - 1
    });
}

#[test]
fn the_standard_functions_are_within_four_ulp() {
    let text = "#[kernel] fn both(out: &mut Array<Vec2>, x: &Array<f32>) { out[tid()] = Vec2::new(x[tid()].sin(), x[tid()].exp()); }";
    let arguments = [list(&[[0.0_f32; 2]; COUNT]), list(&samples())];
    let Some(found) = run::<[f32; 2]>(text, [COUNT as i32, 1, 1, 1], &arguments, 0) else { return };
    for (x, [sine, exponential]) in samples().into_iter().map(f64::from).zip(found) {
        assert!(sine.to_bits().abs_diff((x.sin() as f32).to_bits()) <= 4, "sin({x}) is not {sine}");
        assert!(exponential.to_bits().abs_diff((x.exp() as f32).to_bits()) <= 4, "exp({x}) is not {exponential}");
    }
}

#[test]
fn a_periodic_stencil() {
    let text = "#[kernel] fn stencil(v: &mut Array2<f32>, u: &Array2<f32>) {
        let (i, j) = tid2();
        v[[i, j]] = u[[(i + 1) % 7, j]] + u[[i, (j + 28) % 29]] - 2.0 * u[[i, j]];
    }";
    let shape = [7, 29, 1, 1];
    let u = samples().into_iter().map(|x| x * x).collect::<Vec<_>>();
    let arguments = [Argument { shape, ..list(&[0.0_f32; COUNT]) }, Argument { shape, ..list(&u) }];
    let Some(found) = run::<f32>(text, shape, &arguments, 0) else { return };
    let stencil = |i: usize, j: usize| u[(i + 1) % 7 * 29 + j] + u[i * 29 + (j + 28) % 29] - 2.0 * u[i * 29 + j];
    assert_eq!(found, (0..COUNT).map(|at| stencil(at / 29, at % 29)).collect::<Vec<_>>());
}

#[test]
fn atomics_and_a_fault() {
    let text = "#[kernel] fn tally(totals: &mut Array<i32>, keys: &Array<i32>) {
        let key = keys[tid()];
        totals.atomic_add(key % 5, key);
        totals.atomic_max(5, key);
    }";
    let mut keys: Vec<i32> = (0..COUNT as i32).map(|i| i * i % 97).collect();
    let shape = [COUNT as i32, 1, 1, 1];
    let Some(found) = run::<i32>(text, shape, &[list(&[0; 6]), list(&keys)], 0) else { return };
    let sums = (0..5).map(|bin| keys.iter().filter(|&key| key % 5 == bin).sum());
    assert_eq!(found, sums.chain(keys.iter().copied().max()).collect::<Vec<i32>>());

    keys[150] = -1;
    run::<i32>(text, shape, &[list(&[0; 6]), list(&keys)], 1);
}
