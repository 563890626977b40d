//! What a name comes down to: one encoding for each PMU that has a share in the count.

#![forbid(unsafe_code)]

use std::borrow::Cow;

use rpapi_engine::{Description, Domain, Error, ErrorKind, Meaning, Result};

use super::{Qualifiers, generic, pfm, qualifiers};
use crate::core_types::CoreType;
use crate::sys::abi;
use crate::sysfs::Pmu;

/// What the kernel is asked to count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Encoding {
    pub(crate) kind: u32,
    /// `config` to `config4`. For a breakpoint: the access, the address and the length.
    pub(crate) config: [u64; 5],
}

impl Encoding {
    pub(crate) const fn new(kind: u32, config: u64) -> Self {
        Self::wide(kind, [config, 0, 0])
    }

    pub(super) const fn wide(kind: u32, [first, second, third]: [u64; 3]) -> Self {
        Self {
            kind,
            config: [first, second, third, 0, 0],
        }
    }

    pub(crate) const fn hardware(config: u32) -> Self {
        Self::new(abi::PERF_TYPE_HARDWARE, config as u64)
    }

    pub(crate) const fn software(config: u32) -> Self {
        Self::new(abi::PERF_TYPE_SOFTWARE, config as u64)
    }

    /// Whether the kernel counts it by itself, and so whenever it is enabled.
    pub(crate) fn is_software(self) -> bool {
        matches!(
            self.kind,
            abi::PERF_TYPE_SOFTWARE | abi::PERF_TYPE_TRACEPOINT | abi::PERF_TYPE_BREAKPOINT
        )
    }

    /// Whether it counts the nanoseconds for which a thread or a CPU runs.
    pub(crate) fn is_cpu_clock(self) -> bool {
        let clocks = [abi::PERF_COUNT_SW_TASK_CLOCK, abi::PERF_COUNT_SW_CPU_CLOCK];
        self.kind == abi::PERF_TYPE_SOFTWARE && clocks.map(u64::from).contains(&self.config[0])
    }

    /// Whether it is one of the kernel's names for what most CPUs can count.
    pub(super) fn is_generic_hardware(self) -> bool {
        matches!(self.kind, abi::PERF_TYPE_HARDWARE | abi::PERF_TYPE_HW_CACHE)
    }

    /// Whether the user domain would never see it.
    fn happens_in_kernel(self) -> bool {
        const SWITCHES: [Encoding; 3] = [
            Encoding::software(abi::PERF_COUNT_SW_CONTEXT_SWITCHES),
            Encoding::software(abi::PERF_COUNT_SW_CPU_MIGRATIONS),
            Encoding::software(abi::PERF_COUNT_SW_CGROUP_SWITCHES),
        ];
        self.kind == abi::PERF_TYPE_TRACEPOINT || SWITCHES.contains(&self)
    }

    /// The attributes that count this event in `domain`, outside any guest machine.
    pub(crate) fn attributes(self, domain: Domain) -> abi::perf_event_attr {
        let mut attributes = abi::perf_event_attr {
            type_: self.kind,
            config: self.config[0],
            config3: self.config[3],
            config4: self.config[4],
            ..Default::default()
        };
        attributes.config1 = self.config[1];
        attributes.config2 = self.config[2];
        if self.kind == abi::PERF_TYPE_BREAKPOINT {
            attributes.bp_type = std::mem::take(&mut attributes.config) as u32;
        }
        attributes.set_exclude_user((!domain.contains(Domain::USER)).into());
        attributes.set_exclude_kernel((!domain.contains(Domain::KERNEL)).into());
        attributes.set_exclude_hv((!domain.contains(Domain::SUPERVISOR)).into());
        attributes.set_exclude_guest(1);
        attributes
    }
}

/// What does the counting.
#[derive(Clone)]
pub(crate) enum PmuKind {
    /// The kernel itself.
    Kernel,
    /// The cores, which are all alike.
    Cores,
    /// One type of a hybrid CPU's cores.
    CoreType(&'static CoreType),
    /// Something else that follows a thread, such as `msr`.
    Other,
    /// A part of the machine that belongs to no thread.
    Uncore(Pmu),
}

/// One PMU's share of an event.
#[derive(Clone)]
pub(crate) struct Part {
    pub(crate) encoding: Encoding,
    pub(crate) pmu: PmuKind,
    /// Whether it is Intel's `slots`, or one of the top-down metrics that are shares of it.
    pub(crate) top_down: bool,
}

impl Part {
    /// The `config` of `slots`.
    pub(crate) const SLOTS: u64 = 0x400;

    /// [`resolve`](super::resolve) decides in the end whether it is `top_down`.
    pub(crate) fn new(encoding: Encoding, pmu: PmuKind) -> Self {
        Self {
            encoding,
            pmu,
            top_down: false,
        }
    }

