//! `papi_native_avail`.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use rpapi_highlevel::{ComponentId, EventCode};

use super::{FAILURE, SUCCESS, Status};
use crate::catalog::{Machine, Native, try_listing};
use crate::escape::line;
use crate::layout::{self, WIDTH};

const TITLE: &str = "Available native events and hardware information.";
const DESCRIPTION_WIDTH: usize = 66;

/// Lists the native events that this machine can count.
#[derive(Args)]
pub(crate) struct NativeAvail {
    /// Open each event once more, and mark with <NA> those that fail
    #[arg(short, long)]
    check: bool,
    /// Describe one event; the exit status is 0 only if it can be counted
    #[arg(short, value_name = "EVENTNAME")]
    event: Option<String>,
    /// List only the events whose names contain TEXT
    #[arg(short, value_name = "TEXT", allow_hyphen_values = true)]
    include: Option<String>,
    /// Leave out the events whose names contain TEXT
    #[arg(short = 'x', value_name = "TEXT", allow_hyphen_values = true)]
    exclude: Option<String>,
    /// Also list the software-defined events of this shared library, which is loaded for that
    #[arg(long, value_name = "FILE")]
    sde: Vec<PathBuf>,
    /// Leave out unit masks and qualifiers
    #[arg(long)]
    noqual: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// List only the events with a feature of the Itanium, that is, none
    #[arg(long, visible_aliases = ["dear", "iarr", "iear", "opcm"])]
    darr: bool,
    /// No effect: events have no groups
    #[arg(long)]
    nogroups: bool,
}

impl NativeAvail {
    pub(super) fn run(self, out: &mut dyn Write) -> Result<Status> {
        for library in &self.sde {
            #[expect(unsafe_code, reason = "the library's own code runs")]
            // SAFETY: the user vouches for the library by naming it.
            unsafe { rpapi_highlevel::load_sde_library(library) }?;
        }
        let machine = Machine::probe()?;
        if !self.json {
            layout::heading(out, TITLE, &machine)?;
        }
        match &self.event {
            Some(name) => self.describe(out, &machine, name),
            None => self.list(out, &machine).map(|()| SUCCESS),
        }
    }

    fn describe(&self, out: &mut dyn Write, machine: &Machine, name: &str) -> Result<Status> {
        let mut event = match EventCode::named(name) {
            Err(error) if !self.json => {
                layout::not_found(out, name, &error)?;
                return Ok(FAILURE);
            }
            code => Native::describe(code?)?,
        };
        self.examine(&mut event, true);
        let status = event.reason.as_ref().map_or(SUCCESS, |_| FAILURE);
        if self.json {
            layout::json(out, machine, "events", &[event])?;
        } else {
            page(out, &event)?;
        }
        Ok(status)
    }

    fn list(&self, out: &mut dyn Write, machine: &Machine) -> Result<()> {
        let mut events = Vec::new();
        let mut table_is_open = false;
        for component in rpapi_highlevel::components()? {
            let name = component.identity().name;
            let named = self
                .include
                .as_ref()
                .is_some_and(|text| text.contains(name));
            if let Some(found) = try_listing(component, named, || self.events_of(component)) {
                if !self.json {
                    table(out, name, &found)?;
                }
                table_is_open = !found.is_empty();
                events.extend(found);
            }
        }
        if self.json {
            return Ok(layout::json(out, machine, "events", &events)?);
        }
        if table_is_open {
            layout::rule(out, "-", WIDTH)?;
        }
        writeln!(out)?;
        layout::total(out, events.len())?;
        out.flush()?;
        machine.remark_on_limitation();
        Ok(())
    }

    fn events_of(&self, component: ComponentId) -> rpapi_highlevel::Result<Vec<Native>> {
        if matches!(component.status(), rpapi_highlevel::Status::Delayed)
            && !self.may_want(component)
        {
            return Ok(Vec::new());
        }
        let mut events = Native::of(component, |name| self.wants(name))?;
        for event in &mut events {
            self.examine(event, self.check);
        }
        Ok(events)
    }

    fn examine(&self, event: &mut Native, check: bool) {
        if check {
            event.check();
        }
        if self.noqual {
            event.qualifiers.clear();
        }
    }

    fn wants(&self, name: &str) -> bool {
        let included = self.include.as_ref().is_none_or(|text| name.contains(text));
        included && !self.excludes(name)
    }

    fn excludes(&self, name: &str) -> bool {
        self.darr
            || self
                .exclude
                .as_ref()
                .is_some_and(|text| name.contains(text))
    }

    /// False if the prefix of the component's events rules them all out, so it need not start.
    fn may_want(&self, component: ComponentId) -> bool {
        let name = component.identity().name;
        let other_prefix = self.include.as_ref().is_some_and(|text| {
            let prefix = text.split_once(":::").map(|(prefix, _)| prefix);
            prefix.map_or(text.starts_with("perf::"), |prefix| !name.ends_with(prefix))
        });
        !other_prefix && !self.excludes(&format!("{name}:::"))
    }
}

fn table(out: &mut dyn Write, component: &str, events: &[Native]) -> io::Result<()> {
    layout::rule(out, "=", WIDTH - 1)?;
    writeln!(out, " Native Events in Component: {component}")?;
    layout::rule(out, "=", WIDTH - 1)?;
    for (index, event) in events.iter().enumerate() {
        if index > 0 {
            layout::rule(out, "-", WIDTH)?;
        }
        let mark = event.reason.as_ref().map_or("", |_| "<NA>");
        writeln!(out, "| {:<73}{mark:>4}|", line(event.name))?;
        wrapped(out, &event.description)?;
        if let Some(reason) = &event.reason {
            wrapped(out, reason)?;
        }
        if !event.units.is_empty() {
            writeln!(out, "|     Units: {:<66}|", line(&event.units))?;
        }
        for qualifier in &event.qualifiers {
            writeln!(out, "|     :{:<72}|", line(&qualifier.suffix))?;
            wrapped(out, &qualifier.description)?;
        }
    }
    Ok(())
}

/// Breaks at a fixed column, so that a script can join the lines again.
fn wrapped(out: &mut dyn Write, text: &str) -> io::Result<()> {
    let characters: Vec<char> = line(text).chars().collect();
    characters.chunks(DESCRIPTION_WIDTH).try_for_each(|part| {
        let part = String::from_iter(part);
        writeln!(out, "|{:12}{part:<DESCRIPTION_WIDTH$}|", "")
    })
}

fn page(out: &mut dyn Write, event: &Native) -> io::Result<()> {
    writeln!(out, "Event name:     {}", line(event.name))?;
    writeln!(out, "Description:    {}", line(&event.description))?;
    // A name that has its qualifiers already gets no list of them.
    let is_bare = !event
        .name
        .replace(":::", "")
        .replace("::", "")
        .contains(':');
    if is_bare && !event.qualifiers.is_empty() {
        writeln!(out, "\nQualifiers:         Name -- Description")?;
    }
    for qualifier in event.qualifiers.iter().filter(|_| is_bare) {
        let name = format!(":{}", line(&qualifier.suffix));
        let description = line(&qualifier.description);
        writeln!(out, "      Info:   {name:>10} -- {description}")?;
    }
    let kind = if event.code.is_preset() {
        "PRESET"
    } else {
        "NATIVE"
    };
    match &event.reason {
        Some(reason) => layout::unavailable(out, kind, event.name, reason),
        None => Ok(()),
    }
}
