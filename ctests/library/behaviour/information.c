/* What the library says about events, the machine and the program agrees with the system. */
#include "counting.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

TEST(the_cpu_component_comes_first)
{
    init_papi();
    const PAPI_component_info_t *cpu = PAPI_get_component_info(0);
    CHECK_STR(cpu->name, "perf_event");
    CHECK_STR(cpu->short_name, "perf");
    CHECK(cpu->kernel_multiplex && cpu->hardware_intr && cpu->attach && cpu->cpu && cpu->inherit);
    for (int index = 0; index < PAPI_num_components(); index++) {
        CHECK_EQ(PAPI_get_component_info(index)->CmpIdx, index);
        CHECK_EQ(PAPI_get_component_index(PAPI_get_component_info(index)->name), index);
    }
}

TEST(every_listed_native_event_is_found_again_by_its_name)
{
    static PAPI_event_info_t info;
    init_papi();
    int code = PAPI_NATIVE_MASK;
    bool has_page_faults = false;
    CHECK_OK(PAPI_enum_cmp_event(&code, PAPI_ENUM_FIRST, 0));
    do {
        CHECK(IS_NATIVE(code));
        CHECK_OK(PAPI_get_event_info(code, &info));
        CHECK_EQ(code_of(info.symbol), code);
        CHECK_EQ(PAPI_get_event_component(code), 0);
        has_page_faults |= strcmp(info.symbol, PAGE_FAULTS) == 0;
    } while (PAPI_enum_cmp_event(&code, PAPI_ENUM_EVENTS, 0) == PAPI_OK);
    CHECK(has_page_faults);
}

TEST(an_event_has_several_spellings)
{
    static const char *const names[] = {
        "perf::page-faults", "PAGE-FAULTS", "perf::FAULTS", "perf::PERF_COUNT_SW_PAGE_FAULTS", "perf::PAGE-FAULTS:u",
    };
    init_papi();
    for (int i = 0; i < LENGTH(names); i++)
        CHECK_FAULTS(count_touching(SET_OF(names[i]), 100), 100);
}

TEST(hardware_info_counts_the_cpus)
{
    init_papi();
    const PAPI_hw_info_t *hardware = PAPI_get_hardware_info();
    CHECK_RANGE(hardware->totalcpus, sysconf(_SC_NPROCESSORS_ONLN), sysconf(_SC_NPROCESSORS_CONF));
    CHECK_RANGE(hardware->sockets * hardware->cores, 1, hardware->totalcpus);
    CHECK_EQ(PAPI_get_opt(PAPI_MAX_CPUS, NULL), hardware->ncpu);
    CHECK(hardware->vendor_string[0]);
}

TEST(executable_info_spans_this_program)
{
    static int initialised = 1;
    char path[PATH_MAX];
    init_papi();
    const PAPI_exe_info_t *program = PAPI_get_executable_info();
    const PAPI_address_map_t *map = &program->address_info;
    CHECK_STR(program->fullname, realpath("/proc/self/exe", path));
    CHECK(map->text_start <= touch_code && touch_code < map->text_end);
    CHECK(map->data_start <= (void *)&initialised && (void *)&initialised < map->data_end);
}

TEST(shared_library_info_spans_libc)
{
    init_papi();
    void *function = dlsym(RTLD_DEFAULT, "getpid");
    const PAPI_shlib_info_t *libraries = PAPI_get_shared_lib_info();
    const char *holder = NULL;
    for (int i = 0; i < libraries->count; i++)
        if (libraries->map[i].text_start <= function && function < libraries->map[i].text_end)
            holder = libraries->map[i].name;
    CHECK_CONTAINS(holder, "libc");
}

TEST(memory_info_follows_the_resident_size)
{
    enum { KIB = 32 * 1024 };
    PAPI_dmem_info_t before, after;
    init_papi();
    CHECK_OK(PAPI_get_dmem_info(&before));
    CHECK(mmap(NULL, KIB * 1024, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0) != MAP_FAILED);
    CHECK_OK(PAPI_get_dmem_info(&after));
    CHECK_RANGE(after.resident - before.resident, KIB * 3 / 4, KIB * 5 / 4);
    CHECK_EQ(after.pagesize, getpagesize());
}

TEST(real_time_passes_in_sleep_and_virtual_time_in_work)
{
    init_papi();
    long long real_usec = PAPI_get_real_usec(), real = PAPI_get_real_nsec(), real_cycles = PAPI_get_real_cyc();
    long long virtual_usec = PAPI_get_virt_usec(), virtual = PAPI_get_virt_nsec();
    usleep(200000);
    spin(20 * MILLISECOND);
    virtual = PAPI_get_virt_nsec() - virtual;
    real = PAPI_get_real_nsec() - real;
    CHECK_RANGE(virtual, 20 * MILLISECOND, real - 150 * MILLISECOND);
    CHECK_RANGE(PAPI_get_virt_usec() - virtual_usec, virtual / 1000 - 1, real / 1000);
    CHECK_RANGE(PAPI_get_real_usec() - real_usec, real / 1000 - 1, real / 10);
    CHECK(PAPI_get_real_cyc() > real_cycles);
}
