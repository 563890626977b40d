//! The dynamic loader, and locks whose holder may need it.
//!
//! A library's constructor runs under the loader's lock, which `dlopen` and `dlsym` take too. If it
//! waited for a lock of ours while the holder waited for the loader, neither would ever go on.

use std::ffi::{CStr, c_int, c_void};
use std::ptr::NonNull;
use std::sync::{Mutex, MutexGuard, TryLockError};
use std::time::{Duration, Instant};

use nix::libc;
pub use nix::libc::{RTLD_NODELETE, RTLD_NOLOAD};

use crate::waiting::pause_longer;
use crate::{Error, ErrorKind, Result};

/// How long a constructor waits, in case the holder can do without the loader.
const PATIENCE: Duration = Duration::from_secs(1);
const MAX_FRAMES: usize = 256;

/// The address of a symbol in the process's global scope. It takes the loader's lock.
pub fn global_symbol(name: &CStr) -> Option<NonNull<c_void>> {
    // SAFETY: the name is a C string.
    NonNull::new(unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) })
}

/// Whether the global scope has a symbol. It leaves no error for the program's `dlerror`.
pub fn is_defined(name: &CStr) -> bool {
    let is_found = global_symbol(name).is_some();
    // SAFETY: `dlerror` has no preconditions.
    unsafe { libc::dlerror() };
    is_found
}

/// The definition of a symbol that comes after that of the library which holds this code. Finding none
/// leaves no error for the program's `dlerror`.
pub fn next_symbol(name: &CStr) -> Option<NonNull<c_void>> {
    // SAFETY: the name is a C string, and `dlerror` has no preconditions.
    unsafe {
        NonNull::new(libc::dlsym(libc::RTLD_NEXT, name.as_ptr())).or_else(|| {
            libc::dlerror();
            None
        })
    }
}

/// Waits for the mutex for as long as it takes, unless the caller is a library's constructor or
/// destructor: that gets an error in the end.
pub fn lock<T>(mutex: &Mutex<T>) -> Result<MutexGuard<'_, T>> {
    try_lock(mutex).map_or_else(|| wait_for(mutex), Ok)
}

fn try_lock<T>(mutex: &Mutex<T>) -> Option<MutexGuard<'_, T>> {
    match mutex.try_lock() {
        Ok(guard) => Some(guard),
        Err(TryLockError::Poisoned(poisoned)) => Some(poisoned.into_inner()),
        Err(TryLockError::WouldBlock) => None,
    }
}

#[cold]
fn wait_for<T>(mutex: &Mutex<T>) -> Result<MutexGuard<'_, T>> {
    if !is_called_by_loader() {
        return Ok(crate::lock(mutex));
    }
    let deadline = Instant::now() + PATIENCE;
    while Instant::now() < deadline {
        if let Some(guard) = try_lock(mutex) {
            return Ok(guard);
        }
        pause_longer();
    }
    Err(Error::new(
        ErrorKind::Busy,
        "this call comes from a library's constructor or destructor, and would wait for one that \
         may need the dynamic loader; repeat it once dlopen or dlclose has returned",
    ))
}

/// The C library does not tell who holds the loader's lock, but the stack does.
fn is_called_by_loader() -> bool {
    let mut frames = [std::ptr::null_mut::<c_void>(); MAX_FRAMES];
    // SAFETY: `frames` has the room that is stated, and all zeroes is a valid `Dl_info`.
    unsafe {
        let loader = libc::getauxval(libc::AT_BASE) as usize;
        let depth = libc::backtrace(frames.as_mut_ptr(), MAX_FRAMES as c_int);
        frames.iter().take(depth as usize).any(|&address| {
            let mut object: libc::Dl_info = std::mem::zeroed();
            libc::dladdr(address, &mut object) != 0 && object.dli_fbase.addr() == loader
        })
    }
}
