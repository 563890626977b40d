//! A thread that keeps the totals in the table up to date, for a process that will never reach `exit`.

#![forbid(unsafe_code)]

use std::os::unix::fs::MetadataExt;
use std::time::Duration;

use rpapi_os::worker::Worker;

/// The pauses double from the first to the longest, so that short-lived workers are seen too.
const FIRST_PAUSE: Duration = Duration::from_millis(5);
const LONGEST_PAUSE: Duration = Duration::from_millis(100);
/// A plug-in's code, or CUPTI's, runs on it.
const STACK_BYTES: usize = 1 << 20;

/// Calls `save` again and again, until it returns false. Without a thread the totals are only read at exit.
pub(crate) fn start(save: fn() -> bool) {
    let work = move || {
        let mut pause = FIRST_PAUSE;
        loop {
            std::thread::sleep(pause);
            if is_last_thread() || !save() {
                return;
            }
            pause = LONGEST_PAUSE.min(2 * pause);
        }
    };
    let _ = Worker::spawn(c"papi-totals", STACK_BYTES, work).map(Worker::detach);
}

/// A program may end by having each of its threads end, and must not wait for ours. This opens no file, which
/// would take a number that the program may expect to get.
fn is_last_thread() -> bool {
    let has_main_ended = std::fs::read_link("/proc/self/exe").is_err();
    // The folder has two links, and one for each thread, with a main thread that has ended.
    has_main_ended && !std::fs::metadata("/proc/self/task").is_ok_and(|it| it.nlink() > 4)
}
