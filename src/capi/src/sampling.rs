//! Overflow and profiling.

use std::ffi::{c_int, c_longlong, c_uint, c_void};

use rpapi_abi::*;
use rpapi_engine::overflow::{HandlerFunction, Request};
use rpapi_highlevel::profile::{self, Bucket, Options, Region};
use rpapi_highlevel::{Error, ErrorKind, Result};

use crate::arguments::{array, event, int, invalid, place, room};
use crate::boundary::entry;
use crate::sets::set;

/// A threshold of 0 turns the event's overflow off; any other makes the request.
fn watch(
    handle: c_int,
    code: c_int,
    threshold: c_int,
    request: impl FnOnce(i64) -> Result<Request>,
) -> c_int {
    entry(|| {
        set(handle).event_count()?;
        let request = (threshold != 0)
            .then(|| request(threshold.into()))
            .transpose()?;
        set(handle).watch(event(code), request)
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn PAPI_overflow(
    handle: c_int,
    code: c_int,
    threshold: c_int,
    flags: c_int,
    handler: Option<HandlerFunction>,
) -> c_int {
    watch(handle, code, threshold, |threshold| {
        let handler = handler.ok_or_else(|| invalid("an overflow needs a handler"))?;
        // SAFETY: the program gave the handler to be called in a signal handler.
        Ok(unsafe { Request::call(threshold, handler) }?
            .polled(flags & PAPI_OVERFLOW_FORCE_SW != 0))
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn PAPI_get_overflow_event_index(
    handle: c_int,
    vector: c_longlong,
    indices: *mut c_int,
    count: *mut c_int,
) -> c_int {
    entry(|| {
        // SAFETY: the entry point's contract.
        let count = unsafe { place(count) }?;
        // SAFETY: the entry point's contract.
        let indices = unsafe { room(indices, *count) }?;
        let events = set(handle).event_count()?;
        if vector == 0 || events == 0 {
            return Err(invalid("the overflow vector or the event set is empty"));
        }
        let overflowed = (0..int(events).min(64)).filter(|index| vector >> index & 1 != 0);
        *count = int(indices
            .iter_mut()
            .zip(overflowed)
            .map(|(place, index)| *place = index)
            .count());
        Ok(())
    })
}

/// `PAPI_PROFIL_WEIGHTED` changes nothing: a sample always weighs as many thresholds as it stands for.
fn profile_options(flags: c_int) -> Result<Options> {
    if flags & (PAPI_PROFIL_DATA_EAR | PAPI_PROFIL_INST_EAR) != 0 {
        return Err(Error::new(
            ErrorKind::Unsupported,
            "only Itanium had event address registers",
        ));
    }
    let modes =
        PAPI_PROFIL_RANDOM | PAPI_PROFIL_WEIGHTED | PAPI_PROFIL_COMPRESS | PAPI_PROFIL_FORCE_SW;
    let mut options = Options::default();
    options.bucket = match flags & !modes {
        0 | PAPI_PROFIL_BUCKET_16 => Bucket::Bits16,
        PAPI_PROFIL_BUCKET_32 => Bucket::Bits32,
        PAPI_PROFIL_BUCKET_64 => Bucket::Bits64,
        _ => {
            return Err(invalid(
                "the flags must be PAPI_PROFIL_* bits, with at most one bucket size",
            ));
        }
    };
    options.random = flags & PAPI_PROFIL_RANDOM != 0;
    options.compress = flags & PAPI_PROFIL_COMPRESS != 0;
    Ok(options)
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn PAPI_sprofil(
    regions: *mut PAPI_sprofil_t,
    count: c_int,
    handle: c_int,
    code: c_int,
    threshold: c_int,
    flags: c_int,
) -> c_int {
    watch(handle, code, threshold, |threshold| {
        // SAFETY: the entry point's contract.
        let regions = unsafe { array(regions, count) }?.iter().map(|region| {
            let (buffer, bytes) = (region.pr_base.cast(), region.pr_size as usize);
            // SAFETY: the program gave the buffer to be written while the set runs.
            unsafe { Region::new(buffer, bytes, region.pr_off as usize, region.pr_scale) }
        });
        let request = profile::request(
            regions.collect::<Result<_>>()?,
            threshold,
            profile_options(flags)?,
        )?;
        Ok(request.polled(flags & PAPI_PROFIL_FORCE_SW != 0))
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn PAPI_profil(
    buffer: *mut c_void,
    bytes: c_uint,
    start: vptr_t,
    scale: c_uint,
    handle: c_int,
    code: c_int,
    threshold: c_int,
    flags: c_int,
) -> c_int {
    let mut region = PAPI_sprofil_t {
        pr_base: buffer,
        pr_size: bytes,
        pr_off: start,
        pr_scale: scale,
    };
    // SAFETY: the contract of both entry points; the region is copied.
    unsafe { PAPI_sprofil(&mut region, 1, handle, code, threshold, flags) }
}
