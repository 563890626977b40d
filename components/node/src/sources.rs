//! The components of sysfs, whose events each have files of their own.

#![forbid(unsafe_code)]

use std::borrow::Cow;
use std::cell::RefCell;
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use rpapi_kit::{About, Component, Counters, Error, ErrorKind, Event, Result, Target, Value};
use rpapi_os::intern;

use crate::amd::{self, table::Field};
use crate::file::{CounterFile, refusal};
use crate::power_pmu::{Meter, MeterId};
use crate::rising::Rising;
use crate::stamped::{Stamped, StampedFiles, between_updates};
use crate::wrapping::{Energy, Watcher};

/// Finds a component's events under the root of sysfs.
pub(crate) type Finder = fn(&Path) -> Result<Vec<Event<SysfsValue>>>;

/// A component such as `powercap`, `coretemp` or `amd_smi`.
#[derive(Debug)]
pub struct Sysfs {
    about: About,
    find: Finder,
    /// Why there may be no events, and the remedy.
    if_none: &'static str,
    root: Cow<'static, Path>,
    /// Shared by the event sets, so that a program of many threads gets only one more.
    watcher: RefCell<Weak<Watcher>>,
}

/// Where an event's values come from.
#[derive(Clone, Debug)]
pub enum SysfsValue {
    /// A number that is reported as it is.
    Gauge(PathBuf),
    /// Millionths, which are reported as a float.
    Millionths(PathBuf),
    /// A number that is reported in another unit.
    Scaled { path: PathBuf, times: i64, per: i64 },
    /// A field of an AMD GPU's table.
    GpuTable(PathBuf, Field),
    /// An AMD GPU's clock, with so many of the event's units to a megahertz.
    GpuClock(PathBuf, i64),
    /// Files of Cray's.
    Stamped(Stamped),
    /// A count that only grows, and may stick at a highest value.
    Count { path: PathBuf, ceiling: u64 },
    /// The sum of the energy of powercap zones, with so many of the event's units to a microjoule.
    Zones { zones: Vec<PathBuf>, step: u64 },
    /// The sum of counters of the power PMU, in nanojoules.
    Meters(Vec<MeterId>),
    /// An event that is there only for its description.
    Zero,
    /// An event that is there only to say why it cannot be counted.
    Refused(&'static str),
}

/// A source that is open.
enum Reader {
    Gauge(CounterFile, PathBuf),
    Millionths(CounterFile),
    Scaled(CounterFile, i64, i64),
    GpuTable(CounterFile, Field),
    GpuEnergy(CounterFile, Rising),
    GpuClock(CounterFile, i64),
    Stamped(StampedFiles),
    Count {
        file: CounterFile,
        rising: Rising,
        ceiling: u64,
        if_stuck: &'static str,
    },
    Zones(Vec<Arc<Energy>>, u64),
    Meters(Vec<Meter>),
    Zero,
}

/// The sources of one event set.
pub struct Readers {
    readers: Vec<Reader>,
    watcher: Arc<Watcher>,
    /// See [`Stamped::freshness`].
    freshness: Option<CounterFile>,
}

impl Sysfs {
    pub(crate) fn new(about: About, find: Finder, if_none: &'static str) -> Self {
        Self {
            about: about.node_wide(),
            find,
            if_none,
            root: Path::new("/sys").into(),
            watcher: RefCell::default(),
        }
    }

    #[cfg(test)]
    pub(crate) fn under(self, root: &Path) -> Self {
        let root = root.to_owned().into();
        Self { root, ..self }
    }
}

impl Component for Sysfs {
    type Key = SysfsValue;
    type Counters = Readers;

    fn about(&self) -> About {
        self.about
    }

    fn events(&self) -> Result<Vec<Event<SysfsValue>>> {
        let events = (self.find)(&self.root)?;
        if events.is_empty() {
            return Err(Error::new(ErrorKind::Component, self.if_none));
        }
        Ok(events)
    }

    fn open(&self, _: &Target) -> Result<Readers> {
        let shared = self.watcher.borrow().upgrade();
        let shared = shared.filter(|watcher| !watcher.is_inherited());
        let watcher = shared.unwrap_or_else(|| Arc::new(Watcher::new()));
        self.watcher.replace(Arc::downgrade(&watcher));
        Ok(Readers {
            readers: Vec::new(),
            watcher,
            freshness: None,
        })
    }
}

/// Whether to list an event, given what came of trying it. Programs add all that is listed, and some
/// files are for root alone or never have a value. Naming such an event gives the reason.
pub(crate) fn is_listed<T>(trial: &Result<T>) -> Result<bool> {
    Ok(rpapi_os::optional(trial.as_ref().map_err(Error::clone))?.is_some())
}

impl SysfsValue {
    /// Finds out whether it gives a value now.
    pub(crate) fn probe(&self) -> Result<()> {
        self.open().map(drop)
    }

