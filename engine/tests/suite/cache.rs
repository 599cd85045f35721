//! The cache of compiled code. Its entries also show what has been compiled, and when.
#![cfg(all(unix, feature = "cli"))]

use std::collections::BTreeMap;
use std::fs::{self, File, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, SystemTime};

use weft::{Array, Device, Kernels, Op, Simulation, Stage};

use crate::folder::{Folder, Outcome};
use crate::support::skip;

const ROOMY: u64 = 1 << 30;
const SCENE: &str = r#"
    kernels = ["grow.rs"]
    params.rate = 2.0
    entities.pond.level = { type = "f32", shape = [100], fill = 1 }
    step = [{ kernel = "grow" }]
    check = [{ that = "level == 2.0" }]
"#;
const GROW: &str = "#[kernel] fn grow(level: &mut Array<f32>, rate: f32) { level[tid()] *= rate; }";

/// Each file with its inode, which changes if the file is written again.
fn entries(cache: &Path) -> BTreeMap<PathBuf, u64> {
    let files = fs::read_dir(cache).into_iter().flatten().map(Result::unwrap);
    files.map(|file| (file.path(), file.metadata().unwrap().ino())).collect()
}

fn only_entry(cache: &Path) -> PathBuf {
    let [entry] = Vec::from_iter(entries(cache).into_keys()).try_into().unwrap();
    entry
}

/// Dates a file to that many seconds after 1970.
fn set_date(path: &Path, seconds: u64) {
    File::open(path).unwrap().set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(seconds)).unwrap();
}

fn date(path: &Path) -> i64 {
    path.metadata().unwrap().mtime()
}

/// Launches a kernel of its own for each factor, on a device that has compiled nothing yet, and checks the result.
fn scale(cache: &Path, max_bytes: u64, factor: i32) {
    let kernels =
        Kernels::parse("scale.rs", &format!("#[kernel] fn scale(x: &mut Array<i32>) {{ x[tid()] *= {factor}; }}"));
    let mut values = Vec::from_iter(0..100);
    let device = Device::cpu().with_cache(cache, max_bytes);
    kernels.unwrap().kernel("scale", &device).unwrap().launch(&mut values).unwrap();
    assert_eq!(values, Vec::from_iter((0..100).map(|value| value * factor)));
}

fn pond() -> Folder {
    Folder::with(&[("pond.toml", SCENE), ("grow.rs", GROW)])
}

fn command(folder: &Folder, arguments: &str) -> Command {
    let mut command = folder.command(arguments);
    command.env("WEFT_CACHE", "cache").env_remove("WEFT_NO_CACHE").env_remove("WEFT_CACHE_MB");
    command
}

#[test]
fn a_second_process_uses_the_first_ones_code() {
    let folder = pond();
    let cache = folder.path("cache");
    Outcome::of(&mut command(&folder, "run pond.toml")).says(0, &["ok"]);
    let written = entries(&cache);
    set_date(&only_entry(&cache), 1);
    Outcome::of(&mut command(&folder, "run pond.toml")).says(0, &["ok"]);
    assert_eq!(entries(&cache), written);
    assert!(date(&only_entry(&cache)) > 1);
}

#[test]
fn whatever_shapes_the_code_is_in_the_key() {
    let folder = Folder::with(&[]);
    let cache = folder.path("cache");
    let step = |text: &str, fast_math: bool, lanes: usize| {
        let device = Device::cpu().with_lanes(lanes).unwrap().with_cache(&cache, ROOMY);
        let mut simulation = Simulation::new(&device, &Kernels::parse("move.rs", text).unwrap());
        simulation.set_fast_math(fast_math);
        simulation.insert("dots", "x", Array::<f32>::zeros([100]).unwrap()).unwrap();
        simulation.add(Stage::Step, Op::kernel("shift"));
        simulation.step(1).unwrap();
        (simulation.read::<f32>("x").unwrap()[99], entries(&cache).len())
    };
    let text = "const C: f32 = 3.0; fn helper(x: f32) -> f32 { x * x + C }
                #[kernel] fn shift(x: &mut Array<f32>) { x[tid()] = helper(x[tid()]); }";
    assert_eq!(step(text, false, 8), (3.0, 1));
    assert_eq!(step(&format!("// Only a comment is new.\n{text}"), false, 8), (3.0, 1));
    assert_eq!(step(&text.replace("3.0", "4.0"), false, 8), (4.0, 2));
    assert_eq!(step(&text.replace("+ C", "- C"), false, 8), (-3.0, 3));
    assert_eq!(step(text, true, 8), (3.0, 4));
    assert_eq!(step(text, false, 4), (3.0, 5));
}

