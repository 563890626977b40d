//! Another Rust library in the same program, with its own copy of the allocator and the panic runtime.

#[unsafe(no_mangle)]
pub extern "C" fn neighbour_catches_a_panic() -> bool {
    std::panic::catch_unwind(|| std::panic::resume_unwind(Box::new(String::from("expected")))).is_err()
}
