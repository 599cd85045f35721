//! Halo exchange around a launch: refreshing halos before it, and afterwards sending writes outside the owned rows to
//! their owners.

use std::collections::BTreeMap;
use std::ops::Range;

use weft_kernels::ir::{Binary, evaluate};
use weft_kernels::passes::shard::Merge;
use weft_kernels::{Leaf, Type};

use crate::array::{Buffer, Slab};
use crate::error::Result;
use crate::ranks::{Communicator, Message, Topic, diverged};

/// For each of some shards, rows of this shard's slab.
type Rows = BTreeMap<usize, Vec<Range<usize>>>;

/// Which rows of one array are exchanged with which shard.
pub(crate) struct Halo {
    /// The owned rows that are in another shard's halo, and the rows of this shard's own halo.
    lent: Rows,
    borrowed: Rows,
}

impl Halo {
    pub fn new(slab: &Slab) -> Halo {
        let own = slab.communicator.index();
        let mut lent = Rows::new();
        let mut borrowed = Rows::new();
        for shard in 0..slab.communicator.count() {
            for run in slab.halo_of(shard) {
                if run.owner == own {
                    lent.entry(shard).or_default().push(run.owners_rows);
                }
                if shard == own {
                    borrowed.entry(run.owner).or_default().push(run.rows);
                }
            }
        }
        Halo { lent, borrowed }
    }

    /// Takes the snapshot that `return_writes` compares with after the launch.
    pub fn before_writes(&self, array: &mut Buffer, merge: Merge) -> Result<Vec<Message>> {
        let mut before = Vec::new();
        for (&owner, rows) in &self.borrowed {
            let ranges = bytes_of(array, rows);
            let mut bytes = Vec::new();
            match merge {
                Merge::OnlySum => array.write_ranges(&ranges, &vec![0; total(&ranges)])?,
                _ => array.read_ranges(&ranges, &mut bytes)?,
            }
            before.push((owner, bytes));
        }
        Ok(before)
    }

    /// Sends what each shard has written in its halo to the owner, which merges it.
    pub fn return_writes(
        &self,
        communicator: &Communicator,
        array: &mut Buffer,
        merge: Merge,
        mut messages: Vec<Message>,
    ) -> Result<()> {
        for (owner, bytes) in &mut messages {
            array.read_ranges(&bytes_of(array, &self.borrowed[owner]), bytes)?;
        }
        let sources: Vec<usize> = self.lent.keys().copied().collect();
        let received = communicator.exchange(Topic::HaloWrites, messages, &sources, &mut || ())?;
        for (bytes, runs) in received.iter().zip(self.lent.values()) {
            let middle = bytes.len().checked_sub(total(&bytes_of(array, runs))).ok_or_else(diverged)?;
            let (mut before, mut after) = bytes.split_at(middle);
            // One run at a time, since on a short periodic axis a row may appear twice.
            for rows in runs {
                let ranges = array.row_bytes(rows.clone()).collect::<Vec<_>>();
                let mut own = Vec::new();
                array.read_ranges(&ranges, &mut own)?;
                let (before, after) = (before.split_off(..own.len()), after.split_off(..own.len()));
                apply(array.ty(), merge, &mut own, before, after.unwrap_or_default());
                array.write_ranges(&ranges, &own)?;
            }
        }
        Ok(())
    }
}

/// The messages that fill some halos: one to each neighbour, for all the arrays.
pub(super) struct Refresh {
    pub messages: Vec<Message>,
    pub sources: Vec<usize>,
}

