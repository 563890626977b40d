//! Where the values of the CUDA events go.

use rpapi_cuda::launches::{self, Events, Work};
use rpapi_engine::{Error, Result};
use rpapi_shared_memory::record::{Label, Node, Tally, Tree};

use crate::modules;
use crate::thread::Thread;
use crate::{contained, context, interpose};

/// Above work whose call was not seen, or is too long ago, or came from a thread that is not recorded.
const UNKNOWN: &str = "<unknown call path>";
/// The libraries between the program's call and us. A runtime that is linked statically is known
/// only by its symbols, so `papi report` cuts that off.
const LIBRARIES: [&str; 3] = ["libcuda.so", "libcudart", "libcupti"];

pub(super) struct Profile {
    tree: Tree<'static>,
    pub(super) events: Events,
    /// The name and the metric of each event.
    pub(super) names: Vec<String>,
    metrics: Vec<usize>,
}

impl Profile {
    pub(super) fn new(tree: Tree<'static>, names: &[&str], metrics: Vec<usize>) -> Result<Self> {
        Ok(Self {
            tree,
            events: Events::parse(names)?,
            names: names.iter().map(|&name| name.into()).collect(),
            metrics,
        })
    }

    /// Adds amounts to events, each known by its index. Without `work`, they are a whole graph's,
    /// whose kernels the counters do not tell apart.
    pub(super) fn charge(
        &self,
        caller: Option<Node>,
        work: Option<Work>,
        amounts: &[(usize, u64)],
    ) {
        let tree = self.tree;
        let caller = caller.unwrap_or_else(|| context::placeholder(tree, UNKNOWN));
        let node = match work {
            None => tree.labelled(caller, Label::Placeholder, "<cuda graph>"),
            Some(Work::Kernel(name)) => tree.labelled(caller, Label::Kernel, name),
            Some(Work::Copy(way)) => {
                tree.labelled(caller, Label::Placeholder, format!("<cuda memcpy {way}>"))
            }
        };
        tree.count(Tally::Samples, 1);
        for &(event, amount) in amounts {
            tree.add(node, self.metrics[event], amount);
        }
    }

    /// Tells the user of values that are missing. The same text may come many times.
    pub(super) fn note(&self, text: &str) {
        self.tree.note(text);
    }

    pub(super) fn note_lack(&self, what: &str, error: &Error) {
        self.note(&format!("{what}: {}", launches::cause(error)));
    }
}

/// The call path from which this thread has called CUDA, if that can be told.
pub(super) fn caller() -> Option<Node> {
    Thread::with(|thread| thread.here(is_in_cuda))?
}

fn is_in_cuda(address: u64) -> bool {
    let is_listed = |file: &[u8]| {
        LIBRARIES
            .iter()
            .any(|name| file.starts_with(name.as_bytes()))
    };
    modules::with(|modules| {
        modules
            .at(address)
            .is_some_and(|it| is_listed(it.file_name()))
    }) == Some(true)
}

/// Runs `work` unnoticed by the program, and stops a panic. Threads that it starts are ours.
pub(super) fn shielded<T>(work: impl FnOnce() -> T) -> Option<T> {
    interpose::as_own(|| contained(work))
}
