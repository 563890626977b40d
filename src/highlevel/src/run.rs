//! Which run a process belongs to. `PAPI_hl_*`, `papi stat` and `papi record` write this into their files,
//! and `papi report` tells runs apart by it.

#![forbid(unsafe_code)]

use std::hash::{DefaultHasher, Hash, Hasher};
use std::iter::successors;
use std::sync::OnceLock;

use rpapi_os::ancestry::Status;
use rpapi_os::{clock, file, process};
use serde::{Deserialize, Serialize};

/// Processes that have the same value here are one run.
const NAME_VARIABLE: &str = "PAPI_RUN_ID";

/// The variables of an MPI launcher or a batch system.
struct Launcher {
    rank: &'static str,
    /// Empty if there is none.
    size: &'static str,
    /// Those that all ranks of one run share.
    job: &'static [&'static str],
}

/// The first that is present counts. Slurm is last, since every process of a batch script inherits its rank.
const LAUNCHERS: [Launcher; 6] = [
    Launcher {
        rank: "OMPI_COMM_WORLD_RANK",
        size: "OMPI_COMM_WORLD_SIZE",
        job: &["PMIX_NAMESPACE", "OMPI_COMM_WORLD_SIZE"],
    },
    Launcher {
        rank: "ALPS_APP_PE",
        size: "PMI_SIZE",
        job: &["ALPS_APP_ID"],
    },
    Launcher {
        rank: "PMI_RANK",
        size: "PMI_SIZE",
        job: &["PMI_JOBID", "PALS_APID", "FLUX_JOB_ID", "PMI_SIZE"],
    },
    Launcher {
        rank: "PALS_RANKID",
        size: "PMI_SIZE",
        job: &["PALS_APID"],
    },
    Launcher {
        rank: "PMIX_RANK",
        size: "",
        job: &["PMIX_NAMESPACE"],
    },
    Launcher {
        rank: "SLURM_PROCID",
        size: "SLURM_STEP_NUM_TASKS",
        job: &["SLURM_JOB_ID", "SLURM_STEP_ID"],
    },
];

/// Keeps a job's name within the start of a report.
const MAX_VALUE_LENGTH: usize = 256;
/// How many generations of parents are looked at.
const MAX_ANCESTORS: usize = 64;
/// What marks the command line of a worker that Python has started anew instead of forking it.
const PYTHON_WORKERS: [&str; 3] = [
    "from multiprocessing.spawn ",
    "from multiprocessing.forkserver ",
    "loky.backend.popen_loky_posix",
];

/// A process's place in a run.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Run {
    /// Its place in a parallel job, if a launcher has given it one.
    pub launch: Option<Launch>,
    /// Stands for one start of one program, and so is the same in the children that it forks. Without a
    /// launcher that is the whole run; with one, it is a rank.
    pub origin: String,
    /// The machine's name.
    pub host: String,
    /// When it began to measure, in microseconds since 1970.
    pub started: i64,
}

/// A rank of a parallel job.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Launch {
    /// Its number.
    pub rank: u32,
    /// How many ranks there are, if the launcher says.
    pub size: Option<u32>,
    /// The same for all ranks. So it is for the next program that each of them starts, and with some
    /// launchers for the next job.
    pub job: String,
}

impl Run {
    /// That of the calling process, which begins to measure now. Call it inside the fork gate.
    pub fn detect() -> Self {
        // A forked child inherits this, and so stays in the run even if its parent has gone.
        static ORIGIN: OnceLock<u64> = OnceLock::new();
        let mut launch = Launch::of_environment();
        if let Some(launch) = launch.as_mut().filter(|it| it.job.starts_with("PMI_RANK")) {
            launch.job.extend(hydra_address());
        }
        let origin = match variable(NAME_VARIABLE).filter(|name| !name.is_empty()) {
            Some(name) => digest(name),
            None => *ORIGIN.get_or_init(|| origin().unwrap_or_else(process::image_id)),
        };
        Self {
            launch,
            origin: format!("{origin:016x}"),
            host: process::host_name(),
            started: clock::real_ns() / 1000,
        }
    }

