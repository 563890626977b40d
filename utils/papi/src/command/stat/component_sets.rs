//! One component's events, counted from outside the command. Each component has sets of its own, so
//! that one that fails takes no other's values with it. So have the CPU's software events, which
//! count whatever becomes of the hardware counters.

use rpapi_highlevel::{
    ComponentId, Coverage, Domain, EventCode, EventSet, Granularity, Meaning, Result,
};
use rpapi_report::Value;

const UNCORE: &str = "perf_event_uncore";

/// What is counted.
pub(super) struct Scope {
    /// The running processes, or none if a command is launched.
    pub(super) pids: Vec<i32>,
    pub(super) domain: Domain,
}

/// How a component gets at the command's events.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reach {
    /// The CPU's counters follow it into every thread and child.
    Inherited,
    /// It is given the process's id.
    Attached,
    /// It counts the whole machine.
    Node,
    /// It can only be read by the process itself.
    Inside,
}

impl Reach {
    pub(super) fn of(component: ComponentId) -> Self {
        let identity = component.identity();
        match component.index() {
            0 => Self::Inherited,
            _ if identity.node_wide => Self::Node,
            _ if identity.attaches => Self::Attached,
            _ => Self::Inside,
        }
    }
}

pub(super) struct ComponentSets {
    pub(super) component: ComponentId,
    pub(super) is_software: bool,
    codes: Vec<EventCode>,
    /// The set in which events were tried, until the first run. Then one for each process.
    sets: Vec<EventSet>,
    is_fresh: bool,
}

/// An event's value since the start.
#[derive(Clone, Copy)]
pub(super) struct Reading {
    pub(super) value: Value,
    pub(super) coverage: Coverage,
}

impl ComponentSets {
    pub(super) fn new(component: ComponentId, is_software: bool, scope: &Scope) -> Result<Self> {
        let mut new = Self {
            component,
            is_software,
            codes: Vec::new(),
            sets: Vec::new(),
            is_fresh: true,
        };
        new.sets = vec![new.open(scope, scope.pids.first().copied())?];
        Ok(new)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.codes.is_empty()
    }

    fn reach(&self) -> Reach {
        Reach::of(self.component)
    }

    /// A set with the events so far, on the process `pid`, or else on what this thread launches.
    fn open(&self, scope: &Scope, pid: Option<i32>) -> Result<EventSet> {
        let set = EventSet::new()?;
        set.bind(self.component)?;
        set.configure(|settings| match self.reach() {
            Reach::Inherited => {
                // With no domain chosen, an event that only the kernel sees is refused, and does not read 0.
                settings.domain = scope
                    .domain
                    .contains(Domain::KERNEL)
                    .then_some(scope.domain);
                settings.attached = pid;
                (settings.inherit, settings.from_exec) = (pid.is_none(), pid.is_none());
                settings.multiplex = true;
            }
            Reach::Attached => settings.attached = pid,
            // AMD's data fabric has more memory channels than counters.
            Reach::Node => settings.multiplex = self.component.identity().name == UNCORE,
            Reach::Inside => {}
        })?;
        self.codes
            .iter()
            .try_for_each(|&code| set.add_event(code))?;
        Ok(set)
    }

    /// Opens an event, and returns its position and meaning.
    pub(super) fn add(&mut self, code: EventCode) -> Result<(usize, Meaning)> {
        let set = &self.sets[0];
        let known = self.codes.iter().position(|&held| held == code);
        let index = known.unwrap_or(self.codes.len());
        if known.is_none() {
            set.add_event(code)?;
            self.codes.push(code);
        }
        Ok((index, set.meanings()?[index]))
    }

    /// Opens what a command must inherit. Each run has its own counters, which the children that
    /// an earlier one left behind do not reach.
    pub(super) fn prepare_launch(&mut self, scope: &Scope) -> Result<()> {
        if !std::mem::take(&mut self.is_fresh) && self.reach() == Reach::Inherited {
            self.sets = vec![self.open(scope, None)?];
        }
        Ok(())
    }

    /// Starts counting from zero, in the processes of the scope or else in the held `child`.
    pub(super) fn start(&mut self, scope: &Scope, child: Option<i32>) -> Result<()> {
        if self.codes.is_empty() {
            return Ok(());
        }
        let on = |pid| self.open(scope, Some(pid));
        let on_all_threads = |pid| {
            // Last, because such a set opens everything again for each event that is added.
            let set = on(pid)?;
            set.configure(|settings| {
                (settings.granularity, settings.inherit) = (Some(Granularity::Process), true)
            })?;
            Ok(set)
        };
        let pids = scope.pids.iter().copied().chain(child);
        match (self.reach(), child) {
            (Reach::Inherited, None) => {
                self.sets = pids.map(on_all_threads).collect::<Result<_>>()?
            }
            (Reach::Attached, _) => self.sets = pids.map(on).collect::<Result<_>>()?,
            _ => {}
        }
        self.sets.iter().try_for_each(|set| {
            if set.state()?.running {
                set.reset()
            } else {
                set.start()
            }
        })
    }

    /// Each event's sum over the processes.
    pub(super) fn read(&self) -> Result<Vec<Reading>> {
        let mut sums: Vec<Reading> = Vec::new();
        let mut values = vec![0; self.codes.len()];
        for set in self.sets.iter().filter(|_| !self.codes.is_empty()) {
            set.read(&mut values)?;
            let described = set.meanings()?.into_iter().zip(set.coverages()?);
            for (index, (meaning, coverage)) in described.enumerate() {
                let reading = Reading {
                    value: match values[index] {
                        bits if meaning.is_float() => Value::Float(f64::from_bits(bits as u64)),
                        count => Value::Integer(count),
                    },
                    coverage: coverage.unwrap_or_default(),
                };
                match sums.get_mut(index) {
                    Some(sum) => *sum = sum.plus(1, reading),
                    None => sums.push(reading),
                }
            }
        }
        Ok(sums)
    }
}

impl Reading {
    /// This reading plus `factor` times another of the same event.
    pub(super) fn plus(self, factor: i64, other: Self) -> Self {
        let add = |own: i64, other: i64| own.wrapping_add(other.wrapping_mul(factor));
        Self {
            value: match (self.value, other.value) {
                (Value::Integer(own), Value::Integer(other)) => Value::Integer(add(own, other)),
                (Value::Float(own), Value::Float(other)) => {
                    Value::Float(own + other * factor as f64)
                }
                (own, _) => own,
            },
            coverage: Coverage::new(
                add(self.coverage.enabled_ns, other.coverage.enabled_ns),
                add(self.coverage.counted_ns, other.coverage.counted_ns),
            ),
        }
    }

    /// The share of the time in which the event was counted.
    pub(super) fn share(self) -> f64 {
        self.coverage.share()
    }
}
