//! `papi_version`.

use std::io::Write;

use anyhow::Result;
use clap::Parser;

use super::{SUCCESS, Status, Tool};
use crate::catalog::papi_version;

/// Prints the version of PAPI that the library stands in for.
#[derive(Parser)]
pub(super) struct Version;

impl Tool for Version {
    const NAME: &str = "papi_version";
    const STATUS_AFTER_HELP: Status = SUCCESS;

    fn run(self, out: &mut dyn Write) -> Result<Status> {
        writeln!(out, "PAPI Version: {}", papi_version())?;
        Ok(SUCCESS)
    }
}
