/* The work of ../device/work.h on the mock, so that the checks meant for a GPU are themselves tested. */
#include "../cuda/gpu.h"
#include "../device/work.h"

#define CHAIN(operation, length) \
    {"chain", 2000, { \
        {"sm__sass_thread_inst_executed_op_" operation "_pred_on", {THREADS * (length)}, 0}, \
        {"sm__inst_executed", {WARPS * ((length) + 12)}, 0}, \
        {"smsp__average_inst_executed_per_warp", {WARPS * ((length) + 12)}, WARPS}, \
        {"smsp__warps_launched", {WARPS}, 0}, \
    }}

static const struct mock_kernel short_chain = CHAIN("ffma", SHORT_CHAIN), long_chain = CHAIN("ffma", LONG_CHAIN),
                                  chain_of_doubles = CHAIN("dfma", SHORT_CHAIN);
static const struct mock_kernel copy = {"copy", 6000, {
    {"l1tex__t_bytes_pipe_lsu_mem_global_op_ld", {BUFFER_BYTES}, 0},
    {"dram__bytes_read", {BUFFER_BYTES}, 0},
    {"dram__bytes_write", {BUFFER_BYTES}, 0},
}};

static const struct mock_kernel held = {"hold", 1000, {{0}}};

static __thread CUstream stream;
static CUgraphExec captured;
static int waits_before_the_held_kernel;

int count_devices(void) { return 2; }
void prepare_device(int device) { use_device(device); }
void run_short_chain(void) { launch_on(stream, &short_chain); }
void run_long_chain(void) { launch_on(stream, &long_chain); }
void run_short_chain_of_doubles(void) { launch_on(stream, &chain_of_doubles); }
void run_copy_kernel(void) { launch_on(stream, &copy); }
long long time_of_copy_kernel(void) { return copy.nanoseconds; }
void wait_for_device(void) { CHECK_CU(cuCtxSynchronize()); }
void run_captured(void) { CHECK_CU(cuGraphLaunch(captured, NULL)); }

void capture(void (*work)(void))
{
    stream = begin_capture();
    work();
    captured = end_capture(stream);
    stream = NULL;
}

void run_graph(void)
{
    CUstream own = begin_capture();
    for (int i = 0; i < GRAPH_KERNELS; i++)
        launch_on(own, &short_chain);
    CHECK_CU(cuGraphLaunch(end_capture(own), own));
}

void run_held_kernel(void)
{
    launch(&held);
    waits_before_the_held_kernel = mock_calls("cuCtxSynchronize");
}

void release_kernel(void) { CHECK_EQ(mock_calls("cuCtxSynchronize"), waits_before_the_held_kernel); }

void reset_device(void)
{
    CUdevice device;
    CHECK_CU(cuCtxGetDevice(&device));
    CHECK_CU(cuDevicePrimaryCtxReset(device));
    use_device(device);
}

void run_copies(size_t bytes)
{
    CHECK_CU(cuMemcpyHtoDAsync(0, NULL, bytes, NULL));
    CHECK_CU(cuMemcpyDtoHAsync(NULL, 0, 2 * bytes, NULL));
    CHECK_CU(cuMemcpyDtoDAsync(0, 0, 3 * bytes, NULL));
}
