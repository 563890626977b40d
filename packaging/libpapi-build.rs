//! Links each library under the soname that its package's name gives: `papi-7-2` is `libpapi.so.7.2`.

fn main() {
    let version = env!("CARGO_PKG_NAME")
        .trim_start_matches("papi-")
        .replace('-', ".");
    println!("cargo::rerun-if-changed=../../packaging/libpapi-build.rs");
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libpapi.so.{version}");
    // Signal, fork and thread-exit handlers point into the library, so `dlclose` must not unmap it.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
}
