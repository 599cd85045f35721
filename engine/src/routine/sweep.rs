//! Several rounds in one sweep over memory. If a round is one pass whose threads never meet, each block of threads can
//! go through all the rounds while it is in the cache.

use super::{Extent, Step, access};
use crate::device::Device;

/// Whether the steps are such a pass, after arguments that no round changes, and perhaps the count of rounds.
pub(crate) fn can_sweep(steps: &[Step], device: &Device) -> bool {
    let counts = usize::from(matches!(steps.last(), Some(Step::Count(_))));
    let (body, count) = steps.split_at(steps.len() - counts);
    let [arguments @ .., Step::Launch(pass)] = body else { return false };
    let (changing, all) = (access(&steps[arguments.len()..]), access(body));
    let is_steady = |step: &Step| match step {
        Step::Cached { inputs, .. } => inputs.iter().all(|slot| changing.get(slot) != Some(&true)),
        _ => false,
    };
    arguments.iter().all(is_steady)
        && access(count).keys().all(|counter| !all.contains_key(counter))
        && matches!(pass.extent, Extent::Fixed(_))
        && pass.device.is_none()
        && pass.launches.iter().all(|launch| device.can_fuse(&pass.launches, launch))
}
