//! What regions say to the user: each problem once on standard error, and on request the progress
//! on standard output.

#![forbid(unsafe_code)]

use std::fmt::{self, Display};
use std::io::Write;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use rpapi_engine::{Error, ErrorKind};
use rpapi_os::fork;
use rpapi_os::stderr::warn;
use rpapi_os::stdout::Stdout;

/// A problem that each process names once, with the first case of it.
pub struct Problem {
    /// One more than the fork generation in which it was last named.
    named_in: AtomicU64,
}

impl Problem {
    /// One that has not been named.
    #[expect(clippy::new_without_default, reason = "it is a static")]
    pub const fn new() -> Self {
        Self {
            named_in: AtomicU64::new(0),
        }
    }

    /// Warns, unless this process has done so. A message that is one literal needs no memory.
    #[cold]
    pub fn name(&self, message: fmt::Arguments) {
        let now = fork::generation() + 1;
        if self.named_in.load(Relaxed) != now && self.named_in.swap(now, Relaxed) != now {
            match message.as_str() {
                Some(literal) => warn(literal),
                None => warn(&message.to_string()),
            }
        }
    }
}

/// A name in a message: quoted, on one line, and not too long.
pub(super) struct Quoted<'a>(pub(super) &'a [u8]);

impl Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown = &self.0[..self.0.len().min(200)];
        let more = if shown.len() < self.0.len() {
            "..."
        } else {
            ""
        };
        write!(f, "{:?}{more}", String::from_utf8_lossy(shown))
    }
}

/// The text of an error about `event`, without the name that the engine puts before it.
pub(super) fn cause(event: &str, error: &Error) -> String {
    let message = error.to_string();
    let prefixes = [format!("event {event:?}: "), format!("{event}: ")];
    let cause = prefixes
        .iter()
        .find_map(|prefix| message.strip_prefix(prefix));
    cause.unwrap_or(&message).into()
}

/// Tells of an end or a read of a region that is not open.
#[cold]
pub(super) fn unmatched(kind: ErrorKind, name: &[u8]) -> Error {
    static UNMATCHED: Problem = Problem::new();
    UNMATCHED.name(format_args!(
        "region {} was ended or read, but is not open on that thread; such calls are ignored",
        Quoted(name)
    ));
    Error::new(
        kind,
        "no region of this name is open on this thread; begin it first, on the same thread",
    )
}

/// Many programs ignore what the calls on regions return.
#[cold]
pub(super) fn warn_if_out_of_memory(error: &Error) {
    static OUT_OF_MEMORY: Problem = Problem::new();
    if error.kind() == ErrorKind::OutOfMemory {
        OUT_OF_MEMORY.name(format_args!(
            "some calls on regions are not recorded: there is no memory for them; \
             PAPI_HL_AGGREGATE=1 needs far less"
        ));
    }
}

/// Prints a line of progress, for `PAPI_HL_VERBOSE`.
pub(super) fn inform(message: &str) {
    // A program whose output is closed wants none.
    let _ = Stdout.write_all(format!("PAPI regions: {message}\n").as_bytes());
}
