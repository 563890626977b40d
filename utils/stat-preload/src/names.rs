//! The names that markers pass, and the copies of those that programs register.

use std::borrow::Cow;
use std::ffi::{CStr, CString, c_char};
use std::sync::Mutex;

use rpapi_os::fork::Gate;
use rpapi_os::lock;
use rustc_hash::{FxBuildHasher, FxHashSet};

use crate::boundary::guarded;

pub(crate) const UNNAMED: &[u8] = b"(unnamed)";
const UNREGISTERED: &CStr = c"(too many names)";
/// What the strings and domains that a program registers may take.
const MAX_REGISTERED_BYTES: usize = 16 << 20;

/// # Safety
/// `text` is null or a C string.
pub(crate) unsafe fn of<'a>(text: *const c_char) -> &'a [u8] {
    // SAFETY: the caller's promise.
    let text = (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) });
    text.map_or(UNNAMED, CStr::to_bytes)
}

/// A region's name: the message, after its domain's name and a colon.
///
/// # Safety
/// `domain` is null or a C string.
pub(crate) unsafe fn in_domain(domain: *const c_char, message: Cow<'_, [u8]>) -> Cow<'_, [u8]> {
    // SAFETY: the caller's promise.
    match (!domain.is_null()).then(|| unsafe { of(domain) }) {
        None | Some([]) => message,
        Some(domain) => [domain, &message].join(&b':').into(),
    }
}

/// The one copy of a text.
pub(crate) fn register(text: &[u8]) -> &'static CStr {
    let copy = guarded(|| intern(CString::new(text).ok()?)).flatten();
    copy.unwrap_or(UNREGISTERED)
}

fn intern(text: CString) -> Option<&'static CStr> {
    /// The texts, and the bytes that they take.
    static TEXTS: Mutex<(FxHashSet<&CStr>, usize)> =
        Mutex::new((FxHashSet::with_hasher(FxBuildHasher), 0));
    const OVERHEAD_BYTES: usize = 48;
    let _gate = Gate::enter().ok()?;
    let (texts, bytes) = &mut *lock(&TEXTS);
    if let Some(known) = texts.get(&*text) {
        return Some(known);
    }
    let more = *bytes + text.count_bytes() + OVERHEAD_BYTES;
    *bytes = Some(more).filter(|&more| more <= MAX_REGISTERED_BYTES)?;
    let copy = Box::leak(text.into_boxed_c_str());
    texts.insert(copy);
    Some(copy)
}
