//! Version 1 of the C table through which a plug-in is called. `ctests/components/plugins/version_1.c` is a
//! frozen copy. Any change to a layout or a number needs a new version, beside this one.

use std::borrow::Cow;
use std::ffi::{c_int, c_void};
use std::io;

use crate::{Error, ErrorKind, Meaning, Result, Value};

/// The name under which a plug-in exports its [`Table`].
pub const SYMBOL: &str = "rpapi_component_table";
/// The first member of a table of this layout.
pub const VERSION: u32 = 1;

/// A flag of [`AboutV1`].
pub const STARTS_LATE: u32 = 1;
/// A flag of [`AboutV1`].
pub const ATTACHES: u32 = 2;
/// A flag of [`AboutV1`].
pub const NODE_WIDE: u32 = 4;
/// A flag of [`AboutV1`].
pub const LOCKS: u32 = 8;
/// A flag of [`EventV1`].
pub const WRITABLE: u32 = 1;
/// A flag of [`EventV1`].
pub const UNLISTED: u32 = 2;

/// The meanings of [`EventV1`], by their numbers.
pub const MEANINGS: [Meaning; 4] = [
    Meaning::Count,
    Meaning::FloatCount,
    Meaning::Level,
    Meaning::FloatLevel,
];

/// The statuses of a failed call, which are PAPI's. Any other stands for the first.
const STATUSES: [(c_int, ErrorKind); 13] = [
    (-4, ErrorKind::Component),
    (-1, ErrorKind::InvalidArgument),
    (-2, ErrorKind::OutOfMemory),
    (-3, ErrorKind::System),
    (-5, ErrorKind::CountsLost),
    (-6, ErrorKind::Bug),
    (-7, ErrorKind::NoSuchEvent),
    (-8, ErrorKind::Conflict),
    (-14, ErrorKind::Busy),
    (-15, ErrorKind::Permission),
    (-18, ErrorKind::Unsupported),
    (-23, ErrorKind::TooMany),
    (-24, ErrorKind::Combination),
];

/// A plug-in's component or counters, or the library's list of events.
pub type Object = *mut c_void;
/// Receives one event.
pub type TakeEvent = unsafe extern "C" fn(list: Object, event: &EventV1);

/// The methods of [`Component`](crate::Component) and [`Counters`](crate::Counters), under the same
/// rules. None is null. Each returns 0, or a status after filling in the [`Failure`].
#[repr(C)]
pub struct Table {
    /// [`VERSION`].
    pub version: u32,
    /// Makes a component, which lasts as long as the process.
    pub create: unsafe extern "C" fn(&mut Object, &mut AboutV1, &mut Failure) -> c_int,
    /// Starts a component.
    pub start: unsafe extern "C" fn(Object, &mut Failure) -> c_int,
    /// Hands each event to the function, with the list that follows it.
    pub events: unsafe extern "C" fn(Object, TakeEvent, Object, &mut Failure) -> c_int,
    /// Makes counters for the attached process or, given 0, for the caller.
    pub open: unsafe extern "C" fn(Object, u32, &mut Object, &mut Failure) -> c_int,
    /// Adds the event with this key.
    pub add: unsafe extern "C" fn(Object, usize, &mut Failure) -> c_int,
    /// Starts counters.
    pub start_counters: unsafe extern "C" fn(Object, &mut Failure) -> c_int,
    /// Reads as many values as events were added.
    pub read: unsafe extern "C" fn(Object, *mut Value, usize, &mut Failure) -> c_int,
    /// Stops counters.
    pub stop_counters: unsafe extern "C" fn(Object, &mut Failure) -> c_int,
    /// Sets the event at a position.
    pub write: unsafe extern "C" fn(Object, usize, &Value, &mut Failure) -> c_int,
    /// Frees counters, even if it fails. The flag says that a forked child has inherited them.
    pub close: unsafe extern "C" fn(Object, bool, &mut Failure) -> c_int,
}

