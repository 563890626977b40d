//! The process, and what it is allowed.

use std::ffi::{CStr, OsString};
use std::hash::{DefaultHasher, Hasher};
use std::sync::atomic::AtomicU8;

use nix::libc;
pub use nix::sys::prctl::set_dumpable;
pub use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::uio::{RemoteIoVec, process_vm_readv};
pub use nix::sys::utsname::uname;
use nix::unistd::{SysconfVar, sysconf};

/// A variable that names code or a file to load, if it is set and not empty. A program with rights
/// that its user lacks, such as a set-uid one, has none.
pub fn trusted_variable(name: &str) -> Option<OsString> {
    // SAFETY: the call has no preconditions.
    let has_raised_privileges = || unsafe { libc::getauxval(libc::AT_SECURE) != 0 };
    std::env::var_os(name).filter(|value| !value.is_empty() && !has_raised_privileges())
}

/// Whether a variable is set to something that `accepts` takes. Unlike `std::env`, this neither
/// allocates nor takes a lock, which a fork could leave held.
pub fn variable_is(name: &CStr, accepts: impl FnOnce(&CStr) -> bool) -> bool {
    // SAFETY: the name is a C string, and so is a value that is not null.
    let value = unsafe {
        let value = libc::getenv(name.as_ptr());
        (!value.is_null()).then(|| CStr::from_ptr(value))
    };
    value.is_some_and(accepts)
}

/// Has `handler` called by `exit`, before the handlers and destructors that exist now.
pub fn at_exit(handler: extern "C" fn()) {
    // SAFETY: the C library runs the handler, and forgets it, if its library is unloaded earlier.
    unsafe { libc::atexit(handler) };
}

/// The size past which writing a file would end the process with `SIGXFSZ`.
pub fn file_size_limit() -> u64 {
    getrlimit(Resource::RLIMIT_FSIZE).map_or(u64::MAX, |(soft, _)| soft)
}

/// Whether the C library has been given the variables. It has not while the first libraries are initialised.
pub fn has_environment() -> bool {
    unsafe extern "C" {
        static environ: *const u8;
    }
    // SAFETY: only the pointer is read.
    !unsafe { environ }.is_null()
}

/// The machine's name.
pub fn host_name() -> String {
    uname().map_or_else(
        |_| String::new(),
        |it| it.nodename().to_string_lossy().into(),
    )
}

/// A number that is new with each `exec`, and that forked children inherit.
pub fn image_id() -> u64 {
    // SAFETY: the kernel points this entry at 16 random bytes, which last as long as the process.
    let secret = unsafe { (libc::getauxval(libc::AT_RANDOM) as *const [u8; 16]).as_ref() };
    // The C library's stack guard is made of them, so only a one-way digest may leave the process.
    let mut digest = DefaultHasher::new();
    digest.write(secret.unwrap_or(&[0; 16]));
    digest.finish()
}

/// Whether the process has ever waited for the end of a child.
pub fn has_had_children() -> bool {
    getrusage(UsageWho::RUSAGE_CHILDREN).is_ok_and(|usage| usage.max_rss() > 0)
}

/// The C library's flag that is not 0 until the process makes its first thread. glibc has it from 2.32 on.
/// It needs the loader's lock.
pub fn single_threaded_flag() -> Option<&'static AtomicU8> {
    let flag = crate::loader::global_symbol(c"__libc_single_threaded");
    // SAFETY: the symbol is a byte that lasts as long as the process, and that any thread may read. If it is
    // missing, the error must not be left for the program's own `dlerror`.
    unsafe {
        flag.is_none().then(|| libc::dlerror());
        flag.map(|flag| flag.cast().as_ref())
    }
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

/// The number of CPUs, with those that are offline.
pub fn configured_cpus() -> Option<usize> {
    sysconf(SysconfVar::_NPROCESSORS_CONF)
        .ok()??
        .try_into()
        .ok()
}

/// Whether the kernel lets the process read the CPU's identification registers.
#[cfg(target_arch = "aarch64")]
pub fn may_read_cpu_id() -> bool {
    // SAFETY: the call has no preconditions.
    (unsafe { libc::getauxval(libc::AT_HWCAP) }) & libc::HWCAP_CPUID != 0
}

/// The unit of the times in `/proc/stat`, in a second.
pub fn ticks_per_second() -> u64 {
    sysconf(SysconfVar::CLK_TCK).ok().flatten().unwrap_or(100) as u64
}

/// The last part of the path by which the program was started.
pub fn name() -> &'static [u8] {
    unsafe extern "C" {
        static mut program_invocation_short_name: *const std::ffi::c_char;
    }
    // SAFETY: the C library points this at a C string before any other code runs.
    unsafe { CStr::from_ptr(program_invocation_short_name) }.to_bytes()
}

/// Copies the memory of a process, which may be the caller's, and gives how much could be read. Safe in a signal handler.
pub fn read_memory(process: u32, address: u64, buffer: &mut [u8]) -> Result<usize, crate::Errno> {
    let source = RemoteIoVec {
        base: address as usize,
        len: buffer.len(),
    };
    let process = nix::unistd::Pid::from_raw(process.cast_signed());
    process_vm_readv(process, &mut [std::io::IoSliceMut::new(buffer)], &[source])
}
