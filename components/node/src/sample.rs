//! Trees of files laid out as the kernel's ABI documents say, and ways to read them in a test.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::fmt::Display;
use std::fs::{self, File};
use std::os::unix::fs::{FileExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use rpapi_conformance::Suite;
use rpapi_kit::{Component, Counters, Result, Target, Value};

use crate::sources::{Readers, Sysfs};

pub(crate) struct Tree(tempfile::TempDir);

impl Tree {
    pub(crate) fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub(crate) fn root(&self) -> &Path {
        self.0.path()
    }

    pub(crate) fn put(&self, path: impl AsRef<Path>, text: impl Display) -> PathBuf {
        let path = self.root().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, format!("{text}\n")).unwrap();
        path
    }

    /// Two packages. The first has limits and a zone for its cores, the second one for its memory.
    pub(crate) fn with_zones() -> Self {
        let tree = Self::new();
        tree.add_zone("0", "package-0");
        tree.add_zone("0:0", "core");
        tree.add_zone("1", "package-1");
        tree.add_zone("1:0", "dram");
        for (constraint, microwatts) in [(0, 150_000_000), (1, 180_000_000)] {
            let file = |name| {
                tree.zone("0")
                    .join(format!("constraint_{constraint}_{name}"))
            };
            tree.put(file("max_power_uw"), microwatts);
            tree.put(file("power_limit_uw"), microwatts);
            tree.put(file("time_window_us"), 999_424);
        }
        tree.put(tree.zone("1:0").join("constraint_0_max_power_uw"), "");
        tree.put("class/powercap/intel-rapl-mmio:0/name", "package-0");
        tree
    }

    pub(crate) fn zone(&self, id: &str) -> PathBuf {
        self.root().join(format!("class/powercap/intel-rapl:{id}"))
    }

    pub(crate) fn add_zone(&self, id: &str, name: &str) {
        let control_type = self.root().join("class/powercap/intel-rapl");
        let parent = id.split_once(':').map(|(parent, _)| self.zone(parent));
        let folder = parent
            .unwrap_or(control_type)
            .join(format!("intel-rapl:{id}"));
        self.put(folder.join("name"), name);
        self.put(folder.join("energy_uj"), 0);
        self.put(folder.join("max_energy_range_uj"), 262_143_328_850_u64);
        self.put(folder.join("enabled"), 1);
        symlink(folder, self.zone(id)).unwrap();
    }

    /// Runs the conformance suite, with work that makes the number in `counter` grow.
    pub(crate) fn check(&self, component: Sysfs, events: &[&str], counter: &Path) {
        self.check_with(component, events, counter, "");
    }

    /// The same, for a file in which the number is followed by `rest`.
    pub(crate) fn check_with(&self, component: Sysfs, events: &[&str], counter: &Path, rest: &str) {
        // A write of several digits could be read half done, so one changes at a time: 8, 9, 19, 29.
        const DIGITS: usize = 11;
        fs::write(counter, "0".repeat(DIGITS) + rest).unwrap();
        let file = Mutex::new(
            File::options()
                .read(true)
                .write(true)
                .open(counter)
                .unwrap(),
        );
        let work = || {
            let (file, mut digits) = (file.lock().unwrap(), [0; DIGITS]);
            file.read_exact_at(&mut digits, 0).unwrap();
            let place = digits.iter().rposition(|&digit| digit < b'9').unwrap();
            file.write_all_at(&[digits[place] + 1], place as u64)
                .unwrap();
        };
        let suite = Suite::of(component.under(self.root()));
        suite
            .events(events.to_vec())
            .work(work)
            .run()
            .assert_passed();
    }
}

pub(crate) fn listed(component: &Sysfs) -> Vec<String> {
    let events = component.events().unwrap().into_iter();
    let listed = events.filter(|event| event.listed);
    listed.map(|event| event.name).collect()
}

/// Started counters of the named events.
pub(crate) fn open(component: &Sysfs, names: &[&str]) -> Result<Readers> {
    let events = component.events()?;
    let mut counters = component.open(&Target::default())?;
    for name in names {
        counters.add(&events.iter().find(|event| event.name == *name).unwrap().key)?;
    }
    counters.start()?;
    Ok(counters)
}

/// Reads, and checks that this allocated nothing, whether or not it failed.
pub(crate) fn read<const N: usize>(counters: &mut impl Counters) -> Result<[i64; N]> {
    let mut values = [Value::default(); N];
    let before = ALLOCATIONS.get();
    let outcome = counters.read(&mut values);
    assert_eq!(ALLOCATIONS.get(), before, "a read allocated");
    outcome.map(|()| values.map(Value::as_i64))
}

thread_local! {
    static ALLOCATIONS: Cell<usize> = const { Cell::new(0) };
}

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: it only passes calls on.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(block, layout) }
    }
}
