//! The flags that a process adds to an event's [`state`] as it keeps the total.

use rpapi_highlevel::regions::entry::state;

/// The process keeps the total.
pub const STARTED: i64 = state::FIRST_FREE;
/// The total was read as the process exited.
pub const FINISHED: i64 = STARTED << 1;
/// It is a mean since the start, which says nothing of a region.
pub const MEAN: i64 = STARTED << 2;
/// The total is read now and then as the process runs.
pub const SAVED: i64 = STARTED << 3;
/// The total has a gap, and is no longer kept.
pub const FAILED: i64 = STARTED << 4;
/// The values of the process's regions have gaps.
pub const NOT_IN_REGIONS: i64 = STARTED << 5;
/// The bits from here up tell when it was finished, in microseconds of the monotonic clock.
pub const MOMENT_SHIFT: u32 = NOT_IN_REGIONS.ilog2() + 1;
