//! Messages between shards, which all run the same program. A `Communicator` is one shard's endpoint, as in MPI.
//!
//! A shard that ends, for whatever reason, tells all the others. Any shard that waits for it then ends too, so none can
//! hang. Each runs as far as it can without the others, so which fault is reported does not depend on their speeds.

mod agreement;
mod ending;
#[cfg_attr(not(feature = "mpi"), path = "no_mpi.rs")]
pub(crate) mod mpi;
mod threads;
mod transport;

pub(crate) use ending::diverged;
pub(crate) use transport::Message;

use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use self::ending::Endings;
use self::transport::Transport;
use crate::error::Result;

/// A message's tag, stored in its last byte. An unexpected tag shows that the shards have diverged.
#[derive(Clone, Copy)]
pub(crate) enum Topic {
    End,
    Halo,
    HaloWrites,
    Block,
    Reduction,
    Broadcast,
}

#[derive(Clone)]
pub(crate) struct Communicator(Arc<Shared>);

struct Shared {
    index: usize,
    count: usize,
    transport: Arc<dyn Transport>,
    /// Counts the launches, so that the earliest of several faults can be identified.
    clock: AtomicU64,
    halo_bytes: AtomicU64,
    endings: Mutex<Endings>,
}

impl fmt::Debug for Communicator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "shard {} of {}", self.index(), self.count())
    }
}

impl Communicator {
    pub fn new(index: usize, count: usize, transport: Arc<dyn Transport>) -> Communicator {
        let (clock, halo_bytes, endings) = Default::default();
        Communicator(Arc::new(Shared { index, count, transport, clock, halo_bytes, endings }))
    }

    /// Makes one for each of `count` threads.
    pub fn threads(count: usize) -> Vec<Communicator> {
        let mailboxes = threads::Mailbox::for_each_of(count).into_iter().enumerate();
        mailboxes.map(|(index, mailbox)| Communicator::new(index, count, Arc::new(mailbox))).collect()
    }

    pub fn index(&self) -> usize {
        self.0.index
    }

    pub fn count(&self) -> usize {
        self.0.count
    }

    /// The first shard prints, and writes the files.
    pub fn is_first(&self) -> bool {
        self.index() == 0
    }

    pub fn tick(&self) {
        self.0.clock.fetch_add(1, Relaxed);
    }

    /// The bytes that it has sent to fill halos, and to return writes to them.
    pub fn halo_bytes(&self) -> u64 {
        self.0.halo_bytes.load(Relaxed)
    }

    fn endings(&self) -> MutexGuard<'_, Endings> {
        self.0.endings.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Sends the messages, calls `meanwhile`, and returns the next message from each of `sources`. A shard may send to
    /// itself.
    pub fn exchange(
        &self,
        topic: Topic,
        mut messages: Vec<Message>,
        sources: &[usize],
        meanwhile: &mut dyn FnMut(),
    ) -> Result<Vec<Vec<u8>>> {
        self.endings().refuse_after_end()?;
        messages.iter_mut().for_each(|(_, bytes)| bytes.push(topic as u8));
        let mut own = messages.iter().position(|(to, _)| *to == self.index()).map(|at| messages.remove(at).1);
        if matches!(topic, Topic::Halo | Topic::HaloWrites) {
            self.0.halo_bytes.fetch_add(messages.iter().map(|(_, bytes)| bytes.len() as u64 - 1).sum(), Relaxed);
        }
        let transport = &self.0.transport;
        let mut received = Vec::new();
        transport.send(messages, &mut || {
            meanwhile();
            for &from in sources {
                let own = own.take_if(|_| from == self.index());
                let mut bytes = own.unwrap_or_else(|| transport.receive(Some(from)).1);
                received.push(match bytes.pop() {
                    Some(found) if found == topic as u8 => Ok(bytes),
                    Some(found) if found == Topic::End as u8 => Err(self.endings().interrupt(from, &bytes)),
                    _ => Err(diverged()),
                });
            }
        });
        received.into_iter().collect()
    }

    fn send(&self, topic: Topic, messages: Vec<Message>) -> Result<()> {
        self.exchange(topic, messages, &[], &mut || ()).map(drop)
    }

    fn receive(&self, topic: Topic, from: usize) -> Result<Vec<u8>> {
        Ok(self.exchange(topic, Vec::new(), &[from], &mut || ())?.remove(0))
    }

    /// Its parent in a binomial tree, and its children. Each child's own subtree is the shards up to the next.
    fn family(&self) -> (Option<usize>, impl Iterator<Item = usize>) {
        let index = self.index();
        let count = self.count();
        let children = (0..index.trailing_zeros()).map(move |bit| index + (1 << bit));
        ((index > 0).then(|| index & (index - 1)), children.take_while(move |&child| child < count))
    }

    /// Combines every shard's bytes, in the order of the shards. Only the first shard gets the result.
    pub fn reduce(&self, mut own: Vec<u8>, combine: impl Fn(&mut Vec<u8>, &[u8]) -> Result<()>) -> Result<Vec<u8>> {
        let (parent, mut children) = self.family();
        children.try_for_each(|child| combine(&mut own, &self.receive(Topic::Reduction, child)?))?;
        match parent {
            Some(parent) => self.send(Topic::Reduction, vec![(parent, own)]).map(|()| Vec::new()),
            None => Ok(own),
        }
    }

    /// The first shard's bytes.
    pub fn broadcast(&self, own: Vec<u8>) -> Result<Vec<u8>> {
        let (parent, children) = self.family();
        let bytes = parent.map_or(Ok(own), |parent| self.receive(Topic::Broadcast, parent))?;
        self.send(Topic::Broadcast, children.map(|child| (child, bytes.clone())).collect())?;
        Ok(bytes)
    }

    /// Every shard's bytes, end to end, for the first shard only.
    pub fn gather(&self, own: Vec<u8>) -> Result<Vec<u8>> {
        self.reduce(own, |all, next| {
            all.extend_from_slice(next);
            Ok(())
        })
    }

    /// Every shard's value, for all of them.
    pub fn all<T: serde::Serialize + serde::de::DeserializeOwned>(&self, own: &T) -> Result<Vec<T>> {
        let all = self.broadcast(self.gather(format!("{}\n", serde_json::json!(own)).into())?)?;
        serde_json::Deserializer::from_slice(&all).into_iter().map(|value| value.map_err(|_| diverged())).collect()
    }

    /// The largest of every shard's number.
    pub fn largest(&self, own: u64) -> Result<u64> {
        let largest = self.reduce(own.to_be_bytes().into(), |most, other| {
            *most = other.max(most).into();
            Ok(())
        })?;
        self.broadcast(largest)?.try_into().map(u64::from_be_bytes).map_err(|_| diverged())
    }

    /// The element-wise sum over all shards. Every shard gets the same bits.
    pub fn sum(&self, own: &[f64]) -> Result<Vec<f64>> {
        let numbers = |bytes: &[u8]| bytes.as_chunks().0.iter().map(|&it| f64::from_le_bytes(it)).collect::<Vec<_>>();
        let sums = self.reduce(own.iter().flat_map(|number| number.to_le_bytes()).collect(), |sums, other| {
            *sums = numbers(sums).iter().zip(numbers(other)).flat_map(|(a, b)| (a + b).to_le_bytes()).collect();
            Ok(())
        })?;
        Some(numbers(&self.broadcast(sums)?)).filter(|sums| sums.len() == own.len()).ok_or_else(diverged)
    }

    /// A barrier: returns once every shard has got here without a fault.
    pub fn barrier(&self) -> Result<()> {
        self.broadcast(self.gather(Vec::new())?).map(drop)
    }
}
