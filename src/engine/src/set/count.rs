//! Starting, reading and stopping. Only `write` and some components lock or allocate.

#![forbid(unsafe_code)]

use rpapi_formula::Number;

use super::{Entry, Lane, Path, Set, Values};
use crate::{Caller, ComponentId, Coverage, Error, ErrorKind, Meaning, Result};

/// What C programs read, as from PAPI, for an event that does not exist yet.
const ABSENT: i64 = -1;

impl Set {
    #[inline]
    pub(super) fn check_stopped(&self) -> Result<()> {
        if self.running {
            return Err(Error::new(
                ErrorKind::Running,
                "the event set is running; stop it first",
            ));
        }
        Ok(())
    }

    /// Starts a set that is ready, all but switching it on. The CPU's lane is last in both steps,
    /// so that it does not count the rest.
    #[inline]
    pub(super) fn start(&mut self) -> Result<()> {
        self.check_stopped()?;
        if self.path == Path::Undecided {
            self.path = self.decide_path();
        }
        if self.sampler.is_some() {
            self.begin_sampling()?;
        }
        (self.running, self.spoiled) = (true, false);
        for index in (0..self.lanes.len()).rev() {
            if let Err(error) = self.lanes[index].start() {
                self.undo_start(index + 1);
                return Err(error);
            }
        }
        if self.sampler.is_some() {
            self.lanes
                .iter_mut()
                .for_each(|lane| lane.origin.copy_from_slice(&lane.baseline));
        }
        if self.path == Path::General {
            self.lanes.iter_mut().for_each(Lane::move_baselines);
            self.entries.iter_mut().for_each(|entry| entry.carry = 0.0);
        }
        Ok(())
    }

    #[inline]
    pub(super) fn switch_on(&mut self) -> Result<()> {
        let mut controls = self
            .lanes
            .iter_mut()
            .rev()
            .filter_map(|lane| lane.control.as_mut());
        let switched = controls.try_for_each(|control| control.switch_on());
        switched.inspect_err(|_| self.undo_start(0))
    }

    #[cold]
    pub(super) fn undo_start(&mut self, first_started: usize) {
        let caller = self.caller();
        for lane in &mut self.lanes[first_started..] {
            // The error that matters is the one that made the start fail.
            let _ = lane.stop(caller);
        }
        self.running = false;
        self.spoil();
        self.end_sampling();
    }

    /// Notes that the raw values cannot be trusted. The next start opens the lanes anew.
    fn spoil(&mut self) {
        (self.spoiled, self.ready, self.path) = (true, false, Path::General);
    }

    /// Stops every lane, the CPU's first, even if one of them fails.
    #[inline]
    pub(super) fn stop(&mut self) -> Result<()> {
        if !self.running {
            return Err(self.not_running());
        }
        let (caller, mut outcome) = (self.caller(), Ok(()));
        for lane in &mut self.lanes {
            if let Err(error) = lane.stop(caller) {
                outcome = outcome.and(Err(error));
            }
        }
        self.running = false;
        if self.sampler.is_some() {
            // The overflows that are still due must not take a double for an integer.
            self.lanes.iter_mut().for_each(Lane::update_meanings);
        }
        if outcome.is_err() {
            self.spoil();
        }
        outcome
    }

    #[cold]
    fn not_running(&self) -> Error {
        let stopped = Error::new(
            ErrorKind::NotRunning,
            "the event set is not running; start it first",
        );
        self.component().err().unwrap_or(stopped)
    }

    /// The lane of a direct set that is running, which is the case to be fast in.
    #[inline(always)]
    fn direct_lane(&mut self) -> Option<&mut Lane> {
        if self.path != Path::General && self.running {
            self.lanes.first_mut()
        } else {
            None
        }
    }

    #[inline(always)]
    pub(super) fn read<V: Values>(&mut self, mut values: V) -> Result<()> {
        let caller = self.caller();
        if let Some(Lane {
            control: Some(control),
            baseline,
            ..
        }) = self.direct_lane()
        {
            let values = values.room(baseline.len())?;
            control.read(values, caller)?;
            for (value, baseline) in values.iter_mut().zip(baseline) {
                *value = value.wrapping_sub(*baseline);
            }
            return Ok(());
        }
        self.read_entries(values.room(self.entries.len())?, V::FOR_C)
    }

