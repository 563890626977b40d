//! The reports of the `papi` command. `docs/report.md` gives an overview of their formats.
//!
//! The crate is internal, and may change in any release.
//!
//! `papi stat` fills a [`Report`] and writes it as a table, as JSON or as CSV. `papi report` is
//! [`Arguments::run`]: it picks the files of one run (`runs`), reads each into a measurement (`input`), folds that into statistics over ranks
//! and threads (`merge`), and writes the result (`summary`), or compares two results (`diff`).

#![forbid(unsafe_code)]

mod command;
mod destination;
mod detail;
mod diff;
mod extent;
mod formula;
mod gate;
mod input;
mod json;
mod limits;
mod load;
mod loss;
mod merge;
pub mod profile;
mod render;
mod run_file;
mod runs;
mod stat;
mod summary;

pub use command::Arguments;
pub use destination::Destination;
pub use extent::Extent;
pub use loss::{Loss, LossKind};
pub use render::Style;
pub use stat::{
    Event, Exit, Interval, LastRun, MPI_TIME, Meaning, Metric, MpiFunction, OUTSIDE_MPI, Process,
    Region, Report, Sample, Thread, Uncounted, Value,
};