    /// The rank, if there is one.
    pub fn rank(&self) -> Option<u32> {
        self.launch.as_ref().map(|launch| launch.rank)
    }
}

impl Launch {
    /// That of the calling process, from its variables alone.
    pub fn of_environment() -> Option<Self> {
        Self::detect(variable)
    }

    /// That of a process whose variables these are.
    pub fn detect(variable: impl Fn(&str) -> Option<String>) -> Option<Self> {
        let number = |name| variable(name)?.trim().parse().ok();
        LAUNCHERS.iter().find_map(|launcher| {
            let rank = number(launcher.rank)?;
            let mut job = String::from(launcher.rank);
            for value in launcher.job.iter().filter_map(|name| variable(name)) {
                job.push(' ');
                job.push_str(&value[..value.floor_char_boundary(MAX_VALUE_LENGTH)]);
            }
            let size = number(match job.starts_with("PMIX_RANK slurm.") {
                true => "SLURM_STEP_NUM_TASKS",
                false => launcher.size,
            });
            let size = size.filter(|&size| size > rank);
            Some(Self { rank, size, job })
        })
    }
}

fn variable(name: &str) -> Option<String> {
    Some(std::env::var_os(name)?.to_string_lossy().into_owned())
}

fn digest(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

fn ancestors() -> impl Iterator<Item = Status> {
    successors(Status::own(), |child| Status::of(child.parent)).take(MAX_ANCESTORS)
}

/// MPICH's launcher names its job in no variable, but tells each of its proxies where to reach it.
fn hydra_address() -> Option<String> {
    ancestors().skip(1).find_map(|ancestor| {
        let command = ancestor.command();
        let is_proxy = command.first()?.ends_with("hydra_pmi_proxy");
        let mut rest = command.iter().skip_while(|word| *word != "--control-port");
        Some(format!(" {}", rest.nth(1).filter(|_| is_proxy)?))
    })
}

/// Stands for the process in which the program was started. `None` if that has gone, or cannot be seen.
fn origin() -> Option<u64> {
    let is_worker = |process: &Status| {
        let is_mark = |word: &String| PYTHON_WORKERS.iter().any(|mark| word.contains(mark));
        process.command().iter().any(is_mark)
    };
    let mut ancestors = ancestors();
    let mut process = ancestors.next()?;
    while process.is_copy || is_worker(&process) {
        let is_maker = |parent: &Status| match process.is_copy {
            true => parent.layout == process.layout,
            false => parent.id != 1,
        };
        process = ancestors.next().filter(is_maker)?;
    }
    let boot = file::text("/proc/sys/kernel/random/boot_id").ok();
    let namespace = std::fs::read_link("/proc/self/ns/pid").ok();
    Some(digest((boot, namespace, process.id, process.start)))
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
    fn a_launcher_inside_a_slurm_job_gives_the_rank_and_names_the_run() {
        for variable in ["OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK"] {
            let on_node = |rank, step| {
                let slurm = [("SLURM_PROCID", "0"), ("SLURM_STEP_ID", step)];
                let mpirun = [(variable, rank), ("PMIX_NAMESPACE", "77")];
                detect(&[slurm, mpirun].concat()).unwrap()
            };
            let (first, second) = (on_node("0", "batch"), on_node("5", "0"));
            assert_eq!((first.rank, second.rank), (0, 5));
            assert_eq!(first.job, second.job);
        }
    }

    #[test]
    fn a_rank_that_is_no_number_is_ignored() {
        assert_eq!(detect(&[("PMI_RANK", "../x")]), None);
        let launch = detect(&[("PMI_RANK", "-1"), ("SLURM_PROCID", "3")]);
        assert_eq!(launch.unwrap().rank, 3);
    }

    #[test]
    fn only_a_step_has_a_size() {
        let size = |name| detect(&[("SLURM_PROCID", "0"), (name, "4")]).unwrap().size;
        assert_eq!(size("SLURM_NTASKS"), None);
        assert_eq!(size("SLURM_STEP_NUM_TASKS"), Some(4));
    }
}
