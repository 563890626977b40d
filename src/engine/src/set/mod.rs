//! Event sets: events of any components, counted together.

mod configure;
mod count;
mod deliver;
mod handle;
mod lane;
mod quick;
mod reading;
mod slot;
mod table;
mod watch;

use std::sync::Arc;

pub use handle::{EventSet, SetHandle, SetState, Values};
use lane::Lane;
pub use reading::{Accumulate, Read, Reading, Reset};
use rpapi_formula::{Formula, Number};
use rpapi_os::fork::Gate;
use slot::Claim;
use watch::{Sampler, Watch};

use crate::threads::{self, Thread};
use crate::{Caller, ComponentId, EventCode, Meaning, Settings, Tap};

/// The most event sets that a process can have at once.
pub const MAX_SETS: usize = 1 << 20;
/// The most events that one set can hold.
pub const MAX_EVENTS: usize = 4096;

pub(crate) struct Set {
    handle: SetHandle,
    /// Whether an [`EventSet`] owns it, so that nothing else may destroy it.
    owned: bool,
    /// The thread that opened the lanes, which is the one that they count.
    owner: Arc<Thread>,
    /// That thread's token, or 0 once it has ended.
    owner_token: usize,
    settings: Settings,
    /// The one component that the program has confined the set to.
    bound: Option<ComponentId>,
    /// A set whose events have all been removed keeps their component until it is cleared.
    last_removed_from: Option<ComponentId>,
    /// The events as the program added them.
    entries: Vec<Entry>,
    /// In the order of the components, so the CPU's is first.
    lanes: Vec<Lane>,
    /// Present while some entry is watched for overflow.
    sampler: Option<Sampler>,
    running: bool,
    /// Whether counts were lost since the last start, so that there are no values to give.
    spoiled: bool,
    /// Whether a start needs no preparation: there are events, and every lane is open.
    ready: bool,
    path: Path,
    /// One for each event, while the slot's state says that they may be used.
    taps: Vec<Tap>,
}

/// How a running set is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Path {
    /// The set has changed, and its next start decides.
    Undecided,
    /// Through its entries.
    General,
    /// The entries are, one for one, the plain counts of a single open lane, as in most sets.
    Direct,
    /// Direct, and the lane's control has registers.
    Quick,
}

struct Entry {
    code: EventCode,
    component: ComponentId,
    /// Where in the component's lane the operands are.
    slots: Vec<usize>,
    formula: Option<Formula>,
    /// The least value that the formula gives.
    least: i64,
    watch: Option<Watch>,
    /// Whether a C program may hold a total for it that only says that the event did not exist.
    was_absent: bool,
    /// The fraction that the last accumulation could not add to a C program's integer.
    carry: f64,
}

impl Entry {
    fn lane<'a>(&self, lanes: &'a [Lane]) -> &'a Lane {
        let lane = lanes.iter().find(|lane| lane.component == self.component);
        lane.expect("every entry has its lane")
    }

    /// Whether the event, or one that it is derived from, does not exist yet.
    fn is_absent(&self, lanes: &[Lane]) -> bool {
        let meanings = &self.lane(lanes).meanings;
        (self.slots.iter()).any(|&slot| meanings[slot] == Meaning::Pending)
    }

    /// The entry's value, given that of each slot.
    fn evaluate(&self, slot_value: impl Fn(usize) -> Number) -> Number {
        match &self.formula {
            None => slot_value(self.slots[0]),
            // Operands are not read at the same instant, and may be estimates, so a difference can
            // fall a little below zero. A preset never does.
            Some(formula) => Number::Integer(
                formula
                    .evaluate(|operand| slot_value(self.slots[operand]))
                    .max(self.least),
            ),
        }
    }
}

impl Set {
    #[inline(always)]
    fn caller(&self) -> Caller {
        if self.owner_token == threads::token() {
            Caller::Owner
        } else {
            Caller::Other
        }
    }
}

const HOOKS: threads::SetHooks = threads::SetHooks { orphan, after_fork };

/// Destroys every set that no [`EventSet`] owns, running or not.
pub(crate) fn destroy_all(gate: &Gate) {
    table::claim_each(gate)
        .filter(|set| !set.owned)
        .for_each(|set| set.destroy(gate));
}

/// Releases what the sets of the calling thread, which is ending, hold in the kernel. The sets
/// stay, with their last values, because another thread may yet stop, read or restart them.
fn orphan(gate: &Gate, handles: Vec<i32>) {
    handles
        .into_iter()
        .filter_map(|handle| Claim::of(SetHandle::from_raw(handle)).ok())
        .filter(|set| set.caller() == Caller::Owner)
        .for_each(|mut set| set.lose_owner(gate));
}

/// In a forked child, lets go of the parent's counters. Each set keeps its events and its
/// state, but one that is running has no values until it is stopped and started again.
fn after_fork(gate: &Gate) {
    table::end_vanished_claims(gate);
    table::claim_each(gate).for_each(|mut set| set.leave_parent(gate));
}
