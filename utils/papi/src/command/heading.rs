//! What a report and a profile both say of the run that they come from.

use std::ffi::OsString;

use rpapi_highlevel::run::Run;

pub(super) struct Heading {
    pub(super) rank: Option<u32>,
    pub(super) job: Option<String>,
    pub(super) job_size: Option<u32>,
    pub(super) origin: Option<String>,
    pub(super) host: String,
    pub(super) command: Vec<String>,
    pub(super) started: Option<u64>,
    pub(super) started_microseconds: Option<u64>,
}

impl Heading {
    /// For a command that starts here and now.
    pub(super) fn of(command: &[OsString]) -> Self {
        let run = Run::detect();
        let words = command.iter().map(|word| word.to_string_lossy().into());
        let started_microseconds = u64::try_from(run.started).ok();
        Self {
            rank: run.rank(),
            job_size: run.launch.as_ref().and_then(|launch| launch.size),
            job: run.launch.map(|launch| launch.job),
            origin: Some(run.origin),
            host: run.host,
            command: words.collect(),
            started: started_microseconds.map(|time| time / 1_000_000),
            started_microseconds,
        }
    }
}
