//! `papi_avail`.

use std::io::{self, Write};

use anyhow::Result;
use clap::{Arg, ArgAction, ArgMatches, Args};
use rpapi_highlevel::EventCode;
use rpapi_highlevel::presets::Subjects;

use crate::catalog::{Machine, Native, Preset, SUBJECTS};
use crate::escape::line;
use crate::layout::{self, WIDTH};

const TITLE: &str = "Available PAPI preset and user defined events plus hardware information.";

/// Lists the preset events, and opens each to see whether this machine can count it.
#[derive(Args)]
#[command(args = SUBJECTS.map(subject_flag))]
pub(crate) struct Avail {
    /// List only the presets that can be counted
    #[arg(short, long)]
    avail: bool,
    /// The same as -a, since every preset is checked
    #[arg(short, long)]
    check: bool,
    /// Show how each preset is counted
    #[arg(short, long)]
    detail: bool,
    /// Describe one event, preset or native
    #[arg(short, value_name = "EVENTNAME")]
    event: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

fn subject_flag((_, flag, help): (Subjects, &'static str, &'static str)) -> Arg {
    let argument = Arg::new(flag).long(flag).action(ArgAction::SetTrue);
    argument.help(help).help_heading("Subjects (they add up)")
}

/// The subjects whose flags were given, or all.
fn subjects(matches: &ArgMatches) -> Subjects {
    let given = SUBJECTS.iter().filter(|row| matches.get_flag(row.1));
    let subjects = given.map(|row| row.0).reduce(Subjects::union);
    subjects.unwrap_or(Subjects::all())
}

impl Avail {
    pub(super) fn run(self, matches: &ArgMatches, out: &mut dyn Write) -> Result<()> {
        let machine = Machine::probe()?;
        if !self.json {
            layout::heading(out, TITLE, &machine)?;
        }
        match &self.event {
            Some(name) => self.describe(out, &machine, name),
            None => self.list(out, &machine, subjects(matches)),
        }
    }

    fn list(&self, out: &mut dyn Write, machine: &Machine, subjects: Subjects) -> Result<()> {
        let only_available = self.avail || self.check;
        let mut presets = Preset::all()?;
        presets.extend(Preset::of_components()?);
        presets.retain(|preset| preset.is_about(subjects));
        presets.extend(Preset::of_user()?);
        presets.retain(|preset| preset.available || !only_available);
        if self.json {
            return Ok(layout::json(out, machine, "presets", &presets)?);
        }

        let (built_in, of_user) =
            presets.split_at(presets.partition_point(|preset| preset.code.is_preset()));
        let (standard, of_components) = built_in.split_at(
            built_in.partition_point(|preset| preset.code < EventCode::FIRST_COMPONENT_PRESET),
        );
        self.table(out, "PAPI Preset Events", standard)?;
        if !of_components.is_empty() {
            self.table(out, "PAPI Component Preset Events", of_components)?;
        }
        if !of_user.is_empty() {
            writeln!(out)?;
            self.table(out, "User Defined Events", of_user)?;
        }
        summary(out, machine, &presets, only_available)?;
        // Otherwise the summary has given it as the reason.
        if presets.iter().any(|preset| preset.available) {
            out.flush()?;
            machine.remark_on_limitation();
        }
        Ok(())
    }

    fn table(&self, out: &mut dyn Write, title: &str, presets: &[Preset]) -> io::Result<()> {
        layout::rule(out, "=", WIDTH)?;
        writeln!(out, "  {title}")?;
        layout::rule(out, "=", WIDTH)?;
        if self.detail {
            detailed_table(out, presets)
        } else {
            layout::preset_table(out, presets, !(self.avail || self.check))
        }
    }

