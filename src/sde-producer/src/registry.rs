//! Names, descriptions and group membership: what only registering and looking up need.
//!
//! There is no global lock. Libraries are spread over many registries by name, and counting and
//! reading use none.

#![forbid(unsafe_code)]

use crate::cells::Cells;
use crate::counter::{Content, Counter, Mode};
use crate::fault::{Fault, Result, check_heap};
use crate::handle::{Handle, Kind};
use crate::hash_table::{self, HashTable};
use crate::lock::{Guard, Lock};
use crate::slot::{self, Location, Retired, Slot};
use crate::{hazard, overflow};
use rpapi_os::fork;
use rustc_hash::FxBuildHasher;
use std::collections::{BTreeMap, VecDeque};
use std::ffi::{CStr, CString};
use std::hash::BuildHasher;
use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::SeqCst;

/// With `sde:::` before it and a terminator, a name fills `PAPI_event_info_t::symbol`.
pub(crate) const MAX_NAME_BYTES: usize = 1017;
/// An increment that races with unregistering may still land in the slot, so a slot rests until
/// this many others were freed after it.
const RESTING_SLOTS: usize = 64;

static REGISTRIES: [Lock<Registry>; 32] = [const { Lock::new(Registry::new()) }; 32];

/// Makes a forked child inherit every counter in a consistent state, and no held lock. Call before
/// taking any lock.
pub(crate) fn install_fork_handlers() {
    extern "C" fn before() {
        // With the registries held, no further slot lock can come into use.
        REGISTRIES.iter().for_each(Lock::hold_for_fork);
        slot::locks_in_use().for_each(Lock::hold_for_fork);
    }
    extern "C" fn in_parent() {
        slot::locks_in_use().for_each(Lock::release_after_fork);
        REGISTRIES.iter().for_each(Lock::release_after_fork);
    }
    extern "C" fn in_child() {
        hazard::forget_other_threads();
        in_parent();
    }
    /// Running the handlers twice is harmless.
    extern "C" fn install() {
        fork::add_handlers(Some(before), Some(in_parent), Some(in_child));
    }
    static ONCE: fork::Once = fork::Once::new();
    ONCE.call(install);
}

/// The registry of an event, or `None` if this is no event's name. A library's name may itself hold
/// `::`, so only what precedes the first one decides.
pub(crate) fn number_for(event: &[u8]) -> Option<u32> {
    let prefix = &event[..event.windows(2).position(|pair| pair == b"::")?];
    Some((hash(prefix) % REGISTRIES.len() as u64) as u32)
}

fn hash(bytes: &[u8]) -> u64 {
    FxBuildHasher.hash_one(bytes)
}

pub(crate) fn lock(number: u32) -> Result<Guard<'static, Registry>> {
    install_fork_handlers();
    let mut registry = REGISTRIES[number as usize].lock()?;
    registry.number = number;
    Ok(registry)
}

/// What is left to do after a change, once the registry is unlocked.
#[derive(Default)]
pub(crate) struct Deferred {
    retired: Vec<Retired>,
    needs_timer: bool,
}

impl Drop for Deferred {
    fn drop(&mut self) {
        if self.needs_timer {
            overflow::request_timer();
        }
    }
}

/// The registry's side of a slot.
pub(crate) struct Entry {
    pub(crate) slot: &'static Slot,
    /// `None` while the slot is free.
    name: Option<CString>,
    /// The library, or [`Handle::NONE`] while the slot is empty.
    pub(crate) owner: Handle,
    /// Boxed, because most events have none and a library may have a great many events.
    details: Option<Box<Details>>,
}

#[derive(Default)]
pub(crate) struct Details {
    /// A tool may hold any of them, so those of a published event are kept. Each is here once.
    descriptions: Vec<CString>,
    description: Option<usize>,
    /// The groups that the counter is in, which may be gone, and its position in each.
    pub(crate) groups: Vec<(Handle, usize)>,
    /// Of a group: the positions that members have left.
    pub(crate) free_positions: Vec<usize>,
}

