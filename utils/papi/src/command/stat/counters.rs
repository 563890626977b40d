//! The events of a run, whichever component counts them and wherever they are read.

use anyhow::Context;
use rpapi_highlevel::regions::columns::ratio_formula;
use rpapi_highlevel::{ComponentId, Domain, Error, ErrorKind, EventCode, Result};
use rpapi_os::child::rusage;
use rpapi_report::{Event, Loss, LossKind, Meaning, Sample, Value};

use super::component_sets::{ComponentSets, Reach, Reading, Scope};
use super::usage::{self, UsageEvent};
use crate::command::unseen;

/// No program runs without one, so a count of 0 means that the kernel took the counters away.
const SIGN_OF_LIFE: &str = "page-faults";
/// It falls behind the command's CPU time if the kernel takes them from a child.
const CLOCK: &str = "task-clock";
const HIDDEN: &str = "the kernel does not let this user count a set-uid, set-gid or unreadable \
    program; run papi stat as the program's owner";

pub(in crate::command) struct Counters {
    pub(super) scope: Scope,
    /// Whether the command can be given the library that reads events inside it.
    pub(super) reads_inside: bool,
    pub(super) regions_count_all_threads: bool,
    components: Vec<ComponentSets>,
    /// Where each of `events` is read.
    places: Vec<Place>,
    pub(in crate::command) events: Vec<Event>,
    sign_of_life: Option<Place>,
    clock: Option<Place>,
}

#[derive(Clone, Copy)]
enum Place {
    Counted { sets: usize, index: usize },
    Usage(&'static UsageEvent),
    Inside,
}

/// Why an event cannot be counted.
pub(super) struct Refusal {
    pub(super) reason: String,
    /// Whether the name is wrong, and not merely of no use on this machine.
    pub(super) is_misspelt: bool,
}

/// The events' values since the start, and what kept any from being read.
pub(super) struct Snapshot {
    readings: Vec<Option<Reading>>,
    /// The nanoseconds of CPU time in which the counters ran, if the command was launched.
    counted_time: Option<i64>,
    pub(super) problems: Vec<String>,
}

impl Counters {
    /// Counters for the processes `pids` or, without any, for a command that this thread launches.
    /// They count in the kernel too if this user may.
    pub(in crate::command) fn new(pids: Vec<i32>, reads_inside: bool) -> Result<Self> {
        let mut counters = Self {
            scope: Scope {
                pids,
                domain: Domain::USER | Domain::KERNEL,
            },
            reads_inside,
            regions_count_all_threads: false,
            components: Vec::new(),
            places: Vec::new(),
            events: Vec::new(),
            sign_of_life: None,
            clock: None,
        };
        let cpu = ComponentId::at(0)?;
        match counters.sets_of(cpu, true) {
            Err(error) if error.is_shortage() => return Err(error),
            Err(_) => counters.scope.domain = Domain::USER,
            Ok(_) => {}
        }
        if counters.scope.pids.is_empty() {
            let [sign_of_life, clock] = [SIGN_OF_LIFE, CLOCK].map(|name| {
                match EventCode::named(name).and_then(|code| counters.open(code)) {
                    Err(error) if error.is_shortage() => Err(error),
                    opened => Ok(opened.ok().map(|(place, _)| place)),
                }
            });
            (counters.sign_of_life, counters.clock) = (sign_of_life?, clock?);
        } else {
            counters.sets_of(cpu, true)?;
        }
        Ok(counters)
    }

    pub(super) fn holds(&self, name: &str) -> bool {
        self.events.iter().any(|event| event.name == name)
    }

    /// The name under which an event is held, if it is.
    pub(super) fn spelling_of(&self, name: &str) -> Option<&str> {
        let mut names = self.events.iter().map(|event| &*event.name);
        names.find(|held| is_same_event(held, name))
    }

