/* The system components: on the live system, and on a tree that is mounted over sysfs. */
#include "machine.h"
#include "mounts.h"
#include "reports.h"
#include "traffic.h"

#include <fcntl.h>
#include <net/if.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define ZONE "/sys/class/powercap/intel-rapl:0/"
#define RANGE 262143328850LL

TEST(net_counts_loopback_traffic_exactly)
{
    long long values[4];
    enter_private_network();
    init_papi();
    int set = SET_OF("net:::lo:tx:packets", "net:::lo:rx:bytes", "net:::lo:tx:byte", "net:::lo:rx:errors");
    send_datagrams(3, 10);
    CHECK_OK(PAPI_start(set));
    send_datagrams(50, 1000);
    CHECK_OK(PAPI_stop(set, values));
    CHECK_EQ(values[0], 50);
    CHECK_EQ(values[1], 50 * (1000 + DATAGRAM_HEADERS));
    CHECK_EQ(values[2], values[1]);
    CHECK_EQ(values[3], 0);
}

TEST(an_interface_may_go_and_another_come)
{
    long long value;
    enter_private_network();
    init_papi();
    int set = SET_OF("net:::lo:rx:packets");
    CHECK_OK(PAPI_start(set));
    struct ifreq down = {.ifr_name = "lo"}, renamed = {.ifr_name = "lo", .ifr_newname = "loop7"};
    int handle = socket(AF_INET, SOCK_DGRAM, 0);
    CHECK(ioctl(handle, SIOCSIFFLAGS, &down) == 0 && ioctl(handle, SIOCSIFNAME, &renamed) == 0);
    CHECK_STATUS(PAPI_read(set, &value), PAPI_ECLOST);
    CHECK_CONTAINS(last_error(), "no longer lists the network interface lo");
    CHECK_STATUS(PAPI_query_named_event("net:::lo:rx:packets"), PAPI_ENOEVNT);
    CHECK_OK(PAPI_query_named_event("net:::loop7:rx:packets"));
}

static void init_io(void)
{
    if (access("/proc/self/io", R_OK) != 0)
        skip("the kernel keeps no I/O statistics");
    init_papi();
}

TEST(io_counts_the_programs_calls_and_not_its_own)
{
    char buffer[300];
    long long values[5];
    int zero = open("/dev/zero", O_RDONLY);
    init_io();
    int set = SET_OF("io:::rchar", "io:::syscr", "io:::wchar", "io:::syscw", "stealtime:::TOTAL");
    CHECK_OK(PAPI_start(set));
    for (int round = 1; round <= 10; round++) {
        CHECK_EQ(read(zero, buffer, sizeof buffer), sizeof buffer);
        write_blocks(2, 4000);
        CHECK_OK(PAPI_read(set, values));
        CHECK_EQ(values[0], round * sizeof buffer);
        CHECK_EQ(values[1], round);
        CHECK_EQ(values[2], round * 8000);
        CHECK_EQ(values[3], round * 2);
    }
}

static void stop_and_write(void)
{
    raise(SIGSTOP);
    write_blocks(7, 100);
}

TEST(io_follows_an_attached_process_until_it_is_reaped)
{
    long long value;
    siginfo_t state;
    init_io();
    pid_t child = start_child(stop_and_write);
    CHECK(waitid(P_PID, child, &state, WSTOPPED) == 0);
    int set = SET_OF("io:::wchar");
    CHECK_OK(PAPI_attach(set, child));
    CHECK_FAILS(PAPI_add_named_event(set, "net:::lo:rx:bytes"));
    CHECK_OK(PAPI_start(set));
    write_blocks(1, 5);
    kill(child, SIGCONT);
    CHECK(waitid(P_PID, child, &state, WEXITED | WNOWAIT) == 0);
    CHECK_EQ(read_one(set), 700);
    wait_for_child(child);
    CHECK_STATUS(PAPI_read(set, &value), PAPI_ECLOST);
}

static long long stolen_microseconds(void)
{
    long long ticks;
    FILE *file = fopen("/proc/stat", "r");
    CHECK(file && fscanf(file, "cpu %*s %*s %*s %*s %*s %*s %*s %lld", &ticks) == 1);
    fclose(file);
    return ticks * 1000000 / sysconf(_SC_CLK_TCK);
}

