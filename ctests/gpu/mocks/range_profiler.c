/* libcupti.so: the range profiler, for user ranges that the user replays. */
#include "cupti_model.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_RANGES = 8 };

/* Never freed, so that a stale handle is recognised. */
struct CUpti_RangeProfiler_Object {
    CUpti_RangeProfiler_Object *next;
    CUcontext context;
    enum { ENABLED, CONFIGURED, STARTED, DISABLED } state;
    bool lost; /* Its context has been destroyed. */

    /* From cuptiRangeProfilerGetCounterDataSize. */
    struct metrics sized_for;
    size_t capacity;

    CUpti_RangeProfiler_SetConfig_Params settings;
    const struct config *config;
    size_t pass;
    bool used_up;

    /* What the device holds until it is decoded, in the order of the configuration's metrics. */
    struct range *ranges;
    size_t range_count, dropped;
    bool in_range, recording;
};

static CUpti_RangeProfiler_Object *profilers;

static bool is_live(const CUpti_RangeProfiler_Object *profiler)
{
    return profiler->state != DISABLED && !profiler->lost;
}

static CUpti_RangeProfiler_Object *profiler_of(CUcontext context)
{
    CUpti_RangeProfiler_Object *profiler = profilers;
    while (profiler && !(is_live(profiler) && profiler->context == context))
        profiler = profiler->next;
    return profiler;
}

bool device_is_profiled(CUdevice device)
{
    for (const CUpti_RangeProfiler_Object *profiler = profilers; profiler; profiler = profiler->next)
        if (is_live(profiler) && profiler->state != ENABLED && profiler->context->device == device)
            return true;
    return false;
}

static void leave_range(CUpti_RangeProfiler_Object *profiler)
{
    mock_resources.open_ranges -= profiler->in_range;
    profiler->in_range = profiler->recording = false;
}

void range_profiler_lose(CUcontext context)
{
    CUpti_RangeProfiler_Object *profiler = profiler_of(context);
    if (profiler) {
        leave_range(profiler);
        profiler->lost = true;
        mock_resources.range_profilers--;
    }
}

static void add_to(struct total *total, const struct mock_count *count)
{
    for (int unit = 0; unit < MOCK_UNITS; unit++)
        total->per_unit[unit] += count->per_unit[unit];
    total->out_of += count->out_of;
}

void range_profiler_count(const struct operation *operation)
{
    const CUpti_RangeProfiler_Object *profiler = profiler_of(operation->context);
    const struct mock_kernel *kernel = operation->kernel;
    if (!profiler || !profiler->recording || !kernel)
        return;
    struct range *range = &profiler->ranges[profiler->range_count - 1];
    double time = kernel->nanoseconds;
    range->nanoseconds += time;
    for (int i = 0; i < profiler->config->metrics.count; i++) {
        const char *metric = profiler->config->metrics.names[i];
        if (strcmp(metric, "gpu__time_duration") == 0)
            add_to(&range->totals[i], &(struct mock_count){.per_unit = {time}});
        else if (strstr(metric, "__cycles_elapsed") || strstr(metric, "__cycles_active"))
            add_to(&range->totals[i], &(struct mock_count){.per_unit = {time, time, time, time}});
        for (const struct mock_count *count = kernel->counts; count < kernel->counts + MOCK_MAX_COUNTS; count++)
            if (count->metric && strcmp(count->metric, metric) == 0)
                add_to(&range->totals[i], count);
    }
}

static CUptiResult check_object(const CUpti_RangeProfiler_Object *object)
{
    TRY(check_profiler());
    const CUpti_RangeProfiler_Object *known = profilers;
    while (known && known != object)
        known = known->next;
    REQUIRE_VALID(known, "this is not a range profiler");
    REQUIRE_ORDER(object->state != DISABLED, "the profiler has been disabled");
    if (object->lost)
        return CUPTI_ERROR_INVALID_CONTEXT;
    REQUIRE(driver_current_context() == object->context, CUPTI_ERROR_INVALID_CONTEXT,
            "the profiler's context is not current");
    return CUPTI_SUCCESS;
}

#define ENTER_WITH_PROFILER(p, type) \
    ENTER_WITH(p, type); \
    CUpti_RangeProfiler_Object *profiler = p->pRangeProfilerObject; \
    TRY(check_object(profiler))

