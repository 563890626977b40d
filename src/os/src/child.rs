//! Child processes that must do more after `fork` than `std` allows.

use std::ffi::{CStr, c_char};
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::{env, io, mem, ptr};

use nix::libc;
pub use nix::libc::{SIGALRM, rusage};
use nix::sys::prctl;
use nix::sys::signal::Signal;
use nix::sys::wait::{Id, WaitPidFlag, WaitStatus, waitid};
pub use nix::unistd::alarm;
use nix::unistd::{self, ForkResult, Pid};

use crate::Errno;

/// Runs `body` in a new process, which then ends with its result, and gives that process's id.
///
/// # Safety
/// `body` takes no lock that another thread may hold now.
pub unsafe fn fork(body: impl FnOnce() -> u8) -> io::Result<i32> {
    // SAFETY: the caller's promise. The child never returns, and `_exit` takes no pointer.
    unsafe {
        match unistd::fork()? {
            ForkResult::Parent { child } => Ok(child.as_raw()),
            ForkResult::Child => libc::_exit(body().into()),
        }
    }
}

/// Has the calling process killed when its parent ends.
pub fn die_with_parent() {
    let _ = prctl::set_pdeathsig(Signal::SIGKILL);
}

/// Gives the calling process a name of its own in `ps`, and wipes the arguments that it has inherited.
///
/// # Safety
/// The arguments are not used again.
pub unsafe fn rename(name: &CStr) {
    unsafe extern "C" {
        /// The C library's pointer to the first argument. The others follow it in memory.
        static program_invocation_name: *mut c_char;
    }
    let _ = prctl::set_name(name);
    let bytes = env::args_os().map(|word| word.len() + 1).sum();
    // SAFETY: the arguments take up that many writable bytes.
    unsafe { ptr::write_bytes(program_invocation_name, 0, bytes) };
}

/// Whether a child is in the caller's process group.
pub fn is_in_our_group(child: i32) -> bool {
    unistd::getpgid(Some(Pid::from_raw(child))) == Ok(unistd::getpgrp())
}

/// Whether a child has ended. It is not reaped.
pub fn has_ended(child: i32) -> io::Result<bool> {
    let flags = WaitPidFlag::WEXITED | WaitPidFlag::WNOHANG | WaitPidFlag::WNOWAIT;
    match waitid(Id::Pid(Pid::from_raw(child)), flags) {
        // `nix` has no name for the real-time signal that has ended it.
        Err(Errno::EINVAL) => Ok(true),
        Err(Errno::EINTR) => has_ended(child),
        status => Ok(status? != WaitStatus::StillAlive),
    }
}

/// Has the descendants whose parents end become children of the calling process.
pub fn adopt_orphans() {
    let _ = prctl::set_child_subreaper(true);
}

/// The id of some child that has ended, or 0 if all still run. It is not reaped.
fn peek() -> Result<i32, Errno> {
    let flags = libc::WEXITED | libc::WNOHANG | libc::WNOWAIT;
    // SAFETY: the structure holds only numbers, and the call leaves an id or 0 in it. Unlike `nix`, this can
    // tell of a child that a real-time signal has ended.
    unsafe {
        let mut info: libc::siginfo_t = mem::zeroed();
        Errno::result(libc::waitid(libc::P_ALL, 0, &mut info, flags)).map(|_| info.si_pid())
    }
}

/// Whether the calling process has any child.
pub fn exists() -> bool {
    peek().is_ok()
}

/// Some child that has ended. It is not reaped.
pub fn any_ended() -> Option<i32> {
    peek().ok().filter(|&child| child != 0)
}

/// Waits for a child's end. Gives its status, and what it has used together with the children that it
/// waited for.
pub fn reap(child: i32) -> io::Result<(ExitStatus, rusage)> {
    let mut status = 0;
    loop {
        // SAFETY: the structure holds only numbers, and both pointers are valid for writing.
        let (outcome, usage) = unsafe {
            let mut usage = mem::zeroed();
            (libc::wait4(child, &mut status, 0, &mut usage), usage)
        };
        match Errno::result(outcome) {
            Err(Errno::EINTR) => {}
            outcome => return Ok(outcome.map(|_| (ExitStatus::from_raw(status), usage))?),
        }
    }
}

/// One of the times in a [`rusage`].
pub fn nanoseconds(time: libc::timeval) -> i64 {
    time.tv_sec * 1_000_000_000 + time.tv_usec * 1000
}
