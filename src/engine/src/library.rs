//! Initialisation and shutdown, as the C interface knows them.
//!
//! Both are cheap: components start on first use and stay started, and event codes stay valid for
//! the life of the process.

#![forbid(unsafe_code)]

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::fork::Gate;
use crate::{ComponentId, Result, lock, set, threads};

static INITIALIZED: AtomicBool = AtomicBool::new(false);
static CHANGING: Mutex<()> = Mutex::new(());

/// Reads the environment and registers the calling thread. Repeating it does no harm.
pub fn initialize() -> Result<()> {
    let gate = Gate::enter()?;
    let changing = lock(&CHANGING);
    if !is_initialized() {
        let disabled = std::env::var("PAPI_DISABLE_COMPONENTS").unwrap_or_default();
        ComponentId::reset_all(&gate, &disabled);
        INITIALIZED.store(true, Ordering::Release);
    }
    drop(changing);
    threads::register()
}

/// Whether [`initialize`] was called, and [`shut_down`] was not called since.
pub fn is_initialized() -> bool {
    INITIALIZED.load(Ordering::Acquire)
}

/// Destroys every event set that no [`EventSet`](crate::EventSet) owns, and unregisters every
/// thread.
pub fn shut_down() -> Result<()> {
    let gate = Gate::enter()?;
    let _changing = lock(&CHANGING);
    INITIALIZED.store(false, Ordering::Release);
    set::destroy_all(&gate);
    threads::unregister_all(&gate);
    Ok(())
}
