//! Weak references, which also work in a statically linked program, where `dlsym` finds nothing.

/// The address that the linker found for a symbol, or null if the program lacks it.
///
/// Weak linkage is not stable in Rust, so the reference is made in assembly. `.weakref` leaves the
/// symbol's binding alone when link-time optimisation puts its definition in the same object.
#[macro_export]
macro_rules! linked_address {
    ($name:expr) => {{
        mod reference {
            core::arch::global_asm!(
                concat!(".weakref rpapi_weak_", $name, ", ", $name),
                concat!(".pushsection .data.rel.ro.rpapi_linked_", $name, ", \"aw\""),
                ".balign 8",
                concat!(".globl rpapi_linked_", $name),
                concat!(".hidden rpapi_linked_", $name),
                concat!("rpapi_linked_", $name, ": .quad rpapi_weak_", $name),
                ".popsection",
            );
            unsafe extern "C" {
                #[link_name = concat!("rpapi_linked_", $name)]
                pub(super) safe static ADDRESS: usize;
            }
        }
        core::ptr::with_exposed_provenance_mut::<core::ffi::c_void>(reference::ADDRESS)
    }};
}
