//! A thread of the library's own.
//!
//! It is a bare pthread, because a thread of the standard library's takes the loader's lock as it starts.
//! A library's constructor holds that lock, and so could never join one.

use std::ffi::{CStr, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::{io, mem, ptr};

use nix::libc;

use crate::signal::{SignalSet, with_signals_blocked};

type Work = Box<dyn FnOnce() + Send>;

/// Dropping it waits for the thread to end.
#[derive(Debug)]
pub struct Worker(libc::pthread_t);

extern "C" fn run(work: *mut c_void) -> *mut c_void {
    // SAFETY: this is the box that `spawn` has made for the thread.
    let work = unsafe { Box::from_raw(work.cast::<Work>()) };
    // A panic must not unwind into the C library.
    let _ = catch_unwind(AssertUnwindSafe(work));
    ptr::null_mut()
}

impl Worker {
    /// Lets it run on, with nobody to wait for its end.
    pub fn detach(self) {
        // SAFETY: the thread has been neither joined nor detached, and forgetting `self` keeps it from being joined.
        unsafe { libc::pthread_detach(self.0) };
        mem::forget(self);
    }

    /// Starts a thread that has every signal blocked.
    pub fn spawn(
        name: &'static CStr,
        stack_bytes: usize,
        work: impl FnOnce() + Send + 'static,
    ) -> io::Result<Self> {
        let work: Work = Box::new(|| {
            // A profiler keeps its signal open in the program's threads, whose mask this one has inherited.
            SignalSet::all().block();
            let _ = nix::sys::prctl::set_name(name);
            work();
        });
        let work = Box::into_raw(Box::new(work));
        // SAFETY: the attributes are initialised before they are used. The thread takes over the box,
        // which is freed here only if there is no thread.
        with_signals_blocked(|| unsafe {
            let (mut attributes, mut thread) = (mem::zeroed(), 0);
            libc::pthread_attr_init(&mut attributes);
            libc::pthread_attr_setstacksize(&mut attributes, stack_bytes);
            let status = libc::pthread_create(&mut thread, &attributes, run, work.cast());
            libc::pthread_attr_destroy(&mut attributes);
            if status != 0 {
                drop(Box::from_raw(work));
                return Err(io::Error::from_raw_os_error(status));
            }
            Ok(Self(thread))
        })
    }

    /// The kernel's id of the thread, which must not have ended.
    ///
    /// It is taken from the id of the thread's CPU clock, so the thread need not have begun to run: a
    /// tool that wraps `pthread_create` may keep it waiting for a lock that the caller holds.
    pub fn kernel_id(&self) -> i32 {
        let mut clock = 0;
        // SAFETY: the thread has not been joined, and `clock` is a place for the result.
        unsafe { libc::pthread_getcpuclockid(self.0, &mut clock) };
        // The kernel's `CPUCLOCK_PID`.
        !(clock >> 3)
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        // SAFETY: the thread is joined nowhere else.
        unsafe { libc::pthread_join(self.0, ptr::null_mut()) };
    }
}

#[test]
fn its_id_is_the_one_that_the_thread_sees() {
    let (send, receive) = std::sync::mpsc::sync_channel(0);
    let tell = move || send.send(crate::thread::kernel_id()).unwrap();
    let worker = Worker::spawn(c"test", 1 << 20, tell).unwrap();
    assert_eq!(worker.kernel_id(), receive.recv().unwrap());
}
