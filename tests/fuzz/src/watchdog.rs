//! Limits on CPU time. libFuzzer's own are on elapsed time, which means little on a busy machine.

use std::sync::Mutex;
use std::time::Duration;

use rustix::process::{Signal, getpid, kill_process};
use rustix::time::{ClockId, clock_gettime};

const TIMEOUT: Duration = Duration::from_secs(5);

/// The process's CPU time when the current input began.
static INPUT_START: Mutex<Option<Duration>> = Mutex::new(None);

fn cpu_time() -> Duration {
    clock_gettime(ClockId::ProcessCPUTime).try_into().expect("CPU time is not negative")
}

/// Aborts if one input takes too long, and ends the process once it has used `total`.
pub fn start(total: Option<Duration>) {
    std::thread::spawn(move || {
        loop {
            std::thread::sleep(Duration::from_millis(500));
            if INPUT_START.lock().unwrap().is_some_and(|start| cpu_time() - start > TIMEOUT) {
                eprintln!("timeout: one input took over {TIMEOUT:?} of CPU time");
                std::process::abort();
            }
            if total.is_some_and(|total| cpu_time() > total) {
                // libFuzzer then prints its statistics, and exits between two inputs.
                kill_process(getpid(), Signal::USR1).expect("a process can signal itself");
            }
        }
    });
}

/// Runs one input, and returns the CPU time that it took.
pub fn time<T>(work: impl FnOnce() -> T) -> (T, Duration) {
    let start = cpu_time();
    *INPUT_START.lock().unwrap() = Some(start);
    let outcome = work();
    *INPUT_START.lock().unwrap() = None;
    (outcome, cpu_time() - start)
}
