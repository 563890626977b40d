//! The C library's functions that we stand in front of, to follow threads and libraries and to keep
//! our signal from being blocked.
//!
//! `dlopen` is not among them: it searches by its caller's address, which a wrapper would change.

use std::cell::Cell;
use std::ffi::{CStr, c_int, c_void};
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};
use std::{mem, ptr};

use rpapi_engine::overflow::signal_number;
use rpapi_os::loader;
use rpapi_os::signal::{SIG_UNBLOCK, SignalSet};

use crate::registers::Registers;
use crate::thread::Thread;
use crate::{Recording, contained, modules};

/// `pthread_exit` and cancellation unwind through its caller.
type Routine<T = *mut c_void> = unsafe extern "C-unwind" fn(*mut c_void) -> T;
type Create = unsafe extern "C" fn(*mut c_void, *const c_void, Routine, *mut c_void) -> c_int;
type CreateC11 = unsafe extern "C" fn(*mut c_void, Routine<c_int>, *mut c_void) -> c_int;
type Mask = unsafe extern "C" fn(c_int, *const SignalSet, *mut SignalSet) -> c_int;
type Close = unsafe extern "C-unwind" fn(*mut c_void) -> c_int;

static PTHREAD_CREATE: Original = Original::new(c"pthread_create");
static THRD_CREATE: Original = Original::new(c"thrd_create");
static PTHREAD_SIGMASK: Original = Original::new(c"pthread_sigmask");
static SIGPROCMASK: Original = Original::new(c"sigprocmask");
static DLCLOSE: Original = Original::new(c"dlclose");

thread_local!(static IS_OWN: Cell<bool> = const { Cell::new(false) });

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
struct Original {
    name: &'static CStr,
    address: AtomicPtr<c_void>,
}

impl Original {
    const fn new(name: &'static CStr) -> Self {
        let address = AtomicPtr::new(ptr::null_mut());
        Self { name, address }
    }

    /// It is not null if the C library has the function, since we are linked against that.
    fn address(&self) -> *mut c_void {
        if self.address.load(Relaxed).is_null()
            && let Some(found) = loader::next_symbol(self.name)
        {
            self.address.store(found.as_ptr(), Relaxed);
        }
        self.address.load(Relaxed)
    }
}

/// Asks the loader now, because a program may call some of these in a signal handler.
pub(crate) fn find_originals() {
    for original in [&PTHREAD_CREATE, &PTHREAD_SIGMASK, &SIGPROCMASK, &DLCLOSE] {
        original.address();
    }
}

/// Runs `work`, whose threads are a component's and are not to be sampled.
pub(crate) fn as_own<T>(work: impl FnOnce() -> T) -> T {
    let earlier = IS_OWN.replace(true);
    let result = work();
    IS_OWN.set(earlier);
    result
}

fn records_new_threads() -> bool {
    !IS_OWN.get() && contained(Recording::join).flatten().is_some()
}

#[unsafe(no_mangle)]
#[unsafe(link_section = "papi_wrappers")]
unsafe extern "C" fn pthread_create(
    thread: *mut c_void,
    attributes: *const c_void,
    routine: Routine,
    argument: *mut c_void,
) -> c_int {
    // SAFETY: the original has this signature, and gets the caller's arguments or a routine of ours
    // with its box, which is still ours if no thread was made.
    unsafe {
        let create: Create = mem::transmute(PTHREAD_CREATE.address());
        if !records_new_threads() {
            return create(thread, attributes, routine, argument);
        }
        let start = Box::into_raw(Box::new((routine, argument)));
        let status = create(thread, attributes, run_thread, start.cast());
        if status != 0 {
            drop(Box::from_raw(start));
        }
        status
    }
}

/// The C library's does not go through `pthread_create`.
#[unsafe(no_mangle)]
#[unsafe(link_section = "papi_wrappers")]
unsafe extern "C" fn thrd_create(
    thread: *mut c_void,
    routine: Routine<c_int>,
    argument: *mut c_void,
) -> c_int {
    const THRD_ERROR: c_int = 2;
    // SAFETY: as in `pthread_create`. The box is not taken back after a failure, since libraries
    // that provide this function themselves have other numbers for success.
    unsafe {
        let create: Option<CreateC11> = mem::transmute(THRD_CREATE.address());
        match create {
            None => THRD_ERROR,
            Some(create) if records_new_threads() => {
                let start = Box::into_raw(Box::new((routine, argument)));
                create(thread, run_thread, start.cast())
            }
            Some(create) => create(thread, routine, argument),
        }
    }
}