    /// Follows a read, and returns whether the owner's next ones can go through taps.
    pub(super) fn renew_taps(&mut self) -> bool {
        let is_direct = self.path != Path::General && self.running;
        let Some(lane) =
            (self.lanes.first()).filter(|_| is_direct && self.caller() == Caller::Owner)
        else {
            return false;
        };
        let taps = &mut self.taps;
        taps.clear();
        let are_given = taps.try_reserve_exact(lane.baseline.len()).is_ok()
            && (lane.control.as_ref()).is_some_and(|control| control.give_taps(taps));
        for (tap, &baseline) in taps.iter_mut().zip(&lane.baseline) {
            tap.subtract(baseline);
        }
        are_given
    }

    /// Reads a set that has just stopped.
    #[inline(always)]
    pub(super) fn read_final<V: Values>(&mut self, mut values: V) -> Result<()> {
        let values = values.room(self.entries.len())?;
        match &self.lanes[..] {
            [lane] if self.path != Path::General => {
                for ((value, raw), baseline) in values.iter_mut().zip(&lane.raw).zip(&lane.baseline)
                {
                    *value = raw.wrapping_sub(*baseline);
                }
                Ok(())
            }
            _ => self.read_entries(values, V::FOR_C),
        }
    }

    #[inline(always)]
    pub(super) fn accumulate<V: Values>(&mut self, mut totals: V) -> Result<()> {
        let caller = self.caller();
        if let Some(Lane {
            control: Some(control),
            raw,
            baseline,
            ..
        }) = self.direct_lane()
        {
            let totals = totals.room(raw.len())?;
            control.read(raw, caller)?;
            for ((total, raw), baseline) in totals.iter_mut().zip(raw).zip(baseline) {
                *total = total.wrapping_add(raw.wrapping_sub(std::mem::replace(baseline, *raw)));
            }
            return Ok(());
        }
        self.accumulate_entries(totals.room(self.entries.len())?, V::FOR_C)
    }

    #[inline(always)]
    pub(super) fn reset(&mut self) -> Result<()> {
        let caller = self.caller();
        if let Some(Lane {
            control: Some(control),
            raw,
            baseline,
            ..
        }) = self.direct_lane()
        {
            control.read(raw, caller)?;
            std::mem::swap(raw, baseline);
            return Ok(());
        }
        self.reset_entries()
    }

    #[inline(never)]
    fn read_entries(&mut self, values: &mut [i64], for_c: bool) -> Result<()> {
        self.update(Lane::read)?;
        self.give_values(values, for_c)
    }

    pub(super) fn glance<V: Values>(&mut self, mut values: V) -> Result<()> {
        self.update(Lane::glance)?;
        self.give_values(values.room(self.entries.len())?, V::FOR_C)
    }

    fn give_values(&mut self, values: &mut [i64], for_c: bool) -> Result<()> {
        for (value, entry) in values.iter_mut().zip(&self.entries) {
            *value = match self.value(entry, for_c) {
                Number::Integer(count) => count,
                Number::Float(number) => number.to_bits() as i64,
            };
        }
        if for_c {
            for (value, entry) in values.iter_mut().zip(&mut self.entries) {
                if entry.is_absent(&self.lanes) {
                    (*value, entry.was_absent) = (ABSENT, true);
                }
            }
        }
        self.check_scheduled(for_c)
    }

    /// The C interface has no coverage by which to tell an event without an estimate from a count of 0.
    fn check_scheduled(&self, for_c: bool) -> Result<()> {
        let mut coverages = self.lanes.iter().flat_map(Lane::coverages);
        if for_c && self.settings.multiplex && coverages.any(|coverage| coverage.never_scheduled) {
            return Err(Error::new(
                ErrorKind::Conflict,
                "a multiplexed event has not had a counter yet, so it has no value; count for \
                 longer, or use fewer events",
            ));
        }
        Ok(())
    }

    #[inline(never)]
    fn accumulate_entries(&mut self, totals: &mut [i64], for_c: bool) -> Result<()> {
        self.update(Lane::read)?;
        self.check_scheduled(for_c)?;
        for (index, total) in totals.iter_mut().enumerate() {
            // `ABSENT` is no amount: it stands in for a total of nothing, until the event exists.
            let entry = &mut self.entries[index];
            if for_c && entry.is_absent(&self.lanes) {
                entry.was_absent = true;
                *total = if *total == 0 { ABSENT } else { *total };
                continue;
            }
            if std::mem::take(&mut entry.was_absent) && *total == ABSENT {
                *total = 0;
            }
            let entry = &self.entries[index];
            *total = match self.value(entry, false) {
                Number::Integer(count) => total.wrapping_add(count),
                Number::Float(number) if for_c && entry.component.identity().truncates_for_c => {
                    let amount = number + entry.carry;
                    self.entries[index].carry = amount.fract();
                    total.wrapping_add(amount as i64)
                }
                Number::Float(number) => (f64::from_bits(*total as u64) + number).to_bits() as i64,
            };
        }
        self.rebase();
        Ok(())
    }

