//! What a signal handler knows of its thread's task.

#![forbid(unsafe_code)]

use super::origin::Origin;
use super::region::Region;

/// Why a task waits.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Wait {
    /// There is no task.
    Idle,
    Barrier,
    Taskwait,
    Taskgroup,
    Lock,
    Critical,
    Atomic,
    Ordered,
}

/// The task that a thread is running. Without OpenMP that is all of the thread.
#[derive(Clone, Copy)]
pub(crate) struct Scope {
    pub(crate) origin: Origin,
    /// A frame whose stack pointer is here or above is not the task's.
    pub(crate) limit: u64,
    /// The region that a worker was called for.
    pub(super) region: Option<Region>,
    pub(super) wait: Option<Wait>,
}

impl Scope {
    pub(super) const THREAD: Self = Self::new(Origin::THREAD, u64::MAX);
    pub(crate) const IDLE: &str = "<omp idle>";

    pub(super) const fn new(origin: Origin, limit: u64) -> Self {
        Self {
            origin,
            limit,
            region: None,
            wait: None,
        }
    }

    pub(super) fn wait_for(&mut self, wait: Option<Wait>) {
        self.wait = wait;
    }

    /// Whether this is a worker between regions.
    pub(crate) fn is_idle(&self) -> bool {
        self.wait == Some(Wait::Idle) || self.region.is_some_and(Region::is_over)
    }

    /// What stands for the runtime's frames while it works for this task.
    pub(crate) fn placeholder(&self) -> &'static str {
        match self.wait {
            None => "<omp overhead>",
            Some(Wait::Idle) => Self::IDLE,
            Some(Wait::Barrier) => "<omp barrier>",
            Some(Wait::Taskwait) => "<omp taskwait>",
            Some(Wait::Taskgroup) => "<omp taskgroup>",
            Some(Wait::Lock) => "<omp lock>",
            Some(Wait::Critical) => "<omp critical>",
            Some(Wait::Atomic) => "<omp atomic>",
            Some(Wait::Ordered) => "<omp ordered>",
        }
    }
}
