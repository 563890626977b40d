/* The mock itself, without the library: it takes the right sequence and rejects wrong ones. */
#include "gpu.h"

#include <sys/wait.h>
#include <unistd.h>

#define MUST CHECK_CU
#include "../device/ranges.h"

#define CHECK_MISUSE(call, complaint) \
    (mock_expect_misuse(), CHECK((call) != 0), CHECK_CONTAINS(mock_misuse(), complaint))

static void enable_on_device(void)
{
    CUcontext context = use_device(0);
    CHECK_CU(cuptiProfilerInitialize(PARAMETERS(CUpti_Profiler_Initialize_Params)));
    enable(context);
}

TEST(wrong_order_is_rejected_and_only_synchronized_work_is_counted)
{
    double value;
    enable_on_device();
    make_config("GH100", NULL);
    CHECK_MISUSE(RANGE_CALL(Start), "no configuration");
    CHECK_CU(configure());
    CHECK_MISUSE(RANGE_CALL(PushRange, .pRangeName = "range"), "not started");
    CHECK_CU(RANGE_CALL(Start));
    CHECK_MISUSE(RANGE_CALL(PopRange), "no range is open");
    CHECK_CU(RANGE_CALL(PushRange, .pRangeName = "range"));
    launch(&small);
    CHECK_CU(cuCtxSynchronize());
    launch(&large);
    CHECK_MISUSE(RANGE_CALL(Stop), "still open");
    CHECK_CU(RANGE_CALL(PopRange));
    CHECK_MISUSE(RANGE_CALL(DecodeData), "not stopped");
    CHECK_CU(RANGE_CALL(Stop));
    CHECK_MISUSE(evaluate(&value), "was it decoded");
    CHECK_CU(RANGE_CALL(DecodeData));
    CHECK_CU(evaluate(&value));
    CHECK_EQ(value, SMALL_INSTRUCTIONS);
    CHECK_CU(RANGE_CALL(Disable));
    CHECK_MISUSE(RANGE_CALL(Start), "disabled");
}

TEST(wrong_sizes_contexts_and_images_are_rejected)
{
    enable_on_device();
    CUpti_RangeProfiler_Stop_Params padded = {.structSize = sizeof padded, .pRangeProfilerObject = profiler};
    CHECK_MISUSE(cuptiRangeProfilerStop(&padded), "structSize");
    CHECK_MISUSE(RANGE_CALL(Start, .pPriv = &padded), "pPriv");
    make_config("GA100", NULL);
    CHECK_MISUSE(configure(), "another chip");
    free(config);
    make_config("GH100", NULL);
    CHECK_CU(configure());
    config[0]++;
    CHECK_MISUSE(RANGE_CALL(Start), "moved or changed");
    use_device(1);
    CHECK_MISUSE(RANGE_CALL(Disable), "not current");
}

TEST(a_misuse_ends_the_process)
{
    int status;
    pid_t child = fork();
    if (child == 0) {
        cuptiProfilerInitialize(PARAMETERS(CUpti_Profiler_Initialize_Params));
        _exit(EXIT_SUCCESS);
    }
    CHECK(waitpid(child, &status, 0) == child && WIFEXITED(status) && WEXITSTATUS(status) == EXIT_FAILURE);
}
