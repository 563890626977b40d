//! Facts about the machine and the process, and clocks.
//!
//! The crate is internal, and may change in any release.
//!
//! Nothing is looked up until it is asked for. What is kept for later is set without a lock, so a `fork` at
//! any moment leaves the child able to ask again.
//!
//! ```
//! let machine = rpapi_system::hardware();
//! println!("{} CPUs of type {}", machine.topology.cpus, machine.cpu.model_name);
//!
//! let start = rpapi_system::clock::virtual_ns();
//! assert!(rpapi_system::clock::virtual_ns() >= start);
//! ```

#[cfg(any(target_arch = "aarch64", test))]
mod arm;
mod caches;
pub mod clock;
mod cpu;
#[cfg(target_arch = "x86_64")]
mod cpuid;
pub mod descriptors;
mod frequency;
mod hardware;
mod kernel_files;
mod memory;
mod objects;
mod process;
mod shared_memory;
pub mod shortage;
pub mod thread;
mod topology;

pub use caches::{Allocation, Associativity, Cache, Contents, Tlb};
pub use cpu::{Cpu, Vendor};
#[cfg(target_arch = "x86_64")]
pub use cpuid::x86_signature;
pub use hardware::{Hardware, hardware, try_hardware};
pub use kernel_files::parse_cpu_list;
pub use memory::{MemoryUse, memory_use, page_size};
pub use objects::{LoadedObject, each_object, executable, shared_libraries, stay_loaded};
pub use process::{file_size_limit, trusted_variable};
pub use shared_memory::SharedMemory;
pub use topology::{NumaNode, Topology};
