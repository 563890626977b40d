/* libcuda.so.1: initialisation, devices and contexts. */
#include "model.h"

#include <cupti_driver_cbid.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_CONTEXTS = 256, MAX_DEPTH = 16 };

const struct driver_hooks *driver_hooks;

static pid_t initialized_in;
static bool injecting, shut_down;
static struct CUctx_st contexts[MAX_CONTEXTS];
static int context_count;
static CUcontext primaries[MOCK_MAX_DEVICES];
static __thread CUcontext stack[MAX_DEPTH];
static __thread int depth;

bool driver_is_ready(void) { return initialized_in == getpid() && !shut_down; }
bool driver_was_inherited(void) { return initialized_in && initialized_in != getpid(); }
bool driver_knows(CUcontext context) { return context >= contexts && context < contexts + context_count; }
CUcontext driver_current_context(void) { return depth ? stack[depth - 1] : NULL; }

static void shut_down_at_exit(void) { shut_down = true; }

static CUresult check_ready(void)
{
    return shut_down ? CUDA_ERROR_DEINITIALIZED : driver_is_ready() ? CUDA_SUCCESS : CUDA_ERROR_NOT_INITIALIZED;
}

static CUresult check_device(CUdevice device)
{
    TRY(check_ready());
    return device >= 0 && device < mock_device_count() ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult driver_check_context(CUcontext context)
{
    TRY(check_ready());
    if (!context)
        return CUDA_ERROR_INVALID_CONTEXT;
    REQUIRE(driver_knows(context), CUDA_ERROR_INVALID_CONTEXT, "this is not a context");
    return context->alive ? CUDA_SUCCESS : CUDA_ERROR_CONTEXT_IS_DESTROYED;
}

#define REQUIRE_PLACE(pointer) REQUIRE(pointer, CUDA_ERROR_INVALID_VALUE, #pointer " is null")

/* As the driver does before it is ready. Other threads would wait for this, and are not modelled. */
static void inject(void)
{
    const char *path = getenv("CUDA_INJECTION64_PATH");
    if (!path)
        return;
    injecting = true;
    mock_unlock();
    void *library = dlopen(path, RTLD_NOW);
    int (*initialize)(void) = library ? dlsym(library, "InitializeInjection") : NULL;
    if (initialize)
        initialize();
    mock_lock();
    injecting = false;
}

CUresult cuInit(unsigned flags)
{
    ENTER();
    REQUIRE(!injecting, CUDA_ERROR_NOT_INITIALIZED, "it is called from within itself");
    REQUIRE(flags == 0, CUDA_ERROR_INVALID_VALUE, "the flags must be 0");
    if (driver_was_inherited())
        return CUDA_ERROR_NOT_INITIALIZED;
    if (mock_device_count() == 0)
        return CUDA_ERROR_NO_DEVICE;
    if (!initialized_in) {
        inject();
        atexit(shut_down_at_exit);
    }
    initialized_in = getpid();
    return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int *version)
{
    ENTER();
    REQUIRE_PLACE(version);
    *version = CUDA_VERSION;
    return CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult error, const char **name)
{
#define NAME(error) \
    case error: \
        *name = #error; \
        return CUDA_SUCCESS
    switch (error) {
        NAME(CUDA_SUCCESS);
        NAME(CUDA_ERROR_INVALID_VALUE);
        NAME(CUDA_ERROR_OUT_OF_MEMORY);
        NAME(CUDA_ERROR_NOT_INITIALIZED);
        NAME(CUDA_ERROR_DEINITIALIZED);
        NAME(CUDA_ERROR_STUB_LIBRARY);
        NAME(CUDA_ERROR_NO_DEVICE);
        NAME(CUDA_ERROR_INVALID_DEVICE);
        NAME(CUDA_ERROR_INVALID_CONTEXT);
        NAME(CUDA_ERROR_ILLEGAL_ADDRESS);
        NAME(CUDA_ERROR_CONTEXT_IS_DESTROYED);
        NAME(CUDA_ERROR_SYSTEM_DRIVER_MISMATCH);
        NAME(CUDA_ERROR_UNKNOWN);
    default:
        *name = NULL;
        return CUDA_ERROR_INVALID_VALUE;
    }
}

CUresult cuGetErrorString(CUresult error, const char **text) { return cuGetErrorName(error, text); }

CUresult cuDeviceGetCount(int *count)
{
    ENTER();
    REQUIRE_PLACE(count);
    TRY(check_ready());
    *count = mock_device_count();
    return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal)
{
    ENTER();
    REQUIRE_PLACE(device);
    TRY(check_device(ordinal));
    *device = ordinal;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int length, CUdevice device)
{
    ENTER();
    REQUIRE_PLACE(name);
    TRY(check_device(device));
    snprintf(name, length, "NVIDIA Mock %s", mock_machine.chips[device]);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetUuid(CUuuid *uuid, CUdevice device)
{
    ENTER();
    REQUIRE_PLACE(uuid);
    TRY(check_device(device));
    *uuid = (CUuuid){{[0] = 1, [15] = device}};
    return CUDA_SUCCESS;
}

/* Apart from the compute capability, an attribute is 1000 times its own number plus the device's. */
CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device)
{
    ENTER();
    REQUIRE_PLACE(value);
    TRY(check_device(device));
    REQUIRE(attribute > 0 && attribute < CU_DEVICE_ATTRIBUTE_MAX, CUDA_ERROR_INVALID_VALUE, "no such attribute");
    if (attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)
        *value = strcmp(mock_machine.chips[device], "GH100") == 0 ? 9 : 8;
    else if (attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)
        *value = 0;
    else
        *value = 1000 * attribute + device;
    return CUDA_SUCCESS;
}

/* A primary context keeps its handle when it is made again, but not its id. */
static CUresult create(CUcontext *context, CUdevice device, bool primary)
{
    static uint32_t last_id;
    REQUIRE(!getenv("MOCK_NO_CONTEXTS"), CUDA_ERROR_UNKNOWN, "this process must not create a context");
    if (!*context && context_count == MAX_CONTEXTS)
        return CUDA_ERROR_OUT_OF_MEMORY;
    if (!*context)
        *context = &contexts[context_count++];
    **context = (struct CUctx_st){.device = device, .id = ++last_id, .alive = true, .primary = primary};
    if (driver_hooks)
        driver_hooks->context_created(*context);
    return CUDA_SUCCESS;
}

static void destroy(CUcontext context)
{
    driver_run_queue(context);
    if (driver_hooks)
        driver_hooks->context_ending(context);
    context->alive = false;
}

/* A subscriber hears of the call. */
static void destroy_for(struct api_call *call)
{
    if (driver_hooks)
        driver_hooks->api_call(call, false);
    destroy(call->context);
    if (driver_hooks)
        driver_hooks->api_call(call, true);
}

static CUresult push(CUcontext context)
{
    REQUIRE(depth < MAX_DEPTH, CUDA_ERROR_OUT_OF_MEMORY, "contexts are pushed and never popped");
    stack[depth++] = context;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device)
{
    ENTER();
    REQUIRE_PLACE(context);
    TRY(check_device(device));
    if (!primaries[device] || !primaries[device]->alive)
        TRY(create(&primaries[device], device, true));
    mock_resources.primary_retains[device]++;
    *context = primaries[device];
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device)
{
    ENTER();
    TRY(check_device(device));
    REQUIRE(mock_resources.primary_retains[device] > 0, CUDA_ERROR_INVALID_CONTEXT, "it is not retained");
    if (--mock_resources.primary_retains[device] == 0 && primaries[device]->alive)
        destroy(primaries[device]);
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxReset(CUdevice device)
{
    ENTER();
    TRY(check_device(device));
    if (primaries[device] && primaries[device]->alive)
        destroy_for(&(struct api_call){CUPTI_DRIVER_TRACE_CBID_cuDevicePrimaryCtxReset_v2, __func__,
                                       .context = primaries[device]});
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned *flags, int *active)
{
    ENTER();
    REQUIRE_PLACE(flags);
    REQUIRE_PLACE(active);
    TRY(check_device(device));
    *flags = 0;
    *active = primaries[device] && primaries[device]->alive;
    return CUDA_SUCCESS;
}

CUresult cuCtxCreate(CUcontext *context, CUctxCreateParams *parameters, unsigned flags, CUdevice device)
{
    ENTER();
    (void)parameters, (void)flags;
    REQUIRE_PLACE(context);
    TRY(check_device(device));
    *context = NULL;
    TRY(create(context, device, false));
    return push(*context);
}

CUresult cuCtxDestroy(CUcontext context)
{
    ENTER();
    TRY(driver_check_context(context));
    REQUIRE(!context->primary, CUDA_ERROR_INVALID_CONTEXT, "a primary context is released, not destroyed");
    destroy_for(&(struct api_call){CUPTI_DRIVER_TRACE_CBID_cuCtxDestroy_v2, __func__, .context = context});
    depth -= driver_current_context() == context;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *context)
{
    ENTER();
    REQUIRE_PLACE(context);
    TRY(check_ready());
    *context = driver_current_context();
    return CUDA_SUCCESS;
}

/* Replaces the top of the stack, or pops it for a null context. */
CUresult cuCtxSetCurrent(CUcontext context)
{
    ENTER();
    TRY(context ? driver_check_context(context) : check_ready());
    depth -= depth > 0;
    return context ? push(context) : CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext context)
{
    ENTER();
    TRY(driver_check_context(context));
    return push(context);
}

CUresult cuCtxPopCurrent(CUcontext *context)
{
    ENTER();
    TRY(check_ready());
    REQUIRE(depth > 0, CUDA_ERROR_INVALID_CONTEXT, "no context is current");
    depth--;
    if (context)
        *context = stack[depth];
    return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice *device)
{
    ENTER();
    REQUIRE_PLACE(device);
    TRY(driver_check_context(driver_current_context()));
    *device = driver_current_context()->device;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetId(CUcontext context, unsigned long long *id)
{
    ENTER();
    REQUIRE_PLACE(id);
    context = context ? context : driver_current_context();
    TRY(driver_check_context(context));
    *id = context->id;
    return CUDA_SUCCESS;
}
