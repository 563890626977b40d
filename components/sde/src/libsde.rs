//! Finds the program's libsde, and asks it about names.

use std::ffi::{CStr, CString, OsStr, c_char, c_int, c_void};
use std::ptr::NonNull;
use std::sync::OnceLock;
use std::{mem, ptr};

use libloading::os::unix::{Library, RTLD_LAZY};
use rpapi_engine::{Description, Error, ErrorKind, Meaning, Result};
use rpapi_os::fork::Gate;
use rpapi_os::linked_address;
use rpapi_os::loader::{RTLD_NODELETE, RTLD_NOLOAD};
use rpapi_os::objects::library_at;
use rpapi_sde_abi::{
    EINVAL, ENOMEM, EXTENSION_SYMBOL, Extension, Handle, OK, Properties, ToolTable, ValueType,
};

pub(crate) const SONAME: &str = "libsde.so.1";

/// The functions that every libsde has, in the order of [`Functions`].
macro_rules! functions {
    ($($name:literal),* $(,)?) => {
        const NAMES: [&str; 14] = [$($name),*];

        fn linked_functions() -> [*mut c_void; 14] {
            [$(linked_address!($name)),*]
        }
    };
}

functions!(
    "sde_ti_reset_counter",
    "sde_ti_read_counter",
    "sde_ti_write_counter",
    "sde_ti_name_to_code",
    "sde_ti_is_simple_counter",
    "sde_ti_is_counter_set_to_overflow",
    "sde_ti_set_counter_overflow",
    "sde_ti_get_event_name",
    "sde_ti_get_event_description",
    "sde_ti_get_num_reg_events",
    "sde_ti_shutdown",
    "papi_sde_init",
    "papi_sde_get_counter_handle",
    "papi_sde_inc_counter",
);

#[repr(C)]
struct Functions {
    tool: ToolTable,
    init: unsafe extern "C" fn(*const c_char) -> Handle,
    get_counter_handle: unsafe extern "C" fn(Handle, *const c_char) -> Handle,
    inc_counter: unsafe extern "C" fn(Handle, i64) -> c_int,
}

pub(crate) struct Libsde {
    functions: Functions,
    /// Present if it is ours.
    pub(crate) extension: Option<&'static Extension>,
    /// A tool that [adopts](adopt) it only reads, and leaves the overflow hooks to the program's libpapi.
    pub(crate) is_adopted: bool,
}

static FOUND: OnceLock<Libsde> = OnceLock::new();

/// Takes a libsde that has announced itself, unless one was found already. No search by name would
/// find one that is linked statically into another part of the program. It may wait for the loader.
///
/// # Safety
/// `extension` is the address of a libsde's `sde_extension`.
pub unsafe fn adopt(extension: *const c_void) -> Result<()> {
    if FOUND.get().is_some() {
        return Ok(());
    }
    library_at(extension.addr()).and_then(|file| keep_loaded(file.as_ref()));
    // SAFETY: the caller's promise, and its library now stays loaded.
    let extension = unsafe { Extension::at(extension) }.map_err(version_mismatch)?;
    let _gate = Gate::enter()?;
    FOUND.get_or_init(|| Libsde {
        functions: Functions {
            tool: extension.tool,
            init: extension.producer.init,
            get_counter_handle: extension.producer.get_counter_handle,
            inc_counter: extension.producer.inc_counter,
        },
        extension: Some(extension),
        is_adopted: true,
    });
    Ok(())
}

/// Our libsde, if the component has started with it, and its code for `LIBRARY::name`. Call inside
/// the fork gate.
pub fn locate(name: &str) -> Option<(&'static Extension, u32)> {
    let libsde = FOUND.get()?;
    Some((
        libsde.extension?,
        libsde.code_of(&CString::new(name).ok()?).ok()?,
    ))
}

pub(crate) fn properties_of(extension: &Extension, code: u32) -> Result<Properties> {
    let mut properties = Properties::default();
    check((extension.properties)(code, &mut properties)).map(|()| properties)
}

