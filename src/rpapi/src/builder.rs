//! The options of an event set.

use rpapi_engine::{self as engine, Granularity, Settings};

use crate::{Error, ErrorKind, EventSet, Result};

/// The options of an [`EventSet`] that is yet to be made.
///
/// ```
/// use rpapi::{EventSet, Target};
///
/// let mut set = EventSet::builder().target(Target::ThisProcess).build(["task-clock"])?;
/// let ((), reading) = set.measure(|| std::thread::spawn(|| ()).join().unwrap())?;
/// assert!(reading.count("task-clock")? > 0);
/// # Ok::<(), rpapi::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use = "this does nothing until `build` is called"]
pub struct Builder {
    target: Target,
    domain: Option<Domain>,
    inherit: bool,
    multiplex: bool,
}

/// Whose work the CPU's events count. [`Builder`] has an example.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Target {
    /// The thread that starts the set. Only this is read without a system call.
    #[default]
    ThisThread,
    /// Every thread of this process, present and future.
    ThisProcess,
    /// The thread with this kernel id.
    Thread(u32),
    /// Every thread of the process with this id, present and future.
    Process(u32),
    /// Whatever runs on this CPU. It needs `perf_event_paranoid` at 0 or less, or `CAP_PERFMON`.
    Cpu(u32),
    /// Whatever runs on any CPU, with the same permission.
    AllCpus,
}

/// At which privilege levels the CPU's events are counted.
///
/// ```
/// use rpapi::{Domain, EventSet};
///
/// let counting = |domain| EventSet::builder().domain(domain).build(["page-faults"]);
/// let set = counting(Domain::UserAndKernel).or_else(|_| counting(Domain::User))?;
/// # Ok::<(), rpapi::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Domain {
    /// In the program's own code.
    User,
    /// In the kernel. It needs `perf_event_paranoid` at 1 or less, or `CAP_PERFMON`.
    Kernel,
    /// In both, with the same permission.
    UserAndKernel,
}

impl Builder {
    /// Chooses whose work is counted.
    pub fn target(self, target: Target) -> Self {
        Self { target, ..self }
    }

    /// Chooses the privilege levels. Without a choice an event is counted in the program's own
    /// code, unless it happens only in the kernel, as a context switch does.
    pub fn domain(self, domain: Domain) -> Self {
        let domain = Some(domain);
        Self { domain, ..self }
    }

    /// Whether threads and processes that the target creates, once the set is built, count too.
    pub fn inherit(self, inherit: bool) -> Self {
        Self { inherit, ..self }
    }

    /// Whether events may be multiplexed, so that there can be more than the CPU has counters. Their
    /// values are then estimates; see [`Value::coverage`](crate::Value::coverage).
    pub fn multiplex(self, multiplex: bool) -> Self {
        Self { multiplex, ..self }
    }

    /// Makes a stopped set of these events.
    ///
    /// # Errors
    ///
    /// As for [`EventSet::new`]; or the target does not exist, or may not be counted.
    pub fn build(&self, events: impl IntoIterator<Item: AsRef<str>>) -> Result<EventSet> {
        let mut set = EventSet::empty(self.settings()?)?;
        events.into_iter().try_for_each(|name| set.add(name))?;
        Ok(set)
    }

    fn settings(&self) -> Result<Settings> {
        let (granularity, attached, cpu) = match self.target {
            Target::ThisThread => (None, None, None),
            Target::ThisProcess => (Some(Granularity::Process), None, None),
            Target::Thread(id) => (None, Some(kernel_id(id)?), None),
            Target::Process(id) => (Some(Granularity::Process), Some(kernel_id(id)?), None),
            Target::Cpu(cpu) => (Some(Granularity::Cpu), None, Some(cpu)),
            Target::AllCpus => (Some(Granularity::AllCpus), None, None),
        };
        let mut settings = Settings::default();
        (settings.granularity, settings.attached, settings.cpu) = (granularity, attached, cpu);
        (settings.inherit, settings.multiplex) = (self.inherit, self.multiplex);
        settings.domain = self.domain.map(|domain| match domain {
            Domain::User => engine::Domain::USER,
            Domain::Kernel => engine::Domain::KERNEL,
            Domain::UserAndKernel => engine::Domain::USER | engine::Domain::KERNEL,
        });
        Ok(settings)
    }
}

/// The kernel reads 0 and negative numbers as "the caller" and "everyone".
fn kernel_id(id: u32) -> Result<i32> {
    let valid = i32::try_from(id).ok().filter(|&id| id > 0);
    valid.ok_or_else(|| {
        let message = format!("no thread or process has the id {id}");
        Error::new(ErrorKind::InvalidArgument, message)
    })
}
