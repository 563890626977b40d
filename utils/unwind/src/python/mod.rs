//! The frames of CPython 3.10 to 3.14. Reading them neither locks nor allocates, and cannot fault.

#![forbid(unsafe_code)]

mod code;
mod layout;
mod lines;
mod memory;

use std::path::Path;

use rpapi_shared_memory::record::{Frame, Label, Tree};

use crate::{Image, Step, Subject, ThreadId};
use code::Names;
use layout::{Layout, Start};
use memory::Memory;

/// So many states of threads are searched.
const MAX_THREADS: usize = 4096;
/// From 3.12 on, an activation of the interpreter puts a frame with such an owner on the native stack.
const FIRST_NATIVE_OWNER: u8 = 3;
/// A C frame that is further above a thread's stack pointer is taken for another thread's.
const MAX_NATIVE_BYTES: u64 = 1 << 20;

/// The interpreter in one file.
pub struct Interpreter {
    /// The address of `_PyRuntime` in the file.
    runtime: u64,
    layout: Layout,
    names: Names,
    /// False for a program that has the interpreter linked into it.
    pub(crate) is_whole_file: bool,
}

/// What a walker keeps of Python from one sample to the next.
pub(crate) struct Calls {
    /// The innermost first. Each `sp` is a place in the native frame that runs it.
    pub(crate) steps: Vec<Step>,
    /// Whether they reach the thread's first.
    pub(crate) are_complete: bool,
    /// The state of the thread that was read last.
    state: u64,
}

impl Interpreter {
    /// Whether a file's name is that of an interpreter or of its library.
    pub fn is_named(path: &Path) -> bool {
        let name = path.file_name().unwrap_or_default().as_encoded_bytes();
        (name.strip_prefix(b"lib").unwrap_or(name)).starts_with(b"python")
    }

    /// The one in `image`, if it has any. One of an unknown version gets a note.
    pub fn in_image(image: &Image, path: &Path, tree: Tree<'_>) -> Option<Self> {
        image.export("PyEval_EvalCode")?;
        let runtime = image.export("_PyRuntime");
        let Some((runtime, layout)) = runtime.and_then(|it| Some((it, Layout::of(image, it)?)))
        else {
            tree.note(&format!(
                "Python functions are missing from the call stacks, because {} is not CPython 3.10 to 3.14",
                path.display()
            ));
            return None;
        };
        Some(Self {
            runtime,
            layout,
            names: Names::new(),
            is_whole_file: Self::is_named(path),
        })
    }

    /// Fills `calls` with those of a thread whose stack pointer is `sp`. `bias` is that of the interpreter's file.
    pub(crate) fn read(&self, bias: u64, subject: &Subject<'_>, sp: u64, calls: &mut Calls) {
        let memory = &mut Memory::of(subject.processes[0]);
        // The state that was the thread's may have been freed since.
        let is_its = self.distance(calls.state, subject.thread, sp, memory) == Some(0);
        if is_its {
            self.read_frames(memory, subject, calls);
        }
        if calls.steps.is_empty() {
            calls.state = self.search(bias, subject.thread, sp, memory).unwrap_or(0);
            self.read_frames(memory, subject, calls);
        }
        if memory.is_refused {
            subject.tree.note(
                "Python functions are missing from the call stacks, because the system call \
                 process_vm_readv is refused; allow it in the container, or for -p set \
                 kernel.yama.ptrace_scope=0",
            );
        }
    }

    /// 0 if `state` is surely that of the thread, and `None` if it cannot be.
    fn distance(&self, state: u64, thread: ThreadId, sp: u64, memory: &mut Memory) -> Option<u64> {
        let threads = &self.layout.threads;
        match (thread, threads.start) {
            (ThreadId::Pthread(id), _) => (memory.word(state, threads.pthread)? == id).then_some(0),
            (ThreadId::Kernel(id), Start::Frame { kernel_id, .. }) => {
                (memory.word(state, kernel_id)? == u64::from(id)).then_some(0)
            }
            (ThreadId::Kernel(_), Start::CFrame { first, .. }) => {
                let distance = memory.word(state, first)?.abs_diff(sp);
                (distance < MAX_NATIVE_BYTES).then_some(distance + 1)
            }
        }
    }

