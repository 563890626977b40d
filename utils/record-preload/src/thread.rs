//! What the library keeps for each thread.

use std::cell::{Cell, RefCell, RefMut};
use std::mem::ManuallyDrop;
use std::sync::Arc;
use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use rpapi_engine::{Error, Result};
use rpapi_os::own_stack::OwnStack;
use rpapi_os::process::{Resource, getrlimit, page_size};
use rpapi_os::thread::{self, Key};
use rpapi_os::{clock, signal};
use rpapi_shared_memory::record::placeholder::{KERNEL, NOT_SAMPLED};
use rpapi_shared_memory::record::{Label, Metric, MetricKind, Node, Sample, Tally, Tree};
use rpapi_unwind::{Registers, Step, Walk};

use crate::openmp::Tasks;
use crate::sampling::{self, Sampler};
use crate::ticks::{self, Ticks};
use crate::unwind::{Stack, Walker};
use crate::waiting::{self, Owed};
use crate::who::Who;
use crate::{Recording, context, interpose, modules, sandbox, signals};

/// The frame of `_start` lies within this distance of the process's first stack pointer.
const START_FRAME: u64 = 64;
/// How far the main stack is taken to reach if it has no limit.
const LARGEST_MAIN_STACK: u64 = 1 << 32;

/// Stands for the ticks where the index of a metric is wanted.
const TICK: usize = 31;

static KEY: Key<Thread> = Key::new();

unsafe extern "C" {
    safe static __libc_stack_end: u64;
}

/// Other threads may use its first five fields, `charge`, and nothing else.
pub(crate) struct Thread {
    pub(crate) recording: &'static Recording,
    pub(crate) stack: Stack,
    pub(crate) tasks: Tasks,
    pub(crate) who: Who,
    /// Real time that is to be charged at the next tick.
    pub(crate) owed: Arc<Owed>,
    pub(crate) own_stack: ManuallyDrop<OwnStack>,
    /// Whether the program believes that it has our signal blocked.
    pub(crate) blocks_signal: Cell<bool>,
    /// Only the signal handler uses it, and that does not interrupt itself.
    walker: RefCell<Walker>,
    last_stop: Cell<Option<Stop>>,
    /// For calls that ask where they come from, which the signal may interrupt. Most threads make none.
    direct_walker: RefCell<Option<Walker>>,
    /// The main thread also samples the events of the whole process.
    is_main: Cell<bool>,
    ticks: RefCell<Option<Ticks>>,
    samplers: RefCell<Vec<Sampler>>,
    /// A bit for each metric that has one of those.
    has_sampler: Cell<u32>,
    /// For each metric, what this thread has added to its SDE since the last sample.
    unsampled: Box<[AtomicI64]>,
}

/// The last place at which the signal handler has unwound the stack.
///
/// A walk can take longer than a period. The next signal is then waiting as the handler returns, and
/// if it walked again the program would never run another instruction, nor even get `SIGTERM`.
#[derive(Clone, Copy)]
struct Stop {
    at: (Registers, Option<u64>),
    /// Until then a thread with the same registers counts as not having moved: for as long as the
    /// walk has taken.
    expires: Instant,
    node: Node,
    /// A bit for each metric that has had a sample here.
    sampled: u32,
}

impl Thread {
    /// Call this before the engine makes its key, so that our destructor runs before its.
    pub(crate) fn prepare() -> Result<()> {
        KEY.reserve()
            .map_err(|cause| Error::system("cannot create a thread-specific data key", &cause))
    }

    /// Calls `f` with the calling thread's state, if it is being recorded. Safe in a signal handler.
    #[inline]
    pub(crate) fn with<T>(f: impl FnOnce(&Self) -> T) -> Option<T> {
        KEY.with(f)
    }

