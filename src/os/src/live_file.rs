//! A file that the process keeps up to date as it runs, so that the contents outlast it.

use std::fs::File;
use std::io;
use std::os::fd::BorrowedFd;

use nix::fcntl::{FcntlArg, fcntl};
use nix::libc;
use nix::sys::mman::{MapFlags, ProtFlags, mmap};
use nix::sys::statfs::{self, FsType, fstatfs};
use nix::sys::uio::pwrite;

use crate::descriptors::Kept;
use crate::process::file_size_limit;
use crate::sync::AtomicI64;
use crate::{Errno, pages};

const LUSTRE: FsType = FsType(0x0bd0_0bd0);
const GPFS: FsType = FsType(0x4750_4653);

/// The file systems on which a store to a mapped block that exists cannot fail. Elsewhere it can end the
/// process with `SIGBUS`: on NFS if another host deletes the file, and on btrfs or ZFS if the disk is full.
const SAFE_TO_MAP: [FsType; 6] = [
    statfs::EXT4_SUPER_MAGIC,
    statfs::XFS_SUPER_MAGIC,
    statfs::TMPFS_MAGIC,
    statfs::OVERLAYFS_SUPER_MAGIC,
    LUSTRE,
    GPFS,
];

/// It is locked for as long as it is open or mapped, by which others tell that its process lives.
#[derive(Debug)]
pub struct LiveFile(Kept);

fn whole_file() -> libc::flock {
    libc::flock {
        l_type: libc::F_WRLCK as _,
        l_whence: libc::SEEK_SET as _,
        l_start: 0,
        l_len: 0,
        l_pid: 0,
    }
}

/// Whether the process that made a [`LiveFile`] has certainly gone. Some file systems cannot tell.
pub fn is_abandoned(file: &File) -> bool {
    let mut lock = whole_file();
    fcntl(file, FcntlArg::F_OFD_GETLK(&mut lock)).is_ok() && lock.l_type == libc::F_UNLCK as _
}

/// Takes the lock of an abandoned file that is open for writing, so that only one process deals with it.
pub fn adopt(file: &File) -> bool {
    fcntl(file, FcntlArg::F_OFD_SETLK(&whole_file())).is_ok()
}

impl LiveFile {
    /// Takes a new file that is open for reading and writing. Call it inside the fork gate.
    pub fn new(file: File) -> io::Result<Self> {
        // Where this fails, so does `is_abandoned`.
        adopt(&file);
        Kept::new(file.into()).map(Self)
    }

    fn descriptor(&self) -> io::Result<BorrowedFd<'_>> {
        // SAFETY: the number has just been found to be that of our open file.
        Ok(unsafe { BorrowedFd::borrow_raw(self.0.checked()?) })
    }

    /// Writes bytes at an offset. It fails at the limit of a file's size, where the kernel would end the
    /// process. Call it inside the fork gate, which defers cancellation.
    pub fn write_at(&self, mut bytes: &[u8], mut offset: usize) -> io::Result<()> {
        if (offset + bytes.len()) as u64 > file_size_limit() {
            return Err(Errno::EFBIG.into());
        }
        while !bytes.is_empty() {
            match pwrite(self.descriptor()?, bytes, offset as libc::off_t) {
                Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
                Ok(written) => (bytes, offset) = (&bytes[written..], offset + written),
                Err(Errno::EINTR) => {}
                Err(errno) => return Err(errno.into()),
            }
        }
        Ok(())
    }

    /// Whether [`map`](Self::map) may be used.
    pub fn is_safe_to_map(&self) -> bool {
        let status = self.descriptor().ok().and_then(|file| fstatfs(file).ok());
        status.is_some_and(|status| SAFE_TO_MAP.contains(&status.filesystem_type()))
    }

    /// Maps pages that have been written, for good. Their first use causes no fault.
    pub fn map(&self, offset: usize, bytes: usize) -> io::Result<&'static [AtomicI64]> {
        let length = bytes.try_into().map_err(|_| Errno::EINVAL)?;
        let (access, flags) = (
            ProtFlags::PROT_READ | ProtFlags::PROT_WRITE,
            MapFlags::MAP_SHARED,
        );
        let (file, offset) = (self.descriptor()?, offset as libc::off_t);
        // SAFETY: the kernel chooses the address, so nothing is replaced. The pages are never unmapped,
        // are only used as atomics, and any bits are valid integers.
        let words = unsafe {
            let start = mmap(None, length, access, flags, file, offset)?;
            std::slice::from_raw_parts(start.cast().as_ptr(), bytes / size_of::<AtomicI64>())
        };
        pages::populate(words);
        Ok(words)
    }
}
