//! Reading through our libsde, which tells types and modes and has a baseline for each reader.
//! Numbers are read without a lock or an allocation, so a signal handler may do so.

use rpapi_engine::{Error, ErrorKind, Result};
use rpapi_sde_abi::{Cursor, EINVAL, Extension, Properties, Reading, ValueType};

use crate::libsde::{cannot_write, check, properties_of};

/// One reader of one event. Its raw value is a gauge, or the growth since the start.
pub(crate) struct CursorReader {
    extension: &'static Extension,
    code: u32,
    cursor: Cursor,
    /// What the engine was told of the event, which stands once the event has been registered.
    properties: Properties,
    /// The event has not been seen registered since the last start.
    pending: bool,
    /// For a count that is not subtractable, the cursor moves on at each reset. These are the sum
    /// of the finished intervals, and the last sample of the present one.
    carried: i64,
    sampled: i64,
}

// SAFETY: a cursor may move between threads, and `&mut self` keeps it to one at a time.
unsafe impl Send for CursorReader {}

impl CursorReader {
    pub(crate) fn open(extension: &'static Extension, code: u32) -> Result<Self> {
        let mut properties = Properties::default();
        let status = (extension.properties)(code, &mut properties);
        // It may have been unregistered since its name was looked up. It is then pending.
        if status != EINVAL {
            check(status)?;
        }
        let cursor = (extension.open)(code);
        if cursor.is_null() {
            return Err(Error::new(
                ErrorKind::NoSuchEvent,
                "libsde does not know this event",
            ));
        }
        Ok(Self {
            extension,
            code,
            cursor,
            properties,
            pending: true,
            carried: 0,
            sampled: 0,
        })
    }

    pub(crate) fn properties(&self) -> Properties {
        self.properties
    }

    /// Returns the raw value, and the total that libsde reports changes against.
    pub(crate) fn start(&mut self) -> Result<(i64, i64)> {
        (self.pending, self.carried) = (true, 0);
        let mut total = Reading::default();
        // SAFETY: the cursor is open.
        let status = unsafe { (self.extension.start)(self.cursor, &mut total) };
        // With an event that is gone the set starts all the same, and reading it fails.
        if status != EINVAL {
            check(status)?;
        }
        if let Ok(properties) = properties_of(self.extension, self.code) {
            self.learn(properties)?;
        }
        let from_zero = self.properties.subtractable && !self.properties.instant;
        let raw = if from_zero {
            None
        } else {
            self.number().ok().flatten()
        };
        self.sampled = 0;
        Ok((raw.unwrap_or(0), total.bits))
    }

    /// Takes in what the event is now. It may have been registered anew, or a group have changed.
    fn learn(&mut self, now: Properties) -> Result<()> {
        if now.value_type == ValueType::Pending {
            return Ok(());
        }
        if self.properties.value_type == ValueType::Pending {
            self.properties = now;
        }
        let told = self.properties;
        let widens = (told.value_type, now.value_type) == (ValueType::Double, ValueType::Integer);
        let fits = if told.subtractable {
            told == Properties {
                writable: told.writable,
                ..now
            }
        } else {
            told.value_type == now.value_type || widens
        };
        self.pending = !fits;
        if fits { Ok(()) } else { Err(changed()) }
    }

    /// The raw value, or `None` if the event's value is a copy.
    #[inline]
    pub(crate) fn number(&mut self) -> Result<Option<i64>> {
        if self.properties.subtractable && !self.pending {
            self.read().map(Some)
        } else {
            self.sample()
        }
    }

    /// The value as libsde gives it.
    #[inline]
    pub(crate) fn read(&mut self) -> Result<i64> {
        let mut reading = Reading::default();
        // SAFETY: the cursor is open.
        check(unsafe { (self.extension.read)(self.cursor, &mut reading) }).map(|()| reading.bits)
    }

    #[inline(never)]
    fn sample(&mut self) -> Result<Option<i64>> {
        if self.pending {
            self.learn(properties_of(self.extension, self.code)?)?;
            return match (self.pending, self.properties.value_type) {
                (false, _) => self.number(),
                (true, ValueType::Pending) => Ok(Some(0)),
                // It is pending again, and the engine would take a 0 for its count.
                (true, _) => check(EINVAL).map(|()| None),
            };
        }
        if self.properties.value_type == ValueType::Address {
            return Ok(None);
        }
        let mut reading = Reading::default();
        // SAFETY: the cursor is open.
        check(unsafe { (self.extension.sample)(self.cursor, &mut reading) })?;
        self.sampled = match (self.properties.value_type, reading.value_type) {
            (ValueType::Double, ValueType::Integer) => (reading.bits as f64).to_bits() as i64,
            (ValueType::Integer, ValueType::Double) => return Err(changed()),
            _ => reading.bits,
        };
        Ok(Some(self.running_total()))
    }

    fn running_total(&self) -> i64 {
        if self.properties.value_type == ValueType::Double {
            (f64::from_bits(self.carried as u64) + f64::from_bits(self.sampled as u64)).to_bits()
                as i64
        } else {
            self.carried.wrapping_add(self.sampled)
        }
    }

    /// Begins a new interval at the last sample.
    pub(crate) fn move_baseline(&mut self, baseline: &mut i64) {
        if self.properties.subtractable {
            return;
        }
        // SAFETY: the cursor is open.
        unsafe { (self.extension.commit)(self.cursor) };
        if !self.properties.instant {
            (self.carried, self.sampled) = (self.running_total(), 0);
            *baseline = self.carried;
        }
    }

    pub(crate) fn is_writable(&self) -> bool {
        properties_of(self.extension, self.code).is_ok_and(|properties| properties.writable)
    }

    pub(crate) fn write(&mut self, value: i64) -> Result<()> {
        // SAFETY: the cursor is open.
        check(unsafe { (self.extension.write)(self.cursor, value) }).map_err(|_| cannot_write())?;
        (self.carried, self.sampled) = (0, value);
        Ok(())
    }
}

impl Drop for CursorReader {
    fn drop(&mut self) {
        // SAFETY: the cursor is open, and this is its last use.
        unsafe { (self.extension.close)(self.cursor) }
    }
}

fn changed() -> Error {
    Error::new(
        ErrorKind::CountsLost,
        "a software-defined event has changed its type or mode since it was added; start the set again",
    )
}
