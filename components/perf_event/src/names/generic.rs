//! The kernel's generic events, under the names that PAPI gives them after `perf::`.

#![forbid(unsafe_code)]

use rpapi_engine::{Result, Variant};

use super::{Encoding, Event, Found, Masks, cores, unknown};
use crate::sys::abi;

/// An event: the kernel's constant for it, its other names, and what it counts.
struct Simple {
    names: &'static [&'static str],
    encoding: Encoding,
    text: &'static str,
}

macro_rules! simple {
    ($($kind:ident $constant:ident [$($alias:literal)*] $text:literal)+) => {
        &[$(Simple {
            names: &[stringify!($constant) $(, $alias)*],
            encoding: Encoding::$kind(abi::$constant),
            text: $text,
        }),+]
    };
}

const SIMPLE: &[Simple] = simple! {
    hardware PERF_COUNT_HW_CPU_CYCLES ["CYCLES" "CPU-CYCLES"] "Core clock cycles"
    hardware PERF_COUNT_HW_INSTRUCTIONS ["INSTRUCTIONS"] "Retired instructions"
    hardware PERF_COUNT_HW_CACHE_REFERENCES ["CACHE-REFERENCES"] "Accesses to one of the caches; which one depends on the CPU"
    hardware PERF_COUNT_HW_CACHE_MISSES ["CACHE-MISSES"] "Misses in one of the caches; which one depends on the CPU"
    hardware PERF_COUNT_HW_BRANCH_INSTRUCTIONS ["BRANCH-INSTRUCTIONS" "BRANCHES"] "Retired branches"
    hardware PERF_COUNT_HW_BRANCH_MISSES ["BRANCH-MISSES"] "Mispredicted branches"
    hardware PERF_COUNT_HW_BUS_CYCLES ["BUS-CYCLES"] "Cycles of the bus clock"
    hardware PERF_COUNT_HW_STALLED_CYCLES_FRONTEND ["STALLED-CYCLES-FRONTEND" "IDLE-CYCLES-FRONTEND"] "Cycles stalled in fetching and decoding"
    hardware PERF_COUNT_HW_STALLED_CYCLES_BACKEND ["STALLED-CYCLES-BACKEND" "IDLE-CYCLES-BACKEND"] "Cycles stalled in execution and retirement"
    hardware PERF_COUNT_HW_REF_CPU_CYCLES ["REF-CYCLES"] "Cycles of the constant reference clock"
    software PERF_COUNT_SW_CPU_CLOCK ["CPU-CLOCK"] "CPU time, by the per-CPU clock"
    software PERF_COUNT_SW_TASK_CLOCK ["TASK-CLOCK"] "CPU time of the thread"
    software PERF_COUNT_SW_PAGE_FAULTS ["PAGE-FAULTS" "FAULTS"] "Page faults"
    software PERF_COUNT_SW_CONTEXT_SWITCHES ["CONTEXT-SWITCHES" "CS"] "Context switches"
    software PERF_COUNT_SW_CPU_MIGRATIONS ["CPU-MIGRATIONS" "MIGRATIONS"] "Moves to another CPU"
    software PERF_COUNT_SW_PAGE_FAULTS_MIN ["MINOR-FAULTS"] "Page faults served from memory"
    software PERF_COUNT_SW_PAGE_FAULTS_MAJ ["MAJOR-FAULTS"] "Page faults that waited for storage"
    software PERF_COUNT_SW_ALIGNMENT_FAULTS ["ALIGNMENT-FAULTS"] "Unaligned accesses that the kernel completed"
    software PERF_COUNT_SW_EMULATION_FAULTS ["EMULATION-FAULTS"] "Instructions that the kernel emulated"
    software PERF_COUNT_SW_CGROUP_SWITCHES ["CGROUP-SWITCHES"] "Switches to another control group"
};

/// A cache that the kernel has generic events for.
#[derive(Clone, Copy)]
pub(super) struct Cache {
    id: u32,
    /// The name that takes unit masks, such as `PERF_COUNT_HW_CACHE_L1D:READ:MISS`.
    name: &'static str,
    /// The start of the names that need none, such as `L1-dcache-load-misses`.
    stem: &'static str,
    text: &'static str,
    /// Indices into `OPERATIONS`.
    operations: &'static [usize],
}

macro_rules! caches {
    ($($constant:ident $stem:literal $operations:tt $text:literal)+) => {
        &[$(Cache {
            id: abi::$constant,
            name: stringify!($constant),
            stem: $stem,
            text: $text,
            operations: &$operations,
        }),+]
    };
}

const CACHES: &[Cache] = caches! {
    PERF_COUNT_HW_CACHE_L1D "L1-dcache" [0, 1, 2] "L1 data cache"
    PERF_COUNT_HW_CACHE_L1I "L1-icache" [0, 2] "L1 instruction cache"
    PERF_COUNT_HW_CACHE_LL "LLC" [0, 1, 2] "Last-level cache"
    PERF_COUNT_HW_CACHE_DTLB "dTLB" [0, 1, 2] "Data TLB"
    PERF_COUNT_HW_CACHE_ITLB "iTLB" [0] "Instruction TLB"
    PERF_COUNT_HW_CACHE_BPU "branch" [0] "Branch predictor"
    PERF_COUNT_HW_CACHE_NODE "node" [0, 1, 2] "Memory of the local NUMA node"
};