    pub(super) fn has_hardware_events(&self) -> bool {
        (self.components.iter())
            .any(|sets| sets.component.index() == 0 && !sets.is_software && !sets.is_empty())
    }

    /// Gives each ratio that a user has defined its formula, and adds the events in that. Its value for a region or
    /// an interval is then worked out from theirs.
    pub(super) fn add_operands(&mut self) {
        for column in 0..self.events.len() {
            let name = &self.events[column].name;
            let code = (!name.contains(":::")).then(|| EventCode::named(name).ok());
            let Some(formula) = code.flatten().and_then(ratio_formula) else {
                continue;
            };
            for name in formula.operands() {
                if self.spelling_of(name).is_none() {
                    // Without it the ratio has no value, which the report says.
                    let _ = self.add(name);
                }
            }
            let formula = formula.renamed(|name| self.spelling_of(name).unwrap_or(name).to_owned());
            self.events[column].formula = Some(formula.infix());
        }
    }

    /// Whether the CPU's events leave out what the kernel does for the command.
    pub(super) fn misses_kernel(&self) -> bool {
        !self.scope.domain.contains(Domain::KERNEL) && self.has_events_of_cpu()
    }

    fn has_events_of_cpu(&self) -> bool {
        let is_cpus =
            |event: &Event| ComponentId::named(&event.component).is_ok_and(|id| id.index() == 0);
        self.events.iter().any(is_cpus)
    }

    /// What the CPU's events have missed of a command that has ended.
    pub(super) fn hidden_children(&self, last: &Snapshot, usage: &rusage) -> Option<Loss> {
        let seen = last.counted_time.filter(|_| self.has_events_of_cpu())?;
        unseen::cpu_time(usage, seen, LossKind::HIDDEN_CHILDREN)
    }

    /// The positions of the events that only the command itself can read.
    pub(super) fn inside(&self) -> impl Iterator<Item = usize> {
        (0..self.places.len()).filter(|&column| {
            matches!(self.places[column], Place::Inside) && self.events[column].formula.is_none()
        })
    }

    /// The positions of the other events that a thread can count for its regions.
    pub(super) fn of_regions(&self) -> impl Iterator<Item = usize> {
        (0..self.places.len()).filter(|&column| {
            matches!(self.places[column], Place::Counted { .. })
                && self.events[column].formula.is_none()
        })
    }

    /// Opens an event, unless it is there already.
    pub(super) fn add(&mut self, name: &str) -> Result<(), Refusal> {
        if !self.holds(name) {
            let (place, event) = self.place(name)?;
            self.places.push(place);
            self.events.push(Event {
                name: name.into(),
                ..event
            });
        }
        Ok(())
    }

    fn place(&mut self, name: &str) -> Result<(Place, Event), Refusal> {
        if let Some(event) = usage::EVENTS
            .iter()
            .find(|event| event.name.eq_ignore_ascii_case(name))
        {
            if !self.scope.pids.is_empty() {
                return Err(Refusal::because(
                    "the kernel reports this only to the parent of a process, so -p cannot get it; \
                     launch the command with papi stat",
                ));
            }
            return Ok((Place::Usage(event), described(usage::COMPONENT, event.unit)));
        }
        let code = || EventCode::named(name).map_err(|error| Refusal::new(name, &error, true));
        let refused = |error| Refusal::new(name, &error, false);
        // A prefix spares starting a component that can do nothing here.
        let component = match component_by_prefix(name) {
            Some(component) => component,
            None => code()?.component().map_err(refused)?,
        };
        match Reach::of(component) {
            Reach::Inside if self.reads_inside => {
                let event = Event {
                    process_wide: true,
                    ..described(component.identity().name, "")
                };
                Ok((Place::Inside, event))
            }
            Reach::Inside => Err(Refusal::because(
                "this event can be read only inside the process; launch the command with papi \
                 stat, without -p and without --no-regions",
            )),
            _ => self.open(code()?).map_err(refused),
        }
    }

