//! Energy counters that wrap, made as wide as a run needs.
//!
//! Two readings give the right difference only if the counter went round less than once between
//! them, and a package's goes round in a quarter of an hour. So a thread looks often enough, and a
//! gap that is too long all the same, as when the process was stopped, is an error.

use rpapi_os::sync::{AtomicBool, AtomicU64};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;
use std::{fs, mem, thread};

use rpapi_kit::{Error, ErrorKind, Result};
use rpapi_os::signal::with_signals_blocked;

use crate::file::CounterFile;

/// More than any one zone draws.
const MAX_WATTS: u64 = 2000;
/// A zone whose range is small is that of a small device.
const MIN_PATIENCE: Duration = Duration::from_secs(10);
/// How often the thread looks within a counter's patience.
const LOOKS: u32 = 4;
/// How long the thread may outlive those of the program.
const LONGEST_SLEEP: Duration = Duration::from_secs(1);

/// The energy of a powercap zone, in microjoules. Any thread, and a signal handler, may look at it.
pub(crate) struct Energy {
    file: CounterFile,
    /// One more than the highest reading.
    modulus: u64,
    /// The time in which it cannot go round.
    patience: Duration,
    /// The widened count. Its remainder by the modulus is the last reading.
    total: AtomicU64,
    /// When that was taken, by [`now`].
    looked_at: AtomicU64,
    /// Whether a gap since the last start was too long.
    is_lost: AtomicBool,
}

/// Nanoseconds on the clock that runs on while the machine is suspended.
fn now() -> u64 {
    rpapi_os::clock::boot_ns().unsigned_abs()
}

fn since(moment: u64) -> Duration {
    Duration::from_nanos(now().saturating_sub(moment))
}

impl Energy {
    pub(crate) fn open(zone: &Path) -> Result<Self> {
        let range: u64 = CounterFile::open(&zone.join("max_energy_range_uj"))?.number()?;
        Ok(Self {
            file: CounterFile::open(&zone.join("energy_uj"))?,
            modulus: range.saturating_add(1),
            patience: Duration::from_micros(range / MAX_WATTS).max(MIN_PATIENCE),
            total: AtomicU64::new(0),
            looked_at: AtomicU64::new(now()),
            is_lost: AtomicBool::new(false),
        })
    }

    /// Forgives the gaps up to now.
    pub(crate) fn start(&self) -> Result<()> {
        self.look()?;
        self.is_lost.store(false, SeqCst);
        Ok(())
    }

    pub(crate) fn read(&self) -> Result<u64> {
        let total = self.look()?;
        if self.is_lost.load(SeqCst) {
            return Err(Error::new(
                ErrorKind::CountsLost,
                "an energy counter went unread for so long that it may have wrapped unseen, as \
                 when the process is suspended; stop the event set and start it again",
            ));
        }
        Ok(total)
    }

    fn look(&self) -> Result<u64> {
        loop {
            let (earlier, looked_at) = (self.total.load(SeqCst), self.looked_at.load(SeqCst));
            let began = now();
            let reading: u64 = self.file.number()?;
            if reading >= self.modulus {
                return Err(self.file.no_value());
            }
            if since(looked_at) > self.patience {
                self.is_lost.store(true, SeqCst);
            }
            let last = earlier % self.modulus;
            let lap = if reading < last { self.modulus } else { 0 };
            let total = (earlier - last).wrapping_add(lap).wrapping_add(reading);
            // If another look came between, this reading may be older than that one.
            if (self.total.compare_exchange(earlier, total, SeqCst, SeqCst)).is_ok() {
                self.looked_at.fetch_max(began, SeqCst);
                return Ok(total);
            }
        }
    }
}

/// The thread that looks at the counters of a component's event sets. It begins with the first
/// counter, and ends when this is dropped or the program's threads have ended.
pub(crate) struct Watcher {
    process: u32,
    thread: OnceLock<mpsc::Sender<Weak<Energy>>>,
}

impl Watcher {
    pub(crate) fn new() -> Self {
        Self {
            process: std::process::id(),
            thread: OnceLock::new(),
        }
    }

    /// Whether this is a forked child's copy, whose thread did not come along.
    pub(crate) fn is_inherited(&self) -> bool {
        self.process != std::process::id()
    }

    /// Without a thread, reads that come often enough are still right and the others fail, so it
    /// is no error if there can be none.
    pub(crate) fn add(&self, energy: &Arc<Energy>) {
        let thread = self.thread.get_or_init(|| {
            let (sender, receiver) = mpsc::channel();
            let builder = thread::Builder::new().name("papi-energy".into());
            let _ = with_signals_blocked(|| builder.spawn(move || watch(&receiver)));
            sender
        });
        let _ = thread.send(Arc::downgrade(energy));
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        if self.is_inherited() {
            // The thread may have been holding the channel's lock.
            mem::forget(self.thread.take());
        }
    }
}

