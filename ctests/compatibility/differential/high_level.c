/* Regions and rates: return codes, and the state that they leave the library in. */
#include "transcript.h"

#include <stdlib.h>
#include <unistd.h>

int main(void)
{
    float real_time = -1, processor_time, rate = -1;
    long long count = -1, cycles;
    begin_transcript();
    setenv("PAPI_EVENTS", "perf::PERF_COUNT_SW_TASK_CLOCK", 1);
    SHOW(PAPI_hl_stop());
    SHOW(PAPI_rate_stop());
    SHOW(PAPI_is_initialized());
    SHOW(PAPI_flops_rate(PAPI_TOT_INS, &real_time, &processor_time, &count, &rate));
    SHOW(PAPI_flips_rate(PAPI_FP_OPS, &real_time, &processor_time, &count, &rate));
    SHOW(PAPI_ipc(&real_time, &processor_time, &count, &rate));
    SHOW(real_time + rate + count);
    SHOW(PAPI_is_initialized());
    SHOW(PAPI_thread_id() == (unsigned long)getpid());
    SHOW(PAPI_epc(0, &real_time, &processor_time, &cycles, &cycles, &count, &rate));
    SHOW(PAPI_rate_stop());
    SHOW(PAPI_rate_stop());
    /* The reports are another test's concern, so the program ends without one. */
    char folder[] = "/tmp/rpapi-test-XXXXXX", command[64];
    CHECK(mkdtemp(folder) && chdir(folder) == 0);
    SHOW(PAPI_hl_region_begin("region"));
    SHOW(PAPI_hl_read("region"));
    SHOW(PAPI_hl_region_end("region"));
    SHOW(PAPI_is_initialized());
    SHOW(PAPI_hl_stop());
    SHOW(PAPI_hl_stop());
    SHOW(PAPI_hl_region_begin("region"));
    SHOW(PAPI_hl_region_end("region"));
    snprintf(command, sizeof command, "rm -r %s", folder);
    _exit(system(command) != 0);
}