    pub(super) fn is_top_down(&self) -> Result<bool> {
        let config = self.encoding.config[0];
        let is_metric = config & !0x700 == 0x8000;
        if !(is_metric || config == Self::SLOTS) || self.encoding.is_generic_hardware() {
            return Ok(false);
        }
        // Other CPUs give these numbers to ordinary events.
        let has_slots = |pmu: &str| rpapi_os::file::exists(Pmu::path(pmu, "events/slots"));
        match self.pmu {
            // The second is a hybrid CPU whose E cores are switched off.
            PmuKind::Cores => Ok(has_slots(Pmu::CPU)? || has_slots("cpu_core")?),
            PmuKind::CoreType(cores) => has_slots(&cores.pmu.name),
            _ => Ok(false),
        }
    }

    pub(crate) fn is_on_cores(&self) -> bool {
        matches!(self.pmu, PmuKind::Cores | PmuKind::CoreType(_))
    }
}

/// What a source knows of a name.
pub(super) struct Found {
    /// Their counts are summed. There are none if the event cannot be counted without a unit mask.
    pub(super) parts: Vec<Part>,
    pub(super) text: Cow<'static, str>,
    pub(super) units: Cow<'static, str>,
    /// How many of `units` one count stands for.
    pub(super) scale: f64,
    pub(super) masks: Masks,
    pub(super) uncore: bool,
    /// Whether only the kernel domain sees it.
    pub(super) in_kernel: bool,
}

/// Where the unit masks of an event are to be found.
pub(super) enum Masks {
    None,
    Cache(generic::Cache),
    Pfm(pfm::EventIndex),
}

impl Found {
    pub(super) fn new(parts: Vec<Part>, text: impl Into<Cow<'static, str>>) -> Self {
        let first = parts.first();
        Self {
            text: text.into(),
            units: "".into(),
            scale: 1.0,
            masks: Masks::None,
            uncore: first.is_some_and(|part| matches!(part.pmu, PmuKind::Uncore(_))),
            in_kernel: first.is_some_and(|part| part.encoding.happens_in_kernel()),
            parts,
        }
    }

    /// An event of the kernel's own, or of the cores as if they were all alike.
    pub(super) fn plain(encoding: Encoding, text: impl Into<Cow<'static, str>>) -> Self {
        let pmu = if encoding.is_software() {
            PmuKind::Kernel
        } else {
            PmuKind::Cores
        };
        Self::new(vec![Part::new(encoding, pmu)], text)
    }
}

/// An event of the `perf_event` or the `perf_event_uncore` component.
pub(crate) struct Event {
    pub(super) found: Found,
    pub(crate) qualifiers: Qualifiers,
}

impl Event {
    pub(super) fn unqualified(found: Found) -> Self {
        Self {
            found,
            qualifiers: Qualifiers::default(),
        }
    }

    /// At least one.
    pub(crate) fn parts(&self) -> Result<&[Part]> {
        match &self.found.parts[..] {
            [] => Err(Error::new(
                ErrorKind::Qualifier,
                "the event needs a unit mask; papi_native_avail -e NAME lists them",
            )),
            parts => Ok(parts),
        }
    }

    pub(crate) fn is_uncore(&self) -> bool {
        self.found.uncore
    }

    pub(crate) fn happens_in_kernel(&self) -> bool {
        self.found.in_kernel
    }

    pub(crate) fn scale(&self) -> Option<Scale> {
        Some(Scale(self.found.scale)).filter(|scale| scale.0 != 1.0)
    }

    /// `opens` tries an event out.
    pub(crate) fn describe(&self, opens: fn(&Self) -> Result<bool>) -> Description {
        let mut description = Description::new(self.found.text.as_ref());
        description.units = self.found.units.clone().into_owned();
        description.meaning = self.scale().map_or(Meaning::Count, Scale::meaning);
        description.variants = match self.found.masks {
            Masks::None => Vec::new(),
            Masks::Cache(cache) => cache.masks(opens),
            Masks::Pfm(index) => pfm::masks(index),
        };
        let first = self.found.parts.first();
        if first.is_some_and(|part| part.encoding.kind == abi::PERF_TYPE_TRACEPOINT) {
            // There are thousands, so their qualifiers are not listed either.
            description.always_fits = true;
            return description;
        }
        let wanted = |suffix: &str| match first {
            Some(part) if matches!(part.pmu, PmuKind::Other) => suffix.starts_with("cpu"),
            _ => !self.is_uncore() || suffix.starts_with("cpu"),
        };
        let qualifiers = qualifiers::listed().filter(|variant| wanted(&variant.suffix));
        description.variants.extend(qualifiers);
        description
    }
}

/// The factor that turns a count into the event's units. Unless it is whole, the result is a float.
#[derive(Clone, Copy)]
pub(crate) struct Scale(f64);

impl Scale {
    pub(crate) fn meaning(self) -> Meaning {
        if self.0.fract() == 0.0 {
            Meaning::Count
        } else {
            Meaning::FloatCount
        }
    }

    pub(crate) fn apply(self, count: i64) -> i64 {
        match self.meaning() {
            Meaning::Count => count.wrapping_mul(self.0 as i64),
            _ => (count as f64 * self.0).to_bits() as i64,
        }
    }
}
