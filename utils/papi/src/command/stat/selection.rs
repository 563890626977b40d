//! From the events and groups that were asked for to those that can be counted here.

use anyhow::{Result, bail};
use rpapi_highlevel::regions::event_list;
use rpapi_highlevel::{ComponentId, EventCode};
use rpapi_report::{Metric, Uncounted};

use super::counters::{Counters, Refusal, component_by_prefix};
use super::inside::collect::add_once;
use super::usage;
use crate::command::groups::{Alias, Group};
use crate::command::pattern;

/// The events, and what is computed from them.
pub(in crate::command) struct Selection {
    pub(in crate::command) counters: Counters,
    pub(in crate::command) metrics: Vec<Metric>,
    pub(in crate::command) uncounted: Vec<Uncounted>,
    /// Which metrics are not measured, and why.
    pub(super) notes: Vec<String>,
}

impl Selection {
    pub(in crate::command) fn new(counters: Counters) -> Self {
        Self {
            counters,
            metrics: Vec::new(),
            uncounted: Vec::new(),
            notes: Vec::new(),
        }
    }

    /// Adds the events of a list with commas. A wrong name is an error, since the user is there to
    /// mend it; an event that this machine lacks is only noted.
    pub(super) fn add_list(&mut self, list: &str) -> Result<()> {
        for name in rpapi_highlevel::regions::split_events(list).map(str::trim) {
            if name.is_empty() {
                bail!("the list of events {list:?} has an empty name");
            }
            match self.add_matching(name) {
                Ok(_) => {}
                Err(refusal) if refusal.is_misspelt => bail!("event {name:?}: {}", refusal.reason),
                Err(refusal) => self.note(name, refusal.reason),
            }
        }
        Ok(())
    }

    /// Adds the events of `variable`, which has the syntax of `PAPI_EVENTS`, and then those of the default group.
    /// Returns how many of the uncounted are the former.
    pub(super) fn add_defaults(&mut self, mut group: Group, variable: &str) -> usize {
        for request in event_list::parse(variable, |name| EventCode::named(name).is_ok()) {
            if self.counters.spelling_of(request.name).is_none()
                && let Err(refusal) = self.counters.add(request.name)
            {
                self.note(
                    request.name,
                    format!("it is in PAPI_EVENTS, but {}", refusal.reason),
                );
            }
        }
        let (asked_for, has_hardware) = (self.uncounted.len(), self.counters.has_hardware_events());
        for alias in &mut group.events {
            // The user's must not be multiplexed for the sake of these.
            let is_software = |name: &String| rpapi_perf_event::is_software_event(name);
            if has_hardware && !alias.choices.first().is_some_and(is_software) {
                alias
                    .choices
                    .retain(|name| self.counters.spelling_of(name).is_some());
                alias.is_extra = true;
            }
            for name in &mut alias.choices {
                *name = self.counters.spelling_of(name).unwrap_or(name).to_owned();
            }
        }
        self.add_group(&group);
        asked_for
    }

    /// Adds what can be counted of a group. Groups are shared between machines, so no name is wrong.
    pub(in crate::command) fn add_group(&mut self, group: &Group) {
        let mut meanings = Vec::new();
        for alias in &group.events {
            let mut refusals = Vec::new();
            let names = alias.choices.iter().find_map(|choice| {
                let added = self.add_matching(choice);
                added.map_err(|refusal| refusals.push(refusal)).ok()
            });
            if names.is_none() && !alias.is_extra {
                self.note(name_of(alias), reason_for(alias, refusals));
            }
            meanings.push(names.map(|names| match &names[..] {
                [name] => name.clone(),
                _ => format!("({})", names.join(" + ")),
            }));
        }
        self.add_metrics(group, &meanings);
        if group.names_missing_metrics {
            self.note_missing_metrics(group, &meanings);
        }
    }

