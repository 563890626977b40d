//! From an event's name to one of NVIDIA's metrics on one device.

#![forbid(unsafe_code)]

use rpapi_engine::{Description, Error, ErrorKind, Result, Variant};

use super::chip::Kind;
use super::combining::Rule;
use super::{Chip, Device};
use crate::name::{Name, no_such_event};

/// One of NVIDIA's metrics, on one device.
#[derive(Clone)]
pub struct Metric {
    pub(crate) device: &'static Device,
    /// Whether its name gives the device.
    pub(crate) is_bound: bool,
    chip: &'static Chip,
    base: &'static str,
    kind: Kind,
    statistic: &'static str,
    /// NVIDIA's complete name.
    pub(super) name: String,
    pub(super) rule: Rule,
}

impl Metric {
    /// Unless the name gives a device, it is the first that has the metric.
    pub(crate) fn resolve(devices: &'static [Device], name: &Name) -> Result<Self> {
        let wanted = |device: &&Device| name.device.is_none_or(|number| number == device.number);
        let mut failure = None;
        for device in devices.iter().filter(wanted) {
            match device.chip() {
                Ok(chip) => {
                    if let Some(base) = chip.base_of(name.event) {
                        return Self::complete(device, chip, base, name);
                    }
                }
                Err(error) => failure = failure.or(Some(error)),
            }
        }
        Err(failure.unwrap_or_else(no_such_event))
    }

    /// NVIDIA writes the statistic after the base, and PAPI in a qualifier.
    fn complete(
        device: &'static Device,
        chip: &'static Chip,
        (base, kind): (&'static str, Kind),
        name: &Name,
    ) -> Result<Self> {
        let statistics = kind.statistics();
        let rest = &name.event[base.len()..];
        let first_word = rest.split('.').nth(1);
        let inline = statistics.iter().find(|&&known| Some(known) == first_word);
        let qualified = name.statistic.map(|word| {
            let known = statistics
                .iter()
                .find(|known| known.eq_ignore_ascii_case(word));
            known.ok_or_else(|| {
                let message = format!("the statistics of {base} are {}", statistics.join(", "));
                Error::new(ErrorKind::NoSuchEvent, message)
            })
        });
        let statistic = match (inline, qualified.transpose()?) {
            (Some(one), Some(other)) if one != other => {
                let message = "the name gives two statistics; leave one out";
                return Err(Error::new(ErrorKind::NoSuchEvent, message));
            }
            (one, other) => *one.or(other).unwrap_or(&statistics[0]),
        };
        let mut sub_metric = &rest[inline.map_or(0, |word| 1 + word.len())..];
        if sub_metric.is_empty() {
            sub_metric = kind.default_sub_metric();
        } else {
            let known = chip.sub_metrics(base, kind, statistic)?;
            if !known.iter().any(|known| known == sub_metric) {
                let statistics = statistics.iter().map(|word| format!(".{word}"));
                let endings: Vec<_> = statistics.chain(known).collect();
                let message = format!("{base} can be followed only by {}", endings.join(" "));
                return Err(Error::new(ErrorKind::NoSuchEvent, message));
            }
        }
        Ok(Self {
            device,
            is_bound: name.device.is_some(),
            chip,
            base,
            kind,
            statistic,
            name: format!("{base}.{statistic}{sub_metric}"),
            rule: Rule::of((base, kind), statistic, sub_metric, |counter| {
                chip.has_counter(counter)
            }),
        })
    }

    /// The same metric on another device, unless its name gives one or that device lacks it.
    pub(crate) fn moved_to(&self, device: &'static Device) -> Self {
        let name = Name {
            event: &self.name,
            statistic: None,
            device: None,
        };
        let moves = !self.is_bound && device.number != self.device.number;
        let moved = moves.then(|| Self::resolve(std::slice::from_ref(device), &name).ok());
        moved.flatten().unwrap_or_else(|| self.clone())
    }

    pub(crate) fn units(&self) -> String {
        self.chip.properties(&self.name).unwrap_or_default().1
    }

    /// Fails unless the values are whole numbers that add up over kernels.
    pub(crate) fn check_is_count(&self) -> Result<()> {
        let remedy = match self.kind {
            _ if self.rule == Rule::Count => return Ok(()),
            Kind::Counter if self.rule != Rule::Latest => {
                format!("record cuda:::{}.sum", self.base)
            }
            _ => "record the counters that it is made of".into(),
        };
        let message = format!(
            "{} is a mean or a ratio, and a profile holds whole numbers that add up; {remedy}, or \
             count it instead of sampling it",
            self.name
        );
        Err(Error::new(ErrorKind::Unsupported, message))
    }

    /// The metrics that must be collected for this one.
    pub(super) fn needs(&self) -> impl Iterator<Item = &String> {
        [&self.name].into_iter().chain(self.rule.weight())
    }

    /// The `details` take milliseconds to find out.
    pub(crate) fn describe(&self, devices: &[Device], details: bool) -> Description {
        let (text, units) = self.chip.properties(&self.name).unwrap_or_default();
        let mut description = Description::new(match text.trim_end_matches('.') {
            "" => "NVIDIA gives no description.".into(),
            text => format!("{text}."),
        });
        let is_constant = self.statistic == "max_rate" || self.name.ends_with(".peak_sustained");
        if self.rule == Rule::Latest && !is_constant {
            description.text += " Covers only the time since the previous read.";
        }
        if details {
            description.text += &self.details().unwrap_or_default();
        }
        description.units = units;
        description.meaning = self.rule.meaning();
        description.weight = self.rule.weight().map(|weight| match self.is_bound {
            true => format!("cuda:::{weight}:device={}", self.device.number),
            false => format!("cuda:::{weight}"),
        });

        let has_it = |device: &&Device| device.chip().is_ok_and(|c| c.base_of(self.base).is_some());
        let numbers = devices.iter().filter(has_it);
        let numbers: Vec<_> = numbers.map(|device| device.number.to_string()).collect();
        let statistics = self.kind.statistics().join(", ");
        description.variants = vec![
            Variant::new(
                format!("stat={}", self.statistic),
                format!("The statistic [{statistics}]"),
            ),
            Variant::new(
                format!("device={}", self.device.number),
                format!("The device [{}]", numbers.join(",")),
            ),
        ];
        description
    }

    fn details(&self) -> Result<String> {
        let needs: Vec<_> = self.needs().cloned().collect();
        let mut details = format!(" Numpass={}.", self.device.passes(&needs)?);
        let sub_metrics = self
            .chip
            .sub_metrics(self.base, self.kind, self.statistic)?;
        if !sub_metrics.is_empty() {
            details += &format!(" Sub-metrics: {}", sub_metrics.join(" "));
        }
        Ok(details)
    }
}
