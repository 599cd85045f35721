//! Standard output and error. Unlike `println!`, these never panic.

use std::fmt::Display;
use std::io::{self, ErrorKind, Write};
use std::sync::OnceLock;

static LOST_OUTPUT: OnceLock<io::Error> = OnceLock::new();

/// Writes to standard output. A reader that has gone, as `head` does, is no error.
pub fn print(text: &str) {
    let mut out = io::stdout().lock();
    if let Err(cause) = out.write_all(text.as_bytes()).and_then(|()| out.flush())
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
    let _ = io::stderr().write_all(format!("{text}\n").as_bytes());
}
