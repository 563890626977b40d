//! CUPTI's functions, and what its errors mean to a user.

use std::ffi::{c_char, c_int, c_void};
use std::path::PathBuf;
use std::ptr::null;
use std::sync::OnceLock;

use cudarc::cupti::sys::{self, CUptiResult};
use cudarc::driver::sys::CUcontext;
use libloading::os::unix::Library;
use rpapi_engine::{Error, ErrorKind, Result};

use super::{find, functions, symbol, text};

/// The first function that came with CUPTI 13.2, which crashes if it is called without a driver.
const SINCE_13_2: &str = "cuptiProfilerHostGetSinglePassSets";

functions! {
    Functions: CUptiResult {
        cuptiGetVersion(*mut u32);
        cuptiGetResultString(CUptiResult, *mut *const c_char);
        cuptiActivityRegisterCallbacks(
            sys::CUpti_BuffersCallbackRequestFunc, sys::CUpti_BuffersCallbackCompleteFunc
        );
        cuptiActivityEnable(sys::CUpti_ActivityKind);
        cuptiActivityDisable(sys::CUpti_ActivityKind);
        cuptiActivityFlushAll(u32);
        cuptiActivityGetNextRecord(*mut u8, usize, *mut *mut sys::CUpti_Activity);
        cuptiActivityGetNumDroppedRecords(CUcontext, u32, *mut usize);
    }
}

functions! {
    Callbacks: CUptiResult {
        cuptiSubscribe(*mut sys::CUpti_SubscriberHandle, sys::CUpti_CallbackFunc, *mut c_void);
        cuptiEnableCallback(u32, sys::CUpti_SubscriberHandle, sys::CUpti_CallbackDomain, u32);
        cuptiGetCallbackName(sys::CUpti_CallbackDomain, u32, *mut *const c_char);
    }
}

functions! {
    Dumps: CUptiResult {
        cuptiActivityEnableAndDump(sys::CUpti_ActivityKind);
    }
}

functions! {
    Clocks: CUptiResult {
        cuptiActivityRegisterTimestampCallback(sys::CUpti_TimestampCallbackFunc);
    }
}

/// A function whose one argument is a structure that begins with its own size.
pub(crate) struct Call<P> {
    name: &'static str,
    /// Up to the end of the last field. CUPTI takes trailing padding for the fields of a later release.
    size: usize,
    function: unsafe extern "C" fn(*mut P) -> u32,
}

macro_rules! calls {
    ($($field:ident = $name:ident($parameters:ident, $size:ident);)+) => {
        pub(crate) struct Calls {
            $(pub(crate) $field: Call<sys::$parameters>,)+
        }

        $(const _: unsafe fn(*mut sys::$parameters) -> CUptiResult = sys::$name;)+

        impl Calls {
            fn bind(library: &Library) -> Result<Self, &'static str> {
                Ok(Self {
                    $($field: Call {
                        name: stringify!($name),
                        size: sys::$size as usize,
                        // SAFETY: the signature is cudarc's, and the library is never unloaded.
                        function: unsafe { symbol(library, stringify!($name)) }?,
                    },)+
                })
            }

            /// Each structure's name, the size that we declare, and the room that we give it.
            #[cfg(test)]
            pub(super) const SIZES: &[(&str, usize, usize)] = &[
                $((stringify!($parameters), sys::$size as usize, size_of::<sys::$parameters>()),)+
            ];
        }
    };
}

