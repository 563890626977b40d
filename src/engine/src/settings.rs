//! What an event set counts: whose work, where, and at which privilege levels.

#![forbid(unsafe_code)]

bitflags::bitflags! {
    /// The privilege levels at which events are counted.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Domain: u8 {
        /// The program's own code.
        const USER = 1;
        /// The operating system.
        const KERNEL = 2;
        /// Exceptions and other transient modes, where a processor tells them apart.
        const OTHER = 4;
        /// The hypervisor.
        const SUPERVISOR = 8;
    }
}

/// Whose work is counted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Granularity {
    /// One thread.
    #[default]
    Thread,
    /// Every thread of a process, present and future.
    Process,
    /// Everything that runs on one CPU.
    Cpu,
    /// Everything that runs on any CPU.
    AllCpus,
}

/// The options of an event set.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Settings {
    /// The privilege levels, or `None` while the user has chosen none.
    pub domain: Option<Domain>,
    /// Whose work is counted, or `None` while the user has not chosen.
    pub granularity: Option<Granularity>,
    /// The thread or process to count in place of the one that starts the set.
    pub attached: Option<i32>,
    /// The one CPU on which to count.
    pub cpu: Option<u32>,
    /// Whether threads and processes that the counted thread creates are counted too.
    pub inherit: bool,
    /// Whether events may be multiplexed, which makes their values estimates.
    pub multiplex: bool,
    /// Whether a start only arms the set, and each counted thread counts from its next `exec`. With
    /// `inherit`, the set then counts the programs that its thread launches, and not that thread.
    pub from_exec: bool,
}

impl Settings {
    /// The privilege levels in force.
    pub fn domain(&self) -> Domain {
        self.domain.unwrap_or(Domain::USER)
    }

    /// The granularity in force.
    pub fn granularity(&self) -> Granularity {
        self.granularity.unwrap_or_default()
    }

    /// Whether threads that are created after the events are opened are counted too.
    pub fn follows_new_threads(&self) -> bool {
        self.inherit || self.granularity() == Granularity::Process
    }

    /// Whether the set counts the thread that starts it, and nothing else.
    pub fn counts_own_thread_only(&self) -> bool {
        self.attached.is_none()
            && !self.inherit
            && !self.from_exec
            && self.granularity() == Granularity::Thread
    }
}
