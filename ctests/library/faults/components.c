/* Software-defined events, the components of the node, and plug-ins. */
#include "mounts.h"
#include "sde.h"
#include "steps.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#define ZONE "/sys/class/powercap/intel-rapl:0/"
#define SENSOR "/sys/class/hwmon/hwmon0/"
#define PORT "/sys/class/infiniband/mlx5_0/ports/1/"

enum { STEP = 1000 };

static volatile long long variable;
static void *counter, *recorder;

static void increment(void)
{
    TRY(papi_sde_inc_counter(counter, STEP));
}

static void fill_recorder(void)
{
    expose();
    for (long long value = 0; value < 20 * STEP; value++)
        if (papi_sde_record(recorder, sizeof value, &value) != SDE_OK)
            CHECK(fault() && papi_sde_record(recorder, sizeof value, &value) == SDE_OK);
    shield();
}

SCENARIO(software_defined_events, NULL)
{
    papi_handle_t handle;
    ASK_EXPLAINED((handle = library()) ? SDE_OK : SDE_ENOMEM, NULL);
    ASK_EXPLAINED(papi_sde_create_counter(handle, "created", PAPI_SDE_DELTA, &counter), NULL);
    ASK_EXPLAINED(papi_sde_create_recorder(handle, "r", sizeof(long long), papi_sde_compare_long_long, &recorder), NULL);
    try_init();
    try_counting(TRY_ADDING(try_set_of("sde"), SDE("created")), increment, STEP, 0);

    long long values[2];
    int set = TRY_ADDING(try_set_of("sde"), SDE("r:CNT"), SDE("r:MAX"));
    TRY(PAPI_start(set));
    fill_recorder();
    TRY(PAPI_stop(set, values));
    CHECK_EQ(values[0], 20 * STEP);
    free((void *)values[1]);
    try_describing("sde", 10);
    check_nothing_leaks();
}

SCENARIO(a_polled_variable, NULL)
{
    register_variable("variable", PAPI_SDE_DELTA, &variable);
    try_init();
    int set = TRY_ADDING(try_set_of("sde"), SDE("variable"));
    TRY(PAPI_overflow(set, code_of(SDE("variable")), STEP, PAPI_OVERFLOW_HARDWARE, count_call));
    TRY(PAPI_start(set));
    for (int crossing = 1; crossing <= 2; crossing++) {
        variable += STEP;
        AWAIT(calls == crossing);
    }
    TRY(PAPI_stop(set, NULL));
    CHECK_EQ(calls, 2);
    check_nothing_leaks();
}

static void make_node(void)
{
    mount_privately("tmpfs", "/sys/class");
    write_file("package-0", ZONE "name");
    write_file("262143328850", ZONE "max_energy_range_uj");
    write_file("125000000", ZONE "constraint_0_power_limit_uw");
    write_file("coretemp", SENSOR "name");
    write_file("Package id 0", SENSOR "temp1_label");
    write_file("45000", SENSOR "temp1_input");
}

static void advance_node(void)
{
    static int total;
    char text[16];
    snprintf(text, sizeof text, "%d", total += STEP);
    write_file(text, ZONE "energy_uj");
    write_file(text, PORT "counters/port_rcv_packets");
}

static void try_component(const char *component, const char *event, long long amount)
{
    advance_node();
    try_init();
    try_counting(TRY_ADDING(try_set_of(component), event), advance_node, amount, 0);
    try_describing(component, 3);
}

SCENARIO(energy, make_node)
{
    try_component("powercap", "powercap:::ENERGY_UJ:ZONE0", STEP);
    try_component("rapl", "rapl:::PACKAGE_ENERGY:PACKAGE0", 1000 * STEP);
    check_nothing_leaks();
}

SCENARIO(sensors_and_ports, make_node)
{
    try_component("infiniband", "infiniband:::mlx5_0_1:port_rcv_packets", STEP);
    long long value;
    int set = TRY_ADDING(try_set_of("coretemp"), "coretemp:::hwmon0:temp1_input");
    TRY(PAPI_start(set));
    TRY(PAPI_stop(set, &value));
    CHECK_EQ(value, 45000);
    try_describing("coretemp", 3);
    check_nothing_leaks();
}

static void require_statistics(void)
{
    if (access("/proc/self/io", R_OK) != 0)
        skip("the kernel keeps no I/O statistics");
}

static void write_a_line(void)
{
    write_file("123456789", "file");
}

SCENARIO(tables_of_the_kernel, require_statistics)
{
    try_init();
    int set = PAPI_NULL;
    TRY(PAPI_create_eventset(&set));
    /* The first is a count that nothing adds to. */
    try_counting(TRY_ADDING(set, "net:::lo:rx:compressed", "io:::wchar", "stealtime:::TOTAL"), write_a_line, 0, 0);
    try_describing("io", 2);
    try_describing("stealtime", 2);
    check_nothing_leaks();
}

static void find_example(void)
{
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s/lib/papi/examples", getenv("TEST_PREFIX"));
    setenv("PAPI_COMPONENT_PATH", folder, 1);
}

static void do_nothing(void) {}

/* A file that the disk or the loader has refused stays a disabled component, which gives the reason. */
static bool is_refused(void)
{
    const PAPI_component_info_t *last = PAPI_get_component_info(PAPI_num_components() - 1);
    if (last->disabled == PAPI_OK)
        return false;
    CHECK(names_the_cause(last->disabled_reason));
    CHECK(fault() == EIO || strstr(last->disabled_reason, "cannot be loaded"));
    return true;
}

SCENARIO(a_plugin, find_example)
{
    try_init();
    if (is_refused())
        return;
    ASK(PAPI_num_components());
    try_counting(TRY_ADDING(try_set_of("example"), "example:::DIAL"), do_nothing, 0, 0);
    try_describing("example", 2);
    check_nothing_leaks();
}
