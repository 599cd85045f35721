//! The background thread that draws and writes frames while the simulation continues.

use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread::JoinHandle;

use weft_kernels::Diagnostic;

use crate::error::{Error, ErrorKind, Result};
use crate::io::write::{Frame, Moment, Progress, Sink};

/// Stepping blocks while the queued frames, not counting the latest, take more bytes than this.
const MAX_PENDING_BYTES: usize = 64 << 20;

/// The minimum size that a frame is counted as, so that small frames cannot pile up either.
const MIN_FRAME_BYTES: usize = 64 << 10;

enum Job {
    Write { sink: usize, moment: Moment, frame: Frame, bytes: usize },
    Flush(Sender<Result<Vec<Progress>>>),
}

pub(super) struct Writer {
    /// Dropping this sender ends the thread.
    jobs: Option<Sender<Job>>,
    thread: Option<JoinHandle<()>>,
    /// For each frame, its size in bytes or why it could not be written.
    receipts: Receiver<Result<usize>>,
    pending_bytes: usize,
    failure: Option<Error>,
    /// Frames that may yet be replaced, each with its sink.
    held: Vec<(usize, Moment, Frame)>,
}

impl Writer {
    pub fn start(mut sinks: Vec<Sink>, warn: impl Fn(&str) + Send + 'static) -> Result<Writer> {
        let ((jobs, inbox), (outbox, receipts)) = (channel(), channel());
        let work = move || {
            let pass_on_warnings = |sink: &mut Sink| sink.warnings.drain(..).for_each(|it| warn(&it.to_string()));
            let flush = |sink: &mut Sink| {
                let outcome = sink.flush();
                pass_on_warnings(sink);
                outcome.map(|()| sink.progress.clone())
            };
            for job in inbox {
                match job {
                    Job::Write { sink, moment, frame, bytes } => {
                        let outcome = sinks[sink].write(moment, &frame);
                        pass_on_warnings(&mut sinks[sink]);
                        let has_failed = outcome.is_err();
                        drop(frame);
                        // Stop at a failure, since continuing would leave a gap in the series.
                        if outbox.send(outcome.map(|()| bytes)).is_err() || has_failed {
                            break;
                        }
                    }
                    Job::Flush(reply) => _ = reply.send(sinks.iter_mut().map(flush).collect()),
                }
            }
            sinks.iter_mut().for_each(|sink| _ = flush(sink));
        };
        let thread = std::thread::Builder::new().name("weft outputs".into()).spawn(work).map_err(stopped)?;
        Ok(Writer {
            jobs: Some(jobs),
            thread: Some(thread),
            receipts,
            pending_bytes: 0,
            failure: None,
            held: Vec::new(),
        })
    }

    /// Queues a frame, replacing any that is held back for that sink.
    pub fn write(&mut self, sink: usize, moment: Moment, frame: Frame) -> Result<()> {
        self.held.retain(|(other, ..)| *other != sink);
        self.wait_until(MAX_PENDING_BYTES)?;
        let bytes = frame.bytes().max(MIN_FRAME_BYTES);
        self.pending_bytes += bytes;
        self.send(Job::Write { sink, moment, frame, bytes });
        Ok(())
    }

    /// Keeps a frame back until [`Writer::release`], or until the writer is dropped.
    pub fn hold(&mut self, sink: usize, moment: Moment, frame: Frame) {
        self.held.push((sink, moment, frame));
    }

    pub fn release(&mut self) -> Result<()> {
        std::mem::take(&mut self.held).into_iter().try_for_each(|(sink, moment, frame)| self.write(sink, moment, frame))
    }

    /// Waits until every frame that is not held back has been written, and returns each output's progress.
    pub fn flush(&mut self) -> Result<Vec<Progress>> {
        self.wait_until(0)?;
        let (reply, answer) = channel();
        self.send(Job::Flush(reply));
        answer.recv().map_err(stopped)?
    }

    /// If the thread has ended, the next wait reports why.
    fn send(&self, job: Job) {
        self.jobs.iter().zip([job]).for_each(|(jobs, job)| _ = jobs.send(job));
    }

    fn wait_until(&mut self, most_bytes: usize) -> Result<()> {
        while self.failure.is_none() {
            let receipt = match self.receipts.try_recv() {
                Ok(receipt) => receipt,
                Err(_) if self.pending_bytes <= most_bytes => return Ok(()),
                Err(_) => self.receipts.recv().map_err(stopped).flatten(),
            };
            match receipt {
                Ok(bytes) => self.pending_bytes -= bytes,
                Err(error) => self.failure = Some(error),
            }
        }
        self.failure.clone().map_or(Ok(()), Err)
    }
}

/// The frames from before a fault are still written.
impl Drop for Writer {
    fn drop(&mut self) {
        let _ = self.release();
        self.jobs = None;
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

fn stopped(cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Io, Diagnostic::error(format!("the thread that writes outputs is not running: {cause}")))
}
