//! Single launches and copies, for a tool inside the program that is not content with event sets.
//!
//! The tool can [`subscribe`] to the program's calls to the driver, read the counters around a launch
//! with a [`Meter`], and have each activity [`Record`] sent to it by a [`Subscription`].

mod calls;
mod events;
mod spans;

pub use crate::activity::{Activity, Record, Subscription, Work};
pub use crate::counters::{Meter, Metric};
pub use crate::machine::{Machine, at_exit, is_exiting};
pub use crate::nvidia::{Context, Driver, Stream};
#[cfg(test)]
pub(crate) use calls::STREAM_ARGUMENTS;
pub use calls::{Call, Role, Subscriber, captures, subscribe};
pub use events::{Counter, Events, check, is_counter, is_event};
pub use spans::{Spans, Target};

/// The cause of an error, without the advice that only the user of an event set can follow.
pub fn cause(error: &rpapi_engine::Error) -> String {
    error.to_string().replace(crate::RESTART, "")
}