    fn describe(&self, out: &mut dyn Write, machine: &Machine, name: &str) -> Result<()> {
        let code = match EventCode::named(name) {
            Err(error) if !self.json => return Ok(layout::not_found(out, name, &error)?),
            code => code?,
        };
        if !code.is_native() {
            let preset = Preset::probe(code)?;
            if self.json {
                layout::json(out, machine, "presets", &[preset])?;
            } else {
                preset_page(out, &preset)?;
            }
        } else {
            let mut event = Native::describe(code)?;
            event.check();
            if self.json {
                layout::json(out, machine, "events", &[event])?;
            } else {
                native_page(out, &event)?;
            }
        }
        Ok(())
    }
}

fn detailed_table(out: &mut dyn Write, presets: &[Preset]) -> io::Result<()> {
    writeln!(out, "Symbol       Event Code Count   |Short Description|")?;
    for field in [
        "Long Description",
        "Developer's Notes",
        "Derived",
        "PostFix",
    ] {
        writeln!(out, " |{field}|")?;
    }
    writeln!(out, " Native Code[n]: <hex> |name|")?;
    for preset in presets {
        let description = line(&preset.description);
        let (code, count) = (preset.code.raw(), preset.native_events.len());
        let short = line(preset.short_description);
        writeln!(out, "{}\t{code:#x}\t{count}\t|{short}|", preset.name)?;
        for field in [&description, preset.note, preset.derived, &preset.postfix] {
            writeln!(out, " |{}|", line(field))?;
        }
        for (index, event) in preset.native_events.iter().enumerate() {
            operand(out, index, event)?;
        }
    }
    Ok(())
}

fn operand(out: &mut dyn Write, index: usize, event: &Native) -> io::Result<()> {
    let (code, name) = (event.code.raw(), line(event.name));
    writeln!(out, " Native Code[{index}]: {code:#x} |{name}|")
}

fn summary(
    out: &mut dyn Write,
    machine: &Machine,
    presets: &[Preset],
    only_available: bool,
) -> io::Result<()> {
    let available = presets.iter().filter(|preset| preset.available).count();
    let derived = presets.iter().filter(|preset| preset.is_derived()).count();
    if only_available {
        write!(out, "Of {available} available events, ")?;
    } else {
        let possible = presets.len();
        write!(
            out,
            "Of {possible} possible events, {available} are available, of which "
        )?;
    }
    let verb = if derived == 1 { "is" } else { "are" };
    writeln!(out, "{derived} {verb} derived.\n")?;
    if available == 0 {
        write!(out, "No events detected!  ")?;
        match &machine.limitation {
            Some(limitation) => writeln!(out, "The reason: {limitation}\n")?,
            None => writeln!(out, "papi_avail -e NAME says why a preset is missing.\n")?,
        }
    }
    Ok(())
}

fn value(out: &mut dyn Write, label: &str, value: &str) -> io::Result<()> {
    writeln!(out, "{label:<30}{}", line(value))
}

fn text(out: &mut dyn Write, label: &str, text: &str) -> io::Result<()> {
    writeln!(out, "{label:<29}|{}|", line(text))
}

fn preset_page(out: &mut dyn Write, preset: &Preset) -> io::Result<()> {
    let count = preset.native_events.len().to_string();
    value(out, "Event name:", preset.name)?;
    value(out, "Event Code:", &format!("{:#x}", preset.code.raw()))?;
    value(out, "Number of Native Events:", &count)?;
    text(out, "Short Description:", preset.short_description)?;
    text(out, "Long Description:", &preset.description)?;
    text(out, "Developer's Notes:", preset.note)?;
    text(out, "Derived Type:", preset.derived)?;
    text(out, "Postfix Processing String:", &preset.postfix)?;
    for (index, event) in preset.native_events.iter().enumerate() {
        operand(out, index, event)?;
        writeln!(out, " Number of Register Values: 0")?;
        let description = line(&event.description);
        writeln!(out, " Native Event Description: |{description}|\n")?;
    }
    match &preset.reason {
        Some(reason) => layout::unavailable(out, "PRESET", preset.name, reason),
        None => Ok(()),
    }
}

fn native_page(out: &mut dyn Write, event: &Native) -> io::Result<()> {
    value(out, "Event name:", event.name)?;
    value(out, "Event Code:", &format!("{:#x}", event.code.raw()))?;
    value(out, "Number of Register Values:", "0")?;
    text(out, "Description:", &event.description)?;
    match &event.reason {
        Some(reason) => layout::unavailable(out, "NATIVE", event.name, reason),
        None => Ok(()),
    }
}
