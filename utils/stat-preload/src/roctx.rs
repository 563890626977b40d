//! ROCTX's ranges. `markers/roctx.c` has the symbols, and passes the calls on to ROCTX's library too.

use std::ffi::{c_char, c_int};
use std::sync::Mutex;

use rpapi_os::fork::Gate;
use rpapi_os::lock;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::thread::{self, with_stand_ins};
use crate::{names, ranges, tags};

/// For each number that the program holds, ours and that of ROCTX's library.
static STARTED: Mutex<FxHashMap<u64, (u64, u64)>> =
    Mutex::new(FxHashMap::with_hasher(FxBuildHasher));

/// # Safety
/// `name` is null or a C string.
pub(crate) unsafe extern "C" fn push(name: *const c_char) -> c_int {
    // SAFETY: the caller's promise.
    thread::push(tags::ROCTX, unsafe { names::of(name) })
}

pub(crate) extern "C" fn pop() -> c_int {
    thread::pop(tags::ROCTX)
}

/// Gives the number for the program: `theirs`, the library's, if that tells the range from the others.
///
/// # Safety
/// `name` is null or a C string.
pub(crate) unsafe extern "C" fn start(name: *const c_char, theirs: u64) -> u64 {
    // SAFETY: the caller's promise.
    let name = unsafe { names::of(name) };
    let number = with_stand_ins(|recorder, stand_ins| {
        let ours = ranges::begin(recorder, stand_ins, name)?;
        if ours == ranges::DROPPED {
            return Ok(theirs);
        }
        let _gate = Gate::enter()?;
        let mut started = lock(&STARTED);
        let is_distinct = theirs != 0 && !started.contains_key(&theirs);
        let number = if is_distinct { theirs } else { ours };
        started.insert(number, (ours, theirs));
        Ok(number)
    });
    number.unwrap_or(theirs)
}

/// Gives the library's number.
pub(crate) extern "C" fn stop(number: u64) -> u64 {
    let theirs = with_stand_ins(|recorder, stand_ins| {
        let known = Gate::enter().map(|_gate| lock(&STARTED).remove(&number))?;
        let (ours, theirs) = known.unwrap_or((number, number));
        ranges::end(recorder, stand_ins, ours).map(|()| theirs)
    });
    theirs.unwrap_or(number)
}
