//! Checks that a component behaves as programs expect, by using it through real event sets.
//!
//! ```no_run
//! use rpapi_conformance::Suite;
//!
//! Suite::of_plugin("target/release/libexample.so")
//!     .events(["ELAPSED", "DIAL"])
//!     .work(|| std::thread::sleep(std::time::Duration::from_millis(1)))
//!     .run()
//!     .assert_passed();
//! ```
//!
//! No check depends on timing. A count is judged against another set that ran around it, which
//! must have seen at least as much.

mod child;
mod counting;
mod names;
mod report;
mod subject;

use std::fmt;
use std::path::Path;

use report::Outcome;
pub use report::{Check, Report};
use rpapi_engine::ComponentId;
use rpapi_kit::{Component, Result};
use subject::Subject;

/// How many of the listed events are counted, unless some are chosen.
const DEFAULT_EVENTS: usize = 4;

/// One component's run through the checks. [The crate's page](crate) has an example.
#[must_use]
pub struct Suite<'a> {
    component: Result<ComponentId>,
    events: Vec<String>,
    work: Option<Box<dyn Fn() + Sync + 'a>>,
    exclusive: bool,
}

impl<'a> Suite<'a> {
    /// Registers a component in order to check it. A name can be registered once in a process.
    pub fn of(component: impl Component) -> Self {
        Self::new(rpapi_engine::kit::register(component))
    }

    /// Loads a plug-in in order to check it.
    pub fn of_plugin(path: impl AsRef<Path>) -> Self {
        Self::new(rpapi_engine::kit::load_plugin(path.as_ref()))
    }

    /// Checks a component that is registered already.
    pub fn of_registered(name: &str) -> Self {
        Self::new(ComponentId::named(name))
    }

    fn new(component: Result<ComponentId>) -> Self {
        Self {
            component,
            events: Vec::new(),
            work: None,
            exclusive: false,
        }
    }

    /// Chooses the events to count together, named without the `component:::` prefix. Otherwise
    /// they are the first four that are listed.
    pub fn events(mut self, names: impl IntoIterator<Item: AsRef<str>>) -> Self {
        self.events = names.into_iter().map(|name| name.as_ref().into()).collect();
        self
    }

    /// Gives work that makes each chosen count grow. Without it, a count that is stuck passes. It
    /// is called on several threads at once, and in a forked child.
    pub fn work(mut self, work: impl Fn() + Sync + 'a) -> Self {
        self.work = Some(Box::new(work));
        self
    }

    /// Says that only one set can count these events at a time, so that none is judged against
    /// another.
    pub fn exclusive(mut self) -> Self {
        self.exclusive = true;
        self
    }

    /// Runs every check.
    pub fn run(self) -> Report {
        let listed = self.component.and_then(|id| Ok((id, id.event_names()?)));
        let (component, listed) = match listed {
            Ok(started) => started,
            Err(error) => return Report(vec![(Check::Start, Outcome::Failed(error.to_string()))]),
        };
        let prefix = component.identity().name;
        let chosen = self.events.iter().map(|name| format!("{prefix}:::{name}"));
        let mut events: Vec<_> = chosen.collect();
        if events.is_empty() {
            events.extend(listed.iter().take(DEFAULT_EVENTS).cloned());
        }
        let subject = Subject {
            events,
            work: self.work.as_deref(),
            exclusive: self.exclusive,
        };
        let mut outcomes = vec![
            (Check::Start, Outcome::Passed),
            (Check::Names, names::check(component, &listed).into()),
        ];
        for (check, run) in counting::CHECKS {
            let outcome = if subject.events.is_empty() {
                Outcome::Skipped("the component lists no event")
            } else {
                run(&subject).into()
            };
            outcomes.push((check, outcome));
        }
        Report(outcomes)
    }
}

impl fmt::Debug for Suite<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self.component.as_ref().map(|id| id.identity().name);
        f.debug_struct("Suite")
            .field("component", &name)
            .field("events", &self.events)
            .finish_non_exhaustive()
    }
}

/// What a check has found wrong.
type Fault = Box<dyn std::error::Error + Send + Sync>;
type Verdict<T = ()> = std::result::Result<T, Fault>;

/// Ends a check with a message, unless a condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err(format!($($message)+).into());
        }
    };
}
use require;
