//! The `sde_ti_*` functions, through which PAPI's own libpapi reads. [`ToolTable`] documents them.

use super::{quietly, status, text};
use crate::counter::{Baselines, Content, Counter, Scalar};
use crate::fault::{Fault, Result};
use crate::handle::Kind;
use crate::slot::{self, Slot};
use crate::{group, overflow, registry};
use rpapi_sde_abi::{NEEDS_POLLING, OK, ToolTable};
use std::ffi::{CStr, c_char, c_int, c_longlong};
use std::ptr;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

pub(super) const TABLE: ToolTable = ToolTable {
    reset_counter: sde_ti_reset_counter,
    read_counter: sde_ti_read_counter,
    write_counter: sde_ti_write_counter,
    name_to_code: sde_ti_name_to_code,
    is_simple_counter: sde_ti_is_simple_counter,
    is_counter_set_to_overflow: sde_ti_is_counter_set_to_overflow,
    set_counter_overflow: sde_ti_set_counter_overflow,
    get_event_name: sde_ti_get_event_name,
    get_event_description: sde_ti_get_event_description,
    get_num_reg_events: sde_ti_get_num_reg_events,
    shutdown: sde_ti_shutdown,
};

/// The baselines that all users of this interface share. A group keeps its clock there.
struct Shared {
    reset: bool,
}

impl Shared {
    fn baseline(&self, counter: &Counter, now: i64) -> i64 {
        if self.reset {
            counter.shared_baseline.store(now, Relaxed);
        }
        counter.shared_baseline.load(Relaxed)
    }
}

impl Baselines for Shared {
    fn of(&mut self, counter: &Counter, now: i64) -> Result<i64> {
        Ok(self.baseline(counter, now))
    }

    fn taken_at(&mut self, counter: &Counter) -> u64 {
        self.baseline(counter, group::clock() as i64) as u64
    }
}

/// Runs `act` on an event's counter, or returns `None` if that is still pending.
pub(super) fn with_counter<T>(
    code: u32,
    act: impl FnOnce(&Counter) -> Result<T>,
) -> Result<Option<T>> {
    let slot = Slot::at(code)?;
    let pending = slot.pending.load(SeqCst);
    match slot.enter()? {
        Some(counter) => act(&counter).map(Some),
        None if pending => Ok(None),
        None => Err(Fault::Gone),
    }
}

#[unsafe(no_mangle)]
extern "C" fn sde_ti_reset_counter(code: u32) -> c_int {
    status("sde_ti_reset_counter", || {
        // A set with an unregistered counter still starts; reading it fails.
        match Slot::at(code)?.enter()? {
            Some(counter) if counter.is_number() => {
                counter.number(&mut Shared { reset: true }).map(drop)
            }
            _ => Ok(()),
        }
    })
}

#[unsafe(no_mangle)]
extern "C" fn sde_ti_read_counter(code: u32, value: *mut c_longlong) -> c_int {
    status("sde_ti_read_counter", || {
        // SAFETY: libpapi passes null or a place for the value.
        let value = unsafe { value.as_mut() }.ok_or(Fault::Null)?;
        let reading = with_counter(code, |counter| counter.read(&mut Shared { reset: false }))?;
        *value = reading.map_or(-1, |reading| reading.bits);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn sde_ti_write_counter(code: u32, value: c_longlong) -> c_int {
    status("sde_ti_write_counter", || {
        let write = |counter: &Counter| {
            counter
                .write(value)
                .map(|()| counter.shared_baseline.store(0, Relaxed))
        };
        with_counter(code, write)?.ok_or(Fault::NoSuchCounter)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sde_ti_name_to_code(event: *const c_char, code: *mut u32) -> c_int {
    // Not explained when it fails: libpapi tries names here that were meant for other components.
    let found = quietly(|| {
        // SAFETY: libpapi passes a C string and a place for the code, or null.
        let (event, code) = unsafe { (text(event)?, code.as_mut().ok_or(Fault::Null)?) };
        *code = registry::code_of(event)?;
        Ok(())
    });
    found.map_or_else(Fault::status, |()| OK)
}

#[unsafe(no_mangle)]
extern "C" fn sde_ti_is_simple_counter(code: u32) -> c_int {
    let is_simple = |counter: &Counter| {
        Ok(matches!(
            counter.content,
            Content::Scalar(_, Scalar::Variable(_) | Scalar::RecordCount(_))
        ))
    };
    (quietly(|| with_counter(code, is_simple)) == Ok(Some(true))).into()
}

#[unsafe(no_mangle)]
extern "C" fn sde_ti_is_counter_set_to_overflow(code: u32) -> c_int {
    Slot::at(code)
        .is_ok_and(|slot| slot.arming.in_advance() && slot.handle().is(Kind::Passive))
        .into()
}

#[unsafe(no_mangle)]
extern "C" fn sde_ti_set_counter_overflow(code: u32, threshold: c_int) -> c_int {
    let mut is_polled = false;
    let status = status("sde_ti_set_counter_overflow", || {
        let (slot, arm) = (Slot::at(code)?, threshold > 0);
        // Disarming always works, so that a set can be cleaned up after its counters are gone.
        if arm && with_counter(code, |counter| Ok(counter.is_number()))? == Some(false) {
            return Err(Fault::NotANumber);
        }
        slot.arming.set(arm, slot.is_live());
        is_polled = slot.handle().is(Kind::Passive) || !(arm || slot.handle().is(Kind::Created));
        Ok(())
    });
    if is_polled { NEEDS_POLLING } else { status }
}

#[unsafe(no_mangle)]
extern "C" fn sde_ti_get_event_name(code: c_int) -> *const c_char {
    quietly(|| registry::name_of(Slot::at(code as u32)?)).map_or(ptr::null(), CStr::as_ptr)
}

#[unsafe(no_mangle)]
extern "C" fn sde_ti_get_event_description(code: c_int) -> *const c_char {
    quietly(|| registry::description_of(Slot::at(code as u32)?)).unwrap_or(ptr::null())
}

#[unsafe(no_mangle)]
extern "C" fn sde_ti_get_num_reg_events() -> c_int {
    slot::count() as c_int
}

/// The counters belong to their producers, and live on.
#[unsafe(no_mangle)]
extern "C" fn sde_ti_shutdown() -> c_int {
    overflow::forget_hooks();
    OK
}
