//! Saves the inputs that panic, and goes on. A restart runs the whole corpus again, so one shallow bug would otherwise
//! take most of the time.

use std::path::Path;
use std::sync::Mutex;

struct Panic {
    /// The same for all the panics that are likely to be one bug.
    name: String,
    report: String,
}

static LATEST: Mutex<Option<Panic>> = Mutex::new(None);

/// Replaces libFuzzer's hook, which aborts.
pub fn catch_from_now_on() {
    std::panic::set_hook(Box::new(|panic| {
        let location = panic.location().expect("a panic has a location");
        let file = Path::new(location.file()).file_stem().unwrap_or_default().to_string_lossy();
        // Names, in backticks, and numbers vary with the input.
        let message = panic.payload_as_str().unwrap_or_default().split(['`', '\n']).next().unwrap_or_default();
        let words: Vec<&str> =
            message.split(' ').filter(|word| word.chars().all(char::is_alphabetic)).take(4).collect();
        let name = format!("panic-{file}-{}-{}", location.line(), words.join("-"));
        *LATEST.lock().unwrap() = Some(Panic { name, report: format!("{panic}\n") });
    }));
}

/// Keeps the shortest input for each name, with the panic's message beside it.
pub fn save_latest(folder: &Path, input: &[u8]) {
    let Some(Panic { name, report }) = LATEST.lock().unwrap().take() else { return };
    let path = folder.join(&name);
    if !path.metadata().is_ok_and(|saved| saved.len() <= input.len() as u64) {
        std::fs::write(path, input).expect("a finding can be saved");
        std::fs::write(folder.join(name + ".log"), report).expect("a finding can be saved");
    }
}
