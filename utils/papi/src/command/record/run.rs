//! Follows the processes while they are sampled, and makes the profile.

use std::io;
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use anyhow::Result;
use rpapi_report::Destination;
use rpapi_report::profile::Profile;
use rpapi_shared_memory::record::{Cursor, Plan, Tree};

use super::outside::{Descendants, Outside};
use super::slices::Slices;
use super::{arrays, collect};
use crate::command::attached;
use crate::command::launch::{self, Child, End, Provisional, Signals, Wakeup};

/// The log is emptied this often at least, and at most.
const PAUSES: [Duration; 2] = [Duration::from_millis(1), Duration::from_millis(50)];

/// What is known of a run that has begun.
pub(super) struct Run<'a> {
    pub(super) tree: Tree<'a>,
    pub(super) plan: &'a Plan,
    /// The profile without its measurements.
    pub(super) heading: Profile,
    pub(super) destination: Destination,
    pub(super) ga_period: arrays::Period,
    pub(super) outside: Option<Outside<'a>>,
    pub(super) slices: Slices,
    pub(super) cursor: Cursor,
}

/// The part of a run that is sampled.
#[derive(Clone, Copy)]
pub(super) struct Window {
    pub(super) start: Instant,
    pub(super) end: Option<Instant>,
}

impl<'a> Run<'a> {
    /// The sampler for outside, which is made at the first call.
    pub(super) fn outside(&mut self) -> Result<&mut Outside<'a>> {
        let outside = self
            .outside
            .take()
            .map_or_else(|| Outside::new(self.tree, self.plan), Ok)?;
        Ok(self.outside.insert(outside))
    }

    /// Waits for the end of the command or, without one, of the `attached` processes. Those are left at a signal, and
    /// at the end of the window.
    pub(super) fn wait(
        &mut self,
        mut child: Option<Child<'_>>,
        attached: &[i32],
        signals: &Signals,
        window: Window,
    ) -> io::Result<Option<End>> {
        let (mut provisional, mut pause) = (Provisional::default(), PAUSES[0] * 8);
        let mut descendants = attached.is_empty().then(Descendants::new);
        loop {
            let now = Instant::now();
            let is_over = window.end.is_some_and(|end| now >= end);
            self.tree.set_paused(now < window.start || is_over);
            let edges = [Some(window.start), window.end]
                .into_iter()
                .flatten()
                .filter(|&edge| edge > now);
            let mut deadline = edges.chain(provisional.due()).chain([now + pause]).min();
            let patience = deadline.map_or(pause, |it| it.saturating_duration_since(now));
            if (self.outside.as_ref()).is_some_and(|it| it.await_sample(patience)) {
                deadline = Some(now);
            }
            let wakeup = match &mut child {
                Some(child) => child.wait(deadline)?,
                None if is_over || !attached.iter().any(|&pid| attached::is_running(pid)) => {
                    Wakeup::Ended
                }
                None => match signals.next(deadline) {
                    Some(signal) if Signals::asks_to_end(signal.number) => Wakeup::Ended,
                    signal => signal.map_or(Wakeup::Deadline, Wakeup::Signal),
                },
            };
            pause = self.drain(pause, matches!(wakeup, Wakeup::Ended));
            match wakeup {
                Wakeup::Ended => return child.map(Child::reap).transpose(),
                Wakeup::Signal(signal) if signal.may_warn() && self.destination.is_file() => {
                    provisional.request(Duration::ZERO)
                }
                Wakeup::Signal(_) | Wakeup::Deadline => {}
            }
            if let Some((search, child)) = descendants.as_mut().zip(child.as_ref())
                && self.attach_to_new(search, child.pid() as u32).is_none()
            {
                descendants = None;
            }
            // The final profile replaces this one, and tells of a failure.
            provisional.serve(|| {
                let profile = self.profile(None);
                let _ = (self.destination).write(&mut io::sink(), &|to| profile.write_json(to));
            });
        }
    }

    /// Collects the new samples, and gives the pause that follows the `last`.
    fn drain(&mut self, last: Duration, is_last: bool) -> Duration {
        let fill = self
            .tree
            .log()
            .drain(&mut self.cursor, |sample| self.slices.add(sample));
        let pause = if fill > 0.25 { last / 4 } else { last * 3 / 2 }.clamp(PAUSES[0], PAUSES[1]);
        let outside = self
            .outside
            .as_mut()
            .map(|it| it.drain(is_last, |sample| self.slices.add(sample)));
        outside.map_or(pause, |other| other.min(pause))
    }

    /// `None` after a failure, which is noted.
    fn attach_to_new(&mut self, search: &mut Descendants, command: u32) -> Option<()> {
        let is_followed = |process| self.outside.as_ref().is_some_and(|it| it.follows(process));
        for process in search.search(command, is_followed) {
            attached::allow_many_descriptors();
            let outcome = self.outside().and_then(|outside| outside.attach(process));
            if let Some(error) = outcome
                .err()
                .filter(|_| attached::is_running(process as i32))
            {
                self.note_refusal(&error);
                return None;
            }
        }
        Some(())
    }

    pub(super) fn note_refusal(&self, error: &anyhow::Error) {
        let what = "a program that is statically linked, written in Go or built with \
                    ThreadSanitizer was not sampled";
        self.tree.note(&format!("{what}: {error:#}"));
    }

    pub(super) fn profile(&self, status: Option<ExitStatus>) -> Profile {
        let mut profile = self.heading.clone();
        profile.exit = status.and_then(launch::exit_of);
        let places = collect::fill(&mut profile, self.tree);
        self.ga_period.tidy(&mut profile, self.tree);
        self.slices.fill(&mut profile, self.tree, &places);
        profile.keep_names();
        if profile.processes == 0 {
            let cause = "nothing was sampled, because the command did not load papi's library; \
                         statically linked and set-uid programs ignore LD_PRELOAD";
            profile.notes.push(cause.into());
        }
        profile
    }
}
