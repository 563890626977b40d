//! `papi_error_codes`.

use std::io::Write;

use anyhow::Result;
use clap::Parser;
use rpapi_abi::errors::TEXTS;

use super::{SUCCESS, Status, Tool};
use crate::catalog::papi_version;
use crate::layout;

const RULE_WIDTH: usize = 34;

/// Lists the error codes of the C interface, with their texts.
#[derive(Parser)]
pub(super) struct ErrorCodes;

impl Tool for ErrorCodes {
    const NAME: &str = "papi_error_codes";
    const STATUS_AFTER_HELP: Status = SUCCESS;

    fn run(self, out: &mut dyn Write) -> Result<Status> {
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
        Ok(SUCCESS)
    }
}
