//! One component of another PAPI, and its event sets.

use std::ffi::c_int;

use rpapi_abi::*;
use rpapi_kit::{
    About, Component, Counters, Error, ErrorKind, Event, Meaning, Result, Target, Value,
};

use super::papi::{Description, Papi, text};

/// PAPI's components that read sensors without saying so. Their energy is a running total.
const SENSORS: [&str; 10] = [
    "amd_smi",
    "coretemp",
    "emon",
    "host_micpower",
    "lmsensors",
    "micpower",
    "nvml",
    "powercap_ppc",
    "rocm_smi",
    "sensors_ppc",
];
/// The others that count the whole node.
const NODE_WIDE: [&str; 9] = [
    "cray_pm",
    "cray_rapl",
    "infiniband",
    "lustre",
    "net",
    "pcp",
    "powercap",
    "rapl",
    "stealtime",
];

pub(super) struct Bridged {
    papi: &'static Papi,
    index: c_int,
    about: About,
    short_name: &'static str,
    /// The modifier that steps through an event's qualifiers.
    qualifiers: c_int,
    events: Vec<Event<Key>>,
}

#[derive(Clone, Copy)]
pub(super) struct Key {
    code: c_int,
    is_float: bool,
    /// Whether PAPI gives a total from before the start.
    is_total: bool,
}

pub(super) struct Set {
    papi: &'static Papi,
    handle: c_int,
    keys: Vec<Key>,
    /// At least one for each key, and for each of the component's counters, since `PAPI_write` copies that many.
    values: Vec<i64>,
    has_just_started: bool,
}

impl Bridged {
    pub(super) fn new(papi: &'static Papi, index: c_int, found: &'static Description) -> Self {
        let mut about = About::new(&found.name, &found.text)
            .version(&found.version)
            .locks();
        about.node_wide = SENSORS.contains(&about.name) || NODE_WIDE.contains(&about.name);
        Self {
            papi,
            index,
            about,
            short_name: &found.short_name,
            qualifiers: 0,
            events: Vec::new(),
        }
    }

    fn name(&self) -> &'static str {
        self.about.name
    }

    fn describe(&self, code: c_int) -> Option<Event<Key>> {
        let info = self
            .papi
            .event(code)
            .filter(|info| info.component_index == self.index)?;
        let symbol = text(&info.symbol);
        let name = symbol.rsplit(":::").next()?;
        let (is_sensor, is_float) = (
            SENSORS.contains(&self.name()),
            info.data_type == PAPI_DATATYPE_FP64,
        );
        let is_total = is_sensor && name.to_ascii_lowercase().contains("energy");
        let says_level =
            info.value_type == PAPI_VALUETYPE_ABSOLUTE || info.timescope == PAPI_TIMESCOPE_POINT;
        // Its floats are rates and shares.
        let is_level =
            !is_total && (says_level || is_sensor || is_float && self.name() == "intel_gpu");
        let meaning = match (is_level, is_float) {
            (false, false) => Meaning::Count,
            (false, true) => Meaning::FloatCount,
            (true, false) => Meaning::Level,
            (true, true) => Meaning::FloatLevel,
        };
        let mut description = text(&info.long_descr);
        for variant in self
            .papi
            .walk(code, self.qualifiers, self.index)
            .take(64)
            .filter_map(|it| self.papi.event(it))
        {
            let qualifier = text(&variant.symbol)
                .rsplit(':')
                .next()
                .unwrap_or_default()
                .to_owned();
            description += &format!(" [:{qualifier}]");
        }
        let key = Key {
            code,
            is_float,
            is_total,
        };
        Some(
            Event::new(name, description, key)
                .unit(text(&info.units))
                .meaning(meaning)
                .writable(),
        )
    }
}

impl Component for Bridged {
    type Key = Key;
    type Counters = Set;

    fn about(&self) -> About {
        self.about
    }

