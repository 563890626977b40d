//! The addresses that the hardware records for an event with the qualifier `precise`.
//!
//! The overflow signal comes some instructions late. The exact address is in the sample that the
//! kernel writes just before it.

use std::sync::atomic::{Ordering, fence};

use rpapi_engine::{Error, ErrorKind, Result};
use rpapi_os::process::page_size;

use crate::sys::{Descriptor, Mapping, abi};

/// A ring that the kernel fills backwards and overwrites, so its head is the newest record.
pub(super) struct Ring {
    mapping: Mapping,
    /// The size of the ring, and of the page before it, in 64-bit words.
    words: usize,
    /// The head at the last look.
    seen: u64,
}

pub(super) fn refusal(cause: &str) -> Error {
    let message = format!("the event cannot overflow precisely: {cause}; leave out :p or :precise");
    Error::new(ErrorKind::Unsupported, message)
}

/// Asks for a sample with the address, and a signal, at each overflow. Without `wakeup_events`
/// Intel's driver collects records until its buffer is full.
pub(super) fn request(attributes: &mut abi::perf_event_attr, level: u64) -> Result<()> {
    if attributes.inherit() != 0 {
        return Err(refusal("the kernel keeps no samples of inherited events"));
    }
    // Arm's driver takes the request, and records where its interrupt came.
    if cfg!(target_arch = "aarch64") && attributes.type_ != abi::PERF_TYPE_SOFTWARE {
        return Err(refusal("Arm's counters record no address"));
    }
    attributes.set_precise_ip(level);
    attributes.set_write_backward(1);
    attributes.sample_type = abi::PERF_SAMPLE_IP.into();
    attributes.wakeup_events = 1;
    Ok(())
}

impl Ring {
    pub(super) fn map(descriptor: &Descriptor) -> Result<Self> {
        let mapping = descriptor.map(1).map_err(|cause| {
            let message = "cannot map the samples of a precise event; raise ulimit -l";
            Error::system(message, &cause)
        })?;
        Ok(Self {
            mapping,
            words: page_size() / size_of::<u64>(),
            seen: 0,
        })
    }

    /// The address of the newest sample, if one has come since the last call. Safe in a signal handler.
    pub(super) fn take_address(&mut self) -> Option<usize> {
        // SAFETY: the page is mapped for as long as the ring lives.
        let head =
            unsafe { (&raw const (*self.mapping.page().as_ptr()).data_head).read_volatile() };
        fence(Ordering::Acquire);
        let new_words = std::mem::replace(&mut self.seen, head).wrapping_sub(head) as usize / 8;
        let (first, mut offset) = (head as usize / 8, 0);
        // The kernel also writes records that say when it throttles the event.
        while offset < new_words.min(self.words) {
            let header = self.word(first + offset);
            if header as u32 == abi::PERF_RECORD_SAMPLE {
                return Some(self.word(first + offset + 1) as usize);
            }
            offset += ((header >> 48) as usize / 8).max(1);
        }
        None
    }

    fn word(&self, index: usize) -> u64 {
        let start = self.mapping.page().cast::<u64>();
        // SAFETY: the ring is the second of the mapping's two pages.
        unsafe { start.add(self.words + index % self.words).read_volatile() }
    }
}
