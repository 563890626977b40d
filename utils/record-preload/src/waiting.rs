//! Samples real time. A signal would wake a thread that sleeps, so a thread of ours looks at the others through `/proc`.
//! It unwinds the stack of one that is blocked itself, and leaves the time of one that runs for its next tick.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rpapi_os::fork::Gate;
use rpapi_os::worker::Worker;
use rpapi_os::{clock, file, lock, thread};
use rpapi_shared_memory::record::placeholder::{QUEUED, SLEEPING};
use rpapi_shared_memory::record::{Label, Node};
use rpapi_unwind::Walker;

use crate::thread::Thread;
use crate::{Recording, contained, context, interpose, modules, sandbox};

const STACK_BYTES: usize = 1 << 20;
/// With many threads, looking takes at most one part in so many of a CPU.
const SHARE: u32 = 20;

static WATCHED: Mutex<Vec<Watched>> = Mutex::new(Vec::new());
/// It changes only while that is locked.
static HAS_WATCHER: AtomicBool = AtomicBool::new(false);

/// Nanoseconds for which a thread was found running, and those among them in which it had no CPU.
#[derive(Default)]
pub(crate) struct Owed {
    running: AtomicU64,
    queued: AtomicU64,
}

struct Watched {
    /// It lives until it is [forgotten](forget).
    thread: *const Thread,
    owed: Arc<Owed>,
    looked_at: i64,
    /// The scheduler's count of its time on a CPU, of its time in the queue, and of its turns.
    counts: [u64; 3],
    /// Where it has slept since those last changed, and whether as an idle worker, which it can become in its sleep.
    asleep_at: Option<Node>,
    is_idle: bool,
}

// SAFETY: another thread uses only those parts of a `Thread` that say that they allow it.
unsafe impl Send for Watched {}

impl Owed {
    /// Takes all, and calls `charge` with each part: the placeholder for it, if any, and the nanoseconds.
    pub(crate) fn settle(&self, mut charge: impl FnMut(Option<&str>, u64)) {
        let running = self.running.swap(0, Relaxed);
        let queued = self.queued.load(Relaxed).min(running);
        self.queued.fetch_sub(queued, Relaxed);
        let parts = [(None, running - queued), (Some(QUEUED), queued)];
        parts
            .into_iter()
            .filter(|part| part.1 != 0)
            .for_each(|(name, amount)| charge(name, amount));
    }

    pub(crate) fn is_due(&self) -> bool {
        self.running.load(Relaxed) != 0
    }
}

/// Begins to sample the calling thread by the metric at `index`.
pub(crate) fn watch(thread: &Thread, index: usize) {
    let Ok(_gate) = Gate::enter() else { return };
    let (recording, mut watched) = (thread.recording, lock(&WATCHED));
    watched.push(Watched {
        thread,
        owed: thread.owed.clone(),
        looked_at: clock::monotonic_ns(),
        counts: [0; 3],
        asleep_at: None,
        is_idle: false,
    });
    if !HAS_WATCHER.swap(true, Relaxed) {
        let work = move || _ = contained(|| look_on(recording, index));
        match interpose::as_own(|| Worker::spawn(c"papi-real-time", STACK_BYTES, work)) {
            // Dropping it would wait for its end.
            Ok(worker) => std::mem::forget(worker),
            Err(cause) => (recording.tree).note(&format!(
                "real-time was not sampled in at least one process, because the sampling thread \
                 could not start: {cause}"
            )),
        }
    }
}

pub(crate) fn forget(thread: &Thread) {
    if let Ok(_gate) = Gate::enter() {
        lock(&WATCHED).retain(|it| !std::ptr::eq(it.thread, thread));
    }
}

/// For a forked child, which has neither the other threads nor ours.
pub(crate) fn forget_all() {
    lock(&WATCHED).clear();
    HAS_WATCHER.store(false, Relaxed);
}

