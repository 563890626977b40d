//! A reader's own baselines for an event, so that readers do not disturb each other.
//!
//! A group has one for each delta counter below it: the maximum of two growths is not the growth
//! of a maximum.

use crate::counter::{Baselines, Counter};
use crate::fault::{Fault, Result};
use crate::group;
use crate::handle::Handle;
use crate::slot::Slot;
use rpapi_sde_abi::Reading;
use std::sync::atomic::Ordering::SeqCst;

pub(crate) struct Cursor {
    slot: &'static Slot,
    /// Of the counter that is read. One that takes its place has nothing to do with the baselines.
    generation: u32,
    taken: Taken,
    /// The baselines that a commit would take. Reused, so that only a group that grows allocates.
    next: Taken,
    sampled: bool,
}

#[derive(Default)]
struct Taken {
    /// Sorted. A counter that came later has none, and counts from 0.
    baselines: Vec<(Handle, i64)>,
    clock: u64,
}

impl Baselines for &Taken {
    #[inline]
    fn of(&mut self, counter: &Counter, _: i64) -> Result<i64> {
        let found = self
            .baselines
            .binary_search_by_key(&counter.handle, |&(handle, _)| handle);
        Ok(found.map_or(0, |index| self.baselines[index].1))
    }

    fn taken_at(&mut self, _: &Counter) -> u64 {
        self.clock
    }
}

/// Reads against the old baselines while it collects new ones.
struct Retaking<'a> {
    old: &'a Taken,
    new: &'a mut Vec<(Handle, i64)>,
}

impl Baselines for Retaking<'_> {
    fn of(&mut self, counter: &Counter, now: i64) -> Result<i64> {
        self.new.try_reserve(1)?;
        self.new.push((counter.handle, now));
        self.old.of(counter, now)
    }

    fn taken_at(&mut self, _: &Counter) -> u64 {
        self.old.clock
    }
}

impl Cursor {
    pub(crate) fn open(code: u32) -> Result<Self> {
        let slot = Slot::at(code)?;
        let taken = || Taken {
            baselines: Vec::with_capacity(1),
            clock: group::clock(),
        };
        let generation = Self::generation_to_read(slot);
        Ok(Self {
            slot,
            generation,
            taken: taken(),
            next: taken(),
            sampled: false,
        })
    }

    fn generation_to_read(slot: &Slot) -> u32 {
        // The loads run against the order of `Slot::fill`, which may be under way.
        let last = slot.generation();
        match slot.handle() {
            Handle::NONE if slot.pending.load(SeqCst) => last.wrapping_add(1),
            Handle::NONE => slot.generation(),
            live => live.generation(),
        }
    }

    /// Runs `act` on the counter, or returns `None` if that is not registered yet.
    #[inline]
    fn with_counter<T>(
        slot: &Slot,
        generation: u32,
        act: impl FnOnce(&Counter) -> Result<T>,
    ) -> Result<Option<T>> {
        let to_come = slot.generation().wrapping_add(1) == generation;
        match slot.enter()? {
            Some(counter) if counter.handle.generation() == generation => act(&counter).map(Some),
            None if to_come => Ok(None),
            _ => Err(Fault::Gone),
        }
    }

    #[inline]
    pub(crate) fn read(&self) -> Result<Reading> {
        Self::with_counter(self.slot, self.generation, |counter| {
            counter.read(&mut &self.taken)
        })
        .map(Option::unwrap_or_default)
    }

    /// Reads, and keeps what [`commit`](Self::commit) needs.
    pub(crate) fn sample(&mut self) -> Result<Reading> {
        self.retake(|counter, baselines| counter.read(baselines))
    }

    /// Counts from the last sample on.
    pub(crate) fn commit(&mut self) {
        if std::mem::take(&mut self.sampled) {
            self.next.baselines.sort_unstable();
            std::mem::swap(&mut self.taken, &mut self.next);
        }
    }

    /// Counts from now on, whichever counter has the name now. Returns its total if it is a number.
    pub(crate) fn start(&mut self) -> Result<Reading> {
        self.generation = Self::generation_to_read(self.slot);
        self.taken.baselines.clear();
        // No member that was lost up to now matters.
        self.taken.clock = u64::MAX;
        let total = self.retake(|counter, baselines| {
            let total = counter.is_number().then(|| counter.read(baselines));
            total.unwrap_or(Ok(Reading::default()))
        });
        self.taken.clock = self.next.clock;
        self.commit();
        // Now, and not in the first sample, which a signal handler may take.
        self.next.baselines.clear();
        self.next
            .baselines
            .try_reserve(self.taken.baselines.len())?;
        match total {
            // It was unregistered just now. A moment later the start would have worked, and its reads failed.
            Err(Fault::Gone) if self.has_lost_its_counter() => Ok(Reading::default()),
            total => total,
        }
    }

    fn has_lost_its_counter(&self) -> bool {
        Self::with_counter(self.slot, self.generation, |_| Ok(())) == Err(Fault::Gone)
    }

    fn retake(
        &mut self,
        read: impl FnOnce(&Counter, &mut Retaking) -> Result<Reading>,
    ) -> Result<Reading> {
        self.next.clock = group::clock();
        self.next.baselines.clear();
        let mut retaking = Retaking {
            old: &self.taken,
            new: &mut self.next.baselines,
        };
        let reading = Self::with_counter(self.slot, self.generation, |counter| {
            read(counter, &mut retaking)
        });
        self.sampled = reading.is_ok();
        reading.map(Option::unwrap_or_default)
    }

    pub(crate) fn write(&mut self, value: i64) -> Result<()> {
        Self::with_counter(self.slot, self.generation, |counter| counter.write(value))?
            .ok_or(Fault::NoSuchCounter)?;
        self.taken.baselines.clear();
        self.sampled = false;
        Ok(())
    }
}
