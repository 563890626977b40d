//! Gives the shared library PAPI's soname.

fn main() {
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libsde.so.1");
    // Tools keep pointers into the library, and so do the fork handlers.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
}
