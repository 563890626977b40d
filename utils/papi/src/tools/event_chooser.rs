//! `papi_event_chooser`.

use std::io::Write;

use anyhow::Result;
use clap::{Args, ValueEnum};

use crate::catalog::{Companions, Machine};
use crate::escape::line;
use crate::layout;

const TITLE: &str = "Event Chooser: Available events which can be added with given events.";
const RULE_WIDTH: usize = 73;

/// Lists the events that can be counted in one set with the given ones.
#[derive(Args)]
pub(crate) struct EventChooser {
    /// Which events to list
    #[arg(ignore_case = true)]
    kind: Kind,
    /// The events that the set holds already
    #[arg(required = true, value_name = "EVENTNAME")]
    events: Vec<String>,
}

#[derive(Clone, ValueEnum)]
#[value(rename_all = "UPPER")]
enum Kind {
    Native,
    Preset,
}

impl EventChooser {
    pub(super) fn run(self, out: &mut dyn Write) -> Result<()> {
        let machine = Machine::probe()?;
        layout::heading(out, TITLE, &machine)?;
        let companions = Companions::of(&self.events)?;
        let count = match self.kind {
            Kind::Native => natives(out, &companions)?,
            Kind::Preset => {
                let presets = companions.presets()?;
                layout::preset_table(out, &presets, false)?;
                presets.len()
            }
        };
        layout::rule(out, "-", RULE_WIDTH)?;
        layout::total(out, count)?;
        out.flush()?;
        machine.remark_on_limitation();
        Ok(())
    }
}

/// Lists the events of the active components. One that starts late is active if a given event is its.
fn natives(out: &mut dyn Write, companions: &Companions) -> Result<usize> {
    let mut count = 0;
    for component in rpapi_highlevel::components()?
        .filter(|id| matches!(id.status(), rpapi_highlevel::Status::Active))
    {
        for event in companions.natives(component)? {
            writeln!(out, "{}\t{:#x}", line(event.name), event.code.raw())?;
            writeln!(out, " |{}|", line(&event.description))?;
            for qualifier in &event.qualifiers {
                let code = event.qualified(qualifier)?.raw();
                // PAPI shows the name from its first colon on.
                let name = line(&event.qualified_name(qualifier));
                let (_, name) = name.split_once(':').unwrap_or_default();
                let description = line(&qualifier.description);
                writeln!(out, "    {code:#x}:{name}  |{description}|")?;
            }
            layout::rule(out, "-", RULE_WIDTH)?;
            count += 1;
        }
    }
    Ok(count)
}
