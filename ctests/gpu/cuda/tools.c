/* Counting beside another tool, and from inside its launch callback, as HPCToolkit does. */
#include "other_tool.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

struct tool {
    int set, kernels;
    long long values[8][2];
};

static void at_launch(void *argument, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data)
{
    struct tool *tool = argument;
    (void)domain, (void)id;
    if (((const CUpti_CallbackData *)data)->callbackSite == CUPTI_API_EXIT) {
        CHECK_OK(PAPI_stop(tool->set, tool->values[tool->kernels++]));
        return;
    }
    if (tool->set == PAPI_NULL)
        tool->set = SET_OF(INSTRUCTIONS, KERNEL_TIME);
    CHECK_OK(PAPI_start(tool->set));
}

static void check_that_the_tool_counts_each_kernel(int set)
{
    struct tool tool = {.set = set};
    CUpti_SubscriberHandle subscriber;
    CHECK_CU(cuptiSubscribe(&subscriber, at_launch, &tool));
    CHECK_CU(cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel));
    for (int i = 0; i < LENGTH(tool.values); i++)
        launch(i % 2 ? &large : &small);
    CHECK_EQ(tool.kernels, LENGTH(tool.values));
    for (int i = 0; i < tool.kernels; i++) {
        CHECK_EQ(tool.values[i][0], i % 2 ? LARGE_INSTRUCTIONS : SMALL_INSTRUCTIONS);
        CHECK_EQ(tool.values[i][1], i % 2 ? LARGE_TIME : SMALL_TIME);
    }
    CHECK_EQ(mock_calls("cuptiSubscribe"), 1);
}

TEST(a_tool_subscribes_after_the_set_has_counted)
{
    init_with_device();
    int set = SET_OF(INSTRUCTIONS, KERNEL_TIME);
    CHECK_OK(PAPI_start(set));
    CHECK_OK(PAPI_stop(set, NULL));
    check_that_the_tool_counts_each_kernel(set);
}

TEST(a_tool_makes_its_set_inside_the_first_callback)
{
    init_with_device();
    check_that_the_tool_counts_each_kernel(PAPI_NULL);
}

TEST(records_that_another_tool_takes_are_an_error_and_not_a_zero)
{
    long long value;
    init_with_device();
    int set = SET_OF(LAUNCHES);
    CHECK_OK(PAPI_start(set));
    CHECK_EQ(read_one(set), 0);
    take_the_records();
    launch(&small);
    CHECK_STATUS(PAPI_stop(set, &value), PAPI_ECLOST);
    CHECK_EQ(count_kernel(set, &small), 1);
}

TEST(a_cupti_that_cannot_show_who_has_the_records_raises_no_false_alarm)
{
    mock_machine.dumps_devices_once = true;
    init_with_device();
    int set = SET_OF(LAUNCHES);
    CHECK_OK(PAPI_start(set));
    CHECK_EQ(read_one(set), 0);
    launch(&small);
    CHECK_EQ(stop_one(set), 1);
}

TEST(a_cupti_that_cannot_show_who_has_the_records_gives_no_silent_zero)
{
    char warning[256] = "";
    mock_machine.dumps_devices_once = true;
    init_with_device();
    int set = SET_OF(LAUNCHES), errors = dup(STDERR_FILENO), capture = memfd_create("stderr", 0);
    CHECK(errors >= 0 && dup2(capture, STDERR_FILENO) >= 0);
    long long counted = count_kernel(set, &small), early_bytes = lseek(capture, 0, SEEK_CUR);
    CHECK_OK(PAPI_start(set));
    take_the_records();
    launch(&small);
    CHECK_OK(PAPI_stop(set, NULL));
    CHECK(dup2(errors, STDERR_FILENO) >= 0);
    CHECK_EQ(counted, 1);
    CHECK_EQ(early_bytes, 0);
    CHECK(pread(capture, warning, sizeof warning - 1, 0) > 0 && strstr(warning, "another tool"));
}

static void make_a_set(void *calls, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data)
{
    (void)domain, (void)id, (void)data;
    destroy_set(empty_set());
    ++*(int *)calls;
}

TEST(a_tool_may_call_the_library_when_it_hears_of_a_context_that_the_library_makes)
{
    int calls = 0;
    CUpti_SubscriberHandle subscriber;
    init_library();
    CHECK_CU(cuptiSubscribe(&subscriber, make_a_set, &calls));
    CHECK_CU(cuptiEnableDomain(1, subscriber, CUPTI_CB_DOMAIN_RESOURCE));
    int set = SET_OF(INSTRUCTIONS);
    CHECK_OK(PAPI_start(set));
    CHECK(calls > 0);
}
