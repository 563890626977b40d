//! The calling thread: its id, its stack, its `errno`, its cancellation, and values that are kept with it.

use std::ffi::{c_int, c_void};
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{AcqRel, Acquire};
use std::{io, ptr};

use nix::errno::Errno;
use nix::libc;
pub use nix::sched::sched_getcpu as current_cpu;
pub use nix::sys::pthread::pthread_self;

/// The kernel's id of the calling thread.
#[inline]
pub fn kernel_id() -> i32 {
    nix::unistd::gettid().as_raw()
}

/// The thread pointer: no other living thread has it, and it is a multiple of 8 and never 0. Reading it takes one instruction.
#[inline(always)]
pub fn pointer() -> usize {
    if let Some(pointer) = crate::sync::model_thread_pointer() {
        return pointer;
    }
    let pointer;
    #[cfg(target_arch = "x86_64")]
    // SAFETY: the ABI keeps the thread pointer at offset 0 of the segment that it points to.
    unsafe {
        std::arch::asm!("mov {}, fs:0", out(reg) pointer, options(nostack, pure, nomem, preserves_flags));
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: the thread pointer register can always be read.
    unsafe {
        std::arch::asm!("mrs {}, tpidr_el0", out(reg) pointer, options(nostack, pure, nomem, preserves_flags));
    }
    pointer
}

/// The addresses that the calling thread's stack may have.
pub fn stack() -> Option<Range<usize>> {
    let (mut attributes, mut start, mut bytes) = (MaybeUninit::uninit(), ptr::null_mut(), 0);
    // SAFETY: the first call initialises the attributes, and each result has a place to go to.
    unsafe {
        if libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()) != 0 {
            return None;
        }
        libc::pthread_attr_getstack(attributes.as_ptr(), &mut start, &mut bytes);
        libc::pthread_attr_destroy(attributes.as_mut_ptr());
    }
    Some(start.addr()..start.addr() + bytes)
}

/// The calling thread's name, and its length. Safe in a signal handler.
pub fn name() -> ([u8; 16], usize) {
    let mut name = [0; 16];
    // SAFETY: the kernel writes at most 16 bytes.
    unsafe { libc::prctl(libc::PR_GET_NAME, name.as_mut_ptr()) };
    (name, name.iter().take_while(|&&byte| byte != 0).count())
}

/// Gives the calling thread an empty table of descriptors of its own, where the system allows that. What it opens then
/// takes no number from the program.
pub fn leave_descriptors() {
    // SAFETY: the flag has the descriptors closed only in the thread's own copy of the table.
    unsafe {
        libc::syscall(
            libc::SYS_close_range,
            0,
            u32::MAX,
            libc::CLOSE_RANGE_UNSHARE,
        )
    };
}

/// Runs `work`, and puts `errno` back: the code that we interrupt may be about to read it.
#[inline]
pub fn keeping_errno<T>(work: impl FnOnce() -> T) -> T {
    let errno = Errno::last_raw();
    let result = work();
    Errno::set_raw(errno);
    result
}

/// Runs `work` with thread cancellation deferred. Safe in a signal handler.
pub fn without_cancellation<T>(work: impl FnOnce() -> T) -> T {
    let state = swap_cancel_state(CANCEL_DISABLE);
    let result = work();
    swap_cancel_state(state);
    result
}

pub(crate) const CANCEL_DISABLE: c_int = 1;

pub(crate) fn swap_cancel_state(state: c_int) -> c_int {
    unsafe extern "C" {
        safe fn pthread_setcancelstate(state: c_int, earlier: &mut c_int) -> c_int;
    }
    let mut earlier = 0;
    pthread_setcancelstate(state, &mut earlier);
    earlier
}

/// A value for each thread, which is dropped as the thread ends.
///
/// `thread_local!` does not do: reading one in a signal handler may allocate, and the main thread's is
/// dropped before the program's exit handlers run. The key is never deleted, so a library that has
/// one must never be unloaded.
#[derive(Debug)]
pub struct Key<T> {
    /// The pthread key plus one, or 0. It is set without a lock, which a `fork` could leave held.
    key: AtomicU32,
    value: PhantomData<fn() -> T>,
}