#[test]
fn another_llvm_has_entries_of_its_own() {
    let Some(library) = std::env::var_os("WEFT_OTHER_LLVM") else {
        return skip("the cache with another LLVM, because WEFT_OTHER_LLVM names none");
    };
    let folder = pond();
    Outcome::of(&mut command(&folder, "run pond.toml")).says(0, &["ok"]);
    for _ in 0..2 {
        Outcome::of(command(&folder, "run pond.toml").env("WEFT_LLVM", &library)).says(0, &["ok"]);
        assert_eq!(entries(&folder.path("cache")).len(), 2);
    }
}

#[test]
fn a_damaged_entry_is_compiled_again() {
    let folder = Folder::with(&[]);
    let cache = folder.path("cache");
    scale(&folder.path("other"), ROOMY, 5);
    scale(&cache, ROOMY, 3);
    let entry = only_entry(&cache);
    let whole = fs::read(&entry).unwrap();
    let flipped = |position: usize| {
        let mut bytes = whole.clone();
        bytes[position] ^= 1;
        bytes
    };
    let cut = |len: usize| whole[..len].to_vec();
    let another = fs::read(only_entry(&folder.path("other"))).unwrap();
    for damaged in
        [cut(0), cut(7), cut(whole.len() - 1), flipped(0), flipped(150), [&whole[..], &[0]].concat(), another]
    {
        fs::write(&entry, damaged).unwrap();
        scale(&cache, ROOMY, 3);
        assert_eq!(fs::read(&entry).unwrap(), whole);
    }
}

#[test]
fn the_entry_used_least_recently_makes_room() {
    let folder = Folder::with(&[("cache/notes.txt", "not an entry")]);
    let cache = folder.path("cache");
    fs::set_permissions(&cache, Permissions::from_mode(0o700)).unwrap();
    set_date(&cache.join("notes.txt"), 0);
    let mut added = Vec::new();
    for factor in [3, 5, 7] {
        let before = entries(&cache);
        scale(&cache, ROOMY, factor);
        added.push(entries(&cache).into_keys().find(|entry| !before.contains_key(entry)).unwrap());
        set_date(&added[added.len() - 1], factor as u64);
    }
    // There is room for these three, and the oldest is then used again.
    let limit: u64 = added.iter().map(|entry| entry.metadata().unwrap().len().next_multiple_of(4096)).sum();
    scale(&cache, limit, 3);
    scale(&cache, limit, 9);
    assert_eq!(Vec::from_iter(added.iter().map(|entry| entry.exists())), [true, false, true]);
    assert_eq!((entries(&cache).len(), folder.text("cache/notes.txt").as_str()), (4, "not an entry"));

    scale(&folder.path("tiny"), 100, 3);
    assert_eq!(entries(&folder.path("tiny")).len(), 0);
}

#[test]
fn runs_at_the_same_time_share_a_folder() {
    let folder = pond();
    let cache = folder.path("cache");
    std::thread::scope(|scope| {
        for _ in 0..6 {
            scope.spawn(|| Outcome::of(&mut command(&folder, "run pond.toml")).says(0, &["ok"]));
        }
    });
    // One whole entry is left, and no temporary file.
    let written = entries(&cache);
    Outcome::of(&mut command(&folder, "run pond.toml")).says(0, &["ok"]);
    assert_eq!((entries(&cache), written.len()), (written.clone(), 1));

    // With little room, each removes what the others are reading and writing.
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| [3, 5, 7, 3, 5, 7].map(|factor| scale(&cache, 10_000, factor)));
        }
    });
}

#[test]
fn only_what_no_other_user_can_write_is_used() {
    let folder = Folder::with(&[]);
    let cache = folder.path("made/cache");
    let mode = |path: &Path| path.metadata().unwrap().mode() & 0o777;
    scale(&cache, ROOMY, 3);
    let entry = only_entry(&cache);
    assert_eq!([mode(&folder.path("made")), mode(&cache), mode(&entry)], [0o700, 0o700, 0o600]);

    fs::set_permissions(&entry, Permissions::from_mode(0o666)).unwrap();
    scale(&cache, ROOMY, 3);
    assert_eq!(mode(&entry), 0o600);

    let assert_unused = || {
        set_date(&entry, 1);
        let before = entries(&cache);
        scale(&cache, ROOMY, 3);
        scale(&cache, ROOMY, 5);
        assert_eq!((entries(&cache), date(&entry)), (before, 1));
    };
    for shared in [0o720, 0o702] {
        fs::set_permissions(&cache, Permissions::from_mode(shared)).unwrap();
        assert_unused();
    }
    fs::set_permissions(&cache, Permissions::from_mode(0o755)).unwrap();
    match std::os::unix::fs::chown(&cache, Some(entry.metadata().unwrap().uid() + 1), None) {
        Ok(()) => assert_unused(),
        Err(_) => skip("a cache that another user owns, because only root can make one"),
    }
}

