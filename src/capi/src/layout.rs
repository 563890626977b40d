//! The version of PAPI that this library stands in for. There are two layouts: 7.0 = 7.1 and 7.2 = 7.3.

unsafe extern "C" {
    /// The minor version of PAPI 7. [`export!`](crate::export) defines it.
    #[link_name = "rpapi_minor_version"]
    pub(crate) safe static MINOR_VERSION: u8;
}

/// Makes a crate the library for one version of PAPI, by defining that version and the allocator.
#[macro_export]
macro_rules! export {
    (7, $minor:literal) => {
        #[global_allocator]
        static ALLOCATOR: $crate::WithReserve = $crate::WithReserve;

        // A Rust static with a fixed name would be exported, and so shared with the other sonames.
        ::std::arch::global_asm!(
            ".pushsection .rodata.rpapi_minor_version, \"a\"",
            ".globl rpapi_minor_version",
            ".hidden rpapi_minor_version",
            concat!("rpapi_minor_version: .byte ", $minor),
            ".popsection",
        );
    };
}

/// Whether this library has the layout of PAPI 7.0.
pub(crate) fn is_old() -> bool {
    MINOR_VERSION < 2
}

/// Evaluates an expression with the constants and structures of this library's layout in scope.
macro_rules! of_layout {
    ($expression:expr) => {
        if $crate::layout::is_old() {
            use rpapi_abi::v7_0::*;
            $expression
        } else {
            use rpapi_abi::v7_2::*;
            $expression
        }
    };
}
pub(crate) use of_layout;
