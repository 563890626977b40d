//! Reading through PAPI's libsde, which tells neither types nor modes and has one baseline for all
//! readers of a counter.
//!
//! A lone reader resets the counter, as PAPI does, and so is right for every type and mode. With
//! others running, what a reset takes from them is added up, and they add that to their reads.
//!
//! That libsde locks, so nothing here may be called from the overflow signal's handler.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString};
use std::sync::{Arc, Mutex};

use rpapi_engine::{Error, ErrorKind, Result};
use rpapi_os::{fork, lock};

use crate::libsde::{Libsde, cannot_write, check};

const QUANTILE_SUFFIXES: [&str; 5] = [":MIN", ":Q1", ":MED", ":Q3", ":MAX"];

/// What the readers of one event share.
#[derive(Default)]
struct SharedState {
    running: usize,
    armed: usize,
    /// The sum of what resets have taken.
    taken: i64,
    /// The resets that took what could not be put into `taken`.
    losses: u64,
}

/// One reader of one event. Its raw value is what libsde gives, plus what was taken since its start.
pub(crate) struct SharedReader {
    libsde: &'static Libsde,
    name: CString,
    code: u32,
    state: Arc<Mutex<SharedState>>,
    running: bool,
    taken_before: i64,
    losses_before: u64,
}

/// Call inside the fork gate. A forked child starts afresh, because its parent's may be locked.
fn state_of(code: u32) -> Arc<Mutex<SharedState>> {
    type ByCode = BTreeMap<u32, Arc<Mutex<SharedState>>>;
    static ALL: Mutex<(u64, ByCode)> = Mutex::new((0, BTreeMap::new()));
    let (generation, all) = &mut *lock(&ALL);
    if std::mem::replace(generation, fork::generation()) != *generation {
        all.clear();
    }
    Arc::clone(all.entry(code).or_default())
}

/// As a double these bits would be subnormal or NaN, so they are an integer's.
fn is_integer(bits: i64) -> bool {
    bits.unsigned_abs() < 1 << 52
}

impl SharedReader {
    pub(crate) fn new(libsde: &'static Libsde, name: &CStr, code: u32) -> Self {
        Self {
            libsde,
            name: name.into(),
            code,
            state: state_of(code),
            running: false,
            taken_before: 0,
            losses_before: 0,
        }
    }

    pub(crate) fn start(&mut self) {
        let mut state = lock(&self.state);
        state.running += usize::from(!std::mem::replace(&mut self.running, true));
        (self.taken_before, self.losses_before) = (state.taken, state.losses);
    }

    pub(crate) fn stop(&mut self) {
        if std::mem::take(&mut self.running) {
            lock(&self.state).running -= 1;
        }
    }

    fn value(&self) -> Result<i64> {
        let mut value = 0;
        // SAFETY: any code is safe, and `value` is a place for the result.
        check(unsafe { (self.libsde.tool().read_counter)(self.code, &mut value) }).map(|()| value)
    }

    pub(crate) fn read(&self) -> Result<i64> {
        let state = lock(&self.state);
        if state.losses != self.losses_before {
            return Err(Error::new(
                ErrorKind::CountsLost,
                "another event set has reset a floating-point event of this one; PAPI's libsde \
                 cannot keep them apart, so use the libsde of rpapi",
            ));
        }
        Ok(self
            .value()?
            .wrapping_add(state.taken.wrapping_sub(self.taken_before)))
    }

    /// Whether reading the event gives a number, and not a copy. Arming is the only way to ask.
    fn probe_is_number(&self, state: &SharedState) -> bool {
        let name = self.name.to_bytes();
        if QUANTILE_SUFFIXES
            .iter()
            .any(|suffix| name.ends_with(suffix.as_bytes()))
        {
            return false;
        }
        state.armed > 0
            || (self.libsde.set_threshold(self.code, 1) >= 0
                && self.libsde.set_threshold(self.code, 0) >= 0)
    }

    pub(crate) fn is_number(&self) -> bool {
        self.probe_is_number(&lock(&self.state))
    }

    pub(crate) fn count_arming(&self, change: isize) {
        let mut state = lock(&self.state);
        state.armed = state.armed.saturating_add_signed(change);
    }

    /// Resets the counter, and returns the baseline that goes with that.
    pub(crate) fn reset(&mut self) -> i64 {
        let mut state = lock(&self.state);
        let disturbs = state.running > 1 && self.probe_is_number(&state);
        let before = disturbs.then(|| self.value());
        // SAFETY: any code is safe. If the reset fails, so will the next read.
        unsafe { (self.libsde.tool().reset_counter)(self.code) };
        if let Some(Ok(before)) = before
            && let Ok(after) = self.value()
            // A gauge is not reset, though it may have moved a little meanwhile.
            && after.unsigned_abs() < before.abs_diff(after)
        {
            if is_integer(before) {
                state.taken = state.taken.wrapping_add(before);
            } else {
                state.losses += 1;
            }
        }
        self.losses_before = state.losses;
        state.taken.wrapping_sub(self.taken_before)
    }

    pub(crate) fn write(&mut self, value: i64) -> Result<()> {
        // SAFETY: any code is safe.
        check(unsafe { (self.libsde.tool().write_counter)(self.code, value) })
            .map_err(|_| cannot_write())?;
        self.start();
        Ok(())
    }

    /// Makes a created counter report its total.
    pub(crate) fn request_total(&self) {
        let parts = self
            .name
            .to_str()
            .ok()
            .and_then(|name| name.split_once("::"));
        if let Some((Ok(library), Ok(name))) =
            parts.map(|(library, name)| (CString::new(library), CString::new(name)))
        {
            self.libsde.request_total(&library, &name);
        }
    }

    pub(crate) fn is_running(&self) -> bool {
        self.running
    }
}

impl Drop for SharedReader {
    fn drop(&mut self) {
        self.stop();
    }
}
