//! The windows on one slot: one for each cursor, reused and never freed.

use crate::lock::{sleep, wait_until};
use rpapi_sde_abi::Window;
use std::ptr;
use std::sync::atomic::Ordering::{Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicPtr};

#[derive(Default)]
pub(crate) struct Windows(AtomicPtr<Pane>);

#[derive(Default)]
pub(crate) struct Pane {
    pub(crate) window: Window,
    taken: AtomicBool,
    next: Windows,
}

impl Pane {
    pub(crate) fn release(&self) {
        self.window.abandon();
        self.taken.store(false, Release);
    }
}

impl Windows {
    fn panes(&self) -> impl Iterator<Item = &'static Pane> {
        // SAFETY: a link is null or leads to a pane, and panes are never freed.
        let follow = |link: &Self| unsafe { link.0.load(SeqCst).as_ref() };
        std::iter::successors(follow(self), move |pane| follow(&pane.next))
    }

    /// A closed window, until it is released.
    pub(crate) fn take(&self) -> &'static Pane {
        self.panes()
            .find(|pane| !pane.taken.swap(true, SeqCst))
            .unwrap_or_else(|| {
                let pane = &*Box::leak(Box::new(Pane {
                    taken: true.into(),
                    ..Pane::default()
                }));
                let _ = self.0.fetch_update(SeqCst, SeqCst, |first| {
                    pane.next.0.store(first, SeqCst);
                    Some(ptr::from_ref(pane).cast_mut())
                });
                pane
            })
    }

    /// Closes the windows, and waits for the reads that are under way. Their cursors go on reading
    /// the slower way.
    pub(crate) fn close_all(&self) {
        self.panes().for_each(|pane| pane.window.close());
        if self.panes().any(|pane| pane.taken.load(SeqCst)) {
            fence_every_thread();
        }
        self.panes()
            .for_each(|pane| wait_until(|| !pane.window.is_being_read()));
    }
}

fn fence_every_thread() {
    // SAFETY: the system call takes no pointer.
    let membarrier =
        |command: libc::c_int| unsafe { libc::syscall(libc::SYS_membarrier, command, 0, 0) } == 0;
    let fence = || membarrier(libc::MEMBARRIER_CMD_PRIVATE_EXPEDITED);
    if !(fence() || (membarrier(libc::MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED) && fence())) {
        // A sandbox may forbid the call. A store is visible long before a scheduler tick has passed.
        (0..10).for_each(|_| sleep(1_000_000));
    }
}
