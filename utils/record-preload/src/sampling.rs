//! One thread's sampling of one event, by the engine's overflow.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Duration;

use rpapi_engine::overflow::{self, Request, Sample};
use rpapi_engine::{Error, ErrorKind, EventCode, EventSet, Result};
use rpapi_os::{descriptors, loader};
use rpapi_shared_memory::record::placeholder::NOT_SAMPLED;
use rpapi_shared_memory::record::{Metric, MetricKind, Node, Plan, Tally, Tree};
use rpapi_unwind::Registers;

use crate::thread::Thread;
use crate::{context, modules, sandbox, sde, signals};

/// How often events that cannot interrupt are looked at.
const POLLING_PERIOD: Duration = Duration::from_millis(1);
/// It gives the samples of CPU time in user mode between the ticks.
const CLOCK: &str = "task-clock:u";

/// Whether the metric needs a [`Sampler`].
pub(crate) fn is_needed(metric: &Metric, plan: &Plan) -> bool {
    match metric.kind {
        MetricKind::CpuTime { user, .. } => user && metric.period < plan.tick,
        kind => matches!(kind, MetricKind::Thread | MetricKind::Process),
    }
}

/// Gets the process ready to sample by `plan`.
pub(crate) fn prepare(tree: Tree<'_>, plan: &Plan) -> Result<()> {
    if plan.metrics.iter().any(|metric| is_needed(metric, plan)) && !sandbox::forbids_events() {
        signals::host_engine();
        tree.log().populate();
        descriptors::keep_aside();
        rpapi_highlevel::initialize()?;
        sde::prepare(plan.metrics.iter().map(|metric| metric.name.as_str()));
        overflow::set_polling_period(POLLING_PERIOD);
    }
    Ok(())
}

/// Each metric has a set of its own, so that one that fails takes no other with it.
pub(crate) struct Sampler {
    set: EventSet,
    account: Account,
}

/// Where a metric's samples go.
#[derive(Clone)]
struct Account {
    tree: Tree<'static>,
    index: usize,
    metric: &'static Metric,
    increments: Arc<Increments>,
}

/// A created SDE is sampled by each thread that increments it, and not by the set's owner.
#[derive(Default)]
struct Increments {
    have_come: AtomicBool,
    /// How much of the count their samples stand for.
    charged: AtomicU64,
}

impl Sampler {
    /// Starts sampling the metric at `index` on the calling thread, or leaves a note of why not.
    pub(crate) fn start(
        tree: Tree<'static>,
        index: usize,
        metric: &'static Metric,
    ) -> Option<Self> {
        let account = Account {
            tree,
            index,
            metric,
            increments: Arc::default(),
        };
        (!sandbox::forbids_events()).then_some(())?;
        let set = account.explain(account.aside(|| account.open()))?;
        Some(Self { set, account })
    }

    /// In a forked child the set has lost its counters, and a start opens its own.
    pub(crate) fn restart(&self) {
        let _ = self.set.stop();
        self.account.increments.charged.store(0, Relaxed);
        self.account
            .explain(self.account.aside(|| self.set.start()));
    }

    /// Stops, and accounts for the part of a period that no sample stands for.
    pub(crate) fn finish(self) {
        sde::stop_listening(self.account.index);
        let mut count = [0];
        let stopped = self.set.stop_and_read(&mut count);
        let meaning = self.set.meanings().map(|all| all[0]).unwrap_or_default();
        if meaning.is_level() {
            // Only now is it known what a software-defined event is.
            self.account.tree.note(&format!(
                "{} is a gauge, so its samples show only where it rose to a new high; 'papi stat' gives its value",
                self.account.metric.name
            ));
        }
        let is_count = !meaning.is_level() && !meaning.is_float();
        if self.account.explain(stopped).is_some() && is_count && !self.account.is_cpu_time() {
            let rest = self.account.rest_of(count[0].max(0) as u64);
            self.account.charge_to(NOT_SAMPLED, rest);
        }
    }
}

impl Account {
    fn is_cpu_time(&self) -> bool {
        matches!(self.metric.kind, MetricKind::CpuTime { .. })
    }

    /// Runs what opens the event. The program has not planned for its descriptors.
    fn aside<T>(&self, open: impl FnOnce() -> Result<T>) -> Result<T> {
        rpapi_os::thread::without_cancellation(|| match self.metric.kind {
            MetricKind::Process if rpapi_sde::is_software_defined(&self.metric.name) => open(),
            MetricKind::Process => descriptors::placing_all(open),
            _ if descriptors::are_scarce(1) => Err(Error::new(
                ErrorKind::TooMany,
                "it would take a file descriptor that the program may need; raise ulimit -n",
            )),
            _ => open(),
        })
    }