    /// Starts recording the calling thread, whose own frames will lie below `base`. The main thread has none.
    pub(crate) fn begin(recording: &'static Recording, base: Option<u64>, blocks_signal: bool) {
        let stack = base.map_or_else(main_stack, |base| {
            let bounds = thread::stack().unwrap_or_default();
            let bounds = bounds.start as u64..bounds.end as u64;
            Stack { bounds, base }
        });
        // An SDE may be incremented in a signal handler, where a walker cannot be made.
        let metrics = &recording.plan.metrics;
        let has_sde = metrics
            .iter()
            .any(|metric| metric.kind == MetricKind::Process);
        let (own_stack, mut walkers) = (OwnStack::new(), [None, None]);
        let mut make_walkers =
            || walkers = [true, has_sde].map(|it| it.then(|| Walker::new(&stack)).flatten());
        own_stack
            .as_ref()
            .inspect(|own| own.run(|| _ = crate::contained(&mut make_walkers)));
        let (Some(own_stack), [Some(walker), direct_walker]) = (own_stack, walkers) else {
            return recording.tree.note(
                "at least one thread was not sampled, because there was no memory for it; raise ulimit -v",
            );
        };
        let thread = || Self {
            recording,
            stack,
            tasks: Tasks::default(),
            who: Who::default(),
            owed: Arc::default(),
            own_stack: ManuallyDrop::new(own_stack),
            blocks_signal: false.into(),
            walker: walker.into(),
            last_stop: Cell::default(),
            direct_walker: direct_walker.into(),
            is_main: base.is_none().into(),
            ticks: RefCell::default(),
            samplers: RefCell::default(),
            has_sampler: Cell::default(),
            unsampled: metrics.iter().map(|_| AtomicI64::new(0)).collect(),
        };
        let _ = KEY.with_or_insert(thread, |thread| {
            thread.own_stack.offer();
            thread
                .blocks_signal
                .set(signals::unblock() || blocks_signal);
            thread.start_timing();
            thread.start_events(|kind| base.is_none() || *kind != MetricKind::Process);
        });
    }

    /// Starts what samples CPU time and real time.
    fn start_timing(&self) {
        let Recording { tree, plan, .. } = self.recording;
        self.who.introduce();
        tree.count(Tally::Threads, 1);
        if ticks::are_wanted(plan) {
            let note = |cause: &_| {
                tree.note(&format!(
                    "a sampling timer could not be created for at least one thread ({cause}), so \
                     samples are missing; raise ulimit -i"
                ))
            };
            self.ticks.replace(
                Ticks::start(plan, self.who.id() as i32)
                    .inspect_err(note)
                    .ok(),
            );
        }
        self.real_time()
            .inspect(|&index| waiting::watch(self, index));
    }

    fn real_time(&self) -> Option<usize> {
        let mut metrics = self.recording.plan.metrics.iter();
        metrics.position(|metric| metric.kind == MetricKind::RealTime)
    }

    /// Adds a sampler for each metric that needs one, and whose kind is wanted.
    fn start_events(&self, is_wanted: impl Fn(&MetricKind) -> bool) {
        let Recording { tree, plan, .. } = self.recording;
        let is_due = |metric: &Metric| sampling::is_needed(metric, plan) && is_wanted(&metric.kind);
        for (index, metric) in plan.metrics.iter().enumerate().filter(|(_, it)| is_due(it)) {
            if let Some(sampler) = interpose::as_own(|| Sampler::start(*tree, index, metric)) {
                self.samplers.borrow_mut().push(sampler);
                self.has_sampler.update(|bits| bits | 1 << index);
            }
        }
    }

    /// The thread that forked is the child's main thread, whatever it was in the parent.
    pub(crate) fn resume_in_child(&self) {
        self.unsampled.iter().for_each(|it| it.store(0, Relaxed));
        self.owed.settle(|_, _| {});
        self.start_timing();
        if self.has_sampler.get() != 0 {
            self.tree().log().populate();
        }
        interpose::as_own(|| self.samplers.borrow().iter().for_each(Sampler::restart));
        if !self.is_main.replace(true) {
            self.start_events(|kind| *kind == MetricKind::Process);
        }
    }

