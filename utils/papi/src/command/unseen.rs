//! Notices the processes that were not measured. The kernel takes the counters from a set-uid program
//! without a word, but tells the CPU time of every child that was waited for.

use rpapi_os::child::{nanoseconds, rusage};
use rpapi_report::{Loss, LossKind};

/// For the moment before the command's `exec`.
const SLACK_NS: i64 = 50_000_000;
/// Ending a process and waking a thread take time in which no counter runs.
const WAIT_NS: i64 = 200_000;

/// The part of the command's CPU time that is not among the nanoseconds `seen`, if that is more
/// than the kernel's own work explains.
pub(super) fn cpu_time(usage: &rusage, seen: i64, kind: LossKind) -> Option<Loss> {
    let system = nanoseconds(usage.ru_stime);
    let total = nanoseconds(usage.ru_utime) + system;
    // Freeing a process's memory takes less time than getting it did.
    let explained = system / 2 + usage.ru_nvcsw.saturating_mul(WAIT_NS) + total / 50;
    let unseen = total - seen;
    (unseen > SLACK_NS + explained).then(|| kind.times(unseen as u64 / 1_000_000))
}
