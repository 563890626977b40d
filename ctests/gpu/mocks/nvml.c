/* libnvidia-ml.so.1. The last device of several is an older one, which measures no energy; none has a fan. */
#include "model.h"

#include <nvml.h>
#include <stdio.h>

enum { MIN_LIMIT = 200000, MAX_LIMIT = 700000 };
static const unsigned long long TOTAL_BYTES = 80ULL << 30, RESERVED_BYTES = 512 << 20;

static int initializations;

static struct mock_sensors *sensors_of(nvmlDevice_t device) { return (struct mock_sensors *)device; }
static int index_of(nvmlDevice_t device) { return sensors_of(device) - mock_machine.sensors; }

static nvmlReturn_t check_ready(const void *result)
{
    REQUIRE(initializations > 0, NVML_ERROR_UNINITIALIZED, "nvmlInit has not succeeded");
    REQUIRE(result, NVML_ERROR_INVALID_ARGUMENT, "the result's place is null");
    return NVML_SUCCESS;
}

#define ENTER_WITH_DEVICE(result) \
    ENTER(); \
    TRY(check_ready(result)); \
    REQUIRE(device && index_of(device) >= 0 && index_of(device) < mock_device_count(), NVML_ERROR_INVALID_ARGUMENT, \
            "this is not a device")

