//! Overflow: acting each time that an event has grown by a threshold.
//!
//! The action runs in a signal handler on the thread that started the set, with the address and
//! the context at which that thread was interrupted. If the signal interrupts a call on the same
//! set, the action runs as that call returns.

mod action;
mod interruption;
mod interrupts;
mod notifier;
mod request;
mod signal;
mod timer;

pub(crate) use action::Installed;
pub use action::{is_engine, leave_signal_to_host, serve};
pub(crate) use interruption::Interruption;
pub use interruption::in_handler;
pub(crate) use interrupts::InterruptGuard;
pub use notifier::Notifier;
pub(crate) use request::{Action, Handler};
pub use request::{HandlerFunction, Request, Sample};
pub use signal::{is_ours, signal_number};
pub(crate) use timer::polling_timer;
pub use timer::{polling_period, set_polling_period};

/// The most calls that one event makes up for in one delivery. More are dropped, with a warning.
pub const MAX_BACKLOG: u64 = 1 << 16;
