//! `weft run --watch`. Each run is a process of its own, so a save can end it even inside an endless kernel.

use std::process::Child;

use super::arguments::RunArguments;
use super::console;
use super::inputs::{Inputs, POLL_TIME};
use super::invocation::Invocation;
use super::signals::Signals;

/// Runs until a signal arrives.
pub fn watch(arguments: &RunArguments) -> u8 {
    let signals = Signals::catch(false);
    loop {
        let mut inputs = Inputs::of(&arguments.scene, &arguments.options.load);
        let mut child = match start() {
            Ok(child) => Some(child),
            Err(cause) => {
                console::message(format_args!("error: cannot start a run: {cause}"));
                return 2;
            }
        };
        while signals.status().is_none() && !inputs.have_changed() {
            if child.take_if(|child| !matches!(child.try_wait(), Ok(None))).is_some() {
                console::message(format_args!("watching {}; press Ctrl-C to stop", arguments.scene.display()));
            }
            std::thread::sleep(POLL_TIME);
        }
        if let Some(mut child) = child {
            let _ = child.kill().and_then(|()| child.wait());
        }
        inputs.wait_until_settled(|| signals.status().is_some());
        match signals.status() {
            Some(status) => return status,
            None => console::message("\nchanged; running again"),
        }
    }
}

fn start() -> std::io::Result<Child> {
    let invocation = Invocation::present();
    invocation.again().args(invocation.arguments.iter().filter(|&word| word != "--watch")).spawn()
}