    #[inline(never)]
    fn reset_entries(&mut self) -> Result<()> {
        // A stopped set that has lost its counts may still be reset, as before a restart.
        if self.running || !self.spoiled {
            self.update(Lane::look)?;
        }
        self.entries.iter_mut().for_each(|entry| entry.carry = 0.0);
        self.rebase();
        Ok(())
    }

    /// Looks only at the lanes that can overflow. The others may be slow to read.
    pub(super) fn look_at_watched(&mut self) -> Result<()> {
        let bit = |component: ComponentId| 1_u64 << component.index();
        let entries = self.entries.iter().filter(|entry| entry.watch.is_some());
        let watched = entries.fold(0, |bits, entry| bits | bit(entry.component));
        self.update(|lane, caller| match watched & bit(lane.component) {
            0 => Ok(()),
            _ => lane.look(caller),
        })
    }

    /// Brings the raw values up to date. Those of a stopped set are its final ones.
    fn update(&mut self, read: impl Fn(&mut Lane, Caller) -> Result<()>) -> Result<()> {
        self.component()?;
        if self.spoiled {
            return Err(Error::new(
                ErrorKind::CountsLost,
                "the event set has no values: it failed, or was running when this process was \
                 forked; stop it and start it again",
            ));
        }
        let caller = self.caller();
        for lane in &mut self.lanes {
            if self.running {
                read(lane, caller)?;
            }
            lane.update_meanings();
        }
        Ok(())
    }

    fn rebase(&mut self) {
        for lane in &mut self.lanes {
            lane.rebase();
            lane.move_baselines();
        }
    }

    fn value(&self, entry: &Entry, for_c: bool) -> Number {
        let lane = entry.lane(&self.lanes);
        match entry.evaluate(|slot| lane.value(slot)) {
            float @ Number::Float(_) if for_c && lane.component.identity().truncates_for_c => {
                Number::Integer(float.truncated())
            }
            number => number,
        }
    }

    pub(super) fn meanings(&self) -> impl Iterator<Item = Meaning> {
        let meaning = |entry: &Entry| {
            let of_slots = &entry.lane(&self.lanes).meanings;
            let mut operands = entry.slots.iter().map(|&slot| of_slots[slot]);
            match &entry.formula {
                None => operands.next().unwrap_or_default(),
                Some(formula) => crate::description::meaning_of(formula, operands),
            }
        };
        self.entries.iter().map(meaning)
    }

    /// A derived event is covered as well as the worst of its operands.
    pub(super) fn coverages(&self) -> impl Iterator<Item = Option<Coverage>> {
        let coverage = |entry: &Entry| {
            let control = entry.lane(&self.lanes).control.as_ref()?;
            let operands = entry
                .slots
                .iter()
                .filter_map(|&slot| control.coverage(slot));
            let worth =
                |coverage: &Coverage| coverage.share() - f64::from(coverage.never_scheduled);
            operands.min_by(|one, other| worth(one).total_cmp(&worth(other)))
        };
        self.entries.iter().map(coverage)
    }

    /// Hands each value to its event's component. On a stopped set it sets the final values.
    pub(super) fn write(&mut self, values: &[i64]) -> Result<()> {
        self.component()?;
        if self.entries.iter().any(|entry| entry.formula.is_some()) {
            return Err(Error::new(
                ErrorKind::Unsupported,
                "a derived event cannot be written",
            ));
        }
        for lane in &mut self.lanes {
            let component = lane.component;
            let own = self
                .entries
                .iter()
                .zip(values)
                .filter(|(entry, _)| entry.component == component);
            if self.running {
                let mut ordered = vec![0; lane.natives.len()];
                own.for_each(|(entry, &value)| ordered[entry.slots[0]] = value);
                let ended = Error::new(ErrorKind::Unsupported, "the counted thread has ended");
                lane.control.as_mut().ok_or(ended)?.write(&ordered)?;
                lane.baseline.fill(0);
            } else {
                own.for_each(|(entry, &value)| lane.set_final_value(entry.slots[0], value));
            }
        }
        Ok(())
    }
}
