//! The `--json` output. `docs/utilities.md` describes it, and `tests/samples` pins it.

use std::io::{self, Write};

use serde::Serialize;

use crate::catalog::Machine;

/// Raised when a field is removed or changes its meaning, not when one is added.
const VERSION: u32 = 1;

/// The list that a utility prints.
#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Listing<'a> {
    Presets(&'a [crate::catalog::Preset]),
    Events(&'a [crate::catalog::Native]),
    Components(&'a [crate::catalog::Component]),
}

#[derive(Serialize)]
struct Document<'a> {
    version: u32,
    machine: &'a Machine,
    #[serde(flatten)]
    listing: Listing<'a>,
}

pub(crate) fn write(out: &mut dyn Write, machine: &Machine, listing: Listing) -> io::Result<()> {
    let document = Document {
        version: VERSION,
        machine,
        listing,
    };
    serde_json::to_writer_pretty(&mut *out, &document)?;
    writeln!(out)
}
