//! What the wrappers of the C library's functions share.

use std::ffi::{CStr, c_void};
use std::ptr;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::Relaxed;

use rpapi_os::loader;

// The linker's bounds of the section that holds the wrappers. It would otherwise export them.
std::arch::global_asm!(".hidden __start_papi_wrappers, __stop_papi_wrappers");
unsafe extern "C" {
    static __start_papi_wrappers: u8;
    static __stop_papi_wrappers: u8;
}

/// Whether this is the code of a wrapper, whose frame would repeat the name of the original.
#[inline]
pub(crate) fn is_wrapper(address: u64) -> bool {
    let (start, end) = (
        &raw const __start_papi_wrappers,
        &raw const __stop_papi_wrappers,
    );
    (start as u64..end as u64).contains(&address)
}

/// The definition of a function that comes after ours.
pub(crate) struct Original {
    name: &'static CStr,
    address: AtomicPtr<c_void>,
}

impl Original {
    pub(crate) const fn new(name: &'static CStr) -> Self {
        let address = AtomicPtr::new(ptr::null_mut());
        Self { name, address }
    }

    /// It is not null if the C library has the function, since we are linked against that. The first call asks the
    /// loader, so make it early if a program may call the function in a signal handler.
    #[inline(never)]
    pub(crate) extern "C" fn address(&self) -> *mut c_void {
        if self.address.load(Relaxed).is_null()
            && let Some(found) = loader::next_symbol(self.name)
        {
            self.address.store(found.as_ptr(), Relaxed);
        }
        self.address.load(Relaxed)
    }
}
