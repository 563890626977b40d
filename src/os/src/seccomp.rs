//! Tells what a seccomp filter would do with a system call, without making the call.

use nix::libc::{self, sock_filter};
pub use nix::libc::{PR_SET_SECCOMP, SYS_seccomp, sock_fprog as Filter};

use crate::file;

#[cfg(target_arch = "x86_64")]
const ARCHITECTURE: u32 = 0xc000_003e;
#[cfg(target_arch = "aarch64")]
const ARCHITECTURE: u32 = 0xc000_00b7;

/// What it takes to sample a thread by its CPU timer.
pub const FOR_TIMERS: &[i64] = &[
    libc::SYS_clock_gettime,
    libc::SYS_getpid,
    libc::SYS_gettid,
    libc::SYS_mmap,
    libc::SYS_mprotect,
    libc::SYS_mremap,
    libc::SYS_munmap,
    libc::SYS_prctl,
    libc::SYS_rt_sigaction,
    libc::SYS_rt_sigprocmask,
    libc::SYS_rt_sigreturn,
    libc::SYS_sched_getaffinity,
    libc::SYS_sigaltstack,
    libc::SYS_timer_create,
    libc::SYS_timer_delete,
    libc::SYS_timer_settime,
];
/// What it takes to count an event for it.
pub const FOR_EVENTS: &[i64] = &[
    libc::SYS_close,
    libc::SYS_fcntl,
    libc::SYS_ioctl,
    libc::SYS_openat,
    libc::SYS_perf_event_open,
    libc::SYS_prlimit64,
    libc::SYS_read,
];
/// What it takes to read an interpreter's frames.
pub const FOR_READING: &[i64] = &[libc::SYS_process_vm_readv];

/// How many filters the calling process has. 0 before Linux 5.9, which does not say.
pub fn filter_count() -> u32 {
    let status = file::text("/proc/self/status")
        .ok()
        .flatten()
        .unwrap_or_default();
    let count = status
        .lines()
        .find_map(|line| line.strip_prefix("Seccomp_filters:"));
    count
        .and_then(|count| count.trim().parse().ok())
        .unwrap_or(0)
}

/// Whether one of these calls, with arguments of 0, might do more than succeed or fail.
///
/// # Safety
/// The filter points to as many instructions as it says.
pub unsafe fn punishes(filter: &Filter, calls: &[i64]) -> bool {
    // SAFETY: the caller's promise.
    let program = unsafe { std::slice::from_raw_parts(filter.filter, filter.len.into()) };
    let harmless = [
        libc::SECCOMP_RET_ALLOW,
        libc::SECCOMP_RET_LOG,
        libc::SECCOMP_RET_ERRNO,
    ];
    let is_harmless = |action| harmless.contains(&(action & libc::SECCOMP_RET_ACTION_FULL));
    !(calls.iter()).all(|&call| action(program, call as u32).is_some_and(is_harmless))
}

/// Runs the instructions that filters are made of in practice. `None` at any other.
fn action(program: &[sock_filter], call: u32) -> Option<u32> {
    let (mut next, mut value) = (0, 0);
    loop {
        let &sock_filter { code, jt, jf, k } = program.get(next)?;
        let branch = |holds| usize::from(if holds { jt } else { jf });
        next += 1;
        match code {
            0x20 => value = *[call, ARCHITECTURE].get(k as usize / 4).unwrap_or(&0),
            0x54 => value &= k,
            0x05 => next += k as usize,
            0x15 => next += branch(value == k),
            0x25 => next += branch(value > k),
            0x35 => next += branch(value >= k),
            0x45 => next += branch(value & k != 0),
            0x06 => return Some(k),
            _ => return None,
        }
    }
}

#[test]
fn a_filter_decides_by_the_number_of_the_call() {
    let step = |code, jt, jf, k| sock_filter { code, jt, jf, k };
    let program = [
        step(0x20, 0, 0, 0),
        step(0x15, 0, 1, 7),
        step(6, 0, 0, 1),
        step(6, 0, 0, 2),
    ];
    assert_eq!(
        [7, 8].map(|call| action(&program, call)),
        [Some(1), Some(2)]
    );
    assert_eq!(action(&program[..2], 7), None);
}
