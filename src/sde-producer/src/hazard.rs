//! Hazard pointers: a reader says which slot it is in, and unregistering waits for it to leave.
//!
//! The table is fixed and needs no per-thread state, so a signal handler can use it.

#![forbid(unsafe_code)]

use crate::fault::{Fault, Result};
use crate::handle::MAX_INDEX;
use crate::lock::wait_until;
use rpapi_os::sync::{AtomicU64, IS_MODEL};
use rpapi_os::thread;
use std::sync::atomic::Ordering::{Relaxed, Release, SeqCst};

/// Each is a step in a model, so there are few there.
const HAZARDS: usize = if IS_MODEL { 4 } else { 1024 };
const HAZARDS_PER_LINE: usize = 8;
const CODE_MASK: u64 = MAX_INDEX as u64;

/// Each is 0, or a thread's tag above a slot's code.
#[repr(align(64))]
struct Table([AtomicU64; HAZARDS]);

static TABLE: Table = Table([const { AtomicU64::new(0) }; HAZARDS]);

/// Thread descriptors lie kilobytes apart below 2^48, so their bits 8 to 47 tell them apart.
fn thread_tag() -> u64 {
    (thread::pointer() as u64 >> 8) << CODE_MASK.count_ones()
}

pub(crate) struct Hazard(&'static AtomicU64);

impl Hazard {
    #[inline]
    pub(crate) fn new(code: u32) -> Result<Self> {
        let tag = thread_tag();
        let line = (tag.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 57) as usize;
        (0..HAZARDS)
            .map(|step| &TABLE.0[(line * HAZARDS_PER_LINE + step) % HAZARDS])
            .find(|hazard| {
                hazard
                    .compare_exchange(0, tag | u64::from(code), SeqCst, Relaxed)
                    .is_ok()
            })
            .map(Self)
            .ok_or(Fault::TooManyReaders)
    }
}

impl Drop for Hazard {
    fn drop(&mut self) {
        self.0.store(0, Release);
    }
}

/// Waits until other threads have left the slot. Returns false if this thread is itself in it.
pub(crate) fn wait_for_readers(code: u32) -> bool {
    let own = thread_tag() | u64::from(code);
    let mut all_left = true;
    for hazard in &TABLE.0 {
        let seen = hazard.load(SeqCst);
        if seen == own {
            all_left = false;
        } else if seen != 0 && seen & CODE_MASK == u64::from(code) {
            wait_until(|| hazard.load(SeqCst) != seen);
        }
    }
    all_left
}

/// In a forked child, the threads that set the other hazard pointers do not exist.
pub(crate) fn forget_other_threads() {
    let own = thread_tag();
    for hazard in &TABLE.0 {
        let seen = hazard.load(Relaxed);
        if seen != 0 && seen & !CODE_MASK != own {
            hazard.store(0, Relaxed);
        }
    }
}
