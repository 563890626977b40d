//! `papi_version`.

use std::io::Write;

use anyhow::Result;

use crate::catalog::papi_version;

pub(super) fn run(out: &mut dyn Write) -> Result<()> {
    writeln!(out, "PAPI Version: {}", papi_version())?;
    Ok(())
}