/* The library keeps the addresses of both images. */
static CUptiResult check_images(const CUpti_RangeProfiler_Object *profiler)
{
    const CUpti_RangeProfiler_SetConfig_Params *settings = &profiler->settings;
    REQUIRE_VALID(memcmp(settings->pConfig, profiler->config->image, settings->configSize) == 0,
                  "the configuration image has moved or changed");
    return check_counter_data(settings->pCounterDataImage, settings->counterDataImageSize);
}

CUptiResult cuptiRangeProfilerEnable(CUpti_RangeProfiler_Enable_Params *p)
{
    ENTER_WITH(p, CUpti_RangeProfiler_Enable_Params);
    TRY(check_profiler());
    REQUIRE(driver_knows(p->ctx) && p->ctx->alive, CUPTI_ERROR_INVALID_CONTEXT, "this is not a live context");
    REQUIRE(driver_current_context() == p->ctx, CUPTI_ERROR_INVALID_CONTEXT, "the context is not current");
    REQUIRE_ORDER(!profiler_of(p->ctx), "the context has a range profiler already");
    CUpti_RangeProfiler_Object *profiler = calloc(1, sizeof *profiler);
    profiler->next = profilers;
    profiler->context = p->ctx;
    profiler->ranges = calloc(MAX_RANGES, sizeof *profiler->ranges);
    p->pRangeProfilerObject = profilers = profiler;
    mock_resources.range_profilers++;
    return CUPTI_SUCCESS;
}

/* It is allowed in any state, being the only way out after a failure. */
CUptiResult cuptiRangeProfilerDisable(CUpti_RangeProfiler_Disable_Params *p)
{
    ENTER_WITH_PROFILER(p, CUpti_RangeProfiler_Disable_Params);
    leave_range(profiler);
    free(profiler->ranges);
    profiler->state = DISABLED;
    mock_resources.range_profilers--;
    return CUPTI_SUCCESS;
}

static size_t image_size(const CUpti_RangeProfiler_Object *profiler)
{
    return sizeof(struct counter_data) + profiler->capacity * sizeof(struct range);
}

