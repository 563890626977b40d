/* Fortran's rate subroutines, called as a Fortran compiler calls them. */
#include "instructions.h"

#include <stdint.h>

void papif_ipc_(float *, float *, long long *, float *, int *);
void papif_flips_(float *, float *, long long *, float *, int *);
void papif_flops_(float *, float *, long long *, float *, int *);
void papif_epc_(const int *, float *, float *, long long *, long long *, long long *, float *, int *);
void papif_flips_rate_(const int *, float *, float *, long long *, float *, int *);
void papif_flops_rate_(const int *, float *, float *, long long *, float *, int *);
void papif_rate_stop_(int *);

enum { ITERATIONS = 1000000 };

static float real_time, process_time, rate;
static long long count, reference_cycles, cycles;
static int check;

static void check_loop_and_stop(void)
{
    CHECK_OK(check);
    CHECK_RANGE(count, 2 * ITERATIONS, 3 * ITERATIONS);
    CHECK(real_time > 0 && rate > 0);
    papif_rate_stop_(&check);
    CHECK_OK(check);
}

TEST(ipc_counts_a_loop)
{
    init_hardware();
    for (int call = 0; call < 2; call++) {
        run_loop(ITERATIONS);
        papif_ipc_(&real_time, &process_time, &count, &rate, &check);
    }
    check_loop_and_stop();
}

TEST(epc_takes_its_event_by_reference_or_by_value)
{
    const int *events[] = {&(int){PAPI_TOT_INS}, (int *)(intptr_t)PAPI_TOT_INS, (int *)(uintptr_t)(unsigned)PAPI_TOT_INS, 0};
    init_hardware();
    for (int i = 0; i < LENGTH(events); i++) {
        for (int call = 0; call < 2; call++) {
            run_loop(ITERATIONS);
            papif_epc_(events[i], &real_time, &process_time, &reference_cycles, &cycles, &count, &rate, &check);
        }
        CHECK(cycles > 0);
        check_loop_and_stop();
    }
}

/* A rate starts exactly if this CPU has its preset. */
static void check_started(int preset)
{
    CHECK_STATUS(check, PAPI_query_event(preset));
    PAPI_rate_stop();
}

TEST(each_floating_point_rate_asks_for_its_own_presets)
{
    init_hardware();
    papif_flips_rate_(&(int){PAPI_FP_INS}, &real_time, &process_time, &count, &rate, &check);
    check_started(PAPI_FP_INS);
    papif_flops_rate_(&(int){PAPI_FP_OPS}, &real_time, &process_time, &count, &rate, &check);
    check_started(PAPI_FP_OPS);
    papif_flips_(&real_time, &process_time, &count, &rate, &check);
    check_started(PAPI_FP_INS);
    papif_flops_(&real_time, &process_time, &count, &rate, &check);
    check_started(PAPI_FP_OPS);
    papif_flops_rate_(&(int){PAPI_FP_INS}, &real_time, &process_time, &count, &rate, &check);
    CHECK_STATUS(check, PAPI_ENOEVNT);
}
