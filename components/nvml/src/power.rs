//! The power figures that NVML gives only as fields with a scope, which nvml-wrapper cannot ask for.

use nvml_wrapper::Device;
use nvml_wrapper::error::{NvmlError, nvml_sym, nvml_try};
use nvml_wrapper_sys::bindings::field_id::{NVML_FI_DEV_POWER_AVERAGE, NVML_FI_DEV_POWER_INSTANT};
use nvml_wrapper_sys::bindings::{NVML_POWER_SCOPE_GPU, NVML_POWER_SCOPE_MEMORY, nvmlFieldValue_t};

pub(crate) fn instant(gpu: &Device) -> Result<u64, NvmlError> {
    milliwatts(gpu, NVML_FI_DEV_POWER_INSTANT, NVML_POWER_SCOPE_GPU)
}

pub(crate) fn of_memory(gpu: &Device) -> Result<u64, NvmlError> {
    milliwatts(gpu, NVML_FI_DEV_POWER_AVERAGE, NVML_POWER_SCOPE_MEMORY)
}

fn milliwatts(gpu: &Device, id: u32, scope: u32) -> Result<u64, NvmlError> {
    let get = nvml_sym(gpu.nvml().lib().nvmlDeviceGetFieldValues.as_ref())?;
    // SAFETY: the structure is plain data, the handle is the device's, and NVML gives power as an unsigned int.
    unsafe {
        let mut field = std::mem::zeroed::<nvmlFieldValue_t>();
        (field.fieldId, field.scopeId) = (id, scope);
        nvml_try(get(gpu.handle(), 1, &mut field))?;
        nvml_try(field.nvmlReturn).map(|()| field.value.uiVal.into())
    }
}
