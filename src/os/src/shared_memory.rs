//! Memory that `papi` shares with every process of a command.

use crate::sync::{AtomicI64, AtomicU64};
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::mem::ManuallyDrop;
use std::num::NonZero;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::ptr::NonNull;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{AcqRel, Acquire};

use nix::fcntl::{FcntlArg, SealFlag, fcntl};
use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::sys::mman::{MRemapFlags, MapFlags, MmapAdvise, ProtFlags, madvise, mmap, mremap, munmap};

use crate::clock;
use crate::process::file_size_limit;

/// A smaller file is of no use.
const MIN_BYTES: usize = 4096;

/// Zeroed memory in no file system, so that no full disk fails it and no kill leaves it behind.
///
/// Others open it through its maker's descriptor in `/proc`. An inherited descriptor would not survive
/// launchers that close all of theirs, and would take a number that the program may expect to be free.
#[derive(Debug)]
pub struct SharedMemory {
    words: NonNull<[AtomicU64]>,
    /// The maker's descriptor, and the way to it.
    maker: Option<(File, String)>,
}

// SAFETY: the mapping is only ever used as atomics.
unsafe impl Send for SharedMemory {}
// SAFETY: as above.
unsafe impl Sync for SharedMemory {}

impl SharedMemory {
    /// Makes `bytes` of it, or as many as `ulimit -f` allows. Only the part in use takes room.
    pub fn create(name: &str, bytes: usize) -> io::Result<Self> {
        let name = format!("{name}-{:x}", clock::real_ns());
        let flags = MFdFlags::MFD_CLOEXEC | MFdFlags::MFD_ALLOW_SEALING;
        let file = File::from(memfd_create(&*name, flags)?);
        file.set_len(file_size_limit().min(bytes as u64))?;
        // A file that shrank would end its readers with SIGBUS.
        let seals = SealFlag::F_SEAL_SHRINK | SealFlag::F_SEAL_GROW | SealFlag::F_SEAL_SEAL;
        fcntl(&file, FcntlArg::F_ADD_SEALS(seals))?;
        let mut memory = Self::map(&file, whole_bytes(&file)?)?;
        // In a PID namespace that shares its parent's /proc, this is not the process's own id.
        let process = fs::read_link("/proc/self")?;
        let address = format!("/proc/{}/fd/{} {name}", process.display(), file.as_raw_fd());
        memory.maker = Some((file, address));
        Ok(memory)
    }

    /// Maps the memory at an [`address`](Self::address). That keeps no descriptor, and a forked child
    /// inherits it.
    pub fn open(address: &OsStr) -> io::Result<Self> {
        let file = open_file(address)?;
        Self::map(&file, whole_bytes(&file)?)
    }

    fn map(file: &File, bytes: usize) -> io::Result<Self> {
        let length = NonZero::new(bytes)
            .ok_or_else(|| io::Error::other("the file size limit (ulimit -f) is too low"))?;
        let access = ProtFlags::PROT_READ | ProtFlags::PROT_WRITE;
        // SAFETY: the kernel chooses the address, so nothing is replaced. The advice only keeps the
        // pages out of a core dump.
        let start = unsafe {
            let start = mmap(None, length, access, MapFlags::MAP_SHARED, file, 0)?;
            let _ = madvise(start, bytes, MmapAdvise::MADV_DONTDUMP);
            start.cast()
        };
        Ok(Self {
            words: NonNull::slice_from_raw_parts(start, bytes / size_of::<AtomicU64>()),
            maker: None,
        })
    }

    /// The contents.
    #[inline]
    pub fn words(&self) -> &[AtomicU64] {
        // SAFETY: the pages are mapped until the drop, and any bits are valid integers.
        unsafe { self.words.as_ref() }
    }

    /// The contents, as signed numbers.
    #[inline]
    pub fn signed_words(&self) -> &[AtomicI64] {
        // SAFETY: as above, and the two types have one layout.
        unsafe { &*(self.words.as_ptr() as *const [AtomicI64]) }
    }

    /// How this user's other processes find the memory while this value lasts. Empty, except in the
    /// process that made it.
    pub fn address(&self) -> &str {
        self.maker.as_ref().map_or("", |(_, address)| address)
    }
}