CUptiResult cuptiRangeProfilerGetCounterDataSize(CUpti_RangeProfiler_GetCounterDataSize_Params *p)
{
    ENTER_WITH_PROFILER(p, CUpti_RangeProfiler_GetCounterDataSize_Params);
    REQUIRE_VALID(p->maxNumOfRanges > 0, "maxNumOfRanges is 0");
    REQUIRE_VALID(p->maxNumRangeTreeNodes >= p->maxNumOfRanges, "maxNumRangeTreeNodes is below maxNumOfRanges");
    profiler->sized_for.count = 0;
    TRY(add_metrics(&profiler->sized_for, p->pMetricNames, p->numMetrics));
    profiler->capacity = p->maxNumOfRanges;
    p->counterDataSize = image_size(profiler);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiRangeProfilerCounterDataImageInitialize(CUpti_RangeProfiler_CounterDataImage_Initialize_Params *p)
{
    ENTER_WITH_PROFILER(p, CUpti_RangeProfiler_CounterDataImage_Initialize_Params);
    REQUIRE_ORDER(profiler->capacity > 0, "this profiler has not been asked for the image's size");
    REQUIRE_VALID(p->pCounterData && p->counterDataSize == image_size(profiler), "the image has another size");
    struct counter_data *data = (void *)p->pCounterData;
    *data = (struct counter_data){
        .magic = COUNTER_DATA_MAGIC, .metrics = profiler->sized_for, .capacity = profiler->capacity};
    strcpy(data->chip, mock_machine.chips[profiler->context->device]);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiRangeProfilerSetConfig(CUpti_RangeProfiler_SetConfig_Params *p)
{
    ENTER_WITH_PROFILER(p, CUpti_RangeProfiler_SetConfig_Params);
    CUdevice device = profiler->context->device;
    REQUIRE_ORDER(profiler->state != STARTED, "the profiler is started");
    const struct config *config = p->pConfig ? find_config(p->pConfig, p->configSize) : NULL;
    REQUIRE_VALID(config, "this is not a configuration image");
    REQUIRE_VALID(strcmp(config->chip, mock_machine.chips[device]) == 0, "the configuration is for another chip");
    TRY(check_counter_data(p->pCounterDataImage, p->counterDataImageSize));
    REQUIRE_VALID(p->range == CUPTI_UserRange && p->replayMode == CUPTI_UserReplay,
                  "the mock has only user ranges and replay");
    REQUIRE_VALID(p->maxRangesPerPass > 0, "maxRangesPerPass is 0");
    REQUIRE_VALID(p->numNestingLevels == 1 && p->minNestingLevel == 1 && p->targetNestingLevel == 1,
                  "the mock has only nesting level 1");
    REQUIRE_VALID(p->passIndex < config->passes, "the configuration has no such pass");
    if (profiler->state == ENABLED && device_is_profiled(device))
        return CUPTI_ERROR_HARDWARE_BUSY;
    memcpy(&profiler->settings, p, p->structSize);
    profiler->config = config;
    profiler->pass = p->passIndex;
    profiler->used_up = false;
    profiler->range_count = profiler->dropped = 0;
    profiler->state = CONFIGURED;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiRangeProfilerStart(CUpti_RangeProfiler_Start_Params *p)
{
    ENTER_WITH_PROFILER(p, CUpti_RangeProfiler_Start_Params);
    REQUIRE_ORDER(profiler->state != ENABLED, "no configuration has been set");
    REQUIRE_ORDER(profiler->state != STARTED, "the profiler is started already");
    TRY(check_images(profiler));
    if (profiler->used_up)
        return CUPTI_ERROR_INVALID_OPERATION;
    profiler->state = STARTED;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiRangeProfilerPushRange(CUpti_RangeProfiler_PushRange_Params *p)
{
    ENTER_WITH_PROFILER(p, CUpti_RangeProfiler_PushRange_Params);
    REQUIRE_ORDER(profiler->state == STARTED, "the profiler is not started");
    REQUIRE_ORDER(!profiler->in_range, "a range is open already, and there is one nesting level");
    REQUIRE_VALID(p->pRangeName, "the range has no name");
    profiler->in_range = true;
    mock_resources.open_ranges++;
    if (profiler->range_count == profiler->settings.maxRangesPerPass || profiler->range_count == MAX_RANGES) {
        profiler->dropped++;
        return CUPTI_SUCCESS;
    }
    profiler->ranges[profiler->range_count++] = (struct range){0};
    profiler->recording = true;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiRangeProfilerPopRange(CUpti_RangeProfiler_PopRange_Params *p)
{
    ENTER_WITH_PROFILER(p, CUpti_RangeProfiler_PopRange_Params);
    REQUIRE_ORDER(profiler->in_range, "no range is open");
    leave_range(profiler);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiRangeProfilerStop(CUpti_RangeProfiler_Stop_Params *p)
{
    ENTER_WITH_PROFILER(p, CUpti_RangeProfiler_Stop_Params);
    REQUIRE_ORDER(profiler->state == STARTED, "the profiler is not started");
    REQUIRE_ORDER(!profiler->in_range, "a range is still open");
    profiler->state = CONFIGURED;
    profiler->pass = (profiler->pass + 1) % profiler->config->passes;
    profiler->used_up = mock_machine.config_lasts_one_pass;
    p->passIndex = profiler->pass;
    p->targetNestingLevel = 1;
    p->isAllPassSubmitted = profiler->pass == 0;
    return CUPTI_SUCCESS;
}

static void decode(const CUpti_RangeProfiler_Object *profiler, const struct range *counted, struct counter_data *data)
{
    struct range *range = &data->ranges[data->range_count++];
    *range = (struct range){.nanoseconds = counted->nanoseconds};
    for (int i = 0; i < data->metrics.count; i++) {
        int index = find_metric(&profiler->config->metrics, data->metrics.names[i]);
        if (index >= 0) {
            range->totals[i] = counted->totals[index];
            range->totals[i].collected = profiler->pass == 0;
        }
    }
}

CUptiResult cuptiRangeProfilerDecodeData(CUpti_RangeProfiler_DecodeData_Params *p)
{
    ENTER_WITH_PROFILER(p, CUpti_RangeProfiler_DecodeData_Params);
    REQUIRE_ORDER(profiler->state == CONFIGURED, "the profiler is not stopped");
    TRY(check_images(profiler));
    struct counter_data *data = (void *)profiler->settings.pCounterDataImage;
    for (size_t i = 0; i < profiler->range_count; i++) {
        if (data->range_count < data->capacity && mock_machine.ranges_to_drop == 0) {
            decode(profiler, &profiler->ranges[i], data);
            continue;
        }
        mock_machine.ranges_to_drop -= mock_machine.ranges_to_drop > 0;
        profiler->dropped++;
    }
    p->numOfRangeDropped = profiler->dropped;
    profiler->range_count = profiler->dropped = 0;
    return CUPTI_SUCCESS;
}
