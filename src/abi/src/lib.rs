//! The constants and structures of PAPI's C interface, under their C names.
//!
//! The crate is internal, and may change in any release.
//!
//! What every supported PAPI version shares is at the crate root. What differs between the two binary
//! layouts is in [`v7_0`] (also PAPI 7.1) and [`v7_2`] (also PAPI 7.3).
//!
//! Each definition also leaves a [description](describe) of itself. The C and Fortran headers are generated
//! from those, and the tests compare them with PAPI's headers.
//!
//! ```
//! use rpapi_abi::{PAPI_EINVAL, v7_0, v7_2};
//!
//! assert_eq!(PAPI_EINVAL, -1);
//! assert!(size_of::<v7_0::PAPI_event_info_t>() < size_of::<v7_2::PAPI_event_info_t>());
//! ```

#![no_std]
#![allow(non_camel_case_types, non_snake_case)]

#[macro_use]
pub mod describe;

pub mod component_flags;
mod constants;
mod devices;
pub mod errors;
mod layouts;
mod machine;
mod options;

pub use constants::*;
pub use devices::*;
pub use layouts::{v7_0, v7_2};
pub use machine::*;
pub use options::*;
