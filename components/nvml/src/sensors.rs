//! What can be asked of a GPU, under PAPI's names and in its order.

#![forbid(unsafe_code)]

use nvml_wrapper::Device;
use nvml_wrapper::enum_wrappers::device::MemoryError::{self, Corrected, Uncorrected};
use nvml_wrapper::enum_wrappers::device::{Clock, EccCounter, MemoryLocation, TemperatureSensor};
use nvml_wrapper::error::NvmlError;
use rpapi_kit::Meaning;

use crate::power;

type Reading = Result<u64, NvmlError>;

pub(crate) struct Sensor {
    pub(crate) name: &'static str,
    pub(crate) unit: &'static str,
    pub(crate) text: &'static str,
    pub(crate) meaning: Meaning,
    pub(crate) read: fn(&Device) -> Reading,
}

impl Sensor {
    /// A passing failure does not hide a sensor: adding its event reports that.
    pub(crate) fn exists_on(&self, device: &Device) -> bool {
        !matches!(
            (self.read)(device),
            Err(NvmlError::NotSupported
                | NvmlError::InvalidArg
                | NvmlError::FunctionNotFound
                | NvmlError::FailedToLoadSymbol(_))
        )
    }

    /// Its name, and PAPI's misspelling of it.
    pub(crate) fn names(&self) -> impl Iterator<Item = &'static str> {
        let misspelt = (self.name == "l1_double_ecc_errors").then_some("1l_double_ecc_errors");
        [self.name].into_iter().chain(misspelt)
    }
}

pub(crate) const POWER_LIMIT: &str = "power_management_limit";

const fn level(
    name: &'static str,
    unit: &'static str,
    text: &'static str,
    read: fn(&Device) -> Reading,
) -> Sensor {
    Sensor {
        name,
        unit,
        text,
        meaning: Meaning::Level,
        read,
    }
}

const fn count(
    name: &'static str,
    unit: &'static str,
    text: &'static str,
    read: fn(&Device) -> Reading,
) -> Sensor {
    Sensor {
        meaning: Meaning::Count,
        ..level(name, unit, text, read)
    }
}

fn errors(gpu: &Device, kind: MemoryError, location: MemoryLocation) -> Reading {
    gpu.memory_error_counter(kind, EccCounter::Volatile, location)
}

fn all_errors(gpu: &Device) -> Reading {
    let total = |kind| gpu.total_ecc_errors(kind, EccCounter::Volatile);
    Ok(total(Corrected)?.wrapping_add(total(Uncorrected)?))
}

/// NVML's `used` leaves out what the driver reserves.
fn allocated_memory(gpu: &Device) -> Reading {
    let memory = gpu.memory_info()?;
    Ok(memory.total.saturating_sub(memory.free))
}

#[rustfmt::skip]
pub(crate) static SENSORS: &[Sensor] = &[
    level("graphics_clock", "MHz", "The graphics clock",
        |gpu| Ok(gpu.clock_info(Clock::Graphics)?.into())),
    level("sm_clock", "MHz", "The clock of the multiprocessors",
        |gpu| Ok(gpu.clock_info(Clock::SM)?.into())),
    level("memory_clock", "MHz", "The memory clock",
        |gpu| Ok(gpu.clock_info(Clock::Memory)?.into())),
    count("l1_single_ecc_errors", "", "Corrected errors in the L1 caches",
        |gpu| errors(gpu, Corrected, MemoryLocation::L1Cache)),
    count("l2_single_ecc_errors", "", "Corrected errors in the L2 cache",
        |gpu| errors(gpu, Corrected, MemoryLocation::L2Cache)),
    count("memory_single_ecc_errors", "", "Corrected errors in the device's memory",
        |gpu| errors(gpu, Corrected, MemoryLocation::Device)),
    count("regfile_single_ecc_errors", "", "Corrected errors in the register files",
        |gpu| errors(gpu, Corrected, MemoryLocation::RegisterFile)),
    count("l1_double_ecc_errors", "", "Uncorrected errors in the L1 caches",
        |gpu| errors(gpu, Uncorrected, MemoryLocation::L1Cache)),
    count("l2_double_ecc_errors", "", "Uncorrected errors in the L2 cache",
        |gpu| errors(gpu, Uncorrected, MemoryLocation::L2Cache)),
    count("memory_double_ecc_errors", "", "Uncorrected errors in the device's memory",
        |gpu| errors(gpu, Uncorrected, MemoryLocation::Device)),
    count("regfile_double_ecc_errors", "", "Uncorrected errors in the register files",
        |gpu| errors(gpu, Uncorrected, MemoryLocation::RegisterFile)),
    level("fan_speed", "%", "The intended speed of the first fan, as a share of its rated speed",
        |gpu| Ok(gpu.fan_speed(0)?.into())),
    level("graphics_max_clock", "MHz", "The highest graphics clock",
        |gpu| Ok(gpu.max_clock_info(Clock::Graphics)?.into())),
    level("sm_max_clock", "MHz", "The highest clock of the multiprocessors",
        |gpu| Ok(gpu.max_clock_info(Clock::SM)?.into())),
    level("memory_max_clock", "MHz", "The highest memory clock",
        |gpu| Ok(gpu.max_clock_info(Clock::Memory)?.into())),
    level("total_memory", "bytes", "The device's memory",
        |gpu| Ok(gpu.memory_info()?.total)),
    level("unallocated_memory", "bytes", "Memory that is free",
        |gpu| Ok(gpu.memory_info()?.free)),
    level("allocated_memory", "bytes", "Memory that any process or the driver holds",
        allocated_memory),
    level("pstate", "", "The performance state, from 0 (fastest) to 15; 32 if unknown",
        |gpu| Ok(gpu.performance_state()?.as_c().into())),
    level("power", "mW", "The power that the board draws; from Ampere on, except on the A100, its mean over a second",
        |gpu| Ok(gpu.power_usage()?.into())),
    count("total_energy_consumption", "mJ", "The energy that the board has used",
        |gpu| gpu.total_energy_consumption()),
    level("temperature", "degrees C", "The temperature of the die",
        |gpu| Ok(gpu.temperature(TemperatureSensor::Gpu)?.into())),
    count("total_ecc_errors", "", "Corrected and uncorrected errors anywhere in the device",
        all_errors),
    level("gpu_utilization", "%", "The share of the last sample period in which a kernel ran",
        |gpu| Ok(gpu.utilization_rates()?.gpu.into())),
    level("memory_utilization", "%", "The share of the last sample period in which memory was accessed",
        |gpu| Ok(gpu.utilization_rates()?.memory.into())),
    level(POWER_LIMIT, "mW", "The power above which the GPU slows down; root may write it",
        |gpu| Ok(gpu.power_management_limit()?.into())),
    level("power_management_limit_constraint_min", "mW", "The lowest power limit that can be set",
        |gpu| Ok(gpu.power_management_limit_constraints()?.min_limit.into())),
    level("power_management_limit_constraint_max", "mW", "The highest power limit that can be set",
        |gpu| Ok(gpu.power_management_limit_constraints()?.max_limit.into())),
    level("gpu_inst_power", "mW", "The power that the board draws at this moment",
        power::instant),
    level("gpu_memory_avg_power", "mW", "The power that the device's memory draws, as a mean over a second",
        power::of_memory),
];
