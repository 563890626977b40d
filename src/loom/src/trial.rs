//! A trial is one exploration of a model, as it is written or with a fault put in.
//!
//! Each has a process of its own. Other tests then cannot change the statics that the model begins
//! with, and a failure can end it at once, without unwinding threads that share their stacks' data.

use std::process::Command;
use std::sync::LazyLock;
use std::sync::atomic::Ordering;

/// In a trial's process, its fault: one of those below.
const VARIABLE: &str = "RPAPI_LOOM_TRIAL";
pub(crate) const NO_FAULT: &str = "none";
pub(crate) const RELAX_ALL: &str = "relax all";
pub(crate) const SPLIT_UPDATES: &str = "split updates";

const REFUTED: i32 = 3;
const EXECUTIONS: &str = "executions: ";

static FAULT: LazyLock<Option<String>> = LazyLock::new(|| std::env::var(VARIABLE).ok());

pub(crate) fn is_this_process() -> bool {
    FAULT.is_some()
}

/// The ordering that an operation gets, if it asks for `order`.
pub(crate) fn ordering(order: Ordering) -> Ordering {
    match FAULT.as_deref() {
        Some(RELAX_ALL) => Ordering::Relaxed,
        _ => order,
    }
}

pub(crate) fn splits_updates() -> bool {
    FAULT.as_deref() == Some(SPLIT_UPDATES)
}

/// In a trial's process. `explore` returns the number of executions.
pub(crate) fn conduct(explore: impl FnOnce() -> usize) {
    std::panic::set_hook(Box::new(|panic| {
        eprintln!("{panic}");
        std::process::exit(REFUTED);
    }));
    eprintln!("{EXECUTIONS}{}", explore());
}

/// Runs the test of this name again, as a trial, and returns the number of executions. The error says
/// how the model was refuted.
pub(crate) fn hold(test: &str, fault: &str) -> Result<usize, String> {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args([test, "--exact", "--nocapture"]);
    let output = command.env(VARIABLE, fault).output().unwrap();
    let text = String::from_utf8_lossy(&output.stderr).into_owned();
    // Without a code it has crashed, as after a use of freed memory.
    if matches!(output.status.code(), Some(REFUTED) | None) {
        return Err(text);
    }
    let Some(executions) = text.lines().find_map(|it| it.strip_prefix(EXECUTIONS)) else {
        panic!("{test} gave no verdict ({}): {text}", output.status);
    };
    Ok(executions.parse().unwrap())
}
