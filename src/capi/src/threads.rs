//! Threads, their values and the program's two locks.

use std::ffi::{c_int, c_ulong, c_void};

use rpapi_abi::*;
use rpapi_engine::program_locks;
use rpapi_engine::threads::{self, IdFunction};
use rpapi_highlevel::Result;

use crate::arguments::{int, invalid, place, room};
use crate::boundary::{entry, initialized_entry};

const _: () = assert!(
    threads::VALUES == PAPI_NUM_TLS as usize && program_locks::COUNT == PAPI_NUM_LOCK as usize
);

/// A negative number becomes one that is out of every range.
fn index(number: c_int) -> usize {
    usize::try_from(number).unwrap_or(usize::MAX)
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn PAPI_thread_init(function: Option<IdFunction>) -> c_int {
    // SAFETY: the program gave the function to be called on its threads.
    initialized_entry(|| unsafe { threads::set_id_function(function) })
}

#[unsafe(no_mangle)]
pub extern "C" fn PAPI_thread_id() -> c_ulong {
    threads::current_id().unwrap_or(PAPI_EMISC as c_ulong)
}

#[unsafe(no_mangle)]
pub extern "C" fn PAPI_register_thread() -> c_int {
    initialized_entry(threads::register)
}

#[unsafe(no_mangle)]
pub extern "C" fn PAPI_unregister_thread() -> c_int {
    entry(threads::unregister)
}

/// Copies as many of `items` as there is room for, and returns how many that is. Without an array
/// it returns the number of items.
///
/// # Safety
/// `array` is null, or has room for `capacity` elements.
unsafe fn copy_out<T>(
    items: impl ExactSizeIterator<Item = T>,
    array: *mut T,
    capacity: c_int,
) -> Result<c_int> {
    if array.is_null() {
        return Ok(int(items.len()));
    }
    // SAFETY: the caller's promise.
    let places = unsafe { room(array, capacity) }?.iter_mut();
    Ok(int(places
        .zip(items)
        .map(|(place, item)| *place = item)
        .count()))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn PAPI_list_threads(ids: *mut c_ulong, count: *mut c_int) -> c_int {
    // SAFETY: the entry point's contract.
    initialized_entry(|| unsafe {
        let count = place(count)?;
        *count = copy_out(
            threads::registered()?.iter().map(|(id, _)| *id),
            ids,
            *count,
        )?;
        Ok(())
    })
}

/// # Safety
/// Each array of `all` is null, or has room for `all.num` elements.
unsafe fn gather(tag: usize, all: &mut PAPI_all_thr_spec_t) -> Result<()> {
    if tag >= threads::VALUES {
        return Err(invalid("no such thread-specific value"));
    }
    let threads = threads::registered()?;
    let (ids, values) = (
        threads.iter().map(|(id, _)| *id),
        threads.iter().map(|(_, values)| values[tag] as *mut c_void),
    );
    // SAFETY: the caller's promise.
    all.num = unsafe { copy_out(ids, all.id, all.num)?.min(copy_out(values, all.data, all.num)?) };
    Ok(())
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn PAPI_get_thr_specific(tag: c_int, value: *mut *mut c_void) -> c_int {
    // SAFETY: the entry point's contract; with PAPI_TLS_ALL_THREADS the pointer is to that structure.
    initialized_entry(|| unsafe {
        if tag & PAPI_TLS_ALL_THREADS != 0 {
            return gather(index(tag & !PAPI_TLS_ALL_THREADS), place(value.cast())?);
        }
        *place(value)? = threads::value(index(tag))? as *mut c_void;
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn PAPI_set_thr_specific(tag: c_int, value: *mut c_void) -> c_int {
    initialized_entry(|| threads::set_value(index(tag), value as usize))
}

#[unsafe(no_mangle)]
pub extern "C" fn PAPI_lock(lock: c_int) -> c_int {
    entry(|| program_locks::lock(index(lock)))
}

#[unsafe(no_mangle)]
pub extern "C" fn PAPI_unlock(lock: c_int) -> c_int {
    entry(|| program_locks::unlock(index(lock)))
}
