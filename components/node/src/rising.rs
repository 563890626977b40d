//! Notices that a counter which should only grow has been reset, or has wrapped at a width that
//! the kernel does not tell.

#![forbid(unsafe_code)]

use rpapi_kit::{Error, ErrorKind, Result};
use rpapi_os::intern;

pub(crate) struct Rising {
    /// The last reading since the start; `None` once it has fallen.
    last: Option<u64>,
    complaint: &'static str,
}

impl Rising {
    pub(crate) fn new(counter: impl std::fmt::Display) -> Self {
        let complaint = format!(
            "{counter} fell: it was reset or wrapped, so counts are lost; \
             stop the event set and start it again"
        );
        Self {
            last: Some(0),
            complaint: intern(&complaint),
        }
    }

    pub(crate) fn start(&mut self) {
        self.last = Some(0);
    }

    /// After a fall no reading is right until the next start, however high it climbs.
    pub(crate) fn check(&mut self, reading: u64) -> Result<u64> {
        self.last = self.last.filter(|&last| last <= reading).and(Some(reading));
        self.last
            .ok_or(Error::new(ErrorKind::CountsLost, self.complaint))
    }
}
