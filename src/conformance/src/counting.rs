//! The checks that count.

#![forbid(unsafe_code)]

use std::{fs, slice, thread};

use rpapi_engine::ErrorKind;

use crate::child::in_child;
use crate::subject::{Probe, Subject};
use crate::{Check, Verdict, require};

type Run = fn(&Subject) -> Verdict;

pub(crate) const CHECKS: [(Check, Run); 7] = [
    (Check::Read, read),
    (Check::Order, order),
    (Check::Reset, reset),
    (Check::Stop, stop),
    (Check::Threads, threads),
    (Check::Fork, fork),
    (Check::Release, release),
];

const THREADS: usize = 4;
const ROUNDS: usize = 3;
const RELEASED_SETS: usize = 8;

fn read(subject: &Subject) -> Verdict {
    let probe = subject.start()?;
    for _ in 0..ROUNDS {
        subject.counts_work(&probe, "after a start")?;
    }
    Ok(probe.set.stop()?)
}

/// Each set runs inside the one before it, so a value that lands in a neighbour's place is too
/// large for one of them.
fn order(subject: &Subject) -> Verdict {
    for event in &subject.events {
        let outer = subject.second_set()?;
        let alone = Probe::start(slice::from_ref(event))?;
        let inner = outer.is_some().then(|| subject.events.iter().rev());
        let inner = inner.map(Probe::start).transpose()?;
        subject.counts_work(&alone, "alone")?;
        if let (Some(outer), Some(inner)) = (outer, inner) {
            let (inner, alone, outer) = (inner.read()?, alone.read()?, outer.read()?);
            inner.lie_within(&alone, "with the events in reverse")?;
            alone.lie_within(&outer, "alone")?;
        }
    }
    Ok(())
}

fn reset(subject: &Subject) -> Verdict {
    let probe = subject.start()?;
    for _ in 0..ROUNDS {
        let earlier = subject.counts_work(&probe, "before a reset")?;
        let second_set = subject.second_set()?;
        earlier.are_kept_in(&probe.read()?, "when another set started")?;
        probe.set.reset()?;
        let counts = subject.counts_work(&probe, "after a reset")?;
        if let Some(second_set) = second_set {
            let around = second_set.read()?;
            counts.lie_within(&around, "after a reset")?;
            probe.set.reset()?;
            around.are_kept_in(&second_set.read()?, "when another set was reset")?;
        }
    }
    Ok(())
}

fn stop(subject: &Subject) -> Verdict {
    let probe = subject.start()?;
    subject.work();
    let second_set = subject.second_set()?;
    probe.set.stop()?;
    let stopped = probe.read()?;
    subject.work();
    let later = probe.read()?;
    require!(
        later == stopped,
        "{stopped:?} became {later:?} after a stop"
    );
    if let Some(second_set) = &second_set {
        subject.counts_work(second_set, "after another set's stop")?;
        second_set.set.reset()?;
    }
    probe.set.start()?;
    let counts = subject.counts_work(&probe, "after a second start")?;
    if let Some(second_set) = second_set {
        counts.lie_within(&second_set.read()?, "after a second start")?;
    }
    Ok(probe.set.stop()?)
}

fn threads(subject: &Subject) -> Verdict {
    let probe = subject.start()?;
    let counts = subject.counts_work(&probe, "on the first thread")?;
    on_threads(1, || {
        counts.are_kept_in(&probe.read()?, "read by another thread")?;
        Ok(probe.set.stop()?)
    })?;
    on_threads(1, || {
        probe.set.start()?;
        subject.counts_work(&probe, "started again on another thread")?;
        Ok(probe.set.stop()?)
    })?;
    drop(probe);
    on_threads(if subject.exclusive { 1 } else { THREADS }, || {
        (0..ROUNDS).try_for_each(|_| read(subject))
    })
}

fn on_threads(count: usize, body: impl Fn() -> Verdict + Sync) -> Verdict {
    thread::scope(|scope| {
        let threads: Vec<_> = (0..count).map(|_| scope.spawn(&body)).collect();
        // Each is joined before any verdict is looked at, or the scope would panic for it.
        let verdicts: Vec<_> = threads.into_iter().map(|thread| thread.join()).collect();
        verdicts
            .into_iter()
            .try_for_each(|verdict| verdict.unwrap_or_else(|_| Err("the work panicked".into())))
    })
}

/// Some drivers refuse a forked child, and saying so is right. A defect is not.
fn start_in_child<'a>(subject: &'a Subject) -> Verdict<Option<Probe<'a>>> {
    match subject.start() {
        Err(error) if error.kind() == ErrorKind::ComponentDisabled => Err(error.into()),
        started => Ok(started.ok()),
    }
}

fn fork(subject: &Subject) -> Verdict {
    let probe = subject.start()?;
    let counts = subject.counts_work(&probe, "before a fork")?;
    in_child(|| {
        if let Some(own) = start_in_child(subject)? {
            subject.counts_work(&own, "in a forked child")?;
            own.set.stop()?;
        }
        Ok(())
    })?;
    counts.are_kept_in(&probe.read()?, "across a fork")?;
    subject.counts_work(&probe, "in the parent, after a fork")?;
    Ok(probe.set.stop()?)
}

/// This runs in a child, where no other test's thread opens files meanwhile.
fn release(subject: &Subject) -> Verdict {
    in_child(|| {
        let open_after = |sets| -> Verdict<usize> {
            (0..sets).try_for_each(|_| start_in_child(subject).map(drop))?;
            Ok(fs::read_dir("/proc/self/fd")?.count())
        };
        // The first set may open what all share, and a thread of the component's may close late.
        let (first, later) = (open_after(1)?, open_after(RELEASED_SETS)?);
        let leaked = later.saturating_sub(first) / RELEASED_SETS;
        require!(leaked == 0, "each set leaves {leaked} descriptors open");
        Ok(())
    })
}