nvmlReturn_t nvmlInit(void)
{
    ENTER();
    initializations++;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlShutdown(void)
{
    ENTER();
    REQUIRE(initializations > 0, NVML_ERROR_UNINITIALIZED, "nvmlInit has not succeeded");
    initializations--;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetCount(unsigned *count)
{
    ENTER();
    TRY(check_ready(count));
    *count = mock_device_count();
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetHandleByIndex(unsigned index, nvmlDevice_t *device)
{
    ENTER();
    TRY(check_ready(device));
    REQUIRE(index < (unsigned)mock_device_count(), NVML_ERROR_INVALID_ARGUMENT, "no such device");
    *device = (nvmlDevice_t)&mock_machine.sensors[index];
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t device, char *name, unsigned length)
{
    ENTER_WITH_DEVICE(name);
    int needed = snprintf(name, length, "NVIDIA Mock %s", mock_machine.chips[index_of(device)]);
    return (unsigned)needed < length ? NVML_SUCCESS : NVML_ERROR_INSUFFICIENT_SIZE;
}

nvmlReturn_t nvmlDeviceGetPowerUsage(nvmlDevice_t device, unsigned *milliwatts)
{
    ENTER_WITH_DEVICE(milliwatts);
    *milliwatts = sensors_of(device)->milliwatts;
    return NVML_SUCCESS;
}

/* The power of the moment is 1 mW above the mean, and the memory draws a tenth. */
nvmlReturn_t nvmlDeviceGetFieldValues(nvmlDevice_t device, int count, nvmlFieldValue_t *fields)
{
    ENTER_WITH_DEVICE(fields);
    for (nvmlFieldValue_t *field = fields; field < fields + count; field++) {
        bool is_instant = field->fieldId == NVML_FI_DEV_POWER_INSTANT && field->scopeId == NVML_POWER_SCOPE_GPU,
             is_of_memory = field->fieldId == NVML_FI_DEV_POWER_AVERAGE && field->scopeId == NVML_POWER_SCOPE_MEMORY;
        field->nvmlReturn = is_instant || (is_of_memory && index_of(device) == 0) ? NVML_SUCCESS : NVML_ERROR_NOT_SUPPORTED;
        field->valueType = NVML_VALUE_TYPE_UNSIGNED_INT;
        field->value.uiVal = is_instant ? sensors_of(device)->milliwatts + 1 : sensors_of(device)->milliwatts / 10;
    }
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetTotalEnergyConsumption(nvmlDevice_t device, unsigned long long *millijoules)
{
    ENTER_WITH_DEVICE(millijoules);
    if (index_of(device) > 0 && index_of(device) == mock_device_count() - 1)
        return NVML_ERROR_NOT_SUPPORTED;
    *millijoules = sensors_of(device)->millijoules;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetPowerManagementLimit(nvmlDevice_t device, unsigned *milliwatts)
{
    ENTER_WITH_DEVICE(milliwatts);
    *milliwatts = sensors_of(device)->limit_milliwatts;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetPowerManagementLimitConstraints(nvmlDevice_t device, unsigned *least, unsigned *most)
{
    ENTER_WITH_DEVICE(least);
    TRY(check_ready(most));
    *least = MIN_LIMIT;
    *most = MAX_LIMIT;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceSetPowerManagementLimit(nvmlDevice_t device, unsigned milliwatts)
{
    ENTER_WITH_DEVICE(&milliwatts);
    if (milliwatts < MIN_LIMIT || milliwatts > MAX_LIMIT)
        return NVML_ERROR_INVALID_ARGUMENT;
    sensors_of(device)->limit_milliwatts = milliwatts;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetTemperature(nvmlDevice_t device, nvmlTemperatureSensors_t sensor, unsigned *celsius)
{
    ENTER_WITH_DEVICE(celsius);
    REQUIRE(sensor == NVML_TEMPERATURE_GPU, NVML_ERROR_INVALID_ARGUMENT, "no such sensor");
    *celsius = sensors_of(device)->celsius;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetFanSpeed_v2(nvmlDevice_t device, unsigned fan, unsigned *percent)
{
    ENTER_WITH_DEVICE(percent);
    (void)fan;
    return NVML_ERROR_NOT_SUPPORTED;
}

nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t device, nvmlUtilization_t *rates)
{
    ENTER_WITH_DEVICE(rates);
    *rates = (nvmlUtilization_t){.gpu = sensors_of(device)->gpu_percent, .memory = sensors_of(device)->memory_percent};
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t device, nvmlMemory_v2_t *memory)
{
    ENTER_WITH_DEVICE(memory);
    REQUIRE(memory->version == nvmlMemory_v2, NVML_ERROR_ARGUMENT_VERSION_MISMATCH, "the structure's version is wrong");
    memory->total = TOTAL_BYTES;
    memory->reserved = RESERVED_BYTES;
    memory->used = sensors_of(device)->used_bytes;
    memory->free = memory->total - memory->reserved - memory->used;
    return NVML_SUCCESS;
}

/* The graphics clock is 1 MHz below that of the multiprocessors, and the memory clock 1 above. */
static nvmlReturn_t clock_near(unsigned sm_megahertz, nvmlClockType_t type, unsigned *megahertz)
{
    REQUIRE(type <= NVML_CLOCK_MEM, NVML_ERROR_INVALID_ARGUMENT, "no such clock");
    *megahertz = sm_megahertz + type - NVML_CLOCK_SM;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetClockInfo(nvmlDevice_t device, nvmlClockType_t type, unsigned *megahertz)
{
    ENTER_WITH_DEVICE(megahertz);
    return clock_near(sensors_of(device)->sm_megahertz, type, megahertz);
}

nvmlReturn_t nvmlDeviceGetMaxClockInfo(nvmlDevice_t device, nvmlClockType_t type, unsigned *megahertz)
{
    ENTER_WITH_DEVICE(megahertz);
    return clock_near(2000, type, megahertz);
}

nvmlReturn_t nvmlDeviceGetPerformanceState(nvmlDevice_t device, nvmlPstates_t *state)
{
    ENTER_WITH_DEVICE(state);
    *state = sensors_of(device)->pstate;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetTotalEccErrors(nvmlDevice_t device, nvmlMemoryErrorType_t type, nvmlEccCounterType_t counter,
                                         unsigned long long *count)
{
    ENTER_WITH_DEVICE(count);
    REQUIRE(counter == NVML_VOLATILE_ECC, NVML_ERROR_INVALID_ARGUMENT, "the mock has only volatile counts");
    const struct mock_sensors *sensors = sensors_of(device);
    *count = type == NVML_MEMORY_ERROR_TYPE_CORRECTED ? sensors->corrected_errors : sensors->uncorrected_errors;
    return NVML_SUCCESS;
}

/* Every error is in the device's memory. */
nvmlReturn_t nvmlDeviceGetMemoryErrorCounter(nvmlDevice_t device, nvmlMemoryErrorType_t type,
                                             nvmlEccCounterType_t counter, nvmlMemoryLocation_t location,
                                             unsigned long long *count)
{
    TRY(nvmlDeviceGetTotalEccErrors(device, type, counter, count));
    if (location != NVML_MEMORY_LOCATION_DEVICE_MEMORY)
        *count = 0;
    return NVML_SUCCESS;
}
