/* What the mocks share among themselves. One lock guards all of it. */
#ifndef MODEL_H
#define MODEL_H

#include "mock.h"

#include <stddef.h>

/* Begins an entry point: takes the lock until it returns, counts the call, and injects a fault. */
#define ENTER() \
    __attribute__((cleanup(mock_leave))) int injected = mock_enter(__func__); \
    if (injected) \
    return injected

/* Returns `status` from an entry point as a misuse, unless `condition` holds. */
#define REQUIRE(condition, status, complaint) \
    if (!(condition)) \
    return mock_complain(complaint), (status)

/* Returns the error of a helper that checks. */
#define TRY(call) \
    do { \
        int tried = (call); \
        if (tried) \
            return tried; \
    } while (0)

int mock_enter(const char *function);
void mock_leave(int *unused);
void mock_complain(const char *complaint);
/* Around a call to the program, which may call back. */
void mock_unlock(void);
void mock_lock(void);
int mock_device_count(void);

/* A launch or a copy. */
struct operation {
    struct operation *next;
    CUcontext context;
    const struct mock_kernel *kernel; /* Null for a copy. */
    enum { TO_DEVICE, TO_HOST, WITHIN_DEVICE, TO_PEER } direction;
    CUcontext peer;
    uint64_t bytes, start, end;
    uint32_t correlation;
    void *record; /* CUPTI's note of where the activity record is. */
};

/* Contexts are never freed, so that a stale handle is recognised. */
struct CUctx_st {
    CUdevice device;
    uint32_t id;
    bool alive, primary;
    struct operation *first_queued, *last_queued;
};

/* A call, as a subscriber hears of it. */
struct api_call {
    uint32_t id;
    const char *function;
    const void *arguments;
    const char *symbol;
    CUcontext context;
    uint32_t correlation;
    CUresult result;
    uint64_t correlation_data;
};

/* Set by CUPTI as it is loaded. */
extern const struct driver_hooks {
    void (*api_call)(struct api_call *call, bool returning);
    void (*context_created)(CUcontext context);
    void (*context_ending)(CUcontext context);
    void (*queued)(struct operation *operation);
    void (*executed)(const struct operation *operation);
    void (*synchronized)(void);
} *driver_hooks;

/* The driver works: cuInit has succeeded, not in a parent of this process, and its exit handler has not run. */
bool driver_is_ready(void);
bool driver_was_inherited(void);
bool driver_knows(CUcontext context);
CUcontext driver_current_context(void);
/* Whether work can be given to `context`. */
CUresult driver_check_context(CUcontext context);
void driver_run_queue(CUcontext context);

#endif
