//! Running one program on several shards: threads of this process, or the processes of an MPI job.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use weft_kernels::Diagnostic;

use super::Device;
use super::cpu::Workers;
use crate::error::{Error, ErrorKind, Result};
use crate::ranks::Communicator;
use crate::ranks::mpi::Job;

const MAX_SHARDS: usize = 1024;
/// The size of the main thread's stack, since a shard does the same work.
const STACK_BYTES: usize = 8 << 20;

/// The environment variables in which each MPI launcher gives the number of processes and this one's MPI rank.
const LAUNCHERS: [[&str; 2]; 3] = [
    ["OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK"],
    ["PMI_SIZE", "PMI_RANK"],
    ["SLURM_STEP_NUM_TASKS", "SLURM_PROCID"],
];

/// Several shards that run one program, each on its own device and with its own rows of the arrays that
/// [`Simulation::shard`](crate::Simulation::shard) splits.
///
/// Every shard must make the same calls on its simulations, in the same order. Only the first prints and writes files.
/// A fault on any shard ends them all, with one error.
///
/// ```
/// use weft::{Array, Device, Kernels, Shards, Simulation, Split};
///
/// let total = Shards::run_on(&[Device::cpu(), Device::portable()], |device| {
///     let mut simulation = Simulation::new(device, &Kernels::parse("none.rs", "")?);
///     simulation.shard("rod", Split::along(0))?;
///     simulation.insert("rod", "heat", Array::from_vec([5], vec![1, 2, 3, 4, 5])?)?;
///     simulation.eval("sum(heat)")
/// })?;
/// assert_eq!(total.as_slice::<i64>()?, [15]);
/// # Ok::<(), weft::Error>(())
/// ```
pub struct Shards(Kind);

enum Kind {
    Threads(usize),
    /// The `Communicator` is taken when the program runs.
    Processes(Box<Job>, Option<Communicator>),
}

/// One of the [`Shards`].
pub struct Shard {
    communicator: Communicator,
    cores: usize,
}

impl Shards {
    /// That many shards, as threads of this process.
    pub fn threads(count: usize) -> Result<Shards> {
        if !(1..=MAX_SHARDS).contains(&count) {
            let error = Diagnostic::error(format!("a process cannot have {count} shards"));
            return Err(Error::invalid(error.help(format!("use 1 to {MAX_SHARDS}"))));
        }
        Ok(Shards(Kind::Threads(count)))
    }

    /// The processes of the MPI job that this one belongs to. It needs the cargo feature `mpi`, and can be called only
    /// once in a process. Dropping it waits until every process has dropped its own.
    pub fn mpi() -> Result<Shards> {
        let job = Box::new(Job::join()?);
        let communicator = job.communicator();
        Ok(Shards(Kind::Processes(job, Some(communicator))))
    }

    /// This process's number, from 0, if `mpirun` or `srun` has started it as one of several.
    pub fn launched_as() -> Option<usize> {
        let number = |name: &str| std::env::var(name).ok()?.parse::<usize>().ok();
        let (count, index) = LAUNCHERS.iter().find_map(|[count, index]| number(count).zip(number(index)))?;
        (count > 1).then_some(index)
    }

    /// Runs `program` on a thread for each of the devices, and returns the first shard's result.
    pub fn run_on<R: Send>(devices: &[Device], program: impl Fn(&Device) -> Result<R> + Sync) -> Result<R> {
        Shards::threads(devices.len())?.run(|shard| program(&shard.join(devices[shard.index()].clone())))
    }

    /// Runs `program` on every shard. Returns the result of this process's first shard, or the earliest error of any
    /// shard. An MPI job can run only one program.
    pub fn run<R: Send>(&mut self, program: impl Fn(&Shard) -> Result<R> + Sync) -> Result<R> {
        let cores = Workers::all_cores().count();
        let program = &program;
        match &mut self.0 {
            Kind::Threads(count) => std::thread::scope(|scope| {
                let cores = (cores / *count).max(1);
                let mut communicators = Communicator::threads(*count).into_iter();
                let mut threads = Vec::new();
                let first = communicators.next().expect("there is a shard");
                // No shard starts before all the threads exist, since a missing one could never report that it has
                // ended.
                for communicator in communicators {
                    let (start, started) = std::sync::mpsc::channel();
                    let work = move || started.recv().map(|()| drop(run(communicator, |_| Ok(cores), program)));
                    let refusal = |cause| Diagnostic::error(format!("cannot start a thread for each shard: {cause}"));
                    let thread = std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work);
                    threads.push(thread.map(|_| start).map_err(|cause| Error::new(ErrorKind::Device, refusal(cause)))?);
                }
                threads.iter().for_each(|start| _ = start.send(()));
                run(first, |_| Ok(cores), program)
            }),
            Kind::Processes(job, communicator) => {
                let communicator =
                    communicator.take().ok_or_else(|| crate::array::invalid("this MPI job has run its program"))?;
                // Processes that are bound to the same cores share them.
                let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
                let own = job.host() + status.lines().find(|line| line.starts_with("Cpus_allowed_list")).unwrap_or("");
                let share = |communicator: &Communicator| {
                    Ok((cores / communicator.all(&own)?.iter().filter(|it| **it == own).count()).max(1))
                };
                run(communicator, share, program)
            }
        }
    }
}

fn run<R>(
    communicator: Communicator,
    cores: impl Fn(&Communicator) -> Result<usize>,
    program: impl Fn(&Shard) -> Result<R>,
) -> Result<R> {
    match catch_unwind(AssertUnwindSafe(|| {
        program(&Shard { cores: cores(&communicator)?, communicator: communicator.clone() })
    })) {
        Ok(outcome) => communicator.end(outcome.as_ref().err()).and(outcome),
        Err(panic) => {
            let _ = communicator
                .end(Some(&Error::new(ErrorKind::Fault, Diagnostic::error(format!("{communicator:?} has panicked")))));
            resume_unwind(panic)
        }
    }
}

impl Shard {
    /// Its number, from 0.
    pub fn index(&self) -> usize {
        self.communicator.index()
    }

    /// The number of shards.
    pub fn count(&self) -> usize {
        self.communicator.count()
    }

    /// Its share of the cores that it may run on.
    pub fn cores(&self) -> usize {
        self.cores
    }

    /// Makes a device this shard's, with its own thread pool. Simulations on it hold this shard's rows.
    pub fn join(&self, device: Device) -> Device {
        let communicator = Some(self.communicator.clone()).filter(|communicator| communicator.count() > 1);
        Device { workers: Workers::new(device.threads()), communicator, ..device }
    }

    /// The bytes that it has sent to fill the other shards' halos, and to return what it wrote in its own.
    pub fn halo_bytes(&self) -> u64 {
        self.communicator.halo_bytes()
    }
}

impl Device {
    /// The maximum of the numbers that all the shards pass, so that they can agree on what to do next. On an unsharded
    /// device it returns `own`.
    pub fn largest_among_shards(&self, own: u64) -> Result<u64> {
        self.communicator().map_or(Ok(own), |communicator| communicator.largest(own))
    }

    /// Which shard it is, if it is one of several.
    pub(crate) fn communicator(&self) -> Option<&Communicator> {
        self.communicator.as_ref()
    }

    /// Whether it is a shard that leaves printing and files to the first.
    pub(crate) fn is_silent(&self) -> bool {
        self.communicator().is_some_and(|communicator| !communicator.is_first())
    }

    /// The same device but unsharded, for work that only this shard does.
    pub(crate) fn alone(&self) -> Device {
        Device { communicator: None, ..self.clone() }
    }
}
