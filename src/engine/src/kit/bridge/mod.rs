//! Makes the components of the PAPI in `PAPI_BRIDGE` components of ours.

mod component;
mod file;
mod papi;

use std::ffi::c_int;
use std::path::PathBuf;
use std::sync::{Mutex, OnceLock};

use rpapi_kit::Result;
use rpapi_os::loader;

use self::component::Bridged;
use self::papi::{Description, Papi};
use super::adapter::register;
use super::plugins::Refused;
use crate::ComponentId;

/// The engine and the utilities rely on these being ours.
const NEVER_BRIDGED: [&str; 3] = ["perf_event", "sde", "sysdetect"];

/// The other library, and for each of its components what stands for it here.
static REGISTERED: OnceLock<(&Papi, Vec<Option<ComponentId>>)> = OnceLock::new();

/// The file that the variable names, and its library or the reason why it has none.
pub(super) struct Bridge(PathBuf, Result<&'static Papi>);

impl Bridge {
    /// It must not happen under a lock, as for [plug-ins](super::Plugins::load).
    pub(super) fn load() -> Result<Option<Self>> {
        let Some(path) =
            rpapi_os::process::trusted_variable("PAPI_BRIDGE").filter(|it| !it.is_empty())
        else {
            return Ok(None);
        };
        match file::open(path.as_ref()).and_then(|library| Papi::new(&library)) {
            Err(error) if error.is_shortage() => Err(error),
            papi => Ok(Some(Self(
                path.into(),
                papi.map(|it| &*Box::leak(Box::new(it))),
            ))),
        }
    }

    /// Registers those that we lack, or of which the user has disabled ours.
    pub(super) fn register(self) {
        match self.1 {
            Ok(papi) => {
                // Leak checkers must find a way to the texts of those that are left out, too.
                static FOUND: OnceLock<Vec<Description>> = OnceLock::new();
                let found = FOUND.get_or_init(|| {
                    (0..papi.components())
                        .map_while(|it| papi.component(it))
                        .collect()
                });
                let add = |(index, found): (_, &'static Description)| {
                    let is_bridged = !NEVER_BRIDGED.contains(&&*found.name);
                    is_bridged.then(|| register(Bridged::new(papi, index, found)).ok())?
                };
                REGISTERED.get_or_init(|| (papi, (0..).zip(found).map(add).collect()));
            }
            // A table that is full has no room for the reason either.
            Err(error) => {
                _ = register(Refused::named(
                    "bridge",
                    &self.0,
                    error.about("PAPI_BRIDGE"),
                ))
            }
        }
    }
}

/// Initialises the other library, once, with only the components that are wanted of it. It gives the minor version.
pub(crate) fn initialize() -> Result<c_int> {
    static OUTCOME: Mutex<Option<Result<c_int>>> = Mutex::new(None);
    let Some((papi, ours)) = REGISTERED.get() else {
        return Ok(0);
    };
    let is_wanted = |index: c_int| {
        ours.get(index as usize)
            .copied()
            .flatten()
            .is_some_and(|id| id.check_enabled().is_ok())
    };
    loader::lock(&OUTCOME)?
        .get_or_insert_with(|| papi.initialize(is_wanted))
        .clone()
}
