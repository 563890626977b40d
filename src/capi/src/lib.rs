//! PAPI's C and Fortran interface. It checks and converts arguments, and holds no logic.
//!
//! The crate is internal, and may change in any release.
//!
//! Most entry points are defined here, and every library that links this crate exports them. The
//! few that depend on PAPI's version are generic over [`Abi`]; [`export!`] defines them.
//!
//! `include/papi.h` documents each entry point. Their safety contract is the same throughout: a
//! pointer is null or points to what the header says. Null is refused.

#![allow(
    non_snake_case,
    missing_docs,
    unreachable_pub,
    clippy::missing_safety_doc
)]

mod arguments;
mod boundary;
mod clocks;
pub mod components;
mod devices;
pub mod events;
mod export;
mod fortran;
mod high_level;
mod layout;
pub mod library;
pub mod options;
mod rates;
pub mod reporting;
mod sampling;
mod scope;
mod sde;
mod sets;
mod system;
mod threads;

pub use layout::{Abi, Layout70, Layout72};
#[doc(hidden)]
pub use rpapi_abi as abi;
#[doc(hidden)]
pub use rpapi_os::heap::WithReserve;
