//! SIGINT and SIGTERM, which ask a run to stop between two steps.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use signal_hook::consts::{SIGINT, SIGTERM};

/// `timeout` sends its signal twice, so a second signal counts only if it comes later than this.
const ECHO_TIME: Duration = Duration::from_secs(1);

/// How long a run that has no checkpoint to save may take to complete its outputs.
const GRACE_TIME: Duration = Duration::from_secs(3);

const POLL_TIME: Duration = Duration::from_millis(100);

/// The number of the latest signal, or 0.
#[derive(Clone)]
pub struct Signals(Arc<AtomicUsize>);

impl Signals {
    /// Catches the signals. A step may never end, so a second signal ends the process at once. Unless `is_patient`, so
    /// does the end of the grace time.
    pub fn catch(is_patient: bool) -> Signals {
        let first = Arc::new(AtomicUsize::new(0));
        let again = Arc::new(AtomicUsize::new(0));
        for (signal, flag) in [(SIGINT, &first), (SIGTERM, &first), (SIGINT, &again), (SIGTERM, &again)] {
            // If this fails, the signal simply ends the process.
            let _ = signal_hook::flag::register_usize(signal, flag.clone(), signal as usize);
        }
        // Catching this makes exceeding a limit on file size an ordinary error, like a full disk.
        #[cfg(unix)]
        let _ = signal_hook::flag::register(signal_hook::consts::SIGXFSZ, Arc::default());
        let signals = Signals(first.clone());
        let speaks = super::console::speaks();
        let _ = std::thread::Builder::new().spawn(move || {
            while signals.status().is_none() {
                std::thread::sleep(POLL_TIME);
            }
            let start = Instant::now();
            std::thread::sleep(ECHO_TIME);
            if speaks {
                super::console::message("stopping after this step; interrupt again to stop at once");
            }
            again.store(0, Ordering::Relaxed);
            while again.load(Ordering::Relaxed) == 0 && (is_patient || start.elapsed() < GRACE_TIME) {
                std::thread::sleep(POLL_TIME);
            }
            std::process::exit(signals.status().map_or(1, i32::from));
        });
        Signals(first)
    }

    /// The exit status once any shard has had a signal. It is the same on every shard.
    pub fn agreed_status(&self, device: &weft::Device) -> weft::Result<Option<u8>> {
        Ok(Some(device.largest_among_shards(self.status().unwrap_or(0).into())? as u8).filter(|&status| status > 0))
    }

    /// The exit status, once a signal has come.
    pub fn status(&self) -> Option<u8> {
        Some(self.0.load(Ordering::Relaxed) as u8).filter(|&signal| signal > 0).map(|signal| 128 + signal)
    }
}
