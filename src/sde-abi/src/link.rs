//! Symbols for programs that are linked statically, where `dlsym` finds nothing.

/// Defines `NAME_ptr`, a variable that holds the address of the function `NAME`. The other half of
/// a statically linked PAPI looks for these. Shared libraries do not export them.
#[macro_export]
macro_rules! linker_pointers {
    ($($name:literal),* $(,)?) => {$(
        core::arch::global_asm!(
            concat!(".pushsection .data.", $name, "_ptr, \"aw\""),
            ".balign 8",
            concat!(".globl ", $name, "_ptr"),
            concat!(".type ", $name, "_ptr, %object"),
            concat!(".size ", $name, "_ptr, 8"),
            concat!($name, "_ptr: .quad ", $name),
            ".popsection",
        );
    )*};
}
