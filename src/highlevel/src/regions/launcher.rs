//! What an MPI launcher or a batch system tells a process about its place in a run.

#![forbid(unsafe_code)]

/// For each launcher, the variable with the rank, and those that all ranks of one run share. The
/// first that is present counts, since `mpirun` often runs inside a Slurm job.
const LAUNCHERS: [(&str, &[&str]); 6] = [
    (
        "OMPI_COMM_WORLD_RANK",
        &["PMIX_NAMESPACE", "OMPI_COMM_WORLD_SIZE"],
    ),
    ("ALPS_APP_PE", &["ALPS_APP_ID"]),
    ("PMI_RANK", &["PMI_JOBID", "PMI_SIZE"]),
    ("PALS_RANKID", &["PALS_APID"]),
    ("SLURM_PROCID", &["SLURM_JOB_ID", "SLURM_STEP_ID"]),
    ("PMIX_RANK", &["PMIX_NAMESPACE"]),
];

/// Keeps a run's name within the start of a report.
const MAX_VALUE_LENGTH: usize = 256;

/// A process's place in a parallel run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Launch {
    /// Its number among the run's processes.
    pub rank: u32,
    /// The same for all ranks of a run. With some launchers it is the same for the next run too.
    pub run: String,
}

impl Launch {
    /// Looks for a launcher's variables, given a way to read the environment.
    pub fn detect(variable: impl Fn(&str) -> Option<String>) -> Option<Self> {
        LAUNCHERS.iter().find_map(|(rank_variable, shared)| {
            let rank = variable(rank_variable)?.trim().parse().ok()?;
            let mut run = String::from(*rank_variable);
            for value in shared.iter().filter_map(|name| variable(name)) {
                run.push(' ');
                run.push_str(&value[..value.floor_char_boundary(MAX_VALUE_LENGTH)]);
            }
            Some(Self { rank, run })
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn detect(environment: &[(&str, &str)]) -> Option<Launch> {
        Launch::detect(|name| {
            let found = environment.iter().find(|(known, _)| *known == name);
            found.map(|(_, value)| value.to_string())
        })
    }

    #[test]
    fn mpirun_inside_a_slurm_job_gives_the_rank_and_names_the_run() {
        let on_node = |rank, step| {
            let slurm = [("SLURM_PROCID", "0"), ("SLURM_STEP_ID", step)];
            let mpirun = [("OMPI_COMM_WORLD_RANK", rank), ("PMIX_NAMESPACE", "77")];
            detect(&[slurm, mpirun].concat()).unwrap()
        };
        let (first, second) = (on_node("0", "batch"), on_node("5", "0"));
        assert_eq!((first.rank, second.rank), (0, 5));
        assert_eq!(first.run, second.run);
    }

    #[test]
    fn a_rank_that_is_no_number_is_ignored() {
        assert_eq!(detect(&[("PMI_RANK", "../x")]), None);
        assert_eq!(
            detect(&[("PMI_RANK", "-1"), ("SLURM_PROCID", "3")])
                .unwrap()
                .rank,
            3
        );
    }
}
