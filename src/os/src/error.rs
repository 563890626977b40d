//! Errors: a kind that programs test, and a message with the cause and the remedy.

use std::borrow::Cow;
use std::{fmt, io};

use nix::errno::Errno;
use nix::libc;

/// The result of every fallible call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, in terms that a program can act on.
///
/// ```
/// # use rpapi_os::{Error, ErrorKind};
/// fn needs_an_administrator(error: &Error) -> bool {
///     matches!(error.kind(), ErrorKind::Permission | ErrorKind::NoCounters)
/// }
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// An argument is malformed or out of range.
    InvalidArgument,
    /// Memory, or a table of fixed size, is exhausted.
    OutOfMemory,
    /// A system call failed; see [`Error::os_error`].
    System,
    /// The component cannot do this, or cannot work on this machine.
    Component,
    /// Counts were lost, so there is no right value to give.
    CountsLost,
    /// A defect in this library.
    Bug,
    /// No such event exists, or this machine cannot count it.
    NoSuchEvent,
    /// The event exists, but cannot be counted together with others.
    Conflict,
    /// The event set is not running.
    NotRunning,
    /// The event set is running.
    Running,
    /// No such event set exists.
    NoSuchSet,
    /// The code is not that of a preset. Only the C interface gives this.
    #[doc(hidden)]
    NotPreset,
    /// The machine has no counters.
    NoCounters,
    /// The call came at a moment at which it cannot be served.
    Busy,
    /// The system refused permission.
    Permission,
    /// The library is not initialised. Only the C interface gives this.
    #[doc(hidden)]
    NotInitialized,
    /// No such component exists, or the event set has none yet.
    NoComponent,
    /// The operation is not supported.
    Unsupported,
    /// A buffer is too small. Only the C interface gives this.
    #[doc(hidden)]
    BufferTooSmall,
    /// An event's qualifiers are missing or wrong.
    Qualifier,
    /// There are too many events.
    TooMany,
    /// The options cannot be combined.
    Combination,
    /// The event's component was disabled.
    ComponentDisabled,
    /// The events would need several passes over the measured code.
    MultiplePasses,
}

/// An error, with its cause and, where there is one, its remedy.
///
/// Programs read errors, and components make them. One made from a string literal owns no memory, so a
/// signal handler may make and drop it. The wording of the library's messages may change; test the
/// [`kind`](Self::kind).
///
/// ```
/// # use rpapi_os::{Error, ErrorKind};
/// let cause = std::fs::read("/no/such/sensor").unwrap_err();
/// let error = Error::system("the sensor cannot be read", &cause)
///     .about("fan0")
///     .followed_by("load its driver");
/// assert_eq!(error.kind(), ErrorKind::System);
/// assert_eq!(error.message(), "fan0: the sensor cannot be read; load its driver");
/// assert_eq!(error.os_error(), cause.raw_os_error());
/// assert!(!error.is_shortage());
/// ```
#[derive(Clone)]
pub struct Error {
    kind: ErrorKind,
    errno: i32,
    message: Cow<'static, str>,
}

impl Error {
    /// An error whose `message` gives the cause, then the remedy.
    pub fn new(kind: ErrorKind, message: impl Into<Cow<'static, str>>) -> Self {
        Self {
            kind,
            errno: 0,
            message: message.into(),
        }
    }

    /// The failure of a system call. `message` says what could not be done.
    pub fn system(message: impl Into<Cow<'static, str>>, cause: &io::Error) -> Self {
        Self::new(ErrorKind::System, message).caused_by(cause)
    }

    /// Records the system's error number behind this error.
    #[must_use]
    pub fn caused_by(mut self, cause: &io::Error) -> Self {
        // Reading a file into a buffer that cannot grow gives an error without a number.
        let lacks_memory = cause.kind() == io::ErrorKind::OutOfMemory;
        let implied = if lacks_memory { libc::ENOMEM } else { 0 };
        self.errno = cause.raw_os_error().unwrap_or(implied);
        self
    }

    /// Puts what the error is about, such as an event's name, before the message.
    #[must_use]
    pub fn about(mut self, subject: impl fmt::Display) -> Self {
        self.message = format!("{subject}: {}", self.message).into();
        self
    }

    /// Goes on with `more`, such as a remedy, after the message.
    #[must_use]
    pub fn followed_by(mut self, more: impl fmt::Display) -> Self {
        self.message = format!("{}; {more}", self.message).into();
        self
    }

    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// Whether the cause is a passing shortage of descriptors or memory, which says nothing about
    /// what was asked for.
    pub fn is_shortage(&self) -> bool {
        matches!(self.errno, libc::EMFILE | libc::ENFILE | libc::ENOMEM)
    }

    /// The cause and the remedy, without the text of the system's error.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// The system's error number, if a system call failed.
    pub fn os_error(&self) -> Option<i32> {
        (self.errno != 0).then_some(self.errno)
    }
}

/// An error that may come from a system call.
pub trait HasErrno {
    /// The system's error number, if it does.
    fn errno(&self) -> Option<Errno>;
}

impl HasErrno for io::Error {
    fn errno(&self) -> Option<Errno> {
        self.raw_os_error().map(Errno::from_raw)
    }
}

#[doc(hidden)]
impl HasErrno for Error {
    fn errno(&self) -> Option<Errno> {
        self.os_error().map(Errno::from_raw)
    }
}

/// Takes a failure to mean that the machine lacks something, unless its cause is a shortage: what is
/// concluded about the machine is often kept for the life of the process.
pub fn optional<T>(outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(error) if error.is_shortage() => Err(error),
        outcome => Ok(outcome.ok()),
    }
}

/// The message of `error`, with a string literal kept as one. It is no method, because those are stable.
pub fn into_message(error: Error) -> Cow<'static, str> {
    error.message
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        match self.os_error() {
            Some(errno) => write!(f, " [{}]", io::Error::from_raw_os_error(errno)),
            None => Ok(()),
        }
    }
}

/// This is what `unwrap` and a `main` that returns an error print, so it too is for people.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self} ({:?})", self.kind)
    }
}

impl std::error::Error for Error {}
