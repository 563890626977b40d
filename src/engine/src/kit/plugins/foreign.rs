//! The library's side of the table: a plug-in as a component of the kit.
//!
//! Each call gives the plug-in an object that it made itself, on one thread at a time, which is all
//! that the table's rules ask of the library.

use std::borrow::Cow;
use std::ptr;
use std::sync::Arc;

use rpapi_kit::plugin::table::*;
use rpapi_kit::{About, Component, Counters, Event, Result, Target, Value};

use crate::kit::poison::Poison;

pub(super) struct Plugin {
    table: &'static Table,
    object: Object,
    about: About,
    /// Blown by a defect that shows as counters are freed, where no error can be returned.
    poison: Arc<Poison>,
}

pub(in crate::kit) struct ForeignCounters {
    table: &'static Table,
    object: Object,
    inherited: bool,
    poison: Arc<Poison>,
}

// SAFETY: the table's rules let any thread call a component.
unsafe impl Send for Plugin {}
// SAFETY: and its counters.
unsafe impl Send for ForeignCounters {}

impl Plugin {
    pub(super) fn create(table: &'static Table, poison: Arc<Poison>) -> Result<Self> {
        let (mut object, mut given) = (ptr::null_mut(), AboutV1::default());
        // SAFETY: the table's rules.
        unsafe { Failure::check(|out| (table.create)(&mut object, &mut given, out)) }?;
        // SAFETY: these texts last as long as the process.
        let lasting = |text: Text| match unsafe { text.get() } {
            Cow::Borrowed(text) => text,
            Cow::Owned(mended) => &*mended.leak(),
        };
        let mut about = About::new(lasting(given.name), lasting(given.description));
        about.version = lasting(given.version);
        about.starts_late = given.flags & STARTS_LATE != 0;
        about.attaches = given.flags & ATTACHES != 0;
        about.node_wide = given.flags & NODE_WIDE != 0;
        about.locks = given.flags & LOCKS != 0;
        Ok(Self {
            table,
            object,
            about,
            poison,
        })
    }
}

/// # Safety
/// `list` points to a `Vec<Event<usize>>`, and the event's texts last for the call.
unsafe extern "C" fn take_event(list: Object, given: &EventV1) {
    // An event whose meaning is newer than this library could only be reported wrongly.
    let Some(&meaning) = MEANINGS.get(given.meaning as usize) else {
        return;
    };
    // SAFETY: the caller's promise.
    unsafe {
        let mut event = Event::new(given.name.get(), given.description.get(), given.key)
            .unit(given.unit.get())
            .meaning(meaning);
        event.writable = given.flags & WRITABLE != 0;
        event.listed = given.flags & UNLISTED == 0;
        (*list.cast::<Vec<Event<usize>>>()).push(event);
    }
}

impl Component for Plugin {
    type Key = usize;
    type Counters = ForeignCounters;

    fn about(&self) -> About {
        self.about
    }

    fn start(&mut self) -> Result<()> {
        // SAFETY: the table's rules.
        unsafe { Failure::check(|out| (self.table.start)(self.object, out)) }
    }

    fn events(&self) -> Result<Vec<Event<usize>>> {
        let mut events = Vec::new();
        let list = ptr::from_mut::<Vec<Event<usize>>>(&mut events).cast();
        // SAFETY: the table's rules, and the list is what `take_event` expects.
        unsafe { Failure::check(|out| (self.table.events)(self.object, take_event, list, out)) }?;
        Ok(events)
    }

    fn open(&self, target: &Target) -> Result<ForeignCounters> {
        let (attached, mut object) = (target.attached.unwrap_or(0), ptr::null_mut());
        // SAFETY: the table's rules.
        unsafe {
            Failure::check(|out| (self.table.open)(self.object, attached, &mut object, out))
        }?;
        Ok(ForeignCounters {
            table: self.table,
            object,
            inherited: false,
            poison: Arc::clone(&self.poison),
        })
    }
}

impl Counters for ForeignCounters {
    type Key = usize;

    fn add(&mut self, key: &usize) -> Result<()> {
        // SAFETY: the table's rules, and the key is one that the plug-in gave.
        unsafe { Failure::check(|out| (self.table.add)(self.object, *key, out)) }
    }

    fn read(&mut self, values: &mut [Value]) -> Result<()> {
        let (first, count) = (values.as_mut_ptr(), values.len());
        // SAFETY: the table's rules, and whatever bits the plug-in stores are valid values.
        unsafe { Failure::check(|out| (self.table.read)(self.object, first, count, out)) }
    }

    fn start(&mut self) -> Result<()> {
        // SAFETY: the table's rules.
        unsafe { Failure::check(|out| (self.table.start_counters)(self.object, out)) }
    }

    fn stop(&mut self) -> Result<()> {
        // SAFETY: the table's rules.
        unsafe { Failure::check(|out| (self.table.stop_counters)(self.object, out)) }
    }

    fn write(&mut self, index: usize, value: Value) -> Result<()> {
        // SAFETY: the table's rules.
        unsafe { Failure::check(|out| (self.table.write)(self.object, index, &value, out)) }
    }

    fn discard_in_child(mut self) {
        self.inherited = true;
        drop(self);
    }
}

impl Drop for ForeignCounters {
    fn drop(&mut self) {
        let _ = self.poison.watch(|| {
            // SAFETY: the table's rules, and nothing follows a drop.
            unsafe { Failure::check(|out| (self.table.close)(self.object, self.inherited, out)) }
        });
    }
}
