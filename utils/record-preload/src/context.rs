//! From a walk of the stack to a node of the tree. All of this is safe in a signal handler.

#![forbid(unsafe_code)]

use rpapi_shared_memory::record::placeholder::PARTIAL;
use rpapi_shared_memory::record::{Label, Node, Tally, Tree};

use crate::openmp::{Runtime, Scope};
use crate::original;
use rpapi_unwind::Walk;

/// The C library's and our own work as a thread begins and ends.
const THREAD_START: &str = "<thread start>";
/// CPU time that taking samples has used, when it is a whole period or more.
pub(crate) const PROFILER: &str = "<profiler>";

/// The node that stands for `name` at the top of the tree.
pub(crate) fn placeholder(tree: Tree<'_>, name: &str) -> Node {
    tree.labelled(Node::ROOT, Label::Placeholder, name)
}

/// What the frames of `walk` hang under, in a task that was started at `origin`.
pub(crate) fn top(tree: Tree<'_>, origin: Node, walk: &Walk<'_>) -> Node {
    if !walk.complete {
        tree.labelled(origin, Label::Placeholder, PARTIAL)
    } else if walk.steps.is_empty() && origin == Node::ROOT {
        placeholder(tree, THREAD_START)
    } else {
        origin
    }
}

/// The calling context that `walk` has found within `scope`, without the OpenMP runtime's frames.
pub(crate) fn of(tree: Tree<'_>, scope: &Scope, walk: &Walk<'_>) -> Node {
    tree.count(
        Tally::FailedUnwinds,
        (!walk.complete && !tree.is_paused()).into(),
    );
    let runtime = Runtime::attached();
    let steps = walk.steps.iter().rev();
    let own = steps.filter(|step| !runtime.is_some_and(|runtime| runtime.owns(step)));
    let own = own.filter(|step| !original::is_wrapper(step.address));
    let top = top(tree, scope.origin.node, walk);
    tree.descend(top, own.map(|step| step.frame))
}

/// As [`of`], for a thread that may have been interrupted within the OpenMP runtime.
pub(crate) fn of_sample(tree: Tree<'_>, scope: &Scope, mut walk: Walk<'_>) -> Node {
    if scope.is_idle() {
        placeholder(tree, Scope::IDLE)
    } else if let Some(outer) = Runtime::attached().and_then(|r| r.at_work(walk.steps)) {
        walk.steps = outer;
        tree.labelled(
            of(tree, scope, &walk),
            Label::Placeholder,
            scope.placeholder(),
        )
    } else {
        of(tree, scope, &walk)
    }
}
