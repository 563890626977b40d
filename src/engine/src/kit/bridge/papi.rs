//! The functions of another PAPI. The fields that are read here have the same places in both of its layouts.

use std::ffi::{CStr, CString, c_char, c_int, c_ulong};

use libloading::os::unix::Library;
use rpapi_abi::v7_2::{PAPI_component_info_t, PAPI_event_info_t};
use rpapi_abi::*;
use rpapi_kit::{Error, ErrorKind, Result};

use crate::kit::plugins::refused_by_loader;

macro_rules! functions {
    ($($name:ident: $($safety:ident)? ($($argument:ty),*) -> $result:ty;)*) => {
        #[allow(non_snake_case)]
        pub(super) struct Papi {
            $(pub(super) $name: $($safety)? extern "C" fn($($argument),*) -> $result,)*
        }

        impl Papi {
            pub(super) fn new(library: &Library) -> Result<Self> {
                // SAFETY: these are the types that papi.h gives, and the library stays.
                Ok(Self { $($name: *unsafe { library.get(stringify!($name)) }.map_err(refused_by_loader)?,)* })
            }
        }
    };
}

functions! {
    PAPI_library_init: (c_int) -> c_int;
    PAPI_thread_init: (extern "C" fn() -> c_ulong) -> c_int;
    PAPI_strerror: (c_int) -> *const c_char;
    PAPI_num_components: () -> c_int;
    PAPI_num_cmp_hwctrs: (c_int) -> c_int;
    PAPI_get_component_info: (c_int) -> *const PAPI_component_info_t;
    PAPI_disable_component: (c_int) -> c_int;
    PAPI_enum_cmp_event: (&mut c_int, c_int, c_int) -> c_int;
    PAPI_event_name_to_code: unsafe (*const c_char, &mut c_int) -> c_int;
    PAPI_get_event_info: (c_int, &mut PAPI_event_info_t) -> c_int;
    PAPI_create_eventset: (&mut c_int) -> c_int;
    PAPI_cleanup_eventset: (c_int) -> c_int;
    PAPI_destroy_eventset: (&mut c_int) -> c_int;
    PAPI_add_event: (c_int, c_int) -> c_int;
    PAPI_start: (c_int) -> c_int;
    PAPI_read: unsafe (c_int, *mut i64) -> c_int;
    PAPI_write: unsafe (c_int, *mut i64) -> c_int;
    PAPI_stop: unsafe (c_int, *mut i64) -> c_int;
}

/// What PAPI says of a component.
pub(super) struct Description {
    pub(super) name: String,
    pub(super) short_name: String,
    pub(super) text: String,
    pub(super) version: String,
    /// Why it does not work.
    pub(super) failure: Option<String>,
}

pub(super) fn text(field: &[c_char]) -> String {
    let bytes = Vec::from_iter(
        field
            .iter()
            .map(|&it| it.to_ne_bytes()[0])
            .take_while(|&it| it != 0),
    );
    String::from_utf8_lossy(&bytes).into_owned()
}

impl Papi {
    pub(super) fn components(&self) -> c_int {
        (self.PAPI_num_components)()
    }

    pub(super) fn component(&self, index: c_int) -> Option<Description> {
        let info = (self.PAPI_get_component_info)(index);
        // SAFETY: it leads to a lasting structure, which has at least these fields.
        (!info.is_null()).then(|| unsafe {
            let works = matches!((*info).disabled, PAPI_OK | v7_2::PAPI_PARTIAL);
            Description {
                name: text(&(*info).name),
                short_name: text(&(*info).short_name),
                text: text(&(*info).description) + " (bridged)",
                version: text(&(*info).version),
                failure: (!works).then(|| text(&(*info).disabled_reason)),
            }
        })
    }

    /// Gives the minor version. The library refuses any version but its own.
    pub(super) fn initialize(&self, is_wanted: impl Fn(c_int) -> bool) -> Result<c_int> {
        extern "C" fn thread() -> c_ulong {
            rpapi_os::thread::pointer() as c_ulong
        }
        for index in (0..self.components()).filter(|&index| !is_wanted(index)) {
            (self.PAPI_disable_component)(index);
        }
        let mut outcomes =
            (0..=3).map(|minor| (self.PAPI_library_init)(PAPI_VERSION_NUMBER(7, minor, 0, 0)));
        let refusal = "the library in PAPI_BRIDGE is not PAPI 7.0 to 7.3; name one that is";
        let version = outcomes
            .find(|&it| it != PAPI_EINVAL)
            .ok_or(Error::new(ErrorKind::Unsupported, refusal))?;
        self.check(version.min(PAPI_OK))?;
        self.check((self.PAPI_thread_init)(thread))?;
        Ok(version >> 16 & 0xff)
    }

    /// The codes that follow `code`, one from the other.
    pub(super) fn walk(
        &self,
        mut code: c_int,
        modifier: c_int,
        component: c_int,
    ) -> impl Iterator<Item = c_int> {
        std::iter::from_fn(move || {
            ((self.PAPI_enum_cmp_event)(&mut code, modifier, component) == PAPI_OK).then_some(code)
        })
    }

    pub(super) fn code_of(&self, name: String) -> Option<c_int> {
        let (name, mut code) = (CString::new(name).ok()?, 0);
        // SAFETY: the name is a C string.
        (unsafe { (self.PAPI_event_name_to_code)(name.as_ptr(), &mut code) } == PAPI_OK)
            .then_some(code)
    }

    pub(super) fn event(&self, code: c_int) -> Option<Box<PAPI_event_info_t>> {
        // SAFETY: it has only numbers.
        let mut info = unsafe { Box::new_zeroed().assume_init() };
        ((self.PAPI_get_event_info)(code, &mut info) == PAPI_OK).then_some(info)
    }

    pub(super) fn check(&self, status: c_int) -> Result<()> {
        let kind = match status {
            PAPI_OK => return Ok(()),
            PAPI_EISRUN => {
                let message =
                    "a bridged component runs one event set on a thread; stop the other first";
                return Err(Error::new(ErrorKind::Running, message));
            }
            PAPI_ENOMEM => ErrorKind::OutOfMemory,
            PAPI_ENOEVNT => ErrorKind::NoSuchEvent,
            PAPI_ECNFLCT | PAPI_ECOUNT => ErrorKind::Conflict,
            PAPI_EPERM => ErrorKind::Permission,
            PAPI_ENOSUPP | PAPI_ENOIMPL => ErrorKind::Unsupported,
            PAPI_EMULPASS => ErrorKind::MultiplePasses,
            _ => ErrorKind::Component,
        };
        let text = (self.PAPI_strerror)(status);
        // SAFETY: it is null or a lasting C string.
        let text = (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_string_lossy());
        Err(Error::new(
            kind,
            format!(
                "the library in PAPI_BRIDGE gives error {status}: {}",
                text.unwrap_or_default()
            ),
        ))
    }
}
