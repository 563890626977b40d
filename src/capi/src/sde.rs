//! What libsde calls. It finds these by name or, in a static program, through the pointers.

use std::ffi::{c_int, c_longlong};

use crate::boundary::entry;

#[unsafe(no_mangle)]
pub extern "C" fn papi_sde_check_overflow_status(code: u32, total: c_longlong) {
    entry(|| {
        rpapi_sde::check_overflow_status(code, total);
        Ok(())
    });
}

#[unsafe(no_mangle)]
pub extern "C" fn papi_sde_set_timer_for_overflow() -> c_int {
    entry(|| Ok(rpapi_sde::set_timer_for_overflow()))
}

rpapi_sde_abi::linker_pointers!(
    "papi_sde_check_overflow_status",
    "papi_sde_set_timer_for_overflow"
);

// PAPI's libsde.a has its tool functions in an object of their own. A weak reference does not take
// that into the link, but a common symbol that it defines does. The symbol is mentioned in a section
// that libpapi.a keeps, so that it is not discarded as unused.
std::arch::global_asm!(
    ".comm sde_ti_read_counter_ptr, 8, 8",
    ".pushsection .data.papi_sde_check_overflow_status_ptr, \"aw\"",
    ".balign 8",
    ".quad sde_ti_read_counter_ptr",
    ".popsection",
);
