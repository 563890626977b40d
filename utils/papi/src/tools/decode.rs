//! `papi_decode`.

use std::io::{self, Write};

use anyhow::Result;
use clap::Args;
use rpapi_highlevel::presets;
use rpapi_perf_event::Table;

use crate::catalog::{Machine, Preset};
use crate::escape::{csv, csv_quoted};

const HEADING: &str = "name,derived,postfix,short_descr,long_descr,note,[native,...]\n";

/// Prints the presets' definitions on this machine as CSV.
#[derive(Args)]
pub(crate) struct Decode {
    /// Print only the presets that can be counted
    #[arg(short)]
    available: bool,
    /// Print the built-in table of this CPU instead, such as spr, amd64_fam19h_zen4 or arm_n1
    #[arg(long, value_name = "NAME")]
    cpu: Option<String>,
    /// Print the events of that table, with their raw codes
    #[arg(long, requires = "cpu")]
    events: bool,
    /// Print the names of the CPUs that have a table
    #[arg(long, exclusive = true)]
    cpus: bool,
}

impl Decode {
    pub(super) fn run(self, out: &mut dyn Write) -> Result<()> {
        match &self.cpu {
            Some(name) if self.events => events(out, table_of(name))?,
            Some(name) => definitions(out, table_of(name))?,
            None if self.cpus => writeln!(out, "{}", cpu_names().join("\n"))?,
            None => self.this_machine(out)?,
        }
        Ok(())
    }

    fn this_machine(&self, out: &mut dyn Write) -> Result<()> {
        let mut presets = Preset::all()?;
        presets.extend(Preset::of_user()?);
        writeln!(out, "{HEADING}")?;
        for preset in presets
            .iter()
            .filter(|preset| preset.available || !self.available)
        {
            row(
                out,
                [preset.name, preset.derived, &preset.postfix],
                [preset.short_description, &preset.description, preset.note],
                preset.native_events.iter().map(|event| event.name),
            )?;
        }
        out.flush()?;
        Machine::probe()?.remark_on_limitation();
        Ok(())
    }
}

fn cpu_names() -> Vec<&'static str> {
    Table::all().into_iter().map(Table::cpu_name).collect()
}

fn table_of(name: &str) -> Table {
    Table::named(name).unwrap_or_else(|| {
        let table = Table::in_place_of(name);
        crate::remark(format_args!(
            "Note: there is no table for {name:?}, so such a CPU gets those of the {} presets that it \
             can count. There are tables for {}.",
            table.cpu_name(),
            cpu_names().join(", ")
        ));
        table
    })
}

fn definitions(out: &mut dyn Write, table: Table) -> io::Result<()> {
    writeln!(out, "{HEADING}")?;
    for preset in presets::ALL {
        let Some(definition) = table.definition(preset.name) else {
            continue;
        };
        let formula = &definition.formula;
        row(
            out,
            [
                preset.name,
                formula.shape().papi_name(),
                &formula.listed_postfix(),
            ],
            [preset.description, preset.description, definition.note],
            formula.operands().iter().map(String::as_str),
        )?;
    }
    Ok(())
}

fn events(out: &mut dyn Write, table: Table) -> io::Result<()> {
    writeln!(out, "name,config,config1,description")?;
    for event in table.events() {
        let [config, config1, _] = event.config;
        let (name, text) = (csv(event.name), csv_quoted(event.text));
        writeln!(out, "{name},{config:#x},{config1:#x},{text}")?;
    }
    Ok(())
}

fn row<'a>(
    out: &mut dyn Write,
    name_kind_and_postfix: [&str; 3],
    [short, long, note]: [&str; 3],
    natives: impl Iterator<Item = &'a str>,
) -> io::Result<()> {
    let mut fields = Vec::from(name_kind_and_postfix.map(csv));
    let note = (!note.is_empty()).then(|| csv_quoted(note));
    fields.extend([
        csv_quoted(short),
        csv_quoted(long),
        note.unwrap_or_default(),
    ]);
    fields.extend(natives.map(csv));
    writeln!(out, "{}", fields.join(","))
}