calls! {
    enable = cuptiRangeProfilerEnable(CUpti_RangeProfiler_Enable_Params, RangeProfiler_Enable_Params_STRUCT_SIZE);
    disable = cuptiRangeProfilerDisable(CUpti_RangeProfiler_Disable_Params, RangeProfiler_Disable_Params_STRUCT_SIZE);
    data_size = cuptiRangeProfilerGetCounterDataSize(CUpti_RangeProfiler_GetCounterDataSize_Params, RangeProfiler_GetCounterDataSize_Params_STRUCT_SIZE);
    clear_data = cuptiRangeProfilerCounterDataImageInitialize(CUpti_RangeProfiler_CounterDataImage_Initialize_Params, RangeProfiler_CounterDataImage_Initialize_Params_STRUCT_SIZE);
    set_config = cuptiRangeProfilerSetConfig(CUpti_RangeProfiler_SetConfig_Params, RangeProfiler_SetConfig_Params_STRUCT_SIZE);
    start = cuptiRangeProfilerStart(CUpti_RangeProfiler_Start_Params, RangeProfiler_Start_Params_STRUCT_SIZE);
    stop = cuptiRangeProfilerStop(CUpti_RangeProfiler_Stop_Params, RangeProfiler_Stop_Params_STRUCT_SIZE);
    push = cuptiRangeProfilerPushRange(CUpti_RangeProfiler_PushRange_Params, RangeProfiler_PushRange_Params_STRUCT_SIZE);
    pop = cuptiRangeProfilerPopRange(CUpti_RangeProfiler_PopRange_Params, RangeProfiler_PopRange_Params_STRUCT_SIZE);
    decode = cuptiRangeProfilerDecodeData(CUpti_RangeProfiler_DecodeData_Params, RangeProfiler_DecodeData_Params_STRUCT_SIZE);
    data_info = cuptiRangeProfilerGetCounterDataInfo(CUpti_RangeProfiler_GetCounterDataInfo_Params, RangeProfiler_GetCounterDataInfo_Params_STRUCT_SIZE);

    initialize = cuptiProfilerInitialize(CUpti_Profiler_Initialize_Params, Profiler_Initialize_Params_STRUCT_SIZE);
    chip_name = cuptiDeviceGetChipName(CUpti_Device_GetChipName_Params, Device_GetChipName_Params_STRUCT_SIZE);
    availability = cuptiProfilerGetCounterAvailability(CUpti_Profiler_GetCounterAvailability_Params, Profiler_GetCounterAvailability_Params_STRUCT_SIZE);

    create_host = cuptiProfilerHostInitialize(CUpti_Profiler_Host_Initialize_Params, Profiler_Host_Initialize_Params_STRUCT_SIZE);
    destroy_host = cuptiProfilerHostDeinitialize(CUpti_Profiler_Host_Deinitialize_Params, Profiler_Host_Deinitialize_Params_STRUCT_SIZE);
    chips = cuptiProfilerHostGetSupportedChips(CUpti_Profiler_Host_GetSupportedChips_Params, Profiler_Host_GetSupportedChips_Params_STRUCT_SIZE);
    base_metrics = cuptiProfilerHostGetBaseMetrics(CUpti_Profiler_Host_GetBaseMetrics_Params, Profiler_Host_GetBaseMetrics_Params_STRUCT_SIZE);
    sub_metrics = cuptiProfilerHostGetSubMetrics(CUpti_Profiler_Host_GetSubMetrics_Params, Profiler_Host_GetSubMetrics_Params_STRUCT_SIZE);
    properties = cuptiProfilerHostGetMetricProperties(CUpti_Profiler_Host_GetMetricProperties_Params, Profiler_Host_GetMetricProperties_Params_STRUCT_SIZE);
    add_metrics = cuptiProfilerHostConfigAddMetrics(CUpti_Profiler_Host_ConfigAddMetrics_Params, Profiler_Host_ConfigAddMetrics_Params_STRUCT_SIZE);
    config_size = cuptiProfilerHostGetConfigImageSize(CUpti_Profiler_Host_GetConfigImageSize_Params, Profiler_Host_GetConfigImageSize_Params_STRUCT_SIZE);
    config = cuptiProfilerHostGetConfigImage(CUpti_Profiler_Host_GetConfigImage_Params, Profiler_Host_GetConfigImage_Params_STRUCT_SIZE);
    passes = cuptiProfilerHostGetNumOfPasses(CUpti_Profiler_Host_GetNumOfPasses_Params, Profiler_Host_GetNumOfPasses_Params_STRUCT_SIZE);
    evaluate = cuptiProfilerHostEvaluateToGpuValues(CUpti_Profiler_Host_EvaluateToGpuValues_Params, Profiler_Host_EvaluateToGpuValues_Params_STRUCT_SIZE);
}

pub(crate) struct Cupti {
    pub(crate) api: Functions,
    pub(crate) calls: Calls,
    /// Event sets can do without these.
    pub(crate) callbacks: Option<Callbacks>,
    pub(crate) dumps: Option<Dumps>,
    pub(crate) clocks: Option<Clocks>,
    pub(crate) path: PathBuf,
}