pub(crate) fn meaning_of(properties: Properties) -> Meaning {
    match (properties.value_type, properties.instant) {
        (ValueType::Pending, _) => Meaning::Pending,
        (ValueType::Double, false) => Meaning::FloatCount,
        (ValueType::Double, true) => Meaning::FloatLevel,
        (_, false) => Meaning::Count,
        (_, true) => Meaning::Level,
    }
}

/// The address of a symbol, or null.
pub(crate) fn address_in(library: &Library, name: &[u8]) -> *mut c_void {
    // SAFETY: the symbol is only taken as an address.
    unsafe { library.get::<*mut c_void>(name) }.map_or(ptr::null_mut(), |symbol| symbol.into_raw())
}

/// A library that is loaded already. It stays loaded from now on.
fn keep_loaded(name: &OsStr) -> Option<Library> {
    // SAFETY: with RTLD_NOLOAD nothing is loaded, so no constructor runs.
    unsafe { Library::open(Some(name), RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE) }.ok()
}

impl Libsde {
    /// Call inside the fork gate. A failure is not remembered: a producer may be loaded later.
    pub(crate) fn find() -> Result<&'static Self> {
        if let Some(found) = FOUND.get() {
            return Ok(found);
        }
        let linked = || Self::from_addresses(linked_functions(), linked_address!("sde_extension"));
        // Only libsde.a has this. The program's calls go there, even if a tool has preloaded another.
        let has_archive = !linked_address!("sde_ti_read_counter_ptr").is_null();
        let found = (has_archive.then(linked).flatten())
            .or_else(|| Self::in_library(&Library::this()))
            .or_else(linked)
            // Python and plug-in hosts load libraries privately, where no search by name looks.
            .or_else(|| Self::in_library(&keep_loaded(SONAME.as_ref())?));
        let found = found.ok_or(Error::new(
            ErrorKind::ComponentDisabled,
            "this program has no software-defined events, because none of its libraries is linked with libsde",
        ))??;
        Ok(FOUND.get_or_init(|| found))
    }

    fn in_library(library: &Library) -> Option<Result<Self>> {
        // Most programs have no libsde, and pay for one search only.
        let first = NonNull::new(address_in(library, NAMES[0].as_bytes()))?;
        library_at(first.addr().get()).and_then(|file| keep_loaded(file.as_ref()));
        let functions = NAMES.map(|name| address_in(library, name.as_bytes()));
        Self::from_addresses(functions, address_in(library, EXTENSION_SYMBOL.to_bytes()))
    }

    fn from_addresses(
        functions: [*mut c_void; 14],
        extension: *mut c_void,
    ) -> Option<Result<Self>> {
        if functions.iter().any(|address| address.is_null()) {
            return None;
        }
        // PAPI's libsde may come first in a process that also holds a copy of ours.
        let is_ours =
            !extension.is_null() && library_at(extension.addr()) == library_at(functions[0].addr());
        // SAFETY: the symbols have these types, and their library stays loaded.
        let (functions, extension) = unsafe {
            (
                mem::transmute::<[*mut c_void; 14], Functions>(functions),
                is_ours.then(|| Extension::at(extension)).transpose(),
            )
        };
        let libsde = extension.map(|extension| Self {
            functions,
            extension,
            is_adopted: false,
        });
        Some(libsde.map_err(version_mismatch))
    }

    pub(crate) fn tool(&self) -> &ToolTable {
        &self.functions.tool
    }

    pub(crate) fn code_of(&self, name: &CStr) -> Result<u32> {
        let mut code = 0;
        // SAFETY: the name is a C string, and `code` a place for the result.
        match unsafe { (self.tool().name_to_code)(name.as_ptr(), &mut code) } {
            OK => Ok(code),
            ENOMEM => Err(error_of(ENOMEM)),
            _ => Err(Error::new(
                ErrorKind::NoSuchEvent,
                "libsde does not accept this name",
            )),
        }
    }

    /// `None` where unregistering has left a hole. Copy the name at once: PAPI's libsde frees it
    /// with its counter.
    pub(crate) fn name_of(&self, code: u32) -> Option<&CStr> {
        // SAFETY: any code is safe, and the result is null or a C string.
        unsafe { text((self.tool().get_event_name)(code as c_int)) }
    }

    /// The events that are registered now.
    pub(crate) fn names(&self) -> Vec<String> {
        // SAFETY: the call has no preconditions.
        let count = unsafe { (self.tool().get_num_reg_events)() };
        let is_registered = |code: &u32| {
            self.extension.is_none_or(|extension| {
                properties_of(extension, *code)
                    .is_ok_and(|properties| properties.value_type != ValueType::Pending)
            })
        };
        (0..count.max(0) as u32)
            .filter(is_registered)
            .filter_map(|code| Some(self.name_of(code)?.to_str().ok()?.to_owned()))
            .collect()
    }

    pub(crate) fn describe(&self, name: &CStr) -> Result<Description> {
        let code = self.code_of(name)?;
        // SAFETY: any code is safe, and the result is null or a C string.
        let text = unsafe { text((self.tool().get_event_description)(code as c_int)) };
        let mut description = Description::new(text.unwrap_or(name).to_string_lossy());
        if let Some(extension) = self.extension {
            description.meaning = meaning_of(properties_of(extension, code)?);
        }
        Ok(description)
    }

    /// Arms an event, or with 0 disarms it, and returns libsde's status.
    pub(crate) fn set_threshold(&self, code: u32, threshold: i64) -> c_int {
        // PAPI's libsde crashes on the code of a counter that was unregistered.
        if self.extension.is_none() && self.name_of(code).is_none() {
            return OK;
        }
        // SAFETY: the code is known.
        unsafe {
            (self.tool().set_counter_overflow)(code, threshold.try_into().unwrap_or(c_int::MAX))
        }
    }

    /// Adds 0 to an event if it is a created counter, which makes it report its total.
    pub(crate) fn request_total(&self, library: &CStr, name: &CStr) {
        // SAFETY: the names are C strings, and libsde checks the kind of a handle that is not null.
        unsafe {
            let library = (self.functions.init)(library.as_ptr());
            let counter = (self.functions.get_counter_handle)(library, name.as_ptr());
            if !counter.is_null() {
                (self.functions.inc_counter)(counter, 0);
            }
        }
    }
}

