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

int count_devices(void) { return 2; }
void prepare_device(int device) { use_device(device); }
void run_short_chain(void) { launch(&short_chain); }
void run_long_chain(void) { launch(&long_chain); }
void run_short_chain_of_doubles(void) { launch(&chain_of_doubles); }
void run_copy_kernel(void) { launch(&copy); }

void run_graph(void)
{
    CUstream stream = begin_capture();
    for (int i = 0; i < GRAPH_KERNELS; i++)
        launch_on(stream, &short_chain);
    CHECK_CU(cuGraphLaunch(end_capture(stream), stream));
}

void run_copies(size_t bytes)
{
    CHECK_CU(cuMemcpyHtoDAsync(0, NULL, bytes, NULL));
    CHECK_CU(cuMemcpyDtoHAsync(NULL, 0, 2 * bytes, NULL));
    CHECK_CU(cuMemcpyDtoDAsync(0, 0, 3 * bytes, NULL));
}
