//! The GPU's hardware counters, through CUPTI's host and range-profiler interfaces.

mod chip;
mod combining;
mod device;
mod host;
mod meter;
mod metric;
mod session;
#[cfg(test)]
mod weight_tests;

pub(crate) use chip::Chip;
pub(crate) use device::Device;
pub use meter::Meter;
pub(crate) use meter::check_passes;
pub use metric::Metric;
