//! Hears of each increment of a created SDE counter, on the thread that makes it.
//!
//! PAPI's overflow hook gives only the counter's total, which does not say which thread added what,
//! and leads to a signal for the owner of the set. So the profiler has libsde's observer in its place.

#![forbid(unsafe_code)]

use std::ffi::c_longlong;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use rpapi_engine::EventCode;
use rpapi_os::fork::Gate;
use rpapi_sde_abi::{Extension, Hooks};

struct Listener {
    metric: usize,
    /// libsde's code of the metric's event.
    code: u32,
    is_active: AtomicBool,
    call: Box<dyn Fn(i64) + Send + Sync>,
}

/// It only grows, because any thread may be reading it.
static LISTENERS: boxcar::Vec<Listener> = boxcar::Vec::new();

fn locate(event: &str) -> Option<(&'static Extension, u32)> {
    let name = rpapi_sde::name_in_libsde(event)?;
    // This starts the component. A bad name is noted when it is opened.
    EventCode::named(event).ok()?;
    let _gate = Gate::enter().ok()?;
    rpapi_sde::locate(name)
}

/// Installs the observer if any of `events` is software-defined.
///
/// This also makes libsde install its fork handlers. They have to be older than ours, or libsde would
/// still be locked when a child restarts.
pub(crate) fn prepare<'a>(mut events: impl Iterator<Item = &'a str>) {
    extern "C" fn ignore_total(_: u32, _: c_longlong) {}
    extern "C" fn tell_listeners(code: u32, amount: c_longlong) {
        for (_, listener) in &LISTENERS {
            if listener.code == code && listener.is_active.load(Relaxed) {
                (listener.call)(amount);
            }
        }
    }
    if let Some((libsde, _)) = events.find_map(locate) {
        (libsde.set_observer)(tell_listeners);
        (libsde.set_hooks)(Hooks {
            check_overflow_status: ignore_total,
            set_timer_for_overflow: rpapi_sde::set_timer_for_overflow,
        });
    }
}

/// While `event` is an armed created counter, each thread that increments it calls `call` with the
/// amount, perhaps in a signal handler.
///
/// This replaces the metric's earlier listener. A forked child has that of a thread that did not come along.
pub(crate) fn listen(metric: usize, event: &str, call: impl Fn(i64) + Send + Sync + 'static) {
    stop_listening(metric);
    if let Some((_, code)) = locate(event) {
        LISTENERS.push(Listener {
            metric,
            code,
            is_active: true.into(),
            call: Box::new(call),
        });
    }
}

pub(crate) fn stop_listening(metric: usize) {
    for (_, listener) in LISTENERS.iter().filter(|(_, it)| it.metric == metric) {
        listener.is_active.store(false, Relaxed);
    }
}
