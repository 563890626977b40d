//! The `sde` component: reads the events that a program's libraries export through libsde, ours
//! or PAPI's.
//!
//! The crate is internal, and may change in any release.

mod alarm;
mod control;
mod cursor;
mod exit;
mod libsde;
mod listing;
mod period;
mod poller;
mod reader;
mod shared_baseline;
mod watch;

use std::ffi::CString;

pub use alarm::check_overflow_status;
use libsde::Libsde;
pub use libsde::{adopt, locate};
pub use listing::load_library_events;
pub use poller::set_timer_for_overflow;
use rpapi_engine::{
    Backend, Capabilities, Control, Description, Error, ErrorKind, Identity, MAX_EVENTS, Resolved,
    Result, Settings,
};
use rpapi_os::fork;
use rpapi_sde_abi::Hooks;

const NAME: &str = "sde";

/// The part after `sde:::`, if `event` is the name of a software-defined event.
pub fn name_in_libsde(event: &str) -> Option<&str> {
    let (prefix, name) = event.split_once(":::")?;
    prefix.eq_ignore_ascii_case(NAME).then_some(name)
}

/// Whether `event` is the name of a software-defined event.
pub fn is_software_defined(event: &str) -> bool {
    name_in_libsde(event).is_some()
}

/// The component.
#[derive(Default)]
#[non_exhaustive]
pub struct Sde;

/// `LIBRARY::name`. Its code in libsde is looked up at each use, since PAPI's libsde gives a name
/// a new one when it is registered again.
struct Event(CString);

impl Backend for Sde {
    fn identity(&self) -> Identity {
        let mut identity = Identity::new(NAME, "Events that libraries define in software");
        identity.samples_in_software = true;
        identity
    }

    fn load(&self) -> Result<()> {
        Libsde::find().map(drop)
    }

    fn start(&self) -> Result<()> {
        let libsde = Libsde::find()?;
        if let Some(extension) = libsde.extension {
            if !libsde.is_adopted {
                (extension.set_hooks)(Hooks {
                    check_overflow_status,
                    set_timer_for_overflow,
                });
            }
            // libsde holds its locks across a fork, and looking up a name takes one of them.
            fork::precede_installed_handlers();
        }
        Ok(())
    }

    fn capabilities(&self) -> Result<Capabilities> {
        Ok(Capabilities {
            counters: MAX_EVENTS,
            multiplexed_counters: MAX_EVENTS,
            interrupts: true,
            user_reads: true,
            ..Capabilities::default()
        })
    }

    fn list(&self) -> Result<Vec<String>> {
        Ok(Libsde::find()?.names())
    }

    /// Any well-formed name resolves, because its library may register it later.
    fn resolve(&self, name: &str) -> Result<Resolved> {
        let has_both_parts = name
            .split_once("::")
            .is_some_and(|(library, name)| !library.is_empty() && !name.is_empty());
        CString::new(name).ok().filter(|_| has_both_parts).map(Event).map(Resolved::new).ok_or(Error::new(
            ErrorKind::NoSuchEvent,
            "a software-defined event is named sde:::LIBRARY::name; papi_native_avail -sde FILE lists those of a library",
        ))
    }

    fn describe(&self, event: &Resolved) -> Description {
        Libsde::find()
            .and_then(|libsde| libsde.describe(&event.get::<Event>().0))
            .unwrap_or_default()
    }

    fn control(&self, _: &Settings) -> Result<Box<dyn Control>> {
        Ok(Box::new(control::SdeControl::new(Libsde::find()?)))
    }
}
