//! Whether a pinned group fits the counters that others leave it.

use rpapi_engine::{Domain, ErrorKind, Result};

use super::{Class, Group};
use crate::counting::clocks::on_core_type;
use crate::sys::abi;
use crate::{core_types, kernel, refusal};

impl Group {
    /// Runs the group for a moment. The kernel accepts a group that fits an idle PMU, although the
    /// NMI watchdog may have a counter, and Arm's driver does not count a disabled leader.
    pub(super) fn try_out(&mut self) -> Result<()> {
        self.moved = true;
        self.enable()?;
        let fetched = self.fetch().map(drop);
        self.disable()?;
        match fetched {
            Err(error) if error.kind() == ErrorKind::Conflict => {
                Err(match self.needs_watchdogs_counter()? {
                    false if self.fits_idle_pmu()? => refusal::counters_in_use(),
                    by_watchdog => refusal::no_room(by_watchdog),
                })
            }
            // It is for another type of core than the one that the thread is on.
            Ok(()) if self.is_untried() && self.needs_watchdogs_counter()? => {
                Err(refusal::no_room(true))
            }
            outcome => outcome,
        }
    }

    fn is_untried(&self) -> bool {
        cfg!(target_arch = "x86_64")
            && self.key.core_type.is_some()
            && self.schedule.own_since_start().running == 0
    }

    /// The watchdog counts cycles, so this asks the kernel whether the group could do so as well.
    fn needs_watchdogs_counter(&self) -> Result<bool> {
        let Class::Pinned { pmu_type, .. } = self.key.class else {
            return Ok(false);
        };
        let core_type = core_types::of_kind(pmu_type)?.map(|_| pmu_type);
        let is_on_cores = pmu_type == abi::PERF_TYPE_RAW || core_type.is_some();
        if !is_on_cores || kernel::setting("nmi_watchdog") != Some(1) {
            return Ok(false);
        }
        let mut cycles = on_core_type(core_type, kernel::CYCLES)?.attributes(Domain::USER);
        cycles.set_inherit(self.leader.inherit());
        cycles.set_inherit_thread(self.leader.inherit_thread());
        self.lacks_room_for(cycles)
    }

    /// The kernel has checked this, but on Arm without the leader.
    fn fits_idle_pmu(&self) -> Result<bool> {
        let mut leader = self.leader;
        leader.set_pinned(0);
        leader.set_exclusive(0);
        Ok(cfg!(target_arch = "x86_64") || !self.lacks_room_for(leader)?)
    }

    fn lacks_room_for(&self, member: abi::perf_event_attr) -> Result<bool> {
        match self.try_member(member) {
            Err(error) if error.is_shortage() => Err(error),
            outcome => Ok(outcome.is_err_and(|error| error.kind() == ErrorKind::Conflict)),
        }
    }
}
