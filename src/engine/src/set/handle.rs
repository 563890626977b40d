//! The public face of an event set.

#![forbid(unsafe_code)]

use std::ops::Deref;

use rpapi_os::fork::Gate;
use rpapi_os::heap;

use super::slot::QuickClaim;
use super::{Accumulate, Claim, Read, Reading, Reset, Set, quick, table};
use crate::overflow::Request;
use crate::threads::Thread;
use crate::{
    Caller, ComponentId, Coverage, Error, ErrorKind, EventCode, Meaning, Result, Settings,
};

/// The number by which an event set is known. Any thread may use it; a stale one gives an error,
/// until a new set takes the number.
///
/// A set counts the thread that starts it, unless its [`Settings`] say otherwise.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SetHandle(pub(super) u32);

/// An event set that is destroyed when it is dropped, and by nothing else.
#[derive(Debug)]
pub struct EventSet(SetHandle);

/// What an event set is doing.
#[derive(Clone, Debug)]
pub struct SetState {
    /// Whether it is counting.
    pub running: bool,
    /// Whether some event calls a handler on overflow.
    pub calls_handler: bool,
    /// Whether some event records its overflows.
    pub records: bool,
    /// Its options, with the defaults that it has taken from its components.
    pub settings: Settings,
}

/// Room for one value per event. The C interface does not know its arrays' lengths, so the set
/// says how much it needs.
pub trait Values {
    /// Whether the values go to the C interface; see [`Identity::truncates_for_c`](crate::Identity).
    const FOR_C: bool = false;

    /// The first `count` elements.
    fn room(&mut self, count: usize) -> Result<&mut [i64]>;
}

impl<T: AsMut<[i64]> + ?Sized> Values for &mut T {
    #[inline]
    fn room(&mut self, count: usize) -> Result<&mut [i64]> {
        let message = "the buffer needs one element for each event of the set";
        (**self)
            .as_mut()
            .get_mut(..count)
            .ok_or_else(|| Error::new(ErrorKind::BufferTooSmall, message))
    }
}

impl EventSet {
    /// An empty, stopped set.
    pub fn new() -> Result<Self> {
        SetHandle::insert(true).map(Self)
    }
}

impl Deref for EventSet {
    type Target = SetHandle;

    #[inline]
    fn deref(&self) -> &SetHandle {
        &self.0
    }
}

impl Drop for EventSet {
    fn drop(&mut self) {
        if let Ok(gate) = Gate::enter()
            && let Ok(set) = Claim::of(self.0)
        {
            set.destroy(&gate);
        }
    }
}

/// Calls that configure. They may lock and allocate.
impl SetHandle {
    /// Makes an empty, stopped set. It lasts until it is destroyed, or the library shuts down.
    pub fn create() -> Result<Self> {
        Self::insert(false)
    }

    fn insert(owned: bool) -> Result<Self> {
        let gate = Gate::enter()?;
        heap::check()?;
        let thread = Thread::current(&gate)?;
        thread.register();
        table::insert(&gate, |handle| Set::new(handle, thread, owned))
    }

    /// Destroys a set that is stopped and empty.
    pub fn destroy(self) -> Result<()> {
        let gate = Gate::enter()?;
        let set = Claim::of(self)?;
        set.check_stopped()?;
        let message = if set.owned {
            "the event set belongs to the library, which will destroy it"
        } else if !set.entries.is_empty() {
            "the event set still holds events; clean it up first"
        } else {
            set.destroy(&gate);
            return Ok(());
        };
        Err(Error::new(ErrorKind::InvalidArgument, message))
    }

    fn change<T>(self, change: impl FnOnce(&mut Set, &Gate) -> Result<T>) -> Result<T> {
        let gate = Gate::enter()?;
        Claim::of(self)?.change(&gate, |set| change(set, &gate))
    }

    /// A change that may keep more memory.
    fn extend(self, change: impl FnOnce(&mut Set, &Gate) -> Result<()>) -> Result<()> {
        self.change(|set, gate| heap::check().and_then(|()| change(set, gate)))
    }

    /// Adds an event, and opens it to be sure that it can be counted with the others.
    pub fn add_event(self, code: EventCode) -> Result<()> {
        self.extend(|set, gate| set.add(gate, code))
    }

