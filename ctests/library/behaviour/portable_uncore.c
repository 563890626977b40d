/* The uncore events that have one name on every machine, on fake machines of two packages. A fake event counts
 * its PMU's speed in a nanosecond on the first package, and twice that on the second. */
#include "counting.h"
#include "fake_kernel.h"

#define MS MILLISECOND
#define READ "uncore_dram_read_bytes"
#define WRITTEN "uncore_dram_write_bytes"
#define MOVED "uncore_dram_bytes"
#define CORES {.name = "cpu", .type = PERF_TYPE_RAW, .cpus = 0xff, .counters = 4, .speed = 1}

/* Checks an event's count in a millisecond, and the code of its last part. */
static void check_event(const char *event, long long per_nanosecond, unsigned long long config)
{
    int set = SET_OF(event);
    CHECK_EQ(fake.last_opened.config, config);
    CHECK_OK(PAPI_start(set));
    run_on(0, MS);
    CHECK_EQ(stop_one(set), per_nanosecond * MS);
    destroy_set(set);
}

static void check_absent(const char *event)
{
    CHECK_STATUS(PAPI_query_named_event(event), PAPI_ENOEVNT);
    CHECK_CONTAINS(last_error(), "no uncore PMU");
}

static void use_intel_controllers(void)
{
    static struct fake_pmu machine[] = {
        CORES,
        {.name = "uncore_imc_0", .type = 20, .cpumask = 0x11, .counters = 4, .speed = 1},
        {.name = "uncore_imc_1", .type = 21, .cpumask = 0x11, .counters = 4, .speed = 10},
        {0},
    };
    use_fake_kernel(machine);
}

static void describe_intel_event(const char *name, const char *terms)
{
    for (int controller = 0; controller < 2; controller++) {
        write_file(terms, PMUS "/uncore_imc_%d/events/%s", controller, name);
        write_file("6.103515625e-5", PMUS "/uncore_imc_%d/events/%s.scale", controller, name);
        write_file("MiB", PMUS "/uncore_imc_%d/events/%s.unit", controller, name);
    }
}

static bool is_cpu(int vendor, int family, int first_model, int last_model)
{
    const PAPI_hw_info_t *cpu = PAPI_get_hardware_info();
    return cpu->vendor == vendor && cpu->cpuid_family == family && cpu->cpuid_model >= first_model
           && cpu->cpuid_model <= last_model;
}

TEST(intels_controllers_count_lines_of_64_bytes)
{
    use_intel_controllers();
    describe_intel_event("cas_count_read", "event=0x05,umask=0xcf");
    describe_intel_event("cas_count_write", "event=0x05,umask=0xf0");
    init_papi();
    /* These CPUs have a second subchannel, whatever the kernel lists. */
    bool has_two = is_cpu(PAPI_VENDOR_INTEL, 6, 0xad, 0xaf) || is_cpu(PAPI_VENDOR_INTEL, 6, 0xb6, 0xb6);
    check_event(READ, (1 + has_two) * 33 * 64, 0xcf05 + has_two);
    check_event(WRITTEN, (1 + has_two) * 33 * 64, 0xf005 + has_two);
    check_absent(MOVED);
    check_absent("uncore_l3_misses");
}

TEST(granite_rapids_sums_its_subchannels)
{
    use_intel_controllers();
    describe_intel_event("cas_count_read_sch0", "event=0x05,umask=0xcf");
    describe_intel_event("cas_count_read_sch1", "event=0x06,umask=0xcf");
    describe_intel_event("cas_count_write_sch0", "event=0x05,umask=0xf0");
    describe_intel_event("cas_count_write_sch1", "event=0x06,umask=0xf0");
    init_papi();
    check_event(READ, 2 * 33 * 64, 0xcf06);
    check_event(WRITTEN, 2 * 33 * 64, 0xf006);
}

