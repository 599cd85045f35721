//! Running the `weft` command in a folder of its own.
#![cfg(feature = "cli")]

use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

/// A folder of files to run the command in.
pub struct Folder(pub TempDir);

pub struct Outcome {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Folder {
    pub fn with(files: &[(&str, &str)]) -> Folder {
        let folder = tempfile::Builder::new().prefix("with spaces ").tempdir().unwrap();
        for (name, text) in files {
            let path = folder.path().join(name);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        }
        Folder(folder)
    }

    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_weft"));
        command.current_dir(self.0.path()).args(arguments.split_whitespace());
        command
    }

    pub fn weft(&self, arguments: &str) -> Outcome {
        Outcome::of(&mut self.command(arguments))
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap_or_else(|cause| panic!("{name}: {cause}"))
    }

    pub fn text(&self, name: &str) -> String {
        String::from_utf8(self.read(name)).unwrap()
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), contents).unwrap();
    }

    /// Runs a script that has `np` and `meshio`, and says whether there is a Python to do that.
    #[track_caller]
    pub fn python(&self, script: &str) -> bool {
        let Some(python) = std::env::var_os("WEFT_PYTHON") else {
            crate::support::skip("files against NumPy and meshio, because WEFT_PYTHON names no Python");
            return false;
        };
        let script = format!("import meshio, numpy as np\n{script}");
        let output = Command::new(python).current_dir(self.0.path()).args(["-c", &script]).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        true
    }

    /// Runs the command where no file can grow past this many blocks of 512 bytes, as on a disk that fills up.
    #[cfg(unix)]
    pub fn weft_with_little_room(&self, blocks: u32, arguments: &str) -> Outcome {
        self.weft_under(&format!("-f {blocks}"), arguments)
    }

    /// `limit` is what the shell's `ulimit` takes.
    #[cfg(unix)]
    pub fn weft_under(&self, limit: &str, arguments: &str) -> Outcome {
        let mut shell = Command::new("sh");
        shell.current_dir(self.0.path()).arg("-c").arg(format!("ulimit {limit}; exec \"$0\" {arguments}"));
        Outcome::of(shell.arg(env!("CARGO_BIN_EXE_weft")))
    }
}

/// Waits for another process. The limit only keeps a broken one from hanging the tests.
#[track_caller]
pub fn wait_until(mut is_done: impl FnMut() -> bool) {
    for _ in 0..24_000 {
        if is_done() {
            return;
        }
        std::thread::sleep(std::time::Duration::from_millis(5));
    }
    panic!("it never happened");
}

impl Outcome {
    pub fn of(command: &mut Command) -> Outcome {
        let (output, text) = (command.output().unwrap(), |bytes| String::from_utf8(bytes).unwrap());
        Outcome { status: output.status.code().unwrap(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    #[track_caller]
    pub fn says(self, status: i32, words: &[&str]) -> Outcome {
        let text = format!("{}{}", self.stdout, self.stderr);
        assert!(self.status == status && words.iter().all(|word| text.contains(word)), "{}: {text}", self.status);
        self
    }

    pub fn report(&self) -> Value {
        serde_json::from_str(self.stdout.lines().last().unwrap()).unwrap()
    }
}
