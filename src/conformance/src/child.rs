//! Runs part of a check in a forked child.

use std::io::{self, Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::ExitStatus;

use crate::Verdict;

/// After this a child counts as hung.
const PATIENCE_SECONDS: u32 = 60;
/// The status of a child that has sent a fault.
const FAULT: i32 = 86;
/// What a pipe takes in one piece.
const MAX_MESSAGE: usize = libc::PIPE_BUF;

pub(crate) fn in_child(body: impl FnOnce() -> Verdict) -> Verdict {
    let (mut receiver, mut sender) = io::pipe()?;
    // SAFETY: the child uses only the library, which is made for that, and the author's work.
    let child = unsafe { libc::fork() };
    if child == 0 {
        // SAFETY: the call takes no pointer.
        unsafe { libc::alarm(PATIENCE_SECONDS) };
        let verdict = catch_unwind(AssertUnwindSafe(body));
        let status = match verdict.unwrap_or_else(|_| Err("the work panicked in a child".into())) {
            Ok(()) => 0,
            Err(fault) => {
                let mut message = format!("{fault}\n").into_bytes();
                message.truncate(MAX_MESSAGE);
                sender.write_all(&message).map_or(1, |()| FAULT)
            }
        };
        // SAFETY: the child must not return into the test, or run the parent's exit handlers.
        unsafe { libc::_exit(status) };
    }
    let status = wait_for(child)?;
    match (status.code(), status.signal()) {
        (Some(0), _) => Ok(()),
        (Some(FAULT), _) => {
            // One read, since the children of other tests may hold the pipe open.
            let mut message = [0; MAX_MESSAGE];
            let length = receiver.read(&mut message)?;
            Err(String::from_utf8_lossy(&message[..length]).trim().into())
        }
        (_, Some(libc::SIGALRM)) => Err("a forked child hung".into()),
        _ => Err(format!("a forked child ended with {status}").into()),
    }
}

/// Takes the result of `fork`, which may be its failure.
fn wait_for(child: libc::pid_t) -> io::Result<ExitStatus> {
    let mut status = 0;
    // SAFETY: `status` is valid for writing.
    while child < 0 || unsafe { libc::waitpid(child, &mut status, 0) } < 0 {
        let error = io::Error::last_os_error();
        if child < 0 || error.kind() != io::ErrorKind::Interrupted {
            return Err(error);
        }
    }
    Ok(ExitStatus::from_raw(status))
}
