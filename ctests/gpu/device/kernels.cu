#include "work.h"

#include <cstdio>
#include <cstdlib>
#include <vector>

#define MUST(call) must(call, #call)

static void must(cudaError_t status, const char *call)
{
    if (status == cudaSuccess)
        return;
    bool no_driver = status == cudaErrorInsufficientDriver;
    fprintf(stderr, "%s: %s\n", call,
            no_driver ? "NVIDIA's driver is missing, or older than nvcc" : cudaGetErrorString(status));
    exit(EXIT_FAILURE);
}

/* The factor is an argument and the result is stored, so that the compiler can leave nothing out. */
template <typename Real, int LENGTH> __global__ void chain(Real *results, Real factor)
{
    unsigned thread = blockIdx.x * blockDim.x + threadIdx.x;
    Real value = results[thread];
#pragma unroll
    for (int i = 0; i < LENGTH; i++)
        value = fma(value, factor, value);
    results[thread] = value;
}

__global__ void copy(uint4 *to, const uint4 *from)
{
    unsigned thread = blockIdx.x * blockDim.x + threadIdx.x;
    to[thread] = from[thread];
}

__global__ void hold(const volatile int *is_released)
{
    while (!*is_released)
        continue;
}

struct Device {
    void *source, *target;
    cudaStream_t stream;
    cudaGraphExec_t graph, captured;
    int *is_released;
};
static std::vector<Device> devices;
static Device *current;

template <typename Real, int LENGTH> static void run_chain()
{
    chain<Real, LENGTH><<<BLOCKS, BLOCK_THREADS, 0, current->stream>>>(static_cast<Real *>(current->target), Real(0.5));
    MUST(cudaGetLastError());
}

void run_short_chain() { run_chain<float, SHORT_CHAIN>(); }
void run_long_chain() { run_chain<float, LONG_CHAIN>(); }
void run_short_chain_of_doubles() { run_chain<double, SHORT_CHAIN>(); }
void run_graph() { MUST(cudaGraphLaunch(current->graph, current->stream)); }

void run_captured() { MUST(cudaGraphLaunch(current->captured, current->stream)); }

void capture(void (*work)())
{
    cudaGraph_t graph;
    MUST(cudaStreamBeginCapture(current->stream, cudaStreamCaptureModeGlobal));
    work();
    MUST(cudaStreamEndCapture(current->stream, &graph));
    MUST(cudaGraphInstantiateWithFlags(&current->captured, graph, 0));
}

void run_held_kernel()
{
    *current->is_released = 0;
    hold<<<1, 1, 0, current->stream>>>(current->is_released);
    MUST(cudaGetLastError());
}

void release_kernel() { *static_cast<volatile int *>(current->is_released) = 1; }

void reset_device()
{
    MUST(cudaDeviceReset());
    *current = Device();
    prepare_device(current - devices.data());
}

void run_copy_kernel()
{
    copy<<<BUFFER_BYTES / sizeof(uint4) / BLOCK_THREADS, BLOCK_THREADS, 0, current->stream>>>(
        static_cast<uint4 *>(current->target), static_cast<const uint4 *>(current->source));
    MUST(cudaGetLastError());
}

void wait_for_device() { MUST(cudaDeviceSynchronize()); }

long long time_of_copy_kernel()
{
    cudaEvent_t start, end;
    float milliseconds;
    MUST(cudaEventCreate(&start));
    MUST(cudaEventCreate(&end));
    MUST(cudaEventRecord(start, current->stream));
    run_copy_kernel();
    MUST(cudaEventRecord(end, current->stream));
    wait_for_device();
    MUST(cudaEventElapsedTime(&milliseconds, start, end));
    return milliseconds * 1e6;
}

void run_copies(size_t bytes)
{
    std::vector<char> host(2 * bytes);
    MUST(cudaMemcpy(current->target, host.data(), bytes, cudaMemcpyHostToDevice));
    MUST(cudaMemcpy(host.data(), current->source, 2 * bytes, cudaMemcpyDeviceToHost));
    MUST(cudaMemcpy(current->target, current->source, 3 * bytes, cudaMemcpyDeviceToDevice));
}

int count_devices()
{
    int count;
    MUST(cudaGetDeviceCount(&count));
    return count;
}

void prepare_device(int device)
{
    devices.resize(count_devices());
    MUST(cudaSetDevice(device));
    current = &devices[device];
    if (current->source)
        return;
    MUST(cudaMalloc(&current->source, BUFFER_BYTES));
    MUST(cudaMalloc(&current->target, BUFFER_BYTES));
    MUST(cudaStreamCreate(&current->stream));
    MUST(cudaMallocHost(&current->is_released, sizeof(int)));
    capture([] {
        for (int i = 0; i < GRAPH_KERNELS; i++)
            run_short_chain();
    });
    current->graph = current->captured;
    MUST(cudaDeviceSynchronize());
}
