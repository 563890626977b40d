/* libcuda.so.1: launches, copies, graphs and synchronization. Copies move no data, and the streams of a
 * context share one queue. */
#include "model.h"

#include <cupti.h>
#include <stdlib.h>

enum { BYTES_PER_NANOSECOND = 16, GAP_NANOSECONDS = 500, MAX_GRAPH_KERNELS = 16 };

/* It serves as its own executable form. */
struct CUgraph_st {
    int count;
    const struct mock_kernel *kernels[MAX_GRAPH_KERNELS];
};

struct CUstream_st {
    CUcontext context;
    CUgraph capture;
};

static int captures;

/* What a subscriber is told of the entry point that uses this. */
#define CALL(name, ...) \
    (&(struct api_call){.id = CUPTI_DRIVER_TRACE_CBID_##name, .function = #name, \
                        .arguments = &(name##_params){__VA_ARGS__}})

void driver_run_queue(CUcontext context)
{
    static uint64_t now = 1000000;
    for (struct operation *operation; (operation = context->first_queued); free(operation)) {
        context->first_queued = operation->next;
        operation->start = now + GAP_NANOSECONDS;
        now = operation->end = operation->start +
            (operation->kernel ? operation->kernel->nanoseconds : 1 + operation->bytes / BYTES_PER_NANOSECOND);
        if (driver_hooks)
            driver_hooks->executed(operation);
    }
    if (driver_hooks)
        driver_hooks->synchronized();
}

static CUresult announce(struct api_call *call)
{
    static uint32_t last_correlation;
    TRY(driver_check_context(driver_current_context()));
    call->context = driver_current_context();
    call->correlation = ++last_correlation;
    /* CUPTI does not promise to clear it. */
    call->correlation_data = 1;
    if (driver_hooks)
        driver_hooks->api_call(call, false);
    REQUIRE(driver_current_context() == call->context, CUDA_ERROR_INVALID_CONTEXT,
            "a callback left another context current");
    return CUDA_SUCCESS;
}

static CUresult conclude(struct api_call *call, CUresult result)
{
    call->result = result;
    if (driver_hooks)
        driver_hooks->api_call(call, true);
    return result;
}

static bool is_created(CUstream stream)
{
    return stream && stream != CU_STREAM_LEGACY && stream != CU_STREAM_PER_THREAD;
}

static void queue(const struct api_call *call, CUstream stream, struct operation fields)
{
    struct operation *operation = malloc(sizeof *operation);
    *operation = fields;
    CUcontext context = operation->context = is_created(stream) ? stream->context : call->context;
    operation->correlation = call->correlation;
    if (driver_hooks)
        driver_hooks->queued(operation);
    *(context->first_queued ? &context->last_queued->next : &context->first_queued) = operation;
    context->last_queued = operation;
}

static CUresult launch(struct api_call *call, CUfunction function, unsigned blocks, CUstream stream)
{
    const struct mock_kernel *kernel = (const struct mock_kernel *)function;
    REQUIRE(kernel, CUDA_ERROR_INVALID_HANDLE, "the kernel is null");
    call->symbol = kernel->name;
    TRY(announce(call));
    CUgraph graph = is_created(stream) ? stream->capture : NULL;
    if (blocks == 0 || (graph && graph->count == MAX_GRAPH_KERNELS))
        return conclude(call, CUDA_ERROR_INVALID_VALUE);
    if (graph)
        graph->kernels[graph->count++] = kernel;
    else
        queue(call, stream, (struct operation){.kernel = kernel});
    return conclude(call, CUDA_SUCCESS);
}

CUresult cuCtxSynchronize(void)
{
    ENTER();
    TRY(driver_check_context(driver_current_context()));
    REQUIRE(captures == 0, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "this spoils the graph that is being captured");
    if (mock_machine.nests_calls)
        launch(CALL(cuLaunchKernel, 0), (CUfunction)&(struct mock_kernel){.name = "refused"}, 0, NULL);
    driver_run_queue(driver_current_context());
    return CUDA_SUCCESS;
}

/* What follows the name is the last parameter, for the functions that have one more. */
#define DEFINE_LAUNCH(name, ...) \
    CUresult name(CUfunction f, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned x, unsigned y, unsigned z, \
                  unsigned shared, CUstream stream, void **parameters __VA_OPT__(, void **__VA_ARGS__)) \
    { \
        ENTER(); \
        return launch(CALL(name, f, grid_x, grid_y, grid_z, x, y, z, shared, stream, parameters, __VA_ARGS__), f, \
                      grid_x, stream); \
    }
DEFINE_LAUNCH(cuLaunchKernel, extra)
DEFINE_LAUNCH(cuLaunchKernel_ptsz, extra)
DEFINE_LAUNCH(cuLaunchCooperativeKernel)
DEFINE_LAUNCH(cuLaunchCooperativeKernel_ptsz)

#define DEFINE_EXTENDED_LAUNCH(name) \
    CUresult name(const CUlaunchConfig *config, CUfunction f, void **parameters, void **extra) \
    { \
        ENTER(); \
        REQUIRE(config, CUDA_ERROR_INVALID_VALUE, "the configuration is null"); \
        return launch(CALL(name, config, f, parameters, extra), f, config->gridDimX, config->hStream); \
    }
DEFINE_EXTENDED_LAUNCH(cuLaunchKernelEx)
DEFINE_EXTENDED_LAUNCH(cuLaunchKernelEx_ptsz)

CUresult cuStreamCreate(CUstream *stream, unsigned flags)
{
    ENTER();
    (void)flags;
    TRY(driver_check_context(driver_current_context()));
    *stream = calloc(1, sizeof **stream);
    (*stream)->context = driver_current_context();
    return CUDA_SUCCESS;
}

CUresult cuStreamGetCtx(CUstream stream, CUcontext *context)
{
    ENTER();
    *context = is_created(stream) ? stream->context : driver_current_context();
    return driver_check_context(*context);
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus *status)
{
    ENTER();
    *status = is_created(stream) && stream->capture ? CU_STREAM_CAPTURE_STATUS_ACTIVE : CU_STREAM_CAPTURE_STATUS_NONE;
    return CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode)
{
    ENTER();
    struct api_call *call = CALL(cuStreamBeginCapture_v2, stream, mode);
    TRY(announce(call));
    if (!is_created(stream) || stream->capture)
        return conclude(call, CUDA_ERROR_ILLEGAL_STATE);
    stream->capture = calloc(1, sizeof *stream->capture);
    captures++;
    return conclude(call, CUDA_SUCCESS);
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph)
{
    ENTER();
    struct api_call *call = CALL(cuStreamEndCapture, stream, graph);
    TRY(announce(call));
    if (!is_created(stream) || !stream->capture)
        return conclude(call, CUDA_ERROR_ILLEGAL_STATE);
    *graph = stream->capture;
    stream->capture = NULL;
    captures--;
    return conclude(call, CUDA_SUCCESS);
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *executable, CUgraph graph, unsigned long long flags)
{
    ENTER();
    (void)flags;
    *executable = (CUgraphExec)graph;
    return CUDA_SUCCESS;
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream)
{
    ENTER();
    CUgraph graph = (CUgraph)executable;
    struct api_call *call = CALL(cuGraphLaunch, executable, stream);
    TRY(announce(call));
    for (int i = 0; i < graph->count; i++) {
        if (mock_machine.nests_calls)
            launch(CALL(cuLaunchKernel, 0), (CUfunction)graph->kernels[i], 1, stream);
        else
            queue(call, stream, (struct operation){.kernel = graph->kernels[i]});
    }
    return conclude(call, CUDA_SUCCESS);
}

static CUresult copy(struct api_call *call, CUstream stream, struct operation fields)
{
    TRY(announce(call));
    queue(call, stream, fields);
    return conclude(call, CUDA_SUCCESS);
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void *from, size_t bytes, CUstream stream)
{
    ENTER();
    return copy(CALL(cuMemcpyHtoDAsync_v2, to, from, bytes, stream), stream,
                (struct operation){.direction = TO_DEVICE, .bytes = bytes});
}

CUresult cuMemcpyDtoHAsync(void *to, CUdeviceptr from, size_t bytes, CUstream stream)
{
    ENTER();
    return copy(CALL(cuMemcpyDtoHAsync_v2, to, from, bytes, stream), stream,
                (struct operation){.direction = TO_HOST, .bytes = bytes});
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream)
{
    ENTER();
    return copy(CALL(cuMemcpyDtoDAsync_v2, to, from, bytes, stream), stream,
                (struct operation){.direction = WITHIN_DEVICE, .bytes = bytes});
}

CUresult cuMemcpyPeerAsync(CUdeviceptr to, CUcontext to_context, CUdeviceptr from, CUcontext from_context, size_t bytes,
                           CUstream stream)
{
    ENTER();
    TRY(driver_check_context(to_context));
    REQUIRE(from_context == driver_current_context(), CUDA_ERROR_INVALID_CONTEXT,
            "the mock copies from the current context");
    return copy(CALL(cuMemcpyPeerAsync, to, to_context, from, from_context, bytes, stream), stream,
                (struct operation){.direction = TO_PEER, .peer = to_context, .bytes = bytes});
}