impl Entry {
    pub(crate) fn details(&mut self) -> &mut Details {
        self.details.get_or_insert_default()
    }

    pub(crate) fn describe(&mut self, text: &CStr) {
        let is_published = self.slot.published.get().is_some();
        let Details {
            descriptions,
            description,
            ..
        } = self.details();
        if !is_published {
            descriptions.clear();
        }
        *description = descriptions
            .iter()
            .position(|known| **known == *text)
            .or_else(|| {
                descriptions.push(text.to_owned());
                Some(descriptions.len() - 1)
            });
    }

    /// Ties the slot to its name for ever, and returns the name.
    fn publish(&self) -> Option<&'static CStr> {
        let name = self.name.as_ref()?;
        Some(
            self.slot
                .published
                .get_or_init(|| Box::leak(Box::new(name.clone()))),
        )
    }
}

pub(crate) struct Registry {
    number: u32,
    entries: Vec<Entry>,
    /// The hash of each name, and the index of its entry.
    by_name: HashTable<(u64, u32)>,
    free: VecDeque<u32>,
    last_cells: Option<Cells>,
    /// The index of each library's record, by name.
    pub(crate) libraries: BTreeMap<CString, u32>,
}

impl Registry {
    const fn new() -> Self {
        Self {
            number: 0,
            entries: Vec::new(),
            by_name: hash_table::new(),
            free: VecDeque::new(),
            last_cells: None,
            libraries: BTreeMap::new(),
        }
    }

    /// `slot` belongs to this registry.
    pub(crate) fn entry(&mut self, slot: &Slot) -> &mut Entry {
        &mut self.entries[slot.location().entry as usize]
    }

