//! Samples a thread's CPU time at the scheduler's ticks.
//!
//! A timer on that time needs neither a descriptor nor a privilege. Its signal comes as the thread returns to user mode,
//! so it cuts no call short, and finds the thread where it entered the kernel. A tick hits a thread whatever its age, so
//! short threads get their share.

#![forbid(unsafe_code)]

use std::io;
use std::time::Duration;

use rpapi_os::clock::{self, TICKS_OF_THREAD};
use rpapi_os::signal::{SIGURG, SignalInfo};
use rpapi_os::timer::{self, Timer};
use rpapi_shared_memory::record::{MetricKind, Plan};

const MARK: usize = u32::from_ne_bytes(*b"rpTK") as usize;
/// Less than any tick, so that the timer is due at each.
const INTERVAL: Duration = Duration::from_micros(100);

pub(crate) struct Ticks {
    _timer: Timer,
    /// Whether the signal after a tick in the kernel finds the thread where that has happened.
    pub(crate) finds_callers: bool,
    /// The time in user mode and in the kernel, as of the last signal.
    seen: [i64; 2],
    /// The thread's exact CPU time, less what has been given out.
    drift: i64,
    exact: i64,
    tick: i64,
    /// For each metric, how far those two are into its next period.
    phases: Box<[[i64; 2]]>,
}

pub(crate) fn has_sent(info: &SignalInfo) -> bool {
    info.timer_value() == Some(MARK)
}

/// Whether a plan has a metric that needs them.
pub(crate) fn are_wanted(plan: &Plan) -> bool {
    let mut kinds = plan.metrics.iter().map(|metric| metric.kind);
    kinds.any(|kind| matches!(kind, MetricKind::CpuTime { .. } | MetricKind::RealTime))
}

impl Ticks {
    /// For the calling thread, whose id is `thread`.
    pub(crate) fn start(plan: &Plan, thread: i32) -> io::Result<Self> {
        let finds_callers = timer::waits_for_user_mode();
        let timer = Timer::new(
            TICKS_OF_THREAD[usize::from(finds_callers)],
            thread,
            SIGURG,
            MARK,
        )?;
        // A period of several ticks begins anywhere, or the start of each thread would never be seen.
        let random = (clock::monotonic_ns() as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 16;
        let phases = plan
            .metrics
            .iter()
            .map(|metric| [(random % metric.period) as i64; 2]);
        let (phases, seen) = (phases.collect(), clock::ticks_ns());
        timer.start(INTERVAL);
        Ok(Self {
            _timer: timer,
            finds_callers,
            seen,
            phases,
            drift: 0,
            exact: clock::virtual_ns(),
            tick: plan.tick as i64,
        })
    }

    /// The nanoseconds in user mode and in the kernel since the last call.
    ///
    /// They are whole ticks, since the exact time would move the end of each long system call to the next sample. But
    /// a thread that shares its CPU may keep running between the ticks, so a drift of more than one is made up for.
    pub(crate) fn advance(&mut self) -> [i64; 2] {
        let earlier = std::mem::replace(&mut self.seen, clock::ticks_ns());
        let exact_earlier = std::mem::replace(&mut self.exact, clock::virtual_ns());
        let [user, kernel] = [0, 1].map(|mode| self.seen[mode] - earlier[mode]);
        self.drift += self.exact - exact_earlier - (user + kernel);
        let excess =
            (self.drift - self.drift.clamp(-self.tick, self.tick)).max(-(user + kernel).max(0));
        self.drift -= excess;
        match user >= kernel {
            true => [user + excess, kernel],
            false => [user, kernel + excess],
        }
    }

    /// How many periods of the metric at `index` end with those.
    pub(crate) fn periods(&mut self, index: usize, period: u64, passed: [i64; 2]) -> [u64; 2] {
        [0, 1].map(|mode| {
            let phase = &mut self.phases[index][mode];
            *phase += passed[mode];
            let periods = (*phase).max(0) / period as i64;
            *phase -= periods * period as i64;
            periods as u64
        })
    }
}
