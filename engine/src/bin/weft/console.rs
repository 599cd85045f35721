//! Standard output and error. Unlike `println!`, these never panic.

use std::cell::Cell;
use std::fmt::Display;
use std::io::{self, ErrorKind, Write};
use std::sync::OnceLock;

static LOST_OUTPUT: OnceLock<io::Error> = OnceLock::new();

thread_local! {
    static SPEAKS: Cell<bool> = const { Cell::new(true) };
}

/// Silences this thread from now on. It is for every shard but the first.
pub fn keep_silent() {
    SPEAKS.set(false);
}

pub fn speaks() -> bool {
    SPEAKS.get()
}

/// Writes to standard output. A closed pipe, as when piping into `head`, is not an error.
pub fn print(text: &str) {
    let mut out = io::stdout().lock();
    if speaks()
        && let Err(cause) = out.write_all(text.as_bytes()).and_then(|()| out.flush())
        && cause.kind() != ErrorKind::BrokenPipe
    {
        let _ = LOST_OUTPUT.set(cause);
    }
}

/// Why some output could not be written, such as a full disk.
pub fn lost_output() -> Option<&'static io::Error> {
    LOST_OUTPUT.get()
}

/// Writes a line to standard error.
pub fn message(text: impl Display) {
    if speaks() {
        let _ = io::stderr().write_all(format!("{text}\n").as_bytes());
    }
}
