//! One component's share of an event set: its native events, its control and their values.

#![forbid(unsafe_code)]

use rpapi_formula::Number;

use crate::events::Native;
use crate::{Caller, ComponentId, Control, Coverage, Meaning, Result};

pub(super) struct Lane {
    pub(super) component: ComponentId,
    pub(super) natives: Vec<&'static Native>,
    /// `None` while the lane is closed. It is opened again, from `natives`, when it is next needed.
    pub(super) control: Option<Box<dyn Control>>,
    /// The raw values at the last stop, or at the read in progress.
    pub(super) raw: Vec<i64>,
    /// The raw values at the last start, reset or accumulation. Nothing is ever reset at its
    /// source, so no count falls between a read and a reset, and no other reader is disturbed.
    pub(super) baseline: Vec<i64>,
    /// The raw values at the last start, in a set that is sampled.
    pub(super) origin: Vec<i64>,
    pub(super) meanings: Vec<Meaning>,
}

impl Lane {
    pub(super) fn new(component: ComponentId) -> Self {
        Self {
            component,
            natives: Vec::new(),
            control: None,
            raw: Vec::new(),
            baseline: Vec::new(),
            origin: Vec::new(),
            meanings: Vec::new(),
        }
    }

    pub(super) fn slot_of(&self, native: &Native) -> Option<usize> {
        self.natives
            .iter()
            .position(|&own| std::ptr::eq(own, native))
    }

    /// Makes room for an event that the control has taken.
    pub(super) fn push(&mut self, native: &'static Native, meaning: Meaning) {
        self.natives.push(native);
        self.meanings.push(meaning);
        for values in [&mut self.raw, &mut self.baseline, &mut self.origin] {
            values.push(0);
        }
    }

    /// Takes out one event, which closes the lane.
    pub(super) fn remove(&mut self, slot: usize) {
        self.control = None;
        self.natives.remove(slot);
        self.meanings.remove(slot);
        for values in [&mut self.raw, &mut self.baseline, &mut self.origin] {
            values.remove(slot);
        }
    }

    /// Takes a new control that holds the lane's events. Its counts begin at zero, and the lane's
    /// final values stay as they were.
    pub(super) fn install(&mut self, control: Box<dyn Control>) {
        for (slot, meaning) in self.meanings.iter_mut().enumerate() {
            let earlier = std::mem::replace(meaning, control.meaning(slot));
            if *meaning != earlier {
                (self.raw[slot], self.baseline[slot]) = (0, 0);
            } else if !earlier.is_level() {
                let (raw, baseline) = (std::mem::take(&mut self.raw[slot]), self.baseline[slot]);
                self.baseline[slot] = match earlier.is_float() {
                    true => (float(baseline) - float(raw)).to_bits() as i64,
                    false => baseline.wrapping_sub(raw),
                };
            }
        }
        self.control = Some(control);
    }

    pub(super) fn has_counts_only(&self) -> bool {
        self.meanings
            .iter()
            .all(|&meaning| meaning == Meaning::Count)
    }

    /// The coverage of each event that is multiplexed.
    pub(super) fn coverages(&self) -> impl Iterator<Item = Coverage> {
        (0..self.natives.len()).filter_map(|slot| self.control.as_ref()?.coverage(slot))
    }

    #[inline]
    pub(super) fn start(&mut self) -> Result<()> {
        self.rebase();
        self.control
            .as_mut()
            .map_or(Ok(()), |control| control.start(&mut self.baseline))
    }

    /// Brings `raw` up to date. A lane that was closed while running keeps its last values.
    #[inline]
    pub(super) fn read(&mut self, caller: Caller) -> Result<()> {
        self.control
            .as_mut()
            .map_or(Ok(()), |control| control.read(&mut self.raw, caller))
    }

    /// Like `read`, where the values do not reach the program.
    pub(super) fn look(&mut self, caller: Caller) -> Result<()> {
        self.control
            .as_mut()
            .map_or(Ok(()), |control| control.look(&mut self.raw, caller))
    }

    pub(super) fn glance(&mut self, caller: Caller) -> Result<()> {
        self.control
            .as_mut()
            .map_or(Ok(()), |control| control.glance(&mut self.raw, caller))
    }

    pub(super) fn move_baselines(&mut self) {
        if let Some(control) = &mut self.control {
            control.move_baselines(&mut self.baseline);
        }
    }

    #[inline]
    pub(super) fn stop(&mut self, caller: Caller) -> Result<()> {
        self.control
            .as_mut()
            .map_or(Ok(()), |control| control.stop(&mut self.raw, caller))
    }

    #[inline]
    pub(super) fn rebase(&mut self) {
        self.baseline.copy_from_slice(&self.raw);
    }

    /// Learns the meaning of the events that have come to exist since they were added.
    pub(super) fn update_meanings(&mut self) {
        let Some(control) = &self.control else { return };
        for (slot, meaning) in self.meanings.iter_mut().enumerate() {
            if *meaning == Meaning::Pending {
                *meaning = control.meaning(slot);
            }
        }
    }

    /// The value of one native event, as it is reported.
    pub(super) fn value(&self, slot: usize) -> Number {
        let from = if self.meanings[slot].is_level() {
            0
        } else {
            self.baseline[slot]
        };
        self.growth(slot, from)
    }

    /// Makes a stopped lane report `value` for a count. The raw value must stay as it is, because
    /// the next start relies on it.
    pub(super) fn set_final_value(&mut self, slot: usize, value: i64) {
        if self.meanings[slot] == Meaning::Count {
            self.baseline[slot] = self.raw[slot].wrapping_sub(value);
        }
    }

    /// How far one native event has come from the raw value `from`.
    pub(super) fn growth(&self, slot: usize, from: i64) -> Number {
        let raw = self.raw[slot];
        if self.meanings[slot].is_float() {
            Number::Float(float(raw) - float(from))
        } else {
            Number::Integer(raw.wrapping_sub(from))
        }
    }
}

fn float(raw: i64) -> f64 {
    f64::from_bits(raw as u64)
}