    /// Stops the events. CPU time is then sampled by ticks alone.
    pub(crate) fn finish_events(&self) {
        let samplers = self.samplers.take();
        self.has_sampler.set(0);
        match sandbox::forbids_events() {
            true => std::mem::forget(samplers),
            false => samplers.into_iter().for_each(Sampler::finish),
        }
        if self.is_main.get() && !sandbox::forbids_all() && signals::is_taken() {
            let cause = "a program took over SIGURG, the profiler's sampling signal, with a direct \
                         system call; its work during that time is shown as <not sampled>";
            self.tree().note(cause);
        }
    }

    /// Stops all sampling of the calling thread.
    pub(crate) fn finish(&self) {
        self.finish_events();
        let ticks = self.ticks.take();
        if sandbox::forbids_all() {
            std::mem::forget(ticks);
        }
        if let Some(index) = self.real_time() {
            waiting::forget(self);
            let node = context::placeholder(self.tree(), NOT_SAMPLED);
            self.owed
                .settle(|_, amount| self.charge(node, index, amount, None));
        }
    }

    /// Charges the time since the last tick to where this one has found the thread.
    pub(crate) fn tick(&self, registers: &signal::Registers) {
        let Ok(mut ticks) = self.ticks.try_borrow_mut() else {
            return;
        };
        let Some(ticks) = ticks.as_mut().filter(|_| !sandbox::forbids_all()) else {
            return;
        };
        let (tree, passed, mut found) = (self.tree(), ticks.advance(), None);
        let mut place = || {
            let walk = || self.interrupted_at(Registers::interrupted(registers), None, TICK);
            *found.get_or_insert_with(|| match walk() {
                Some((node, false)) => node,
                Some((_, true)) => context::placeholder(tree, context::PROFILER),
                None => context::placeholder(tree, NOT_SAMPLED),
            })
        };
        let below = |node, name: &str| tree.labelled(node, Label::Placeholder, name);
        for (index, metric) in self.recording.plan.metrics.iter().enumerate() {
            match metric.kind {
                MetricKind::CpuTime { user, kernel } if !tree.is_paused() => {
                    let [in_user, in_kernel] = ticks.periods(index, metric.period, passed);
                    if user && in_user > 0 && self.has_sampler.get() & 1 << index == 0 {
                        self.sample(place(), index, in_user * metric.period);
                    }
                    if kernel && in_kernel > 0 {
                        let caller = if ticks.finds_callers {
                            place()
                        } else {
                            Node::ROOT
                        };
                        self.sample(below(caller, KERNEL), index, in_kernel * metric.period);
                    }
                }
                MetricKind::RealTime if self.owed.is_due() => {
                    let node = place();
                    (self.owed).settle(|name, amount| {
                        self.sample(name.map_or(node, |it| below(node, it)), index, amount)
                    });
                }
                _ => {}
            }
        }
    }

    /// Counts a sample of the calling thread, and [charges](Self::charge_own) it.
    pub(crate) fn sample(&self, node: Node, index: usize, amount: u64) {
        self.tree()
            .count(Tally::Samples, (!self.tree().is_paused()).into());
        self.charge_own(node, index, amount);
    }

    /// Like [`charge`](Self::charge), for the calling thread.
    pub(crate) fn charge_own(&self, node: Node, index: usize, amount: u64) {
        self.who.renew_name(self.recording);
        self.charge(
            node,
            index,
            amount,
            thread::current_cpu().ok().map(|cpu| cpu as u16),
        );
    }

    /// Adds to the metric at `index` of a node, in this thread's name.
    pub(crate) fn charge(&self, node: Node, index: usize, amount: u64, cpu: Option<u16>) {
        if amount != 0 && self.tree().add(node, index, amount) {
            self.tree().log().push(&Sample {
                node,
                metric: index as u16,
                amount,
                task: self.who.task(self.recording),
                region: self.who.region(),
                time: clock::monotonic_ns(),
                cpu,
            });
        }
    }

