//! Stands in for MPI in a build without it.

use weft_kernels::Diagnostic;

use super::Communicator;
use crate::error::{Error, ErrorKind, Result};

pub(crate) enum Job {}

impl Job {
    pub fn join() -> Result<Job> {
        let error = Diagnostic::error("this process is one of an MPI job's, but weft was built without MPI");
        let help = "build it with `--features mpi`, or run one process with `--shards N`";
        Err(Error::new(ErrorKind::Device, error.help(help)))
    }

    pub fn communicator(&self) -> Communicator {
        match *self {}
    }

    pub fn host(&self) -> String {
        match *self {}
    }
}
