//! What the test modules share.

use std::io::Write;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use weft::{Device, Kernels};

pub fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

/// The scene files of one of the repository's folders, but for those with these stems.
pub fn scenes_apart_from(folder: &str, stems: &[&str]) -> Vec<PathBuf> {
    let paths = in_repository(folder).read_dir().unwrap().map(|entry| entry.unwrap().path());
    let scenes = paths.filter(|path| path.extension() == Some("toml".as_ref()));
    scenes.filter(|path| stems.iter().all(|stem| path.file_stem() != Some(stem.as_ref()))).collect()
}

/// The devices that every behaviour is tested on.
pub fn devices() -> Vec<Device> {
    [Device::cpu(), Device::portable()].into_iter().chain(gpu()).collect()
}

/// The GPU, if there is one that can run the tests.
pub fn gpu() -> Option<Device> {
    static GPU: LazyLock<Option<Device>> = LazyLock::new(|| {
        let usable = Device::gpu().and_then(|device| run_long_loop(&device).map(|_| device));
        usable.inspect_err(|reason| skip(&format!("every test on a GPU, because:\n{reason}"))).ok()
    });
    GPU.clone()
}

/// Adds up 0 to 99,999 in one thread, which is more passes than some drivers allow.
pub fn run_long_loop(device: &Device) -> weft::Result<u32> {
    let text = "#[kernel] fn long(total: &mut Array<u32>, n: u32) { for k in 0..n { total[0] += k; } }";
    let mut total = vec![0_u32];
    Kernels::parse("long.rs", text)?.kernel("long", device)?.launch((&mut total, 100_000_u32))?;
    Ok(total[0])
}

/// The seeds of a property test.
pub fn seeds(default: u64) -> Range<u64> {
    let Ok(text) = std::env::var("WEFT_SEEDS") else { return 0..default };
    let (start, end) = text.split_once("..").unwrap_or(("0", &text));
    start.parse().expect("WEFT_SEEDS is N or A..B")..end.parse().expect("WEFT_SEEDS is N or A..B")
}

/// Advances a SplitMix64 generator, and gives its next 64 bits.
pub fn splitmix64(state: &mut u64) -> u64 {
    *state = state.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let z = (*state ^ (*state >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    z ^ (z >> 31)
}

/// Says that something cannot be tested here, which is a failure if `WEFT_REQUIRE_ALL` is 1.
pub fn skip(what: &str) {
    assert!(std::env::var_os("WEFT_REQUIRE_ALL").is_none_or(|value| value != "1"), "cannot test {what}");
    // Straight to the stream, since the harness hides what a passing test prints.
    std::io::stderr().write_all(format!("skipped: {what}\n").as_bytes()).unwrap();
}
