//! The one error type.

use std::fmt;

use weft_kernels::ir::MessageId;
use weft_kernels::{Diagnostic, Location};

/// An error from weft. It displays as a complete message: the cause, the source line, and what to do.
///
/// ```
/// use weft::{ErrorKind, Kernels};
///
/// let error = Kernels::parse("fall.rs", "#[kernel]\nfn fall(y: &mut Array<f32>) { y[tid()] -= g; }").err().unwrap();
/// assert_eq!(error.kind(), ErrorKind::Invalid);
/// assert_eq!((error.file(), error.line()), (Some("fall.rs"), Some(2)));
/// ```
#[derive(Clone)]
pub struct Error {
    kind: ErrorKind,
    /// The copy of a batch that it happened in.
    copy: Option<u32>,
    diagnostic: Box<Diagnostic>,
    site: Option<Box<Site>>,
}

/// The raw data of a kernel's fault: its message, the thread's indices, and the message's values.
type Site = (MessageId, Vec<i32>, Vec<u64>);

/// The kinds of [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A kernel, a scene, an argument or an input file is wrong, or a size is past a limit.
    Invalid,
    /// A `String` array was used as numbers, passed to a kernel or placed on a GPU, or numbers were used as strings.
    StringUse,
    /// A file could not be read or written.
    Io,
    /// A kernel or an operation faulted while running, or a check failed.
    Fault,
    /// The device is absent, or lacks something that is needed.
    Device,
    /// A [`Canceller`](crate::Canceller) cancelled the work.
    Cancelled,
}

/// A result whose error is [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// The kind of error.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The first line of the message, without the source locations and the advice.
    pub fn headline(&self) -> &str {
        &self.diagnostic.message
    }

    /// The path of the source that the message points at first, if it points at any. A string that came from no file
    /// has the path `<text>`.
    pub fn file(&self) -> Option<&str> {
        self.cause().map(|location| location.source.path.as_str())
    }

    /// The line in that [`file`](Error::file), counted from 1.
    pub fn line(&self) -> Option<usize> {
        self.cause().map(Location::line)
    }

    /// The column in that [`line`](Error::line), counted in characters from 1.
    pub fn column(&self) -> Option<usize> {
        self.cause().map(Location::column)
    }

    fn cause(&self) -> Option<&Location> {
        self.diagnostic.labels.first().map(|(location, _)| location)
    }

    /// The status with which the `weft` command exits: 1 for a fault, 2 for invalid input, 3 for the device, and
    /// 130, as after Ctrl-C, for a run that was cancelled.
    pub fn exit_status(&self) -> u8 {
        match self.kind {
            ErrorKind::Fault => 1,
            ErrorKind::Invalid | ErrorKind::StringUse | ErrorKind::Io => 2,
            ErrorKind::Device => 3,
            ErrorKind::Cancelled => 130,
        }
    }

    /// The index of the copy, in a [`Batch`](crate::Batch) or a [`Sweep`](crate::Sweep), that the error happened in.
    pub fn copy(&self) -> Option<usize> {
        self.copy.map(|copy| copy as usize)
    }

    pub(crate) fn new(kind: ErrorKind, diagnostic: Diagnostic) -> Error {
        Error { kind, copy: None, diagnostic: Box::new(diagnostic), site: None }
    }

    pub(crate) fn invalid(diagnostic: Diagnostic) -> Error {
        Error::new(ErrorKind::Invalid, diagnostic)
    }

    pub(crate) fn change_kind(self, from: ErrorKind, to: ErrorKind) -> Error {
        Error { kind: if self.kind == from { to } else { self.kind }, ..self }
    }

    /// Changes the diagnostic, as to add a location, a note or help.
    pub(crate) fn map(self, change: impl FnOnce(Diagnostic) -> Diagnostic) -> Error {
        Error { diagnostic: Box::new(change(*self.diagnostic)), ..self }
    }

    /// Adds a location, unless it has one.
    pub(crate) fn at(self, location: &Location) -> Error {
        self.map(|error| if error.labels.is_empty() { error.at(location.clone()) } else { error })
    }

    /// Reclassifies a fault that is found during lowering as invalid input.
    pub(crate) fn before_the_run(self) -> Error {
        self.change_kind(ErrorKind::Fault, ErrorKind::Invalid)
    }

    /// Says which copy of a batch it happened in, unless that is known already.
    pub(crate) fn in_copy(self, copy: usize) -> Error {
        Error { copy: self.copy.or(Some(copy as u32)), ..self }
    }

    /// Prefixes the message with a copy's name, replacing any prefix that a batch has added.
    pub(crate) fn blame(self, copy: usize, name: &str) -> Error {
        let earlier = self.copy.map_or(String::new(), |copy| format!("copy {copy}: "));
        let message = format!("{name}: {}", self.headline().strip_prefix(&earlier).unwrap_or(self.headline()));
        Error { copy: Some(copy as u32), ..self.map(|error| Diagnostic { message, ..error }) }
    }

    pub(crate) fn diagnostic(&self) -> &Diagnostic {
        &self.diagnostic
    }

    pub(crate) fn with_site(self, site: Site) -> Error {
        Error { site: Some(Box::new(site)), ..self }
    }

    pub(crate) fn site(&self) -> Option<&Site> {
        self.site.as_deref()
    }
}

/// The warning for a run whose steps end before the condition at `location` is true.
pub(crate) fn never_stopped(location: Location, steps: u64) -> Diagnostic {
    let plural = if steps == 1 { "" } else { "s" };
    Diagnostic::warning(format!("the run ended after {steps} step{plural}, before its `until` was met"))
        .at(location)
        .help("raise `steps`, which is the most that a run takes, and 1 by default")
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.diagnostic.fmt(f)
    }
}

/// The whole message, so that `unwrap` and `main` show something readable.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self}")
    }
}

impl std::error::Error for Error {}
