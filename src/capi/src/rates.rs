//! Rates, and the calls that PAPI 6 removed.

use std::ffi::{c_int, c_longlong};

use rpapi_highlevel::rates::{self, Counters, Interval, Measurement, Rate};
use rpapi_highlevel::{Error, ErrorKind, EventCode, Result};

use crate::arguments::{array, event, refuse_null, room};
use crate::boundary::entry;
use crate::components::PAPI_num_hwctrs;
use crate::high_level::{self, if_not_running};

const OPERATIONS: [&str; 3] = ["PAPI_FP_OPS", "PAPI_SP_OPS", "PAPI_DP_OPS"];
const INSTRUCTIONS: [&str; 3] = ["PAPI_FP_INS", "PAPI_VEC_SP", "PAPI_VEC_DP"];

/// Where every rate call puts its results: the real time, the processor time, the count and the
/// rate. They stay pointers, because programs pass one variable for all that they do not want.
struct Results(*mut f32, *mut f32, *mut c_longlong, *mut f32);

impl Results {
    /// Measures `rate`, and stores the interval and the figure that `show` picks.
    ///
    /// # Safety
    /// Each pointer is null, or valid for writing.
    unsafe fn fill(self, rate: Rate, show: fn(Measurement) -> (Interval, f64)) -> Result<Interval> {
        let Self(real_time, processor_time, count, figure) = self;
        for pointer in [real_time, processor_time, count.cast(), figure] {
            refuse_null(pointer)?;
        }
        high_level::start()?;
        let (interval, shown) = show(rates::measure(rate)?);
        // SAFETY: the caller's promise.
        unsafe {
            *real_time = interval.real_time.as_secs_f32();
            *processor_time = interval.processor_time.as_secs_f32();
            *count = interval.events;
            *figure = shown as f32;
        }
        Ok(interval)
    }

    /// # Safety
    /// As for [`fill`](Self::fill).
    unsafe fn fill_millions(self, code: c_int, allowed: [&str; 3]) -> Result<()> {
        let code = event(code);
        if !code
            .preset()
            .is_some_and(|preset| allowed.contains(&preset.name))
        {
            let message = format!("the event must be one of {}", allowed.join(", "));
            return Err(Error::new(ErrorKind::NoSuchEvent, message));
        }
        let show = |both: Measurement| (both.latest, both.latest.per_second() / 1e6);
        // SAFETY: the caller's promise.
        unsafe { self.fill(Rate::PerSecond(code), show) }.map(drop)
    }

    /// The removed calls give the times and the count since their first call.
    ///
    /// # Safety
    /// As for [`fill`](Self::fill).
    unsafe fn fill_totals(self, preset: &str) -> Result<()> {
        let show = |both: Measurement| (both.total, both.latest.per_second() / 1e6);
        // SAFETY: the caller's promise.
        unsafe { self.fill(Rate::PerSecond(EventCode::named(preset)?), show) }.map(drop)
    }
}

fn per_cycle(both: Measurement) -> (Interval, f64) {
    (both.latest, both.latest.per_cycle())
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn PAPI_ipc(
    real_time: *mut f32,
    processor_time: *mut f32,
    count: *mut c_longlong,
    rate: *mut f32,
) -> c_int {
    let results = Results(real_time, processor_time, count, rate);
    // SAFETY: the entry point's contract.
    entry(|| unsafe { results.fill(Rate::InstructionsPerCycle, per_cycle) }.map(drop))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn PAPI_epc(
    code: c_int,
    real_time: *mut f32,
    processor_time: *mut f32,
    reference_cycles: *mut c_longlong,
    cycles: *mut c_longlong,
    count: *mut c_longlong,
    rate: *mut f32,
) -> c_int {
    let results = Results(real_time, processor_time, count, rate);
    entry(|| {
        refuse_null(reference_cycles).and(refuse_null(cycles))?;
        let code = match code {
            0 => EventCode::named("PAPI_TOT_INS")?,
            code => event(code),
        };
        // SAFETY: the entry point's contract.
        unsafe {
            let interval = results.fill(Rate::PerCycle(code), per_cycle)?;
            (*reference_cycles, *cycles) = (interval.reference_cycles, interval.cycles);
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn PAPI_flops_rate(
    code: c_int,
    real_time: *mut f32,
    processor_time: *mut f32,
    count: *mut c_longlong,
    rate: *mut f32,
) -> c_int {
    // SAFETY: the entry point's contract.
    entry(|| unsafe {
        Results(real_time, processor_time, count, rate).fill_millions(code, OPERATIONS)
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn PAPI_flips_rate(
    code: c_int,
    real_time: *mut f32,
    processor_time: *mut f32,
    count: *mut c_longlong,
    rate: *mut f32,
) -> c_int {
    // SAFETY: the entry point's contract.
    entry(|| unsafe {
        Results(real_time, processor_time, count, rate).fill_millions(code, INSTRUCTIONS)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn PAPI_rate_stop() -> c_int {
    entry(|| rates::stop().map_err(if_not_running(ErrorKind::NoSuchEvent)))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn PAPI_flops(
    real_time: *mut f32,
    processor_time: *mut f32,
    count: *mut c_longlong,
    rate: *mut f32,
) -> c_int {
    // SAFETY: the entry point's contract.
    entry(|| unsafe { Results(real_time, processor_time, count, rate).fill_totals(OPERATIONS[0]) })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn PAPI_flips(
    real_time: *mut f32,
    processor_time: *mut f32,
    count: *mut c_longlong,
    rate: *mut f32,
) -> c_int {
    // SAFETY: the entry point's contract.
    entry(|| unsafe {
        Results(real_time, processor_time, count, rate).fill_totals(INSTRUCTIONS[0])
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn PAPI_num_counters() -> c_int {
    entry(|| high_level::start().map(|()| PAPI_num_hwctrs()))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn PAPI_start_counters(codes: *mut c_int, count: c_int) -> c_int {
    entry(|| {
        // SAFETY: the entry point's contract.
        let codes = unsafe { array(codes, count) }?;
        high_level::start()?;
        Counters::start(codes.iter().copied().map(event))
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn PAPI_read_counters(values: *mut c_longlong, count: c_int) -> c_int {
    // SAFETY: the entry point's contract.
    entry(|| Counters::read(unsafe { room(values, count) }?))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn PAPI_accum_counters(totals: *mut c_longlong, count: c_int) -> c_int {
    // SAFETY: the entry point's contract.
    entry(|| Counters::accumulate(unsafe { room(totals, count) }?))
}

/// It is also how old programs stop `PAPI_flops` and its siblings, and then gives no values.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn PAPI_stop_counters(values: *mut c_longlong, count: c_int) -> c_int {
    entry(|| {
        // SAFETY: the entry point's contract.
        let values = (count != 0).then(|| unsafe { room(values, count) });
        match Counters::stop(values.transpose()?) {
            Err(error) if error.kind() == ErrorKind::NotRunning => rates::stop().or(Err(error)),
            outcome => outcome,
        }
    })
}
