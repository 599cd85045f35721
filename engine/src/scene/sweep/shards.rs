//! A sweep whose copies are shared out between shards.

use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use super::{Sweep, SweepReport};
use crate::device::Device;
use crate::error::Result;
use crate::ranks::{Rank, diverged};

impl Sweep {
    /// The first shard gets the report of all the copies, and prints for all. The others get that of their own.
    pub(super) fn share_out(
        &self,
        (device, rank): (&Device, &Rank),
        copies: Range<usize>,
        print: Box<dyn FnMut(&str) + Send>,
        progress: &mut dyn FnMut(f64),
    ) -> Result<SweepReport> {
        let (share, is_first) = (rank.share_of(copies.len()), rank.is_first());
        let console = Arc::new(Mutex::new((print, String::new())));
        let shared = console.clone();
        let print = move |text: &str| {
            let (print, kept) = &mut *shared.lock().unwrap_or_else(PoisonError::into_inner);
            if is_first { print(text) } else { kept.push_str(text) }
        };
        let share = copies.start + share.start..copies.start + share.end;
        let mut report = self.run_here(&device.alone(), share, Box::new(print), progress, !is_first)?;
        let (print, kept) = &mut *console.lock().unwrap_or_else(PoisonError::into_inner);
        let own = if is_first { Vec::new() } else { encode(&mut report, kept) };
        let all = rank.gather(own)?;
        let mut rest = &all[..];
        while !rest.is_empty() {
            let (other, printed) = decode(&mut rest).ok_or_else(diverged)?;
            report.merge(other);
            print(&printed);
        }
        Ok(report)
    }
}

/// A line of JSON, and then the bytes of the arrays, which it takes.
fn encode(report: &mut SweepReport, printed: &str) -> Vec<u8> {
    let arrays: Vec<Vec<u8>> = arrays(report).map(std::mem::take).collect();
    let lengths: Vec<usize> = arrays.iter().map(Vec::len).collect();
    let mut bytes = format!("{}\n", serde_json::json!((report, printed, lengths))).into_bytes();
    arrays.into_iter().for_each(|array| bytes.extend(array));
    bytes
}

fn decode(rest: &mut &[u8]) -> Option<(SweepReport, String)> {
    let line = rest.split_off(..=rest.iter().position(|&byte| byte == b'\n')?)?;
    let (mut report, printed, lengths): (SweepReport, String, Vec<usize>) = serde_json::from_slice(line).ok()?;
    for (array, length) in arrays(&mut report).zip(lengths) {
        *array = rest.split_off(..length)?.to_vec();
    }
    Some((report, printed))
}

fn arrays(report: &mut SweepReport) -> impl Iterator<Item = &mut Vec<u8>> {
    report.copies.iter_mut().flat_map(|copy| &mut copy.arrays).map(|(_, bytes)| bytes)
}
