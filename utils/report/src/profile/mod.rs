//! What one `papi record` measured. These types are the JSON format: a member may be added, but none
//! may be renamed or change its meaning without a new version. `docs/profiles.md` has an overview.
//!
//! `papi report` names each rank's frames (`symbols`, `sites`), adds its tree to that of the others
//! (`tree`, `merge`), and writes the result in the forms that the other modules are named after.

mod brief;
mod csv;
mod diff;
mod division;
mod folded;
mod html;
mod json;
mod merge;
mod options;
mod parts;
mod pprof;
mod sites;
mod source;
mod symbols;
mod text;
mod threads;
mod trace;
mod tree;
mod verdict;
mod views;

use std::io::{self, Write};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::render::Tagged;
use crate::{Exit, Loss, limits};
pub(crate) use diff::Diff;
pub(crate) use merge::{Merged, Merger};
pub(crate) use options::Options;
pub use options::parse_time;

/// The calling-context tree of one command, which is one rank of a parallel run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Profile {
    /// The rank that an MPI launcher or a batch system gave the command.
    pub rank: Option<u32>,
    /// How many ranks it adds up, if it is from `papi report --json`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ranks: Option<u32>,
    /// The launcher's name for the job, which all its ranks share.
    pub job: Option<String>,
    /// How many ranks the job has, if its launcher says.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub job_size: Option<u32>,
    /// Stands for this start of `papi`. Without a job it is the name of the run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<String>,
    /// The machine's name.
    pub host: String,
    /// The command and its arguments.
    pub command: Vec<String>,
    /// The running processes that were attached to.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attached: Vec<u32>,
    /// When it began, in seconds since 1970.
    pub started: Option<u64>,
    /// The same, in microseconds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub started_microseconds: Option<u64>,
    /// How it ended. None if it had not.
    pub exit: Option<Exit>,
    /// In a merged profile: how the command failed, in sentences; empty if it succeeded on every rank. Files of release
    /// 0.1.0 lack it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failures: Option<Vec<String>>,
    /// The processes that were sampled; one that called `exec` counts again.
    pub processes: u64,
    /// The threads that were sampled.
    pub threads: u64,
    /// The samples that were taken.
    pub samples: u64,
    /// What was measured. A node's values are in this order.
    pub metrics: Vec<Metric>,
    /// The files whose code is in the tree.
    pub modules: Vec<Module>,
    /// The frames that have names already: Python's and a JIT's, or all if it is from `papi report --json`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sites: Vec<Site>,
    /// The tree. A parent comes before its children.
    pub nodes: Vec<Node>,
    /// The threads that have samples.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tasks: Vec<Task>,
    /// The names of the regions that have samples.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub regions: Vec<String>,
    /// The length of a slice of time. The first begins as the command does.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub slice_nanoseconds: Option<u64>,
    /// Who has added the nodes' values, and when. A value may be more than its shares.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub shares: Vec<Share>,
    /// What is missing from this profile.
    #[serde(default)]
    pub lost: Vec<Loss>,
    /// Whatever else a reader must know, in sentences.
    #[serde(default)]
    pub notes: Vec<String>,
}

/// A thread.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Task {
    /// The id of its process; 0 if it stands for all further threads with its names.
    pub pid: u32,
    /// Its own id.
    pub tid: u32,
    /// The name of its program.
    pub process: String,
    /// Its own name.
    pub name: String,
    /// Its rank, if the command has started a job.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rank: Option<u32>,
    /// Those on which samples have found it, in order.
    pub cpus: Vec<u16>,
}

/// The indexes of a task, a region, a slice of time, a node and a metric, and the part of that value which they have.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Share(pub u32, pub Option<u32>, pub u32, pub u32, pub u16, pub u64);

/// Something that was measured.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Metric {
    /// The event, as the user wrote it.
    pub name: String,
    /// The unit of its values, such as `ns`. Empty for a plain number.
    #[serde(default)]
    pub unit: String,
    /// How much one sample stands for. The values are multiplied by it already.
    pub period: u64,
}

/// An executable or a shared library.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Module {
    /// Its absolute path or, for the kernel's vDSO, its name.
    pub path: String,
    /// Its GNU build id in hexadecimal, if it has one.
    pub build_id: Option<String>,
    /// The functions that have samples, by address.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub functions: Vec<Function>,
}

/// The first and the last address that a profile has in a function, and its symbol.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Function(pub u64, pub u64, pub String);

