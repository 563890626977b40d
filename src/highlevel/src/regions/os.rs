//! What regions need of the C library and the kernel beyond Rust's own library.

use std::ffi::{CStr, CString, c_char};
use std::fs::File;
use std::io::{self, Write};
use std::mem::MaybeUninit;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rpapi_os::process::page_size;

/// Runs at exit after the program's exit handlers and destructors, which may still end regions. The
/// number puts it after them in a static program too. Starting a program costs nothing more for it.
#[used]
#[unsafe(link_section = ".fini_array.00100")]
static AT_EXIT: extern "C" fn() = {
    extern "C" fn at_exit() {
        // A panic must not unwind into the C library.
        let _ = std::panic::catch_unwind(super::finish);
    }
    at_exit
};

/// Has the kernel supply the pages of `memory` now. Touching them would add to the page faults of
/// the regions that are open. Kernels before 5.14 refuse, which costs only that.
pub(super) fn prefault<T>(memory: &mut [MaybeUninit<T>]) {
    if size_of_val(memory) >= page_size() {
        populate(memory);
    }
}

/// Like [`prefault`], for writable memory of any size.
pub(super) fn populate<T>(memory: &[T]) {
    let (start, length) = (memory.as_ptr().cast_mut(), size_of_val(memory));
    let offset = start.addr() % page_size();
    let first_page = start.wrapping_byte_sub(offset).cast();
    // SAFETY: the advice changes no contents, and the pages are mapped.
    unsafe { libc::madvise(first_page, offset + length, libc::MADV_POPULATE_WRITE) };
}

/// The last part of the path by which the program was started.
pub(super) fn program_name() -> &'static [u8] {
    // SAFETY: the C library points this at a C string before any other code runs.
    unsafe { CStr::from_ptr(program_invocation_short_name) }.to_bytes()
}

/// The C library's standard output, so that text comes after what the program has printed.
pub(super) struct Stdout;

unsafe extern "C" {
    static mut stdout: *mut libc::FILE;
    static mut program_invocation_short_name: *const c_char;
}

impl Write for Stdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        // SAFETY: the bytes outlive the call, and the standard streams are never freed.
        let whole = unsafe {
            libc::fwrite(bytes.as_ptr().cast(), 1, bytes.len(), stdout) == bytes.len()
                && libc::fflush(stdout) == 0
        };
        check(whole).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn check(succeeded: bool) -> io::Result<()> {
    succeeded.then_some(()).ok_or_else(io::Error::last_os_error)
}

fn c_path(path: &Path) -> io::Result<CString> {
    Ok(CString::new(path.as_os_str().as_bytes())?)
}

/// Renames, unless `to` exists. Network file systems cannot, and give `InvalidInput`.
pub(super) fn rename_if_free(from: &Path, to: &Path) -> io::Result<()> {
    let (from, to, here) = (c_path(from)?, c_path(to)?, libc::AT_FDCWD);
    let (from, to, flags) = (from.as_ptr(), to.as_ptr(), libc::RENAME_NOREPLACE);
    // SAFETY: the paths are C strings that outlive the call.
    check(unsafe { libc::syscall(libc::SYS_renameat2, here, from, here, to, flags) } == 0)
}

/// Gives a name to a file that was opened without one, unless `to` exists.
pub(super) fn link(file: &File, to: &Path) -> io::Result<()> {
    let from = CString::new(format!("/proc/thread-self/fd/{}", file.as_raw_fd()))?;
    let (to, here, flags) = (c_path(to)?, libc::AT_FDCWD, libc::AT_SYMLINK_FOLLOW);
    // SAFETY: the paths are C strings that outlive the call.
    check(unsafe { libc::linkat(here, from.as_ptr(), here, to.as_ptr(), flags) } == 0)
}

/// `seconds` since 1970 as local time, in the form `20240131-235959`.
pub(super) fn timestamp(seconds: i64) -> String {
    // SAFETY: all zeroes is a valid `tm`, and both arguments outlive the call.
    let time = unsafe {
        let mut time: libc::tm = std::mem::zeroed();
        libc::localtime_r(&seconds, &mut time);
        time
    };
    let (year, month, day) = (time.tm_year + 1900, time.tm_mon + 1, time.tm_mday);
    let (hour, minute, second) = (time.tm_hour, time.tm_min, time.tm_sec);
    format!("{year}{month:02}{day:02}-{hour:02}{minute:02}{second:02}")
}