impl Drop for SharedMemory {
    fn drop(&mut self) {
        // SAFETY: nothing borrows the words any more.
        let _ = unsafe { munmap(self.words.cast(), size_of_val(self.words())) };
    }
}

/// Like [`SharedMemory`], but only as much is mapped as is used: a program may be short of addresses, or lock all
/// that it has mapped. It stays mapped for good.
#[derive(Debug)]
pub struct GrowingMemory {
    words: usize,
    /// Mappings of its start, each twice as long as the one before. The first always exists.
    views: [AtomicPtr<AtomicU64>; 12],
}

impl GrowingMemory {
    const FIRST_WORDS: usize = 1 << 16;

    /// See [`SharedMemory::open`].
    pub fn open(address: &OsStr) -> io::Result<Self> {
        let file = open_file(address)?;
        let words = whole_bytes(&file)? / size_of::<AtomicU64>();
        let first =
            SharedMemory::map(&file, words.min(Self::FIRST_WORDS) * size_of::<AtomicU64>())?;
        let mut views = [const { AtomicPtr::new(std::ptr::null_mut()) }; _];
        views[0] = AtomicPtr::new(ManuallyDrop::new(first).words.as_ptr().cast());
        Ok(Self { words, views })
    }

    /// How many words it has.
    pub fn capacity(&self) -> usize {
        self.words
    }

    /// `None` if they do not exist, or cannot be mapped. Safe in a signal handler.
    #[inline]
    pub fn words(&self, range: Range<usize>) -> Option<&[AtomicU64]> {
        let level = range
            .end
            .div_ceil(Self::FIRST_WORDS)
            .checked_next_power_of_two()?
            .ilog2();
        let (view, length) = (
            self.views.get(level as usize)?,
            self.words.min(Self::FIRST_WORDS << level),
        );
        let start = NonNull::new(view.load(Acquire)).or_else(|| self.widen(view, length))?;
        // SAFETY: a view is never unmapped, has this length, and any bits are valid integers.
        unsafe { NonNull::slice_from_raw_parts(start, length).as_ref() }.get(range)
    }

    #[cold]
    fn widen(&self, view: &AtomicPtr<AtomicU64>, words: usize) -> Option<NonNull<AtomicU64>> {
        let (first, bytes) = (
            NonNull::new(self.views[0].load(Acquire))?,
            words * size_of::<AtomicU64>(),
        );
        // SAFETY: with an old size of 0 this makes a further mapping of the same pages, and changes none. That is
        // unmapped again only if no other thread has seen it.
        unsafe {
            let new = mremap(first.cast(), 0, bytes, MRemapFlags::MREMAP_MAYMOVE, None).ok()?;
            let exchanged =
                view.compare_exchange(std::ptr::null_mut(), new.as_ptr().cast(), AcqRel, Acquire);
            if exchanged.is_err() {
                let _ = munmap(new, bytes);
            }
        }
        NonNull::new(view.load(Acquire))
    }
}

fn open_file(address: &OsStr) -> io::Result<File> {
    let parts = address.to_str().and_then(|text| text.split_once(' '));
    let (path, name) = parts.ok_or(io::ErrorKind::InvalidInput)?;
    // A process may outlive the maker, whose id may then be another's.
    if fs::read_link(path)?.as_os_str() != &*format!("/memfd:{name} (deleted)") {
        return Err(io::Error::other("papi has ended"));
    }
    File::options().read(true).write(true).open(path)
}

fn whole_bytes(file: &File) -> io::Result<usize> {
    Ok(file.metadata()?.len() as usize / MIN_BYTES * MIN_BYTES)
}

#[test]
fn growing_memory_is_the_makers_to_its_end() {
    let maker = SharedMemory::create("test", 5 << 20).unwrap();
    let other = GrowingMemory::open(maker.address().as_ref()).unwrap();
    let last = maker.words().len() - 1;
    for place in [0, (1 << 16) - 1, 1 << 16, last] {
        other.words(place..place + 1).unwrap()[0].store(7, std::sync::atomic::Ordering::Relaxed);
        assert_eq!(maker.words()[place].load(Acquire), 7);
    }
    assert!(other.words(last..last + 2).is_none());
}
