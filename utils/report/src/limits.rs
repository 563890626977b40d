//! What bounds the time and memory that any input can take. `docs/report.md` states each.

use anyhow::{Result, ensure};

/// Regions inside each other.
pub(crate) const DEPTH: u32 = 4096;
/// Events and metrics.
pub(crate) const COLUMNS: usize = 1024;
/// Distinct paths of regions.
pub(crate) const PATHS: usize = 1 << 20;
/// Paths times columns: of the merged tree, and of all threads of one file.
pub(crate) const CELLS: usize = 1 << 23;
/// What is held at once: a file of `papi stat`, a pipe, or one region of high-level output.
pub(crate) const PIECE_BYTES: u64 = 256 << 20;
/// A stored result of `papi report`.
pub(crate) const SUMMARY_BYTES: u64 = 4 << 30;

/// Frames in a call path of a profile.
pub(crate) const CALL_DEPTH: u32 = 16_384;
/// The metrics of profiles.
const PROFILE_METRICS: usize = 64;
/// Call paths times metrics: of one profile, and of all together.
const PROFILE_CELLS: usize = 1 << 25;

pub(crate) fn check_profile(paths: usize, metrics: usize) -> Result<()> {
    ensure!(
        metrics <= PROFILE_METRICS,
        "it exceeds the limit of {PROFILE_METRICS} metrics"
    );
    ensure!(
        paths * metrics <= PROFILE_CELLS,
        "it exceeds the limit of {PROFILE_CELLS} values (call paths times metrics)"
    );
    Ok(())
}

pub(crate) fn check_size(paths: usize, columns: usize) -> Result<()> {
    ensure!(
        columns <= COLUMNS,
        "it exceeds the limit of {COLUMNS} columns (events and metrics)"
    );
    ensure!(
        paths * columns <= CELLS,
        "it exceeds the limit of {CELLS} values (regions times events); use fewer region names"
    );
    Ok(())
}

/// `paths` counts the root too.
pub(crate) fn check_tree(paths: usize, depth: u32) -> Result<()> {
    ensure!(
        depth <= DEPTH,
        "its regions nest deeper than the limit of {DEPTH}"
    );
    ensure!(
        paths <= PATHS,
        "it exceeds the limit of {PATHS} different regions; use fewer region names"
    );
    Ok(())
}
