//! The processes that a command leaves behind. They become children of `papi`, which can so tell that they exist.

#![forbid(unsafe_code)]

use std::time::{Duration, Instant};

use rpapi_os::ancestry::Status;
use rpapi_os::child;

/// A helper that ends as its pipe closes needs a moment, and is not worth a note.
const GRACE: Duration = Duration::from_millis(100);
const POLL: Duration = Duration::from_millis(2);

pub(super) struct Orphans {
    /// Children that are not the command's, as those of a shell that has become `papi`.
    earlier: Vec<u32>,
}

fn children() -> Vec<Status> {
    // Most commands leave none, and are spared the search.
    let own = Status::own().filter(|_| child::exists());
    let all = own
        .into_iter()
        .flat_map(|own| Status::all().filter(move |it| it.parent == own.id));
    all.collect()
}

impl Orphans {
    /// Call it before the command's process is made.
    pub(super) fn adopt() -> Self {
        child::adopt_orphans();
        let earlier = children().iter().map(|it| it.id).collect();
        Self { earlier }
    }

    /// Reaps the children that have ended, as far as none of `kept` is in the way.
    pub(super) fn reap(kept: &[Option<i32>]) {
        while let Some(ended) = child::any_ended().filter(|&it| !kept.contains(&Some(it))) {
            if child::reap(ended).is_err() {
                return;
            }
        }
    }

    /// Once `papi` has no children of its own making: a sentence about those that still run.
    pub(super) fn note(&self) -> Option<String> {
        let deadline = Instant::now() + GRACE;
        loop {
            Self::reap(&[]);
            let mut left = children();
            left.retain(|it| !it.has_ended && !self.earlier.contains(&it.id));
            let first = &left.first()?.name;
            if Instant::now() >= deadline {
                let children = match left.len() {
                    1 => format!("A child of the command, {first}, was"),
                    count => format!("{count} children of the command, such as {first}, were"),
                };
                return Some(format!(
                    "{children} still running when the command ended; work done after that is not \
                     measured, so make the command wait for its children"
                ));
            }
            std::thread::sleep(POLL);
        }
    }
}