impl Refresh {
    pub fn new<'a>(arrays: impl Iterator<Item = (&'a Halo, &'a Buffer)>) -> Result<Refresh> {
        let mut messages = BTreeMap::<usize, Vec<u8>>::new();
        let mut sources = Vec::new();
        for (halo, array) in arrays {
            for (&shard, rows) in &halo.lent {
                array.read_ranges(&bytes_of(array, rows), messages.entry(shard).or_default())?;
            }
            sources.extend(halo.borrowed.keys().filter(|owner| !sources.contains(*owner)).collect::<Vec<_>>());
        }
        Ok(Refresh { messages: messages.into_iter().collect(), sources })
    }

    /// Unpacks one array's halo from the start of what is left of each source's message.
    pub fn unpack(&self, halo: &Halo, array: &mut Buffer, received: &mut [&[u8]]) -> Result<()> {
        for (source, rest) in self.sources.iter().zip(received) {
            if let Some(ranges) = halo.borrowed.get(source).map(|rows| bytes_of(array, rows)) {
                array.write_ranges(&ranges, rest.split_off(..total(&ranges)).ok_or_else(diverged)?)?;
            }
        }
        array.set_stale(false);
        Ok(())
    }
}

/// Refreshes one array's halo, if it is stale. Every shard must call this.
pub(crate) fn refresh_halo(array: &mut Buffer) -> Result<()> {
    let Some(slab) = array.slab().filter(|slab| slab.is_stale) else { return Ok(()) };
    let halo = Halo::new(slab);
    let mut refresh = Refresh::new([(&halo, &*array)].into_iter())?;
    let received =
        slab.communicator.exchange(Topic::Halo, std::mem::take(&mut refresh.messages), &refresh.sources, &mut || ())?;
    refresh.unpack(&halo, array, &mut received.iter().map(Vec::as_slice).collect::<Vec<_>>())
}

/// For a replicated array: takes the snapshot that `merge_copies` compares with after the launch.
pub(super) fn before_copies_part(
    communicator: &Communicator,
    array: &mut Buffer,
    merge: Merge,
) -> Result<Option<Vec<u8>>> {
    array.fetch()?;
    if merge == Merge::OnlySum && !communicator.is_first() {
        array.bytes_mut().fill(0);
    }
    Ok((merge != Merge::OnlySum).then(|| array.bytes().to_vec()))
}

/// Merges every shard's writes to a replicated array into all the copies.
pub(crate) fn merge_copies(
    communicator: &Communicator,
    array: &mut Buffer,
    merge: Merge,
    before: Option<&[u8]>,
) -> Result<()> {
    array.fetch()?;
    let merged = communicator.reduce(array.bytes().to_vec(), |own, other| {
        apply(array.ty(), merge, own, before, other);
        Ok(())
    })?;
    let merged = Some(communicator.broadcast(merged)?).filter(|merged| merged.len() == array.bytes().len());
    array.bytes_mut().copy_from_slice(&merged.ok_or_else(diverged)?);
    Ok(())
}

fn bytes_of(array: &Buffer, rows: &[Range<usize>]) -> Vec<Range<usize>> {
    rows.iter().flat_map(|rows| array.row_bytes(rows.clone())).collect()
}

fn total(ranges: &[Range<usize>]) -> usize {
    ranges.iter().map(Range::len).sum()
}

/// Applies to `own` the change that took another copy from `before` (or from zeros) to `after`.
fn apply(ty: &Type, merge: Merge, own: &mut [u8], before: Option<&[u8]>, after: &[u8]) {
    let leaves = ty.leaves();
    for element in (0..own.len().min(after.len())).step_by(ty.size().max(1)) {
        for &Leaf { scalar, offset, .. } in &leaves {
            let at = element + offset as usize;
            let (old, new) = (before.map_or(0, |before| scalar.read(&before[at..])), scalar.read(&after[at..]));
            if old != new {
                let with = |op, bits| evaluate::binary(op, scalar, scalar.read(&own[at..]), bits);
                let merged = match merge {
                    Merge::Bits if !scalar.is_float() => (with(Binary::And, !(old ^ new))) | (new & !old),
                    Merge::Store | Merge::Bits => new,
                    Merge::Flip => with(Binary::Xor, old ^ new),
                    Merge::OnlySum | Merge::Sum => with(Binary::Add, evaluate::binary(Binary::Sub, scalar, new, old)),
                    Merge::Min => with(Binary::Min, new),
                    Merge::Max => with(Binary::Max, new),
                };
                scalar.write(merged, &mut own[at..]);
            }
        }
    }
}
