//! Descriptors that stay open inside a program that does not know of them.
//!
//! The program may close them, as a daemon does, and then get their numbers for its own files. So
//! each one carries a mark, which is checked before it is read or closed.

mod placement;

use std::ffi::c_int;
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, IntoRawFd, OwnedFd, RawFd};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

use nix::libc;
/// For the calls that a measurement makes in line.
pub use nix::libc::{SYS_ioctl, SYS_read};
pub use placement::{are_scarce, keep_aside, placing_all};

// From <fcntl.h>; the libc crate lacks them.
pub(crate) const F_SETSIG: c_int = 10;
const F_GETSIG: c_int = 11;
/// The mark is the signal that the file would send if it were asynchronous. No program chooses this
/// one, which the C library keeps for itself.
const MARK: c_int = 32;

/// How many [`Kept`] there are.
static COUNT: AtomicUsize = AtomicUsize::new(0);
/// A bit for the number of each, up to the kernel's usual limit. One that the program has closed
/// keeps its number to itself, because it would take another of ours for its own.
static NUMBERS: [AtomicU64; 1 << 14] = [const { AtomicU64::new(0) }; 1 << 14];

/// Waits until one of some descriptors can be read, for about so long at most. Returns false if only an error or a
/// hang-up has ended the wait.
pub fn wait_for_input(numbers: impl Iterator<Item = RawFd>, patience: std::time::Duration) -> bool {
    let (events, revents) = (libc::POLLIN, 0);
    let mut list = Vec::from_iter(numbers.map(|fd| libc::pollfd {
        fd,
        events,
        revents,
    }));
    let milliseconds = patience
        .as_micros()
        .div_ceil(1000)
        .try_into()
        .unwrap_or(c_int::MAX);
    // SAFETY: the list goes with its length.
    let ready = unsafe { libc::poll(list.as_mut_ptr(), list.len() as _, milliseconds) };
    ready == 0 || list.iter().any(|it| it.revents & events != 0)
}

/// Returns false if the number was taken.
fn take_number(number: RawFd) -> bool {
    let (word, bit) = (NUMBERS.get(number as usize / 64), 1 << (number % 64));
    word.is_none_or(|word| word.fetch_or(bit, Relaxed) & bit == 0)
}

fn free_number(number: RawFd) {
    if let Some(word) = NUMBERS.get(number as usize / 64) {
        word.fetch_and(!(1 << (number % 64)), Relaxed);
    }
}

/// An open file of ours. Dropping it closes it, unless the program has done so.
#[derive(Debug)]
pub struct Kept {
    number: RawFd,
    mark: c_int,
}

impl Kept {
    /// Takes over a new descriptor, and may give it another number. It can take a lock, so call it
    /// inside the fork gate.
    pub fn new(descriptor: OwnedFd) -> io::Result<Self> {
        let mut descriptor = placement::place(descriptor, COUNT.load(Relaxed));
        while !take_number(descriptor.as_raw_fd()) {
            let above = descriptor.as_raw_fd() + 1;
            descriptor = placement::copy_past_limit(&descriptor, above)?;
        }
        COUNT.fetch_add(1, Relaxed);
        let number = descriptor.into_raw_fd();
        // SAFETY: the request takes a number.
        let is_marked = unsafe { libc::fcntl(number, F_SETSIG, MARK) } == 0;
        let mark = if is_marked { MARK } else { 0 };
        Ok(Self { number, mark })
    }

    /// The number, for a call that does no harm if that has become the program's.
    #[inline(always)]
    pub fn unchecked(&self) -> RawFd {
        self.number
    }

    /// Whether it will do to have [checked](Self::checked) the file in the last few milliseconds.
    pub fn is_out_of_reach(&self) -> bool {
        placement::is_out_of_reach(self.number)
    }

    /// The number, or `EBADF` if the program has closed the file. It costs a system call, and is
    /// safe in a signal handler.
    #[inline]
    pub fn checked(&self) -> io::Result<RawFd> {
        match self.present_mark() {
            Ok(mark) if mark == self.mark => Ok(self.number),
            // The call itself is forbidden, which says nothing of the file.
            Err(error) if error.raw_os_error() != Some(libc::EBADF) => Ok(self.number),
            _ => Err(io::Error::from_raw_os_error(libc::EBADF)),
        }
    }

    /// Reads from where the file stands or, given an `offset`, from there. Unlike the C library's calls
    /// it is no cancellation point. The file must have just been [checked](Self::checked).
    pub fn read(&self, buffer: &mut [u8], offset: Option<usize>) -> nix::Result<usize> {
        let call = offset.map_or(SYS_read, |_| libc::SYS_pread64);
        let (start, room, offset) = (buffer.as_mut_ptr(), buffer.len(), offset.unwrap_or(0));
        // SAFETY: the buffer is valid for writing that many bytes.
        let length = unsafe { libc::syscall(call, self.number, start, room, offset) };
        crate::Errno::result(length).map(|length| length as usize)
    }

    /// Lets `connect` choose the signal of a new file, which is its mark from then on.
    pub fn choose_signal(
        &mut self,
        connect: impl FnOnce(BorrowedFd<'_>) -> io::Result<()>,
    ) -> io::Result<()> {
        // SAFETY: the file is new, and this value keeps it open.
        let outcome = connect(unsafe { BorrowedFd::borrow_raw(self.number) });
        self.mark = self.present_mark()?;
        outcome
    }

    #[inline]
    fn present_mark(&self) -> io::Result<c_int> {
        // SAFETY: the request takes no argument, and changes nothing.
        match unsafe { libc::fcntl(self.number, F_GETSIG) } {
            -1 => Err(io::Error::last_os_error()),
            mark => Ok(mark),
        }
    }
}

impl Drop for Kept {
    fn drop(&mut self) {
        let is_ours = self.checked().is_ok();
        // First, because another thread may be given the number as soon as it is closed.
        free_number(self.number);
        COUNT.fetch_sub(1, Relaxed);
        if is_ours {
            // SAFETY: the file is this value's. The C library's `close` is a cancellation point.
            unsafe { libc::syscall(libc::SYS_close, self.number) };
        }
    }
}
