/* CUPTI's range profiler for one metric, without the library. The including file defines MUST(call). */
#include <cupti_profiler_host.h>
#include <cupti_range_profiler.h>
#include <stdlib.h>

#define PARAMETERS(type, ...) (&(type){.structSize = type##_STRUCT_SIZE, __VA_ARGS__})
#define RANGE_PARAMETERS(verb, ...) \
    PARAMETERS(CUpti_RangeProfiler_##verb##_Params, .pRangeProfilerObject = profiler, __VA_ARGS__)
#define RANGE_CALL(verb, ...) cuptiRangeProfiler##verb(RANGE_PARAMETERS(verb, __VA_ARGS__))
#define HOST_CALL(verb, ...) \
    cuptiProfilerHost##verb(PARAMETERS(CUpti_Profiler_Host_##verb##_Params, .pHostObject = host, __VA_ARGS__))

static const char *metric = "sm__inst_executed.sum";
static CUpti_Profiler_Host_Object *host;
static CUpti_RangeProfiler_Object *profiler;
static uint8_t *config, *data;
static size_t config_size, data_size;

static void make_config(const char *chip, const uint8_t *availability)
{
    __auto_type made =
        PARAMETERS(CUpti_Profiler_Host_Initialize_Params, .pChipName = chip, .pCounterAvailabilityImage = availability);
    MUST(cuptiProfilerHostInitialize(made));
    host = made->pHostObject;
    MUST(HOST_CALL(ConfigAddMetrics, .ppMetricNames = &metric, .numMetrics = 1));
    __auto_type sized = PARAMETERS(CUpti_Profiler_Host_GetConfigImageSize_Params, .pHostObject = host);
    MUST(cuptiProfilerHostGetConfigImageSize(sized));
    config = malloc(config_size = sized->configImageSize);
    MUST(HOST_CALL(GetConfigImage, .configImageSize = config_size, .pConfigImage = config));
}

static void clear_data(void)
{
    __auto_type image =
        RANGE_PARAMETERS(CounterDataImage_Initialize, .counterDataSize = data_size, .pCounterData = data);
    MUST(cuptiRangeProfilerCounterDataImageInitialize(image));
}

static void enable(CUcontext context)
{
    __auto_type enabled = PARAMETERS(CUpti_RangeProfiler_Enable_Params, .ctx = context);
    MUST(cuptiRangeProfilerEnable(enabled));
    profiler = enabled->pRangeProfilerObject;
    __auto_type sized = RANGE_PARAMETERS(GetCounterDataSize, .pMetricNames = &metric, .numMetrics = 1,
                                         .maxNumOfRanges = 1, .maxNumRangeTreeNodes = 1);
    MUST(cuptiRangeProfilerGetCounterDataSize(sized));
    data = malloc(data_size = sized->counterDataSize);
    clear_data();
}

static CUptiResult configure(void)
{
    return RANGE_CALL(SetConfig, .configSize = config_size, .pConfig = config, .counterDataImageSize = data_size,
                      .pCounterDataImage = data, .range = CUPTI_UserRange, .replayMode = CUPTI_UserReplay,
                      .maxRangesPerPass = 1, .numNestingLevels = 1, .minNestingLevel = 1, .targetNestingLevel = 1);
}

static CUptiResult evaluate(double *value)
{
    return HOST_CALL(EvaluateToGpuValues, .pCounterDataImage = data, .counterDataImageSize = data_size,
                     .ppMetricNames = &metric, .numMetrics = 1, .pMetricValues = value);
}
