//! What `papi` exchanges with the libraries that it loads into a command.
//!
//! The crate is internal, and may change in any release.

#![forbid(unsafe_code)]

pub mod record;
pub mod stat;
