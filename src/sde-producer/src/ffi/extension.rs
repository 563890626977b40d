//! What our libsde adds to PAPI's interface. The interface crate documents each function.
//!
//! # Safety
//! A cursor is one from `open` that is not closed. No other call is using it.

use super::{producer, quietly, status, tool};
use crate::counter::{Content, Counter, OwnedClosure, Scalar};
use crate::cursor::Cursor;
use crate::fault::{Fault, Result};
use crate::{overflow, registry};
use rpapi_sde_abi::{
    Closure, Cursor as CCursor, Extension, Handle, Hooks, OK, Observer, Properties, Reading,
};
use std::ffi::{c_char, c_int};
use std::ptr;

#[unsafe(no_mangle)]
pub(crate) static sde_extension: Extension = Extension {
    version: Extension::VERSION,
    producer: producer::TABLE,
    tool: tool::TABLE,
    register_closure,
    set_hooks,
    set_observer,
    properties,
    open,
    close,
    start,
    read,
    sample,
    commit,
    write,
    address,
};

unsafe extern "C" fn register_closure(
    library: Handle,
    event: *const c_char,
    mode: c_int,
    r#type: c_int,
    closure: Closure,
) -> c_int {
    let scalar = Some(Scalar::Closure(Box::new(OwnedClosure(closure))));
    // SAFETY: the arguments are those of `papi_sde_register_counter_cb`.
    status("Library::callback", || unsafe {
        producer::register(library, event, mode, r#type, scalar)
    })
}

extern "C" fn set_hooks(hooks: Hooks) {
    registry::install_fork_handlers();
    overflow::set_hooks(hooks);
}

extern "C" fn set_observer(observer: Observer) {
    overflow::set_observer(observer);
}

extern "C" fn properties(code: u32, properties: &mut Properties) -> c_int {
    let found = quietly(|| tool::with_counter(code, Counter::properties));
    found
        .map(|found| *properties = found.unwrap_or_default())
        .map_or_else(Fault::status, |()| OK)
}

extern "C" fn address(code: u32) -> usize {
    let of = |counter: &Counter| {
        Ok(match counter.content {
            Content::Scalar(_, Scalar::Variable(variable)) => variable.addr().get(),
            Content::Scalar(_, Scalar::Callback(_, parameter)) => parameter.addr(),
            _ => 0,
        })
    };
    quietly(|| tool::with_counter(code, of)).map_or(0, Option::unwrap_or_default)
}

extern "C" fn open(code: u32) -> CCursor {
    quietly(|| Cursor::open(code).map(Box::new))
        .map_or(ptr::null_mut(), |it| Box::into_raw(it).cast())
}

unsafe extern "C" fn close(cursor: CCursor) {
    // SAFETY: the module's contract.
    drop(unsafe { Box::from_raw(cursor.cast::<Cursor>()) });
}

#[inline(always)]
unsafe fn read_with(
    cursor: CCursor,
    reading: &mut Reading,
    read: impl FnOnce(&mut Cursor) -> Result<Reading>,
) -> c_int {
    // SAFETY: the module's contract.
    let cursor = unsafe { &mut *cursor.cast::<Cursor>() };
    quietly(|| read(cursor))
        .map(|value| *reading = value)
        .map_or_else(Fault::status, |()| OK)
}

unsafe extern "C" fn start(cursor: CCursor, reading: &mut Reading) -> c_int {
    // SAFETY: the module's contract.
    unsafe { read_with(cursor, reading, Cursor::start) }
}

unsafe extern "C" fn read(cursor: CCursor, reading: &mut Reading) -> c_int {
    // SAFETY: the module's contract.
    unsafe { read_with(cursor, reading, |cursor| cursor.read()) }
}

unsafe extern "C" fn sample(cursor: CCursor, reading: &mut Reading) -> c_int {
    // SAFETY: the module's contract.
    unsafe { read_with(cursor, reading, Cursor::sample) }
}

unsafe extern "C" fn commit(cursor: CCursor) {
    // SAFETY: the module's contract.
    unsafe { &mut *cursor.cast::<Cursor>() }.commit();
}

unsafe extern "C" fn write(cursor: CCursor, value: i64) -> c_int {
    // SAFETY: the module's contract.
    let cursor = unsafe { &mut *cursor.cast::<Cursor>() };
    status("PAPI_write", || cursor.write(value))
}
