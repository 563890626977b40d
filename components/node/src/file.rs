//! A file of the kernel's that is kept open and read again and again. A read neither locks nor
//! allocates, even when it fails.

use std::fs::File;
use std::io;
use std::ops::ControlFlow;
use std::path::Path;
use std::str::FromStr;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

use rpapi_kit::{Error, ErrorKind, Result};
use rpapi_os::descriptors::Kept;
use rpapi_os::{Errno, intern};

/// The bytes that all such files have given this process, which `io` leaves out of its counts.
pub(crate) static BYTES_READ: AtomicU64 = AtomicU64::new(0);
/// The calls that this took.
pub(crate) static READ_CALLS: AtomicU64 = AtomicU64::new(0);

/// Room for any 64-bit number, and to see that a text is longer.
const NUMBER_BYTES: usize = 32;
const RETRIES_WITHOUT_MEMORY: u32 = 10;

pub(crate) struct CounterFile {
    file: Kept,
    /// What a failed read says.
    complaint: &'static str,
}

/// Why a file could not be opened in order to `action` it.
pub(crate) fn refusal(path: &Path, action: &str, cause: &io::Error) -> Error {
    let (kind, advice) = match cause.kind() {
        io::ErrorKind::PermissionDenied | io::ErrorKind::ReadOnlyFilesystem => (
            ErrorKind::Permission,
            "; run as root, or ask the administrator for access to it",
        ),
        io::ErrorKind::NotFound => (
            ErrorKind::NoSuchEvent,
            "; the device that it describes is absent",
        ),
        _ => (ErrorKind::System, ""),
    };
    Error::new(kind, format!("cannot {action} {}{advice}", path.display())).caused_by(cause)
}

/// Call this before a file is read.
pub(crate) fn still_open(file: &Kept) -> Result<()> {
    let message = "the program has closed the event set's file descriptors; stop the set and start \
                   it again";
    file.checked()
        .map(drop)
        .map_err(|cause| Error::system(message, &cause))
}

impl CounterFile {
    pub(crate) fn open(path: &Path) -> Result<Self> {
        let complaint = format!(
            "{} gives no value; its device may be off or gone",
            path.display()
        );
        Self::open_with(path, intern(&complaint))
    }

    pub(crate) fn open_with(path: &Path, complaint: &'static str) -> Result<Self> {
        let file = File::open(path).and_then(|file| Kept::new(file.into()));
        let file = file.map_err(|cause| refusal(path, "read", &cause))?;
        Ok(Self { file, complaint })
    }

    /// The error for a file that does not hold what it should.
    pub(crate) fn no_value(&self) -> Error {
        Error::new(ErrorKind::CountsLost, self.complaint)
    }

    /// The one number that the file holds.
    pub(crate) fn number<T: FromStr>(&self) -> Result<T> {
        let mut buffer = [0; NUMBER_BYTES];
        let length = self.read_at(&mut buffer, 0)?;
        let number = parse(buffer[..length].trim_ascii()).filter(|_| length < NUMBER_BYTES);
        number.ok_or_else(|| self.no_value())
    }

    /// As much of the file as one read puts into `buffer`.
    pub(crate) fn beginning<'a>(&self, buffer: &'a mut [u8]) -> Result<&'a [u8]> {
        let length = self.read_at(buffer, 0)?;
        Ok(&buffer[..length])
    }

    /// Shows `visit` each line until it has seen enough. The file may be of any length; a line that
    /// is longer than `buffer` ends it.
    pub(crate) fn lines(
        &self,
        buffer: &mut [u8],
        mut visit: impl FnMut(&[u8]) -> ControlFlow<()>,
    ) -> Result<()> {
        let (mut offset, mut kept) = (0, 0);
        while kept < buffer.len() {
            let length = self.read_at(&mut buffer[kept..], offset)?;
            if length == 0 {
                break;
            }
            offset += length;
            let (filled, mut start) = (kept + length, 0);
            while let Some(end) = buffer[start..filled].iter().position(|&byte| byte == b'\n') {
                if visit(&buffer[start..start + end]).is_break() {
                    return Ok(());
                }
                start += end + 1;
            }
            buffer.copy_within(start..filled, 0);
            kept = filled - start;
        }
        Ok(())
    }

    fn read_at(&self, buffer: &mut [u8], offset: usize) -> Result<usize> {
        still_open(&self.file)?;
        // The kernel allocates for a read, and a stop that fails loses its counts.
        let mut retries = 0..RETRIES_WITHOUT_MEMORY;
        loop {
            let outcome = self.file.read(buffer, Some(offset));
            READ_CALLS.fetch_add(1, SeqCst);
            let (kind, cause) = match outcome {
                Ok(length) => {
                    BYTES_READ.fetch_add(length as u64, SeqCst);
                    return Ok(length);
                }
                Err(Errno::EINTR) => continue,
                Err(Errno::ENOMEM) if retries.next().is_some() => continue,
                Err(cause @ (Errno::EACCES | Errno::EPERM)) => (ErrorKind::Permission, cause),
                Err(cause @ (Errno::ENODEV | Errno::ENXIO | Errno::ESRCH)) => {
                    (ErrorKind::CountsLost, cause)
                }
                Err(cause) => (ErrorKind::System, cause),
            };
            return Err(Error::new(kind, self.complaint).caused_by(&cause.into()));
        }
    }
}

pub(crate) fn parse<T: FromStr>(digits: &[u8]) -> Option<T> {
    str::from_utf8(digits).ok()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sample::Tree;

    #[test]
    fn only_one_whole_number_is_a_value() {
        let tree = Tree::new();
        let file = CounterFile::open(&tree.put("n", "")).unwrap();
        let read = |text| {
            tree.put("n", text);
            file.number::<i64>().ok()
        };
        assert_eq!(read("-273150"), Some(-273_150));
        let too_long = format!("{:040}", 5);
        for text in ["", "N/A (no PMA)", "1 2", "9223372036854775808", &too_long] {
            assert_eq!(read(text), None, "{text}");
        }
    }

    #[test]
    fn lines_come_whole_through_a_small_buffer() {
        let lines: Vec<_> = (0..500).map(|n| "x".repeat(n % 15)).collect();
        let tree = Tree::new();
        let file = CounterFile::open(&tree.put("table", lines.join("\n"))).unwrap();
        let mut seen = Vec::new();
        let keep = |line: &[u8]| {
            seen.push(String::from_utf8_lossy(line).into_owned());
            ControlFlow::Continue(())
        };
        file.lines(&mut [0; 16], keep).unwrap();
        assert_eq!(seen, lines);
    }

    #[test]
    fn a_refusal_names_the_file_and_the_remedy() {
        let denied = io::Error::from_raw_os_error(libc::EACCES);
        let error = refusal(Path::new("/sys/energy_uj"), "read", &denied);
        assert_eq!(error.kind(), ErrorKind::Permission);
        assert!(error.message().contains("/sys/energy_uj; run as root"));
    }
}
