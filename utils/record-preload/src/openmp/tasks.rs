//! The regions and tasks that are on one thread's stack.

use std::cell::{Cell, RefCell};
use std::mem::MaybeUninit;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicUsize, fence};

use super::memo::Memo;
use super::origin::Origin;
use super::region::Slot;
use super::scope::{Scope, Wait};

/// The address of a task's data word. It is only compared.
pub(super) type TaskId = usize;

/// One thread's tasks.
pub(crate) struct Tasks {
    /// Only callbacks use it.
    stack: RefCell<Stack>,
    /// Its innermost scope. A callback writes the copy that is not in use, so that a handler which
    /// interrupts it still finds a whole one.
    copies: [Cell<Scope>; 2],
    /// The number of changes, which says which copy that is.
    in_use: AtomicUsize,
    pub(super) memo: RefCell<Memo>,
}

pub(super) struct Stack {
    /// The initial task or, on a worker, its share of a region.
    base: Scope,
    /// The innermost last.
    above: Vec<(Kind, Scope)>,
    is_worker: bool,
    preferred_slot: Option<Slot>,
}

#[derive(Clone, Copy)]
enum Kind {
    /// A region that this thread has started.
    Region(Option<Slot>),
    Task {
        id: TaskId,
        suspended: TaskId,
    },
}

impl Default for Tasks {
    fn default() -> Self {
        let stack = Stack {
            base: Scope::THREAD,
            above: Vec::new(),
            is_worker: false,
            preferred_slot: None,
        };
        Self {
            stack: stack.into(),
            copies: [Scope::THREAD; 2].map(Cell::new),
            in_use: AtomicUsize::new(0),
            memo: RefCell::default(),
        }
    }
}

impl Tasks {
    /// Safe in a signal handler.
    #[inline]
    pub(crate) fn current(&self) -> Scope {
        self.copies[self.in_use.load(Acquire) & 1].get()
    }

    /// Like [`current`](Self::current), from another thread. `None` if it is changing.
    pub(crate) fn of_other_thread(&self) -> Option<Scope> {
        let changes = self.in_use.load(Acquire);
        // SAFETY: the bytes are taken for a scope only if no callback has begun to overwrite them.
        unsafe {
            let copy = self.copies[changes & 1]
                .as_ptr()
                .cast::<MaybeUninit<Scope>>()
                .read_volatile();
            fence(Acquire);
            (self.in_use.load(Relaxed) == changes).then(|| copy.assume_init())
        }
    }

    #[inline]
    pub(super) fn change<T>(&self, change: impl FnOnce(&mut Stack) -> T) -> Option<T> {
        let mut stack = self.stack.try_borrow_mut().ok()?;
        let result = change(&mut stack);
        let changes = self.in_use.load(Relaxed).wrapping_add(1);
        fence(Release);
        self.copies[changes & 1].set(*stack.innermost());
        self.in_use.store(changes, Release);
        Some(result)
    }
}

impl Stack {
    pub(super) fn innermost(&mut self) -> &mut Scope {
        let last = self.above.last_mut();
        last.map_or(&mut self.base, |(_, scope)| scope)
    }

    /// The program's frames on this thread will lie below `limit`.
    pub(super) fn become_worker(&mut self, limit: u64) {
        self.is_worker = true;
        self.base.limit = limit;
        self.leave_team();
    }

    pub(super) fn join_team(&mut self, origin: Origin, slot: Option<Slot>) {
        if self.is_worker {
            self.base = Scope::new(origin, self.base.limit);
            self.base.region = slot.and_then(Slot::region);
        }
    }

    pub(super) fn leave_team(&mut self) {
        if self.is_worker {
            self.above.clear();
            self.base.wait_for(Some(Wait::Idle));
        }
    }

    /// The scope of a region or task that runs where it is met, like a call.
    pub(super) fn inline(&mut self) -> Scope {
        let around = self.innermost();
        Scope::new(around.origin, around.limit)
    }

    pub(super) fn begin_region(&mut self, scope: Scope, has_workers: bool) -> Option<Slot> {
        let preferred = self.preferred_slot.get_or_insert_with(Slot::preferred);
        let slot = has_workers.then(|| preferred.claim()).flatten();
        self.above.push((Kind::Region(slot), scope));
        slot
    }

    pub(super) fn end_region(&mut self) {
        while let Some((kind, _)) = self.above.pop() {
            if let Kind::Region(slot) = kind {
                return slot.map_or((), Slot::release);
            }
        }
    }

    /// Goes from task `from` to task `to`, which begins with `scope` unless it is being resumed.
    pub(super) fn switch(&mut self, from: TaskId, to: TaskId, scope: Option<Scope>) {
        if self.innermost_task() == Some((from, to)) {
            return self.pop_task();
        }
        self.return_to(from);
        let scope = scope.unwrap_or_else(|| self.inline());
        let (id, suspended) = (to, from);
        self.above.push((Kind::Task { id, suspended }, scope));
    }

    pub(super) fn end_task(&mut self, ended: TaskId) {
        while self.innermost_task().is_some_and(|(id, _)| id == ended) {
            self.pop_task();
        }
    }

    /// The end of an untied task can be told to another thread than the one that ran its last part.
    /// That one learns of it when it is next told what it is running.
    pub(super) fn return_to(&mut self, running: TaskId) {
        let has_ended = |(id, suspended)| id != running && suspended == running;
        if self.innermost_task().is_some_and(has_ended) {
            self.pop_task();
        }
    }

    /// With the task that it has suspended.
    fn innermost_task(&self) -> Option<(TaskId, TaskId)> {
        match self.above.last()?.0 {
            Kind::Task { id, suspended } => Some((id, suspended)),
            Kind::Region(_) => None,
        }
    }

    fn pop_task(&mut self) {
        self.above.pop();
    }
}
