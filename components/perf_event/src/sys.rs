//! The system calls. Nothing else in this crate reaches the kernel's perf_event interface.

use std::ffi::c_long;
use std::io;
use std::os::fd::{FromRawFd, OwnedFd, RawFd};
use std::ptr::NonNull;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

pub(crate) use perf_event_open_sys::bindings as abi;
use perf_event_open_sys::perf_event_open;
use rpapi_engine::overflow::Notifier;
use rpapi_engine::{Result, Tap};
use rpapi_os::descriptors::{Kept, SYS_ioctl, SYS_read};
use rpapi_os::process::page_size;
use rpapi_os::{Errno, HasErrno, pages};

/// Whose work an event counts: the `pid` and `cpu` of `perf_event_open`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Target {
    /// A thread's id, 0 for the caller, or -1 for every thread.
    pub(crate) thread: i32,
    /// A CPU, or -1 for any.
    pub(crate) cpu: i32,
}

impl Target {
    pub(crate) const CALLER: Self = Self { thread: 0, cpu: -1 };
}

/// An open event. Dropping it only closes it, which in a forked child leaves the parent's alone.
#[derive(Debug)]
pub(crate) struct Descriptor(Kept);

/// The error with which the kernel refuses to open an event, if it does.
pub(crate) fn refusal_of(
    attributes: &abi::perf_event_attr,
    target: Target,
) -> Result<Option<Errno>> {
    let opened = Descriptor::open(attributes, target, None);
    let errno = opened.as_ref().err().and_then(HasErrno::errno);
    rpapi_os::file::if_present(opened).map(|_| errno)
}

impl Descriptor {
    pub(crate) fn open(
        attributes: &abi::perf_event_attr,
        target: Target,
        leader: Option<&Self>,
    ) -> io::Result<Self> {
        // The kernel writes to the attributes when it refuses their size.
        let mut attributes = *attributes;
        attributes.size = size_of::<abi::perf_event_attr>() as u32;
        let leader = leader.map_or(Ok(-1), |leader| leader.0.checked())?;
        let flags = abi::PERF_FLAG_FD_CLOEXEC.into();
        loop {
            // SAFETY: the attributes are valid for their stated size.
            let opened = unsafe {
                perf_event_open(&mut attributes, target.thread, target.cpu, leader, flags)
            };
            match Errno::result(opened) {
                // SAFETY: the descriptor is new, so nothing else owns it.
                Ok(new) => return Kept::new(unsafe { OwnedFd::from_raw_fd(new) }).map(Self),
                Err(Errno::EINTR) => {}
                Err(cause) => return Err(cause.into()),
            }
        }
    }

    pub(crate) fn number(&self) -> RawFd {
        self.0.unchecked()
    }

    /// Has the kernel signal a thread at each overflow.
    pub(crate) fn connect(&mut self, notifier: Notifier) -> io::Result<()> {
        self.0.choose_signal(|file| notifier.connect(file))
    }

    /// Fails if the program has closed the descriptor. Only an event takes the requests to enable and
    /// to disable, so those need no such check.
    #[inline(always)]
    pub(crate) fn check(&self) -> io::Result<()> {
        self.0.checked().map(drop)
    }

    pub(crate) fn is_out_of_reach(&self) -> bool {
        self.0.is_out_of_reach()
    }

    /// A tap for an event whose read gives only its count, unless each read needs a check.
    pub(crate) fn tap(&self) -> Option<Tap> {
        fn read(file: RawFd) -> Option<i64> {
            let mut count = 0_i64;
            // SAFETY: the buffer is valid for writing that many bytes.
            let bytes = unsafe { call(file, SYS_read, &raw mut count as usize, size_of::<i64>()) };
            (bytes.ok()? == size_of::<i64>()).then_some(count)
        }
        (self.is_out_of_reach()).then(|| Tap::call(read, self.number()))
    }

    /// Maps the event's page and, after it, a ring of `ring_pages` for its samples. A forked child
    /// does not inherit the mapping.
    pub(crate) fn map(&self, ring_pages: usize) -> io::Result<Mapping> {
        let (bytes, file) = ((1 + ring_pages) * page_size(), self.0.checked()?);
        let page = pages::map_shared(file, bytes, false)?.cast();
        Ok(Mapping { page, bytes })
    }

    /// Maps a ring of so many bytes, from which no record is dropped before it has been taken.
    pub(crate) fn ring(&self, bytes: usize) -> io::Result<Ring> {
        let bytes = page_size() + bytes.max(page_size());
        let page = pages::map_shared(self.0.checked()?, bytes, true)?.cast();
        Ok(Ring(Mapping { page, bytes }))
    }

    /// Has its records go to the ring of another event on its CPU.
    pub(crate) fn share_ring_of(&self, owner: &Self) -> io::Result<()> {
        // SAFETY: the request takes no pointer.
        unsafe {
            call(
                self.number(),
                SYS_ioctl,
                abi::SET_OUTPUT as usize,
                owner.number() as usize,
            )
        }
        .map(drop)
    }

