//! What `papi record` does for Global Arrays.

use anyhow::{Context, Result};
use rpapi_report::profile::Profile;
use rpapi_shared_memory::record::{Metric, MetricKind, Plan, Quantity, Tally, Tree};

use super::events::Chosen;

const LIBRARY: &str = "papi/libpapi-ga.so";
const DEFAULT_PERIOD: u64 = 293;
/// Scaled bytes and nanoseconds stay far from overflowing.
const LONGEST_PERIOD: u64 = 1_000_000;

const METRICS: [(&str, &str, Quantity); 4] = [
    ("ga:one-sided", "", Quantity::OneSided),
    ("ga:collective", "", Quantity::Collective),
    ("ga:latency", "ns", Quantity::Latency),
    ("ga:bytes", "bytes", Quantity::Bytes),
];

/// The wrappers for a shared GA, if they are to be preloaded.
pub(super) fn library(plan: &Plan) -> Option<&'static str> {
    let is_wanted = |metric: &Metric| matches!(metric.kind, MetricKind::Arrays(_));
    plan.metrics.iter().any(is_wanted).then_some(LIBRARY)
}

/// What `--ga-period` says.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Period {
    #[default]
    Default,
    Given(u64),
    Off,
}

impl Period {
    pub(super) fn parse(text: &str) -> Result<Self> {
        if text == "off" {
            return Ok(Self::Off);
        }
        let period = text.parse().ok();
        let period = period.filter(|period| (1..=LONGEST_PERIOD).contains(period));
        let remedy = || format!("give a number of operations from 1 to {LONGEST_PERIOD}, or 'off'");
        period.map(Self::Given).with_context(remedy)
    }

    /// They must be the last of a plan.
    pub(super) fn metrics(self) -> Vec<Chosen> {
        let period = match self {
            Self::Default => DEFAULT_PERIOD,
            Self::Given(period) => period,
            Self::Off => return Vec::new(),
        };
        let choose = |(name, unit, quantity): (&str, &str, _)| Chosen {
            metric: Metric {
                name: name.into(),
                kind: MetricKind::Arrays(quantity),
                period,
            },
            unit: unit.into(),
        };
        METRICS.map(choose).into()
    }

    /// Takes the metrics out of the profile of a command that has not called GA.
    pub(super) fn tidy(self, profile: &mut Profile, tree: Tree<'_>) {
        if self == Self::Off || tree.tally(Tally::ArrayThreads) != 0 {
            return;
        }
        let others = profile.metrics.len() - METRICS.len();
        profile.metrics.truncate(others);
        for node in &mut profile.nodes {
            node.values.truncate(others);
        }
        if self != Self::Default {
            let cause = "no operation of Global Arrays was seen; if GA is a static library, link the \
                         program with $(pkg-config --libs papi-ga)";
            profile.notes.push(cause.into());
        }
    }
}
