//! One thread's sampling of one metric.

use std::ffi::c_int;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::time::Duration;

use rpapi_engine::overflow::{self, Request, Sample};
use rpapi_engine::{Error, ErrorKind, EventCode, EventSet, Result};
use rpapi_os::signal::{Action, SignalSet};
use rpapi_os::{descriptors, loader};
use rpapi_shared_memory::record::{Metric, MetricKind, Node, Plan, Tally, Tree};

use crate::modules::Modules;
use crate::registers::Registers;
use crate::thread::Thread;
use crate::{context, real_time, sde};

/// How often events that cannot interrupt are looked at, unless real time is sampled.
const POLLING_PERIOD_NS: u64 = 1_000_000;

/// How many samplers there are. While there is one, the signal should come to us.
static SAMPLERS: AtomicUsize = AtomicUsize::new(0);

/// Gets the process ready to sample by `plan`.
pub(crate) fn prepare(plan: &Plan) -> Result<()> {
    descriptors::keep_aside();
    rpapi_highlevel::initialize()?;
    sde::prepare(plan.metrics.iter().map(|metric| metric.name.as_str()));
    let mut metrics = plan.metrics.iter();
    let real_time = metrics.find(|metric| metric.kind == MetricKind::RealTime);
    if real_time.is_some() {
        rpapi_highlevel::register_component(real_time::RealTime)?;
    }
    let period = real_time.map_or(POLLING_PERIOD_NS, |metric| metric.period);
    overflow::set_polling_period(Duration::from_nanos(period));
    shield_handler(overflow::signal_number());
    Ok(())
}

/// Makes other signals wait until a sample is taken. A handler that left by `longjmp`, or a
/// cancellation, would abandon ours halfway. The engine keeps the mask of the action that it replaces.
fn shield_handler(signal: c_int) {
    if let Ok(mut action) = Action::of(signal) {
        action.mask = SignalSet::asynchronous();
        // SAFETY: the handler and its flags stay as they are.
        let _ = unsafe { action.install(signal) };
    }
}

fn note_if_signal_is_taken(tree: Tree<'_>) {
    let is_needed = || SAMPLERS.load(Relaxed) > 0;
    // The last sampler may end while we look.
    if is_needed() && !overflow::handler_is_installed() && is_needed() {
        tree.note(
            "the program took over SIGURG, the signal by which samples are taken; what it did \
             meanwhile is in <not sampled> or <kernel>",
        );
    }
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
        // Opening takes the signal back, which would hide the gap in other threads' samples.
        note_if_signal_is_taken(tree);
        let set = account.explain(account.aside(|| account.open()))?;
        SAMPLERS.fetch_add(1, Relaxed);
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
        note_if_signal_is_taken(self.account.tree);
        SAMPLERS.fetch_sub(1, Relaxed);
        sde::stop_listening(self.account.index);
        let mut count = [0];
        let stopped = self.set.stop_and_read(&mut count);
        let is_float = self.set.meanings().is_ok_and(|all| all[0].is_float());
        if self.account.explain(stopped).is_some() && !is_float {
            let rest = self.account.rest_of(count[0].max(0) as u64);
            self.account.charge_to(context::NOT_SAMPLED, rest);
        }
    }
}

impl Account {
    /// Runs what opens the event. The program has not planned for its descriptors.
    fn aside<T>(&self, open: impl FnOnce() -> Result<T>) -> Result<T> {
        rpapi_os::thread::without_cancellation(|| match self.metric.kind {
            MetricKind::RealTime => open(),
            MetricKind::Process if rpapi_sde::is_software_defined(&self.metric.name) => open(),
            MetricKind::Process => descriptors::placing_all(open),
            _ if descriptors::are_scarce(1) => Err(Error::new(
                ErrorKind::TooMany,
                "it would take a descriptor that the program may need; raise ulimit -n",
            )),
            _ => open(),
        })
    }

    fn open(&self) -> Result<EventSet> {
        let code = EventCode::named(match self.metric.kind {
            MetricKind::RealTime => real_time::EVENT,
            _ => &self.metric.name,
        })?;
        let (account, period) = (self.clone(), self.metric.period as i64);
        // SAFETY: taking a sample neither locks nor allocates, and does not use the set.
        let request = unsafe { Request::record(period, move |sample| account.take(sample)) }?;
        let request = request.of_cpu_time(self.metric.kind == MetricKind::CpuTime);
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
        let name = &self.metric.name;
        let note = |error: &_| {
            self.tree
                .note(&format!("some thread lacks {name}: {error}"))
        };
        result.inspect_err(note).ok()
    }

    /// Runs in the signal handler, and as the set stops.
    fn take(&self, sample: Sample<'_>) {
        if self.increments.have_come.load(Relaxed) {
            return;
        }
        let periods = sample.times;
        let registers = sample.registers().map(Registers::interrupted);
        let precise = sample.precise_address.map(|address| address as u64);
        let stop = |at| Thread::with(|it| it.interrupted_at(at, precise, self.index))?;
        let (place, stood_still) = registers.and_then(stop).unzip();
        if stood_still == Some(true) && self.metric.kind == MetricKind::CpuTime {
            return self.charge_to(context::PROFILER, periods * self.metric.period);
        }
        let waited = place.as_ref().map_or(0, |place| place.waited) / self.metric.period;
        // Periods of CPU time that end in the kernel send no signal, and have nothing to do with the
        // place at which the next one comes, unless the thread has been waiting there all along.
        // Other events overflow several times in one step.
        let in_kernel = match (self.metric.kind, sample.registers()) {
            (MetricKind::CpuTime, Some(_)) => (periods - 1).saturating_sub(waited),
            (MetricKind::CpuTime, None) if overflow::handler_is_installed() => periods,
            _ => 0,
        };
        self.charge_to(context::KERNEL, in_kernel * self.metric.period);
        self.charge(place.map(|place| place.node), periods - in_kernel);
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
            self.tree.count(Tally::Samples, 1);
            self.tree.add(node, self.index, amount);
        } else {
            self.tree.count(Tally::LostSamples, periods);
            self.charge_to(context::NOT_SAMPLED, amount);
        }
    }

    fn charge_to(&self, placeholder: &str, amount: u64) {
        if amount != 0 {
            let node = context::placeholder(self.tree, placeholder);
            self.tree.add(node, self.index, amount);
        }
    }
}

/// Where the code is of the libsde that `papi record` has preloaded after us.
fn libsde_code() -> Option<Range<u64>> {
    let function = loader::next_symbol(c"papi_sde_inc_counter")?.as_ptr();
    Modules::with(|modules| Some(modules.at(function as u64)?.code.clone()))?
}
