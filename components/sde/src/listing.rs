//! Has a library register its events without being run, so that they can be listed.

use std::ffi::c_void;
use std::mem;
use std::path::{Path, PathBuf};

use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_LAZY};
use rpapi_engine::{Error, ErrorKind, Result};
use rpapi_os::loader::RTLD_NODELETE;
use rpapi_sde_abi::{Handle, ProducerTable};

use crate::libsde::{SONAME, address_in};

/// In the order of [`ProducerTable`].
const FUNCTIONS: [&str; 17] = [
    "init",
    "shutdown",
    "register_counter",
    "register_counter_cb",
    "unregister_counter",
    "describe_counter",
    "add_counter_to_group",
    "create_counter",
    "inc_counter",
    "create_recorder",
    "create_counting_set",
    "counting_set_insert",
    "counting_set_remove",
    "record",
    "reset_recorder",
    "reset_counter",
    "get_counter_handle",
];

fn producer_table() -> Option<ProducerTable> {
    let process = Library::this();
    let addresses =
        FUNCTIONS.map(|name| address_in(&process, format!("papi_sde_{name}").as_bytes()));
    let complete = addresses.iter().all(|address| !address.is_null());
    // SAFETY: the symbols have these types.
    complete.then(|| unsafe { mem::transmute::<[*mut c_void; 17], ProducerTable>(addresses) })
}

/// # Safety
/// The library's constructors run.
unsafe fn load(path: &Path) -> Result<Library> {
    // SAFETY: the caller's promise.
    unsafe { Library::open(Some(path), RTLD_LAZY | RTLD_GLOBAL | RTLD_NODELETE) }.map_err(|error| {
        let cause =
            std::error::Error::source(&error).map_or(error.to_string(), ToString::to_string);
        Error::new(
            ErrorKind::InvalidArgument,
            format!("cannot load the library: {cause}"),
        )
    })
}

/// Loads the shared library at `path` for good and calls its `papi_sde_hook_list_events`. The
/// `sde` component then lists its events.
///
/// If the process has no libsde yet, this loads the one installed with the running program (in
/// `../lib`), or else the system's.
///
/// # Safety
/// This runs the library's constructors and its hook, which must be sound.
pub unsafe fn load_library_events(path: &Path) -> Result<()> {
    if producer_table().is_none() {
        let installed =
            std::env::current_exe().map(|program| program.with_file_name("../lib").join(SONAME));
        // SAFETY: libsde's constructors are sound.
        installed
            .into_iter()
            .chain([PathBuf::from(SONAME)])
            .find_map(|libsde| unsafe { load(&libsde) }.ok());
    }
    // To the loader, a name without a slash is one to search for.
    let path = if path.exists() {
        &Path::new(".").join(path)
    } else {
        path
    };
    // SAFETY: the caller's promise.
    let library = unsafe { load(path) }?;
    let refuse = |message| Error::new(ErrorKind::InvalidArgument, message).about(path.display());
    // SAFETY: sde_lib.h gives the hook this type.
    let hook = unsafe { library.get::<unsafe extern "C" fn(*mut ProducerTable) -> Handle>("papi_sde_hook_list_events") }
        .map_err(|_| refuse("it has no papi_sde_hook_list_events, so its events exist only in a program that uses it"))?;
    let table = producer_table()
        .ok_or_else(|| refuse("libsde.so.1 was not found; add its folder to LD_LIBRARY_PATH"))?;
    // SAFETY: the caller's promise. The table lasts, since a library may keep it.
    unsafe { hook(Box::leak(Box::new(table))) };
    Ok(())
}
