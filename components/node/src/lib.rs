//! The system components: the counters that Linux keeps in files, and `topdown`, under PAPI's names.
//! They are written on the public kit, and know nothing of the engine.
//!
//! The crate is internal, and may change in any release.
//!
//! Each module named after a component only finds its events. The reading is shared: `sources` for
//! events that each have a file, `table` for events that share one, and `file` beneath both.

mod amd;
mod coretemp;
mod cray;
mod file;
mod folder;
mod infiniband;
mod io;
mod lmsensors;
mod net;
mod power_pmu;
mod powercap;
mod presence;
mod rapl;
mod rising;
#[cfg(test)]
mod sample;
mod sources;
mod stamped;
mod stealtime;
mod table;
mod topdown;
mod wrapping;

pub use coretemp::coretemp;
pub use infiniband::infiniband;
pub use io::Io;
pub use net::Net;
pub use powercap::powercap;
pub use presence::{for_devices_here, lmsensors_here, topdown_here, why_absent};
pub use rapl::rapl;
pub use sources::Sysfs;
pub use stealtime::Stealtime;
pub use topdown::Topdown;
