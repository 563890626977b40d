/* GPU work with known counts. kernels.cu does it on a GPU, and ../mocks/known_work.c on the mock.
 * A failure ends the process with the reason. Only the functions that say so wait for a kernel. */
#ifndef WORK_H
#define WORK_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

enum {
    BLOCKS = 1024,
    BLOCK_THREADS = 256,
    THREADS = BLOCKS * BLOCK_THREADS,
    WARPS = THREADS / 32,
    SHORT_CHAIN = 64,
    LONG_CHAIN = 192,
    BUFFER_BYTES = 512 << 20, /* Several times any L2 cache. */
    GRAPH_KERNELS = 5,
};

int count_devices(void);
/* Makes a device current, and gets everything below ready on it. */
void prepare_device(int device);

/* Kernels without a branch, in which each thread executes SHORT_CHAIN or LONG_CHAIN fused
 * multiply-adds. The first two differ in nothing else. */
void run_short_chain(void);
void run_long_chain(void);
void run_short_chain_of_doubles(void);
/* A kernel that loads BUFFER_BYTES once, and stores as many. */
void run_copy_kernel(void);
/* Runs that kernel, waits for it, and gives its nanoseconds by CUDA's own events. */
long long time_of_copy_kernel(void);
void wait_for_device(void);
/* A graph of GRAPH_KERNELS short chains. */
void run_graph(void);

/* Captures the kernels that `work` launches in a graph, which `run_captured` launches. */
void capture(void (*work)(void));
void run_captured(void);
/* A kernel that runs until the host releases it. To wait for the GPU in between would never end. */
void run_held_kernel(void);
void release_kernel(void);
/* Destroys the current device's context, and prepares the device again. */
void reset_device(void);

/* One copy in each direction, of 1, 2 and 3 times `bytes`: to the device, to the host, and within the device. */
void run_copies(size_t bytes);

#ifdef __cplusplus
}
#endif

#endif
