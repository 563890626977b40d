//! The memory that the process uses.

use std::{fs, io};

use crate::kernel_files::kib_field;

/// The memory that the process uses, in KiB.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct MemoryUse {
    /// The address space.
    pub size: u64,
    /// The largest that the address space has been.
    pub peak_size: u64,
    /// What is in RAM.
    pub resident: u64,
    /// The most that has been in RAM.
    pub peak_resident: u64,
    /// What is in RAM and may be shared with other processes.
    pub shared: u64,
    /// The executable's code.
    pub text: u64,
    /// The code of shared libraries.
    pub libraries: u64,
    /// Private data.
    pub heap: u64,
    /// What is locked in RAM.
    pub locked: u64,
    /// The main thread's stack.
    pub stack: u64,
    /// Page tables.
    pub page_tables: u64,
}

/// The memory that the process uses now.
///
/// # Errors
///
/// `/proc` cannot be read.
pub fn memory_use() -> io::Result<MemoryUse> {
    // The process's own file has no memory figures once its main thread has ended.
    let status = fs::read("/proc/thread-self/status").or_else(|_| fs::read("/proc/self/status"))?;
    parse(&String::from_utf8_lossy(&status)).ok_or_else(|| rpapi_os::Errno::ENODATA.into())
}

/// Sandboxes that imitate Linux leave out the less common lines.
fn parse(status: &str) -> Option<MemoryUse> {
    let optional = |key| kib_field(status, key).unwrap_or(0);
    Some(MemoryUse {
        size: kib_field(status, "VmSize")?,
        peak_size: optional("VmPeak"),
        resident: kib_field(status, "VmRSS")?,
        peak_resident: optional("VmHWM"),
        shared: optional("RssFile") + optional("RssShmem"),
        text: optional("VmExe"),
        libraries: optional("VmLib"),
        heap: optional("VmData"),
        locked: optional("VmLck"),
        stack: optional("VmStk"),
        page_tables: optional("VmPTE"),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_figure_comes_from_its_line() {
        let status = "Name:\tVmSize: 1 kB\nVmPeak:\t 6156 kB\nVmSize:\t 6120 kB\nVmLck:\t 8 kB\nVmHWM:\t 4732 kB\n\
                      VmRSS:\t 4728 kB\nRssAnon:\t 1332 kB\nRssFile:\t 3390 kB\nRssShmem:\t 6 kB\n\
                      VmData:\t 1120 kB\nVmStk:\t 132 kB\nVmExe:\t 4 kB\nVmLib:\t 1784 kB\nVmPTE:\t 52 kB\n";
        let expected = MemoryUse {
            size: 6120,
            peak_size: 6156,
            resident: 4728,
            peak_resident: 4732,
            shared: 3396,
            text: 4,
            libraries: 1784,
            heap: 1120,
            locked: 8,
            stack: 132,
            page_tables: 52,
        };
        assert_eq!(parse(status), Some(expected));
        assert_eq!(parse("Name:\tzombie\n"), None);
    }
}