/// # Safety
/// `pointer` is null or a C string that lives for `'a`.
unsafe fn text<'a>(pointer: *const c_char) -> Option<&'a CStr> {
    // SAFETY: the caller's promise.
    (!pointer.is_null()).then(|| unsafe { CStr::from_ptr(pointer) })
}

fn version_mismatch(found: u32) -> Error {
    let message = format!(
        "the program's libsde is of another release of rpapi (interface version {found}, not {}); \
         use libsde and libpapi of the same release, and link a static program again",
        Extension::VERSION
    );
    Error::new(ErrorKind::ComponentDisabled, message)
}

/// Turns the status of a read into a result.
#[inline]
pub(crate) fn check(status: c_int) -> Result<()> {
    if status == OK {
        Ok(())
    } else {
        Err(error_of(status))
    }
}

#[cold]
fn error_of(status: c_int) -> Error {
    match status {
        EINVAL => Error::new(
            ErrorKind::InvalidArgument,
            "a software-defined event of this set, or a member of its group, was unregistered; \
             read the set before its library shuts down",
        ),
        ENOMEM => Error::new(ErrorKind::OutOfMemory, "libsde is out of memory"),
        _ => Error::new(
            ErrorKind::Busy,
            "libsde could not read the event: its callback failed, or a signal handler \
             interrupted a call on the same recorder or counting set",
        ),
    }
}

pub(crate) fn cannot_write() -> Error {
    Error::new(
        ErrorKind::InvalidArgument,
        "an event of this set cannot take the value: only variables and created counters with \
         PAPI_SDE_RW can be written, and only with what fits their type",
    )
}
