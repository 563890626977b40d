//! Keeps our system calls within a seccomp filter that the program installs, which might kill it for them.

use std::ffi::{c_int, c_long, c_void};
use std::mem;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use rpapi_os::seccomp::{
    self, FOR_EVENTS, FOR_READING, FOR_TIMERS, Filter, PR_SET_SECCOMP, SYS_seccomp,
};
use rpapi_shared_memory::record::{Plan, Tally, Tree};

use crate::original::Original;
use crate::thread::Thread;
use crate::{Recording, contained};

/// The C library's are variadic, and take these where a plain function does.
type Control = unsafe extern "C" fn(c_int, c_long, c_long, c_long, c_long) -> c_int;
type Call =
    unsafe extern "C-unwind" fn(c_long, c_long, c_long, c_long, c_long, c_long, c_long) -> c_long;

const SET_MODE_FILTER: c_long = 1;
const MODE_FILTER: c_long = 2;

static PRCTL: Original = Original::new(c"prctl");
static SYSCALL: Original = Original::new(c"syscall");
static FORBIDS_EVENTS: AtomicBool = AtomicBool::new(false);
static FORBIDS_ALL: AtomicBool = AtomicBool::new(false);
static FORBIDS_READING: AtomicBool = AtomicBool::new(false);

pub(crate) fn forbids_reading() -> bool {
    FORBIDS_READING.load(Relaxed)
}

pub(crate) fn forbids_events() -> bool {
    FORBIDS_EVENTS.load(Relaxed)
}

pub(crate) fn forbids_all() -> bool {
    FORBIDS_ALL.load(Relaxed)
}

pub(crate) fn find_originals() {
    PRCTL.address();
    SYSCALL.address();
}

/// A filter outlasts an `exec`, and cannot be read. So one that we do not know is taken for the strictest of the run.
pub(crate) fn inherit(tree: Tree<'_>, plan: &Plan) {
    let tallies = [
        Tally::FiltersOfEvents,
        Tally::FiltersOfAll,
        Tally::FiltersOfReading,
    ];
    let seen = tallies.map(|tally| tree.tally(tally) != 0);
    if seen.contains(&true) && seccomp::filter_count() > plan.filters {
        let flags = [&FORBIDS_EVENTS, &FORBIDS_ALL, &FORBIDS_READING];
        (flags.into_iter().zip(seen)).for_each(|(flag, is_seen)| flag.store(is_seen, Relaxed));
    }
}

/// Hears of a filter that is about to be installed. `None` stands for one that allows next to nothing.
#[inline(never)]
extern "C" fn notice(filter: Option<&Filter>) {
    let Some(Recording { tree, .. }) = Recording::current() else {
        return;
    };
    // SAFETY: the kernel is about to read as much.
    let punishes = |calls| filter.is_none_or(|filter| unsafe { seccomp::punishes(filter, calls) });
    contained(|| {
        if punishes(FOR_READING) {
            FORBIDS_READING.store(true, Relaxed);
            tree.count(Tally::FiltersOfReading, 1);
        }
        let is_strict = punishes(FOR_TIMERS);
        if is_strict || punishes(FOR_EVENTS) {
            Thread::with(|thread| {
                if is_strict {
                    thread.finish()
                } else {
                    thread.finish_events()
                }
            });
            FORBIDS_EVENTS.store(true, Relaxed);
            FORBIDS_ALL.fetch_or(is_strict, Relaxed);
            tree.count(Tally::FiltersOfEvents, 1);
            tree.count(Tally::FiltersOfAll, is_strict.into());
        }
    });
}

#[unsafe(no_mangle)]
#[unsafe(link_section = "papi_wrappers")]
unsafe extern "C" fn prctl(
    option: c_int,
    mode: c_long,
    filter: c_long,
    fourth: c_long,
    fifth: c_long,
) -> c_int {
    // SAFETY: with this mode the argument is null or a filter. The original takes the caller's arguments.
    unsafe {
        // A null filter only asks whether the kernel has them.
        if option == PR_SET_SECCOMP && (mode != MODE_FILTER || filter != 0) {
            notice(
                (filter as *const Filter)
                    .as_ref()
                    .filter(|_| mode == MODE_FILTER),
            );
        }
        mem::transmute::<*mut c_void, Control>(PRCTL.address())(option, mode, filter, fourth, fifth)
    }
}

/// The C library has no other way to the call `seccomp`.
#[unsafe(no_mangle)]
#[unsafe(link_section = "papi_wrappers")]
unsafe extern "C-unwind" fn syscall(
    number: c_long,
    a: c_long,
    b: c_long,
    c: c_long,
    d: c_long,
    e: c_long,
    f: c_long,
) -> c_long {
    // SAFETY: as above.
    unsafe {
        if number == SYS_seccomp && a as c_int as c_long == SET_MODE_FILTER && c != 0 {
            notice((c as *const Filter).as_ref());
        }
        mem::transmute::<*mut c_void, Call>(SYSCALL.address())(number, a, b, c, d, e, f)
    }
}
