//! `examples/sde/solver.c` in Rust. The same tool reads either.

use std::ffi::c_void;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rpapi_sde_producer::{Counter, Error, Library, Mode};

static STEPS: OnceLock<Counter> = OnceLock::new();
static RESIDUAL: AtomicU64 = AtomicU64::new(0);

fn register_events() -> Result<Counter, Error> {
    let library = Library::new("solver")?;
    library.callback("residual", Mode::INSTANT, || {
        f64::from_bits(RESIDUAL.load(Relaxed))
    })?;
    library.describe("residual", "The error that is left")?;
    library.counter("steps", Mode::DELTA)
}

#[unsafe(no_mangle)]
extern "C" fn solver_init() {
    match register_events() {
        Ok(steps) => _ = STEPS.set(steps),
        Err(error) => eprintln!("solver: {error}"),
    }
}

/// For `papi_native_avail -sde`. The crate finds the process's libsde without the table.
#[unsafe(no_mangle)]
extern "C" fn papi_sde_hook_list_events(_table: *mut c_void) -> *mut c_void {
    solver_init();
    std::ptr::null_mut()
}

#[unsafe(no_mangle)]
extern "C" fn solver_run() {
    let mut residual = 512.0_f64;
    while residual > 0.5 {
        residual /= 2.0;
        RESIDUAL.store(residual.to_bits(), Relaxed);
        STEPS.get().map(|steps| steps.increment(1));
    }
}
