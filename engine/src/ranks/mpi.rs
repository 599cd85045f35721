//! The transport between the processes of an MPI job.

use std::sync::{Arc, Mutex, PoisonError};

use mpi::environment::{Threading, Universe};
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator as _, Destination, Source};
use weft_kernels::Diagnostic;

use super::Communicator;
use super::transport::{Message, Transport};
use crate::error::{Error, ErrorKind, Result};

/// MPI's counts have 32 bits, so a message is sent in pieces of this size. A shorter piece is the last.
const PIECE: usize = 1 << 30;

/// This process's membership in the MPI job. Dropping it waits for the other processes to drop theirs.
pub(crate) struct Job {
    _universe: Universe,
    world: Arc<World>,
}

/// Whether MPI is still running. Each call holds the lock, since MPI takes one at a time.
struct World(Mutex<bool>);

impl Job {
    pub fn join() -> Result<Job> {
        let refuse =
            |cause: &str| Error::new(ErrorKind::Device, Diagnostic::error(format!("cannot start MPI: {cause}")));
        // Steps run on whichever thread of the device's is free.
        match mpi::initialize_with_threading(Threading::Serialized) {
            Some((_, threading)) if threading < Threading::Serialized => Err(refuse("it allows only one thread")),
            Some((universe, _)) => Ok(Job { _universe: universe, world: Arc::new(World(Mutex::new(true))) }),
            None => Err(refuse("this process has started it before")),
        }
    }

    pub fn communicator(&self) -> Communicator {
        let (index, count) = self.world.with(|world| (world.rank(), world.size()));
        Communicator::new(index as usize, count as usize, self.world.clone())
    }

    /// The name of the machine.
    pub fn host(&self) -> String {
        self.world.with(|_| mpi::environment::processor_name().unwrap_or_default())
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        *self.world.0.lock().unwrap_or_else(PoisonError::into_inner) = false;
    }
}

impl World {
    fn with<R>(&self, call: impl FnOnce(&SimpleCommunicator) -> R) -> R {
        let is_running = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        assert!(*is_running, "a shard that has ended sends nothing");
        call(&SimpleCommunicator::world())
    }
}

impl Transport for World {
    fn send(&self, messages: Vec<Message>, meanwhile: &mut dyn FnMut()) {
        mpi::request::scope(|scope| {
            let mut requests = Vec::new();
            for (to, bytes) in &messages {
                for start in (0..=bytes.len()).step_by(PIECE) {
                    let piece = &bytes[start..bytes.len().min(start + PIECE)];
                    requests.push(self.with(|world| world.process_at_rank(*to as i32).immediate_send(scope, piece)));
                }
            }
            meanwhile();
            self.with(|_| requests.into_iter().for_each(|request| request.wait_without_status()));
        });
    }

    fn receive(&self, from: Option<usize>) -> Message {
        self.with(|world| {
            let (mut bytes, status) = match from {
                Some(from) => world.process_at_rank(from as i32).receive_vec::<u8>(),
                None => world.any_process().receive_vec::<u8>(),
            };
            let mut last = bytes.len();
            while last == PIECE {
                let (piece, _) = world.process_at_rank(status.source_rank()).receive_vec::<u8>();
                last = piece.len();
                bytes.extend(piece);
            }
            (status.source_rank() as usize, bytes)
        })
    }
}
