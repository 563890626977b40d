//! What the checks have found.

#![forbid(unsafe_code)]

use std::fmt;

use crate::Verdict;

/// One of the checks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Check {
    /// The component starts and lists its events. If this fails, no other check is made.
    Start,
    /// Each listed name is unique, has a description, and leads to a code that leads back to it. An
    /// unknown name is refused.
    Names,
    /// Values are finite, and counts grow with the work and never fall.
    Read,
    /// An event counts the same beside others, in any order, as alone.
    Order,
    /// A reset begins a new count, and disturbs no other set.
    Reset,
    /// A stopped set keeps its values and can start again, and stopping disturbs no other set.
    Stop,
    /// Several threads count at once, and one reads and stops another's set.
    Threads,
    /// A forked child counts or gets an error, and its parent counts on.
    Fork,
    /// A destroyed set leaves no descriptor open.
    Release,
}

#[derive(Debug)]
pub(crate) enum Outcome {
    Passed,
    Skipped(&'static str),
    Failed(String),
}

impl From<Verdict> for Outcome {
    fn from(verdict: Verdict) -> Self {
        verdict.map_or_else(|fault| Self::Failed(fault.to_string()), |()| Self::Passed)
    }
}

/// The outcome of each check. It displays as one line for each.
///
/// ```
/// use rpapi_conformance::{Check, Suite};
///
/// let report = Suite::of_plugin("/no/such/plugin.so").run();
/// let failed: Vec<Check> = report.failures().map(|(check, _why)| check).collect();
/// assert_eq!(failed, [Check::Start]);
/// ```
#[derive(Debug)]
#[must_use = "a failed check is only reported here; call `assert_passed`"]
pub struct Report(pub(crate) Vec<(Check, Outcome)>);

impl Report {
    /// The checks that failed, each with what it saw.
    pub fn failures(&self) -> impl Iterator<Item = (Check, &str)> {
        self.0.iter().filter_map(|(check, outcome)| match outcome {
            Outcome::Failed(fault) => Some((*check, fault.as_str())),
            _ => None,
        })
    }

    /// Prints the report, as a test would.
    ///
    /// # Panics
    /// If a check failed.
    #[track_caller]
    pub fn assert_passed(&self) {
        let passed = self.failures().next().is_none();
        assert!(passed, "the component does not conform:\n{self}");
        print!("{self}");
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0
            .iter()
            .try_for_each(|(check, outcome)| match outcome {
                Outcome::Passed => writeln!(f, "{check:?}: passed"),
                Outcome::Skipped(why) => writeln!(f, "{check:?}: not checked, as {why}"),
                Outcome::Failed(fault) => writeln!(f, "{check:?}: FAILED: {fault}"),
            })
    }
}
