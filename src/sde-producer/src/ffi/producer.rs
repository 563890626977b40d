//! The functions of `sde_lib.h`, which documents them.
//!
//! # Safety
//! Any value is safe as a handle. Every other pointer is null, or is what the header says it is.

use super::{guard, listener, read_environment, status, text};
use crate::counter::{Mode, Scalar};
use crate::counting_set::{self, Key};
use crate::fault::{Fault, Result};
use crate::group::Operation;
use crate::handle::{Handle, Kind};
use crate::library::{self, Library};
use crate::number::Type;
use crate::overflow;
use crate::recorder::{self, Recorder};
use crate::slot::Slot;
use rpapi_sde_abi::{Callback, Compare, Handle as CHandle, ProducerTable};
use std::cmp::Ordering;
use std::ffi::{CStr, c_char, c_int, c_longlong, c_void};
use std::ptr::{self, NonNull};

pub(super) const TABLE: ProducerTable = ProducerTable {
    init: papi_sde_init,
    shutdown: papi_sde_shutdown,
    register_counter: papi_sde_register_counter,
    register_counter_cb: papi_sde_register_counter_cb,
    unregister_counter: papi_sde_unregister_counter,
    describe_counter: papi_sde_describe_counter,
    add_counter_to_group: papi_sde_add_counter_to_group,
    create_counter: papi_sde_create_counter,
    inc_counter: papi_sde_inc_counter,
    create_recorder: papi_sde_create_recorder,
    create_counting_set: papi_sde_create_counting_set,
    counting_set_insert: papi_sde_counting_set_insert,
    counting_set_remove: papi_sde_counting_set_remove,
    record: papi_sde_record,
    reset_recorder: papi_sde_reset_recorder,
    reset_counter: papi_sde_reset_counter,
    get_counter_handle: papi_sde_get_counter_handle,
};

/// Runs `change` on a library and the name of one of its events.
unsafe fn with_event<T>(
    library: CHandle,
    event: *const c_char,
    change: impl FnOnce(&mut Library, &CStr) -> Result<T>,
) -> Result<T> {
    // SAFETY: the module's contract.
    let event = unsafe { text(event) }?;
    library::change(Handle::from_c(library, Kind::Library)?, |library| {
        change(library, event)
    })
}

/// Like [`with_event`], and stores the handle made, or null. `out` itself may be null: a
/// `papi_sde_hook_list_events` wants only the names to exist.
unsafe fn create(
    library: CHandle,
    event: *const c_char,
    out: *mut CHandle,
    make: impl FnOnce(&mut Library, &CStr) -> Result<Handle>,
) -> Result<()> {
    // SAFETY: the module's contract.
    let (made, out) = unsafe { (with_event(library, event, make), out.as_mut()) };
    if let Some(out) = out {
        *out = made.unwrap_or(Handle::NONE).to_c();
    }
    made.map(drop)
}

