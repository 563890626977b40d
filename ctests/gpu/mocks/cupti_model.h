/* What the parts of the CUPTI mock share. */
#ifndef CUPTI_MODEL_H
#define CUPTI_MODEL_H

#include "model.h"

#include <cupti.h>
#include <cupti_profiler_host.h>
#include <cupti_range_profiler.h>
#include <cupti_target.h>

/* Begins an entry point that takes a structure of this type. */
#define ENTER_WITH(parameters, type) \
    ENTER(); \
    REQUIRE_VALID(parameters, "the parameters are null"); \
    REQUIRE_VALID(parameters->structSize == type##_STRUCT_SIZE, "structSize is not " #type "_STRUCT_SIZE"); \
    REQUIRE_VALID(!parameters->pPriv, "pPriv is not null")

#define REQUIRE_VALID(condition, complaint) REQUIRE(condition, CUPTI_ERROR_INVALID_PARAMETER, complaint)
#define REQUIRE_ORDER(condition, complaint) REQUIRE(condition, CUPTI_ERROR_INVALID_OPERATION, complaint)

/* NVIDIA's own function of the same name as the entry point. */
#define REAL(function) ((__typeof__(&function))real_cupti_function(#function))
void *real_cupti_function(const char *name);

enum { MAX_METRICS = 64, MAX_NAME = 160 };

/* Base names, as a counter is collected once whatever is derived from it. */
struct metrics {
    int count;
    char names[MAX_METRICS][MAX_NAME];
};

CUptiResult add_metrics(struct metrics *metrics, const char **names, size_t count);
/* The position of the base of a full name, or -1. */
int find_metric(const struct metrics *metrics, const char *name);
/* Where the rollup or ratio suffix of a full name begins; its end if it has none. */
const char *suffix_of(const char *name);

/* A configuration image that the host API has handed out. */
struct config {
    struct config *next;
    char chip[16];
    struct metrics metrics;
    size_t passes, size;
    uint8_t image[];
};
const struct config *find_config(const uint8_t *image, size_t size);
/* The chip of a host object, or null if it is not a live one. */
const char *chip_of_host(const CUpti_Profiler_Host_Object *object);

/* What a counter availability image holds. */
struct availability {
    char magic[16], chip[16];
};
#define AVAILABILITY_MAGIC "availability"

/* What was counted in a range, in the order of a list of metrics. */
struct range {
    double nanoseconds;
    struct total {
        bool collected;
        double per_unit[MOCK_UNITS], out_of;
    } totals[MAX_METRICS];
};

/* What a counter data image holds. */
struct counter_data {
    char magic[16], chip[16];
    struct metrics metrics;
    size_t capacity, range_count;
    struct range ranges[];
};
#define COUNTER_DATA_MAGIC "counter data"
CUptiResult check_counter_data(const uint8_t *image, size_t size);

/* The driver must be up, and not inherited through a fork. The real library crashes otherwise. */
CUptiResult check_driver(void);
/* That, and cuptiProfilerInitialize. */
CUptiResult check_profiler(void);

bool device_is_profiled(CUdevice device);
void range_profiler_count(const struct operation *operation);
void range_profiler_lose(CUcontext context);
void activity_begin(struct operation *operation);
void activity_complete(const struct operation *operation);
void activity_deliver_full_buffers(void);
void call_back_for_api(struct api_call *call, bool returning);
void call_back_for_context(CUcontext context, CUpti_CallbackId id);

#endif
