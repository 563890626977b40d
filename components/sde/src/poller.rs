//! The thread that polls the counters which do not report their own changes.
//!
//! Polling from a signal would interrupt the program at every tick. This thread has all signals
//! blocked, and the owner of a set hears from it only at a crossing. It exists only while such a
//! counter is armed, and sleeps while none of those runs.

use std::ffi::{c_int, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{io, mem, ptr};

use rpapi_engine::{Error, Result};
use rpapi_os::fork::Gate;
use rpapi_os::signal::with_signals_blocked;

use crate::shared::lock;
use crate::{exit, period};

/// Callbacks run on it.
const STACK_BYTES: usize = 2 << 20;

/// A futex that changes whenever the poller has something new to look at.
static NEWS: AtomicU32 = AtomicU32::new(0);

/// An armed counter.
pub(crate) trait Polled: Send + Sync {
    /// Looks at the counter, and returns its growth since the last look as a share of its
    /// threshold; `None` if there is nothing to look at for now.
    fn poll(&self) -> Option<f64>;
}

#[derive(Default)]
struct Work {
    counters: Mutex<Vec<Arc<dyn Polled>>>,
    ended: AtomicBool,
}

/// Dropping this ends the thread.
pub(crate) struct Poller {
    work: Arc<Work>,
    thread: libc::pthread_t,
}

/// `papi_sde_set_timer_for_overflow`: a counter that was armed in advance has been registered.
pub extern "C" fn set_timer_for_overflow() -> c_int {
    exit::precede_destructors();
    wake();
    rpapi_sde_abi::OK
}

/// Makes the poller look now, and start again from its shortest period. Safe in a signal handler.
pub(crate) fn wake() {
    NEWS.fetch_add(1, SeqCst);
    // SAFETY: the futex is static.
    unsafe {
        libc::syscall(
            libc::SYS_futex,
            NEWS.as_ptr(),
            libc::FUTEX_WAKE | libc::FUTEX_PRIVATE_FLAG,
            c_int::MAX,
        )
    };
}

fn sleep(seen: u32, time: Option<Duration>) {
    let time = time.map(|time| libc::timespec {
        tv_sec: time.as_secs() as _,
        tv_nsec: time.subsec_nanos().into(),
    });
    let time = time.as_ref().map_or(ptr::null(), ptr::from_ref);
    // SAFETY: the futex is static, and the time is null or outlives the call.
    unsafe {
        libc::syscall(
            libc::SYS_futex,
            NEWS.as_ptr(),
            libc::FUTEX_WAIT | libc::FUTEX_PRIVATE_FLAG,
            seen,
            time,
        )
    };
}

/// A thread of the standard library's takes the loader's lock as it starts. A library's constructor
/// holds that lock, and so could never join one.
fn start_thread(work: &Arc<Work>) -> io::Result<libc::pthread_t> {
    extern "C" fn run(work: *mut c_void) -> *mut c_void {
        // SAFETY: this is the count of the `Arc` that was made for the thread.
        let work = unsafe { Arc::from_raw(work.cast::<Work>()) };
        // SAFETY: the name is a C string.
        unsafe { libc::prctl(libc::PR_SET_NAME, c"papi-sde-poll".as_ptr()) };
        // A panic must not unwind into the C library. Each stop still delivers what is due.
        let _ = catch_unwind(AssertUnwindSafe(|| work.run()));
        ptr::null_mut()
    }
    let own = Arc::into_raw(Arc::clone(work));
    // SAFETY: the attributes are initialised before they are used. The thread takes over `own`,
    // which is released here only if there is no thread.
    unsafe {
        let (mut attributes, mut thread) = (mem::zeroed(), 0);
        libc::pthread_attr_init(&mut attributes);
        libc::pthread_attr_setstacksize(&mut attributes, STACK_BYTES);
        let status = libc::pthread_create(&mut thread, &attributes, run, own.cast_mut().cast());
        libc::pthread_attr_destroy(&mut attributes);
        if status != 0 {
            drop(Arc::from_raw(own));
            return Err(io::Error::from_raw_os_error(status));
        }
        Ok(thread)
    }
}

impl Poller {
    pub(crate) fn spawn() -> Result<Self> {
        let work = Arc::<Work>::default();
        let thread = with_signals_blocked(|| start_thread(&work)).map_err(|cause| {
            Error::system(
                "cannot start the thread that polls software-defined events",
                &cause,
            )
        })?;
        Ok(Self { work, thread })
    }

    pub(crate) fn add(&self, counter: Arc<dyn Polled>) {
        lock(&self.work.counters).push(counter);
    }

    pub(crate) fn remove(&self, counter: &dyn Polled) {
        lock(&self.work.counters).retain(|other| !ptr::addr_eq(&**other, counter));
    }
}

impl Drop for Poller {
    fn drop(&mut self) {
        self.work.ended.store(true, SeqCst);
        wake();
        // SAFETY: the thread is joined nowhere else.
        unsafe { libc::pthread_join(self.thread, ptr::null_mut()) };
    }
}

impl Work {
    fn run(&self) {
        // SAFETY: this only changes the calling thread's timer slack, by default half a period.
        unsafe { libc::prctl(libc::PR_SET_TIMERSLACK, 1000_u64) };
        let (mut period, mut seen, mut shares) = (period::SHORTEST, NEWS.load(SeqCst), Vec::new());
        // Woken by news, so that no period has passed to judge by.
        let mut fresh = true;
        while !self.ended.load(SeqCst) && !exit::has_begun() {
            shares.clear();
            // Inside the gate, no fork catches this thread with a lock, ours or a callback's.
            let idle = Gate::try_enter().is_some_and(|_gate| {
                exit::hold_up(|| {
                    let counters = lock(&self.counters);
                    shares.extend(counters.iter().filter_map(|counter| counter.poll()));
                });
                shares.is_empty()
            });
            if !fresh {
                period = period::next(period, &shares);
            }
            sleep(seen, (!idle).then_some(period));
            let news = NEWS.load(SeqCst);
            fresh = mem::replace(&mut seen, news) != news;
            if fresh {
                period = period::SHORTEST;
            }
        }
    }
}
