//! The system components: the counters that Linux keeps in files, under PAPI's names. They are
//! written on the public kit, and know nothing of the engine.
//!
//! The crate is internal, and may change in any release.
//!
//! Each module named after a component only finds its events. The reading is shared: `sources` for
//! events that each have a file, `table` for events that share one, and `file` beneath both.

mod coretemp;
mod file;
mod folder;
mod infiniband;
mod io;
mod net;
mod power_pmu;
mod powercap;
mod rapl;
mod rising;
#[cfg(test)]
mod sample;
mod sources;
mod stealtime;
mod table;
mod wrapping;

pub use coretemp::coretemp;
pub use infiniband::infiniband;
pub use io::Io;
pub use net::Net;
pub use powercap::powercap;
pub use rapl::rapl;
pub use sources::Sysfs;
pub use stealtime::Stealtime;