#[test]
fn a_folder_that_cannot_be_written_is_no_error() {
    let folder = pond();
    scale(&folder.path("grow.rs"), ROOMY, 3);
    scale(&folder.path("grow.rs/cache"), ROOMY, 3);
    assert_eq!(folder.text("grow.rs"), GROW);

    let mut shell = Command::new("sh");
    shell.current_dir(folder.path("")).env("WEFT_CACHE", "cache");
    shell.args(["-c", "ulimit -f 1; exec \"$0\" check pond.toml", env!("CARGO_BIN_EXE_weft")]);
    Outcome::of(&mut shell).says(0, &["is valid"]);
}

#[test]
fn a_flag_or_a_variable_turns_it_off() {
    let folder = pond();
    let cache = folder.path("cache");
    folder.write("named.toml", SCENE.replace("\"grow\" }", "\"grow\", device = \"cpu\" }"));
    for arguments in [
        "run pond.toml",
        "test pond.toml",
        "check pond.toml",
        "grad pond.toml --of sum(level) --wrt rate",
        "run pond.toml --batch rate=2.0,2.0",
        "run pond.toml --shards 2",
        "run named.toml --device portable",
    ] {
        Outcome::of(command(&folder, arguments).arg("--no-cache")).says(0, &[]);
        assert!(!cache.exists(), "{arguments}");
        Outcome::of(&mut command(&folder, arguments)).says(0, &[]);
        assert!(!entries(&cache).is_empty(), "{arguments}");
        fs::remove_dir_all(&cache).unwrap();
    }
    Outcome::of(command(&folder, "run pond.toml").env("WEFT_NO_CACHE", "1")).says(0, &[]);
    Outcome::of(command(&folder, "run pond.toml").env("WEFT_CACHE_MB", "0")).says(0, &[]);
    assert!(entries(&cache).is_empty());
}

#[test]
fn by_default_it_is_in_the_platforms_folder() {
    let folder = pond();
    let mut run = command(&folder, "run pond.toml");
    Outcome::of(run.env_remove("WEFT_CACHE").env_remove("XDG_CACHE_HOME").env("HOME", folder.path(""))).says(0, &[]);
    let platform = if cfg!(target_os = "macos") { "Library/Caches" } else { ".cache" };
    only_entry(&folder.path(platform).join("weft/code"));
}

#[test]
fn the_tests_keep_out_of_the_users_cache() {
    assert!(std::env::var_os("WEFT_CACHE").is_some(), ".cargo/config.toml should have set it");
}

#[test]
fn a_prepared_expression_is_compiled_once_that_pays() {
    let folder = Folder::with(&[]);
    let cache = folder.path("cache");
    let mut simulation = Simulation::new(&Device::cpu().with_cache(&cache, ROOMY), &Kernels::from_sources([]).unwrap());
    let values = Vec::from_iter((0..10_000).map(|index| (index as f32).sqrt()));
    simulation.insert("few", "x", Array::from_slice(&values).unwrap()).unwrap();
    simulation.insert("many", "y", Array::<f32>::zeros([4_000_000]).unwrap()).unwrap();
    let small = simulation.prepare("x * x + 0.1").unwrap();
    let large = simulation.prepare("y + 1.0").unwrap();
    simulation.compile().unwrap();

    let expected = Vec::from_iter(values.iter().map(|x| x * x + 0.1));
    let mut evaluate = |times: usize| {
        (0..times).for_each(|_| assert_eq!(simulation.value(&small).unwrap().as_slice::<f32>().unwrap(), expected));
        entries(&cache).len()
    };
    assert_eq!([evaluate(10), evaluate(300)], [0, 1]);

    let before = simulation.compile_time();
    simulation.value(&large).unwrap();
    assert_eq!(entries(&cache).len(), 2);
    assert_ne!(simulation.compile_time(), before);
}
