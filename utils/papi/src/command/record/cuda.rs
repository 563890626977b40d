//! CUDA's events, which are measured at each launch inside the command.

use std::path::Path;

use anyhow::{Result, ensure};
use rpapi_cuda::launches;

use crate::command::preload::Variable;
use rpapi_shared_memory::record::{MetricKind, Plan, Tally, Tree};

use super::events::Chosen;

/// The driver loads this library as a process initialises CUDA.
const INJECTION: &str = "CUDA_INJECTION64_PATH";

/// Checks the CUDA events among `chosen` together, and fills in their units.
pub(super) fn check(chosen: &mut [Chosen]) -> Result<()> {
    let own = chosen
        .iter_mut()
        .filter(|it| it.metric.kind == MetricKind::Cuda);
    let (names, units): (Vec<_>, Vec<_>) = own
        .map(|Chosen { metric, unit }| (metric.name.as_str(), unit))
        .unzip();
    if !names.is_empty() {
        // This comes first, since the check may initialise the driver, which would load that tool.
        let other = std::env::var_os(INJECTION).unwrap_or_default();
        ensure!(
            other.is_empty(),
            "CUDA allows only one profiler, and {INJECTION} already names {other:?}; run without that tool"
        );
        for (unit, found) in units.into_iter().zip(launches::check(&names)?) {
            *unit = found;
        }
    }
    Ok(())
}

/// The variable that has the driver call `library`, if the plan needs that.
pub(super) fn injection(plan: &Plan, library: &Path) -> Option<Variable> {
    is_wanted(plan).then(|| (INJECTION.into(), library.into()))
}

/// Tells a command that has not used CUDA from one whose kernels count nothing.
pub(super) fn note_if_unused(plan: &Plan, tree: Tree<'_>) {
    if is_wanted(plan) && tree.tally(Tally::CudaProcesses) == 0 {
        tree.note(&format!(
            "the CUDA events have no values, because no process of the command initialised CUDA, \
             or because the command changed {INJECTION}, which papi sets"
        ));
    }
}

fn is_wanted(plan: &Plan) -> bool {
    plan.metrics
        .iter()
        .any(|metric| metric.kind == MetricKind::Cuda)
}
