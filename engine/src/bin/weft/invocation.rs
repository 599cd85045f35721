//! How the command was started, so that it can start itself again.

use std::ffi::OsString;
use std::process::Command;
use std::sync::OnceLock;

static PRESENT: OnceLock<Invocation> = OnceLock::new();

pub struct Invocation {
    /// The command itself, or an interpreter.
    pub program: OsString,
    /// What makes an interpreter run the command, such as `-m weft_engine`.
    pub prefix: Vec<OsString>,
    /// From the subcommand on.
    pub arguments: Vec<OsString>,
}

impl Invocation {
    /// A process runs one command.
    pub(super) fn remember(self) {
        let _ = PRESENT.set(self);
    }

    pub(super) fn present() -> &'static Invocation {
        PRESENT.get().expect("`main` remembers it first")
    }

    /// A command that starts this one again, with no arguments yet.
    pub(super) fn again(&self) -> Command {
        let mut command = Command::new(&self.program);
        command.args(&self.prefix);
        command
    }
}