    /// The slot of a registered counter.
    pub(crate) fn find(&self, name: &CStr) -> Option<&'static Slot> {
        self.slot_named(name, hash(name.to_bytes()))
            .filter(|slot| slot.is_live())
    }

    fn slot_named(&self, name: &CStr, hash: u64) -> Option<&'static Slot> {
        let candidates = self.by_name.iter_hash(hash);
        let mut entries = candidates.map(|&(_, index)| &self.entries[index as usize]);
        entries
            .find(|entry| entry.name.as_deref() == Some(name))
            .map(|entry| entry.slot)
    }

    /// The slot of a name, which is empty if the name is not registered.
    pub(crate) fn reserve(&mut self, name: CString) -> Result<&'static Slot> {
        let hash = hash(name.to_bytes());
        if let Some(slot) = self.slot_named(&name, hash) {
            return Ok(slot);
        }
        check_heap()?;
        self.by_name.try_reserve(1, |&(hash, _)| hash)?;
        let rested = if self.free.len() > RESTING_SLOTS {
            self.free.pop_front()
        } else {
            None
        };
        let index = rested.unwrap_or(self.entries.len() as u32);
        if rested.is_none() {
            self.entries.try_reserve(1)?;
            self.entries.push(Entry {
                slot: Slot::allocate(Location {
                    registry: self.number,
                    entry: index,
                })?,
                name: None,
                owner: Handle::NONE,
                details: None,
            });
        }
        let entry = &mut self.entries[index as usize];
        entry.name = Some(name);
        self.by_name
            .insert_unique(hash, (hash, index), |&(hash, _)| hash);
        Ok(entry.slot)
    }

    /// The slot's cells, set to 0.
    pub(crate) fn fresh_cells(&mut self, slot: &Slot) -> Cells {
        let cells = *slot
            .cells
            .get_or_init(|| *self.last_cells.insert(Cells::after(self.last_cells)));
        cells.set(0);
        cells
    }

    /// Puts a counter into an empty slot.
    pub(crate) fn register(
        &mut self,
        slot: &'static Slot,
        owner: Handle,
        (mode, content): (Mode, Content),
        deferred: &mut Deferred,
    ) -> Handle {
        let handle = slot.next_handle(content.kind());
        self.entry(slot).owner = owner;
        slot.fill(Counter {
            handle,
            mode,
            content,
            shared_baseline: AtomicI64::new(0),
        });
        // It was armed in advance, and has to be polled.
        deferred.needs_timer |= slot.arming.is_watched() && handle.is(Kind::Passive);
        handle
    }

    pub(crate) fn unregister(&mut self, slot: &'static Slot, deferred: &mut Deferred) {
        let details = self.entry(slot).details.take().unwrap_or_default();
        self.leave_groups(slot, details.groups);
        deferred.retired.extend(slot.empty());
        let entry = self.entry(slot);
        entry.owner = Handle::NONE;
        if slot.published.get().is_some() {
            entry.details().descriptions = details.descriptions;
        } else if let Some(name) = entry.name.take() {
            // No tool knows the code, so it can be given to another name.
            let (hash, index) = (hash(name.to_bytes()), slot.location().entry);
            if let Ok(known) = self.by_name.find_entry(hash, |&(_, other)| other == index) {
                known.remove();
            }
            if self.free.try_reserve(1).is_ok() {
                self.free.push_back(index);
            }
        }
    }

    /// Unregisters a library's counters, and returns false if memory ran out before the last.
    pub(crate) fn unregister_all(&mut self, library: Handle, deferred: &mut Deferred) -> bool {
        for index in 0..self.entries.len() {
            if self.entries[index].owner == library {
                if !deferred.retired.is_empty() && deferred.retired.try_reserve(1).is_err() {
                    return false;
                }
                self.unregister(self.entries[index].slot, deferred);
            }
        }
        true
    }

    fn leave_groups(&mut self, slot: &Slot, groups: Vec<(Handle, usize)>) {
        let is_gauge =
            || matches!(slot.enter(), Ok(Some(it)) if it.properties().is_ok_and(|it| it.instant));
        let takes_counts_away = !groups.is_empty() && !is_gauge();
        for (handle, position) in groups {
            let Ok(group_slot) = Slot::of(handle) else {
                continue;
            };
            self.entry(group_slot)
                .details()
                .free_positions
                .push(position);
            if let Ok(Some(counter)) = group_slot.enter()
                && let Content::Group(group) = &counter.content
                && takes_counts_away
            {
                group.note_loss();
            }
        }
    }
}

/// The code of an event for a tool, which may ask before the event is registered.
pub(crate) fn code_of(name: &CStr) -> Result<u32> {
    if name.count_bytes() > MAX_NAME_BYTES {
        return Err(Fault::BadName);
    }
    let mut registry = lock(number_for(name.to_bytes()).ok_or(Fault::NotAnEventName)?)?;
    let slot = registry.reserve(name.into())?;
    registry.entry(slot).publish();
    slot.pending.store(!slot.is_live(), SeqCst);
    Ok(slot.code)
}

/// The name of an event that is registered or pending. Only the first call for it takes a lock.
pub(crate) fn name_of(slot: &'static Slot) -> Result<&'static CStr> {
    if !slot.pending.load(SeqCst) && !slot.is_live() {
        return Err(Fault::Gone);
    }
    match slot.published.get() {
        Some(name) => Ok(name),
        None => lock(slot.location().registry)?
            .entry(slot)
            .publish()
            .ok_or(Fault::Gone),
    }
}

/// The description of an event, or else its name. It stays valid for ever.
pub(crate) fn description_of(slot: &'static Slot) -> Result<*const std::ffi::c_char> {
    let name = name_of(slot)?;
    let mut registry = lock(slot.location().registry)?;
    let details = registry.entry(slot).details.as_ref();
    let description = details.and_then(|it| it.descriptions.get(it.description?));
    Ok(description.map_or(name, CString::as_c_str).as_ptr())
}
