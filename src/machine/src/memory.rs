//! The memory that the process uses.

use std::{fs, io};

use rpapi_abi::PAPI_dmem_info_t;

use crate::kernel_files::kib_field;

/// The memory that the process uses now, in KiB.
///
/// # Errors
///
/// `/proc` cannot be read.
pub fn memory_use() -> io::Result<PAPI_dmem_info_t> {
    // The process's own file has no memory figures once its main thread has ended.
    let status = fs::read("/proc/thread-self/status").or_else(|_| fs::read("/proc/self/status"))?;
    parse(&String::from_utf8_lossy(&status)).ok_or_else(|| rpapi_os::Errno::ENODATA.into())
}

/// Sandboxes that imitate Linux leave out the less common lines.
fn parse(status: &str) -> Option<PAPI_dmem_info_t> {
    let field = |key| kib_field(status, key).map(u64::cast_signed);
    let optional = |key| field(key).unwrap_or(0);
    Some(PAPI_dmem_info_t {
        size: field("VmSize")?,
        peak: optional("VmPeak"),
        resident: field("VmRSS")?,
        high_water_mark: optional("VmHWM"),
        shared: optional("RssFile") + optional("RssShmem"),
        text: optional("VmExe"),
        library: optional("VmLib"),
        heap: optional("VmData"),
        locked: optional("VmLck"),
        stack: optional("VmStk"),
        pte: optional("VmPTE"),
        pagesize: rpapi_os::process::page_size() as i64,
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
        let used = parse(status).unwrap();
        assert_eq!(
            [used.size, used.peak, used.resident, used.high_water_mark],
            [6120, 6156, 4728, 4732]
        );
        assert_eq!(
            [used.shared, used.text, used.library, used.heap],
            [3396, 4, 1784, 1120]
        );
        assert_eq!([used.locked, used.stack, used.pte], [8, 132, 52]);
        assert!(parse("Name:\tzombie\n").is_none());
    }
}
