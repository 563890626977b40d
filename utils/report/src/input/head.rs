//! Tells formats apart by their content, and finds whose file it is, from as little as it can.

use std::io::Read;

use anyhow::{Result, anyhow, bail, ensure};
use serde::de::{DeserializeSeed, Error, IgnoredAny, MapAccess};

use super::high_level;
use crate::Report;
use crate::json::{self, Budget, Members, Number, Object};
use crate::profile::Profile;
use crate::summary::Summary;

pub(super) const FOREIGN: &str = "it is not from papi stat, papi record or PAPI's high-level calls, nor one run that papi report has merged";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Format {
    Stat,
    HighLevel,
    Summary,
    Profile,
    MergedProfile,
}

impl Format {
    pub(crate) fn is_profile(self) -> bool {
        matches!(self, Self::Profile | Self::MergedProfile)
    }

    /// Whether `papi report` wrote it.
    pub(crate) fn is_merged(self) -> bool {
        matches!(self, Self::Summary | Self::MergedProfile)
    }
}

#[derive(Debug)]
pub(crate) struct Head {
    pub(crate) format: Format,
    pub(crate) rank: Option<u32>,
    /// Empty if it is not known.
    pub(crate) host: String,
    /// The launcher's name for the run, or nothing.
    pub(crate) job: String,
    /// How many ranks the launcher has started, if it says.
    pub(crate) job_size: Option<u32>,
    /// Stands for one start of one program. Empty in older files, and in PAPI's.
    pub(crate) origin: String,
    pub(crate) pid: Option<u32>,
    /// When the measurement began, in microseconds since 1970.
    pub(crate) started: Option<i64>,
    /// False if a later file may supersede this one.
    pub(crate) has_ended: bool,
}

/// The members that have come by. Ours come first, unless another tool has sorted them.
#[derive(Default)]
struct Seen {
    format: Option<Format>,
    version: Option<f64>,
    rank: Option<f64>,
    host: Option<String>,
    job: Option<String>,
    job_size: Option<f64>,
    origin: Option<String>,
    pid: Option<f64>,
    started: Option<f64>,
    /// Whether there is a member `exit`, and then whether it has a value.
    exit: Option<bool>,
    /// Whether the rest of the file can add nothing.
    is_enough: bool,
}

impl Head {
    pub(crate) fn read(input: impl Read) -> Result<Self> {
        let (mut seen, budget) = (Seen::default(), Budget::default());
        let walked = Members(&mut seen).deserialize(&mut budget.parser(input));
        if let Some(error) = walked.err().filter(|_| !seen.is_enough) {
            let may_be_ours = seen.format.is_some() || error.is_eof() || error.is_io();
            let reason = json::explain(error);
            return Err(if may_be_ours {
                reason
            } else {
                anyhow!(FOREIGN)
            });
        }
        let Some(format) = seen.format else {
            bail!(FOREIGN)
        };
        let (version, known) = match format {
            Format::Stat => (seen.version, Report::VERSION),
            Format::Summary => (seen.version, Summary::VERSION),
            Format::Profile | Format::MergedProfile => (seen.version, Profile::VERSION),
            Format::HighLevel => (seen.version.or(Some(1.0)), high_level::VERSION),
        };
        let Some(version) = version.filter(|&version| version >= 1.0) else {
            bail!("it is damaged: it has no version")
        };
        ensure!(
            version <= known.into(),
            "its format has version {version}, and this papi reads up to {known}; use a newer one"
        );
        let count = |number: Option<f64>| number.filter(|&it| it >= 0.0).map(|it| it as u32);
        Ok(Self {
            format,
            rank: count(seen.rank),
            host: seen.host.unwrap_or_default(),
            job: seen.job.unwrap_or_default(),
            job_size: count(seen.job_size),
            origin: seen.origin.unwrap_or_default(),
            pid: count(seen.pid),
            started: (seen.started.filter(|time| time.is_finite())).map(|time| time as i64),
            has_ended: seen.exit != Some(false),
        })
    }

    /// What the files of one run have in common. Empty if they do not say.
    pub(crate) fn run_name(&self) -> &str {
        if self.job.is_empty() {
            &self.origin
        } else {
            &self.job
        }
    }
}

impl Seen {
    /// Only an error can end serde's walk of an object before its end.
    fn stop<E: Error>(&mut self) -> Result<(), E> {
        self.is_enough = true;
        Err(E::custom("the head is complete"))
    }
}

impl Object for Seen {
    fn member<'de, A: MapAccess<'de>>(&mut self, key: &[u8], map: &mut A) -> Result<(), A::Error> {
        match key {
            b"format" => {
                self.format = match map.next_value::<String>()?.as_str() {
                    Report::FORMAT => Some(Format::Stat),
                    Summary::FORMAT => Some(Format::Summary),
                    Profile::FORMAT => Some(Format::Profile),
                    Profile::MERGED_FORMAT => Some(Format::MergedProfile),
                    _ => return Err(json::refuse(anyhow!(FOREIGN))),
                }
            }
            b"papi_version" | b"cpu in mhz" => {
                self.format.get_or_insert(Format::HighLevel);
                json::skip(map)?;
            }
            b"version" => self.version = Some(Number::next(map)?),
            b"rank" => self.rank = Some(Number::next(map)?),
            b"host" => self.host = Some(map.next_value()?),
            b"job" | b"run" => self.job = map.next_value()?,
            b"job_size" => self.job_size = Some(Number::next(map)?),
            b"origin" => self.origin = map.next_value()?,
            b"pid" => self.pid = Some(Number::next(map)?),
            b"started" => self.started = self.started.or(Some(Number::next(map)? * 1e6)),
            b"started_microseconds" => self.started = Some(Number::next(map)?),
            b"exit" => self.exit = Some(map.next_value::<Option<IgnoredAny>>()?.is_some()),
            b"threads" if self.format == Some(Format::HighLevel) => return self.stop(),
            _ => json::skip(map)?,
        }
        let has_place = self.rank.is_some() && self.host.is_some() && self.exit.is_some();
        match self.format.filter(|_| self.version.is_some()) {
            Some(Format::Summary | Format::MergedProfile) => self.stop(),
            Some(Format::Stat | Format::Profile) if has_place => self.stop(),
            _ => Ok(()),
        }
    }
}
