//! What a sample says of its thread, beside the call path. Any thread may read it, also in a signal handler.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};

use rpapi_highlevel::regions::recorder::Call;
use rpapi_os::thread;
use rpapi_shared_memory::record::{Name, Task};
use rpapi_unwind::{Subject, ThreadId};

use crate::Recording;
use crate::thread::Thread;

/// A thread is asked for its name at one in so many samples.
const SAMPLES_PER_NAME: u32 = 16;
/// Regions that nest deeper count as the one at this depth.
const MAX_DEPTH: usize = 32;

#[derive(Default)]
pub(crate) struct Who {
    ids: [AtomicU32; 2],
    pthread: AtomicU64,
    name: AtomicU32,
    samples: AtomicU32,
    /// The names of the open regions, and how many there are.
    regions: [AtomicU32; MAX_DEPTH],
    depth: AtomicU32,
}

impl Who {
    /// Makes it the calling thread's.
    pub(crate) fn introduce(&self) {
        self.ids[0].store(std::process::id(), Relaxed);
        self.ids[1].store(thread::kernel_id() as u32, Relaxed);
        self.pthread.store(thread::pthread_self(), Relaxed);
        self.samples.store(0, Relaxed);
    }

    pub(crate) fn id(&self) -> u32 {
        self.ids[1].load(Relaxed)
    }

    /// Only the thread itself may call this.
    pub(crate) fn renew_name(&self, recording: &Recording) {
        if self
            .samples
            .fetch_add(1, Relaxed)
            .is_multiple_of(SAMPLES_PER_NAME)
        {
            let (name, length) = thread::name();
            self.name
                .store(Name::to_raw(recording.tree.name(&name[..length])), Relaxed);
        }
    }

    pub(crate) fn task(&self, recording: &Recording) -> Task {
        Task {
            ids: self.ids.each_ref().map(|id| id.load(Relaxed)),
            names: [
                recording.name,
                Name::from_raw(self.name.load(Relaxed)).or(recording.name),
            ],
            rank: recording.rank,
        }
    }

    pub(crate) fn subject(&self, recording: &'static Recording) -> Subject<'static> {
        Subject {
            tree: recording.tree,
            processes: [self.ids[0].load(Relaxed), recording.first_process],
            thread: ThreadId::Pthread(self.pthread.load(Relaxed)),
            is_readable: !crate::sandbox::forbids_reading(),
            has_loose_code: &recording.has_loose_code,
        }
    }

    fn open_regions(&self) -> &[AtomicU32] {
        &self.regions[..MAX_DEPTH.min(self.depth.load(Relaxed) as usize)]
    }

    pub(crate) fn region(&self) -> Option<Name> {
        Name::from_raw(self.open_regions().last()?.load(Relaxed))
    }

    /// An end also closes the regions that were begun inside, whose ends may have been skipped.
    fn follow(&self, call: Call, name: Option<Name>) {
        let (name, depth) = (Name::to_raw(name), self.depth.load(Relaxed));
        let place = self
            .open_regions()
            .iter()
            .rposition(|it| it.load(Relaxed) == name);
        let depth = match (call, place) {
            (Call::Begin, _) => {
                self.regions
                    .get(depth as usize)
                    .inspect(|it| it.store(name, Relaxed));
                depth.saturating_add(1)
            }
            (Call::End, Some(place)) if depth as usize <= MAX_DEPTH || place + 1 < MAX_DEPTH => {
                place as u32
            }
            (Call::End, _) if depth as usize > MAX_DEPTH => depth - 1,
            _ => depth,
        };
        self.depth.store(depth, Relaxed);
    }
}

/// The program's libpapi calls this after each call on a region that has succeeded.
#[unsafe(no_mangle)]
unsafe extern "C" fn papi_region_observer(call: Call, name: *const u8, length: usize) {
    // SAFETY: it passes the bytes of the name.
    let name = unsafe { std::slice::from_raw_parts(name, length) };
    Thread::with(|thread| thread.who.follow(call, thread.tree().name(name)));
}
