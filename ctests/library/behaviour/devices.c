/* The device-attribute calls, and the lasting of what the library says about the process. */
#include "counting.h"

#include <dlfcn.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

static void *first_of(int types)
{
    void *handle, *none;
    CHECK_OK(PAPI_enum_dev_type(types, &handle));
    CHECK_STATUS(PAPI_enum_dev_type(types, &none), PAPI_EINVAL);
    return handle;
}

static unsigned cpu_attribute(int id, PAPI_dev_attr_e attribute)
{
    unsigned value;
    CHECK_OK(PAPI_get_dev_attr(first_of(PAPI_DEV_TYPE_ENUM__CPU), id, attribute, &value));
    return value;
}

TEST(sysdetect_has_a_fixed_index_and_no_events)
{
    init_papi();
    int index = PAPI_get_component_index("sysdetect");
    CHECK_EQ(index, 12);
    CHECK_EQ(PAPI_get_component_info(index)->disabled, 0);
    CHECK_EQ(PAPI_get_component_info(index)->num_native_events, 0);
}

TEST(cpu_attributes_agree_with_the_hardware_info)
{
    const char *name;
    init_papi();
    const PAPI_hw_info_t *machine = PAPI_get_hardware_info();
    CHECK_OK(PAPI_get_dev_attr(first_of(PAPI_DEV_TYPE_ENUM__CPU), 0, PAPI_DEV_ATTR__CPU_CHAR_NAME, &name));
    CHECK_STR(name, machine->model_string);
    CHECK_EQ(cpu_attribute(0, PAPI_DEV_ATTR__CPU_UINT_CORE_COUNT), machine->cores);
    for (int i = 0; i < PAPI_MH_MAX_LEVELS; i++) {
        const PAPI_mh_cache_info_t *cache = &machine->mem_hierarchy.level[0].cache[i];
        if (PAPI_MH_CACHE_TYPE(cache->type) != PAPI_MH_TYPE_DATA)
            continue;
        CHECK_EQ(cpu_attribute(0, PAPI_DEV_ATTR__CPU_UINT_L1D_CACHE_SIZE), cache->size);
        CHECK_EQ(cpu_attribute(0, PAPI_DEV_ATTR__CPU_UINT_L1D_CACHE_LINE_SIZE), cache->line_size);
        CHECK_EQ(cpu_attribute(0, PAPI_DEV_ATTR__CPU_UINT_L1D_CACHE_LINE_COUNT), cache->num_lines);
        CHECK_EQ(cpu_attribute(0, PAPI_DEV_ATTR__CPU_UINT_L1D_CACHE_ASSOC), cache->associativity);
    }
}

TEST(the_numa_nodes_share_out_the_threads)
{
    init_papi();
    int threads = cpu_attribute(0, PAPI_DEV_ATTR__CPU_UINT_THREAD_COUNT), placed = 0;
    CHECK_EQ(threads, sysconf(_SC_NPROCESSORS_ONLN));
    for (unsigned node = 0; node < cpu_attribute(0, PAPI_DEV_ATTR__CPU_UINT_NUMA_COUNT); node++) {
        int here = 0;
        for (int thread = 0; thread < threads; thread++)
            here += cpu_attribute(thread, PAPI_DEV_ATTR__CPU_UINT_THR_NUMA_AFFINITY) == node;
        CHECK_EQ(cpu_attribute(node, PAPI_DEV_ATTR__CPU_UINT_THR_PER_NUMA), here);
        placed += here;
    }
    CHECK_EQ(placed, threads);
}

TEST(a_type_without_devices_says_why)
{
    const char *status;
    int count;
    if (access("/sys/class/kfd", F_OK) == 0)
        skip("this machine has AMD's compute driver");
    init_papi();
    void *gpu = first_of(PAPI_DEV_TYPE_ENUM__ROCM);
    CHECK_OK(PAPI_get_dev_type_attr(gpu, PAPI_DEV_TYPE_ATTR__INT_COUNT, &count));
    CHECK_EQ(count, 0);
    CHECK_OK(PAPI_get_dev_type_attr(gpu, PAPI_DEV_TYPE_ATTR__CHAR_STATUS, &status));
    CHECK_CONTAINS(status, "ROCm");
    CHECK_STATUS(PAPI_get_dev_attr(gpu, 0, PAPI_DEV_ATTR__ROCM_UINT_CU_COUNT, &count), PAPI_EINVAL);
}

