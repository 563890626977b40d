//! From the native frames of a walk to its call path, with a JIT's code and Python's functions.

#![forbid(unsafe_code)]

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use rpapi_shared_memory::record::placeholder::PARTIAL;
use rpapi_shared_memory::record::{Frame, Label, Tree};

use crate::python::Calls;
use crate::{Goal, Module, Modules, Step, Walk};

/// The thread whose stack is walked.
pub struct Subject<'a> {
    /// Takes the names.
    pub tree: Tree<'a>,
    /// The id of its process, and of the one that started its program and may have forked since.
    pub processes: [u32; 2],
    /// How to find its state in an interpreter.
    pub thread: ThreadId,
    /// Whether the process's memory may be read through the kernel.
    pub is_readable: bool,
    /// Set once the process was seen in code that lies in no module.
    pub has_loose_code: &'a AtomicBool,
}

/// How a thread is known.
#[derive(Clone, Copy)]
pub enum ThreadId {
    /// As by `pthread_self`.
    Pthread(u64),
    /// As by `gettid`.
    Kernel(u32),
}

/// Where call paths are put together.
pub(crate) struct Paths {
    calls: Calls,
    woven: Vec<Step>,
}

/// Gives frames to the steps that lie in no module.
pub(crate) fn name_loose_code(steps: &mut Vec<Step>, is_complete: bool, subject: &Subject<'_>) {
    let is_loose = |step: &Step| step.frame == Frame::UNKNOWN;
    if !steps.iter().any(is_loose) {
        return;
    }
    if is_complete || is_loose(&steps[0]) {
        subject.has_loose_code.store(true, Relaxed);
    }
    // A walk that has gone astray ends in such steps, and each would take a node of its own.
    if !subject.has_loose_code.load(Relaxed) {
        steps.truncate(steps.iter().position(is_loose).unwrap_or(0));
    }
    steps.retain_mut(|step| {
        let loose =
            is_loose(step).then(|| subject.tree.loose_code(subject.processes, step.address));
        step.frame = loose.flatten().unwrap_or(step.frame);
        !is_loose(step)
    });
}

impl Paths {
    /// For so many native frames, and as many of Python's.
    pub(crate) fn with_capacity(frames: usize) -> Self {
        Self {
            calls: Calls::with_capacity(frames),
            woven: Vec::with_capacity(2 * frames + 1),
        }
    }

    /// Puts the thread's Python functions among the steps of `walk`, in place of the interpreter's own.
    /// `is_live` tells whether the native frames from some step outwards are still on the stack.
    pub(crate) fn weave<'a>(
        &'a mut self,
        walk: Walk<'a>,
        (modules, goal): (&Modules, &Goal),
        subject: &Subject<'_>,
        is_live: impl Fn(&[Step]) -> bool,
    ) -> Walk<'a> {
        let Some((Module { code, bias, .. }, python)) = modules.python() else {
            return walk;
        };
        let (mut native, calls) = (walk.steps, &mut self.calls);
        let is_in_file = |step: &Step| code.contains(&step.address);
        calls.clear();
        if subject.is_readable && (!walk.complete || native.iter().any(is_in_file)) {
            python.read(*bias, subject, native.first().map_or(0, |it| it.sp), calls);
        }
        // Those above the goal have started an OpenMP region, and are in its path already.
        let is_outside = |it: &Step| matches!(goal, Goal::Above(end) if end.contains(&it.sp));
        if let Some(first) = calls.steps.iter().position(is_outside) {
            calls.steps.truncate(first);
        }
        let Some(innermost) = calls.steps.first() else {
            return walk;
        };
        let is_folded = |step: &Step| python.is_whole_file && is_in_file(step);
        let callees = native
            .partition_point(|step| step.sp <= innermost.sp)
            .saturating_sub(1);
        let first_other = native[..callees].iter().rposition(|step| !is_folded(step));
        if first_other.is_some_and(|first| !is_live(&native[first..])) {
            native = &native[callees..];
        }

        let partial = |sp| {
            let frame = Frame::Named(Label::Placeholder, subject.tree.name(PARTIAL)?);
            Some(Step {
                address: 0,
                sp,
                frame,
            })
        };
        let (mut rest, mut is_partial) = (&calls.steps[..], false);
        self.woven.clear();
        for (index, step) in native.iter().enumerate() {
            // Where the outermost frame of a broken walk ends is not known.
            let last = Some(u64::MAX).filter(|_| walk.complete).unwrap_or(step.sp);
            let end = native.get(index + 1).map_or(last, |caller| caller.sp);
            let (own, outer) = rest.split_at(rest.iter().take_while(|it| it.sp < end).count());
            let is_shown = !is_folded(step) && (own.is_empty() || !is_in_file(step));
            self.woven.extend(own);
            self.woven.extend(is_shown.then_some(step));
            (rest, is_partial) = (outer, is_shown && !outer.is_empty());
        }
        let gap = native.last().filter(|_| is_partial && !walk.complete);
        self.woven.extend(gap.and_then(|step| partial(step.sp)));
        self.woven.extend(rest);
        Walk {
            steps: &self.woven,
            complete: calls.are_complete && (walk.complete || !rest.is_empty()),
        }
    }
}