impl<T: 'static> Key<T> {
    /// A key that costs nothing until it is given a value.
    #[expect(clippy::new_without_default, reason = "a key is a static")]
    pub const fn new() -> Self {
        Self {
            key: AtomicU32::new(0),
            value: PhantomData,
        }
    }

    /// Makes the key now. The values of older keys are dropped first.
    pub fn reserve(&self) -> io::Result<()> {
        self.get_or_create().map(drop)
    }

    /// Calls `use_value` with the calling thread's value, if it has one. Safe in a signal handler.
    #[inline(always)]
    pub fn with<R>(&self, use_value: impl FnOnce(&T) -> R) -> Option<R> {
        // SAFETY: the pointer is null or a box that only this thread frees, as it ends.
        unsafe { self.pointer().as_ref() }.map(use_value)
    }

    /// Like [`with`](Self::with), after giving the thread a value from `make` if it has none.
    #[inline(always)]
    pub fn with_or_insert<R>(
        &self,
        make: impl FnOnce() -> T,
        use_value: impl FnOnce(&T) -> R,
    ) -> io::Result<R> {
        let mut pointer = self.pointer();
        if pointer.is_null() {
            pointer = self.insert(make)?;
        }
        // SAFETY: it is a box that only this thread frees, as it ends.
        Ok(use_value(unsafe { &*pointer }))
    }

    #[inline(always)]
    fn pointer(&self) -> *const T {
        match self.key.load(Acquire).checked_sub(1) {
            // SAFETY: the key is never deleted.
            Some(key) => unsafe { libc::pthread_getspecific(key) }.cast(),
            None => ptr::null(),
        }
    }

    #[cold]
    fn insert(&self, make: impl FnOnce() -> T) -> io::Result<*const T> {
        let key = self.get_or_create()?;
        let value = Box::into_raw(Box::new(make()));
        // SAFETY: the key is valid, and owns the box if the call succeeds; else nothing does.
        unsafe {
            check(libc::pthread_setspecific(key, value.cast()))
                .inspect_err(|_| drop(Box::from_raw(value)))?;
        }
        Ok(value)
    }

    fn get_or_create(&self) -> io::Result<libc::pthread_key_t> {
        if let Some(key) = self.key.load(Acquire).checked_sub(1) {
            return Ok(key);
        }
        let mut key = 0;
        // SAFETY: `key` is valid for writing, and the destructor is for this key's type.
        check(unsafe { libc::pthread_key_create(&mut key, Some(Self::drop_value)) })?;
        if let Err(earlier) = self.key.compare_exchange(0, key + 1, AcqRel, Acquire) {
            // SAFETY: another thread was first, and nothing else knows of this key.
            unsafe { libc::pthread_key_delete(key) };
            return Ok(earlier - 1);
        }
        Ok(key)
    }

    unsafe extern "C" fn drop_value(value: *mut c_void) {
        // SAFETY: this is the box that `insert` gave to the key, whose value is now null.
        let value = unsafe { Box::from_raw(value.cast::<T>()) };
        // Nobody is left to tell of a failure, and it must not unwind into the C library.
        let _ = catch_unwind(AssertUnwindSafe(|| drop(value)));
    }
}

fn check(status: c_int) -> io::Result<()> {
    match status {
        0 => Ok(()),
        errno => Err(io::Error::from_raw_os_error(errno)),
    }
}

#[test]
fn each_thread_has_its_own_value_until_it_ends() {
    use std::sync::Arc;

    static KEY: Key<Arc<()>> = Key::new();
    let shared = Arc::new(());
    let copy = Arc::clone(&shared);
    let thread = std::thread::spawn(|| {
        KEY.with_or_insert(|| copy, |_| ()).unwrap();
        KEY.with_or_insert(|| unreachable!(), Arc::strong_count)
    });
    assert_eq!(thread.join().unwrap().unwrap(), 2);
    assert_eq!(Arc::strong_count(&shared), 1);
    assert_eq!(KEY.with(Arc::strong_count), None);
}
