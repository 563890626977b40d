//! What the runtime tells us. Numbers and signatures are those of OpenMP 5.1, chapter 4.

#![forbid(unsafe_code)]

use std::ffi::{c_int, c_uint, c_void};
use std::ptr;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::origin::Origin;
use super::scope::{Scope, Wait};
use super::tasks::TaskId;
use super::{Runtime, tool};
use crate::contained;
use crate::thread::Thread;

/// An `ompt_data_t`: the word that a tool may keep with a region or a task. It starts as zero.
pub(super) type Data<'a> = Option<&'a AtomicU64>;
type Unused = *const c_void;

const SCOPE_BEGIN: c_int = 1;
const THREAD_WORKER: c_int = 2;
const TASK_TASKWAIT: c_int = 0x10;
const TASK_UNDEFERRED: c_int = 0x0800_0000;

mod status {
    use std::ffi::c_int;

    pub(super) const COMPLETE: c_int = 1;
    pub(super) const YIELD: c_int = 2;
    pub(super) const CANCEL: c_int = 3;
    pub(super) const DETACH: c_int = 4;
    pub(super) const SWITCH: c_int = 7;
    pub(super) const TASKWAIT_COMPLETE: c_int = 8;
}

/// Each callback with its `ompt_callbacks_t`.
pub(super) const ALL: [(c_int, *const ()); 10] = [
    (1, thread_begin as _),
    (3, parallel_begin as _),
    (4, parallel_end as _),
    (5, task_create as _),
    (6, task_schedule as _),
    (7, implicit_task as _),
    (16, sync_region_wait as _),
    (26, mutex_acquire as _),
    (27, mutex_acquired as _),
    (28, nest_lock as _),
];

#[inline]
fn on_thread(work: impl FnOnce(&Thread) -> Option<()>) {
    contained(|| Thread::with(work));
}

fn id(task: Data<'_>) -> TaskId {
    task.map_or(0, |word| ptr::from_ref(word).addr())
}

fn wait_for(wait: Option<Wait>) {
    on_thread(|thread| thread.tasks.change(|s| s.innermost().wait_for(wait)));
}

/// The origin of the region or task that the program is asking for. If that was not too deep to
/// look for, it comes with the scope that it has on this thread.
#[inline]
fn capture(thread: &Thread) -> Option<(Origin, Option<Scope>)> {
    let (tree, around) = (thread.tree(), thread.tasks.current());
    if let Some(origin) = around.origin.beyond_limit(tree) {
        return Some((origin, None));
    }
    let runtime = Runtime::attached()?;
    let mut memo = thread.tasks.memo.try_borrow_mut().ok()?;
    let scope = memo.recall(thread, &mut *thread.direct_walker()?, &around, |walk| {
        Origin::capture(tree, runtime, around, walk)
    });
    Some((scope.origin, Some(scope)))
}

extern "C" fn thread_begin(kind: c_int, _: Data<'_>) {
    if kind != THREAD_WORKER {
        return;
    }
    on_thread(|thread| {
        let runtime = Runtime::attached()?;
        // A sanitizer, for one, has frames of its own outside the runtime's.
        let limit = thread.walk_here(u64::MAX, |walk| {
            let outermost = walk.steps.iter().rfind(|step| runtime.owns(step));
            Some(outermost.filter(|_| walk.complete)?.sp + 1)
        });
        let limit = limit.flatten().unwrap_or(u64::MAX);
        thread.tasks.change(|stack| stack.become_worker(limit))
    });
}

extern "C" fn parallel_begin(
    _: Data<'_>,
    _: Unused,
    region: Data<'_>,
    threads: c_uint,
    _: c_int,
    _: Unused,
) {
    on_thread(|thread| {
        let (origin, scope) = (threads > 1).then(|| capture(thread)).flatten().unzip();
        let slot = thread.tasks.change(|stack| {
            let scope = scope.flatten().unwrap_or_else(|| stack.inline());
            stack.begin_region(scope, threads > 1)
        })?;
        region?.store(origin?.pack(slot), Relaxed);
        Some(())
    });
}

extern "C" fn parallel_end(_: Data<'_>, _: Data<'_>, _: c_int, _: Unused) {
    on_thread(|thread| thread.tasks.change(|stack| stack.end_region()));
}

extern "C" fn implicit_task(
    endpoint: c_int,
    region: Data<'_>,
    _: Data<'_>,
    _: c_uint,
    thread_number: c_uint,
    _: c_int,
) {
    // The primary thread has been in the region since it began.
    if thread_number == 0 {
        return;
    }
    on_thread(|thread| {
        if endpoint != SCOPE_BEGIN {
            return thread.tasks.change(|stack| stack.leave_team());
        }
        let known = Origin::unpack(region?.load(Relaxed));
        let (origin, slot) = known.unwrap_or_else(|| (Origin::unknown(thread.tree()), None));
        thread.tasks.change(|stack| stack.join_team(origin, slot))
    });
}

extern "C" fn task_create(
    _: Data<'_>,
    _: Unused,
    task: Data<'_>,
    flags: c_int,
    _: c_int,
    _: Unused,
) {
    if flags & TASK_TASKWAIT != 0 {
        wait_for(Some(Wait::Taskwait));
    } else if flags & TASK_UNDEFERRED == 0 {
        on_thread(|thread| {
            task?.store(capture(thread)?.0.pack(None), Relaxed);
            Some(())
        });
    }
}

extern "C" fn task_schedule(prior: Data<'_>, status: c_int, next: Data<'_>) {
    on_thread(|thread| match status {
        status::SWITCH | status::YIELD => {
            let scope = Origin::unpack(next?.load(Relaxed))
                .and_then(|(origin, _)| Some(Scope::new(origin, tool::exit_frame()?)));
            thread
                .tasks
                .change(|s| s.switch(id(prior), id(next), scope))
        }
        status::COMPLETE | status::CANCEL | status::DETACH => {
            thread.tasks.change(|stack| stack.end_task(id(prior)))
        }
        status::TASKWAIT_COMPLETE => thread.tasks.change(|s| s.innermost().wait_for(None)),
        _ => None,
    });
}

extern "C" fn sync_region_wait(
    kind: c_int,
    endpoint: c_int,
    _: Data<'_>,
    task: Data<'_>,
    _: Unused,
) {
    let wait = match kind {
        5 => Wait::Taskwait,
        6 => Wait::Taskgroup,
        _ => Wait::Barrier,
    };
    on_thread(|thread| {
        thread.tasks.change(|stack| {
            stack.return_to(id(task));
            let wait = (endpoint == SCOPE_BEGIN).then_some(wait);
            stack.innermost().wait_for(wait);
        })
    });
}

extern "C" fn mutex_acquire(kind: c_int, _: c_uint, _: c_uint, _: u64, _: Unused) {
    wait_for(match kind {
        1 | 3 => Some(Wait::Lock),
        5 => Some(Wait::Critical),
        6 => Some(Wait::Atomic),
        7 => Some(Wait::Ordered),
        // The test of a lock does not wait.
        _ => None,
    });
}

extern "C" fn mutex_acquired(_: c_int, _: u64, _: Unused) {
    wait_for(None);
}

/// This takes the place of `mutex_acquired` for a thread that had the lock already.
extern "C" fn nest_lock(_: c_int, _: u64, _: Unused) {
    wait_for(None);
}