/// `scalar` is `None` for a null pointer. If it is not registered, it is dropped with no lock held.
pub(super) unsafe fn register(
    library: CHandle,
    event: *const c_char,
    mode: c_int,
    r#type: c_int,
    mut scalar: Option<Scalar>,
) -> Result<()> {
    let (mode, r#type) = (Mode::from_c(mode)?, Type::from_c(r#type)?);
    scalar.as_ref().ok_or(Fault::Null)?;
    // SAFETY: the module's contract.
    unsafe {
        with_event(library, event, |library, event| {
            library.register_scalar(event, mode, r#type, &mut scalar)
        })
    }
}

#[inline]
unsafe fn bytes<'a>(start: *const c_void, size: usize) -> Result<&'a [u8]> {
    if start.is_null() {
        return Err(Fault::Null);
    }
    if size > isize::MAX as usize {
        return Err(Fault::BadSize);
    }
    // SAFETY: the module's contract.
    Ok(unsafe { std::slice::from_raw_parts(start.cast(), size) })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn papi_sde_init(library: *const c_char) -> CHandle {
    let handle = guard("papi_sde_init", || {
        read_environment();
        // SAFETY: the module's contract.
        library::init(unsafe { text(library) }?).inspect(|_| listener::announce())
    });
    handle.unwrap_or(Handle::NONE).to_c()
}

#[unsafe(no_mangle)]
extern "C" fn papi_sde_shutdown(library: CHandle) -> c_int {
    status("papi_sde_shutdown", || {
        listener::around_removal(|| library::shut_down(Handle::from_c(library, Kind::Library)?))
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn papi_sde_register_counter(
    library: CHandle,
    event: *const c_char,
    mode: c_int,
    r#type: c_int,
    variable: *mut c_void,
) -> c_int {
    let scalar = NonNull::new(variable).map(Scalar::Variable);
    // SAFETY: the module's contract.
    status("papi_sde_register_counter", || unsafe {
        register(library, event, mode, r#type, scalar)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn papi_sde_register_counter_cb(
    library: CHandle,
    event: *const c_char,
    mode: c_int,
    r#type: c_int,
    callback: Option<Callback>,
    parameter: *mut c_void,
) -> c_int {
    let scalar = callback.map(|callback| Scalar::Callback(callback, parameter));
    // SAFETY: the module's contract.
    status("papi_sde_register_counter_cb", || unsafe {
        register(library, event, mode, r#type, scalar)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn papi_sde_unregister_counter(library: CHandle, event: *const c_char) -> c_int {
    // SAFETY: the module's contract.
    status("papi_sde_unregister_counter", || unsafe {
        listener::around_removal(|| {
            with_event(library, event, |library, event| library.unregister(event))
        })
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn papi_sde_describe_counter(
    library: CHandle,
    event: *const c_char,
    description: *const c_char,
) -> c_int {
    // SAFETY: the module's contract.
    status("papi_sde_describe_counter", || unsafe {
        with_event(library, event, |library, event| {
            library.describe(event, text(description)?)
        })
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn papi_sde_add_counter_to_group(
    library: CHandle,
    event: *const c_char,
    group: *const c_char,
    operation: u32,
) -> c_int {
    // SAFETY: the module's contract.
    status("papi_sde_add_counter_to_group", || unsafe {
        let (group, operation) = (text(group)?, Operation::from_c(operation)?);
        with_event(library, event, |library, event| {
            library.add_to_group(event, group, operation)
        })
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn papi_sde_get_counter_handle(
    library: CHandle,
    event: *const c_char,
) -> CHandle {
    // SAFETY: the module's contract.
    let handle = guard("papi_sde_get_counter_handle", || unsafe {
        with_event(library, event, |library, event| {
            library.find(event).map(Slot::handle)
        })
    });
    handle.unwrap_or(Handle::NONE).to_c()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn papi_sde_create_counter(
    library: CHandle,
    event: *const c_char,
    mode: c_int,
    out: *mut CHandle,
) -> c_int {
    // SAFETY: the module's contract.
    status("papi_sde_create_counter", || unsafe {
        create(library, event, out, |library, event| {
            library.create_counter(event, Mode::from_c(mode)?)
        })
    })
}

#[inline(always)]
fn change_created(
    counter: CHandle,
    added: c_longlong,
    change: impl FnOnce(&crate::cells::Cells),
) -> Result<()> {
    let slot = Slot::of(Handle::from_c(counter, Kind::Created)?)?;
    let cells = slot.cells.get().ok_or(Fault::BadHandle)?;
    change(cells);
    if slot.arming.is_watched() {
        overflow::report_change(slot.code, *cells, added);
    }
    Ok(())
}

#[unsafe(no_mangle)]
extern "C" fn papi_sde_inc_counter(counter: CHandle, amount: c_longlong) -> c_int {
    status("papi_sde_inc_counter", || {
        change_created(counter, amount, |cells| cells.add(amount))
    })
}

#[unsafe(no_mangle)]
extern "C" fn papi_sde_reset_counter(counter: CHandle) -> c_int {
    status("papi_sde_reset_counter", || {
        change_created(counter, 0, |cells| cells.set(0))
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn papi_sde_create_recorder(
    library: CHandle,
    event: *const c_char,
    size: usize,
    compare: Option<Compare>,
    out: *mut CHandle,
) -> c_int {
    // SAFETY: the module's contract.
    status("papi_sde_create_recorder", || unsafe {
        create(library, event, out, |library, event| {
            library.create_recorder(event, Recorder::new(size, compare)?)
        })
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn papi_sde_record(
    recorder: CHandle,
    size: usize,
    value: *const c_void,
) -> c_int {
    status("papi_sde_record", || {
        let value = NonNull::new(value.cast_mut()).ok_or(Fault::Null)?;
        // SAFETY: the module's contract.
        unsafe {
            recorder::record(
                Handle::from_c(recorder, Kind::Recorder)?,
                size,
                value.as_ptr().cast(),
            )
        }
    })
}

#[unsafe(no_mangle)]
extern "C" fn papi_sde_reset_recorder(recorder: CHandle) -> c_int {
    status("papi_sde_reset_recorder", || {
        recorder::reset(Handle::from_c(recorder, Kind::Recorder)?)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn papi_sde_create_counting_set(
    library: CHandle,
    event: *const c_char,
    out: *mut CHandle,
) -> c_int {
    // SAFETY: the module's contract.
    status("papi_sde_create_counting_set", || unsafe {
        create(library, event, out, |library, event| {
            library.create_counting_set(event)
        })
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn papi_sde_counting_set_insert(
    set: CHandle,
    element_size: usize,
    key_size: usize,
    element: *const c_void,
    type_id: u32,
) -> c_int {
    status("papi_sde_counting_set_insert", || {
        // SAFETY: the module's contract.
        let element = unsafe { bytes(element, element_size) }?;
        let key = Key {
            type_id,
            bytes: element.get(..key_size).ok_or(Fault::BadSize)?,
        };
        counting_set::insert(Handle::from_c(set, Kind::CountingSet)?, key, element)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn papi_sde_counting_set_remove(
    set: CHandle,
    key_size: usize,
    element: *const c_void,
    type_id: u32,
) -> c_int {
    status("papi_sde_counting_set_remove", || {
        // SAFETY: the module's contract.
        let bytes = unsafe { bytes(element, key_size) }?;
        let key = Key { type_id, bytes };
        counting_set::remove(Handle::from_c(set, Kind::CountingSet)?, key)
    })
}

/// A total order, in which null comes first and NaN last.
unsafe fn compare<T: PartialOrd>(left: *const c_void, right: *const c_void) -> c_int {
    let read = |value: *const c_void| {
        // SAFETY: the module's contract.
        (!value.is_null()).then(|| unsafe { ptr::read_unaligned(value.cast::<T>()) })
    };
    let (left, right) = (read(left), read(right));
    let is_nan = |value: &Option<T>| value.partial_cmp(value) != Some(Ordering::Equal);
    left.partial_cmp(&right)
        .unwrap_or_else(|| is_nan(&left).cmp(&is_nan(&right))) as c_int
}

macro_rules! comparisons {
    ($($function:ident: $type:ty),*) => {$(
        #[unsafe(no_mangle)]
        pub(crate) unsafe extern "C" fn $function(left: *const c_void, right: *const c_void) -> c_int {
            // SAFETY: the module's contract.
            unsafe { compare::<$type>(left, right) }
        }
    )*};
}

comparisons!(
    papi_sde_compare_long_long: i64,
    papi_sde_compare_int: i32,
    papi_sde_compare_double: f64,
    papi_sde_compare_float: f32
);