/// In the kernel's order: the unit mask, and the endings of the names for accesses and for misses.
const OPERATIONS: [(&str, [&str; 2]); 3] = [
    ("READ", ["LOADS", "LOAD-MISSES"]),
    ("WRITE", ["STORES", "STORE-MISSES"]),
    ("PREFETCH", ["PREFETCHES", "PREFETCH-MISSES"]),
];
/// In the kernel's order.
const RESULTS: [&str; 2] = ["ACCESS", "MISS"];

impl Cache {
    fn encoding(self, operation: usize, result: usize) -> Encoding {
        let config = u64::from(self.id) | (operation as u64) << 8 | (result as u64) << 16;
        Encoding::new(abi::PERF_TYPE_HW_CACHE, config)
    }

    fn found(self, operation: usize, result: usize, masks: Masks) -> Found {
        let what = OPERATIONS[operation].1[result]
            .replace('-', " ")
            .to_lowercase();
        let text = format!("{}: {what}", self.text);
        Found {
            masks,
            ..Found::plain(self.encoding(operation, result), text)
        }
    }

    /// Each operation and result, with the ending of its name.
    fn endings(self) -> impl Iterator<Item = (usize, usize, &'static str)> {
        self.operations.iter().flat_map(|&operation| {
            [0, 1].map(|result| (operation, result, OPERATIONS[operation].1[result]))
        })
    }

    /// Reads and accesses are the defaults.
    fn with_masks(self, masks: &[&str]) -> Result<Found> {
        let (mut operation, mut result) = (None, None);
        for mask in masks {
            let is_mask = |name: &str| name.eq_ignore_ascii_case(mask);
            let earlier = if let Some(&index) = self
                .operations
                .iter()
                .find(|&&index| is_mask(OPERATIONS[index].0))
            {
                operation.replace(index)
            } else if let Some(index) = RESULTS.into_iter().position(is_mask) {
                result.replace(index)
            } else {
                return Err(no_such_mask(mask));
            };
            if earlier.is_some() {
                return Err(unknown(
                    "a cache event takes one operation and one of ACCESS and MISS",
                ));
            }
        }
        Ok(self.found(
            operation.unwrap_or(0),
            result.unwrap_or(0),
            Masks::Cache(self),
        ))
    }

    /// The unit masks with which the event opens here.
    pub(super) fn masks(self, opens: fn(&Event) -> Result<bool>) -> Vec<Variant> {
        let operations = self
            .operations
            .iter()
            .map(|&index| (OPERATIONS[index].0, index, 0));
        let results = RESULTS
            .into_iter()
            .enumerate()
            .map(|(index, mask)| (mask, 0, index));
        let opens = |&(_, operation, result): &(_, _, _)| {
            cores::everywhere(self.found(operation, result, Masks::None))
                .and_then(|found| opens(&Event::unqualified(found)))
                .unwrap_or(true)
        };
        let variant = |(mask, ..): (&str, _, _)| {
            Variant::new(mask, format!("Count each {}", mask.to_lowercase()))
        };
        operations
            .chain(results)
            .filter(opens)
            .map(variant)
            .collect()
    }
}

pub(super) fn no_such_mask(mask: &str) -> rpapi_engine::Error {
    unknown(format!(
        "it takes no qualifier {mask:?}; papi_native_avail -e NAME lists those that it does"
    ))
}

/// `None` if `base` is no generic event; an error if it is one, but the masks are wrong.
pub(super) fn find(base: &str, masks: &[&str]) -> Option<Result<Found>> {
    let is_base = |name: &str| name.eq_ignore_ascii_case(base);
    if let Some(cache) = CACHES.iter().find(|cache| is_base(cache.name)) {
        return Some(cache.with_masks(masks));
    }
    let simple = SIMPLE
        .iter()
        .find(|event| event.names.iter().copied().any(is_base))
        .map(|event| {
            let units = if event.names[0].ends_with("CLOCK") {
                "ns"
            } else {
                ""
            };
            Found {
                units: units.into(),
                ..Found::plain(event.encoding, event.text)
            }
        });
    let found = simple.or_else(|| {
        CACHES.iter().find_map(|cache| {
            let (stem, rest) = base.split_at_checked(cache.stem.len())?;
            let ending = rest
                .strip_prefix('-')
                .filter(|_| stem.eq_ignore_ascii_case(cache.stem))?;
            let (operation, result, _) = cache
                .endings()
                .find(|(.., name)| name.eq_ignore_ascii_case(ending))?;
            Some(cache.found(operation, result, Masks::None))
        })
    })?;
    Some(
        masks
            .first()
            .map_or(Ok(found), |mask| Err(no_such_mask(mask))),
    )
}

/// Every name, without `perf::`.
pub(super) fn names() -> impl Iterator<Item = String> {
    let simple = SIMPLE
        .iter()
        .flat_map(|event| event.names)
        .map(|&name| name.to_owned());
    let caches = CACHES.iter().flat_map(|cache| {
        let short = cache
            .endings()
            .map(|(.., ending)| format!("{}-{ending}", cache.stem.to_uppercase()));
        std::iter::once(cache.name.to_owned()).chain(short)
    });
    simple.chain(caches)
}

/// Every name as `perf` spells it.
pub(super) fn names_in_perf() -> impl Iterator<Item = String> {
    let simple = SIMPLE.iter().flat_map(|event| &event.names[1..]);
    let caches = CACHES.iter().flat_map(|cache| {
        let name = |(.., ending): (_, _, &str)| format!("{}-{}", cache.stem, ending.to_lowercase());
        cache.endings().map(name)
    });
    simple.map(|name| name.to_lowercase()).chain(caches)
}