    fn open(&self) -> Result<Reader> {
        let mut reader = match self {
            Self::Gauge(path) => Reader::Gauge(CounterFile::open(path)?, path.clone()),
            Self::Millionths(path) => Reader::Millionths(CounterFile::open(path)?),
            Self::Scaled { path, times, per } => {
                Reader::Scaled(CounterFile::open(path)?, *times, *per)
            }
            Self::GpuTable(path, Field::Energy) => {
                let rising = Rising::new(format_args!("the energy in {}", path.display()));
                Reader::GpuEnergy(CounterFile::open(path)?, rising)
            }
            Self::GpuTable(path, field) => Reader::GpuTable(CounterFile::open(path)?, *field),
            Self::GpuClock(path, step) => Reader::GpuClock(CounterFile::open(path)?, *step),
            Self::Stamped(source) => Reader::Stamped(source.open()?),
            Self::Count { path, ceiling } => Reader::Count {
                file: CounterFile::open(path)?,
                rising: Rising::new(path.display()),
                ceiling: *ceiling,
                if_stuck: intern(&format!(
                    "{} is stuck at its highest value; have it reset, as `perfquery -R` does",
                    path.display()
                )),
            },
            Self::Zones { zones, step } => {
                let zones = zones.iter().map(|zone| Energy::open(zone).map(Arc::new));
                Reader::Zones(zones.collect::<Result<_>>()?, *step)
            }
            Self::Meters(ids) => {
                Reader::Meters(ids.iter().map(Meter::open).collect::<Result<_>>()?)
            }
            Self::Zero => Reader::Zero,
            Self::Refused(reason) => return Err(Error::new(ErrorKind::Unsupported, *reason)),
        };
        reader.start()?;
        reader.read()?;
        Ok(reader)
    }
}

impl Reader {
    fn start(&mut self) -> Result<()> {
        match self {
            Self::Count { rising, .. } | Self::GpuEnergy(_, rising) => rising.start(),
            Self::Stamped(files) => files.start(),
            Self::Zones(zones, _) => zones.iter().try_for_each(|zone| zone.start())?,
            _ => {}
        }
        Ok(())
    }

    fn read(&mut self) -> Result<Value> {
        Ok(match self {
            Self::Gauge(file, _) => file.number::<i64>()?.into(),
            Self::Millionths(file) => (file.number::<i64>()? as f64 / 1e6).into(),
            Self::Scaled(file, times, per) => {
                let scaled =
                    i128::from(file.number::<i64>()?) * i128::from(*times) / i128::from(*per);
                i64::try_from(scaled).map_err(|_| file.no_value())?.into()
            }
            Self::GpuTable(file, field) => field.read(file)?.into(),
            Self::GpuEnergy(file, rising) => rising.check(Field::Energy.read(file)?)?.into(),
            Self::GpuClock(file, step) => (amd::megahertz(file)? * *step).into(),
            Self::Stamped(files) => files.read()?.into(),
            Self::Count {
                file,
                rising,
                ceiling,
                if_stuck,
            } => match rising.check(file.number()?)? {
                count if count == *ceiling => {
                    return Err(Error::new(ErrorKind::CountsLost, *if_stuck));
                }
                count => count.into(),
            },
            Self::Zones(zones, step) => {
                let total = sum(zones.iter().map(|zone| zone.read()))?;
                total.wrapping_mul(*step).into()
            }
            Self::Meters(meters) => sum(meters.iter().map(Meter::nanojoules))?.into(),
            Self::Zero => Value::default(),
        })
    }
}

fn sum(mut counts: impl Iterator<Item = Result<u64>>) -> Result<u64> {
    counts.try_fold(0_u64, |total, count| Ok(total.wrapping_add(count?)))
}

impl Counters for Readers {
    type Key = SysfsValue;

    fn add(&mut self, source: &SysfsValue) -> Result<()> {
        let reader = source.open()?;
        if let Reader::Zones(zones, _) = &reader {
            zones.iter().for_each(|zone| self.watcher.add(zone));
        }
        if let SysfsValue::Stamped(source) = source
            && let (Some(path), None) = (&source.freshness, &self.freshness)
        {
            self.freshness = Some(CounterFile::open(path)?);
        }
        self.readers.push(reader);
        Ok(())
    }

    fn start(&mut self) -> Result<()> {
        self.readers.iter_mut().try_for_each(Reader::start)
    }

    fn read(&mut self, values: &mut [Value]) -> Result<()> {
        let mut read_all = || {
            for (value, reader) in values.iter_mut().zip(&mut self.readers) {
                *value = reader.read()?;
            }
            Ok(())
        };
        match &self.freshness {
            Some(file) => between_updates(|| file.number(), read_all),
            None => read_all(),
        }
    }

    fn write(&mut self, index: usize, value: Value) -> Result<()> {
        let number = value.as_i64();
        let (Reader::Gauge(file, path), 0..) = (&self.readers[index], number) else {
            let message = "a limit cannot be negative";
            return Err(Error::new(ErrorKind::InvalidArgument, message));
        };
        // Programs write back a whole set, and the limits that they leave alone may be locked.
        if file.number::<i64>()? == number {
            return Ok(());
        }
        let opened = File::options().write(true).truncate(true).open(path);
        let written = opened.and_then(|mut file| file.write_all(number.to_string().as_bytes()));
        written.map_err(|cause| refusal(path, "write", &cause))
    }
}
