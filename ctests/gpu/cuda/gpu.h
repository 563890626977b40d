/* Kernels with known counts for the mock in ../mocks, whose device 0 is a GH100 and device 1 a GA100. */
#ifndef GPU_H
#define GPU_H

#include "counting.h"
#include "mock.h"

#define INSTRUCTIONS "cuda:::sm__inst_executed:stat=sum"
#define DRAM_BYTES "cuda:::dram__bytes:stat=sum"
/* It needs one pass on both chips. */
#define FMAS "cuda:::sm__sass_thread_inst_executed_op_ffma_pred_on:stat=sum"
#define LAUNCHES "cuda:::kernel_launches"
#define KERNEL_TIME "cuda:::kernel_time"

enum {
    SMALL_INSTRUCTIONS = 100, SMALL_BYTES = 4000, SMALL_FMAS = 20, SMALL_TIME = 1000,
    LARGE_INSTRUCTIONS = 8000, LARGE_BYTES = 36000, LARGE_FMAS = 600, LARGE_TIME = 3000,
};

static const struct mock_kernel small = {"small", SMALL_TIME, {
    {"sm__inst_executed", {10, 20, 30, 40}, 0},
    {"dram__bytes", {1000, 1000, 1000, 1000}, 0},
    {"sm__sass_thread_inst_executed_op_ffma_pred_on", {5, 5, 5, 5}, 0},
    {"sm__sass_thread_inst_executed_op_dfma_pred_on", {7}, 0},
    {"l1tex__t_sector_hit_rate", {90}, 100},
    {"l1tex__t_sectors", {100}, 0},
}};

static const struct mock_kernel large = {"large", LARGE_TIME, {
    {"sm__inst_executed", {1000, 2000, 2000, 3000}, 0},
    {"dram__bytes", {9000, 9000, 9000, 9000}, 0},
    {"sm__sass_thread_inst_executed_op_ffma_pred_on", {150, 150, 150, 150}, 0},
    {"l1tex__t_sector_hit_rate", {160}, 900},
    {"l1tex__t_sectors", {900}, 0},
}};

#define CHECK_CU(call) CHECK_EQ(call, 0)

static inline CUcontext current_context(void)
{
    CUcontext context;
    CHECK_CU(cuCtxGetCurrent(&context));
    return context;
}

/* Makes a device's primary context current, as cudaSetDevice does. */
static inline CUcontext use_device(int device)
{
    CUcontext context;
    CHECK_CU(cuInit(0));
    CHECK_CU(cuDevicePrimaryCtxRetain(&context, device));
    CHECK_CU(cuCtxSetCurrent(context));
    return context;
}

static inline void launch_on(CUstream stream, const struct mock_kernel *kernel)
{
    CHECK_CU(cuLaunchKernel((CUfunction)kernel, 1, 1, 1, 32, 1, 1, 0, stream, NULL, NULL));
}

static inline void launch(const struct mock_kernel *kernel) { launch_on(NULL, kernel); }

static inline CUstream begin_capture(void)
{
    CUstream stream;
    CHECK_CU(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    CHECK_CU(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    return stream;
}

static inline CUgraphExec end_capture(CUstream stream)
{
    CUgraph graph;
    CUgraphExec executable;
    CHECK_CU(cuStreamEndCapture(stream, &graph));
    CHECK_CU(cuGraphInstantiateWithFlags(&executable, graph, 0));
    return executable;
}

static inline void launch_in(CUcontext context, const struct mock_kernel *kernel)
{
    CHECK_CU(cuCtxPushCurrent(context));
    launch(kernel);
    CHECK_CU(cuCtxPopCurrent(NULL));
}

/* Unlike init_papi, this does not need the kernel's counters. */
static inline void init_library(void) { CHECK_EQ(PAPI_library_init(PAPI_VER_CURRENT), PAPI_VER_CURRENT); }

static inline void init_with_device(void)
{
    init_library();
    use_device(0);
}

static inline int empty_set(void)
{
    int set = PAPI_NULL;
    CHECK_OK(PAPI_create_eventset(&set));
    return set;
}

/* Starts a set of one event, launches a kernel, and stops it. */
static inline long long count_kernel(int set, const struct mock_kernel *kernel)
{
    CHECK_OK(PAPI_start(set));
    launch(kernel);
    return stop_one(set);
}

#endif
