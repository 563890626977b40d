//! What `papi record` asks of the processes.

use serde::{Deserialize, Serialize};

/// What is to be recorded. The command and its library are of one build, so this has no version.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    /// The values that each node has, in order.
    pub metrics: Vec<Metric>,
    /// The period of the scheduler's tick, in nanoseconds.
    pub tick: u64,
    /// The job that `papi` itself is a rank of.
    pub job: Option<String>,
    /// How many seccomp filters `papi` itself has.
    pub filters: u32,
}

/// One of the values that each node has.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Metric {
    /// The event's name.
    pub name: String,
    /// How its values come about.
    pub kind: MetricKind,
    /// How much one sample stands for.
    pub period: u64,
}

/// How the values of a metric come about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum MetricKind {
    /// An event that each thread counts for itself.
    Thread,
    /// A thread's CPU time, in the modes that are set.
    CpuTime {
        /// In the program's own code and its libraries.
        user: bool,
        /// In system calls and faults.
        kernel: bool,
    },
    /// The time that passes, whether the thread runs or waits.
    RealTime,
    /// Operations of Global Arrays, which its wrappers sample.
    Arrays(Quantity),
    /// An event of the whole process or machine, which the main thread samples. A created SDE
    /// counter is sampled on the thread that increments it.
    Process,
    /// An event of a GPU, which is measured for each launch or copy.
    Cuda,
}

/// What is added up of the operations of Global Arrays.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Quantity {
    /// How many access an array.
    OneSided,
    /// How many are broadcasts, reductions or barriers.
    Collective,
    /// The nanoseconds that they take.
    Latency,
    /// The bytes that they move.
    Bytes,
}
