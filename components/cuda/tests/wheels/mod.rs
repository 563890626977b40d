//! NVIDIA's libraries and headers, which `.ci/run` installs.

use std::path::{Path, PathBuf};
use std::process::Command;

pub(crate) const REPOSITORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

/// The folder with `include` and `lib`. Skips the test if there is none.
pub(crate) fn folder() -> PathBuf {
    let script = r#"source ctests/harness/references.sh; printf %s "$cuda_13""#;
    let mut shell = Command::new("bash");
    let output = shell.current_dir(REPOSITORY).args(["-c", script]).output();
    let folder = String::from_utf8(output.unwrap().stdout).unwrap();
    let is_there = Path::new(&folder).join("include/cupti.h").exists();
    assert!(is_there, "skipped: needs NVIDIA's wheels");
    folder.into()
}
