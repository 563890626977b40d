//! Chooses numbers for our descriptors that the program will not miss.
//!
//! The first few stay where the kernel puts them, like any library's. The rest go above the
//! program's soft limit, so that hundreds of threads can count and the program still has all the
//! descriptors that it planned for, with numbers that `select` takes.

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::fs::OpenOptionsExt;
use std::sync::Mutex;
use std::sync::atomic::AtomicI32;
use std::sync::atomic::Ordering::Relaxed;

use nix::fcntl::{FcntlArg, fcntl};
use nix::libc::{self, rlimit};

use crate::{Errno, lock};

/// A high number makes the kernel enlarge its table, which takes milliseconds in a process with
/// threads. A program that counts a few events is spared that.
const FEW: usize = 32;
/// The first number that `select` cannot take.
const PAST_SELECT: RawFd = libc::FD_SETSIZE as RawFd;
/// A soft limit above this has room for us too, and each `fork` would copy a table that reached it.
const AMPLE_LIMIT: u64 = 4096;
/// How far above the soft limit our numbers may go.
const HEADROOM: u64 = 1 << 16;
/// Shells use numbers up to 255.
const HIGHEST_FLOOR: u64 = 256;

/// The lowest number that is for us, or 0 in a program that has asked for our descriptors itself.
static FLOOR: AtomicI32 = AtomicI32::new(0);
/// Held while the soft limit is not the program's own.
static RAISED: Mutex<()> = Mutex::new(());

/// Sets the process's limits on descriptors, if given, and returns the earlier ones.
fn exchange_limits(new: Option<&rlimit>) -> io::Result<rlimit> {
    let mut old = rlimit {
        rlim_cur: 0,
        rlim_max: 0,
    };
    let new = new.map_or(std::ptr::null(), std::ptr::from_ref);
    // SAFETY: each pointer is valid or null.
    match unsafe { libc::prlimit(0, libc::RLIMIT_NOFILE, new, &mut old) } {
        0 => Ok(old),
        _ => Err(io::Error::last_os_error()),
    }
}

/// The program's soft and hard limit.
fn limits() -> (u64, u64) {
    exchange_limits(None).map_or((0, 0), |limits| (limits.rlim_cur, limits.rlim_max))
}

fn copy_above(descriptor: &OwnedFd, floor: RawFd) -> io::Result<OwnedFd> {
    match fcntl(descriptor, FcntlArg::F_DUPFD_CLOEXEC(floor)) {
        // SAFETY: the descriptor is new, so nothing else owns it.
        Ok(copy) => Ok(unsafe { OwnedFd::from_raw_fd(copy) }),
        // The floor itself is past the limit.
        Err(Errno::EINVAL) => Err(Errno::EMFILE.into()),
        Err(errno) => Err(errno.into()),
    }
}

/// Like `copy_above`, but only the hard limit holds. The kernel applies the soft one just as it
/// gives out a number, so that is raised for this one call.
pub(super) fn copy_past_limit(descriptor: &OwnedFd, floor: RawFd) -> io::Result<OwnedFd> {
    copy_above(descriptor, floor).or_else(|refusal| {
        let _raised = lock(&RAISED);
        let limits = exchange_limits(None)?;
        // Not the hard limit itself, which a program is likely to choose: see `meanwhile`.
        let highest = limits.rlim_max.saturating_sub(1);
        let raised = rlimit {
            rlim_cur: limits.rlim_cur.saturating_add(HEADROOM).min(highest),
            ..limits
        };
        if raised.rlim_cur <= limits.rlim_cur {
            return Err(refusal);
        }
        let usual = exchange_limits(Some(&raised)).map_err(|_| refusal)?;
        let copy = copy_above(descriptor, floor);
        let meanwhile = exchange_limits(Some(&usual))?;
        if (meanwhile.rlim_cur, meanwhile.rlim_max) != (raised.rlim_cur, raised.rlim_max) {
            // Another thread of the program has just chosen this.
            exchange_limits(Some(&meanwhile))?;
        }
        copy
    })
}

/// The best number for a descriptor that is to stay open beside `others` of ours.
pub(super) fn place(descriptor: OwnedFd, others: usize) -> OwnedFd {
    if others >= FEW || is_aside() {
        let not_raised = lock(&RAISED);
        let (soft, _) = limits();
        drop(not_raised);
        let floor = match soft {
            ..=AMPLE_LIMIT => PAST_SELECT.max(soft as RawFd),
            _ => PAST_SELECT,
        };
        let copy = copy_past_limit(&descriptor, floor);
        if let Ok(copy) = copy.or_else(|_| copy_above(&descriptor, PAST_SELECT)) {
            return copy;
        }
    }
    match FLOOR.load(Relaxed) {
        floor if descriptor.as_raw_fd() >= floor => descriptor,
        floor => copy_above(&descriptor, floor).unwrap_or(descriptor),
    }
}

fn is_aside() -> bool {
    FLOOR.load(Relaxed) != 0
}

/// Whether the program is unlikely to be given this number soon after it has closed our file. It would need
/// a thousand open files, and usually a higher limit. Only [`keep_aside`] sees to that.
pub(super) fn is_out_of_reach(number: RawFd) -> bool {
    number >= PAST_SELECT && is_aside()
}

/// A descriptor that stands for nothing, under the lowest number that is free.
fn placeholder() -> Option<OwnedFd> {
    let mut options = File::options();
    let root = options.read(true).custom_flags(libc::O_PATH).open("/");
    root.ok().map(OwnedFd::from)
}

/// For a program that has not asked to be measured: leaves it even the lowest numbers from now on.
/// A script's `exec 3>log` takes them to be its own.
pub fn keep_aside() {
    FLOOR.store(HIGHEST_FLOOR.min(limits().0 / 4) as RawFd, Relaxed);
}

/// Runs `work` while the low numbers are taken, for other libraries' code that opens files. That
/// costs some hundred system calls.
pub fn placing_all<T>(work: impl FnOnce() -> T) -> T {
    let floor = FLOOR.load(Relaxed);
    let taken = std::iter::successors(placeholder(), |last| copy_above(last, 0).ok());
    let _taken: Vec<_> = taken.take_while(|it| it.as_raw_fd() < floor).collect();
    work()
}

/// Whether this many more descriptors would find no room above the soft limit, and would reach into
/// the last quarter below it.
pub fn are_scarce(more: usize) -> bool {
    let (soft, hard) = limits();
    let ours = (super::COUNT.load(Relaxed) + more) as u64;
    if hard > soft.max(PAST_SELECT as u64) + ours {
        return false;
    }
    let next = placeholder().and_then(|it| copy_above(&it, FLOOR.load(Relaxed)).ok());
    next.is_none_or(|next| next.as_raw_fd() as u64 + more as u64 > soft / 4 * 3)
}
