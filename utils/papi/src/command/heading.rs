//! What a report and a profile both say of the run that they come from.

use std::ffi::OsString;
use std::time::UNIX_EPOCH;

use rpapi_highlevel::regions::Launch;

pub(super) struct Heading {
    pub(super) rank: Option<u32>,
    pub(super) job: Option<String>,
    pub(super) host: String,
    pub(super) command: Vec<String>,
    pub(super) started: Option<u64>,
}

impl Heading {
    /// For a command that starts here and now.
    pub(super) fn of(command: &[OsString]) -> Self {
        let launch = Launch::detect(|name| std::env::var(name).ok());
        let (rank, job) = launch.map(|launch| (launch.rank, launch.run)).unzip();
        let words = command.iter().map(|word| word.to_string_lossy().into());
        Self {
            rank,
            job,
            host: rpapi_os::process::uname().map_or_else(
                |_| String::new(),
                |it| it.nodename().to_string_lossy().into(),
            ),
            command: words.collect(),
            started: UNIX_EPOCH.elapsed().ok().map(|time| time.as_secs()),
        }
    }
}
