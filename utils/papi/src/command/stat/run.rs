//! One run: from the start of counting to the end of the command, or of the processes attached to.

use std::ffi::OsString;
use std::io;
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use rpapi_report::{Interval, LossKind, Report, Sample};

use super::counters::{Counters, Snapshot};
use super::inside::collect::{add_loss, add_once};
use super::inside::{Inside, mpi};
use super::outputs::Outputs;
use crate::command::attached;
use crate::command::launch::{Arrival, Child, Provisional, Signals, Wakeup};

/// How long a command that is told to end may take before a table is printed without waiting for it.
const GRACE: Duration = Duration::from_millis(300);

/// What the runs of one `papi stat` share.
pub(super) struct Session<'a> {
    pub(super) command: &'a [OsString],
    pub(super) interval: Option<Duration>,
    pub(super) signals: &'a Signals,
    pub(super) outputs: &'a Outputs,
    pub(super) counters: Counters,
    pub(super) report: Report,
    /// Whether somebody has asked for an end, so that no further run may begin.
    pub(super) is_interrupted: bool,
}

pub(super) enum Outcome {
    /// The command could not be run.
    Refused(io::Error),
    /// The report has one more run. There is a status if there was a command.
    Counted(Option<ExitStatus>),
}

/// The times of a run.
struct Clock {
    start: Instant,
    next_interval: Option<Instant>,
    /// When the last interval ended, and the values then.
    last_interval: Option<(u64, Snapshot)>,
    /// The time in MPI that the intervals have had.
    mpi_time: u64,
    /// Whether a signal that may be a warning has come.
    was_warned: bool,
}

impl Clock {
    fn nanoseconds(&self) -> u64 {
        self.start.elapsed().as_nanos() as u64
    }
}

