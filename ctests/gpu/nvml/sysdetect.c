/* NVIDIA's GPUs among the devices, on the mock of the driver in ../mocks. */
#include "check.h"
#include "mock.h"

static void *gpus(void)
{
    void *handle, *none;
    CHECK_EQ(PAPI_library_init(PAPI_VER_CURRENT), PAPI_VER_CURRENT);
    CHECK_OK(PAPI_enum_dev_type(PAPI_DEV_TYPE_ENUM__CUDA, &handle));
    CHECK_STATUS(PAPI_enum_dev_type(PAPI_DEV_TYPE_ENUM__CUDA, &none), PAPI_EINVAL);
    return handle;
}

static void check_detection(int expected_count, const char *expected_status)
{
    int count;
    const char *status;
    CHECK_OK(PAPI_get_dev_type_attr(gpus(), PAPI_DEV_TYPE_ATTR__INT_COUNT, &count));
    CHECK_OK(PAPI_get_dev_type_attr(gpus(), PAPI_DEV_TYPE_ATTR__CHAR_STATUS, &status));
    CHECK_EQ(count, expected_count);
    CHECK_CONTAINS(status, expected_status);
}

#define NUMBER(ours, theirs) {PAPI_DEV_ATTR__CUDA_UINT_##ours, 1000 * CU_DEVICE_ATTRIBUTE_##theirs + 1}
#define EXACTLY(ours, value) {PAPI_DEV_ATTR__CUDA_UINT_##ours, value}

TEST(attributes_are_those_of_the_driver)
{
    static const unsigned numbers[][2] = {
        NUMBER(WARP_SIZE, WARP_SIZE), NUMBER(SM_COUNT, MULTIPROCESSOR_COUNT),
        NUMBER(THR_PER_BLK, MAX_THREADS_PER_BLOCK), NUMBER(BLK_PER_SM, MAX_BLOCKS_PER_MULTIPROCESSOR),
        NUMBER(SHM_PER_BLK, MAX_SHARED_MEMORY_PER_BLOCK), NUMBER(SHM_PER_SM, MAX_SHARED_MEMORY_PER_MULTIPROCESSOR),
        NUMBER(BLK_DIM_X, MAX_BLOCK_DIM_X), NUMBER(BLK_DIM_Y, MAX_BLOCK_DIM_Y), NUMBER(BLK_DIM_Z, MAX_BLOCK_DIM_Z),
        NUMBER(GRD_DIM_X, MAX_GRID_DIM_X), NUMBER(GRD_DIM_Y, MAX_GRID_DIM_Y), NUMBER(GRD_DIM_Z, MAX_GRID_DIM_Z),
        EXACTLY(COMP_CAP_MAJOR, 8), EXACTLY(COMP_CAP_MINOR, 0), EXACTLY(MULTI_KERNEL, 1), EXACTLY(MAP_HOST_MEM, 1),
        EXACTLY(MEMCPY_OVERLAP, 1), EXACTLY(UNIFIED_ADDR, 1), EXACTLY(MANAGED_MEM, 1),
    };
    const char *name;
    unsigned value;
    unsigned long uid;
    check_detection(2, "Device Initialized");
    for (int i = 0; i < LENGTH(numbers); i++) {
        CHECK_OK(PAPI_get_dev_attr(gpus(), 1, numbers[i][0], &value));
        CHECK_EQ(value, numbers[i][1]);
    }
    CHECK_OK(PAPI_get_dev_attr(gpus(), 1, PAPI_DEV_ATTR__CUDA_CHAR_DEVICE_NAME, &name));
    CHECK_STR(name, "NVIDIA Mock GA100");
    CHECK_OK(PAPI_get_dev_attr(gpus(), 1, PAPI_DEV_ATTR__CUDA_ULONG_UID, &uid));
    CHECK_EQ(uid, 1UL << 56 | 1);
    CHECK_STATUS(PAPI_get_dev_attr(gpus(), 2, PAPI_DEV_ATTR__CUDA_ULONG_UID, &uid), PAPI_EINVAL);
    CHECK_STATUS(PAPI_get_dev_attr(gpus(), 0, PAPI_DEV_ATTR__CPU_UINT_FAMILY, &value), PAPI_ENOSUPP);
    CHECK_EQ(mock_calls("cuInit"), 1);
    CHECK_EQ(mock_calls("cuDevicePrimaryCtxRetain"), 0);
}

TEST(asking_about_cpus_does_not_start_the_driver)
{
    void *handle;
    int id, count = 0;
    gpus();
    while (PAPI_enum_dev_type(PAPI_DEV_TYPE_ENUM__ALL, &handle) == PAPI_OK) {
        CHECK_OK(PAPI_get_dev_type_attr(handle, PAPI_DEV_TYPE_ATTR__INT_PAPI_ID, &id));
        if (id == PAPI_DEV_TYPE_ID__CPU)
            CHECK_OK(PAPI_get_dev_type_attr(handle, PAPI_DEV_TYPE_ATTR__INT_COUNT, &count));
    }
    CHECK_EQ(count, 1);
    CHECK_EQ(mock_calls("cuInit"), 0);
}

TEST(the_status_says_why_there_are_none)
{
    mock_fail("cuInit", CUDA_ERROR_NO_DEVICE);
    check_detection(0, "CUDA_VISIBLE_DEVICES");
    mock_fail("cuInit", CUDA_ERROR_STUB_LIBRARY);
    check_detection(0, "stub");
    mock_fail("cuInit", 0);
    mock_fail("cuDeviceGetAttribute", CUDA_ERROR_UNKNOWN);
    check_detection(0, "does not work");
    mock_fail("cuDeviceGetAttribute", 0);
    check_detection(2, "Device Initialized");
}
