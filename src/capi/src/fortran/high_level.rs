//! Regions, rates, and the calls that PAPI 6 removed.

use std::ffi::{c_float, c_int, c_longlong};

use super::arguments::{Event, Int, Length, Text};
use crate::high_level::*;
use crate::rates::*;

type Real = *mut c_float;
type Long = *mut c_longlong;

subroutines! {
    hl_region_begin HL_REGION_BEGIN(name: Text) -> check [length] {
        PAPI_hl_region_begin(name.get(length)?.as_ptr())
    }
    hl_read HL_READ(name: Text) -> check [length] { PAPI_hl_read(name.get(length)?.as_ptr()) }
    hl_region_end HL_REGION_END(name: Text) -> check [length] {
        PAPI_hl_region_end(name.get(length)?.as_ptr())
    }
    hl_stop HL_STOP() -> check { PAPI_hl_stop() }

    ipc IPC(time: Real, cpu_time: Real, count: Long, rate: Real) -> check {
        PAPI_ipc(time, cpu_time, count, rate)
    }
    epc EPC(
        event: Event, time: Real, cpu_time: Real, reference: Long, cycles: Long, count: Long, rate: Real
    ) -> check {
        PAPI_epc(event.get()?, time, cpu_time, reference, cycles, count, rate)
    }
    flips_rate FLIPS_RATE(event: Event, time: Real, cpu_time: Real, count: Long, rate: Real) -> check {
        PAPI_flips_rate(event.get()?, time, cpu_time, count, rate)
    }
    flops_rate FLOPS_RATE(event: Event, time: Real, cpu_time: Real, count: Long, rate: Real) -> check {
        PAPI_flops_rate(event.get()?, time, cpu_time, count, rate)
    }
    rate_stop RATE_STOP() -> check { PAPI_rate_stop() }

    flips FLIPS(time: Real, cpu_time: Real, count: Long, rate: Real) -> check {
        PAPI_flips(time, cpu_time, count, rate)
    }
    flops FLOPS(time: Real, cpu_time: Real, count: Long, rate: Real) -> check {
        PAPI_flops(time, cpu_time, count, rate)
    }
    num_counters NUM_COUNTERS() -> count { PAPI_num_counters() }
    start_counters START_COUNTERS(codes: *mut c_int, count: Int) -> check {
        PAPI_start_counters(codes, count.get()?)
    }
    read_counters READ_COUNTERS(values: Long, count: Int) -> check {
        PAPI_read_counters(values, count.get()?)
    }
    accum_counters ACCUM_COUNTERS(values: Long, count: Int) -> check {
        PAPI_accum_counters(values, count.get()?)
    }
    stop_counters STOP_COUNTERS(values: Long, count: Int) -> check {
        PAPI_stop_counters(values, count.get()?)
    }
}
