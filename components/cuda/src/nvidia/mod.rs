//! NVIDIA's two libraries: finding them, and calling them.
//!
//! cudarc supplies the structures, the constants and the signatures, but its own functions are
//! never called. They panic when a library or a symbol is missing, cannot be told which copy of
//! CUPTI to use, and return Rust enums, for which a newer library's codes are undefined behaviour.

mod cupti;
mod driver;
mod find;
#[cfg(test)]
mod layout_tests;

use std::ffi::{CStr, OsStr, c_char, c_int};

pub(crate) use cupti::Cupti;
pub(crate) use driver::Primary;
pub use driver::{Context, Driver, Stream};
use libloading::os::unix::{Library, RTLD_LAZY, RTLD_LOCAL};
use rpapi_os::loader::RTLD_NODELETE;
pub(crate) use rpapi_os::process::trusted_variable as variable;

/// Declares a table of functions that return a status, each checked against cudarc's signature.
macro_rules! functions {
    ($table:ident: $status:ty { $($name:ident($($argument:ty),*);)+ }) => {
        #[allow(non_snake_case, reason = "NVIDIA's names")]
        pub(crate) struct $table {
            $(pub(crate) $name: unsafe extern "C" fn($($argument),*) -> u32,)+
        }

        $(const _: unsafe fn($($argument),*) -> $status = sys::$name;)+

        impl $table {
            /// The error is the name of a function that the library lacks.
            fn bind(library: &Library) -> Result<Self, &'static str> {
                // SAFETY: the signatures are cudarc's, and the library is never unloaded.
                unsafe { Ok(Self { $($name: super::symbol(library, stringify!($name))?,)+ }) }
            }
        }
    };
}
use functions;

/// Loads a library for good: both install hooks and start threads that outlive any handle.
fn open(name: impl AsRef<OsStr>, flags: c_int) -> Result<Library, String> {
    let flags = flags | RTLD_LAZY | RTLD_LOCAL | RTLD_NODELETE;
    // SAFETY: the library is NVIDIA's, or one that the user vouches for by naming it.
    unsafe { Library::open(Some(name.as_ref()), flags) }.map_err(|error| {
        std::error::Error::source(&error).map_or_else(|| error.to_string(), ToString::to_string)
    })
}

/// # Safety
/// `F` is the type of the function called `name`.
unsafe fn symbol<F: Copy>(library: &Library, name: &'static str) -> Result<F, &'static str> {
    // SAFETY: the caller's promise.
    let found = unsafe { library.get::<F>(name) };
    found.map(|function| *function).map_err(|_| name)
}

/// Copies a C string; a null one is empty.
///
/// # Safety
/// `pointer` is null or a C string.
pub(crate) unsafe fn text(pointer: *const c_char) -> String {
    if pointer.is_null() {
        return String::new();
    }
    // SAFETY: the caller's promise.
    unsafe { CStr::from_ptr(pointer) }
        .to_string_lossy()
        .into_owned()
}