    /// Adds the event called `name`.
    pub fn add_named(self, name: &str) -> Result<()> {
        self.extend(|set, gate| set.add(gate, EventCode::named(name)?))
    }

    /// Takes an event out. Later ones move up.
    pub fn remove_event(self, code: EventCode) -> Result<()> {
        self.change(|set, _| set.remove(code))
    }

    /// Takes out every event and forgets every option.
    pub fn clear(self) -> Result<()> {
        self.change(|set, _| {
            set.clear();
            Ok(())
        })
    }

    /// Confines an empty set to the events of one component.
    pub fn bind(self, component: ComponentId) -> Result<()> {
        self.extend(|set, gate| set.bind(gate, component))
    }

    /// Changes the set's options.
    pub fn configure(self, change: impl FnOnce(&mut Settings)) -> Result<()> {
        self.extend(|set, gate| {
            let mut settings = set.settings.clone();
            change(&mut settings);
            set.apply(gate, settings)
        })
    }

    /// Watches one of the first 64 events for overflow, or with `None` stops watching it.
    pub fn watch(self, code: EventCode, request: Option<Request>) -> Result<()> {
        match request {
            Some(_) => self.extend(|set, gate| set.watch(gate, code, request)),
            None => self.change(|set, gate| set.watch(gate, code, None)),
        }
    }

    /// How each event's values are to be interpreted.
    pub fn meanings(self) -> Result<Vec<Meaning>> {
        Ok(Claim::of(self)?.meanings().collect())
    }

    /// The coverage of each event that is multiplexed, from the start to the last read or the stop.
    pub fn coverages(self) -> Result<Vec<Option<Coverage>>> {
        Ok(Claim::of(self)?.coverages().collect())
    }

    /// Writes one value to each event, if their components allow it.
    pub fn write(self, mut values: impl Values) -> Result<()> {
        let _gate = Gate::enter()?;
        let mut set = Claim::of(self)?;
        let values = values.room(set.entries.len())?;
        set.write(values)
    }

    #[cold]
    fn open(self) -> Result<Claim> {
        let gate = Gate::enter()?;
        let mut set = Claim::of(self)?;
        set.change(&gate, |set| {
            set.component()?;
            if set.entries.is_empty() {
                let message = "the event set is empty; add an event first";
                return Err(Error::new(ErrorKind::InvalidArgument, message));
            }
            heap::check()?;
            if set.spoiled {
                set.warn_if_threads_are_lost();
                set.close();
            }
            set.open(&gate)
        })?;
        Ok(set)
    }
}

/// Calls that count and inspect. They claim the set, and otherwise lock or allocate only if a
/// component does. With one that does not, a signal handler may make them.
impl SetHandle {
    /// Takes a handle from the C interface. It is checked when it is used.
    pub const fn from_raw(handle: i32) -> Self {
        Self(handle as u32)
    }

    /// The handle in the C interface.
    pub const fn raw(self) -> i32 {
        self.0 as i32
    }

    /// Starts counting from zero. If an event was removed, or another thread used the set last,
    /// this first opens the events, and then does allocate.
    #[inline(always)]
    pub fn start(self) -> Result<()> {
        self.begin()?.map_or(Ok(()), quick::switch_on)
    }

    /// Starts the set. One on the quick path is returned, for the caller to switch it on: less is
    /// left to do, and be counted, after that than here.
    #[inline(never)]
    fn begin(self) -> Result<Option<QuickClaim>> {
        let mut set = Claim::of(self)?;
        if !set.ready || set.spoiled || set.caller() != Caller::Owner {
            // The gate is entered before a set is claimed, never after.
            drop(set);
            set = self.open()?;
        }
        set.start()?;
        set.into_quick()
            .map(Some)
            .or_else(|mut set| set.switch_on().map(|()| None))
    }

    /// Reads the counts since the start or the last reset; of a stopped set, the final ones.
    #[inline(always)]
    pub fn read(self, values: impl Values) -> Result<()> {
        self.perform(Read(values))
    }

