/* libcupti.so: the host API. NVIDIA's library does the work; the mock checks the calls, and notes
 * which metrics each configuration image collects. */
#include "cupti_model.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static struct host {
    struct host *next;
    CUpti_Profiler_Host_Object *real;
    char chip[16];
    struct metrics metrics;
} *hosts;
static struct config *configs;

/* The link that points to the object's entry, or to null. */
static struct host **link_to(const CUpti_Profiler_Host_Object *object)
{
    struct host **link = &hosts;
    while (*link && (*link)->real != object)
        link = &(*link)->next;
    return link;
}

const char *chip_of_host(const CUpti_Profiler_Host_Object *object)
{
    return *link_to(object) ? (*link_to(object))->chip : NULL;
}

const struct config *find_config(const uint8_t *image, size_t size)
{
    const struct config *config = configs;
    while (config && !(config->size == size && memcmp(config->image, image, size) == 0))
        config = config->next;
    return config;
}

#define ENTER_WITH_HOST(p, type) \
    ENTER_WITH(p, type); \
    REQUIRE_VALID(*link_to(p->pHostObject), "the host object is not a live one")

#define FORWARD(function, type) \
    CUptiResult function(type *p) \
    { \
        ENTER_WITH_HOST(p, type); \
        return REAL(function)(p); \
    }

FORWARD(cuptiProfilerHostGetBaseMetrics, CUpti_Profiler_Host_GetBaseMetrics_Params)
FORWARD(cuptiProfilerHostGetSubMetrics, CUpti_Profiler_Host_GetSubMetrics_Params)
FORWARD(cuptiProfilerHostGetMetricProperties, CUpti_Profiler_Host_GetMetricProperties_Params)
FORWARD(cuptiProfilerHostGetConfigImageSize, CUpti_Profiler_Host_GetConfigImageSize_Params)

CUptiResult cuptiProfilerHostGetSupportedChips(CUpti_Profiler_Host_GetSupportedChips_Params *p)
{
    ENTER_WITH(p, CUpti_Profiler_Host_GetSupportedChips_Params);
    return REAL(cuptiProfilerHostGetSupportedChips)(p);
}

CUptiResult cuptiProfilerHostGetNumOfPasses(CUpti_Profiler_Host_GetNumOfPasses_Params *p)
{
    ENTER_WITH(p, CUpti_Profiler_Host_GetNumOfPasses_Params);
    REQUIRE_VALID(p->pConfigImage && find_config(p->pConfigImage, p->configImageSize),
                  "this is not a configuration image");
    return REAL(cuptiProfilerHostGetNumOfPasses)(p);
}

CUptiResult cuptiProfilerHostInitialize(CUpti_Profiler_Host_Initialize_Params *p)
{
    ENTER_WITH(p, CUpti_Profiler_Host_Initialize_Params);
    REQUIRE_VALID(p->profilerType == CUPTI_PROFILER_TYPE_RANGE_PROFILER, "the mock has only the range profiler");
    REQUIRE_VALID(p->pChipName, "the chip's name is null");
    const struct availability *available = (const void *)p->pCounterAvailabilityImage;
    if (available) {
        REQUIRE_VALID(strcmp(available->magic, AVAILABILITY_MAGIC) == 0, "this is not an availability image");
        REQUIRE_VALID(strcmp(available->chip, p->pChipName) == 0, "the availability image is of another chip");
    }
    CUpti_Profiler_Host_Initialize_Params real = *p;
    real.pCounterAvailabilityImage = NULL;
    TRY(REAL(cuptiProfilerHostInitialize)(&real));

    struct host *host = calloc(1, sizeof *host);
    host->real = p->pHostObject = real.pHostObject;
    snprintf(host->chip, sizeof host->chip, "%s", p->pChipName);
    *link_to(NULL) = host;
    mock_resources.host_objects++;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiProfilerHostDeinitialize(CUpti_Profiler_Host_Deinitialize_Params *p)
{
    ENTER_WITH_HOST(p, CUpti_Profiler_Host_Deinitialize_Params);
    struct host **link = link_to(p->pHostObject), *host = *link;
    *link = host->next;
    free(host);
    mock_resources.host_objects--;
    return REAL(cuptiProfilerHostDeinitialize)(p);
}

CUptiResult cuptiProfilerHostConfigAddMetrics(CUpti_Profiler_Host_ConfigAddMetrics_Params *p)
{
    ENTER_WITH_HOST(p, CUpti_Profiler_Host_ConfigAddMetrics_Params);
    TRY(REAL(cuptiProfilerHostConfigAddMetrics)(p));
    return add_metrics(&(*link_to(p->pHostObject))->metrics, p->ppMetricNames, p->numMetrics);
}

CUptiResult cuptiProfilerHostGetConfigImage(CUpti_Profiler_Host_GetConfigImage_Params *p)
{
    ENTER_WITH_HOST(p, CUpti_Profiler_Host_GetConfigImage_Params);
    TRY(REAL(cuptiProfilerHostGetConfigImage)(p));
    CUpti_Profiler_Host_GetNumOfPasses_Params passes = {
        .structSize = CUpti_Profiler_Host_GetNumOfPasses_Params_STRUCT_SIZE,
        .configImageSize = p->configImageSize,
        .pConfigImage = p->pConfigImage,
    };
    TRY(REAL(cuptiProfilerHostGetNumOfPasses)(&passes));

    /* Different metrics may need the same counters, and so share an image. */
    const struct host *host = *link_to(p->pHostObject);
    struct config *config = (struct config *)find_config(p->pConfigImage, p->configImageSize);
    if (!config) {
        config = calloc(1, sizeof *config + p->configImageSize);
        config->next = configs;
        config->passes = passes.numOfPasses;
        config->size = p->configImageSize;
        strcpy(config->chip, host->chip);
        memcpy(config->image, p->pConfigImage, config->size);
        configs = config;
    }
    for (int i = 0; i < host->metrics.count; i++)
        TRY(add_metrics(&config->metrics, &(const char *){host->metrics.names[i]}, 1));
    return CUPTI_SUCCESS;
}