TEST(stealtime_agrees_with_the_kernel)
{
    init_papi();
    int set = SET_OF("stealtime:::TOTAL");
    CHECK_OK(PAPI_query_named_event("stealtime:::CPU1"));
    CHECK_STATUS(PAPI_query_named_event("stealtime:::CPU0"), PAPI_ENOEVNT);
    long long before_start = stolen_microseconds();
    CHECK_OK(PAPI_start(set));
    long long after_start = stolen_microseconds();
    spin(50 * MILLISECOND);
    long long before_stop = stolen_microseconds(), counted = stop_one(set);
    CHECK_RANGE(counted, before_stop - after_start, stolen_microseconds() - before_start);
}

static void put(const char *path, long long number)
{
    char line[32];
    snprintf(line, sizeof line, "%lld", number);
    write_file(line, "%s", path);
}

/* From here on this process sees a sysfs with nothing but one package's zone. */
static void mount_zone(void)
{
    mount_privately("tmpfs", "/sys");
    write_file("package-0", ZONE "name");
    put(ZONE "max_energy_range_uj", RANGE);
    put(ZONE "energy_uj", RANGE - 99);
    put(ZONE "constraint_0_power_limit_uw", 150000000);
}

TEST(energy_is_counted_across_a_wrap)
{
    long long values[2];
    init_papi();
    mount_zone();
    int set = SET_OF("powercap:::ENERGY_UJ:ZONE0", "rapl:::PACKAGE_ENERGY:PACKAGE0");
    CHECK_OK(PAPI_start(set));
    put(ZONE "energy_uj", 400);
    CHECK_OK(PAPI_stop(set, values));
    CHECK_EQ(values[0], 500);
    CHECK_EQ(values[1], 500000);
}

static long long threads(void)
{
    struct stat folder;
    CHECK(stat("/proc/self/task", &folder) == 0);
    return folder.st_nlink - 2;
}

static void sets_share_a_thread_that_ends_with_them(void)
{
    CHECK_EQ(threads(), 1);
    int first = SET_OF("powercap:::ENERGY_UJ:ZONE0"), second = SET_OF("powercap:::ENERGY_UJ:ZONE0");
    CHECK_EQ(threads(), 2);
    destroy_set(first);
    destroy_set(second);
    /* The harness ends a test in which this never comes true. */
    while (threads() > 1)
        usleep(1000);
}

TEST(one_thread_watches_for_wraps_in_each_process)
{
    init_papi();
    mount_zone();
    sets_share_a_thread_that_ends_with_them();
    CHECK_OK(PAPI_start(SET_OF("powercap:::ENERGY_UJ:ZONE0")));
    run_in_child(sets_share_a_thread_that_ends_with_them);
}

static void *outlive_main(void *unused)
{
    usleep(1500000);
    /* The main thread is still listed, and each component has a thread. */
    CHECK_EQ(threads(), 4);
    return unused;
}

static void end_every_thread(void)
{
    CHECK_OK(PAPI_start(SET_OF("powercap:::ENERGY_UJ:ZONE0", "rapl:::PACKAGE_ENERGY:PACKAGE0")));
    start_thread(outlive_main, NULL);
    pthread_exit(NULL);
}

TEST(wraps_are_watched_for_as_long_as_the_program_has_a_thread)
{
    init_papi();
    mount_zone();
    run_in_child(end_every_thread);
}

#define RETIRING "topdown:::TOPDOWN_RETIRING_PERC"
#define SLOTS "topdown:::TOPDOWN_SLOTS"

/* Software events stand in: nanoseconds of CPU time for the slots, and page faults for the retiring ones. */
static void mount_top_down(void)
{
    require_perf_events();
    mount_privately("tmpfs", PMUS);
    write_file("1", PMUS "/cpu/type");
    write_file("event=0x1,umask=0x0", PMUS "/cpu/events/slots");
    write_file("event=0x2,umask=0x0", PMUS "/cpu/events/topdown-retiring");
}

