//! CUDA's launches and copies, charged to the call paths that make them.

use rpapi_cuda::launches::{self, Leaf, Profile};
use rpapi_record_tree::{Label, Node, Source, Tally, Tree};

use crate::modules::Modules;
use crate::thread::Thread;
use crate::{Recording, contained, context, interpose};

/// Above work whose call was not seen, or is too long ago, or came from a thread that is not recorded.
const UNKNOWN: &str = "<unknown call path>";
/// The libraries between the program's call and us. A runtime that is linked statically is known
/// only by its symbols, so `papi report` cuts that off.
const LIBRARIES: [&str; 3] = ["libcuda.so", "libcudart", "libcupti"];

struct Launches {
    tree: Tree<'static>,
    /// The metric of each CUDA event.
    metrics: Vec<usize>,
}

/// The driver calls this in `cuInit`, if `CUDA_INJECTION64_PATH` names us. So a process that never
/// uses CUDA loads nothing of it, and one that forks first leaves its children free to use it.
#[unsafe(no_mangle)]
extern "C" fn InitializeInjection() -> std::ffi::c_int {
    contained(|| {
        let Recording { tree, plan } = Recording::join()?;
        let all = plan.metrics.iter().enumerate();
        let (metrics, names): (Vec<_>, Vec<_>) = all
            .filter(|(_, metric)| metric.source == Source::Cuda)
            .map(|(index, metric)| (index, metric.name.as_str()))
            .unzip();
        (!names.is_empty()).then_some(())?;
        tree.count(Tally::CudaProcesses, 1);
        let profile = Box::leak(Box::new(Launches {
            tree: *tree,
            metrics,
        }));
        interpose::as_own(|| launches::attach(&names, profile));
        Some(())
    });
    // Anything else could fail the program's `cuInit`.
    1
}

impl Profile for Launches {
    fn shield(&self, work: &mut dyn FnMut()) {
        interpose::as_own(|| contained(work));
    }

    fn here(&self) -> Option<u32> {
        Thread::with(|thread| thread.here(is_in_cuda))?.map(Node::to_raw)
    }

    fn charge(&self, place: Option<u32>, leaf: Leaf<'_>, amounts: &[(usize, u64)]) {
        let tree = self.tree;
        let caller = place.map_or_else(|| context::placeholder(tree, UNKNOWN), Node::from_raw);
        let node = match leaf {
            Leaf::Kernel(name) => tree.labelled(caller, Label::Kernel, name),
            Leaf::Graph => tree.labelled(caller, Label::Placeholder, "<cuda graph>"),
            Leaf::Copy(way) => {
                tree.labelled(caller, Label::Placeholder, format!("<cuda memcpy {way}>"))
            }
        };
        tree.count(Tally::Samples, 1);
        for &(event, amount) in amounts {
            tree.add(node, self.metrics[event], amount);
        }
    }

    fn note(&self, text: &str) {
        self.tree.note(text);
    }
}

fn is_in_cuda(address: u64) -> bool {
    let is_listed = |file: &[u8]| {
        LIBRARIES
            .iter()
            .any(|name| file.starts_with(name.as_bytes()))
    };
    Modules::with(|modules| {
        modules
            .at(address)
            .is_some_and(|it| is_listed(it.file_name()))
    }) == Some(true)
}
