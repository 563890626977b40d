//! Makes the shared region table and the variables that lead the command to it.

use std::ffi::OsString;
use std::path::Path;

use anyhow::{Context, Result};
use rpapi_highlevel::regions::redirect;
use rpapi_highlevel::regions::table::{Plan, Table};
use rpapi_report::{Report, Sample};
use rpapi_shared_memory::stat::{
    COUNTING_LIBRARY, CUDA_VARIABLE, Family, KOKKOS_OPTION, MPI_PRELOAD, PRELOAD, SDE_VARIABLE,
    TOTALS_VARIABLE,
};

use super::collect::{self, Column, Request};
use super::{likwid, mpi};
use crate::command::preload::{Installation, Variable, inherited, preloading_around, searching};

const STAND_INS: &str = "papi/likwid";
const LIBSDE: &str = "libsde.so.1";

const NVTX_VARIABLE: &str = "NVTX_INJECTION64_PATH";

/// The markers that serve one tool, and the variables in which the user may have named another.
const OTHER_TOOLS: [(&str, &str); 4] = [
    ("NVTX's ranges", NVTX_VARIABLE),
    ("Kokkos's regions", "KOKKOS_TOOLS_LIBS"),
    ("Kokkos's regions", "KOKKOS_PROFILE_LIBRARY"),
    ("ITT's tasks", "INTEL_LIBITTNOTIFY64"),
];

/// What one run of a command writes to.
#[derive(Debug)]
pub(super) struct Markers {
    request: Request,
    table: Table,
    variables: Vec<Variable>,
    installation: Installation,
    notes: Vec<String>,
}

impl Markers {
    /// Gets ready for a run of `command`.
    pub(super) fn prepare(request: Request, command: &[OsString], has_mpi: bool) -> Result<Self> {
        let names = |columns: &[Column]| columns.iter().map(|(_, name)| name.clone()).collect();
        let plan = Plan {
            of_threads: names(&request.of_regions),
            of_processes: names(&request.inside),
            domain: request.domain,
            all_threads: request.all_threads,
        };
        let mut markers = Self {
            installation: Installation::find()?,
            table: Table::create("papi-stat", &plan)
                .context("cannot share memory with the command")?,
            request,
            variables: Vec::new(),
            notes: notes_on_other_tools(command),
        };
        markers.variables = markers.variables_for(command, has_mpi)?;
        Ok(markers)
    }

    fn variables_for(&self, command: &[OsString], has_mpi: bool) -> Result<Vec<Variable>> {
        let mut libraries = vec![self.installation.library(PRELOAD)?];
        // Better to miss it here than in each process.
        self.installation.library(COUNTING_LIBRARY)?;
        let mut variables = vec![(
            redirect::VARIABLE.into(),
            redirect::value_for(&self.table).into(),
        )];
        if !is_taken(NVTX_VARIABLE) {
            variables.push((NVTX_VARIABLE.into(), libraries[0].clone().into()));
        }
        let has = |family| (self.request.inside.iter()).any(|(_, name)| Family::of(name) == family);
        let hears_of_cuda = has(Family::Cuda) && !is_taken(CUDA_VARIABLE);
        if hears_of_cuda {
            variables.push((CUDA_VARIABLE.into(), libraries[0].clone().into()));
        }
        if has(Family::Software) {
            // Ours takes the place of PAPI's, which tells neither types nor when an event goes away.
            libraries.push(self.installation.library(LIBSDE)?);
            variables.push((SDE_VARIABLE.into(), "1".into()));
        }
        if has(Family::Other) || (has(Family::Cuda) && !hears_of_cuda) {
            variables.push((TOTALS_VARIABLE.into(), "1".into()));
        }
        if likwid::needs_stand_in(command) {
            variables.push(searching(&self.installation.library(STAND_INS)?));
        }
        // Ahead of the user's own tool for MPI, which may find MPI's functions with dlsym and so pass ours by.
        let first = has_mpi
            .then(|| self.installation.library(MPI_PRELOAD))
            .transpose()?;
        Ok([variables, preloading_around(first.as_slice(), &libraries)].concat())
    }

    pub(super) fn mpi_time(&self) -> Option<u64> {
        mpi::Usage::of(&self.table).nanoseconds()
    }

    /// The variables to set in the command's environment. They keep what the user had there.
    pub(super) fn variables(&self) -> &[Variable] {
        &self.variables
    }

    /// Puts the regions so far into `report`, in place of an earlier run's, and the totals of the
    /// events inside the command into `sample`. The command may still be running.
    pub(super) fn collect(&self, report: &mut Report, sample: &mut Sample) {
        for note in &self.notes {
            collect::add_once(&mut report.notes, note.clone());
        }
        collect::collect(&self.request, &self.table, report, sample);
    }
}

fn notes_on_other_tools(command: &[OsString]) -> Vec<String> {
    let taken = OTHER_TOOLS
        .iter()
        .filter(|(_, variable)| is_taken(variable));
    let by_variables = taken.map(|(markers, variable)| {
        format!("{markers} went to the tool that {variable} names; unset it to count them here")
    });
    let mut words = command.iter().map(|word| word.to_string_lossy());
    let by_option = words
        .find(|word| word.starts_with(KOKKOS_OPTION))
        .map(|option| {
            format!(
                "Kokkos's regions went to the tool of {option}; leave that out to count them here"
            )
        });
    by_variables.chain(by_option).collect()
}

/// The user's choice of a tool stands.
fn is_taken(variable: &str) -> bool {
    inherited(variable).is_some_and(|tool| !Path::new(&tool).ends_with(PRELOAD))
}
