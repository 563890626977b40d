//! The `sysdetect` component: which devices the machine has. It has no events.
//!
//! The crate is internal, and may change in any release.
//!
//! ```
//! use rpapi_sysdetect::{DeviceType, Devices};
//!
//! for device_type in DeviceType::ALL {
//!     let found = device_type.detect()?;
//!     println!("{} ({}): {}", found.vendor_name, found.count(), found.status());
//!     if let Devices::Cpu(machine) = found.devices {
//!         println!("  {} in {} sockets", machine.cpu.model_name, machine.topology.sockets);
//!     }
//! }
//! # Ok::<(), rpapi_engine::Error>(())
//! ```

#![deny(unsafe_code)]

mod amd;
mod component;
mod devices;
mod nvidia;

pub use component::Sysdetect;
pub use devices::{Detection, DeviceType, Devices};
pub use nvidia::{Attribute, Gpu};
