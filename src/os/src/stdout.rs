//! Output that a program has asked for.

use std::io::{self, Write};

use nix::libc;

/// The C library's standard output, so that text comes after what the program has printed.
#[derive(Debug)]
pub struct Stdout;

unsafe extern "C" {
    static mut stdout: *mut libc::FILE;
}

impl Write for Stdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        // SAFETY: the bytes outlive the call, and the standard streams are never freed.
        let whole = unsafe {
            libc::fwrite(bytes.as_ptr().cast(), 1, bytes.len(), stdout) == bytes.len()
                && libc::fflush(stdout) == 0
        };
        (whole.then_some(bytes.len())).ok_or_else(io::Error::last_os_error)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// The number of columns, if standard output is a terminal. It is 0 if the terminal does not say.
pub fn terminal_width() -> Option<u16> {
    // SAFETY: the structure holds only numbers, and the request fills it.
    unsafe {
        let mut size: libc::winsize = std::mem::zeroed();
        (libc::ioctl(libc::STDOUT_FILENO, libc::TIOCGWINSZ, &mut size) == 0).then_some(size.ws_col)
    }
}
