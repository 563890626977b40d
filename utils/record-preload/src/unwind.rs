//! Walks the stack of a thread of this process. Nothing here locks, and only making a walker allocates.

use std::ops::Range;

use rpapi_unwind::{Goal, Registers, Walk};

use crate::modules;
use crate::thread::Thread;

/// The stack that reading an unwind table may take, with room to spare.
const NEEDED_STACK: u64 = 32 << 10;
/// The same for making a walker.
const STACK_FOR_MAKING: u64 = 112 << 10;

/// A thread's stack.
#[derive(Clone)]
pub(crate) struct Stack {
    pub(crate) bounds: Range<u64>,
    /// A frame whose stack pointer is here or above is not the program's.
    pub(crate) base: u64,
}

impl Stack {
    /// Whether the caller is on it, and has less than so many bytes left.
    fn has_less_than(&self, bytes: u64) -> bool {
        (self.bounds.start..self.bounds.start + bytes).contains(&Registers::here().sp())
    }

    /// A frame whose stack pointer is at `limit` or above counts as the start of the thread.
    pub(crate) fn goal(&self, limit: u64) -> Goal {
        let base = Some(limit).filter(|limit| self.bounds.contains(limit));
        Goal::Above(base.unwrap_or(self.base)..self.bounds.end)
    }

    /// Gives the words from a live frame at `sp` upwards. Of another stack, such as a coroutine's, it is not known
    /// what can be read.
    ///
    /// # Safety
    /// The thread does not end while the result is used.
    pub(crate) unsafe fn reader(&self, sp: u64) -> impl Fn(u64) -> Option<u64> + Copy + use<> {
        let first = sp.wrapping_sub(Registers::RED_ZONE).max(self.bounds.start);
        let end = Some(self.bounds.end)
            .filter(|_| self.bounds.contains(&sp))
            .unwrap_or(0);
        move |address| {
            // SAFETY: the stack is mapped from below the pointer of a live frame to its top.
            let word = || unsafe { (address as *const u64).read_volatile() };
            (address.is_multiple_of(8) && (first..end).contains(&address)).then(word)
        }
    }
}

/// What a thread needs in order to unwind its own stack.
pub(crate) struct Walker {
    stack: Stack,
    inner: rpapi_unwind::Walker,
}

impl Walker {
    /// A walker for the calling thread, whose stack this is; `None` if too little of that is left.
    pub(crate) fn new(stack: &Stack) -> Option<Self> {
        (!stack.has_less_than(STACK_FOR_MAKING)).then(|| Self {
            stack: stack.clone(),
            inner: Default::default(),
        })
    }

    pub(crate) fn bounds(&self) -> Range<u64> {
        self.stack.bounds.clone()
    }

    /// Unwinds from `registers`, which must be those of a frame of this thread that has not returned, to the
    /// [goal](Stack::goal).
    ///
    /// A `precise` address takes the place of the innermost step's. The registers are then those of a few
    /// instructions later, so after a call or a return in between the callers are a step off.
    pub(crate) fn walk(
        &mut self,
        thread: &Thread,
        at: (Registers, Option<u64>),
        limit: u64,
    ) -> Walk<'_> {
        self.walk_noting(thread, at, limit, &|_, _| {})
    }

    /// As [`walk`](Self::walk), and tells `note` of each place that it reads and of the word there.
    pub(crate) fn walk_noting(
        &mut self,
        thread: &Thread,
        (registers, precise): (Registers, Option<u64>),
        limit: u64,
        note: &dyn Fn(u64, u64),
    ) -> Walk<'_> {
        // SAFETY: it is the calling thread.
        let read = unsafe { self.stack.reader(registers.sp()) };
        let read = move |address| read(address).inspect(|&word| note(address, word));
        let (goal, is_cramped) = (
            self.stack.goal(limit),
            self.stack.has_less_than(NEEDED_STACK),
        );
        let (inner, subject) = (&mut self.inner, thread.who.subject(thread.recording));
        let walk = move |modules: &_| {
            let walker = std::convert::identity(inner);
            walker.walk(modules, registers, &goal, read);
            precise.inspect(|&address| walker.correct(modules, address));
            walker.path(modules, &goal, &subject, |_| true)
        };
        (!is_cramped)
            .then(|| modules::with(walk))
            .flatten()
            .unwrap_or(Walk {
                steps: &[],
                complete: false,
            })
    }
}
