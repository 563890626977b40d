//! PAPI's C and Fortran interface. It checks and converts arguments, and holds no logic.
//!
//! The crate is internal, and may change in any release.
//!
//! Every library that links this crate exports its entry points, and says with [`export!`] which
//! version of PAPI they are to follow.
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
mod components;
mod devices;
mod event_info;
mod events;
mod fortran;
mod high_level;
mod layout;
mod library;
mod options;
mod python;
mod rates;
mod reporting;
mod sampling;
mod scope;
mod sde;
mod sets;
mod system;
mod threads;

#[doc(hidden)]
pub use rpapi_os::heap::WithReserve;
