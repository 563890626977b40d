//! The C library's functions that we stand in front of to follow threads and libraries.
//!
//! `dlopen` is not among them: it searches by its caller's address, which a wrapper would change.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::mem;

use rpapi_unwind::Registers;

use crate::original::Original;
use crate::thread::Thread;
use crate::{Recording, contained, modules};

/// `pthread_exit` and cancellation unwind through its caller.
type Routine<T = *mut c_void> = unsafe extern "C-unwind" fn(*mut c_void) -> T;
type Create = unsafe extern "C" fn(*mut c_void, *const c_void, Routine, *mut c_void) -> c_int;
type CreateC11 = unsafe extern "C" fn(*mut c_void, Routine<c_int>, *mut c_void) -> c_int;
type Close = unsafe extern "C-unwind" fn(*mut c_void) -> c_int;

static PTHREAD_CREATE: Original = Original::new(c"pthread_create");
static THRD_CREATE: Original = Original::new(c"thrd_create");
static DLCLOSE: Original = Original::new(c"dlclose");

thread_local!(static IS_OWN: Cell<bool> = const { Cell::new(false) });

/// What a new thread is to run, and whether its maker had our signal blocked.
struct Start<T> {
    routine: Routine<T>,
    argument: *mut c_void,
    blocks_signal: bool,
}

impl<T> Start<T> {
    fn boxed(routine: Routine<T>, argument: *mut c_void) -> *mut Self {
        let blocks_signal = Thread::with(|thread| thread.blocks_signal.get()) == Some(true);
        Box::into_raw(Box::new(Self {
            routine,
            argument,
            blocks_signal,
        }))
    }
}

pub(crate) fn find_originals() {
    PTHREAD_CREATE.address();
    DLCLOSE.address();
}

/// Runs `work`, whose threads are a component's and are not to be sampled.
pub(crate) fn as_own<T>(work: impl FnOnce() -> T) -> T {
    let earlier = IS_OWN.replace(true);
    let result = work();
    IS_OWN.set(earlier);
    result
}

fn records_new_threads() -> bool {
    !IS_OWN.get()
        && !crate::sandbox::forbids_all()
        && contained(Recording::join).flatten().is_some()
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
        let start = Start::boxed(routine, argument);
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
                let start = Start::boxed(routine, argument);
                create(thread, run_thread, start.cast())
            }
            Some(create) => create(thread, routine, argument),
        }
    }
}

/// A cancellation unwinds through it, by the program's unwinder and not ours. So it must have nothing to clean up or
/// to catch, and leaves that to functions that cannot unwind.
unsafe extern "C-unwind" fn run_thread<T>(start: *mut c_void) -> T {
    #[inline(never)]
    extern "C" fn begin<T>(start: Box<Start<T>>, base: u64) {
        // A library's own `thrd_create` goes through both wrappers.
        let recording = Recording::current().filter(|_| Thread::with(|_| ()).is_none());
        contained(|| {
            let recording = recording?;
            crate::openmp::notice_thread(recording.tree, start.routine as usize as u64);
            Thread::begin(recording, Some(base), start.blocks_signal);
            Some(())
        });
    }
    // SAFETY: this is the box that a wrapper made for this thread, and the program asked for this call.
    unsafe {
        let Start {
            routine, argument, ..
        } = *start.cast::<Start<T>>();
        begin(
            Box::from_raw(start.cast::<Start<T>>()),
            Registers::here().sp(),
        );
        let result = routine(argument);
        crate::end_thread();
        result
    }
}

/// The start-up code of each library calls this hook of gprof's, if it exists, just before the
/// library's constructors. So it tells of a `dlopen` in time, and outside any signal handler. The libraries that a
/// program starts with are initialised before ours, so the first call starts the sampling.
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
    crate::begin_process();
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
extern "C" fn catch_up() {
    if let Some(recording) = Recording::current().filter(|_| !crate::sandbox::forbids_all()) {
        contained(|| modules::refresh(recording.tree));
    }
}
