//! The kit's counters, as the engine sees them. Starting, reading and stopping lock or allocate
//! only if the component does.

#![forbid(unsafe_code)]

use std::sync::Arc;

use rpapi_kit::{Counters, Error, ErrorKind, Event, Meaning, Result, Value};

use crate::kit::poison::Poison;
use crate::{Caller, Control, Resolved};

pub(crate) struct KitControl<C: Counters> {
    /// `None` only while they are being disposed of.
    counters: Option<C>,
    poison: Arc<Poison>,
    slots: Vec<Slot>,
    /// Where the counters put their values.
    values: Vec<Value>,
    running: bool,
}

struct Slot {
    meaning: Meaning,
    writable: bool,
    /// What is added to a count, so that it goes on from the value that the program last wrote.
    offset: Value,
}

impl Slot {
    fn raw(&self, value: Value) -> i64 {
        if self.meaning.is_float() {
            let sum = value.as_f64() + self.offset.as_f64();
            sum.to_bits().cast_signed()
        } else {
            value.as_i64().wrapping_add(self.offset.as_i64())
        }
    }

    fn value(&self, raw: i64) -> Value {
        if self.meaning.is_float() {
            f64::from_bits(raw.cast_unsigned()).into()
        } else {
            raw.into()
        }
    }

    fn go_on_from(&mut self, raw: i64, present: Value) {
        self.offset = if self.meaning.is_float() {
            (self.value(raw).as_f64() - present.as_f64()).into()
        } else {
            raw.wrapping_sub(present.as_i64()).into()
        };
    }
}

impl<C: Counters> KitControl<C> {
    pub(crate) fn new(counters: C, poison: Arc<Poison>) -> Self {
        Self {
            counters: Some(counters),
            poison,
            slots: Vec::new(),
            values: Vec::new(),
            running: false,
        }
    }

    #[inline]
    fn guard(&mut self, call: impl FnOnce(&mut C, &mut [Value]) -> Result<()>) -> Result<()> {
        let counters = self.counters.as_mut().expect("not disposed of");
        self.poison.guard(|| call(counters, &mut self.values))
    }

    fn turn_off(&mut self) -> Result<()> {
        if !std::mem::take(&mut self.running) {
            return Ok(());
        }
        self.guard(|counters, _| counters.stop())
    }

    /// Counters of a component that has broken down are disposed of too, to free what they hold.
    fn dispose(&mut self, dispose: impl FnOnce(C)) {
        self.running = false;
        if let Some(counters) = self.counters.take() {
            // No caller is left to tell; a panic shows as the component's reason.
            let _ = self.poison.watch(|| {
                dispose(counters);
                Ok(())
            });
        }
    }
}

impl<C: Counters> Control for KitControl<C> {
    fn add(&mut self, event: &Resolved) -> Result<()> {
        let event: &Arc<Event<C::Key>> = event.get();
        self.guard(|counters, _| counters.add(&event.key))?;
        self.slots.push(Slot {
            meaning: event.meaning,
            writable: event.writable,
            offset: Value::default(),
        });
        self.values.push(Value::default());
        Ok(())
    }

    fn meaning(&self, index: usize) -> Meaning {
        self.slots[index].meaning
    }

    fn start(&mut self, raw: &mut [i64]) -> Result<()> {
        self.guard(|counters, _| counters.start())?;
        self.running = true;
        self.read(raw, Caller::Owner).inspect_err(|_| {
            // The error that matters is the one that made the start fail.
            let _ = self.turn_off();
        })
    }

    fn read(&mut self, raw: &mut [i64], _: Caller) -> Result<()> {
        self.guard(C::read)?;
        for ((raw, slot), &value) in raw.iter_mut().zip(&self.slots).zip(&self.values) {
            *raw = slot.raw(value);
        }
        Ok(())
    }

    fn stop(&mut self, raw: &mut [i64], caller: Caller) -> Result<()> {
        let read = self.read(raw, caller);
        read.and(self.turn_off())
    }

    fn move_baselines(&mut self, _: &mut [i64]) {
        // A panic shows at the next read.
        let _ = self.guard(|counters, _| {
            counters.begin_interval();
            Ok(())
        });
    }

    /// A program writes a whole set, usually what it has just read with one limit changed. So
    /// gauges that cannot be written are left alone, and counts go on from the value given.
    fn write(&mut self, raw: &[i64]) -> Result<()> {
        if !self.slots.iter().any(|slot| slot.writable) {
            let message = "none of the set's events of this component can be written";
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        for (index, &raw) in raw.iter().enumerate() {
            if self.slots[index].writable {
                let value = self.slots[index].value(raw);
                self.guard(|counters, _| counters.write(index, value))?;
            }
        }
        self.guard(C::read)?;
        for ((slot, &raw), &present) in self.slots.iter_mut().zip(raw).zip(&self.values) {
            if !slot.meaning.is_level() {
                slot.go_on_from(raw, present);
            }
        }
        Ok(())
    }

    fn discard_in_child(mut self: Box<Self>) {
        self.dispose(C::discard_in_child);
    }
}

impl<C: Counters> Drop for KitControl<C> {
    fn drop(&mut self) {
        // A set may be dropped while it runs, and then no caller is left to tell.
        let _ = self.turn_off();
        self.dispose(drop);
    }
}