    fn note_missing_metrics(&mut self, group: &Group, meanings: &[Option<String>]) {
        let mut by_reason: Vec<(String, Vec<&str>)> = Vec::new();
        for metric in &group.metrics {
            let missing = |&alias: &usize| {
                meanings[alias].is_none() && metric.aliases().any(|it| it == alias)
            };
            let mut names = Vec::new();
            for alias in (0..meanings.len()).filter(missing) {
                add_once(&mut names, name_of(&group.events[alias]));
            }
            let reason = format!("it needs {}", names.join(", "));
            match by_reason.iter_mut().find(|(known, _)| *known == reason) {
                _ if names.is_empty() => {}
                Some((_, metrics)) => metrics.push(&metric.name),
                None => by_reason.push((reason, vec![&metric.name])),
            }
        }
        let faulty = group.faulty_metrics.iter();
        by_reason.extend(faulty.map(|(title, reason)| (reason.clone(), vec![&**title])));
        for (reason, metrics) in by_reason {
            let note = match metrics[..] {
                [one] => format!("The metric '{one}' was not measured: {reason}"),
                _ => format!(
                    "The metrics '{}' were not measured: each {}",
                    metrics.join("', '"),
                    &reason["it ".len()..]
                ),
            };
            add_once(&mut self.notes, note);
        }
        if group.needs_whole_cores && rpapi_machine::hardware().topology.threads_per_core > 1 {
            let note = "The group's metrics may be wrong: they assume one hardware thread per core \
                        (REQUIRE_NOHT), and this machine has SMT turned on";
            add_once(&mut self.notes, note.into());
        }
    }

    /// Adds those of a group's metrics whose events are counted anyway.
    pub(super) fn add_free_metrics(&mut self, group: &Group) {
        let counted = |choice: &String| {
            let mut names = self.counters.events.iter().map(|event| &event.name);
            names
                .find(|name| name.eq_ignore_ascii_case(choice))
                .cloned()
        };
        let aliases = group.events.iter();
        let meanings: Vec<_> = aliases
            .map(|alias| alias.choices.iter().find_map(counted))
            .collect();
        self.add_metrics(group, &meanings);
    }

    /// Of several metrics with one name, the first that can be computed is taken.
    fn add_metrics(&mut self, group: &Group, meanings: &[Option<String>]) {
        for metric in &group.metrics {
            if let Some(formula) = metric.substituted(|alias| meanings[alias].clone())
                && self.metrics.iter().all(|known| known.name != metric.name)
            {
                self.metrics.push(Metric {
                    name: metric.name.clone(),
                    unit: metric.unit.clone(),
                    formula,
                });
            }
        }
    }

    /// Adds an event, or each that matches a name with a `*`, and returns their names.
    fn add_matching(&mut self, name: &str) -> Result<Vec<String>, Refusal> {
        let mut names = vec![name.to_owned()];
        if name.contains('*') {
            names = candidates(name).map_err(|error| Refusal::because(error.message()))?;
            names.retain(|listed| pattern::matches_whole(listed, name));
        }
        if names.is_empty() {
            return Err(Refusal::because(
                "no event of this machine matches; see 'papi list'",
            ));
        }
        names.iter().try_for_each(|name| self.counters.add(name))?;
        Ok(names)
    }

    fn note(&mut self, name: &str, reason: String) {
        if self.uncounted.iter().all(|known| known.name != name) {
            let name = name.into();
            self.uncounted.push(Uncounted { name, reason });
        }
    }
}

fn name_of(alias: &Alias) -> &str {
    match &alias.foreign {
        Some(foreign) => &foreign.name,
        None => &alias.choices[0],
    }
}

/// Why none of an event's choices can be counted. Most spellings of a foreign event are no events at all.
fn reason_for(alias: &Alias, refusals: Vec<Refusal>) -> String {
    let is_guess = alias.foreign.is_some() && alias.choices.len() > 1;
    let mut telling = refusals
        .into_iter()
        .filter(|it| !(is_guess && it.is_misspelt));
    let obstacle = alias.foreign.as_ref().map_or("", |it| it.obstacle);
    telling.next().map_or(obstacle.into(), |it| it.reason)
}

/// The names among which a pattern's prefix chooses.
fn candidates(pattern: &str) -> rpapi_highlevel::Result<Vec<String>> {
    let prefix = pattern.split_once(":::").map(|(prefix, _)| prefix);
    if prefix.is_some_and(|prefix| prefix.eq_ignore_ascii_case(usage::COMPONENT)) {
        return Ok(usage::EVENTS.map(|event| event.name.into()).into());
    }
    let component = match (component_by_prefix(pattern), prefix) {
        (None, Some(prefix)) => Some(ComponentId::named(prefix)?),
        (found, _) => found.or(ComponentId::all().next()),
    };
    component.map_or(Ok(Vec::new()), ComponentId::event_names)
}
