//! What we take from cudarc, against NVIDIA's own headers.

use std::fmt::Write;
use std::mem::offset_of;
use std::process::Command;

use cudarc::cupti::sys::*;

use super::cupti::Calls;
use crate::launches::STREAM_ARGUMENTS;
use crate::wheels;

/// For each field that the component uses: a C++ expression, and its value in Rust.
macro_rules! offsets {
    ($($structure:ident $(as $newest:ident)?: $($field:ident)+;)+) => {
        [$({
            let name = [stringify!($structure) $(, stringify!($newest))?];
            let name = name[name.len() - 1];
            vec![$((
                format!("offsetof({name}, {})", stringify!($field)),
                offset_of!($structure, $field),
            )),+]
        }),+].concat()
    };
}

macro_rules! values {
    ($($type:ident: $($name:ident)+;)+) => {
        [$($((stringify!($name).to_owned(), $type::$name as usize),)+)+]
    };
}

fn facts() -> Vec<(String, usize)> {
    let mut facts = offsets! {
        CUpti_RangeProfiler_Enable_Params: ctx pRangeProfilerObject;
        CUpti_RangeProfiler_Disable_Params: pRangeProfilerObject;
        CUpti_RangeProfiler_GetCounterDataSize_Params: pRangeProfilerObject pMetricNames numMetrics
            maxNumOfRanges maxNumRangeTreeNodes counterDataSize;
        CUpti_RangeProfiler_CounterDataImage_Initialize_Params: pRangeProfilerObject counterDataSize
            pCounterData;
        CUpti_RangeProfiler_SetConfig_Params: pRangeProfilerObject configSize pConfig
            counterDataImageSize pCounterDataImage range replayMode maxRangesPerPass
            numNestingLevels minNestingLevel passIndex targetNestingLevel;
        CUpti_RangeProfiler_Start_Params: pRangeProfilerObject;
        CUpti_RangeProfiler_Stop_Params: pRangeProfilerObject isAllPassSubmitted;
        CUpti_RangeProfiler_PushRange_Params: pRangeProfilerObject pRangeName;
        CUpti_RangeProfiler_PopRange_Params: pRangeProfilerObject;
        CUpti_RangeProfiler_DecodeData_Params: pRangeProfilerObject numOfRangeDropped;
        CUpti_RangeProfiler_GetCounterDataInfo_Params: pCounterDataImage counterDataImageSize
            numTotalRanges;
        CUpti_Device_GetChipName_Params: deviceIndex pChipName;
        CUpti_Profiler_GetCounterAvailability_Params: ctx counterAvailabilityImageSize
            pCounterAvailabilityImage;
        CUpti_Profiler_Host_Initialize_Params: profilerType pChipName pCounterAvailabilityImage
            pHostObject;
        CUpti_Profiler_Host_Deinitialize_Params: pHostObject;
        CUpti_Profiler_Host_GetSupportedChips_Params: numChips ppChipNames;
        CUpti_Profiler_Host_GetBaseMetrics_Params: pHostObject metricType ppMetricNames numMetrics;
        CUpti_Profiler_Host_GetSubMetrics_Params: pHostObject metricType pMetricName numOfSubmetrics
            ppSubMetrics;
        CUpti_Profiler_Host_GetMetricProperties_Params: pHostObject pMetricName pDescription pDimUnit;
        CUpti_Profiler_Host_ConfigAddMetrics_Params: pHostObject ppMetricNames numMetrics;
        CUpti_Profiler_Host_GetConfigImageSize_Params: pHostObject configImageSize;
        CUpti_Profiler_Host_GetConfigImage_Params: pHostObject configImageSize pConfigImage;
        CUpti_Profiler_Host_GetNumOfPasses_Params: configImageSize pConfigImage numOfPasses;
        CUpti_Profiler_Host_EvaluateToGpuValues_Params: pHostObject pCounterDataImage
            counterDataImageSize rangeIndex ppMetricNames numMetrics pMetricValues;
        CUpti_ActivityKernel9: kind start end deviceId correlationId name;
        CUpti_ActivityKernel9 as CUpti_ActivityKernel10: kind start end deviceId correlationId name;
        CUpti_ActivityMemcpy6 as CUpti_ActivityMemcpy5: kind copyKind bytes deviceId correlationId;
        CUpti_ActivityMemcpy6: kind copyKind bytes deviceId correlationId copyCount;
        CUpti_ActivityMemcpyPtoP4: kind bytes deviceId correlationId;
        CUpti_CallbackData: callbackSite functionParams functionReturnValue symbolName contextUid
            correlationData correlationId;
    };
    facts.extend(values! {
        CUpti_ProfilerRange: CUPTI_UserRange;
        CUpti_ProfilerReplayMode: CUPTI_UserReplay;
        CUpti_ProfilerType: CUPTI_PROFILER_TYPE_RANGE_PROFILER;
        CUpti_ActivityFlag: CUPTI_ACTIVITY_FLAG_FLUSH_FORCED;
        CUpti_ActivityKind: CUPTI_ACTIVITY_KIND_KERNEL CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL
            CUPTI_ACTIVITY_KIND_MEMCPY CUPTI_ACTIVITY_KIND_MEMCPY2 CUPTI_ACTIVITY_KIND_DEVICE;
        CUpti_CallbackDomain: CUPTI_CB_DOMAIN_DRIVER_API;
        CUpti_ApiCallbackSite: CUPTI_API_ENTER;
    });
    for (function, offset) in STREAM_ARGUMENTS {
        facts.push((format!("offsetof({function}_params, hStream)"), offset));
    }
    for &(name, declared, room) in Calls::SIZES {
        facts.push((format!("{name}_STRUCT_SIZE"), declared));
        facts.push((format!("sizeof({name})"), room));
        facts.push((format!("offsetof({name}, structSize)"), 0));
    }
    facts
}

#[test]
#[ignore = "needs NVIDIA's wheels"]
fn the_structures_are_those_of_nvidias_headers() {
    let wheels = wheels::folder();
    let mut source = String::new();
    for header in ["", "_target", "_profiler_host", "_range_profiler"] {
        writeln!(source, "#include <cupti{header}.h>").unwrap();
    }
    for (expression, value) in facts() {
        writeln!(source, "static_assert({expression} == {value});").unwrap();
    }
    let file = tempfile::NamedTempFile::with_suffix(".cpp").unwrap();
    std::fs::write(&file, source).unwrap();
    let compiled = Command::new("c++")
        .args(["-std=c++17", "-fsyntax-only", "-isystem"])
        .args([&wheels.join("include"), file.path()])
        .output();
    let Ok(compiled) = compiled else {
        panic!("skipped: needs a C++ compiler");
    };
    let errors = String::from_utf8_lossy(&compiled.stderr);
    assert!(compiled.status.success(), "{errors}");
}