/// It ends with the last thread, so that it keeps no process alive.
fn look_on(recording: &Recording, index: usize) {
    thread::leave_descriptors();
    let period = Duration::from_nanos(recording.plan.metrics[index].period);
    let (mut walker, mut pause) = (Walker::default(), period);
    loop {
        std::thread::sleep(pause);
        let (Ok(_gate), began) = (Gate::enter(), clock::virtual_ns()) else {
            continue;
        };
        let mut watched = lock(&WATCHED);
        if watched.is_empty() || sandbox::forbids_events() {
            return HAS_WATCHER.store(false, Relaxed);
        }
        watched
            .iter_mut()
            .for_each(|it| it.look(&mut walker, index));
        pause = period.max(SHARE * Duration::from_nanos((clock::virtual_ns() - began) as u64));
    }
}

/// The words of one of a thread's files in `/proc`.
fn with_words<T>(id: u32, name: &str, parse: impl FnOnce(Vec<&str>) -> Option<T>) -> Option<T> {
    let (path, mut buffer) = (
        std::ffi::CString::new(format!("/proc/self/task/{id}/{name}")).ok()?,
        [0; 256],
    );
    parse(
        str::from_utf8(file::read_start(&path, &mut buffer))
            .ok()?
            .split_whitespace()
            .collect(),
    )
}

fn counts_of(id: u32) -> Option<[u64; 3]> {
    let parse = |words: Vec<&str>| {
        Vec::from_iter(words.iter().flat_map(|it| it.parse().ok()))
            .try_into()
            .ok()
    };
    with_words(id, "schedstat", parse)
}

/// The program counter and the stack pointer of a thread that is blocked.
fn blocked_at(id: u32) -> Option<(u64, u64)> {
    let number = |word: &str| u64::from_str_radix(word.strip_prefix("0x")?, 16).ok();
    with_words(id, "syscall", |words| match words[..] {
        [.., sp, pc] => number(pc).zip(number(sp)),
        _ => None,
    })
}

impl Watched {
    fn look(&mut self, walker: &mut Walker, index: usize) {
        // SAFETY: the list is locked, so the thread has not ended.
        let thread = unsafe { &*self.thread };
        let (id, now) = (thread.who.id(), clock::monotonic_ns());
        let passed = (now - std::mem::replace(&mut self.looked_at, now)) as u64;
        let counts = counts_of(id).filter(|counts| counts[2] != 0);
        if let Some(counts) = counts {
            self.owed
                .queued
                .fetch_add(counts[1].saturating_sub(self.counts[1]), Relaxed);
        }
        let has_run =
            counts.is_none_or(|counts| std::mem::replace(&mut self.counts, counts) != counts);
        let is_idle = thread
            .tasks
            .of_other_thread()
            .is_some_and(|scope| scope.is_idle());
        let has_changed = std::mem::replace(&mut self.is_idle, is_idle) != is_idle;
        let known = self.asleep_at.filter(|_| !has_run && !has_changed);
        self.asleep_at = blocked_at(id).and_then(|at| known.or_else(|| find(thread, walker, at)));
        match self.asleep_at {
            Some(node) => thread.charge(node, index, passed, None),
            None => _ = self.owed.running.fetch_add(passed, Relaxed),
        }
    }
}

/// The context of a thread that is blocked `at` some place. `None` if it has woken meanwhile.
fn find(thread: &Thread, walker: &mut Walker, at: (u64, u64)) -> Option<Node> {
    let (scope, tree) = (thread.tasks.of_other_thread()?, thread.tree());
    // SAFETY: the thread has not ended, and cannot while the list is locked.
    let (goal, read) = (thread.stack.goal(scope.limit), unsafe {
        thread.stack.reader(at.1)
    });
    let walk = modules::with(move |modules| {
        walker.walk_from(modules, at, &goal, read);
        walker.path(
            modules,
            &goal,
            &thread.who.subject(thread.recording),
            |_| true,
        )
    })?;
    (blocked_at(thread.who.id()) == Some(at)).then_some(())?;
    let node = context::of_sample(tree, &scope, walk);
    Some(tree.labelled(node, Label::Placeholder, SLEEPING))
}
