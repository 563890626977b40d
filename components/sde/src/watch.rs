//! An event that is armed for overflow: its alarm, and the reader that the poller uses.

#![forbid(unsafe_code)]

use std::ffi::CStr;
use std::sync::{Arc, Mutex};

use rpapi_engine::{Error, ErrorKind, Result, Sampling};
use rpapi_os::lock;
use rpapi_sde_abi::ValueType;

use crate::alarm::Alarm;
use crate::exit;
use crate::libsde::Libsde;
use crate::poller::{Polled, Poller};
use crate::reader::Reader;

pub(crate) struct Watch {
    libsde: &'static Libsde,
    code: u32,
    alarm: &'static Alarm,
    /// The set's raw value at the start.
    origin: i64,
    /// Absent for a created counter of our libsde.
    polling: Option<(Arc<Poller>, Arc<Probe>)>,
}

/// The poller's own view of the event. The set locks it only to start, and the poller takes no
/// signals, so a handler that restarts the set cannot have interrupted the lock's holder.
struct Probe {
    alarm: &'static Alarm,
    state: Mutex<ProbeState>,
}

struct ProbeState {
    reader: Reader,
    /// The raw value at the start, unless the counter has turned out to report its own changes.
    origin: Option<i64>,
    last_growth: f64,
}

impl Watch {
    pub(crate) fn new(
        libsde: &'static Libsde,
        name: &CStr,
        code: u32,
        sampling: Sampling,
    ) -> Result<Self> {
        let reader = Reader::open(libsde, name, code)?;
        let (is_number, reports_changes) = match &reader {
            Reader::Cursor(it) => (
                it.properties().value_type != ValueType::Address,
                it.properties().reports_changes,
            ),
            Reader::Shared(it) => (it.is_number(), false),
        };
        if !is_number {
            return Err(Error::new(
                ErrorKind::InvalidArgument,
                "a recorder, a quantile or a counting set cannot overflow; a recorder's :CNT can",
            ));
        }
        if !reports_changes {
            exit::precede_all_destructors();
        }
        let poller = (!reports_changes).then(Poller::shared).transpose()?;

        if let Reader::Shared(reader) = &reader {
            reader.count_arming(1);
        }
        libsde.set_threshold(code, sampling.threshold);
        let alarm = Alarm::take(sampling.threshold, sampling.notifier);
        let polling = poller.map(|poller| {
            let state = Mutex::new(ProbeState {
                reader,
                origin: None,
                last_growth: 0.0,
            });
            let probe = Arc::new(Probe { alarm, state });
            poller.add(probe.clone());
            (poller, probe)
        });
        Ok(Self {
            libsde,
            code,
            alarm,
            origin: 0,
            polling,
        })
    }

    /// Starts counting growth from the set's raw value. `total` is libsde's, if it is known.
    pub(crate) fn start(&mut self, raw: i64, total: Option<i64>) -> Result<()> {
        self.origin = raw;
        let Some((poller, probe)) = &self.polling else {
            self.alarm.start(self.code, total);
            return Ok(());
        };
        let mut state = lock(&probe.state);
        state.last_growth = 0.0;
        // Started after the set's own reader, this one never finds a crossing before the set does.
        state.origin = match &mut state.reader {
            Reader::Cursor(reader) => {
                let origin = reader.start()?.0;
                self.alarm.start(self.code, total);
                Some(origin)
            }
            Reader::Shared(reader) => {
                reader.start();
                self.alarm.start(self.code, None);
                reader.request_total();
                // Without a report it is no created counter, or one that is yet to be created.
                self.alarm.calibrate(0).then_some(raw)
            }
        };
        drop(state);
        poller.wake();
        Ok(())
    }

    pub(crate) fn stop(&self) {
        self.alarm.silence();
    }

    /// The set's raw value as last reported, for when libsde cannot be asked.
    pub(crate) fn latest(&self) -> i64 {
        self.origin.wrapping_add(self.alarm.latest())
    }

    /// Like `latest`, but never short of a crossing: reports from two threads may arrive swapped.
    pub(crate) fn reached(&self) -> i64 {
        self.origin
            .wrapping_add(self.alarm.latest().max(self.alarm.passed()))
    }

    /// In a forked child the poller's thread does not exist, and PAPI's libsde may be locked.
    pub(crate) fn discard_in_child(self) {
        self.alarm.release();
        if self.libsde.extension.is_some() {
            self.libsde.set_threshold(self.code, 0);
        }
        std::mem::forget(self);
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.alarm.silence();
        std::mem::forget(self.polling.take_if(|_| exit::has_abandoned_poller()));
        if let Some((poller, probe)) = &self.polling {
            poller.remove(&**probe);
            if let Reader::Shared(reader) = &lock(&probe.state).reader {
                reader.count_arming(-1);
            }
        }
        self.libsde.set_threshold(self.code, 0);
        self.alarm.release();
    }
}

impl Polled for Probe {
    fn poll(&self) -> Option<f64> {
        let mut state = lock(&self.state);
        let origin = state.origin.filter(|_| !self.alarm.is_silent())?;
        let (raw, is_double) = match &mut state.reader {
            Reader::Cursor(reader) => {
                let raw = reader.number().ok()??;
                let properties = reader.properties();
                if properties.reports_changes {
                    return None;
                }
                // Like a quiet counter, since the news of its registration may not arrive.
                if properties.value_type == ValueType::Pending {
                    return Some(0.0);
                }
                (raw, properties.value_type == ValueType::Double)
            }
            Reader::Shared(reader) => (reader.read().ok()?, false),
        };
        let (growth, whole) = if is_double {
            let growth = f64::from_bits(raw as u64) - f64::from_bits(origin as u64);
            (growth, growth as i64)
        } else {
            (raw.wrapping_sub(origin) as f64, raw.wrapping_sub(origin))
        };
        self.alarm.report(whole);
        let step = growth - std::mem::replace(&mut state.last_growth, growth);
        Some(step / self.alarm.threshold() as f64)
    }
}
