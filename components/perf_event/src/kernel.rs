//! What the running kernel has and allows.

#![forbid(unsafe_code)]

use std::sync::OnceLock;

use rpapi_engine::{Domain, Result};
use rpapi_os::Errno;

use crate::names::Encoding;
use crate::sys::{self, Target, abi};

/// Every kernel has this event, and opening it patches none of the kernel's code.
pub(crate) const ANY_EVENT: Encoding = Encoding::software(abi::PERF_COUNT_SW_CPU_CLOCK);
const INSTRUCTIONS: Encoding = Encoding::hardware(abi::PERF_COUNT_HW_INSTRUCTIONS);
pub(crate) const CYCLES: Encoding = Encoding::hardware(abi::PERF_COUNT_HW_CPU_CYCLES);

/// The value of the sysctl `kernel.NAME`, if the kernel has it.
pub(crate) fn setting(name: &str) -> Option<i64> {
    let text = std::fs::read_to_string(format!("/proc/sys/kernel/{name}")).ok()?;
    text.trim().parse().ok()
}

/// Whether an event can be inherited by threads alone, as it can from Linux 5.13 on.
pub(crate) fn follows_threads() -> Result<bool> {
    let mut attributes = ANY_EVENT.attributes(Domain::USER);
    attributes.set_disabled(1);
    attributes.set_inherit(1);
    attributes.set_inherit_thread(1);
    Ok(sys::refusal_of(&attributes, Target::CALLER)? != Some(Errno::EINVAL))
}

/// Whether the kernel has a driver for the CPU's counters.
pub(crate) fn has_hardware() -> Result<bool> {
    static KNOWN: OnceLock<bool> = OnceLock::new();
    if let Some(&known) = KNOWN.get() {
        return Ok(known);
    }
    for encoding in [CYCLES, INSTRUCTIONS] {
        let mut attributes = encoding.attributes(Domain::USER);
        attributes.set_disabled(1);
        match sys::refusal_of(&attributes, Target::CALLER)? {
            None => return Ok(*KNOWN.get_or_init(|| true)),
            Some(Errno::ENOENT | Errno::ENODEV | Errno::EOPNOTSUPP) => {}
            // That says nothing of the hardware, so it is not remembered.
            Some(_) => return Ok(false),
        }
    }
    Ok(*KNOWN.get_or_init(|| false))
}