/// It holds nothing that needs dropping while the routine runs, so a forced unwind may pass.
unsafe extern "C-unwind" fn run_thread<T>(start: *mut c_void) -> T {
    // SAFETY: this is the box that a wrapper made for this thread.
    let (routine, argument) = *unsafe { Box::from_raw(start.cast::<(Routine<T>, *mut c_void)>()) };
    let base = Registers::here().rest.sp();
    // A library's own `thrd_create` goes through both wrappers.
    let recording = Recording::current().filter(|_| Thread::with(|_| ()).is_none());
    contained(|| recording.map(|recording| Thread::begin(recording, base, false)));
    // SAFETY: the program asked for this call.
    let result = unsafe { routine(argument) };
    contained(Thread::end);
    result
}

/// The start-up code of each library calls this hook of gprof's, if it exists, just before the
/// library's constructors. So it tells of a `dlopen` in time, and outside any signal handler.
///
/// That code, `_init`, has no unwind table, and its library is not known yet. So on x86-64 this
/// frame's table describes `_init`'s 16 bytes of stack too, and leads to the loader.
#[unsafe(no_mangle)]
#[unsafe(naked)]
extern "C" fn __gmon_start__() {
    #[cfg(target_arch = "x86_64")]
    std::arch::naked_asm!(
        ".cfi_startproc", ".cfi_def_cfa_offset 24",
        "endbr64",
        "push rax", ".cfi_def_cfa_offset 32",
        "call {}",
        "pop rax", ".cfi_def_cfa_offset 24",
        "ret", ".cfi_endproc",
        sym notice_new_library,
    );
    #[cfg(target_arch = "aarch64")]
    std::arch::naked_asm!("hint 34 // bti c", "b {}", sym notice_new_library);
}

extern "C" fn notice_new_library() {
    modules::note_permanent_objects();
    catch_up();
}

#[unsafe(no_mangle)]
#[unsafe(link_section = "papi_wrappers")]
unsafe extern "C-unwind" fn dlclose(handle: *mut c_void) -> c_int {
    // SAFETY: the original has this signature.
    let status = unsafe { mem::transmute::<*mut c_void, Close>(DLCLOSE.address())(handle) };
    catch_up();
    status
}

/// Its frame shows that the work is ours.
#[inline(never)]
fn catch_up() {
    if let Some(recording) = Recording::current() {
        contained(|| modules::refresh(recording.tree));
    }
}

#[unsafe(no_mangle)]
#[unsafe(link_section = "papi_wrappers")]
unsafe extern "C" fn pthread_sigmask(
    how: c_int,
    new: *const SignalSet,
    old: *mut SignalSet,
) -> c_int {
    // SAFETY: these are the caller's arguments.
    unsafe { change_mask(&PTHREAD_SIGMASK, how, new, old) }
}

#[unsafe(no_mangle)]
#[unsafe(link_section = "papi_wrappers")]
unsafe extern "C" fn sigprocmask(how: c_int, new: *const SignalSet, old: *mut SignalSet) -> c_int {
    // SAFETY: these are the caller's arguments.
    unsafe { change_mask(&SIGPROCMASK, how, new, old) }
}

/// Thread pools block every signal. Their threads would give no samples, and one in `sigwait` would
/// be handed ours.
///
/// # Safety
/// As for `sigprocmask`.
#[inline(always)]
unsafe fn change_mask(
    original: &Original,
    how: c_int,
    new: *const SignalSet,
    old: *mut SignalSet,
) -> c_int {
    // SAFETY: the original has this signature, and `new` is null or a set.
    unsafe {
        let change: Mask = mem::transmute(original.address());
        if how == SIG_UNBLOCK || new.is_null() || Recording::current().is_none() {
            return change(how, new, old);
        }
        let mut without_ours = *new;
        without_ours.remove(signal_number());
        change(how, &without_ours, old)
    }
}

/// A thread may inherit a mask that was set before we could object.
pub(crate) fn unblock_signal() {
    let ours = SignalSet::of(&[signal_number()]);
    // SAFETY: the set outlives the call.
    unsafe { change_mask(&PTHREAD_SIGMASK, SIG_UNBLOCK, &ours, ptr::null_mut()) };
}