    #[inline(always)]
    pub(crate) fn enable(&self) -> io::Result<()> {
        // SAFETY: the request takes no pointer.
        unsafe { call(self.number(), SYS_ioctl, abi::ENABLE as usize, 0) }.map(drop)
    }

    #[inline(always)]
    pub(crate) fn disable(&self) -> io::Result<()> {
        // SAFETY: the request takes no pointer.
        unsafe { call(self.number(), SYS_ioctl, abi::DISABLE as usize, 0) }.map(drop)
    }

    /// Reads into `words` and returns the number of bytes. Unless the descriptor has just been
    /// [checked](Self::check), enabled or disabled, those may be bytes of the program's file.
    #[inline(always)]
    pub(crate) fn read(&self, words: &mut [i64]) -> io::Result<usize> {
        // SAFETY: the buffer is valid for writing that many bytes.
        unsafe {
            call(
                self.number(),
                SYS_read,
                words.as_mut_ptr() as usize,
                size_of_val(words),
            )
        }
    }
}

/// Makes a system call on a descriptor, in line. The C library's wrappers would be counted,
/// and its `read` is a cancellation point.
///
/// # Safety
/// The arguments must be valid for the call.
#[inline(always)]
unsafe fn call(file: RawFd, number: c_long, second: usize, third: usize) -> io::Result<usize> {
    let first = file as u32 as usize;
    let result: isize;
    #[cfg(target_arch = "x86_64")]
    // SAFETY: the caller's promise, and the kernel's calling convention.
    unsafe {
        std::arch::asm!(
            "syscall",
            inlateout("rax") number as isize => result,
            in("rdi") first, in("rsi") second, in("rdx") third,
            lateout("rcx") _, lateout("r11") _,
            options(nostack, preserves_flags),
        );
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: the caller's promise, and the kernel's calling convention.
    unsafe {
        std::arch::asm!(
            "svc 0",
            in("x8") number,
            inlateout("x0") first => result, in("x1") second, in("x2") third,
            options(nostack, preserves_flags),
        );
    }
    usize::try_from(result).map_err(|_| io::Error::from_raw_os_error(-result as i32))
}

/// An event's memory. It keeps the event alive after its descriptor is closed.
pub(crate) struct Mapping {
    page: NonNull<abi::perf_event_mmap_page>,
    bytes: usize,
}

// SAFETY: the mapping belongs to the process, and not to a thread.
unsafe impl Send for Mapping {}

impl Mapping {
    /// The first page, which the kernel may change at any moment.
    #[inline(always)]
    pub(crate) fn page(&self) -> NonNull<abi::perf_event_mmap_page> {
        self.page
    }

    /// The page's sequence lock. It changes whenever the event's thread gets a CPU.
    #[inline(always)]
    pub(crate) fn sequence(&self) -> u32 {
        // SAFETY: the page is mapped for as long as this value lives.
        unsafe { (&raw const (*self.page.as_ptr()).lock).read_volatile() }
    }

    /// A [steady](Tap::steady) tap that holds while the sequence lock is `sequence`.
    pub(crate) fn tap(&self, sequence: u32, until: i64, offset: i64, is_clock: bool) -> Tap {
        let lock = std::mem::offset_of!(abi::perf_event_mmap_page, lock);
        // SAFETY: the lock is in the page, which only a call on the control, or its drop, unmaps.
        unsafe {
            let guard = self.page.byte_add(lock).cast();
            Tap::steady((guard, sequence), until, offset, is_clock)
        }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: this is the mapping that `map` made, and nothing refers to it any more.
        unsafe { pages::unmap(self.page.cast(), self.bytes) };
    }
}

/// See [`Descriptor::ring`].
pub(crate) struct Ring(Mapping);

impl Ring {
    /// The words of the records that have come since the last call, and the share of the ring that they took.
    pub(crate) fn take(&mut self) -> (Vec<u64>, f64) {
        let (page, capacity) = (self.0.page.as_ptr(), (self.0.bytes - page_size()) / 8);
        // SAFETY: the page and the ring after it are mapped. The kernel does not change what lies between the tail,
        // which only we move, and the head.
        unsafe {
            let (head, tail) = (
                AtomicU64::from_ptr(&raw mut (*page).data_head),
                AtomicU64::from_ptr(&raw mut (*page).data_tail),
            );
            let (end, data) = (head.load(Acquire), page.byte_add(page_size()).cast::<u64>());
            let places = tail.load(Relaxed) as usize / 8..end as usize / 8;
            let words: Vec<_> = places
                .map(|place| data.add(place & (capacity - 1)).read())
                .collect();
            tail.store(end, Release);
            let share = words.len() as f64 / capacity as f64;
            (words, share)
        }
    }
}
