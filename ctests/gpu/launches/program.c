/* usage: program SCENARIO
 *
 * Gives the mocks work from known call paths, for checks.sh to record. */
#include "../cuda/other_tool.h"

#include <cupti.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define SMALL ((CUfunction)&small)

static void first(void) { launch(&small); }

static void second(void)
{
    launch(&large);
    launch(&small);
    launch(&large);
}

static void copies(void)
{
    CHECK_CU(cuMemcpyHtoDAsync(0, NULL, 100, NULL));
    CHECK_CU(cuMemcpyHtoDAsync(0, NULL, 200, NULL));
    CHECK_CU(cuMemcpyDtoHAsync(NULL, 0, 7, NULL));
}

/* It does not wait for its kernels, and prints whether anyone else has. */
static void plain(void)
{
    use_device(0);
    first();
    copies();
    second();
    puts(mock_calls("cuCtxSynchronize") ? "serialized" : "concurrent");
}

static void variants(void)
{
    CUstream stream;
    use_device(0);
    CHECK_CU(cuStreamCreate(&stream, 0));
    CUlaunchConfig config = {.gridDimX = 1, .hStream = stream};
    CHECK_CU(cuLaunchKernel_ptsz(SMALL, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL));
    CHECK_CU(cuLaunchKernelEx(&config, SMALL, NULL, NULL));
    CHECK_CU(cuLaunchKernelEx_ptsz(&config, SMALL, NULL, NULL));
    CHECK_CU(cuLaunchCooperativeKernel(SMALL, 1, 1, 1, 1, 1, 1, 0, stream, NULL));
    CHECK_CU(cuLaunchCooperativeKernel_ptsz(SMALL, 1, 1, 1, 1, 1, 1, 0, stream, NULL));
    CHECK_EQ(cuLaunchKernel((CUfunction)&large, 0, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL), CUDA_ERROR_INVALID_VALUE);
}

/* The frames that nvcc and a static runtime put between `kernel<<<...>>>()` and the driver. */
static const struct mock_kernel mangled = {"_Z6kernelv", 5, {{0}}};
static void libcudart_static_4d8b33a1(void) { cuLaunchKernel((CUfunction)&mangled, 1, 1, 1, 1, 1, 1, 0, 0, 0, 0); }
static void __cudaLaunchKernel(void) { libcudart_static_4d8b33a1(); }
static void _Z25__device_stub__Z6kernelvvv(void) { __cudaLaunchKernel(); }
static void _Z6kernelv(void) { _Z25__device_stub__Z6kernelvvv(); }

static void static_runtime(void)
{
    use_device(0);
    _Z6kernelv();
}

static void beside_a_capture(void)
{
    use_device(0);
    CHECK_EQ(cuStreamBeginCapture(NULL, CU_STREAM_CAPTURE_MODE_GLOBAL), CUDA_ERROR_ILLEGAL_STATE);
    CUstream stream = begin_capture();
    CHECK_EQ(cuStreamEndCapture(NULL, NULL), CUDA_ERROR_ILLEGAL_STATE);
    launch_on(stream, &large);
    second();
    end_capture(stream);
    first();
}

static void nested(void)
{
    mock_machine.nests_calls = true;
    use_device(0);
    CUstream stream = begin_capture();
    launch_on(stream, &small);
    launch_on(stream, &small);
    CHECK_CU(cuGraphLaunch(end_capture(stream), stream));
}

static void foreign_stream(void)
{
    CUstream stream;
    use_device(1);
    CHECK_CU(cuStreamCreate(&stream, 0));
    use_device(0);
    launch_on(stream, &large);
    first();
}

/* Two threads share a context, one has another context on that device, and one another device. */
static void *worker(void *argument)
{
    CUcontext own;
    intptr_t number = (intptr_t)argument;
    if (number == 2)
        CHECK_CU(cuCtxCreate(&own, NULL, 0, 0));
    else
        use_device(number == 3);
    for (int i = 0; i < 50; i++)
        number == 0 ? launch(&large) : launch(&small);
    return NULL;
}

static void threads(void)
{
    pthread_t workers[4];
    CHECK_CU(cuInit(0));
    for (intptr_t i = 0; i < LENGTH(workers); i++)
        CHECK_EQ(pthread_create(&workers[i], NULL, worker, (void *)i), 0);
    for (int i = 0; i < LENGTH(workers); i++)
        CHECK_EQ(pthread_join(workers[i], NULL), 0);
}

static void reset(void)
{
    use_device(0);
    first();
    CHECK_CU(cuDevicePrimaryCtxReset(0));
    use_device(0);
    first();
}

static void wait_for(pid_t child)
{
    int status;
    CHECK_EQ(waitpid(child, &status, 0), child);
    CHECK_EQ(status, 0);
}

/* The first child can use CUDA. The second cannot, and must not charge its parent's work again. */
static void forks(void)
{
    CHECK_EQ(mock_calls("cuInit"), 0);
    pid_t child = fork();
    use_device(0);
    first();
    if (child == 0)
        exit(0);
    wait_for(child);
    if ((child = fork()) == 0)
        exit(0);
    wait_for(child);
}

static void killed(void)
{
    use_device(0);
    first();
    CHECK_CU(cuCtxSynchronize());
    /* The second flush from now has begun only after the first has ended. */
    int flushes = mock_calls("cuptiActivityFlushAll");
    for (int i = 0; i < 3000 && mock_calls("cuptiActivityFlushAll") < flushes + 2; i++)
        usleep(10000);
    raise(SIGKILL);
}

static void ignore(void *argument, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data)
{
    (void)argument, (void)domain, (void)id, (void)data;
}

static void subscribed(void)
{
    CUpti_SubscriberHandle subscriber;
    CHECK_CU(cuptiSubscribe(&subscriber, ignore, NULL));
    plain();
    CHECK_EQ(mock_calls("cuptiActivityRegisterCallbacks"), 0);
}

static void robbed(void)
{
    use_device(0);
    take_the_records();
    first();
    copies();
}

static void dropped(void)
{
    mock_machine.records_to_drop = 1;
    plain();
}

static void untimed(void)
{
    mock_machine.records_without_times = 1;
    plain();
}

static void late(void)
{
    use_device(0);
    atexit(second);
    first();
}

int main(int argc, char **argv)
{
#define SCENARIO(name) {#name, name}
    static const struct {
        const char *name;
        void (*run)(void);
    } scenarios[] = {
        SCENARIO(plain),   SCENARIO(variants), SCENARIO(static_runtime), SCENARIO(beside_a_capture),
        SCENARIO(threads), SCENARIO(reset),    SCENARIO(foreign_stream), SCENARIO(forks),
        SCENARIO(killed),  SCENARIO(robbed),   SCENARIO(subscribed),     SCENARIO(dropped),
        SCENARIO(untimed), SCENARIO(late),     SCENARIO(nested),
    };
    for (int i = 0; argc == 2 && i < LENGTH(scenarios); i++) {
        if (strcmp(argv[1], scenarios[i].name) == 0) {
            unsetenv("MOCK_NO_CONTEXTS");
            scenarios[i].run();
            return 0;
        }
    }
    return 2;
}