    /// The state that is nearest to the thread, among those that are running Python.
    fn search(&self, bias: u64, thread: ThreadId, sp: u64, memory: &mut Memory) -> Option<u64> {
        let threads = &self.layout.threads;
        let mut interpreter =
            memory.word(self.runtime.wrapping_add(bias), threads.first_interpreter)?;
        let (mut state, mut nearest) = (memory.word(interpreter, threads.first)?, None);
        for _ in 0..MAX_THREADS {
            let distance = self.distance(state, thread, sp, memory);
            if let Some(distance) = distance.filter(|_| self.start(state, memory).is_some()) {
                nearest = nearest.into_iter().chain([(distance, state)]).min();
            }
            let next = memory.word(state, threads.next).or_else(|| {
                interpreter = memory.word(interpreter, threads.next_interpreter)?;
                memory.word(interpreter, threads.first)
            });
            match next {
                Some(next) if nearest.is_none_or(|it| it.0 != 0) => state = next,
                _ => break,
            }
        }
        nearest.map(|it| it.1)
    }

    /// The innermost frame of a thread, if it has any, and its innermost C frame.
    fn start(&self, state: u64, memory: &mut Memory) -> Option<(u64, u64)> {
        let start = match self.layout.threads.start {
            Start::Frame { first, .. } => (memory.word(state, first)?, 0),
            Start::CFrame { first, frame, .. } => {
                let native = memory.word(state, first)?;
                let holder = if self.layout.minor == 10 {
                    state
                } else {
                    native
                };
                (memory.word(holder, frame)?, native)
            }
        };
        Some(start).filter(|&(frame, _)| frame != 0)
    }

    fn read_frames(
        &self,
        memory: &mut Memory,
        subject: &Subject<'_>,
        calls: &mut Calls,
    ) -> Option<()> {
        let (layout, steps) = (&self.layout, &mut calls.steps);
        let (mut frame, mut native) = self.start(calls.state, memory)?;
        // The steps before this one know their place on the native stack.
        let mut placed = 0;
        for _ in 0..steps.capacity() {
            let role = memory.byte(frame, layout.frame.role)?;
            let is_native = layout.minor >= 12 && role >= FIRST_NATIVE_OWNER;
            let name = || {
                self.names
                    .of(frame, layout, memory, (subject.tree, subject.processes[0]))
            };
            steps.extend((!is_native).then(name).flatten().map(|name| Step {
                address: 0,
                sp: u64::MAX,
                frame: Frame::Named(Label::Python, name),
            }));
            let place = match (layout.minor, layout.threads.start) {
                (10 | 11, Start::CFrame { previous, .. }) if layout.minor == 10 || role != 0 => {
                    let outer = memory.word(native, previous).unwrap_or(0);
                    Some(std::mem::replace(&mut native, outer))
                }
                _ => is_native.then_some(frame),
            };
            if let Some(place) = place {
                steps[placed..].iter_mut().for_each(|step| step.sp = place);
                placed = steps.len();
            }
            frame = memory.word(frame, layout.frame.previous)?;
            if frame == 0 {
                calls.are_complete = true;
                break;
            }
        }
        Some(())
    }
}

impl Calls {
    /// With room for so many frames, of which the innermost are kept.
    pub(crate) fn with_capacity(frames: usize) -> Self {
        Self {
            steps: Vec::with_capacity(frames),
            are_complete: false,
            state: 0,
        }
    }

    pub(crate) fn clear(&mut self) {
        self.steps.clear();
        self.are_complete = false;
    }
}