impl Cupti {
    /// `driver` is its version. Without one, only the calls that describe chips may be made.
    pub(crate) fn load(driver: Option<c_int>) -> Result<&'static Self> {
        static LOADED: OnceLock<Cupti> = OnceLock::new();
        if let Some(cupti) = LOADED.get() {
            return Ok(cupti);
        }
        let (library, path) = find::cupti(driver)?;
        let refusal =
            |reason: String| Error::new(ErrorKind::Component, reason).about(path.display());
        let too_old = |missing| {
            refusal(format!(
                "this CUPTI is too old (it lacks {missing}); set PAPI_CUDA_ROOT to CUDA 12.6 \
                 Update 2 or later, or install the wheel nvidia-cuda-cupti"
            ))
        };
        let calls = Calls::bind(&library).map_err(too_old)?;
        let api = Functions::bind(&library).map_err(too_old)?;
        // SAFETY: the address is not used.
        if driver.is_none() && unsafe { symbol::<*const ()>(&library, SINCE_13_2) }.is_ok() {
            return Err(refusal(
                "CUPTI 13.2 and later work only with a driver; to list events without one, set \
                 PAPI_CUDA_ROOT to CUDA 12.6 to 13.1, as in the wheel nvidia-cuda-cupti==13.0.85"
                    .into(),
            ));
        }
        find::load_companions(&path)?;
        Ok(LOADED.get_or_init(|| Self {
            api,
            calls,
            callbacks: Callbacks::bind(&library).ok(),
            dumps: Dumps::bind(&library).ok(),
            clocks: Clocks::bind(&library).ok(),
            path,
        }))
    }

    /// Makes a call with parameters that are zero but for what `fill` sets, and returns them.
    ///
    /// # Safety
    /// What `fill` sets meets the function's contract.
    pub(crate) unsafe fn call<P>(&self, call: &Call<P>, fill: impl FnOnce(&mut P)) -> Result<P> {
        // SAFETY: each of these structures is plain data, whose enums have a zero, and begins with
        // its size. The rest is the caller's promise.
        unsafe {
            let mut parameters = std::mem::zeroed::<P>();
            (&raw mut parameters).cast::<usize>().write(call.size);
            fill(&mut parameters);
            self.check(call.name, (call.function)(&mut parameters))?;
            Ok(parameters)
        }
    }

    pub(crate) fn check(&self, call: &str, status: u32) -> Result<()> {
        if status == CUptiResult::CUPTI_SUCCESS as u32 {
            return Ok(());
        }
        let mut name = null();
        // SAFETY: a `CUptiResult` is passed as a `u32`, the pointer is valid for writing, and CUPTI
        // leaves it null or points it at a C string.
        let name = unsafe {
            type Untyped = unsafe extern "C" fn(u32, *mut *const c_char) -> u32;
            let get_name =
                std::mem::transmute::<*const (), Untyped>(self.api.cuptiGetResultString as _);
            get_name(status, &mut name);
            text(name)
        };
        let (kind, cause) = explain(status);
        let code = format!("{status} {name}");
        let (code, path) = (code.trim_end(), self.path.display());
        let message = format!("{cause} ({call} of {path} gave {code})");
        Err(Error::new(kind, message))
    }
}

fn explain(status: u32) -> (ErrorKind, &'static str) {
    use CUptiResult::*;
    let is = |results: &[CUptiResult]| results.iter().any(|&result| result as u32 == status);
    if is(&[CUPTI_ERROR_INSUFFICIENT_PRIVILEGES]) {
        let cause = "the GPU's counters are reserved for administrators; ask them to load the \
                     nvidia module with NVreg_RestrictProfilingToAdminUsers=0, or count \
                     cuda:::kernel_time, cuda:::kernel_launches and cuda:::memcpy_*, which need \
                     no privilege";
        (ErrorKind::Permission, cause)
    } else if is(&[CUPTI_ERROR_VIRTUALIZED_DEVICE_INSUFFICIENT_PRIVILEGES]) {
        let cause = "the hypervisor forbids profiling; ask its administrator to enable it for \
                     this virtual GPU";
        (ErrorKind::Permission, cause)
    } else if is(&[
        CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED,
        CUPTI_ERROR_DISABLED,
        CUPTI_ERROR_OLD_PROFILER_API_INITIALIZED,
    ]) {
        let cause = "another profiler is attached to this process; run without Nsight, cuda-gdb \
                     or the other CUPTI tool";
        (ErrorKind::Conflict, cause)
    } else if is(&[CUPTI_ERROR_HARDWARE_BUSY]) {
        let cause = "another profiler has the GPU's counters; let one process count on each GPU, \
                     and pause DCGM with dcgmi profile --pause";
        (ErrorKind::Conflict, cause)
    } else if is(&[
        CUPTI_ERROR_NOT_SUPPORTED,
        CUPTI_ERROR_VIRTUALIZED_DEVICE_NOT_SUPPORTED,
        CUPTI_ERROR_CONFIDENTIAL_COMPUTING_NOT_SUPPORTED,
        CUPTI_ERROR_CMP_DEVICE_NOT_SUPPORTED,
        CUPTI_ERROR_MIG_DEVICE_NOT_SUPPORTED,
        CUPTI_ERROR_SLI_DEVICE_NOT_SUPPORTED,
        CUPTI_ERROR_WSL_DEVICE_NOT_SUPPORTED,
    ]) {
        let cause = "CUPTI cannot do this on this GPU, or in its present mode; use a whole GPU of \
                     the Turing generation or later, without MPS";
        (ErrorKind::Unsupported, cause)
    } else if is(&[CUPTI_ERROR_OUT_OF_MEMORY]) {
        (ErrorKind::OutOfMemory, "CUPTI has no memory left")
    } else if is(&[
        CUPTI_ERROR_NOT_INITIALIZED,
        CUPTI_ERROR_INVALID_CHIP_NAME,
        CUPTI_ERROR_INVALID_DEVICE,
    ]) {
        let cause = "this CUPTI does not fit the driver or the GPU, or lacks libnvperf_host.so \
                     beside it; set PAPI_CUDA_ROOT to the CUDA release that nvidia-smi shows";
        (ErrorKind::Component, cause)
    } else {
        let cause = "CUPTI failed; check that it fits the driver, that you may use the GPU's \
                     counters, that MPS is off, and that no other profiler, such as DCGM, has them";
        (ErrorKind::Component, cause)
    }
}
