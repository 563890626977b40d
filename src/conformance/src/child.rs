//! Runs part of a check in a forked child.

use std::io::{self, Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::panic::{AssertUnwindSafe, catch_unwind};

use rpapi_os::child::{self, SIGALRM, alarm};

use crate::Verdict;

/// After this a child counts as hung.
const PATIENCE_SECONDS: u32 = 60;
/// The status of a child that has sent a fault.
const FAULT: u8 = 86;
/// What a pipe takes in one piece.
const MAX_MESSAGE: usize = 4096;

pub(crate) fn in_child(body: impl FnOnce() -> Verdict) -> Verdict {
    let (mut receiver, mut sender) = io::pipe()?;
    let check = || {
        alarm::set(PATIENCE_SECONDS);
        let verdict = catch_unwind(AssertUnwindSafe(body));
        match verdict.unwrap_or_else(|_| Err("the work panicked in a child".into())) {
            Ok(()) => 0,
            Err(fault) => {
                let mut message = format!("{fault}\n").into_bytes();
                message.truncate(MAX_MESSAGE);
                sender.write_all(&message).map_or(1, |()| FAULT)
            }
        }
    };
    // SAFETY: the child uses only the library, which is made for that, and the author's work.
    let (status, _) = child::reap(unsafe { child::fork(check) }?)?;
    match status.code().map(|code| code as u8) {
        Some(0) => Ok(()),
        Some(FAULT) => {
            // One read, since the children of other tests may hold the pipe open.
            let mut message = [0; MAX_MESSAGE];
            let length = receiver.read(&mut message)?;
            Err(String::from_utf8_lossy(&message[..length]).trim().into())
        }
        _ if status.signal() == Some(SIGALRM) => Err("a forked child hung".into()),
        _ => Err(format!("a forked child ended with {status}").into()),
    }
}