fn watch(additions: &mpsc::Receiver<Weak<Energy>>) {
    let (mut watched, mut period) = (Vec::new(), Duration::MAX);
    loop {
        match additions.recv_timeout(period.min(LONGEST_SLEEP)) {
            Ok(energy) => watched.push(energy),
            Err(RecvTimeoutError::Timeout) if has_program_ended() == Some(true) => return,
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return,
        }
        watched.retain(|energy| energy.strong_count() > 0);
        for energy in watched.iter().filter_map(Weak::upgrade) {
            period = period.min(energy.patience / LOOKS);
            // The thread wakes more often than a counter needs a look.
            if since(energy.looked_at.load(SeqCst)) >= period / 2 {
                // The program meets a lasting failure at its own next read.
                let _ = energy.look();
            }
        }
    }
}

/// Whether only the library's threads are left. A running set outlives its thread, and must not keep the process
/// alive. This opens no file while the main thread lives.
fn has_program_ended() -> Option<bool> {
    // The link is gone once the main thread has ended.
    fs::read_link("/proc/self/exe").err()?;
    // The program's threads inherit its name, whatever that is.
    let program = fs::read("/proc/self/comm").ok()?;
    let tasks = fs::read_dir("/proc/self/task").ok()?;
    let names = tasks.filter_map(|task| fs::read(task.ok()?.path().join("comm")).ok());
    let ours = names.filter(|name| name.starts_with(b"papi-") && *name != program);
    // A listing may miss threads as they come and go. The folder has two links, and one for each thread with the main.
    let expected = 3 + ours.count() as u64;
    Some(fs::metadata("/proc/self/task").ok()?.nlink() == expected)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sample::Tree;

    pub(super) fn zone(range: u64) -> (Tree, Energy) {
        let tree = Tree::new();
        tree.put("max_energy_range_uj", range);
        tree.put("energy_uj", 900);
        let energy = Energy::open(tree.root()).unwrap();
        (tree, energy)
    }

    #[test]
    fn each_wrap_adds_the_range() {
        let (tree, energy) = zone(999);
        for (reading, total) in [(999, 999), (0, 1000), (700, 1700), (700, 1700), (5, 2005)] {
            tree.put("energy_uj", reading);
            assert_eq!(energy.read().unwrap(), total);
        }
        tree.put("energy_uj", 1000);
        assert_eq!(energy.read().unwrap_err().kind(), ErrorKind::CountsLost);
    }

    #[test]
    fn the_thread_sees_the_wraps_between_two_reads() {
        let (tree, mut energy) = zone(999);
        energy.patience = Duration::from_millis(4);
        let (energy, watcher) = (Arc::new(energy), Watcher::new());
        watcher.add(&energy);
        for total in [900, 1500, 2100, 2700, 3300, 4200] {
            tree.put("energy_uj", total % 1000);
            let deadline = now() + 60_000_000_000;
            while energy.total.load(SeqCst) != total {
                assert!(now() < deadline, "{total} was never seen");
                thread::sleep(Duration::from_millis(1));
            }
        }
    }

    #[test]
    fn a_gap_in_which_it_could_go_round_is_an_error_until_the_next_start() {
        let (_tree, mut energy) = zone(262_143_328_850);
        let patience = mem::replace(&mut energy.patience, Duration::from_millis(1));
        assert_eq!(patience.as_secs(), 131);
        thread::sleep(Duration::from_millis(2));
        assert!(energy.read().unwrap_err().message().contains("wrapped"));
        energy.patience = patience;
        assert_eq!(energy.read().unwrap_err().kind(), ErrorKind::CountsLost);
        energy.start().unwrap();
        assert_eq!(energy.read().unwrap(), 900);
    }
}

#[cfg(all(test, rpapi_loom))]
mod models {
    use rpapi_os::sync::model::{Needs, check, race};
    use std::os::unix::fs::FileExt;
    use std::time::Duration;

    use super::tests::zone;

    #[test]
    fn two_looks_count_a_wrap_once() {
        let (tree, mut energy) = zone(999);
        energy.patience = Duration::MAX;
        let path = tree.root().join("energy_uj");
        let file = std::fs::File::options().write(true).open(path).unwrap();
        check(Needs::Atomicity, move || {
            let advance_to = |total: u64| {
                let reading = (total % 1000).to_string();
                file.write_all_at(reading.as_bytes(), 0).unwrap();
                assert_eq!(energy.read().unwrap(), total);
            };
            advance_to(900);
            race(
                || energy.look().unwrap(),
                || [1500, 2100, 2700].map(advance_to),
            );
            advance_to(2700);
        });
    }
}
