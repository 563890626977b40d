/* usage: probe METRIC [FOLDER]
 *
 * Asks CUPTI itself what its headers leave open: which call fails without permission, how many passes
 * METRIC takes, and whether a second range needs the configuration again. Saves the images in FOLDER. */
#include "work.h"

#include <cupti_target.h>
#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MUST(call) must(call, #call)
/* The runtime has loaded the driver, whose library the linker need not have found. */
#define DRIVER(function) ((__typeof__(&function))dlsym(dlopen("libcuda.so.1", RTLD_LAZY), #function))

static void must(int status, const char *call)
{
    const char *name = "unknown";
    if (status == 0)
        return;
    cuptiGetResultString(status, &name);
    printf("the first call to fail is %.*s: %d (%s)\n", (int)strcspn(call, ","), call, status, name);
    exit(EXIT_FAILURE);
}

#include "ranges.h"

enum { MAX_PASSES = 64 };

static void save(const char *folder, const char *kind, const uint8_t *bytes, size_t size)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s.%s", folder, metric, kind);
    FILE *file = fopen(path, "wb");
    if (!file || fwrite(bytes, 1, size, file) != size || fclose(file) != 0) {
        perror(path);
        exit(EXIT_FAILURE);
    }
}

static size_t scheduled_passes(void)
{
    __auto_type asked =
        PARAMETERS(CUpti_Profiler_Host_GetNumOfPasses_Params, .configImageSize = config_size, .pConfigImage = config);
    MUST(cuptiProfilerHostGetNumOfPasses(asked));
    return asked->numOfPasses;
}

static void count(void (*work)(void))
{
    double value;
    int passes = 0;
    __auto_type stopped = RANGE_PARAMETERS(Stop);
    for (; !stopped->isAllPassSubmitted && passes < MAX_PASSES; passes++) {
        MUST(RANGE_CALL(Start));
        MUST(RANGE_CALL(PushRange, .pRangeName = "probe"));
        work();
        MUST(DRIVER(cuCtxSynchronize)());
        MUST(RANGE_CALL(PopRange));
        MUST(cuptiRangeProfilerStop(stopped));
    }
    MUST(RANGE_CALL(DecodeData));
    MUST(evaluate(&value));
    printf("%.17g, in %d passes\n", value, passes);
}

int main(int argc, char **argv)
{
    CUcontext context;
    if (argc < 2) {
        fputs("usage: probe METRIC [FOLDER]\n", stderr);
        return EXIT_FAILURE;
    }
    metric = argv[1];
    setvbuf(stdout, NULL, _IONBF, 0);
    prepare_device(0);
    MUST(DRIVER(cuCtxGetCurrent)(&context));
    MUST(cuptiProfilerInitialize(PARAMETERS(CUpti_Profiler_Initialize_Params)));
    __auto_type chip = PARAMETERS(CUpti_Device_GetChipName_Params);
    MUST(cuptiDeviceGetChipName(chip));
    __auto_type available = PARAMETERS(CUpti_Profiler_GetCounterAvailability_Params, .ctx = context);
    MUST(cuptiProfilerGetCounterAvailability(available));
    available->pCounterAvailabilityImage = malloc(available->counterAvailabilityImageSize);
    MUST(cuptiProfilerGetCounterAvailability(available));

    make_config(chip->pChipName, NULL);
    printf("passes on %s: %zu by the chip's name, ", chip->pChipName, scheduled_passes());
    make_config(chip->pChipName, available->pCounterAvailabilityImage);
    printf("%zu with this device's counters\n", scheduled_passes());

    enable(context);
    MUST(configure());
    printf("the short chain: ");
    count(run_short_chain);
    if (argc > 2) {
        save(argv[2], "availability", available->pCounterAvailabilityImage, available->counterAvailabilityImageSize);
        save(argv[2], "config", config, config_size);
        save(argv[2], "data", data, data_size);
    }
    printf("the long chain, with the configuration set again: ");
    clear_data();
    MUST(configure());
    count(run_long_chain);
    printf("the short chain, without setting it again: ");
    clear_data();
    count(run_short_chain);
    MUST(RANGE_CALL(Disable));
    return EXIT_SUCCESS;
}
