//! The clock that runs while any thread of a process is in MPI. It is one word, so that a call that never ends, as in a
//! job that hangs and is killed, counts too.

use std::sync::atomic::Ordering::Relaxed;

use rpapi_os::sync::AtomicI64;

/// The low bits count the threads in MPI. The others have the time so far, less the start of the present stretch.
const THREAD_BITS: u32 = 12;
const THREADS: i64 = (1 << THREAD_BITS) - 1;

/// A thread enters MPI at this time of the raw clock.
#[inline]
pub fn enter(clock: &AtomicI64, now: i64) {
    let start = |word| {
        if word & THREADS == 0 {
            now << THREAD_BITS
        } else {
            0
        }
    };
    let _ = clock.fetch_update(Relaxed, Relaxed, |word| {
        Some(word.wrapping_sub(start(word)).wrapping_add(1))
    });
}

/// It leaves.
#[inline]
pub fn leave(clock: &AtomicI64, now: i64) {
    let end = |word| {
        if word & THREADS == 1 {
            now << THREAD_BITS
        } else {
            0
        }
    };
    let _ = clock.fetch_update(Relaxed, Relaxed, |word| {
        Some(word.wrapping_add(end(word)).wrapping_sub(1))
    });
}

/// The nanoseconds up to `now`.
pub(super) fn elapsed(clock: &AtomicI64, now: i64) -> u64 {
    let word = clock.load(Relaxed);
    let end = if word & THREADS == 0 {
        0
    } else {
        now << THREAD_BITS
    };
    (word.wrapping_add(end) >> THREAD_BITS)
        .max(0)
        .cast_unsigned()
}

#[test]
fn threads_that_overlap_count_once_and_an_open_call_counts() {
    // The machine has been up for years.
    let (clock, start) = (AtomicI64::new(0), 1 << 57);
    enter(&clock, start);
    enter(&clock, start + 10);
    leave(&clock, start + 20);
    leave(&clock, start + 50);
    assert_eq!(elapsed(&clock, start + 90), 50);
    enter(&clock, start + 100);
    assert_eq!(elapsed(&clock, start + 107), 57);
}
