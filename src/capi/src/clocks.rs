//! Timers. They need no initialisation, cannot fail, and may be read in a signal handler.

use std::ffi::c_longlong;

use rpapi_os::clock;

#[unsafe(no_mangle)]
pub extern "C" fn PAPI_get_real_nsec() -> c_longlong {
    clock::real_ns()
}

#[unsafe(no_mangle)]
pub extern "C" fn PAPI_get_real_usec() -> c_longlong {
    clock::real_ns() / 1000
}

#[unsafe(no_mangle)]
pub extern "C" fn PAPI_get_real_cyc() -> c_longlong {
    rpapi_machine::real_cycles()
}

#[unsafe(no_mangle)]
pub extern "C" fn PAPI_get_virt_nsec() -> c_longlong {
    clock::virtual_ns()
}

#[unsafe(no_mangle)]
pub extern "C" fn PAPI_get_virt_usec() -> c_longlong {
    clock::virtual_ns() / 1000
}

#[unsafe(no_mangle)]
pub extern "C" fn PAPI_get_virt_cyc() -> c_longlong {
    rpapi_machine::virtual_cycles()
}
