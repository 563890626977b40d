/* How a test steers the mocks of NVIDIA's driver, CUPTI and NVML.
 *
 * The mocks follow NVIDIA's headers. A call that breaks a header's contract is a *misuse*, and ends
 * the process, because a caller could ignore an error. A refusal that the headers allow is only returned.
 *
 * Launches and asynchronous copies wait in their context's queue and run when it is synchronized. A
 * range counts what runs while it is open, so a missing synchronization loses or misplaces counts. */
#ifndef MOCK_H
#define MOCK_H

#include <cuda.h>
#include <stdbool.h>
#include <stdint.h>

enum {
    MOCK_MAX_DEVICES = 8,
    MOCK_UNITS = 4, /* Instances of each counting unit, over which .sum, .avg, .min and .max are taken. */
    MOCK_MAX_COUNTS = 8,
};

/* What a kernel adds to one base metric. For a ratio that is the numerator, and `out_of` the denominator. */
struct mock_count {
    const char *metric;
    double per_unit[MOCK_UNITS];
    double out_of;
};

/* A CUfunction points to one of these. Time and elapsed cycles (one a nanosecond) follow from
 * `nanoseconds`, and a metric that is not listed counts nothing. */
struct mock_kernel {
    const char *name;
    uint64_t nanoseconds;
    struct mock_count counts[MOCK_MAX_COUNTS];
};

/* cuda.h declares these only to programs whose default stream is per thread. */
extern __typeof__(cuLaunchKernel) cuLaunchKernel_ptsz;
extern __typeof__(cuLaunchKernelEx) cuLaunchKernelEx_ptsz;
extern __typeof__(cuLaunchCooperativeKernel) cuLaunchCooperativeKernel_ptsz;

/* What NVML reports of a device. */
struct mock_sensors {
    unsigned milliwatts, limit_milliwatts, celsius, gpu_percent, memory_percent, sm_megahertz, pstate;
    unsigned long long millijoules, used_bytes, corrected_errors, uncorrected_errors;
};

/* The machine. Change it before the first call into a mock; only the sensors may change later. */
extern struct mock_machine {
    /* One for each device, then null. By default a GH100 and a GA100, or the list in MOCK_CHIPS. */
    const char *chips[MOCK_MAX_DEVICES + 1];
    struct mock_sensors sensors[MOCK_MAX_DEVICES];
    bool virtual_gpus;           /* Profiling is turned off, as cuptiProfilerDeviceSupported tells. */
    bool config_lasts_one_pass;  /* The headers leave open whether a stop uses up the configuration. */
    bool dumps_devices_once;     /* They also leave open whether a second dump gives records. */
    bool nests_calls;            /* A subscriber hears of launches within a graph's launch or a wait. */
    int ranges_to_drop;          /* The next ones are lost, as cuptiRangeProfilerDecodeData tells. */
    int records_to_drop;         /* Likewise activity records. */
    int records_without_times;   /* The next kernel records have zero timestamps. */
} mock_machine;

/* Adds to a device's energy, while other threads may read it. */
void mock_use_energy(int device, unsigned long long millijoules);

/* While the variable MOCK_NO_CONTEXTS is set, it is a misuse to create a context. */

/* Makes `function` (named without its _v2) return `status` from now on; 0 mends it. The variable
 * MOCK_FAIL=function=status does the same. */
void mock_fail(const char *function, int status);
/* The same, for one call, after `successes` more have worked. */
void mock_fail_once(const char *function, int status, int successes);
/* How often `function` has been called. */
int mock_calls(const char *function);
/* The functions that have been called, by index, and then null. */
const char *mock_called_function(int index);

/* Lets the next misuse return its error instead of ending the process. */
void mock_expect_misuse(void);
/* What the expected misuse was; null if there has been none. */
const char *mock_misuse(void);

/* What callers hold at present. */
extern struct mock_resources {
    int host_objects, range_profilers, open_ranges, activity_kinds;
    int primary_retains[MOCK_MAX_DEVICES];
} mock_resources;

#endif
