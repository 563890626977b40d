//! `libsde.so.1` and `libsde.a`: the C functions of [`rpapi_sde_producer`], and what only a
//! library with a Rust runtime of its own may do.

use rpapi_sde_producer as _;

#[global_allocator]
static ALLOCATOR: rpapi_os::heap::WithReserve = rpapi_os::heap::WithReserve;

/// A panic becomes an error code at the C boundary, and the host's stderr is not ours to write to.
extern "C" fn silence_panics() {
    std::panic::set_hook(Box::new(|_| {}));
}

#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn() = silence_panics;

rpapi_sde_abi::linker_pointers!(
    "sde_ti_get_event_description",
    "sde_ti_get_event_name",
    "sde_ti_get_num_reg_events",
    "sde_ti_is_counter_set_to_overflow",
    "sde_ti_is_simple_counter",
    "sde_ti_name_to_code",
    "sde_ti_read_counter",
    "sde_ti_reset_counter",
    "sde_ti_set_counter_overflow",
    "sde_ti_shutdown",
    "sde_ti_write_counter",
);
