//! The `weft` command's side of the GPU, and what needs a process of its own.

use std::process::Command;

use crate::support::{gpu, skip};

const WEFT: &str = env!("CARGO_BIN_EXE_weft");

const SCENE: &str = "source = '''
#[kernel] fn count<T>(total: &mut Array<T>, n: T) { for k in 0..n { total[0] += k; } }
#[kernel] fn halve(x: &mut Array<f64>) { x[tid()] *= 0.5; }'''
steps = 5
params.n = 10
entities.data.total = { type = 'u32', shape = [1], fill = 1 }
step = [{ kernel = 'count' }]
finish = [{ print = 'total' }]";

/// Runs a command in a folder with `scene.toml`, and checks its exit status and that it says the words.
#[track_caller]
pub(super) fn expect(command: &mut Command, scene: &str, status: i32, words: &[&str]) -> String {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("scene.toml"), scene).unwrap();
    std::fs::write(folder.path().join("kernels.rs"), "#[kernel] fn clear(x: &mut Array<f32>) { x[tid()] = 0.0; }")
        .unwrap();
    let output = command.current_dir(&folder).output().unwrap();
    let text = String::from_utf8([output.stderr, output.stdout].concat()).unwrap();
    assert!(
        output.status.code() == Some(status) && words.iter().all(|word| text.contains(word)),
        "{}: {text}",
        output.status
    );
    text
}

pub(super) fn weft(arguments: &str) -> Command {
    let mut command = Command::new(WEFT);
    command.args(arguments.split_whitespace());
    command
}

#[test]
fn the_report_counts_submissions_and_bytes() {
    let Some(_) = gpu() else { return };
    let text = expect(&mut weft("run scene.toml --device gpu --json"), SCENE, 0, &["[226]"]);
    let report: serde_json::Value = serde_json::from_str(text.lines().last().unwrap()).unwrap();
    assert!(report["backend"] == "wgpu" && report["bytes_to_device"] == 4 && report["bytes_to_host"] == 4, "{report}");
    assert!((1..=6).contains(&report["submissions"].as_u64().unwrap()), "{report}");
}

#[test]
fn the_drivers_say_nothing_of_a_missing_desktop() {
    let mut command = weft("devices");
    // It is the system's own drivers that look for one.
    command.env_remove("VK_ICD_FILENAMES").env_remove("XDG_RUNTIME_DIR").env_remove("NODEVICE_SELECT");
    let text = expect(&mut command, "", 0, &["portable"]);
    assert!(!text.contains("XDG_RUNTIME_DIR"), "{text}");
}

#[test]
fn adapters_are_listed_and_chosen() {
    let Some(device) = gpu() else { return };
    let description = device.description();
    expect(
        &mut weft("devices"),
        "",
        0,
        &[&format!("--adapter 0: {description}"), "f64", "subgroups", "arrays a kernel"],
    );
    for choice in ["0", &description[..5].to_uppercase()] {
        expect(weft("run scene.toml --device gpu --adapter").arg(choice), SCENE, 0, &["[226]"]);
    }
    expect(
        &mut weft("run scene.toml --device gpu --adapter abacus"),
        SCENE,
        3,
        &["no GPU adapter `abacus`", "adapter 0 is"],
    );
}

#[test]
fn a_missing_adapter_or_feature_is_exit_3() {
    // wgpu is built without OpenGL, so this leaves it no API.
    expect(weft("run scene.toml --device gpu").env("WGPU_BACKEND", "gl"), SCENE, 3, &["no GPU"]);
    let Some(_) = gpu() else { return };
    let scene = SCENE.replace("'u32'", "'u64'");
    expect(&mut weft("run scene.toml --device gpu --baseline-limits"), &scene, 3, &["count::<u64>", "64-bit integers"]);
}

#[test]
fn emit_prints_each_form() {
    expect(&mut weft("emit scene.toml count"), SCENE, 0, &["count::<u32>", "loop"]);
    expect(&mut weft("emit scene.toml halve --as wgsl"), SCENE, 0, &["// halve", "f64", "@compute"]);
    expect(&mut weft("emit kernels.rs --as wgsl"), SCENE, 0, &["// clear"]);
    expect(&mut weft("emit scene.toml cuont"), SCENE, 2, &["did you mean `count`"]);
    if weft::Device::cpu().backend() != "llvm" {
        return skip("LLVM IR and assembly from `weft emit`: there is no LLVM");
    }
    expect(&mut weft("emit scene.toml halve --as llvm"), SCENE, 0, &["define", "fmul", "x double>"]);
    expect(&mut weft("emit scene.toml halve --as asm"), SCENE, 0, &["mul", "ret"]);
}

#[test]
fn a_driver_that_cuts_loops_short_is_a_fault() {
    let Some(driver) = std::env::var_os("WEFT_OLD_LAVAPIPE").filter(|_| cfg!(feature = "gpu")) else {
        return skip("loops that a driver cuts short: WEFT_OLD_LAVAPIPE names no manifest of Mesa 22");
    };
    let run = |n: u32| {
        let mut command = weft(&format!("run scene.toml --device gpu --steps 1 --set n={n}"));
        command.env("VK_ICD_FILENAMES", &driver).env_remove("VK_DRIVER_FILES");
        command
    };
    expect(&mut run(60_000), SCENE, 0, &["[1799970001]"]);
    let text = expect(&mut run(70_000), SCENE, 1, &["cut a loop of kernel `count::<u32>` short"]);
    assert!(!text.contains('['), "the short answer was printed: {text}");
}
