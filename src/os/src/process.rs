//! The process, and what it is allowed.

use std::ffi::OsString;

use nix::libc;
pub use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::unistd::{SysconfVar, sysconf};

/// A variable that names code or a file to load, if it is set and not empty. A program with rights
/// that its user lacks, such as a set-uid one, has none.
pub fn trusted_variable(name: &str) -> Option<OsString> {
    // SAFETY: the call has no preconditions.
    let has_raised_privileges = || unsafe { libc::getauxval(libc::AT_SECURE) != 0 };
    std::env::var_os(name).filter(|value| !value.is_empty() && !has_raised_privileges())
}

/// Has `handler` called at exit, before those that were registered earlier.
pub fn at_exit(handler: extern "C" fn()) {
    // SAFETY: the C library runs a library's handlers before it unloads it.
    unsafe { libc::atexit(handler) };
}

/// The size past which writing a file would end the process with `SIGXFSZ`.
pub fn file_size_limit() -> u64 {
    getrlimit(Resource::RLIMIT_FSIZE).map_or(u64::MAX, |(soft, _)| soft)
}

/// The size of a page in bytes.
pub fn page_size() -> usize {
    sysconf(SysconfVar::PAGE_SIZE)
        .ok()
        .flatten()
        .unwrap_or(4096) as usize
}

/// The number of CPUs that are online.
pub fn online_cpus() -> u32 {
    let count = sysconf(SysconfVar::_NPROCESSORS_ONLN).ok().flatten();
    count.unwrap_or(1).max(1) as u32
}