/// UTF-8 without a terminator. The pointer may be null if the length is 0.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Text {
    bytes: *const u8,
    length: usize,
}

impl Text {
    pub(super) fn of(text: &str) -> Self {
        Self {
            bytes: text.as_ptr(),
            length: text.len(),
        }
    }

    /// The text, with anything that is not UTF-8 replaced.
    ///
    /// # Safety
    /// The bytes must last for `'a`.
    pub unsafe fn get<'a>(self) -> Cow<'a, str> {
        if self.bytes.is_null() {
            return Cow::Borrowed("");
        }
        // SAFETY: the caller's promise.
        String::from_utf8_lossy(unsafe { std::slice::from_raw_parts(self.bytes, self.length) })
    }
}

/// An [`About`](crate::About). Its texts last as long as the process.
#[derive(Default)]
#[repr(C)]
#[allow(missing_docs)]
pub struct AboutV1 {
    pub name: Text,
    pub description: Text,
    pub version: Text,
    pub flags: u32,
}

/// An [`Event`](crate::Event). Its texts last for the call, and its key as long as the process.
#[repr(C)]
#[allow(missing_docs)]
pub struct EventV1 {
    pub name: Text,
    pub description: Text,
    pub unit: Text,
    pub meaning: u32,
    pub flags: u32,
    pub key: usize,
}

/// An [`Error`], but for its kind. It comes to a call zeroed.
#[derive(Default)]
#[repr(C)]
pub struct Failure {
    message: Text,
    /// Frees the message. Without it the message lasts as long as the process, and so a read can
    /// fail without either side allocating.
    release: Option<unsafe extern "C" fn(Text)>,
    os_error: c_int,
}

impl Failure {
    /// Takes an error in the plug-in, and returns its status.
    pub(super) fn fill(&mut self, error: Error) -> c_int {
        unsafe extern "C" fn release(text: Text) {
            let bytes = std::ptr::slice_from_raw_parts_mut(text.bytes.cast_mut(), text.length);
            // SAFETY: this is the box that `fill` let go of, and it is released once.
            drop(unsafe { Box::from_raw(bytes) });
        }

        let known = STATUSES.into_iter().find(|&(_, kind)| kind == error.kind());
        self.os_error = error.os_error().unwrap_or(0);
        match rpapi_os::into_message(error) {
            Cow::Borrowed(message) => self.message = Text::of(message),
            Cow::Owned(message) => {
                self.message.length = message.len();
                self.message.bytes = Box::into_raw(message.into_boxed_str()).cast();
                self.release = Some(release);
            }
        }
        known.unwrap_or(STATUSES[0]).0
    }

    /// Makes a call from the library, and gives its outcome.
    ///
    /// # Safety
    /// The call must keep the table's rules in filling in the failure.
    #[inline]
    pub unsafe fn check(call: impl FnOnce(&mut Self) -> c_int) -> Result<()> {
        let mut failure = Self::default();
        let status = call(&mut failure);
        if status == 0 {
            return Ok(());
        }
        // SAFETY: the message lasts for ever, unless it is copied and released below.
        let mut message: Cow<'static, str> = unsafe { failure.message.get() };
        if let Some(release) = failure.release {
            message = message.into_owned().into();
            // SAFETY: the plug-in gave this function for this message.
            unsafe { release(failure.message) };
        }
        if message.is_empty() {
            message = "the plug-in failed without giving a reason".into();
        }
        let known = STATUSES.into_iter().find(|&(code, _)| code == status);
        let error = Error::new(known.unwrap_or(STATUSES[0]).1, message);
        Err(error.caused_by(&io::Error::from_raw_os_error(failure.os_error)))
    }
}

/// Joins the flags whose conditions hold.
pub(super) fn flags<const N: usize>(flags: [(bool, u32); N]) -> u32 {
    let set = flags.into_iter().filter(|&(condition, _)| condition);
    set.fold(0, |all, (_, flag)| all | flag)
}