    fn open(&self) -> Result<EventSet> {
        let code = EventCode::named(if self.is_cpu_time() {
            CLOCK
        } else {
            &self.metric.name
        })?;
        let (account, period) = (self.clone(), self.metric.period as i64);
        // SAFETY: taking a sample neither locks nor allocates, and does not use the set.
        let request = unsafe { Request::record(period, move |sample| account.take(sample)) }?;
        let request = request.of_cpu_time(self.is_cpu_time());
        let set = EventSet::new()?;
        set.add_event(code)?;
        set.watch(code, Some(request))?;
        set.start()?;
        if rpapi_sde::is_software_defined(&self.metric.name) {
            let (account, libsde) = (self.clone(), libsde_code().unwrap_or_default());
            let take = move |amount| account.take_increment(amount, &libsde);
            sde::listen(self.index, &self.metric.name, take);
        }
        Ok(set)
    }

    fn explain<T>(&self, result: Result<T>) -> Option<T> {
        let what = match self.is_cpu_time() {
            true => "was sampled only at the kernel's timer ticks".into(),
            false => format!("has no samples of {}", self.metric.name),
        };
        let note = |error: &_| {
            self.tree
                .note(&format!("at least one thread {what}: {error}"))
        };
        result.inspect_err(note).ok()
    }

    /// Runs in the signal handler, and as the set stops.
    fn take(&self, sample: Sample<'_>) {
        if self.increments.have_come.load(Relaxed) {
            return;
        }
        let registers = sample.registers().map(Registers::interrupted);
        let precise = sample.precise_address.map(|address| address as u64);
        let stop = |at| Thread::with(|it| it.interrupted_at(at, precise, self.index))?;
        match (registers.and_then(stop), self.is_cpu_time()) {
            (Some((_, true)), true) => {
                self.charge_to(context::PROFILER, sample.times * self.metric.period)
            }
            // Its other periods have ended in the kernel, which the ticks account for.
            (Some((node, _)), true) => self.charge(Some(node), 1),
            (None, true) => {}
            // An event can overflow several times in one step.
            (found, false) => self.charge(found.map(|(node, _)| node), sample.times),
        }
    }

    /// Runs on a thread that has incremented an SDE. Each thread counts its own periods: those of the
    /// total would go to whichever thread is quickest to see them end.
    fn take_increment(&self, amount: i64, libsde: &Range<u64>) {
        let Increments { have_come, charged } = &*self.increments;
        if !have_come.load(Relaxed) {
            have_come.store(true, Relaxed);
        }
        Thread::with(|thread| {
            let periods = thread.periods_ended_by(amount, self.index);
            if periods > 0 {
                charged.fetch_add(periods * self.metric.period, Relaxed);
                self.charge(thread.here(|address| libsde.contains(&address)), periods);
            }
        });
    }

    /// The part of `count` that no sample stands for.
    fn rest_of(&self, count: u64) -> u64 {
        match self.increments.have_come.load(Relaxed) {
            true => count.saturating_sub(self.increments.charged.load(Relaxed)),
            false => count % self.metric.period,
        }
    }

    fn charge(&self, node: Option<Node>, periods: u64) {
        let amount = periods.saturating_mul(self.metric.period);
        if let Some(node) = node {
            Thread::with(|thread| thread.sample(node, self.index, amount));
        } else if !self.tree.is_paused() {
            self.tree.count(Tally::LostSamples, periods);
            self.charge_to(NOT_SAMPLED, amount);
        }
    }

    fn charge_to(&self, placeholder: &str, amount: u64) {
        if amount != 0 {
            let node = context::placeholder(self.tree, placeholder);
            let charged = Thread::with(|thread| thread.charge_own(node, self.index, amount));
            charged.unwrap_or_else(|| _ = self.tree.add(node, self.index, amount));
        }
    }
}

/// Where the code is of the libsde that `papi record` has preloaded after us.
fn libsde_code() -> Option<Range<u64>> {
    let function = loader::next_symbol(c"papi_sde_inc_counter")?.as_ptr();
    modules::with(|modules| Some(modules.at(function as u64)?.code.clone()))?
}