    fn open(&mut self, code: EventCode) -> Result<(Place, Event)> {
        let component = code.component()?;
        let is_software =
            component.index() == 0 && rpapi_perf_event::is_software_event(code.name()?);
        let sets = self.sets_of(component, is_software)?;
        let (index, meaning) = self.components[sets].add(code)?;
        // Describing a preset would open it again, and it is a plain count.
        let unit = if code.is_native() {
            code.info()?.description.units
        } else {
            String::new()
        };
        let event = Event {
            meaning: if meaning.is_level() {
                Meaning::Gauge
            } else {
                Meaning::Count
            },
            float: meaning.is_float(),
            node_wide: component.identity().node_wide,
            process_wide: self.regions_count_all_threads,
            ..described(component.identity().name, &unit)
        };
        Ok((Place::Counted { sets, index }, event))
    }

    fn sets_of(&mut self, component: ComponentId, is_software: bool) -> Result<usize> {
        if let Some(known) = self
            .components
            .iter()
            .position(|sets| (sets.component, sets.is_software) == (component, is_software))
        {
            return Ok(known);
        }
        self.components
            .push(ComponentSets::new(component, is_software, &self.scope)?);
        Ok(self.components.len() - 1)
    }

    /// To be called before each command's process is made.
    pub(super) fn prepare_launch(&mut self) -> anyhow::Result<()> {
        let mut components = self.components.iter_mut();
        let prepared = components.try_for_each(|sets| sets.prepare_launch(&self.scope));
        prepared.context("cannot open the counters")
    }

    /// Starts counting in the processes of the scope, or else in the held `child`.
    pub(super) fn start(&mut self, child: Option<i32>) -> anyhow::Result<()> {
        let mut components = self.components.iter_mut().rev();
        let started = components.try_for_each(|sets| sets.start(&self.scope, child));
        started.context("cannot start counting")
    }

    /// `is_last` says that the command has ended.
    pub(super) fn read(&self, is_last: bool) -> Snapshot {
        let read = |sets: &ComponentSets| sets.read().map_err(|error| error.to_string());
        let mut outcomes: Vec<_> = self.components.iter().map(read).collect();
        if let Some(Place::Counted { sets, index }) = self.sign_of_life
            && is_last
            && outcomes[sets]
                .as_ref()
                .is_ok_and(|readings| readings[index].value == Value::Integer(0))
        {
            let pairs = self.components.iter().zip(&mut outcomes);
            for (_, outcome) in pairs.filter(|(sets, _)| sets.component.index() == 0) {
                *outcome = Err(HIDDEN.to_owned());
            }
        }
        let problem = |(sets, outcome): (&ComponentSets, &Result<_, String>)| {
            let name = sets.component.identity().name;
            Some(format!("{name}: {}", outcome.as_ref().err()?))
        };
        let problems = self.components.iter().zip(&outcomes).filter_map(problem);
        let mut problems: Vec<String> = problems.collect();
        problems.dedup();
        let reading = |place: &Place| match *place {
            Place::Counted { sets, index } => Some(outcomes[sets].as_ref().ok()?[index]),
            Place::Usage(_) | Place::Inside => None,
        };
        let counted_time = match self.clock.as_ref().and_then(reading).map(|it| it.value) {
            Some(Value::Integer(nanoseconds)) => Some(nanoseconds),
            _ => None,
        };
        Snapshot {
            counted_time,
            readings: self.places.iter().map(reading).collect(),
            problems,
        }
    }