    fn start(&mut self) -> Result<()> {
        self.qualifiers = match super::initialize()? {
            0 | 1 => v7_0::PAPI_NTV_ENUM_UMASKS,
            _ => v7_2::PAPI_NTV_ENUM_UMASKS,
        };
        // This also starts a component that has put that off.
        let first = self
            .papi
            .walk(PAPI_NATIVE_MASK, v7_2::PAPI_ENUM_FIRST, self.index)
            .next();
        if let Some(reason) = self.papi.component(self.index).and_then(|it| it.failure) {
            return Err(Error::new(
                ErrorKind::Component,
                format!("the library in PAPI_BRIDGE says: {reason}"),
            ));
        }
        let later = first
            .into_iter()
            .flat_map(|first| self.papi.walk(first, v7_2::PAPI_ENUM_EVENTS, self.index));
        let codes = Vec::from_iter(first.into_iter().chain(later));
        self.events = codes
            .into_iter()
            .filter_map(|code| self.describe(code))
            .collect();
        Ok(())
    }

    fn events(&self) -> Result<Vec<Event<Key>>> {
        Ok(self.events.clone())
    }

    fn event_named(&self, name: &str) -> Option<Event<Key>> {
        let prefixes = [self.name(), self.short_name];
        self.describe(
            prefixes
                .iter()
                .find_map(|prefix| self.papi.code_of(format!("{prefix}:::{name}")))?,
        )
    }

    fn open(&self, _: &Target) -> Result<Set> {
        let (papi, mut handle) = (self.papi, PAPI_NULL);
        papi.check((papi.PAPI_create_eventset)(&mut handle))?;
        let values = vec![0; (papi.PAPI_num_cmp_hwctrs)(self.index).max(0) as usize];
        Ok(Set {
            papi,
            handle,
            keys: Vec::new(),
            values,
            has_just_started: false,
        })
    }
}

impl Set {
    fn pass(&mut self, function: unsafe extern "C" fn(c_int, *mut i64) -> c_int) -> Result<()> {
        // SAFETY: there is a value for each event of the set, and for each counter.
        self.papi
            .check(unsafe { function(self.handle, self.values.as_mut_ptr()) })
    }
}

impl Counters for Set {
    type Key = Key;

    fn add(&mut self, key: &Key) -> Result<()> {
        self.papi
            .check((self.papi.PAPI_add_event)(self.handle, key.code))?;
        self.keys.push(*key);
        self.values.push(0);
        Ok(())
    }

    fn start(&mut self) -> Result<()> {
        self.has_just_started = true;
        self.papi.check((self.papi.PAPI_start)(self.handle))
    }

    /// The first read is the baseline. With 0 there, a program gets the values that PAPI gives.
    fn read(&mut self, values: &mut [Value]) -> Result<()> {
        let is_baseline = std::mem::take(&mut self.has_just_started);
        if !is_baseline || self.keys.iter().any(|key| key.is_total) {
            self.pass(self.papi.PAPI_read)?;
        }
        for ((value, key), &bits) in values.iter_mut().zip(&self.keys).zip(&self.values) {
            let bits = if is_baseline && !key.is_total {
                0
            } else {
                bits
            };
            *value = if key.is_float {
                f64::from_bits(bits.cast_unsigned()).into()
            } else {
                bits.into()
            };
        }
        Ok(())
    }

    fn stop(&mut self) -> Result<()> {
        self.pass(self.papi.PAPI_stop)
    }

    /// Every event is written, in order, and PAPI takes them all at once.
    fn write(&mut self, index: usize, value: Value) -> Result<()> {
        self.values[index] = if self.keys[index].is_float {
            value.as_f64().to_bits().cast_signed()
        } else {
            value.as_i64()
        };
        if index + 1 < self.keys.len() {
            Ok(())
        } else {
            self.pass(self.papi.PAPI_write)
        }
    }

    fn discard_in_child(self) {
        std::mem::forget(self);
    }
}

impl Drop for Set {
    fn drop(&mut self) {
        (self.papi.PAPI_cleanup_eventset)(self.handle);
        (self.papi.PAPI_destroy_eventset)(&mut self.handle);
    }
}