static void *count_device_types(void *unused)
{
    void *handle;
    int count = 0;
    while (PAPI_enum_dev_type(PAPI_DEV_TYPE_ENUM__ALL, &handle) == PAPI_OK)
        count++;
    CHECK_EQ(count, PAPI_DEV_TYPE_ID__MAX_NUM);
    return unused;
}

TEST(an_abandoned_listing_does_not_shorten_another)
{
    void *handle;
    init_papi();
    CHECK_OK(PAPI_enum_dev_type(PAPI_DEV_TYPE_ENUM__CUDA, &handle));
    count_device_types(NULL);
    CHECK_OK(PAPI_enum_dev_type(PAPI_DEV_TYPE_ENUM__ALL, &handle));
    run_in_thread(count_device_types, NULL);
}

TEST(bad_device_arguments_are_refused)
{
    void *cpu;
    int value;
    CHECK_STATUS(PAPI_enum_dev_type(PAPI_DEV_TYPE_ENUM__ALL, &cpu), PAPI_ENOINIT);
    init_papi();
    cpu = first_of(PAPI_DEV_TYPE_ENUM__CPU);
    CHECK_STATUS(PAPI_enum_dev_type(PAPI_DEV_TYPE_ENUM__ALL, NULL), PAPI_EINVAL);
    CHECK_STATUS(PAPI_get_dev_type_attr(NULL, PAPI_DEV_TYPE_ATTR__INT_COUNT, &value), PAPI_EINVAL);
    CHECK_STATUS(PAPI_get_dev_type_attr(&value, PAPI_DEV_TYPE_ATTR__INT_COUNT, &value), PAPI_EINVAL);
    CHECK_STATUS(PAPI_get_dev_type_attr(cpu, PAPI_DEV_TYPE_ATTR__INT_COUNT, NULL), PAPI_EINVAL);
    CHECK_STATUS(PAPI_get_dev_attr(cpu, 0, PAPI_DEV_ATTR__CPU_UINT_FAMILY, NULL), PAPI_EINVAL);
    CHECK_STATUS(PAPI_get_dev_attr(cpu, -1, PAPI_DEV_ATTR__CPU_UINT_THR_PER_NUMA, &value), PAPI_EINVAL);
    CHECK_STATUS(PAPI_get_dev_attr(cpu, INT_MAX, PAPI_DEV_ATTR__CPU_UINT_THR_NUMA_AFFINITY, &value), PAPI_EINVAL);
    CHECK_STATUS(PAPI_get_dev_attr(cpu, 0, PAPI_DEV_ATTR__CUDA_UINT_WARP_SIZE, &value), PAPI_ENOSUPP);
}

TEST(a_disabled_sysdetect_lists_no_devices)
{
    void *handle;
    CHECK_OK(PAPI_disable_component_by_name("sysdetect"));
    init_papi();
    CHECK_STATUS(PAPI_enum_dev_type(PAPI_DEV_TYPE_ENUM__ALL, &handle), PAPI_ECMP_DISABLED);
}

TEST(an_earlier_list_of_libraries_stays_readable)
{
    init_papi();
    const PAPI_shlib_info_t *before = PAPI_get_shared_lib_info();
    int count = before->count;
    const PAPI_address_map_t *map = before->map, first = map[0];
    CHECK(PAPI_get_shared_lib_info()->map == map);
    CHECK(dlopen("libresolv.so.2", RTLD_NOW));
    CHECK_EQ(PAPI_get_shared_lib_info()->count, count + 1);
    CHECK(memcmp(map, &first, sizeof first) == 0);
}

TEST(hardware_info_recovers_from_a_lack_of_descriptors)
{
    struct rlimit usual;
    init_papi();
    CHECK(getrlimit(RLIMIT_NOFILE, &usual) == 0);
    CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, usual.rlim_max}) == 0);
    CHECK(PAPI_get_hardware_info() == NULL);
    CHECK(setrlimit(RLIMIT_NOFILE, &usual) == 0);
    CHECK_EQ(PAPI_get_hardware_info()->totalcpus, sysconf(_SC_NPROCESSORS_ONLN));
}