    /// Counts an increment of the SDE at `index`, and returns how many periods end with it. A signal
    /// handler that increments too may interrupt this.
    pub(crate) fn periods_ended_by(&self, amount: i64, index: usize) -> u64 {
        let period = self.recording.plan.metrics[index].period as i64;
        let mut periods = 0;
        let _ = self.unsampled[index].fetch_update(Relaxed, Relaxed, |earlier| {
            let unsampled = earlier.saturating_add(amount);
            periods = unsampled.max(0) / period;
            Some(unsampled - periods * period)
        });
        periods as u64
    }

    /// The calling context at which the signal has interrupted this thread, and whether the thread has
    /// stood still since the last sample of the metric at `index`. A `precise` address takes the place
    /// of the interrupted one.
    pub(crate) fn interrupted_at(
        &self,
        registers: Registers,
        precise: Option<u64>,
        index: usize,
    ) -> Option<(Node, bool)> {
        let (mut walker, scope) = (self.walker.try_borrow_mut().ok()?, self.tasks.current());
        let (at, began) = ((registers, precise), Instant::now());
        let last = self.last_stop.get();
        let stop = last.filter(|stop| stop.at == at && began < stop.expires);
        let stop = stop.unwrap_or_else(|| {
            let walk = walker.walk(self, at, scope.limit);
            let node = context::of_sample(self.tree(), &scope, walk);
            let ended = Instant::now();
            Stop {
                at,
                expires: ended + (ended - began),
                node,
                sampled: 0,
            }
        });
        let sampled = stop.sampled | 1 << index;
        self.last_stop.set(Some(Stop { sampled, ..stop }));
        Some((stop.node, sampled == stop.sampled))
    }

    /// The context from which the program has called us. The innermost frames are cut off for as long
    /// as they are ours, or `is_cut` says so of their address. The first call may allocate.
    pub(crate) fn here(&self, is_cut: impl Fn(u64) -> bool) -> Option<Node> {
        let ours = modules::with(|modules| Some(modules.at(Registers::here().pc)?.code.clone()))??;
        let scope = self.tasks.current();
        self.walk_here(scope.limit, |mut walk| {
            let is_inner = |step: &&Step| ours.contains(&step.address) || is_cut(step.address);
            walk.steps = &walk.steps[walk.steps.iter().take_while(is_inner).count()..];
            context::of(self.tree(), &scope, &walk)
        })
    }

    /// Calls `read` with a walk from the caller up to `limit`. Not for signal handlers.
    #[inline]
    pub(crate) fn walk_here<T>(&self, limit: u64, read: impl FnOnce(Walk<'_>) -> T) -> Option<T> {
        Some(read(self.direct_walker()?.walk(
            self,
            (Registers::here(), None),
            limit,
        )))
    }

    /// The walker for calls from the program. The first call may allocate.
    pub(crate) fn direct_walker(&self) -> Option<RefMut<'_, Walker>> {
        let mut walker = self.direct_walker.try_borrow_mut().ok()?;
        if walker.is_none() {
            *walker = Walker::new(&self.stack);
        }
        RefMut::filter_map(walker, Option::as_mut).ok()
    }

    pub(crate) fn tree(&self) -> Tree<'static> {
        self.recording.tree
    }
}

/// The C library would read `/proc/self/maps` for this.
fn main_stack() -> Stack {
    let limit = getrlimit(Resource::RLIMIT_STACK).map_or(0, |(soft, _)| soft);
    let end = (__libc_stack_end + 1).next_multiple_of(page_size() as u64);
    Stack {
        bounds: end.saturating_sub(limit.min(LARGEST_MAIN_STACK))..end,
        base: __libc_stack_end - START_FRAME,
    }
}

impl Drop for Thread {
    fn drop(&mut self) {
        crate::contained(|| self.finish());
        if !sandbox::forbids_all() {
            // SAFETY: this is the last use of the field.
            unsafe { ManuallyDrop::drop(&mut self.own_stack) };
        }
    }
}
