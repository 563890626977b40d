//! `papi_error_codes`.

use std::io::Write;

use anyhow::Result;
use rpapi_abi::errors::TEXTS;

use crate::catalog::papi_version;
use crate::layout;

const RULE_WIDTH: usize = 34;

pub(super) fn run(out: &mut dyn Write) -> Result<()> {
    writeln!(out)?;
    layout::rule(out, "-", RULE_WIDTH)?;
    writeln!(out, "For PAPI Version: {}", papi_version())?;
    layout::rule(out, "-", RULE_WIDTH)?;
    for (index, text) in (0_i32..).zip(TEXTS) {
        writeln!(out, "Error code {:4}: {}", -index, text.to_string_lossy())?;
    }
    writeln!(out, "There are {} error codes defined", TEXTS.len())?;
    layout::rule(out, "-", RULE_WIDTH)?;
    writeln!(out)?;
    Ok(())
}
