//! Processes that are not our children, and whose end the kernel therefore does not announce.

use std::fs;
use std::time::Duration;

use rpapi_os::process::{Resource, getrlimit, setrlimit};

/// How often to look whether the processes still run.
pub(super) const POLL: Duration = Duration::from_millis(10);

/// Whether the process has a thread that has not ended.
pub(super) fn is_running(pid: i32) -> bool {
    let Ok(status) = fs::read(format!("/proc/{pid}/status")) else {
        return false;
    };
    let status = String::from_utf8_lossy(&status);
    !(status.contains("\nState:\tZ") && status.contains("\nThreads:\t1\n"))
}

pub(super) fn command_of(pid: i32) -> Vec<String> {
    let words = fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default();
    let words = String::from_utf8_lossy(&words);
    words.split_terminator('\0').map(String::from).collect()
}

/// Each event takes a descriptor for each thread.
pub(super) fn allow_many_descriptors() {
    if let Ok((_, hard)) = getrlimit(Resource::RLIMIT_NOFILE) {
        // If they run out after all, the error then says what to do.
        let _ = setrlimit(Resource::RLIMIT_NOFILE, hard, hard);
    }
}
