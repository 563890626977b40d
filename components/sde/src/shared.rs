//! Reading through PAPI's libsde, which tells neither types nor modes and has one baseline for all
//! readers of a counter.
//!
//! A lone reader resets the counter, as PAPI does, and so is right for every type and mode. With
//! others running, what a reset takes from them goes into a ledger, which they add to their reads.
//!
//! That libsde locks, so nothing here may be called from the overflow signal's handler.

use std::ffi::{CStr, CString};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rpapi_engine::{Error, ErrorKind, Result};

use crate::libsde::{Libsde, cannot_write, check};

const QUANTILE_SUFFIXES: [&str; 5] = [":MIN", ":Q1", ":MED", ":Q3", ":MAX"];

/// What the readers of one event share.
#[derive(Default)]
pub(crate) struct Ledger {
    running: usize,
    armed: usize,
    /// The sum of what resets have taken.
    taken: i64,
    /// The resets that took what could not be put into `taken`.
    losses: u64,
}

/// One reader of one event. Its raw value is what libsde gives, plus what was taken since its start.
pub(crate) struct Reader {
    libsde: &'static Libsde,
    name: CString,
    code: u32,
    ledger: Arc<Mutex<Ledger>>,
    running: bool,
    taken_before: i64,
    losses_before: u64,
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// As a double these bits would be subnormal or NaN, so they are an integer's.
fn is_integer(bits: i64) -> bool {
    bits.unsigned_abs() < 1 << 52
}

impl Reader {
    pub(crate) fn new(
        libsde: &'static Libsde,
        name: &CStr,
        code: u32,
        ledger: Arc<Mutex<Ledger>>,
    ) -> Self {
        Self {
            libsde,
            name: name.into(),
            code,
            ledger,
            running: false,
            taken_before: 0,
            losses_before: 0,
        }
    }

    pub(crate) fn start(&mut self) {
        let mut ledger = lock(&self.ledger);
        ledger.running += usize::from(!std::mem::replace(&mut self.running, true));
        (self.taken_before, self.losses_before) = (ledger.taken, ledger.losses);
    }

    pub(crate) fn stop(&mut self) {
        if std::mem::take(&mut self.running) {
            lock(&self.ledger).running -= 1;
        }
    }

    fn value(&self) -> Result<i64> {
        let mut value = 0;
        // SAFETY: any code is safe, and `value` is a place for the result.
        check(unsafe { (self.libsde.tool().read_counter)(self.code, &mut value) }).map(|()| value)
    }

    pub(crate) fn read(&self) -> Result<i64> {
        let ledger = lock(&self.ledger);
        if ledger.losses != self.losses_before {
            return Err(Error::new(
                ErrorKind::CountsLost,
                "another event set has reset a floating-point event of this one; PAPI's libsde \
                 cannot keep them apart, so use the libsde of rpapi",
            ));
        }
        Ok(self
            .value()?
            .wrapping_add(ledger.taken.wrapping_sub(self.taken_before)))
    }

    /// Whether reading the event gives a number, and not a copy. Arming is the only way to ask.
    fn probe_is_number(&self, ledger: &Ledger) -> bool {
        let name = self.name.to_bytes();
        if QUANTILE_SUFFIXES
            .iter()
            .any(|suffix| name.ends_with(suffix.as_bytes()))
        {
            return false;
        }
        ledger.armed > 0
            || (self.libsde.set_threshold(self.code, 1) >= 0
                && self.libsde.set_threshold(self.code, 0) >= 0)
    }

    pub(crate) fn is_number(&self) -> bool {
        self.probe_is_number(&lock(&self.ledger))
    }

    pub(crate) fn count_arming(&self, change: isize) {
        let mut ledger = lock(&self.ledger);
        ledger.armed = ledger.armed.saturating_add_signed(change);
    }

    /// Resets the counter, and returns the baseline that goes with that.
    pub(crate) fn reset(&mut self) -> i64 {
        let mut ledger = lock(&self.ledger);
        let disturbs = ledger.running > 1 && self.probe_is_number(&ledger);
        let before = disturbs.then(|| self.value());
        // SAFETY: any code is safe. If the reset fails, so will the next read.
        unsafe { (self.libsde.tool().reset_counter)(self.code) };
        if let Some(Ok(before)) = before
            && let Ok(after) = self.value()
            // A level is not reset, though it may have moved a little meanwhile.
            && after.unsigned_abs() < before.abs_diff(after)
        {
            if is_integer(before) {
                ledger.taken = ledger.taken.wrapping_add(before);
            } else {
                ledger.losses += 1;
            }
        }
        self.losses_before = ledger.losses;
        ledger.taken.wrapping_sub(self.taken_before)
    }

    pub(crate) fn write(&mut self, value: i64) -> Result<()> {
        // SAFETY: any code is safe.
        check(unsafe { (self.libsde.tool().write_counter)(self.code, value) })
            .map_err(|_| cannot_write())?;
        self.start();
        Ok(())
    }

    /// Makes a created counter report its total.
    pub(crate) fn nudge(&self) {
        let parts = self
            .name
            .to_str()
            .ok()
            .and_then(|name| name.split_once("::"));
        if let Some((Ok(library), Ok(name))) =
            parts.map(|(library, name)| (CString::new(library), CString::new(name)))
        {
            self.libsde.nudge(&library, &name);
        }
    }

    pub(crate) fn is_running(&self) -> bool {
        self.running
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        self.stop();
    }
}
