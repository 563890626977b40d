//! One of the executions that loom makes of a model. All its threads run on one real thread.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::atomic::Ordering;

use loom::thread::ThreadId;

use crate::trial;
use crate::word::Word;

/// How many atomics may be used for the first time after a model has started its threads.
const SPARE_WORDS: usize = 64;

thread_local! {
    /// Apart from the rest, because constructors and signal handlers look at it.
    static IS_RUNNING: Cell<bool> = const { Cell::new(false) };
    static EXECUTION: RefCell<Execution> = RefCell::default();
}

#[derive(Default)]
pub(crate) struct Execution {
    words: BTreeMap<usize, Rc<Word>>,
    /// loom wants an atomic to be made before any thread that uses it.
    spare: Option<Vec<Word>>,
    threads: Vec<ThreadId>,
    /// How many steps an interrupted thread takes before its signal comes.
    pub(crate) signal_delay: usize,
    pub(crate) signal: Option<Signal>,
}

pub(crate) struct Signal {
    pub(crate) thread: ThreadId,
    pub(crate) handler: Box<dyn FnOnce()>,
}

pub(crate) fn is_running() -> bool {
    IS_RUNNING.get()
}

/// `use_it` must not let another thread run.
pub(crate) fn with<T>(use_it: impl FnOnce(&mut Execution) -> T) -> T {
    assert!(is_running(), "this is for the body of a model");
    EXECUTION.with_borrow_mut(use_it)
}

/// Returns whether the body was interrupted before its end.
pub(crate) fn run(signal_delay: usize, body: impl FnOnce()) -> bool {
    EXECUTION.set(Execution {
        signal_delay: signal_delay + 1,
        ..Execution::default()
    });
    IS_RUNNING.set(true);
    body();
    IS_RUNNING.set(false);
    EXECUTION.take().signal_delay == 0
}

/// Lets the other threads run.
pub fn yield_now() {
    if is_running() {
        loom::thread::yield_now();
    } else {
        std::thread::yield_now();
    }
}

/// In a model, what stands for the thread pointer, which its threads would otherwise share.
pub fn thread_pointer() -> Option<usize> {
    is_running().then(|| (with(Execution::thread_number) + 1) << 12)
}

impl Execution {
    pub(crate) fn prepare_for_threads(&mut self) {
        let spare = || (0..SPARE_WORDS).map(|_| Word::default()).collect();
        self.spare.get_or_insert_with(spare);
    }

    fn thread_number(&mut self) -> usize {
        let own = loom::thread::current().id();
        let known = self.threads.iter().position(|&thread| thread == own);
        known.unwrap_or_else(|| {
            self.threads.push(own);
            self.threads.len() - 1
        })
    }

    fn due_signal(&mut self) -> Option<Signal> {
        self.signal.take_if(|signal| {
            let is_its_thread = signal.thread == loom::thread::current().id();
            self.signal_delay -= usize::from(is_its_thread);
            self.signal_delay == 0
        })
    }

    fn word(&mut self, address: usize, initial: impl FnOnce() -> u64) -> Rc<Word> {
        let make = || {
            let word = (self.spare.as_mut()).map_or_else(|| Some(Word::default()), Vec::pop);
            let word = word.expect("the model's threads use too many atomics");
            Rc::new(word.holding(initial()))
        };
        Rc::clone(self.words.entry(address).or_insert_with(make))
    }
}

/// An operation on an atomic, which the present trial may spoil.
pub(crate) struct Step {
    word: Rc<Word>,
}

impl Step {
    /// `None` outside a model.
    pub(crate) fn on(address: usize, initial: impl FnOnce() -> u64) -> Option<Self> {
        is_running().then_some(())?;
        if let Some(signal) = with(Execution::due_signal) {
            (signal.handler)();
        }
        Some(Self {
            word: with(|execution| execution.word(address, initial)),
        })
    }

    pub(crate) fn load(self, order: Ordering) -> u64 {
        self.word.load(trial::ordering(order))
    }

    pub(crate) fn store(self, value: u64, order: Ordering) {
        self.word.store(value, trial::ordering(order));
    }

    pub(crate) fn exchange(
        self,
        expected: u64,
        new: u64,
        success: Ordering,
        failure: Ordering,
    ) -> Result<u64, u64> {
        if trial::splits_updates() {
            let old = self.split(|old| (old == expected).then_some(new));
            return if old == expected { Ok(old) } else { Err(old) };
        }
        let [success, failure] = [success, failure].map(trial::ordering);
        self.word.exchange(expected, new, success, failure)
    }

    pub(crate) fn update(self, order: Ordering, change: impl Fn(u64) -> u64) -> u64 {
        if trial::splits_updates() {
            return self.split(|old| Some(change(old)));
        }
        self.word.update(trial::ordering(order), change)
    }

    /// An update that another thread or a signal can get into the middle of.
    fn split(self, change: impl Fn(u64) -> Option<u64>) -> u64 {
        let old = self.word.load(Ordering::SeqCst);
        if let Some(signal) = with(Execution::due_signal) {
            (signal.handler)();
        }
        if let Some(new) = change(old) {
            self.word.store(new, Ordering::SeqCst);
        }
        old
    }
}
