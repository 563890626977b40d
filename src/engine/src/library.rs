//! Initialisation and shutdown, as the C interface knows them.
//!
//! Both are cheap: components start on first use and stay started, and event codes stay valid for
//! the life of the process, except that users' definitions are read anew.

use std::path::Path;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};

use rpapi_os::fork::Gate;
use rpapi_os::lock;

use crate::events::Definitions;
use crate::{ComponentId, Result, set, threads};

static INITIALIZED: AtomicBool = AtomicBool::new(false);
static SHUTDOWNS: AtomicU32 = AtomicU32::new(0);
static CHANGING: Mutex<()> = Mutex::new(());

/// Thread keys, signal handlers and our threads will point into whatever library the engine is linked
/// into. Only at load can that be pinned without waiting for the loader, and before it is being unloaded.
#[used]
#[unsafe(link_section = ".init_array.00101")]
static AT_LOAD: extern "C" fn() = {
    extern "C" fn at_load() {
        rpapi_os::objects::stay_loaded();
        rpapi_os::fork::install_handlers();
    }
    at_load
};

/// Reads the environment and registers the calling thread. Repeating it does no harm.
pub fn initialize() -> Result<()> {
    let gate = Gate::enter()?;
    // Looking names up may load libraries, which must not happen under a lock.
    let definitions = (!is_initialized()).then(|| Definitions::from_environment(&gate));
    let changing = lock(&CHANGING);
    if !is_initialized() {
        definitions
            .unwrap_or_else(|| Definitions::from_environment(&gate))?
            .install(&gate);
        ComponentId::reset_all(&gate);
        INITIALIZED.store(true, Ordering::Release);
    }
    drop(changing);
    // AMD's counters must be registered before the program's first call of HIP. A failure is each component's reason.
    let _ = crate::kit::bridge::initialize();
    threads::register()
}

/// Adds the definitions in a file to those that the environment named. They last until the library
/// is initialised again. Each bad line gives a warning, and the others still count.
pub fn load_definitions(path: &Path) -> Result<()> {
    Definitions::load(&Gate::enter()?, path)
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
    SHUTDOWNS.fetch_add(1, Ordering::Relaxed);
    set::destroy_all(&gate);
    threads::unregister_all(&gate);
    Ok(())
}

/// How often [`shut_down`] was called. A handle from before that may now be another set's.
pub fn shutdowns() -> u32 {
    SHUTDOWNS.load(Ordering::Relaxed)
}