    /// Like [`read`](Self::read), for a caller that has just read [`raw_ns`](rpapi_os::clock::raw_ns). Its
    /// own clocks then have their values at that time, for as long as it keeps the CPU, but may not be in order
    /// with those of other reads. The first call allocates.
    #[inline(always)]
    pub fn read_at(self, now: i64, values: &mut [i64]) -> Result<()> {
        #[inline(never)]
        fn in_full(handle: SetHandle, values: &mut [i64]) -> Result<()> {
            let mut set = Claim::of(handle)?;
            set.read(values)?;
            if set.renew_taps() {
                set.release_to_taps();
            }
            Ok(())
        }
        let is_read = Claim::with_taps(
            self,
            #[inline(always)]
            |taps| {
                if taps.len() != values.len() {
                    return false;
                }
                for (value, tap) in values.iter_mut().zip(taps) {
                    let Some(count) = tap.read(now) else {
                        return false;
                    };
                    *value = count;
                }
                true
            },
        );
        if is_read {
            Ok(())
        } else {
            in_full(self, values)
        }
    }

    /// Like [`read`](Self::read), but only [glances](crate::Control::glance) at each component.
    pub fn glance(self, values: impl Values) -> Result<()> {
        Claim::of(self)?.glance(values)
    }

    /// Adds the counts to `totals` and resets them, with no gap between the two.
    #[inline(always)]
    pub fn accumulate(self, totals: impl Values) -> Result<()> {
        self.perform(Accumulate(totals))
    }

    /// Sets the counts to zero.
    #[inline(always)]
    pub fn reset(self) -> Result<()> {
        self.perform(Reset)
    }

    #[inline(always)]
    fn perform(self, mut reading: impl Reading) -> Result<()> {
        #[inline(never)]
        fn out_of_line(handle: SetHandle, reading: impl Reading) -> Result<()> {
            reading.in_full(handle)
        }
        if reading.quickly(self) {
            return Ok(());
        }
        out_of_line(self, reading)
    }

    /// Stops counting; [`read`](Self::read) then gives the final values. The set is stopped even
    /// if this fails. Overflows that are still due are delivered as it returns.
    #[inline]
    pub fn stop(self) -> Result<()> {
        self.finish_stop(quick::switch_off(self), |_| Ok(()))
    }

    /// Stops counting and reads the final values.
    #[inline]
    pub fn stop_and_read(self, values: impl Values) -> Result<()> {
        self.finish_stop(quick::switch_off(self), |set| set.read_final(values))
    }

    #[inline(never)]
    fn finish_stop(
        self,
        quick: Option<QuickClaim>,
        finish: impl FnOnce(&mut Set) -> Result<()>,
    ) -> Result<()> {
        let mut set = quick.map_or_else(|| Claim::of(self), |claim| Ok(claim.into_claim()))?;
        let stopped = set.stop();
        if set.sampler.is_some() && set.end_sampling() {
            set.notify_owner_on_release();
        }
        stopped.and_then(|()| finish(&mut set))
    }

    /// The number of events.
    pub fn event_count(self) -> Result<usize> {
        Ok(Claim::of(self)?.entries.len())
    }

    /// Calls `visit` with the position and code of each event, and returns their number.
    pub fn each_event(self, mut visit: impl FnMut(usize, EventCode)) -> Result<usize> {
        let set = Claim::of(self)?;
        set.entries
            .iter()
            .enumerate()
            .for_each(|(index, entry)| visit(index, entry.code));
        Ok(set.entries.len())
    }

    /// Calls `visit` with each event's [meaning](Self::meanings) and [coverage](Self::coverages).
    pub fn each_meaning(self, mut visit: impl FnMut(Meaning, Option<Coverage>)) -> Result<()> {
        let set = Claim::of(self)?;
        for (meaning, coverage) in set.meanings().zip(set.coverages()) {
            visit(meaning, coverage);
        }
        Ok(())
    }

    /// The component that the set is bound to, or else that of its first event.
    pub fn component(self) -> Result<ComponentId> {
        Claim::of(self)?.component()
    }

    /// What the set is doing.
    pub fn state(self) -> Result<SetState> {
        let set = Claim::of(self)?;
        let mut watches = set.entries.iter().filter_map(|entry| entry.watch.as_ref());
        Ok(SetState {
            running: set.running,
            calls_handler: watches.clone().any(|watch| !watch.records()),
            records: watches.any(|watch| watch.records()),
            settings: set.settings.clone(),
        })
    }
}
