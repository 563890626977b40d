//! Kokkos's regions, sections and kernels. It loads this library as its tool; see `markers/getenv.c`.
//!
//! # Safety
//! A name is null or a C string, and a pointer to a result is null or valid.

use std::ffi::{CStr, c_char};
use std::sync::Mutex;

use rpapi_os::fork::Gate;
use rpapi_os::lock;
use rpapi_shared_memory::stat::KOKKOS_OPTION;

use crate::boundary::guarded;
use crate::{names, tags, thread};

/// The names of the sections. Those with one name have one number, which is the position here.
static SECTIONS: Mutex<Vec<&CStr>> = Mutex::new(Vec::new());

/// Whether the command line names a tool. Kokkos 3 throws an exception if it is offered another.
pub(crate) extern "C" fn has_tool() -> bool {
    let line = guarded(|| std::fs::read("/proc/self/cmdline").ok()).flatten();
    let line = line.unwrap_or_default();
    (line.split(|&byte| byte == 0)).any(|word| word.starts_with(KOKKOS_OPTION.as_bytes()))
}

/// The first setting is whether Kokkos waits for its devices before each call of the tool, which would end all overlap.
#[unsafe(no_mangle)]
extern "C" fn kokkosp_request_tool_settings(count: u32, needs_fences: Option<&mut bool>) {
    if let Some(needs_fences) = needs_fences.filter(|_| count > 0) {
        *needs_fences = false;
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn kokkosp_push_profile_region(name: *const c_char) {
    // SAFETY: the module's contract.
    thread::push(tags::KOKKOS_REGION, unsafe { names::of(name) });
}

#[unsafe(no_mangle)]
extern "C" fn kokkosp_pop_profile_region() {
    thread::pop(tags::KOKKOS_REGION);
}

/// A thread's launches nest, so their ends need no number.
macro_rules! kernels {
    ($($begin:ident $end:ident)+) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $begin(label: *const c_char, _device: u32, _number: *mut u64) {
            // SAFETY: the module's contract.
            thread::push(tags::KOKKOS_KERNEL, unsafe { names::of(label) });
        }

        #[unsafe(no_mangle)]
        extern "C" fn $end(_number: u64) {
            thread::pop(tags::KOKKOS_KERNEL);
        }
    )+};
}

kernels! {
    kokkosp_begin_parallel_for kokkosp_end_parallel_for
    kokkosp_begin_parallel_reduce kokkosp_end_parallel_reduce
    kokkosp_begin_parallel_scan kokkosp_end_parallel_scan
}

fn with_sections<T>(body: impl FnOnce(&mut Vec<&'static CStr>) -> Option<T>) -> Option<T> {
    guarded(|| {
        Gate::enter()
            .ok()
            .and_then(|_gate| body(&mut lock(&SECTIONS)))
    })
    .flatten()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn kokkosp_create_profile_section(name: *const c_char, number: *mut u32) {
    // SAFETY: the module's contract.
    let name = names::register(unsafe { names::of(name) });
    let position = with_sections(|sections| {
        let known = sections.iter().position(|&it| std::ptr::eq(it, name));
        let position = known.unwrap_or_else(|| {
            sections.push(name);
            sections.len() - 1
        });
        position.try_into().ok()
    });
    if !number.is_null() {
        // SAFETY: the module's contract.
        unsafe { number.write(position.unwrap_or(u32::MAX)) };
    }
}

#[unsafe(no_mangle)]
extern "C" fn kokkosp_start_profile_section(number: u32) {
    let name = with_sections(|sections| sections.get(number as usize).copied());
    let name = name.map_or(names::UNNAMED, CStr::to_bytes);
    thread::push(tags::of_identifier(number), name);
}

#[unsafe(no_mangle)]
extern "C" fn kokkosp_stop_profile_section(number: u32) {
    thread::pop(tags::of_identifier(number));
}
