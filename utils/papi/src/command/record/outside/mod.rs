//! Samples from outside the processes that our library cannot serve: those that run already, static programs, Go's
//! and those with ThreadSanitizer. The kernel copies the registers and the top of the stack, and `papi` unwinds that.

mod descendants;
mod kernel;
mod processes;

use std::time::Duration;

use anyhow::{Context, Result, bail};
use rpapi_engine::EventCode;
use rpapi_perf_event::{News, Record, Stream};
use rpapi_shared_memory::record::placeholder::{KERNEL, NOT_SAMPLED, PARTIAL};
use rpapi_shared_memory::record::{Label, Metric, MetricKind, Node, Plan, Sample, Tally, Tree};
use rpapi_unwind::{Goal, Registers, Step, Walker};

pub(super) use descendants::{Descendants, needs_it};
use kernel::KernelNames;
use processes::Processes;

/// The rings are emptied this often at least, and at most.
const PAUSES: [Duration; 2] = [Duration::from_millis(1), Duration::from_millis(20)];

pub(super) struct Outside<'a> {
    tree: Tree<'a>,
    /// Each with the index and the period of its metric.
    streams: Vec<(Stream, usize, u64)>,
    processes: Processes<'a>,
    walker: Walker,
    kernel: KernelNames,
    /// Records that may have earlier ones still to come from another CPU, each with its stream's position.
    waiting: Vec<(Record, usize)>,
    pause: Duration,
}

fn stream_of(metric: &Metric) -> Result<Stream> {
    let code = EventCode::named(&metric.name)?;
    let native = match code.info()?.derivation.transpose()? {
        None => code,
        Some(derivation) if derivation.operands.len() == 1 => derivation.operands[0],
        Some(_) => bail!("it is derived from several events; name one of them"),
    };
    Ok(Stream::new(
        native.name()?,
        metric.period,
        Registers::SAMPLED,
    )?)
}

/// Whether a thread has yet to return to any of `steps` but the first, given the `stack` that it had from `sp` up.
fn are_on_stack(steps: &[Step], (process, sp): (u32, u64), stack: &[u64]) -> bool {
    let mut now = vec![0; 8 * stack.len()];
    let length = rpapi_os::process::read_memory(process, sp, &mut now).unwrap_or(0);
    let now = now[..length]
        .as_chunks()
        .0
        .iter()
        .map(|&word| u64::from_ne_bytes(word));
    let first = steps
        .first()
        .map_or(0, |step| step.sp.saturating_sub(sp) / 8);
    let mut words = stack.iter().zip(now).skip(first as usize);
    let is_return = |word: u64| steps[1..].iter().any(|step| step.address + 1 == word);
    length != 0 && words.all(|(&then, now)| then == now || !is_return(then))
}

impl<'a> Outside<'a> {
    /// Leaves a note for each metric that needs our library in the process.
    pub(super) fn new(tree: Tree<'a>, plan: &Plan) -> Result<Self> {
        let mut streams = Vec::new();
        for (index, metric) in plan.metrics.iter().enumerate() {
            let name = &metric.name;
            match metric.kind {
                MetricKind::Thread | MetricKind::CpuTime { .. } => {
                    let stream = stream_of(metric).with_context(|| format!("event {name:?}"))?;
                    if matches!(metric.kind, MetricKind::CpuTime { kernel: true, .. })
                        && !stream.sees_kernel()
                    {
                        tree.note(
                            "time in the kernel has no call stacks in a process that is sampled \
                             from outside; to get them, run 'sysctl kernel.perf_event_paranoid=1' \
                             as root",
                        );
                    }
                    streams.push((stream, index, metric.period));
                }
                MetricKind::Arrays(_) => {}
                _ => tree.note(&format!(
                    "{name} is not recorded in a process that is sampled from outside, because it \
                     needs papi's library inside the process"
                )),
            }
        }
        anyhow::ensure!(
            !streams.is_empty(),
            "only the events of the CPU and the kernel can be sampled from outside"
        );
        Ok(Self {
            tree,
            streams,
            processes: Processes::new(tree, plan),
            walker: Walker::default(),
            kernel: KernelNames::default(),
            waiting: Vec::new(),
            pause: PAUSES[0],
        })
    }

    /// Reads the kernel's names if samples will need them. That takes long enough for a ring to overflow, so it is
    /// best done before sampling begins.
    pub(super) fn prepared(&mut self) -> &mut Self {
        if self.streams.iter().any(|(stream, ..)| stream.sees_kernel()) {
            self.kernel.all();
        }
        self
    }

