//! Turns a thread's registers and stack into a call path, by the tables that exceptions and debuggers use.
//!
//! The crate is internal, and may change in any release.

#[cfg(target_arch = "x86_64")]
mod dwarf;
mod image;
mod modules;
mod path;
mod python;
mod registers;
mod tables;
mod walker;

pub use image::{Image, identity, without_deletion_mark};
pub use modules::{Module, Modules};
pub use path::{Subject, ThreadId};
pub use python::Interpreter;
pub use registers::Registers;
pub use tables::{Section, Tables};
pub use walker::{Goal, Step, Walk, Walker};
