//! Hazard marks: a reader says which slot it is in, and unregistering waits for it to leave.
//!
//! The table is fixed and needs no per-thread state, so a signal handler can use it.

#![forbid(unsafe_code)]

use crate::fault::{Fault, Result};
use crate::handle::MAX_INDEX;
use crate::lock::{this_thread, wait_until};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Relaxed, Release, SeqCst};

/// Each is a step in a model, so there are few in unit tests.
const MARKS: usize = if cfg!(test) { 4 } else { 1024 };
const MARKS_PER_LINE: usize = 8;
const CODE_MASK: u64 = MAX_INDEX as u64;

/// Each mark is 0, or a thread's tag above a slot's code.
#[repr(align(64))]
struct Table([AtomicU64; MARKS]);

static TABLE: Table = Table([const { AtomicU64::new(0) }; MARKS]);

/// Thread descriptors lie kilobytes apart below 2^48, so their bits 8 to 47 tell them apart.
fn thread_tag() -> u64 {
    (this_thread() as u64 >> 8) << CODE_MASK.count_ones()
}

pub(crate) struct Mark(&'static AtomicU64);

impl Mark {
    #[inline]
    pub(crate) fn new(code: u32) -> Result<Self> {
        let tag = thread_tag();
        let line = (tag.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 57) as usize;
        (0..MARKS)
            .map(|step| &TABLE.0[(line * MARKS_PER_LINE + step) % MARKS])
            .find(|mark| {
                mark.compare_exchange(0, tag | u64::from(code), SeqCst, Relaxed)
                    .is_ok()
            })
            .map(Self)
            .ok_or(Fault::TooManyReaders)
    }
}

impl Drop for Mark {
    fn drop(&mut self) {
        self.0.store(0, Release);
    }
}

/// Waits until other threads have left the slot. Returns false if this thread is itself in it.
pub(crate) fn wait_for_readers(code: u32) -> bool {
    let own = thread_tag() | u64::from(code);
    let mut all_left = true;
    for mark in &TABLE.0 {
        let seen = mark.load(SeqCst);
        if seen == own {
            all_left = false;
        } else if seen != 0 && seen & CODE_MASK == u64::from(code) {
            wait_until(|| mark.load(SeqCst) != seen);
        }
    }
    all_left
}

/// In a forked child, the threads that made the other marks do not exist.
pub(crate) fn forget_other_threads() {
    let own = thread_tag();
    for mark in &TABLE.0 {
        let seen = mark.load(Relaxed);
        if seen != 0 && seen & !CODE_MASK != own {
            mark.store(0, Relaxed);
        }
    }
}
