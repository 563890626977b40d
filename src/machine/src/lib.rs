//! The CPU, its caches and topology, the process's use of memory, and clocks in cycles.
//!
//! The crate is internal, and may change in any release.
//!
//! Nothing is looked up until it is asked for. What is kept for later is set without a lock, so a `fork` at
//! any moment leaves the child able to ask again.
//!
//! ```
//! let machine = rpapi_machine::hardware();
//! println!("{} CPUs of type {}", machine.topology.cpus, machine.cpu.model_name);
//! ```

#[cfg(any(target_arch = "aarch64", test))]
mod arm;
mod caches;
mod cpu;
#[cfg(target_arch = "x86_64")]
mod cpuid;
mod cycles;
mod frequency;
mod hardware;
mod kernel_files;
mod memory;
mod topology;

pub use caches::{Allocation, Associativity, Cache, Contents, Tlb};
pub use cpu::{Cpu, Vendor};
#[cfg(target_arch = "x86_64")]
pub use cpuid::x86_signature;
pub use cycles::{real_cycles, virtual_cycles};
pub use hardware::{Hardware, hardware, try_hardware};
pub use kernel_files::parse_cpu_list;
pub use memory::memory_use;
pub use topology::{NumaNode, Topology};