    /// Samples a process that is about to call `exec`, and all that it starts.
    pub(super) fn attach_before_exec(&mut self, process: i32) -> Result<()> {
        let mut streams = self.streams.iter_mut();
        Ok(streams.try_for_each(|(stream, ..)| stream.attach(process, true))?)
    }

    /// Samples the threads of a running process, and all that they start.
    pub(super) fn attach(&mut self, process: u32) -> Result<()> {
        let threads = descendants::threads_of(process);
        anyhow::ensure!(!threads.is_empty(), "there is no process {process}");
        for &thread in &threads {
            let mut streams = self.streams.iter_mut();
            streams.try_for_each(|(stream, ..)| stream.attach(thread as i32, false))?;
        }
        self.processes.adopt(process, &threads);
        Ok(())
    }

    /// Whether the process is one of those, or has been started by one.
    pub(super) fn follows(&self, process: u32) -> bool {
        self.processes.knows(process)
    }

    /// Python's frames are read when a sample is fetched, which must therefore be at once. If there is any Python,
    /// this waits for the next sample, and returns true.
    pub(super) fn await_sample(&self, patience: Duration) -> bool {
        let is_urgent = self.processes.have_python();
        if is_urgent {
            Stream::wait_for_any(self.streams.iter().map(|(stream, ..)| stream), patience);
        }
        is_urgent
    }

    /// Adds the new samples to the tree, and gives them to `note`. Returns how soon to call it again.
    pub(super) fn drain(&mut self, is_last: bool, mut note: impl FnMut(Sample)) -> Duration {
        let (now, mut fullest) = (rpapi_os::clock::monotonic_ns(), 0.0_f64);
        for (position, (stream, ..)) in self.streams.iter_mut().enumerate() {
            fullest = fullest.max(stream.drain(|record| self.waiting.push((record, position))));
        }
        self.waiting.sort_by_key(|(record, _)| record.time);
        let due = self
            .waiting
            .partition_point(|(record, _)| is_last || record.time < now);
        for (record, position) in Vec::from_iter(self.waiting.drain(..due)) {
            match record.news {
                News::Sample { .. } => self
                    .charge(record, position)
                    .into_iter()
                    .for_each(&mut note),
                News::Loss(count) => self.tree.count(Tally::DroppedRecords, count),
                // Every stream tells the rest.
                _ if position == 0 => self.processes.follow(record),
                _ => {}
            }
        }
        self.pause = if fullest > 0.25 {
            self.pause / 4
        } else {
            self.pause * 5 / 4
        };
        self.pause = self.pause.clamp(PAUSES[0], PAUSES[1]);
        self.pause
    }

    fn charge(&mut self, Record { time, ids, news }: Record, position: usize) -> Option<Sample> {
        let News::Sample {
            cpu,
            kernel,
            registers,
            stack,
        } = news
        else {
            return None;
        };
        let (tree, &(_, index, amount)) = (self.tree, &self.streams[position]);
        let (modules, subject, task) = self
            .processes
            .of_sample(ids)
            .filter(|_| !tree.is_paused())?;
        let below = |node, name: &str| tree.labelled(node, Label::Placeholder, name);
        let mut node = match Registers::sampled(&registers) {
            Some(registers) => {
                let read = |address: u64| {
                    let offset = address
                        .checked_sub(registers.sp())
                        .filter(|it| it % 8 == 0)?;
                    stack.get(offset as usize / 8).copied()
                };
                let is_complete = self.walker.walk(modules, registers, &Goal::Outermost, read);
                let is_live =
                    |steps: &[Step]| are_on_stack(steps, (ids[0], registers.sp()), &stack);
                let walk = self
                    .walker
                    .path(modules, &Goal::Outermost, &subject, is_live);
                tree.count(Tally::FailedUnwinds, (!walk.complete).into());
                let top = if walk.complete {
                    Node::ROOT
                } else {
                    below(Node::ROOT, PARTIAL)
                };
                // The outermost frame is only the entry of the program or of the thread.
                let has_entry =
                    matches!(walk.steps, [_, .., last] if is_complete && last.address != 0);
                let steps = walk.steps.iter().rev().skip(has_entry.into());
                tree.descend(top, steps.map(|step| step.frame))
            }
            None => below(Node::ROOT, NOT_SAMPLED),
        };
        if !kernel.is_empty() {
            let functions = kernel
                .iter()
                .rev()
                .filter_map(|&address| self.kernel.at(address));
            node = functions.fold(below(node, KERNEL), |node, name| {
                below(node, &format!("{name} [kernel]"))
            });
        }
        tree.count(Tally::Samples, 1);
        let (metric, region, cpu) = (index as u16, None, Some(cpu));
        tree.add(node, index, amount).then_some(Sample {
            node,
            metric,
            amount,
            task,
            region,
            time,
            cpu,
        })
    }
}