/* Gives back the faults, from their share of the slots. */
static long long faults_in(double percent, long long slots)
{
    return percent * slots / 100 + 0.5;
}

TEST(a_top_down_share_begins_anew_at_a_reset)
{
    union {
        long long count[2];
        double percent[2];
    } values;
    mount_top_down();
    init_papi();
    int set = SET_OF(RETIRING, SLOTS);
    CHECK_OK(PAPI_start(set));
    touch_pages(1000);
    CHECK_OK(PAPI_read(set, values.count));
    CHECK_FAULTS(faults_in(values.percent[0], values.count[1]), 1000);
    CHECK_OK(PAPI_reset(set));
    spin(20 * MILLISECOND);
    touch_pages(100);
    CHECK_OK(PAPI_stop(set, values.count));
    CHECK_FAULTS(faults_in(values.percent[0], values.count[1]), 100);
}

static void mark_a_busy_and_a_quiet_region(void)
{
    touch_in_region("busy", 1000);
    CHECK_OK(PAPI_hl_region_begin("quiet"));
    spin(20 * MILLISECOND);
    touch_pages(100);
    CHECK_OK(PAPI_hl_region_end("quiet"));
}

static long long faults_in_region(const char *name)
{
    const char *region = region_in(read_files(REPORTS), name);
    CHECK_CONTAINS(region, RETIRING "\":");
    return faults_in(atof(strstr(region, RETIRING) + strlen(RETIRING "\":")), member(region, SLOTS));
}

TEST(a_region_has_its_own_top_down_share)
{
    mount_top_down();
    CHECK_STR(run_regions(RETIRING, mark_a_busy_and_a_quiet_region), "");
    CHECK_FAULTS(faults_in_region("busy"), 1000);
    CHECK_FAULTS(faults_in_region("quiet"), 100);
}

TEST(a_set_that_was_read_is_written_back_with_a_new_limit)
{
    long long values[3];
    init_papi();
    mount_zone();
    int set = SET_OF("powercap:::ENERGY_UJ:ZONE0", "powercap:::MAX_ENERGY_RANGE_UJ:ZONE0",
                     "powercap:::POWER_LIMIT_A_UW:ZONE0");
    CHECK_OK(PAPI_start(set));
    put(ZONE "energy_uj", RANGE - 90);
    CHECK_OK(PAPI_read(set, values));
    values[2] = 90000000;
    CHECK_OK(PAPI_write(set, values));
    put(ZONE "energy_uj", RANGE - 80);
    CHECK_OK(PAPI_stop(set, values));
    CHECK_EQ(values[0], 19);
    CHECK_EQ(values[1], RANGE);
    CHECK_EQ(values[2], 90000000);
}

TEST(what_only_root_may_read_or_write_is_refused_with_the_remedy)
{
    long long limit = 1;
    if (geteuid() != 0)
        skip("only root can make a file that is another user's");
    init_papi();
    mount_zone();
    CHECK(chmod(ZONE "energy_uj", 0400) == 0 && chmod(ZONE "constraint_0_power_limit_uw", 0644) == 0);
    become_unprivileged();
    int set = SET_OF("powercap:::POWER_LIMIT_A_UW:ZONE0");
    CHECK_STATUS(PAPI_add_named_event(set, "powercap:::ENERGY_UJ:ZONE0"), PAPI_EPERM);
    CHECK_CONTAINS(last_error(), "energy_uj; run as root");
    CHECK_OK(PAPI_start(set));
    CHECK_STATUS(PAPI_write(set, &limit), PAPI_EPERM);
    CHECK_EQ(stop_one(set), 150000000);

    const PAPI_component_info_t *rapl = PAPI_get_component_info(PAPI_get_component_index("rapl"));
    CHECK_EQ(rapl->disabled, PAPI_EPERM);
    CHECK_CONTAINS(rapl->disabled_reason, "read access to energy_uj");
}

TEST(there_are_no_more_components_than_tau_allows)
{
    if (PAPI_get_component_index("amd_smi") >= 0 || PAPI_get_component_index("cray_pm") >= 0)
        skip("this machine's devices bring components of their own");
    CHECK_RANGE(PAPI_num_components(), 1, 16);
}