/// A calling context.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Node {
    /// The index of its caller. An outermost frame has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent: Option<u32>,
    /// What it stands for.
    pub frame: Frame,
    /// Its own values, without those of its children. Zeros at the end are left out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub values: Vec<u64>,
}

/// One step of a call path.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Frame {
    /// The index of a module, and the address that its file gives the sampled instruction or the
    /// last byte of a call.
    Code(u32, u64),
    /// What stands in for frames, such as `<omp idle>`.
    Placeholder(String),
    /// A GPU's kernel, under its mangled name.
    Kernel(String),
    /// An array of Global Arrays.
    Array(String),
    /// The index of a site.
    Site(u32),
    /// What `papi report --by` puts at the top of call paths.
    Part(String),
}

/// A frame as people know it: a function, or a line of one.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Site {
    /// What it stands for.
    pub kind: Kind,
    /// Its name, demangled.
    pub name: String,
    /// The file name of the executable or library, if it is code.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub module: String,
    /// The path of the source file or, for an address, the instruction's own `FILE+OFFSET`.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub source: String,
    /// The line in the source file, or 0.
    #[serde(default)]
    pub line: u32,
}

/// What a site stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Kind {
    /// A function, which may be inlined.
    Function,
    /// Code whose name is not known, as `FILE+OFFSET`.
    Address,
    /// See [`Frame::Placeholder`].
    Placeholder,
    /// A GPU's kernel.
    Kernel,
    /// An array of Global Arrays.
    Array,
    /// See [`Frame::Part`].
    Part,
}

impl Profile {
    /// What the member `format` holds.
    pub(crate) const FORMAT: &str = "papi-profile";
    /// Likewise in the result of `papi report --json`.
    pub(crate) const MERGED_FORMAT: &str = "papi-merged-profile";
    /// Raised when a member is removed or changes its meaning, not when one is added.
    pub(crate) const VERSION: u32 = 1;

    /// Writes the JSON that `papi report` reads.
    pub fn write_json(&self, out: &mut dyn Write) -> io::Result<()> {
        let format = self.ranks.map_or(Self::FORMAT, |_| Self::MERGED_FORMAT);
        serde_json::to_writer(&mut *out, &Tagged::new(format, Self::VERSION, self))?;
        writeln!(out)
    }

    /// Whether the command was a launcher of several ranks.
    fn has_ranks(&self) -> bool {
        let mut ranks = self.tasks.iter().flat_map(|task| task.rank);
        (ranks.next()).is_some_and(|first| ranks.any(|rank| rank != first))
    }

    /// Checks all that later code relies on, and gives each metric's sum, which fits an `i64`.
    fn check(&self) -> Result<Vec<u64>> {
        limits::check_profile(self.nodes.len(), self.metrics.len())?;
        ensure!(!self.metrics.is_empty(), "it is damaged: it has no metric");
        for (index, Metric { name, .. }) in self.metrics.iter().enumerate() {
            let is_new = self.metrics[..index].iter().all(|it| it.name != *name);
            ensure!(is_new, "it is damaged: it has the metric {name} twice");
        }
        let mut sums = vec![0; self.metrics.len()];
        let mut depths = Vec::with_capacity(self.nodes.len());
        for (index, node) in self.nodes.iter().enumerate() {
            let damage = |what| format!("it is damaged: node {index} {what}");
            let above = (node.parent).map_or(Some(&0), |parent| depths.get(parent as usize));
            let depth = 1 + above.with_context(|| damage("does not come after its parent"))?;
            ensure!(
                depth <= limits::CALL_DEPTH,
                "its calls nest deeper than the limit of {}",
                limits::CALL_DEPTH
            );
            depths.push(depth);
            let exists = match node.frame {
                Frame::Code(module, _) => (module as usize) < self.modules.len(),
                Frame::Site(site) => (site as usize) < self.sites.len(),
                _ => true,
            };
            ensure!(exists, damage("refers to a module or site that is missing"));
            let fits = node.values.len() <= sums.len();
            ensure!(fits, damage("has more values than there are metrics"));
            for (sum, &value) in sums.iter_mut().zip(&node.values) {
                *sum = value.saturating_add(*sum);
                ensure!(*sum <= i64::MAX as u64, damage("makes a sum exceed 2^63"));
            }
        }
        let is_sound = |&Share(task, region, _, node, ..): &Share| {
            let has_region = region.is_none_or(|region| (region as usize) < self.regions.len());
            has_region && (task as usize) < self.tasks.len() && (node as usize) < self.nodes.len()
        };
        ensure!(
            self.shares.iter().all(is_sound),
            "it is damaged: a share refers to something that is missing"
        );
        Ok(sums)
    }
}
