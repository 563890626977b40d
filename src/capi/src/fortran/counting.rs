//! The library, threads, event sets and their options.

use std::ffi::{c_int, c_longlong};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use rpapi_abi::*;
use rpapi_engine::threads::IdFunction;
use rpapi_highlevel::Result;

use super::arguments::{Int, Length, Text};
use crate::arguments::invalid;
use crate::boundary::initialized_entry;
use crate::library::*;
use crate::options::*;
use crate::scope::{domain_bits, granularity_bit};
use crate::sets::{self, *};
use crate::threads::*;

/// `PAPIF_set_inherit` names no event set, so it applies to those that Fortran creates afterwards.
static NEW_SETS_INHERIT: AtomicBool = AtomicBool::new(false);

subroutines! {
    library_init LIBRARY_INIT(version: Int) { version.set(PAPI_library_init(version.get()?)) }
    is_initialized IS_INITIALIZED() -> level { PAPI_is_initialized() }
    shutdown SHUTDOWN() {
        NEW_SETS_INHERIT.store(false, Relaxed);
        PAPI_shutdown()
    }
    set_debug SET_DEBUG(level: Int) -> check { PAPI_set_debug(level.get()?) }
    perror PERROR(prefix: Text) [length] { PAPI_perror(prefix.get(length)?.as_ptr()) }

    thread_init THREAD_INIT(function: Option<IdFunction>) -> check { PAPI_thread_init(function) }
    thread_id THREAD_ID() -> id { PAPI_thread_id() as c_int }
    register_thread REGISTER_THREAD() -> check { PAPI_register_thread() }
    unregister_thread UNREGISTER_THREAD() -> check { PAPI_unregister_thread() }
    // PAPI exports this misspelling, and a few upper-case names with only the prefix in upper case.
    unregster_thread UNREGSTER_THREAD() -> check { PAPI_unregister_thread() }
    lock LOCK(lock: Int) -> check { PAPI_lock(lock.get()?) }
    unlock UNLOCK unlock(lock: Int) -> check { PAPI_unlock(lock.get()?) }

    create_eventset CREATE_EVENTSET(set: *mut c_int) -> check {
        let status = PAPI_create_eventset(set);
        if status == PAPI_OK && NEW_SETS_INHERIT.load(Relaxed) {
            sets::set(*set).configure(|settings| settings.inherit = true)?;
        }
        status
    }
    cleanup_eventset CLEANUP_EVENTSET(set: Int) -> check { PAPI_cleanup_eventset(set.get()?) }
    destroy_eventset DESTROY_EVENTSET(set: *mut c_int) -> check { PAPI_destroy_eventset(set) }
    assign_eventset_component ASSIGN_EVENTSET_COMPONENT(set: Int, component: Int) -> check {
        PAPI_assign_eventset_component(set.get()?, component.get()?)
    }
    add_event ADD_EVENT(set: Int, code: Int) -> check { PAPI_add_event(set.get()?, code.get()?) }
    add_events ADD_EVENTS(set: Int, codes: *mut c_int, count: Int) -> check {
        PAPI_add_events(set.get()?, codes, count.get()?)
    }
    add_named_event ADD_NAMED_EVENT(set: Int, name: Text) -> check [length] {
        PAPI_add_named_event(set.get()?, name.get(length)?.as_ptr())
    }
    remove_event REMOVE_EVENT(set: Int, code: Int) -> check {
        PAPI_remove_event(set.get()?, code.get()?)
    }
    remove_events REMOVE_EVENTS(set: Int, codes: *mut c_int, count: Int) -> check {
        PAPI_remove_events(set.get()?, codes, count.get()?)
    }
    remove_named_event REMOVE_NAMED_EVENT(set: Int, name: Text) -> check [length] {
        PAPI_remove_named_event(set.get()?, name.get(length)?.as_ptr())
    }
    num_events NUM_EVENTS(set: Int) -> count { PAPI_num_events(set.get()?) }
    list_events LIST_EVENTS(set: Int, codes: *mut c_int, count: *mut c_int) -> check {
        PAPI_list_events(set.get()?, codes, count)
    }
    state STATE(set: Int, state: *mut c_int) -> check { PAPI_state(set.get()?, state) }

    start START(set: Int) -> check { PAPI_start(set.get()?) }
    stop STOP(set: Int, values: *mut c_longlong) -> check { PAPI_stop(set.get()?, values) }
    read READ(set: Int, values: *mut c_longlong) -> check { PAPI_read(set.get()?, values) }
    read_ts READ_TS(set: Int, values: *mut c_longlong, cycles: *mut c_longlong) -> check {
        PAPI_read_ts(set.get()?, values, cycles)
    }
    accum ACCUM(set: Int, values: *mut c_longlong) -> check { PAPI_accum(set.get()?, values) }
    reset RESET(set: Int) -> check { PAPI_reset(set.get()?) }
    write WRITE(set: Int, values: *mut c_longlong) -> check { PAPI_write(set.get()?, values) }

    multiplex_init MULTIPLEX_INIT() -> check { PAPI_multiplex_init() }
    set_multiplex SET_MULTIPLEX(set: Int) -> check { PAPI_set_multiplex(set.get()?) }
    get_multiplex GET_MULTIPLEX(set: Int) -> answer { PAPI_get_multiplex(set.get()?) }
    set_inherit SET_INHERIT(inherit: Int) -> check {
        initialized_entry(|| inherit.get().map(|value| NEW_SETS_INHERIT.store(value != 0, Relaxed)))
    }
    set_domain SET_DOMAIN(domain: Int) -> check { PAPI_set_domain(domain.get()?) }
    set_cmp_domain SET_CMP_DOMAIN(domain: Int, component: Int) -> check {
        PAPI_set_cmp_domain(domain.get()?, component.get()?)
    }
    set_event_domain SET_EVENT_DOMAIN(set: Int, domain: Int) -> check {
        set_domain(set.get()?, domain.get()?)?
    }
    set_granularity SET_GRANULARITY(granularity: Int) -> check {
        PAPI_set_granularity(granularity.get()?)
    }
    set_cmp_granularity SET_CMP_GRANULARITY(granularity: Int, component: Int) -> check {
        PAPI_set_cmp_granularity(granularity.get()?, component.get()?)
    }
    get_domain GET_DOMAIN(set: Int, domain: Int, mode: Int) -> check {
        match mode.get()? {
            PAPI_DOMAIN => give(domain, domain_bits(settings(set.get()?)?.domain())),
            mode => give_default(domain, mode, PAPI_DEFDOM)?,
        }
    }
    get_granularity GET_GRANULARITY(set: Int, granularity: Int, mode: Int) -> check {
        match mode.get()? {
            PAPI_GRANUL => give(granularity, granularity_bit(settings(set.get()?)?.granularity())),
            mode => give_default(granularity, mode, PAPI_DEFGRN)?,
        }
    }
}

/// Stores a value and returns `PAPI_OK`, or returns the error code that came in its place.
fn give(out: Int, value: c_int) -> c_int {
    if value < 0 {
        return value;
    }
    out.set(value);
    PAPI_OK
}

fn give_default(out: Int, mode: c_int, option: c_int) -> Result<c_int> {
    if mode != option {
        return Err(invalid(
            "the mode must be PAPI_DOMAIN or PAPI_DEFDOM for a domain, PAPI_GRANUL or PAPI_DEFGRN for a granularity",
        ));
    }
    // SAFETY: these options are returned, and need no structure.
    Ok(give(out, unsafe {
        PAPI_get_opt(option, std::ptr::null_mut())
    }))
}
