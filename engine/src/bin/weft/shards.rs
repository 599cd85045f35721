//! `weft run`, `grad` and `fit` on several shards: the threads of `--shards`, or the processes of `mpirun`.

use weft::{Result, Shard, Shards};

use super::arguments::{Command, RunArguments};
use super::batch::Task;
use super::{console, gradient, run};

/// Runs the command if it is for several shards, and returns its exit status.
pub fn take_over(command: &Command) -> Option<u8> {
    let process = Shards::launched_as();
    let (arguments, task) = match command {
        Command::Run(arguments) => (arguments, Task::Run),
        Command::Grad(arguments) => (&arguments.objective.run, Task::Grad(arguments)),
        Command::Fit(arguments) => (&arguments.objective.run, Task::Fit(arguments)),
        // The first process does any other job alone.
        _ => return process.filter(|&process| process > 0).map(|_| 0),
    };
    let threads = arguments.shards.map(usize::from).filter(|&count| count > 1);
    let refusal = match (process, threads) {
        (None, None) => return None,
        _ if arguments.sanitize => {
            "`--sanitize` cannot be sharded, since it must see every thread; run it as one process"
        }
        (Some(_), Some(_)) => "`--shards` cannot go with `mpirun`, whose processes are the shards",
        (Some(_), None) if arguments.watch => "`--watch` cannot go with `mpirun`; use `--shards`",
        (None, Some(_)) if arguments.watch => return None,
        _ => return Some(run_on(threads.map_or_else(Shards::mpi, Shards::threads), arguments, task)),
    };
    console::message(format_args!("error: {refusal}"));
    Some(failure_before_joining(2))
}

/// An MPI launcher ends the job as soon as one process fails, so only the process that prints the error may fail.
pub fn failure_before_joining(status: u8) -> u8 {
    if console::speaks() { status } else { 0 }
}

fn run_on(shards: Result<Shards>, arguments: &RunArguments, task: Task) -> u8 {
    let report = |error: weft::Error| {
        console::message(&error);
        error.exit_status()
    };
    match shards {
        // No process ends until all have dropped their `Shards`, so the message is out by then.
        Ok(mut shards) => shards.run(|shard| run_shard(shard, arguments, task)).unwrap_or_else(report),
        Err(error) => failure_before_joining(report(error)),
    }
}

fn run_shard(shard: &Shard, arguments: &RunArguments, task: Task) -> Result<u8> {
    if shard.count() == 1 {
        console::message("error: MPI does not see the other processes; start them with the launcher of weft's own MPI");
        return Ok(failure_before_joining(3));
    } else if shard.index() > 0 {
        console::keep_silent();
    }
    let mut options = arguments.options.clone();
    options.adapter = options.adapter.and_then(|list| list.split(',').cycle().nth(shard.index()).map(str::to_owned));
    options.threads = options.threads.or(shard.cores().try_into().ok());
    let scene = options.load(&arguments.scene)?;
    let device = shard.join(options.open(arguments.device)?);
    let status = match task {
        Task::Grad(all) if arguments.batch.batch.is_empty() => gradient::grad_on(all, scene, &device)?,
        Task::Fit(all) if arguments.batch.batch.is_empty() => gradient::fit_on(all, scene, &device)?,
        _ => run::run_on(arguments, task, &scene, &device)?,
    };
    Ok(device.largest_among_shards(status.into())? as u8)
}
