//! Names for the buffers of the C interface. One that was merely cut could be another event's.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use rpapi_os::fork::Gate;
use rpapi_os::lock;

use super::{Event, EventCode, REGISTRY};
use crate::{Error, ErrorKind, Result};

/// What fits into `PAPI_MAX_STR_LEN`.
const SHORT_LENGTH: usize = 127;

/// The start of `name`, a tilde, and a hash of the whole.
fn shortened(name: &str) -> String {
    let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(name);
    let end = format!("~{hash:016x}");
    let start = &name[..name.floor_char_boundary(SHORT_LENGTH - end.len())];
    format!("{start}{end}")
}

impl EventCode {
    /// A name of at most `bytes` bytes by which this process finds the event again: its own, or else
    /// a shortened one, which needs room for 127.
    pub fn name_within(self, bytes: usize) -> Result<String> {
        let (gate, name) = (Gate::enter()?, self.name()?);
        if name.len() <= bytes {
            return Ok(name.into());
        }
        if let (Event::Native(native), SHORT_LENGTH..) = (self.event(&gate)?, bytes) {
            let short = shortened(name);
            let mut registry = lock(&REGISTRY);
            let named = registry.names.entry(short.as_str().into());
            if named.or_insert(native).code == self {
                return Ok(short);
            }
        }
        let message = format!("the name needs a string of {} characters", name.len());
        Err(Error::new(ErrorKind::BufferTooSmall, message).about(name))
    }
}
