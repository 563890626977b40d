/* libcupti.so: its link to the driver and to the real library, and what the profilers have in common. */
#include "cupti_model.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool profiler_initialized;

static void *open_real(const char *path)
{
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library) {
        fprintf(stderr, "%s\n", dlerror());
        abort();
    }
    return library;
}

void *real_cupti_function(const char *name)
{
    static void *library;
    if (!library) {
        open_real(REAL_LIBDIR "/libnvperf_host.so");
        open_real(REAL_LIBDIR "/libnvperf_target.so");
        library = open_real(REAL_LIBDIR "/libcupti.so.13");
    }
    return dlsym(library, name);
}

static void context_created(CUcontext context) { call_back_for_context(context, CUPTI_CBID_RESOURCE_CONTEXT_CREATED); }

static void context_ending(CUcontext context)
{
    call_back_for_context(context, CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING);
    range_profiler_lose(context);
}

static void executed(const struct operation *operation)
{
    range_profiler_count(operation);
    activity_complete(operation);
}

__attribute__((constructor)) static void attach_to_driver(void)
{
    static const struct driver_hooks hooks = {
        call_back_for_api, context_created, context_ending, activity_begin, executed, activity_deliver_full_buffers,
    };
    driver_hooks = &hooks;
}

CUptiResult check_driver(void)
{
    REQUIRE(!driver_was_inherited(), CUPTI_ERROR_NOT_INITIALIZED, "CUDA was started before a fork");
    REQUIRE(driver_is_ready(), CUPTI_ERROR_NOT_INITIALIZED, "cuInit has not succeeded, or the driver has shut down");
    return CUPTI_SUCCESS;
}

CUptiResult check_profiler(void)
{
    TRY(check_driver());
    REQUIRE(profiler_initialized, CUPTI_ERROR_NOT_INITIALIZED, "cuptiProfilerInitialize has not succeeded");
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetVersion(uint32_t *version)
{
    ENTER();
    REQUIRE_VALID(version, "the version is null");
    *version = REPORTED_VERSION;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetResultString(CUptiResult result, const char **text)
{
    ENTER();
    return REAL(cuptiGetResultString)(result, text);
}

CUptiResult cuptiGetErrorMessage(CUptiResult result, const char **text)
{
    ENTER();
    return REAL(cuptiGetErrorMessage)(result, text);
}

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, uint32_t id, const char **name)
{
    ENTER();
    return REAL(cuptiGetCallbackName)(domain, id, name);
}

CUptiResult cuptiFinalize(void)
{
    ENTER();
    mock_complain("this would detach every other user of CUPTI too");
    return CUPTI_ERROR_INVALID_OPERATION;
}

CUptiResult cuptiGetContextId(CUcontext context, uint32_t *id)
{
    ENTER();
    REQUIRE_VALID(id, "the id is null");
    if (!driver_knows(context) || !context->alive)
        return CUPTI_ERROR_INVALID_CONTEXT;
    *id = context->id;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiProfilerInitialize(CUpti_Profiler_Initialize_Params *p)
{
    ENTER_WITH(p, CUpti_Profiler_Initialize_Params);
    TRY(check_driver());
    profiler_initialized = true;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiProfilerDeInitialize(CUpti_Profiler_DeInitialize_Params *p)
{
    ENTER_WITH(p, CUpti_Profiler_DeInitialize_Params);
    TRY(check_profiler());
    REQUIRE_ORDER(mock_resources.range_profilers == 0, "a range profiler is still enabled");
    profiler_initialized = false;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiDeviceGetChipName(CUpti_Device_GetChipName_Params *p)
{
    ENTER_WITH(p, CUpti_Device_GetChipName_Params);
    TRY(check_profiler());
    REQUIRE_VALID(p->deviceIndex < (size_t)mock_device_count(), "no such device");
    p->pChipName = mock_machine.chips[p->deviceIndex];
    return CUPTI_SUCCESS;
}

CUptiResult cuptiProfilerDeviceSupported(CUpti_Profiler_DeviceSupported_Params *p)
{
    ENTER_WITH(p, CUpti_Profiler_DeviceSupported_Params);
    TRY(check_profiler());
    REQUIRE_VALID(p->cuDevice >= 0 && p->cuDevice < mock_device_count(), "no such device");
    REQUIRE_VALID(p->api < CUPTI_PROFILER_UNKNOWN, "no such API");
    p->isSupported = p->architecture = p->sli = p->vGpu = p->confidentialCompute = p->cmp = p->wsl =
        CUPTI_PROFILER_CONFIGURATION_SUPPORTED;
    if (mock_machine.virtual_gpus) {
        p->isSupported = CUPTI_PROFILER_CONFIGURATION_UNSUPPORTED;
        p->vGpu = CUPTI_PROFILER_CONFIGURATION_DISABLED;
    }
    return CUPTI_SUCCESS;
}

CUptiResult cuptiProfilerGetCounterAvailability(CUpti_Profiler_GetCounterAvailability_Params *p)
{
    ENTER_WITH(p, CUpti_Profiler_GetCounterAvailability_Params);
    TRY(check_profiler());
    CUcontext context = p->ctx ? p->ctx : driver_current_context();
    REQUIRE(driver_knows(context) && context->alive, CUPTI_ERROR_INVALID_CONTEXT, "there is no live context");
    if (device_is_profiled(context->device))
        return CUPTI_ERROR_HARDWARE_BUSY;
    struct availability image = {.magic = AVAILABILITY_MAGIC};
    strcpy(image.chip, mock_machine.chips[context->device]);
    if (p->pCounterAvailabilityImage) {
        REQUIRE_VALID(p->counterAvailabilityImageSize >= sizeof image, "the image is too small");
        memcpy(p->pCounterAvailabilityImage, &image, sizeof image);
    }
    p->counterAvailabilityImageSize = sizeof image;
    return CUPTI_SUCCESS;
}
