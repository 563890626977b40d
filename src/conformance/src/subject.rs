//! The events under test, and what their readings must satisfy.

#![forbid(unsafe_code)]

use rpapi_engine::{EventSet, Meaning, Result};

use crate::{Verdict, require};

pub(crate) struct Subject<'a> {
    pub(crate) events: Vec<String>,
    pub(crate) work: Option<&'a (dyn Fn() + Sync)>,
    pub(crate) exclusive: bool,
}

/// A set of some of the events.
pub(crate) struct Probe<'a> {
    pub(crate) set: EventSet,
    events: Vec<&'a str>,
}

/// The counts of a set, each with its event's name. Levels may do as they like.
#[derive(Debug, PartialEq)]
pub(crate) struct Counts<'a>(Vec<(&'a str, f64)>);

impl Subject<'_> {
    pub(crate) fn work(&self) {
        self.work.inspect(|work| work());
    }

    /// A running set of all the events.
    pub(crate) fn start(&self) -> Result<Probe<'_>> {
        Probe::start(&self.events)
    }

    /// A running set to judge others by, if there can be one.
    pub(crate) fn second_set(&self) -> Result<Option<Probe<'_>>> {
        (!self.exclusive).then(|| self.start()).transpose()
    }

    /// Does the work, and checks what a running set makes of it.
    pub(crate) fn counts_work<'p>(&self, probe: &Probe<'p>, when: &str) -> Verdict<Counts<'p>> {
        let before = probe.read()?;
        self.work();
        let after = probe.read()?;
        before.are_kept_in(&after, when)?;
        for (&(name, from), &(_, to)) in before.0.iter().zip(&after.0) {
            let is_stuck = to == from && self.work.is_some();
            require!(!is_stuck, "{when}, {name} stayed at {to} during the work");
        }
        Ok(after)
    }
}

impl<'a> Probe<'a> {
    pub(crate) fn start(events: impl IntoIterator<Item = &'a String>) -> Result<Self> {
        let set = EventSet::new()?;
        let events: Vec<_> = events.into_iter().map(String::as_str).collect();
        events.iter().try_for_each(|name| set.add_named(name))?;
        set.start()?;
        Ok(Self { set, events })
    }

    pub(crate) fn read(&self) -> Verdict<Counts<'a>> {
        let mut raw = vec![0_i64; self.events.len()];
        self.set.read(&mut raw)?;
        let mut counts = Vec::new();
        for ((&name, raw), meaning) in self.events.iter().zip(raw).zip(self.set.meanings()?) {
            let value = number(raw, meaning);
            require!(value.is_finite(), "{name} reads as {value}");
            if !meaning.is_level() {
                require!(
                    value >= 0.0,
                    "{name} fell to {value}; if it may fall, it is a level"
                );
                counts.push((name, value));
            }
        }
        Ok(Counts(counts))
    }
}

fn number(raw: i64, meaning: Meaning) -> f64 {
    if meaning.is_float() {
        f64::from_bits(raw.cast_unsigned())
    } else {
        raw as f64
    }
}

impl Counts<'_> {
    /// Checks against a later reading of the same set.
    pub(crate) fn are_kept_in(&self, later: &Self, when: &str) -> Verdict {
        for (&(name, from), &(_, to)) in self.0.iter().zip(&later.0) {
            require!(to >= from, "{when}, {name} fell from {from} to {to}");
        }
        Ok(())
    }

    /// Checks against the counts of a set that ran from before these began until after they ended.
    pub(crate) fn lie_within(&self, outer: &Self, when: &str) -> Verdict {
        for &(name, inner) in &self.0 {
            for &(_, outer) in outer.0.iter().filter(|(other, _)| *other == name) {
                // Scaled counts may round differently in each set.
                require!(
                    inner <= outer * (1.0 + 1e-6),
                    "{when}, {name} counted {inner}, but a set that ran around it only {outer}"
                );
            }
        }
        Ok(())
    }
}
