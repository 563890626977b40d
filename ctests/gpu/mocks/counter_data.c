/* libcupti.so: counter data images, and the evaluation of metrics from them. */
#include "cupti_model.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

/* Some base names hold dots themselves. */
const char *suffix_of(const char *name)
{
    static const char *const suffixes[] = {".sum", ".avg", ".min", ".max", ".ratio", ".pct", ".max_rate"};
    for (const char *dot = name; (dot = strchr(dot, '.')); dot++)
        for (size_t i = 0; i < sizeof suffixes / sizeof *suffixes; i++)
            if (strlen(suffixes[i]) == 1 + strcspn(dot + 1, ".") && strncmp(dot, suffixes[i], strlen(suffixes[i])) == 0)
                return dot;
    return name + strlen(name);
}

int find_metric(const struct metrics *metrics, const char *name)
{
    size_t length = suffix_of(name) - name;
    for (int i = 0; i < metrics->count; i++)
        if (strlen(metrics->names[i]) == length && strncmp(metrics->names[i], name, length) == 0)
            return i;
    return -1;
}

CUptiResult add_metrics(struct metrics *metrics, const char **names, size_t count)
{
    REQUIRE_VALID(names && count > 0, "there are no metrics");
    for (size_t i = 0; i < count; i++) {
        if (find_metric(metrics, names[i]) >= 0)
            continue;
        REQUIRE_VALID(metrics->count < MAX_METRICS, "the mock holds no more metrics");
        snprintf(metrics->names[metrics->count++], MAX_NAME, "%.*s", (int)(suffix_of(names[i]) - names[i]), names[i]);
    }
    return CUPTI_SUCCESS;
}

CUptiResult check_counter_data(const uint8_t *image, size_t size)
{
    const struct counter_data *data = (const void *)image;
    REQUIRE_VALID(data && size >= sizeof *data && strcmp(data->magic, COUNTER_DATA_MAGIC) == 0,
                  "this is not an initialised counter data image");
    REQUIRE_VALID(size == sizeof *data + data->capacity * sizeof *data->ranges, "the image has another size");
    return CUPTI_SUCCESS;
}

static CUptiResult find_range(const uint8_t *image, size_t size, size_t index, const struct range **range)
{
    const struct counter_data *data = (const void *)image;
    TRY(check_counter_data(image, size));
    REQUIRE_VALID(index < data->range_count, "the image has no such range; was it decoded?");
    *range = &data->ranges[index];
    return CUPTI_SUCCESS;
}

/* A unit runs at one cycle a nanosecond, and can count one a cycle. */
static CUptiResult evaluate(const struct total *total, double nanoseconds, const char *suffix, double *value)
{
    double sum = 0, least = INFINITY, most = -INFINITY;
    for (int unit = 0; unit < MOCK_UNITS; unit++) {
        sum += total->per_unit[unit];
        least = fmin(least, total->per_unit[unit]);
        most = fmax(most, total->per_unit[unit]);
    }
    if (strcmp(suffix, ".ratio") == 0 || strcmp(suffix, ".pct") == 0) {
        *value = (suffix[1] == 'p' ? 100 : 1) * sum / total->out_of;
        return CUPTI_SUCCESS;
    }
    if (strcmp(suffix, ".max_rate") == 0) {
        *value = 1;
        return CUPTI_SUCCESS;
    }
    REQUIRE(*suffix, CUPTI_ERROR_INVALID_METRIC_NAME, "the name has no rollup");

    bool is_sum = strncmp(suffix, ".sum", 4) == 0;
    double rollup = is_sum                            ? sum
                    : strncmp(suffix, ".avg", 4) == 0 ? sum / MOCK_UNITS
                    : strncmp(suffix, ".min", 4) == 0 ? least
                                                      : most;
    double peak = is_sum ? MOCK_UNITS : 1;
    const char *rate = suffix + 4;
    if (!*rate)
        *value = rollup;
    else if (strcmp(rate, ".per_second") == 0)
        *value = rollup * 1e9 / nanoseconds;
    else if (strcmp(rate, ".per_cycle_elapsed") == 0 || strcmp(rate, ".per_cycle_active") == 0)
        *value = rollup / nanoseconds;
    else if (strcmp(rate, ".pct_of_peak_sustained_elapsed") == 0 || strcmp(rate, ".pct_of_peak_sustained_active") == 0)
        *value = 100 * rollup / (peak * nanoseconds);
    else if (strcmp(rate, ".peak_sustained") == 0)
        *value = peak;
    else if (strcmp(rate, ".peak_sustained_elapsed") == 0 || strcmp(rate, ".peak_sustained_active") == 0)
        *value = peak * nanoseconds;
    else
        REQUIRE(false, CUPTI_ERROR_INVALID_METRIC_NAME, "the mock does not model this sub-metric");
    return CUPTI_SUCCESS;
}

CUptiResult cuptiProfilerHostEvaluateToGpuValues(CUpti_Profiler_Host_EvaluateToGpuValues_Params *p)
{
    ENTER_WITH(p, CUpti_Profiler_Host_EvaluateToGpuValues_Params);
    const struct counter_data *data = (const void *)p->pCounterDataImage;
    const struct range *range;
    REQUIRE_VALID(chip_of_host(p->pHostObject), "the host object is not a live one");
    TRY(find_range(p->pCounterDataImage, p->counterDataImageSize, p->rangeIndex, &range));
    REQUIRE_VALID(strcmp(chip_of_host(p->pHostObject), data->chip) == 0, "the host object is of another chip");
    REQUIRE_VALID(p->ppMetricNames && p->pMetricValues && p->numMetrics > 0, "there are no metrics");
    for (size_t i = 0; i < p->numMetrics; i++) {
        int index = find_metric(&data->metrics, p->ppMetricNames[i]);
        REQUIRE_VALID(index >= 0, "the image has no room for this metric");
        REQUIRE_VALID(range->totals[index].collected, "this metric was not collected in every pass");
        TRY(evaluate(&range->totals[index], range->nanoseconds, suffix_of(p->ppMetricNames[i]), &p->pMetricValues[i]));
    }
    return CUPTI_SUCCESS;
}

CUptiResult cuptiRangeProfilerGetCounterDataInfo(CUpti_RangeProfiler_GetCounterDataInfo_Params *p)
{
    ENTER_WITH(p, CUpti_RangeProfiler_GetCounterDataInfo_Params);
    TRY(check_counter_data(p->pCounterDataImage, p->counterDataImageSize));
    p->numTotalRanges = ((const struct counter_data *)p->pCounterDataImage)->range_count;
    return CUPTI_SUCCESS;
}
