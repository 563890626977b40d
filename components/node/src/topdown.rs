//! `topdown`: the shares of a thread's pipeline slots since its set was started or reset, in percent.

use std::io;
use std::os::fd::{FromRawFd, OwnedFd};
use std::path::PathBuf;

use perf_event_open_sys::bindings::{PERF_FLAG_FD_CLOEXEC, PERF_FORMAT_GROUP, perf_event_attr};
use perf_event_open_sys::{ioctls, perf_event_open};
use rpapi_kit::{
    About, Component, Counters, Error, ErrorKind, Event, Meaning, Result, Target, Value,
};
use rpapi_os::descriptors::Kept;
use rpapi_os::file::text;

use crate::file::still_open;

pub(crate) const IF_NONE: &str = "the kernel has no top-down metrics for this CPU; they need \
                                  Intel's Ice Lake or later, and in a virtual machine its PMU";

/// The kernel's events. It counts the others only in a group that the first leads, and some CPUs
/// lack the last four.
const KERNEL_EVENTS: [&str; 9] = [
    "slots",
    "topdown-retiring",
    "topdown-bad-spec",
    "topdown-fe-bound",
    "topdown-be-bound",
    "topdown-heavy-ops",
    "topdown-br-mispredict",
    "topdown-fetch-lat",
    "topdown-mem-bound",
];

/// A position in [`KERNEL_EVENTS`], and that of a part to take from it.
type Share = (usize, Option<usize>);

/// The count of the slots, with which a region works out its own shares. It is unlisted, since
/// programs take every listed event for a percentage.
const SLOTS: (&str, Share) = ("TOPDOWN_SLOTS", (0, None));

#[rustfmt::skip]
const SHARES: [(&str, Share, &str); 12] = [
    ("RETIRING", (1, None), "that did useful work"),
    ("BAD_SPEC", (2, None), "lost to wrong speculation"),
    ("FE_BOUND", (3, None), "that the front end left empty"),
    ("BE_BOUND", (4, None), "that the back end could not take"),
    ("HEAVY_OPS", (5, None), "that retired instructions of several micro-operations"),
    ("BR_MISPREDICT", (6, None), "lost to mispredicted branches"),
    ("FETCH_LAT", (7, None), "left empty by the front end's latency"),
    ("MEM_BOUND", (8, None), "in which the back end waited for memory"),
    ("LIGHT_OPS", (1, Some(5)), "that retired instructions of one micro-operation"),
    ("MACHINE_CLEARS", (2, Some(6)), "lost to flushes other than for branches"),
    ("FETCH_BAND", (3, Some(7)), "left empty by the front end's bandwidth"),
    ("CORE_BOUND", (4, Some(8)), "in which the back end waited for anything but memory"),
];

/// The `topdown` component.
#[derive(Debug, Default)]
pub struct Topdown {
    /// The root of sysfs, if that is not `/sys`.
    root: Option<PathBuf>,
    pmu_type: u32,
    /// The codes of the first so many of [`KERNEL_EVENTS`].
    configs: Vec<u64>,
}

/// The group of all the kernel's events, for one thread.
pub struct Slots {
    group: Vec<Kept>,
    shares: Vec<Share>,
    /// The counts at the last start or reset, and at the last read.
    baseline: [u64; KERNEL_EVENTS.len()],
    latest: [u64; KERNEL_EVENTS.len()],
}

impl Component for Topdown {
    type Key = Share;
    type Counters = Slots;

    fn about(&self) -> About {
        About::new("topdown", "Intel's top-down shares of the pipeline slots")
    }

    fn start(&mut self) -> Result<()> {
        let root = self.root.as_deref().unwrap_or("/sys".as_ref());
        for pmu in ["cpu", "cpu_core"] {
            let file =
                |name: &str| text(root.join("bus/event_source/devices").join(pmu).join(name));
            self.configs.clear();
            for event in KERNEL_EVENTS {
                match file(&format!("events/{event}"))?.and_then(|it| config(&it)) {
                    Some(config) => self.configs.push(config),
                    None => break,
                }
            }
            if let (2.., Some(Ok(number))) =
                (self.configs.len(), file("type")?.map(|it| it.parse()))
            {
                self.pmu_type = number;
                return Ok(());
            }
        }
        Err(Error::new(ErrorKind::Component, IF_NONE))
    }

    fn events(&self) -> Result<Vec<Event<Share>>> {
        let known = SHARES
            .into_iter()
            .filter(|(_, (whole, part), _)| part.unwrap_or(*whole) < self.configs.len());
        let events = known.map(|(name, share, what)| {
            let text = format!("Share of the slots {what}");
            let mut event = Event::new(format!("TOPDOWN_{name}_PERC"), text, share);
            event.weight = Some(SLOTS.0);
            event.unit("%").meaning(Meaning::FloatLevel)
        });
        let slots = Event::new(SLOTS.0, "Pipeline slots", SLOTS.1).unlisted();
        Ok(events.chain([slots]).collect())
    }

