//! `papi_decode`.

use std::io::Write;

use anyhow::Result;
use clap::Parser;

use super::{FAILURE, SUCCESS, Status, Tool};
use crate::catalog::{Machine, Preset};
use crate::escape::{csv, csv_quoted};

/// Prints the presets' definitions on this machine as CSV.
#[derive(Parser)]
pub(super) struct Decode {
    /// Print only the presets that can be counted
    #[arg(short)]
    available: bool,
}

impl Tool for Decode {
    const NAME: &str = "papi_decode";
    const STATUS_AFTER_HELP: Status = FAILURE;

    fn run(self, out: &mut dyn Write) -> Result<Status> {
        let presets = if self.available {
            Preset::available()?
        } else {
            Preset::all()?
        };
        writeln!(
            out,
            "name,derived,postfix,short_descr,long_descr,note,[native,...]\n"
        )?;
        for preset in &presets {
            let description = csv_quoted(&preset.description);
            let mut fields = vec![csv(preset.name), csv(preset.derived), csv(&preset.postfix)];
            let note = (!preset.note.is_empty()).then(|| csv_quoted(preset.note));
            fields.extend([description.clone(), description, note.unwrap_or_default()]);
            fields.extend(preset.native_events.iter().map(|event| csv(event.name)));
            writeln!(out, "{}", fields.join(","))?;
        }
        out.flush()?;
        Machine::probe()?.remark_on_limitation();
        Ok(SUCCESS)
    }
}