impl Session<'_> {
    pub(super) fn run(&mut self) -> Result<Outcome> {
        let launches = self.counters.scope.pids.is_empty();
        let inside = Inside::prepare(&self.counters, self.command, &self.report);
        let mut child = None;
        if launches {
            self.counters.prepare_launch()?;
        }
        if !self.command.is_empty() {
            let held = Child::hold(self.command, inside.variables(), self.signals);
            child = Some(held.context("cannot fork a process for the command")?);
        }
        self.counters
            .start(child.as_ref().filter(|_| launches).map(Child::pid))?;
        if self.report.runs.is_empty() {
            self.report.started_microseconds = (rpapi_os::clock::real_ns() / 1000).try_into().ok();
        }
        self.report.started_raw_nanoseconds = Some(rpapi_os::clock::raw_ns());
        let start = Instant::now();
        let mut clock = Clock {
            start,
            next_interval: self.interval.map(|interval| start + interval),
            last_interval: None,
            mpi_time: 0,
            was_warned: false,
        };
        if let Some(Err(cause)) = child.as_mut().map(Child::release) {
            return Ok(Outcome::Refused(cause));
        }

        let watched = self.watch(child.as_mut(), &mut clock, &inside);
        watched.context("cannot wait for the command")?;
        let (nanoseconds, last) = (clock.nanoseconds(), self.counters.read(true));
        let mut sample = self.counters.sample(&last, None, nanoseconds);
        note_losses(&mut self.report, &last);
        // Now, since reaping may wait for children that still run.
        inside.collect(&mut self.report, &mut sample);
        let status = child
            .map(|child| self.reap(child, &last, &mut sample))
            .transpose()?;
        if self.interval.is_some() {
            self.end_interval(&mut clock, nanoseconds, last, &inside);
        }
        self.report.runs.push(sample);
        Ok(Outcome::Counted(status))
    }

    fn reap(&mut self, child: Child, last: &Snapshot, sample: &mut Sample) -> Result<ExitStatus> {
        let end = child.reap().context("cannot get the command's status")?;
        if self.counters.scope.pids.is_empty() {
            self.counters.complete(sample, &end.usage);
            if let Some(loss) = self.counters.hidden_children(last, &end.usage) {
                add_loss(&mut self.report, loss);
            }
            (end.note.into_iter()).for_each(|note| add_once(&mut self.report.notes, note));
        }
        Ok(end.status)
    }

    /// Waits for the end of the child or, without one, of the processes attached to.
    fn watch(
        &mut self,
        mut child: Option<&mut Child>,
        clock: &mut Clock,
        inside: &Inside,
    ) -> io::Result<()> {
        let mut running = self.counters.scope.pids.clone();
        let mut provisional = Provisional::default();
        loop {
            let poll = child.is_none().then(|| Instant::now() + attached::POLL);
            let deadline = [poll, clock.next_interval, provisional.due()]
                .into_iter()
                .flatten()
                .min();
            let wakeup = match &mut child {
                Some(child) => child.wait(deadline)?,
                None => self
                    .signals
                    .next(deadline)
                    .map_or(Wakeup::Deadline, Wakeup::Signal),
            };
            match wakeup {
                Wakeup::Ended => return Ok(()),
                Wakeup::Signal(signal) => {
                    self.is_interrupted |= Signals::asks_to_end(signal.number);
                    if self.is_interrupted && child.is_none() {
                        return Ok(());
                    }
                    if let Some(delay) = self.delay_of_provisional(&signal, clock) {
                        provisional.request(delay);
                    }
                }
                Wakeup::Deadline => {}
            }
            if child.is_none() {
                running.retain(|&pid| attached::is_running(pid));
                if running.is_empty() {
                    return Ok(());
                }
            }
            let now = Instant::now();
            if clock.next_interval.is_some_and(|due| due <= now) {
                self.end_interval(
                    clock,
                    clock.nanoseconds(),
                    self.counters.read(false),
                    inside,
                );
            }
            provisional.serve(|| self.write_provisional(clock, inside));
        }
    }

    /// Files are written at each warning. A table is printed for the first, and for each that asks for an end.
    fn delay_of_provisional(&self, signal: &Arrival, clock: &mut Clock) -> Option<Duration> {
        let is_first = signal.may_warn() && !std::mem::replace(&mut clock.was_warned, true);
        match self.outputs.can_replace() {
            _ if !signal.may_warn() => None,
            true => Some(Duration::ZERO),
            false => (is_first || Signals::asks_to_end(signal.number)).then_some(GRACE),
        }
    }

    fn write_provisional(&self, clock: &Clock, inside: &Inside) {
        let (mut report, snapshot) = (self.report.clone(), self.counters.read(false));
        let mut sample = self.counters.sample(&snapshot, None, clock.nanoseconds());
        note_losses(&mut report, &snapshot);
        // A part of a run has no place in the mean of whole ones.
        if report.runs.is_empty() {
            inside.collect(&mut report, &mut sample);
            report.runs.push(sample);
        }
        mpi::remove_unused_events(&mut report);
        report.exit = None;
        report.provisional = true;
        self.outputs.write_provisional(&report);
    }

    fn end_interval(
        &mut self,
        clock: &mut Clock,
        end_nanoseconds: u64,
        snapshot: Snapshot,
        inside: &Inside,
    ) {
        let (begin, earlier) = clock.last_interval.take().unzip();
        let length = end_nanoseconds - begin.unwrap_or(0);
        let mut interval = Interval {
            end_nanoseconds,
            sample: self.counters.sample(&snapshot, earlier.as_ref(), length),
        };
        if let Some(column) = mpi::column(&self.report)
            && let Some(time) = inside.mpi_time()
        {
            let more = time.saturating_sub(clock.mpi_time).min(length);
            clock.mpi_time += more;
            mpi::set(&mut interval.sample.values, column, more, length);
        }
        self.outputs.show_interval(&self.report, &interval);
        if self.outputs.keep_intervals() {
            self.report.intervals.push(interval);
        }
        clock.last_interval = Some((end_nanoseconds, snapshot));
        // Intervals stay on their grid, and one that was missed is not made up for.
        clock.next_interval = self.interval.map(|interval| {
            let passed = clock.start.elapsed().as_nanos() / interval.as_nanos();
            clock.start + Duration::from_nanos(((passed + 1) * interval.as_nanos()) as u64)
        });
    }
}

fn note_losses(report: &mut Report, snapshot: &Snapshot) {
    for problem in &snapshot.problems {
        add_loss(report, LossKind::UNREAD_COMPONENT.of(problem, None));
    }
}