    fn open(&self, _: &Target) -> Result<Slots> {
        let mut group = Vec::new();
        for &config in &self.configs {
            let member = open_event(self.pmu_type, config, group.first()).map_err(|cause| {
                let (kind, message) = match cause.kind() {
                    io::ErrorKind::PermissionDenied => (
                        ErrorKind::Permission,
                        "counting needs CAP_PERFMON or kernel.perf_event_paranoid=2",
                    ),
                    _ => (ErrorKind::System, "the top-down events cannot be opened"),
                };
                Error::new(kind, message).caused_by(&cause)
            })?;
            group.push(member);
        }
        Ok(Slots {
            group,
            shares: Vec::new(),
            baseline: Default::default(),
            latest: Default::default(),
        })
    }
}

/// From a text such as `event=0x00,umask=0x80`.
fn config(terms: &str) -> Option<u64> {
    let (event, umask) = terms.strip_prefix("event=0x")?.split_once(",umask=0x")?;
    let byte = |digits| u8::from_str_radix(digits, 16).ok().map(u64::from);
    Some(byte(umask)? << 8 | byte(event)?)
}

fn open_event(pmu_type: u32, config: u64, leader: Option<&Kept>) -> io::Result<Kept> {
    let mut attributes = perf_event_attr {
        type_: pmu_type,
        size: size_of::<perf_event_attr>() as u32,
        config,
        read_format: PERF_FORMAT_GROUP.into(),
        ..Default::default()
    };
    attributes.set_disabled(leader.is_none().into());
    attributes.set_exclude_kernel(1);
    attributes.set_exclude_hv(1);
    let leader = leader.map_or(Ok(-1), Kept::checked)?;
    // SAFETY: the attributes are valid for their stated size.
    match unsafe { perf_event_open(&mut attributes, 0, -1, leader, PERF_FLAG_FD_CLOEXEC.into()) } {
        ..0 => Err(io::Error::last_os_error()),
        // SAFETY: the descriptor is new, so nothing else owns it.
        opened => Kept::new(unsafe { OwnedFd::from_raw_fd(opened) }),
    }
}

impl Slots {
    fn counts(&self) -> Result<[u64; KERNEL_EVENTS.len()]> {
        still_open(&self.group[0])?;
        // The number of events comes first.
        let mut words = [[0; 8]; 1 + KERNEL_EVENTS.len()];
        if self.group[0].read(words.as_flattened_mut(), None) != Ok(8 + 8 * self.group.len()) {
            let message = "the top-down events give no value; stop the set and start it again";
            return Err(Error::new(ErrorKind::CountsLost, message));
        }
        Ok(std::array::from_fn(|at| u64::from_ne_bytes(words[at + 1])))
    }

    fn turn(&self, on: bool) -> Result<()> {
        still_open(&self.group[0])?;
        let request = if on { ioctls::ENABLE } else { ioctls::DISABLE };
        // SAFETY: neither request takes a pointer, and the descriptor is the leader's.
        if unsafe { request(self.group[0].unchecked(), 0) } < 0 {
            let message = "the top-down events cannot be turned on or off";
            return Err(Error::system(message, &io::Error::last_os_error()));
        }
        Ok(())
    }
}

impl Counters for Slots {
    type Key = Share;

    fn add(&mut self, share: &Share) -> Result<()> {
        self.shares.push(*share);
        Ok(())
    }

    fn start(&mut self) -> Result<()> {
        self.baseline = self.counts()?;
        self.turn(true)
    }

    fn stop(&mut self) -> Result<()> {
        self.turn(false)
    }

    /// A share of no slots, as on an E-core, is NaN.
    fn read(&mut self, values: &mut [Value]) -> Result<()> {
        self.latest = self.counts()?;
        let grown = |index: usize| self.latest[index].saturating_sub(self.baseline[index]);
        for (value, &(whole, part)) in values.iter_mut().zip(&self.shares) {
            let slots = grown(whole).saturating_sub(part.map_or(0, grown));
            *value = match whole {
                0 => self.latest[0].into(),
                _ => (100.0 * slots as f64 / grown(0) as f64).into(),
            };
        }
        Ok(())
    }

    fn begin_interval(&mut self) {
        self.baseline = self.latest;
    }
}

/// The software PMU stands in: its task clock for the slots and the retiring ones, and its dummy
/// event for the rest. The x86-64 guest has the real driver.
#[test]
fn conforms_and_a_cpu_of_one_level_has_four_events() {
    let tree = crate::sample::Tree::new();
    tree.put("bus/event_source/devices/cpu_core/type", 1);
    for (name, code) in KERNEL_EVENTS.into_iter().zip([1, 1, 9, 9, 9]) {
        let path = format!("bus/event_source/devices/cpu_core/events/{name}");
        tree.put(path, format!("event=0x{code},umask=0x0"));
    }
    let mut topdown = Topdown {
        root: Some(tree.root().into()),
        ..Topdown::default()
    };
    topdown.start().unwrap();
    let events = topdown.events().unwrap();
    assert_eq!(events.iter().filter(|event| event.listed).count(), 4);
    let suite = rpapi_conformance::Suite::of(topdown);
    suite.run().assert_passed();
}