    /// What was counted up to `now`, since `earlier` or else since the start.
    pub(super) fn sample(
        &self,
        now: &Snapshot,
        earlier: Option<&Snapshot>,
        nanoseconds: u64,
    ) -> Sample {
        let growth = |(column, event): (usize, &Event)| match earlier {
            Some(earlier) if event.meaning == Meaning::Count => {
                // A multiplexed event's first estimate fills in all the time before it, and not only this interval.
                let earlier = earlier.readings[column].filter(|it| it.share() > 0.0)?;
                Some(now.readings[column]?.plus(-1, earlier))
            }
            _ => now.readings[column],
        };
        let readings: Vec<_> = self.events.iter().enumerate().map(growth).collect();
        let value = |reading: &Option<Reading>| {
            Some(reading.filter(|reading| reading.share() > 0.0)?.value)
        };
        let mut coverage: Vec<_> = readings
            .iter()
            .map(|reading| reading.map_or(1.0, Reading::share))
            .collect();
        if coverage.iter().all(|&share| share == 1.0) {
            coverage.clear();
        }
        let mut values: Vec<_> = readings.iter().map(value).collect();
        floor_presets(&self.events, &mut values);
        Event::apply_formulas(&self.events, &mut values);
        Sample {
            nanoseconds,
            values,
            coverage,
            ..Sample::default()
        }
    }

    /// Fills in what is known only once the command has ended.
    pub(super) fn complete(&self, sample: &mut Sample, usage: &rusage) {
        usage::complete(sample, usage);
        for (value, place) in sample.values.iter_mut().zip(&self.places) {
            if let Place::Usage(event) = place {
                *value = Some(Value::Integer((event.value)(usage)));
            }
        }
    }
}

/// Whether two names are those of one event. Looking up another component's would start that.
pub(super) fn is_same_event(one: &str, other: &str) -> bool {
    let code = |name: &str| (!name.contains(":::")).then(|| EventCode::named(name).ok())?;
    one == other || code(one).is_some_and(|one| Some(one) == code(other))
}

/// A preset that subtracts estimates can fall between two reads, but is never reported below 0.
pub(super) fn floor_presets(events: &[Event], values: &mut [Option<Value>]) {
    for (event, value) in events.iter().zip(values) {
        if let Some(Value::Integer(count @ ..0)) = value
            && EventCode::named(&event.name).is_ok_and(EventCode::is_preset)
        {
            *count = 0;
        }
    }
}

impl Refusal {
    pub(super) fn because(reason: &str) -> Self {
        Self {
            reason: reason.into(),
            is_misspelt: false,
        }
    }

    fn new(name: &str, error: &Error, in_lookup: bool) -> Self {
        let kinds = [
            ErrorKind::NoSuchEvent,
            ErrorKind::Qualifier,
            ErrorKind::InvalidArgument,
        ];
        Self {
            reason: cause_of(error, name).into(),
            is_misspelt: in_lookup && kinds.contains(&error.kind()),
        }
    }
}

/// An error's message without the event's name, which the engine puts first in some spelling.
pub(in crate::command) fn cause_of<'a>(error: &'a Error, name: &str) -> &'a str {
    let is_event = |subject: &str| {
        subject.starts_with("event ") || subject.to_lowercase().ends_with(&name.to_lowercase())
    };
    match error.message().split_once(": ") {
        Some((subject, cause)) if is_event(subject) => cause,
        _ => error.message(),
    }
}

/// The component that a name such as `rapl:::DRAM_ENERGY` selects.
pub(super) fn component_by_prefix(name: &str) -> Option<ComponentId> {
    let (prefix, _) = name.split_once(":::")?;
    ComponentId::with_prefix(prefix)
}

fn described(component: &str, unit: &str) -> Event {
    Event {
        component: component.into(),
        unit: unit.into(),
        ..Event::default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_presets_are_kept_from_falling_below_zero() {
        let events = ["PAPI_BR_PRC", "PAPI_BR_NTK", "sde:::bank::balance"].map(|name| Event {
            name: name.into(),
            ..Event::default()
        });
        let integers = |counts: [i64; 3]| counts.map(|count| Some(Value::Integer(count)));
        let mut values = integers([-7, 7, -7]);
        floor_presets(&events, &mut values);
        assert_eq!(values, integers([0, 7, -7]));
    }
}
