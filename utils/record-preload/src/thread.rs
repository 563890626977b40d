//! What the library keeps for each thread.

use std::cell::{Cell, RefCell, RefMut};
use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use rpapi_engine::{Error, Result};
use rpapi_os::thread::{self, Key};
use rpapi_shared_memory::record::{MetricKind, Node, Tally, Tree};

use crate::context::Place;
use crate::modules::Modules;
use crate::openmp::Tasks;
use crate::registers::Registers;
use crate::sampling::Sampler;
use crate::unwind::{Stack, Step, Walk, Walker};
use crate::{Recording, context, interpose};

/// The frame of `_start` lies within this distance of the process's first stack pointer.
const START_FRAME: u64 = 64;
/// Without a limit, the C library takes the main stack to reach down to the heap, which may grow.
const LARGEST_MAIN_STACK: u64 = 1 << 32;

static KEY: Key<Thread> = Key::new();

unsafe extern "C" {
    safe static __libc_stack_end: u64;
}

pub(crate) struct Thread {
    recording: &'static Recording,
    /// Only the signal handler uses it, and that does not interrupt itself.
    walker: RefCell<Walker>,
    last_stop: Cell<Option<Stop>>,
    /// For calls that ask where they come from, which the signal may interrupt. Most threads make none.
    direct_walker: RefCell<Option<Walker>>,
    stack: Stack,
    /// The main thread also samples the events of the whole process.
    is_main: Cell<bool>,
    samplers: RefCell<Vec<Sampler>>,
    /// For each metric, what this thread has added to its SDE since the last sample.
    unsampled: Box<[AtomicI64]>,
    pub(crate) tasks: Tasks,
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
    place: Place,
    /// A bit for each metric that has had a sample here.
    sampled: u32,
}

impl Thread {
    /// Call this before the engine makes its key, so that our destructor runs before its.
    pub(crate) fn prepare() -> Result<()> {
        KEY.reserve()
            .map_err(|cause| Error::system("cannot keep data with threads", &cause))
    }

    /// Calls `f` with the calling thread's state, if it is being recorded. Safe in a signal handler.
    #[inline]
    pub(crate) fn with<T>(f: impl FnOnce(&Self) -> T) -> Option<T> {
        KEY.with(f)
    }

    pub(crate) fn begin_main(recording: &'static Recording) {
        Self::begin(recording, __libc_stack_end - START_FRAME, true);
    }

    /// Starts recording the calling thread, whose own frames will lie below `base`.
    pub(crate) fn begin(recording: &'static Recording, base: u64, is_main: bool) {
        let bounds = thread::stack().unwrap_or_default();
        let mut bounds = bounds.start as u64..bounds.end as u64;
        if is_main {
            bounds.start = bounds
                .start
                .max(bounds.end.saturating_sub(LARGEST_MAIN_STACK));
        }
        let stack = Stack { bounds, base };
        let Some(walker) = Walker::new(&stack) else {
            let cause = "threads with less than 128 KiB of stack were not sampled";
            return recording.tree.note(cause);
        };
        // An SDE may be incremented in a signal handler, where a walker cannot be made.
        let metrics = &recording.plan.metrics;
        let has_sde = metrics
            .iter()
            .any(|metric| metric.kind == MetricKind::Process);
        let thread = || Self {
            recording,
            walker: walker.into(),
            last_stop: Cell::default(),
            direct_walker: has_sde.then(|| Walker::new(&stack)).flatten().into(),
            stack,
            is_main: is_main.into(),
            samplers: RefCell::default(),
            unsampled: metrics.iter().map(|_| AtomicI64::new(0)).collect(),
            tasks: Tasks::default(),
        };
        let _ = KEY.with_or_insert(thread, |thread| {
            interpose::unblock_signal();
            thread.start_sampling(|kind| is_main || *kind != MetricKind::Process);
            recording.tree.count(Tally::Threads, 1);
        });
    }

    /// Adds a sampler for each metric whose kind is wanted.
    fn start_sampling(&self, is_wanted: impl Fn(&MetricKind) -> bool) {
        let Recording { tree, plan } = self.recording;
        let metrics = plan.metrics.iter().enumerate();
        let samplers = metrics
            .filter(|(_, metric)| !matches!(metric.kind, MetricKind::Arrays(_) | MetricKind::Cuda))
            .filter(|(_, metric)| is_wanted(&metric.kind))
            .filter_map(|(index, metric)| Sampler::start(*tree, index, metric));
        let samplers: Vec<_> = interpose::as_own(|| samplers.collect());
        self.samplers.borrow_mut().extend(samplers);
    }

    /// The thread that forked is the child's main thread, whatever it was in the parent.
    pub(crate) fn resume_in_child(&self) {
        self.unsampled.iter().for_each(|it| it.store(0, Relaxed));
        interpose::as_own(|| self.samplers.borrow().iter().for_each(Sampler::restart));
        if !self.is_main.replace(true) {
            self.start_sampling(|kind| *kind == MetricKind::Process);
        }
        self.recording.tree.count(Tally::Threads, 1);
    }

    /// Stops sampling the calling thread. Its state lasts until it is gone.
    pub(crate) fn end() {
        Self::with(Self::finish);
    }

    fn finish(&self) {
        self.samplers.take().into_iter().for_each(Sampler::finish);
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
    ) -> Option<(Place, bool)> {
        let (mut walker, scope) = (self.walker.try_borrow_mut().ok()?, self.tasks.current());
        let (at, began) = ((registers, precise), Instant::now());
        let last = self.last_stop.get();
        let stop = last.filter(|stop| stop.at == at && began < stop.expires);
        let stop = stop.unwrap_or_else(|| {
            let walk = match precise {
                Some(address) => walker.walk_to(address, registers, scope.limit),
                None => walker.walk(registers, scope.limit),
            };
            let place = context::of_sample(self.tree(), &scope, walk);
            let ended = Instant::now();
            Stop {
                at,
                expires: ended + (ended - began),
                place,
                sampled: 0,
            }
        });
        let sampled = stop.sampled | 1 << index;
        self.last_stop.set(Some(Stop { sampled, ..stop }));
        Some((stop.place, sampled == stop.sampled))
    }

    /// The context from which the program has called us. The innermost frames are cut off for as long
    /// as they are ours, or `is_cut` says so of their address. The first call may allocate.
    pub(crate) fn here(&self, is_cut: impl Fn(u64) -> bool) -> Option<Node> {
        let ours = Modules::with(|modules| Some(modules.at(Registers::here().pc)?.code.clone()))??;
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
        Some(read(self.direct_walker()?.walk(Registers::here(), limit)))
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

impl Drop for Thread {
    fn drop(&mut self) {
        crate::contained(|| self.finish());
    }
}
