//! Each record by itself, in a process in which no event set takes records.

use rpapi_engine::Result;

use super::buffers::Buffers;
use super::tracing::{KINDS, drain, needs};
use super::{Activity, Record};
use crate::nvidia::{Cupti, Driver};

/// Records that keep coming until the process ends.
#[derive(Clone, Copy)]
pub struct Subscription(&'static Buffers);

impl Subscription {
    /// Has the records of `events` shown to `listener`, on any thread. That must not panic. This
    /// may be called inside `cuInit`.
    pub fn start(events: &[Activity], listener: fn(&Record)) -> Result<Self> {
        let cupti = Cupti::load(Some(Driver::installed_version()?))?;
        let buffers = Buffers::get_or_make(cupti)?;
        buffers.listener.get_or_init(|| listener);
        buffers.register()?;
        let is_needed = |&kind: &_| events.iter().any(|event| needs(event, kind));
        for kind in KINDS.into_iter().filter(is_needed) {
            // SAFETY: the callbacks are registered.
            let status = unsafe { (cupti.api.cuptiActivityEnable)(kind) };
            cupti.check("cuptiActivityEnable", status)?;
        }
        Ok(Self(buffers))
    }

    /// Fetches the buffers whose work is done. It waits for no GPU.
    pub fn flush(self) -> Result<()> {
        self.0.flush(false)
    }

    /// Fetches all, if need be without the times of kernels that still run.
    pub fn drain(self) -> Result<()> {
        drain(self.0, || ())
    }

    /// Whether any record is known to be missing.
    pub fn has_losses(self) -> bool {
        self.0.sums.losses() != 0
    }
}
