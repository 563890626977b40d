//! What models are written with.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use crate::execution::{self, Execution, Signal};
use crate::trial;

/// Unless `LOOM_MAX_PREEMPTIONS` says otherwise.
const PREEMPTIONS: usize = 2;
const STACK_WORDS: usize = 32 << 10;

/// What the code under test relies on. A model must fail without it.
#[derive(Clone, Copy, Debug)]
pub enum Needs {
    /// Its orderings and fences.
    Ordering,
    /// That nothing comes between the read and the write of an update.
    Atomicity,
}

/// Runs `body` in every way in which its threads can interleave and its loads can be answered. Then
/// shows that it can fail, by taking away what it `needs`.
///
/// Call it once in a test, with a closure that is written there. What the test does before is done
/// for real, and every execution begins from there.
pub fn check<F: Fn() + Send + Sync + 'static>(needs: Needs, body: F) {
    if trial::is_this_process() {
        return trial::conduct(|| explore(body));
    }
    let closure = std::any::type_name::<F>().trim_end_matches("::{{closure}}");
    let (_crate, test) = closure.split_once("::").unwrap();
    let executions = trial::hold(test, trial::NO_FAULT).unwrap_or_else(|why| panic!("{why}"));
    println!("loom: {executions} executions");
    let fault = match needs {
        Needs::Ordering => trial::RELAX_ALL,
        Needs::Atomicity => trial::SPLIT_UPDATES,
    };
    assert!(
        trial::hold(test, fault).is_err(),
        "the model holds without {needs:?} too"
    );
}

/// Explores the model once for each step at which a signal can come. Returns the executions.
fn explore(body: impl Fn() + Send + Sync + 'static) -> usize {
    static EXECUTIONS: AtomicUsize = AtomicUsize::new(0);
    static WAS_INTERRUPTED: AtomicBool = AtomicBool::new(false);
    let mut loom = loom::model::Builder::new();
    loom.preemption_bound.get_or_insert(PREEMPTIONS);
    let body = Arc::new(body);
    for signal_delay in 0.. {
        let body = Arc::clone(&body);
        loom.check(move || {
            EXECUTIONS.fetch_add(1, Relaxed);
            let run = || WAS_INTERRUPTED.fetch_or(execution::run(signal_delay, &*body), Relaxed);
            // loom's own first thread has a small stack.
            beside(run, || ());
        });
        if !WAS_INTERRUPTED.swap(false, Relaxed) {
            break;
        }
    }
    EXECUTIONS.load(Relaxed)
}

/// Runs two threads, and returns their results. For more, nest it.
pub fn race<A, B>(first: impl FnOnce() -> A, second: impl FnOnce() -> B) -> (A, B) {
    execution::with(Execution::prepare_for_threads);
    beside(first, second)
}

fn beside<A, B>(spawned: impl FnOnce() -> A, own: impl FnOnce() -> B) -> (A, B) {
    type Task<'a> = Box<dyn FnOnce() + 'a>;
    let result = Cell::new(None);
    let task: Task<'_> = Box::new(|| result.set(Some(spawned())));
    // SAFETY: the thread is joined below, or a panic ends the process. It runs on this real thread.
    let task = unsafe { std::mem::transmute::<Task<'_>, Box<dyn FnOnce() + Send>>(task) };
    let builder = loom::thread::Builder::new().stack_size(STACK_WORDS);
    let thread = builder.spawn(task).unwrap();
    let own = own();
    thread.join().unwrap();
    (result.take().unwrap(), own)
}

/// Runs `body`, and `handler` on the same thread as a signal would: before any one of the body's
/// atomic operations, or after them all. A model may call this once.
pub fn interrupt<A, B>(body: impl FnOnce() -> A, handler: impl FnOnce() -> B) -> (A, B) {
    let result = Cell::new(None);
    let handler: Box<dyn FnOnce() + '_> = Box::new(|| result.set(Some(handler())));
    let signal = Signal {
        thread: loom::thread::current().id(),
        // SAFETY: the handler is used up before this function returns, or a panic ends the process.
        handler: unsafe {
            std::mem::transmute::<Box<dyn FnOnce() + '_>, Box<dyn FnOnce()>>(handler)
        },
    };
    execution::with(|execution| execution.signal = Some(signal));
    let own = body();
    if let Some(signal) = execution::with(|execution| execution.signal.take()) {
        (signal.handler)();
    }
    (own, result.take().unwrap())
}

/// Plain data. A model fails if a write to it is not ordered against every other access.
#[derive(Debug, Default)]
pub struct Data(loom::cell::UnsafeCell<i64>);

// SAFETY: a model's threads all run on one real thread, and loom refuses any use outside a model.
unsafe impl Sync for Data {}

impl Data {
    /// The value, which is 0 at first.
    pub fn get(&self) -> i64 {
        // SAFETY: loom has checked that no write can be under way.
        self.0.with(|value| unsafe { *value })
    }

    /// Changes the value.
    pub fn add(&self, amount: i64) {
        // SAFETY: loom has checked that no other access can be under way.
        self.0.with_mut(|value| unsafe { *value += amount });
    }
}
