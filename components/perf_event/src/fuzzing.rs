//! The parsers of sysfs, on files of the fuzzer's.

use std::path::Path;

use rpapi_engine::Result;

use crate::names::terms;
use crate::sysfs::{self, Pmu};

pub fn cpu_list(file: &Path) -> Result<Option<Vec<i32>>> {
    sysfs::cpu_list(file)
}

/// The `config` words and the scale that `terms` have on the PMU with this absolute folder.
pub fn encode(folder: &Path, terms: &str) -> Result<([u64; 5], f64)> {
    // As an absolute path, the name takes the place of the PMU's folder in sysfs.
    let name = folder.display().to_string();
    let encoded = terms::encode(&Pmu { name, kind: 0 }, terms)?;
    Ok((encoded.encoding.config, encoded.scale))
}