TEST(grace_counts_reads_in_beats_of_32_bytes_and_writes_in_bytes)
{
    static struct fake_pmu machine[] = {
        CORES,
        {.name = "nvidia_scf_pmu_0", .type = 20, .cpumask = 0x01, .counters = 6, .speed = 1},
        {.name = "nvidia_scf_pmu_1", .type = 21, .cpumask = 0x10, .counters = 6, .speed = 10},
        {0},
    };
    use_fake_kernel(machine);
    for (int socket = 0; socket < 2; socket++) {
        write_file("config:0-32", PMUS "/nvidia_scf_pmu_%d/format/event", socket);
        write_file("event=0xf1", PMUS "/nvidia_scf_pmu_%d/events/scf_cache_refill", socket);
        write_file("event=0xf2", PMUS "/nvidia_scf_pmu_%d/events/scf_cache", socket);
        write_file("event=0x1a5", PMUS "/nvidia_scf_pmu_%d/events/cmem_rd_data", socket);
        write_file("event=0x1db", PMUS "/nvidia_scf_pmu_%d/events/cmem_wr_total_bytes", socket);
    }
    init_papi();
    check_event(READ, 21 * 32, 0x1a5);
    check_event(WRITTEN, 21, 0x1db);
    check_event("uncore_l3_accesses", 21, 0xf2);
    check_event("UNCORE_L3_MISSES", 21, 0xf1);
    check_event("uncore_l3_misses:cpu=1", 1, 0xf1);
    check_event("uncore_l3_misses:cpu=5", 20, 0xf1);
}

TEST(zen_sums_its_l3_caches_and_its_memory_controllers)
{
    static struct fake_pmu machine[] = {
        CORES,
        {.name = "amd_l3", .type = 20, .cpumask = 0x55, .counters = 6, .speed = 1},
        {.name = "amd_umc_0", .type = 21, .cpumask = 0x01, .counters = 4, .speed = 1},
        {.name = "amd_umc_1", .type = 22, .cpumask = 0x10, .counters = 4, .speed = 10},
        {0},
    };
    use_fake_kernel(machine);
    for (int controller = 0; controller < 2; controller++)
        write_file("config:8-9", PMUS "/amd_umc_%d/format/rdwrmask", controller);
    init_papi();
    check_event(READ, 21 * 64, 0x10a);
    check_event(WRITTEN, 21 * 64, 0x20a);
    check_event("uncore_l3_accesses", 6, 0xff04);
    check_event("uncore_l3_misses", 6, 0x0104);
}

/* The data fabric has fewer counters than channels. */
static void check_estimate(const char *event, int parts, unsigned long long config)
{
    int set = SET_OF(NULL);
    CHECK_OK(PAPI_assign_eventset_component(set, PAPI_get_component_index("perf_event_uncore")));
    CHECK_OK(PAPI_set_multiplex(set));
    CHECK_OK(PAPI_add_named_event(set, event));
    CHECK_EQ(fake.last_opened.config, config);
    CHECK_OK(PAPI_start(set));
    run_on(0, 96 * MS);
    long long bytes = parts * 64 * 96 * MS;
    CHECK_RANGE(stop_one(set), 0.99 * bytes, 1.01 * bytes);
    destroy_set(set);
}

/* The codes go by the real CPU, which the x86 guests vary. */
TEST(the_data_fabric_is_counted_only_with_the_codes_of_this_cpu)
{
    static struct fake_pmu machine[] = {
        CORES, {.name = "amd_df", .type = 20, .cpumask = 0x01, .counters = 4, .speed = 1}, {0}};
    use_fake_kernel(machine);
    write_file("config:0-7,32-37", PMUS "/amd_df/format/event");
    write_file("config:8-15,24-27", PMUS "/amd_df/format/umask");
    init_papi();
    if (is_cpu(PAPI_VENDOR_AMD, 0x17, 0x30, 0x3f) || is_cpu(PAPI_VENDOR_AMD, 0x19, 0, 0xf))
        check_estimate(MOVED, 8, 0x1000038c7);
    else if (is_cpu(PAPI_VENDOR_AMD, 0x17, 0, 0xf))
        check_estimate(MOVED, 2, 0x3847);
    else
        check_absent(MOVED);
    if (is_cpu(PAPI_VENDOR_AMD, 0x19, 0x10, 0x1f) || is_cpu(PAPI_VENDOR_AMD, 0x19, 0xa0, 0xaf)) {
        check_estimate(READ, 24, 0x20b00fedf);
        check_estimate(WRITTEN, 24, 0x20b00ffdf);
    } else {
        check_absent(READ);
    }
}
