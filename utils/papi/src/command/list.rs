//! `papi list`: the events that can be counted here.

use std::io::Write;

use anstyle::Style;
use anyhow::{Result, bail};
use rpapi_highlevel::Status as ComponentStatus;

use super::groups::{self, Group};
use super::stat::usage;
use super::{pattern, style};
use crate::catalog::{Native, Preset};
use crate::escape::line;
use crate::tools::{SUCCESS, Status};

/// A longer name pushes its own description to the right, not those of the others.
const WIDEST_NAME: usize = 44;

/// Search the events that can be counted here, and the groups
///
/// On a terminal the list has headings and fits the window. In a pipe, each line has a name, its
/// kind, its unit and its description, separated by tabs. The exit status is 1 if nothing matches.
#[derive(clap::Args)]
pub(super) struct List {
    /// Text to look for in names and descriptions, in any letter case; * stands for any text
    pattern: Option<String>,
    /// Print the text of this group instead, to read it or to start your own from it
    #[arg(short, long, conflicts_with = "pattern")]
    group: Option<String>,
}

struct Row {
    name: String,
    kind: &'static str,
    unit: String,
    description: String,
}

impl List {
    pub(super) fn run(self, out: &mut dyn Write) -> Result<Status> {
        if let Some(name) = &self.group {
            let (_, text) = Group::load_with_text(name)?;
            out.write_all(text.as_bytes())?;
            return Ok(SUCCESS);
        }
        let pattern = self.pattern.unwrap_or_default().to_lowercase();
        let matches = |text: &str| pattern::occurs_in(text, &pattern);
        let (presets, absent): (Vec<_>, Vec<_>) = Preset::all()?
            .into_iter()
            .chain(Preset::of_user()?)
            .partition(|preset| preset.available);
        let mut rows: Vec<Row> = presets.into_iter().map(Row::of_preset).collect();
        for component in rpapi_highlevel::components()? {
            let name = component.identity().name;
            let is_named = pattern.split(':').next() == Some(name);
            match Native::of(component, |_| true) {
                Ok(events) => rows.extend(Row::of_natives(events)),
                Err(error) if is_named => bail!("{name} has no events here: {error}"),
                // That it does not work is for the doctor to say.
                Err(_) if matches!(component.status(), ComponentStatus::Disabled(_)) => {}
                Err(error) => crate::remark(format_args!("Note: {name} is not listed: {error}")),
            }
        }
        rows.extend(usage::EVENTS.iter().map(Row::of_usage));
        rows.extend(groups::names().into_iter().map(Row::of_group));
        rows.retain(|row| matches(&row.name) || matches(&row.description) || row.kind == pattern);
        if rows.is_empty() {
            let is_meant = |preset: &Preset| matches(preset.name) || matches(&preset.description);
            match absent.into_iter().find(is_meant) {
                Some(Preset {
                    name,
                    reason: Some(reason),
                    ..
                }) => {
                    bail!(
                        "nothing that can be counted here matches {pattern:?}; as for {name}, {reason}"
                    )
                }
                _ => bail!(
                    "nothing that can be counted here matches {pattern:?}; 'papi doctor' says what is missing"
                ),
            }
        }
        match style::terminal_width() {
            Some(width) => print_sections(&rows, width, out)?,
            None => {
                for Row {
                    name,
                    kind,
                    unit,
                    description,
                } in &rows
                {
                    writeln!(
                        out,
                        "{}\t{kind}\t{}\t{}",
                        line(name),
                        line(unit),
                        line(description)
                    )?;
                }
            }
        }
        Ok(SUCCESS)
    }
}

impl Row {
    fn of_preset(preset: Preset) -> Self {
        Self {
            name: preset.name.into(),
            kind: if preset.code.is_preset() {
                "preset"
            } else {
                "user"
            },
            unit: String::new(),
            description: preset.description,
        }
    }

    fn of_usage(event: &usage::UsageEvent) -> Self {
        Self {
            name: event.name.into(),
            kind: usage::COMPONENT,
            unit: event.unit.into(),
            description: event.description.into(),
        }
    }

    fn of_group(name: String) -> Self {
        Self {
            description: Group::load(&name)
                .map_or_else(|error| format!("{error:#}"), |group| group.about),
            name,
            kind: "group",
            unit: String::new(),
        }
    }

    /// The kernel's generic events have several names each. They get one row, under perf's name.
    fn of_natives(events: Vec<Native>) -> Vec<Self> {
        let is_generic =
            |name: &str| !name.contains([':', '/']) && name.contains(char::is_lowercase);
        let mut rows: Vec<Self> = Vec::new();
        for event in events
            .into_iter()
            .filter(|event| !event.name.starts_with("perf::"))
        {
            match rows.last_mut() {
                Some(first) if is_generic(event.name) && first.description == event.description => {
                    first.description += &format!(" (also {})", event.name);
                }
                _ => rows.push(Self {
                    name: event.name.into(),
                    kind: event.component,
                    unit: event.units,
                    description: event.description,
                }),
            }
        }
        rows
    }
}

fn print_sections(rows: &[Row], width: usize, out: &mut dyn Write) -> Result<()> {
    let [heading, faint] = [Style::new().bold(), Style::new().dimmed()].map(style::if_wanted);
    for (index, section) in rows.chunk_by(|one, next| one.kind == next.kind).enumerate() {
        let lengths = section.iter().map(|row| row.name.chars().count());
        let column = lengths.max().unwrap_or(0).min(WIDEST_NAME);
        let gap = if index == 0 { "" } else { "\n" };
        writeln!(out, "{gap}{heading}{}{heading:#}", section[0].kind)?;
        for row in section {
            let name = format!("  {:column$}  ", line(&row.name));
            let mut text = match row.unit.as_str() {
                "" => line(&row.description),
                unit => line(&format!("[{unit}] {}", row.description)),
            };
            let room = width.saturating_sub(name.chars().count());
            // One match is what the user looked for, so it is shown whole.
            if text.chars().count() > room && rows.len() > 1 {
                text = text
                    .chars()
                    .take(room.saturating_sub(3))
                    .collect::<String>()
                    + "...";
            }
            writeln!(out, "{name}{faint}{text}{faint:#}")?;
        }
    }
    Ok(())
}
