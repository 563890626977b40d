//! The environment variables, which a process reads when its first region begins.

#![forbid(unsafe_code)]

use std::env;
use std::path::PathBuf;

use rpapi_os::process::trusted_variable;

#[derive(Clone, Debug, Default)]
pub(super) struct Options {
    pub(super) events: String,
    /// Where the folder of reports goes. It is absolute, because the program may change directory.
    pub(super) directory: PathBuf,
    pub(super) aggregate: bool,
    pub(super) multiplex: bool,
    pub(super) print_report: bool,
    pub(super) verbose: bool,
}

impl Options {
    /// `PAPI_HL_THREAD_MULTIPLE=0` is not read: it saves PAPI a lock, and there is none here.
    pub(super) fn from_environment() -> Self {
        let text = |name: &str| Some(env::var_os(name)?.to_string_lossy().into_owned());
        let flag = |name| text(name).is_some_and(|value| is_on(&value));
        let directory = trusted_variable("PAPI_OUTPUT_DIRECTORY");
        let directory = PathBuf::from(directory.unwrap_or_else(|| ".".into()));
        Self {
            events: text("PAPI_EVENTS").unwrap_or_default(),
            directory: std::path::absolute(&directory).unwrap_or(directory),
            aggregate: flag("PAPI_HL_AGGREGATE"),
            multiplex: flag("PAPI_MULTIPLEX"),
            print_report: flag("PAPI_REPORT"),
            verbose: flag("PAPI_HL_VERBOSE"),
        }
    }
}

fn is_on(value: &str) -> bool {
    let value = value.trim().to_ascii_lowercase();
    !["", "0", "no", "off", "false"].contains(&value.as_str())
}
