//! The types of core of a hybrid CPU: Intel's P and E cores, Arm's big and LITTLE.
//!
//! Each type has a PMU of its own, and an event of that PMU counts only while its thread
//! is on such a core.

#![forbid(unsafe_code)]

use once_cell::race::OnceBox;
use rpapi_engine::Result;
use rpapi_os::file::exists;

use crate::sysfs::{self, Pmu};
use crate::tables::Table;

pub(crate) struct CoreType {
    pub(crate) pmu: Pmu,
    pub(crate) cpus: Vec<i32>,
    pub(crate) table: Option<Table>,
}

impl PartialEq for CoreType {
    fn eq(&self, other: &Self) -> bool {
        self.pmu.kind == other.pmu.kind
    }
}

static KNOWN: OnceBox<Vec<CoreType>> = OnceBox::new();

/// What [`all`] has found. Safe in a signal handler.
pub(crate) fn known() -> &'static [CoreType] {
    KNOWN.get().map_or(&[], Vec::as_slice)
}

/// The machine's types of core, or none if all its cores are alike.
pub(crate) fn all() -> Result<&'static [CoreType]> {
    Ok(KNOWN.get_or_try_init(|| find().map(Box::new))?)
}

/// The type whose PMU has events of this `type`.
pub(crate) fn of_kind(kind: u32) -> Result<Option<&'static CoreType>> {
    Ok(all()?.iter().find(|cores| cores.pmu.kind == kind))
}

/// The table of each type of core, of which there may be just one.
pub(crate) fn tables() -> Result<Vec<Option<Table>>> {
    Ok(match all()? {
        [] => vec![Table::of_this_cpu()?],
        types => types.iter().map(|cores| cores.table).collect(),
    })
}

/// This is on the way to a first hardware count, so an ordinary CPU is recognised without reading
/// a file.
fn find() -> Result<Vec<CoreType>> {
    if cfg!(target_arch = "x86_64") && exists(Pmu::path(Pmu::CPU, "type"))? {
        return Ok(Vec::new());
    }
    let pmus = Pmu::matching(|name| exists(Pmu::path(name, "cpus")))?;
    if pmus.len() < 2 {
        return Ok(Vec::new());
    }
    let mut types = Vec::new();
    for pmu in pmus {
        // A type whose cores are all switched off refuses events.
        let cpus = sysfs::cpu_list(pmu.file("cpus"))?.unwrap_or_default();
        if let Some(&first) = cpus.first() {
            let table = Table::of_core_type(&pmu.name, first.unsigned_abs())?;
            types.push(CoreType { pmu, cpus, table });
        }
    }
    types.sort_by_key(|cores| cores.cpus[0]);
    if types.len() < 2 {
        types.clear();
    }
    Ok(types)
}
