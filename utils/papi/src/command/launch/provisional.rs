//! When to write results before the command has ended. A batch system's `SIGKILL` follows its warning, and may come
//! before that.

#![forbid(unsafe_code)]

use std::time::{Duration, Instant};

/// Some programs get signals all the time. Writing then takes one part in so many of the time.
const SHARE: u32 = 20;

#[derive(Default)]
pub(in crate::command) struct Provisional {
    due: Option<Instant>,
    not_before: Option<Instant>,
}

impl Provisional {
    pub(in crate::command) fn request(&mut self, delay: Duration) {
        self.due = self
            .due
            .or(self.not_before.max(Some(Instant::now() + delay)));
    }

    pub(in crate::command) fn due(&self) -> Option<Instant> {
        self.due
    }

    /// Calls `write` if that is due.
    pub(in crate::command) fn serve(&mut self, write: impl FnOnce()) {
        let began = Instant::now();
        if self.due.take_if(|due| *due <= began).is_some() {
            write();
            self.not_before = Some(began + SHARE * began.elapsed());
        }
    }
}
