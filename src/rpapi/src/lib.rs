//! Count hardware and software events: PAPI, made anew in Rust.
//!
//! ```
//! let work = || vec![1_u8; 1 << 24];
//! let (_data, reading) = rpapi::measure(["page-faults", "task-clock"], work)?;
//! println!("{reading}");
//! # assert!(reading.count("page-faults")? > 0);
//! # Ok::<(), rpapi::Error>(())
//! ```
//!
//! | To | Use |
//! |---|---|
//! | measure a closure | [`measure`] |
//! | read while counting, or count many times | [`EventSet`], then [`Running`] |
//! | count other threads, processes, CPUs, or the kernel | [`Builder`] |
//! | report named parts of a program at its exit | [`Region`] |
//! | act each time that a count has grown | [`EventSet::on_overflow`] |
//! | find out what can be counted | [`Event`], [`components`] |
//! | add events of your own | [`kit`], then [`register`] |
//! | have criterion report an event in place of time | `rpapi::criterion` |
//!
//! Nothing needs initialising, and a component starts only when one of its events is named.
//!
//! # Event names
//!
//! Every name of the C interface works: presets (`PAPI_TOT_INS`), `perf`'s spellings (`cycles:u`,
//! `syscalls:sys_enter_write`, `msr/tsc/`), a CPU's own names, and those of other components
//! (`net:::lo:rx:bytes`). The command `papi list` searches them.
//!
//! # Features
//!
//! The components `perf_event` (the CPU's) and `sde` are always there. Leaving out others shortens the
//! build; they cost nothing at run time until they are used.
//!
//! | Feature | Default | Adds |
//! |---|---|---|
//! | `perf_event_uncore` | yes | Memory controllers and other PMUs outside the cores |
//! | `node` | yes | `rapl`, `powercap`, `coretemp`, `net`, `infiniband`, `io` and `stealtime`; where they apply, `amd_smi`, `rocm_smi`, `cray_pm`, `cray_cassini`, `topdown` and `lmsensors` |
//! | `cuda`, `nvml` | yes | NVIDIA's GPUs. Their libraries are looked for at run time |
//! | `criterion` | no | `rpapi::criterion`, for criterion 0.8 |

#![deny(unsafe_code)]

mod builder;
mod catalog;
#[cfg(feature = "criterion")]
pub mod criterion;
mod overflow;
mod reading;
mod region;
mod running;
mod set;

pub use builder::{Builder, Domain, Target};
pub use catalog::{ComponentInfo, Event, components, register};
pub use overflow::Overflow;
pub use reading::{Number, Reading, Value};
pub use region::Region;
pub use rpapi_engine::{Error, ErrorKind, Result};
pub use rpapi_kit as kit;
pub use running::Running;
pub use set::EventSet;

/// Counts `events` on this thread while `work` runs, and returns its result with their values.
///
/// To measure many times, make an [`EventSet`] once and call [its `measure`](EventSet::measure).
///
/// ```
/// let (sum, reading) = rpapi::measure(["task-clock"], || (0..1000_u32).sum::<u32>())?;
/// assert_eq!(sum, 499_500);
/// println!("{}", reading.get("task-clock")?);
/// # Ok::<(), rpapi::Error>(())
/// ```
///
/// # Errors
///
/// As for [`EventSet::new`], and then `work` has not run; or as for [`Running::stop`].
pub fn measure<T>(
    events: impl IntoIterator<Item: AsRef<str>>,
    work: impl FnOnce() -> T,
) -> Result<(T, Reading)> {
    EventSet::new(events)?.measure(work)
}
