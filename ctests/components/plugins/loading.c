/* Plug-ins, as a program meets them. The suite builds one into each folder of TEST_PLUGINS. */
#include "counting.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Initialises PAPI with these folders as its search path. */
static void init_with(const char *folders)
{
    CHECK(chdir(getenv("TEST_PLUGINS")) == 0);
    setenv("PAPI_COMPONENT_PATH", folders, 1);
    init_papi();
}

static const PAPI_component_info_t *component(const char *name)
{
    int index = PAPI_get_component_index(name);
    CHECK_RANGE(index, 0, PAPI_num_components() - 1);
    return PAPI_get_component_info(index);
}

static void check_disabled(const char *name, const char *reason)
{
    CHECK(component(name)->disabled != PAPI_OK);
    CHECK_CONTAINS(component(name)->disabled_reason, reason);
}

TEST(version_1_is_described)
{
    PAPI_event_info_t info;
    init_with("frozen");
    CHECK_STR(component("frozen")->description, "A plug-in in C");
    CHECK_STR(component("frozen")->version, "1.2.3");
    CHECK_EQ(component("frozen")->num_native_events, 5);
    CHECK_EQ(component("frozen")->CmpIdx, PAPI_get_component_index("sysdetect") + 1);
    CHECK_OK(PAPI_get_event_info(code_of("frozen:::reads"), &info));
    CHECK_STR(info.long_descr, "Reads of the set");
    CHECK_STR(info.units, "calls");
    CHECK_OK(PAPI_get_event_info(code_of("frozen:::HALF"), &info));
    CHECK_EQ(info.data_type, PAPI_DATATYPE_FP64);
}

TEST(version_1_counts_and_is_written)
{
    long long values[4];
    double half;
    init_with("frozen");
    int set = SET_OF("frozen:::SETTING", "frozen:::HALF", "frozen:::READS", "frozen:::ATTACHED");
    CHECK_STATUS(PAPI_add_named_event(set, "frozen:::FORBIDDEN"), PAPI_EPERM);
    CHECK_CONTAINS(last_error(), "frozen:::FORBIDDEN: not for you");
    CHECK_OK(PAPI_attach(set, getppid()));
    CHECK_OK(PAPI_start(set));
    CHECK_OK(PAPI_read(set, values));
    CHECK(values[0] == 0 && values[2] == 1 && values[3] == getppid());
    CHECK_OK(PAPI_write(set, (long long[]){-7, 0, 100, 0}));
    CHECK_OK(PAPI_stop(set, values));
    memcpy(&half, &values[1], sizeof half);
    CHECK(values[0] == -7 && half == 0.5 && values[2] == 101 && values[3] == getppid());
}

static void counts_alone(void)
{
    CHECK_EQ(count_touching(SET_OF("frozen:::RUNNING"), 1), 1);
}

TEST(each_start_is_matched_by_a_stop_except_in_a_child)
{
    init_with("frozen");
    counts_alone();
    CHECK_OK(PAPI_start(SET_OF("frozen:::READS")));
    run_in_child(counts_alone);
    PAPI_shutdown();
    init_papi();
    counts_alone();
}

static volatile sig_atomic_t overflows;

static void count_overflow(int set, void *address, long long vector, void *context)
{
    (void)set, (void)address, (void)vector, (void)context;
    overflows++;
}

TEST(one_that_locks_is_kept_out_of_a_set_that_overflows)
{
    init_with("locks:example");
    int reads = code_of("locks:::READS"), elapsed = code_of("example:::ELAPSED");
    int set = SET_OF("locks:::READS", "example:::ELAPSED");
    CHECK_STATUS(PAPI_overflow(set, reads, 1, PAPI_OVERFLOW_FORCE_SW, count_overflow), PAPI_ENOSUPP);
    CHECK_STATUS(PAPI_overflow(set, elapsed, 1, 0, count_overflow), PAPI_ENOSUPP);
    CHECK_OK(PAPI_remove_event(set, reads));
    CHECK_OK(PAPI_overflow(set, elapsed, 20 * MILLISECOND, 0, count_overflow));
    CHECK_STATUS(PAPI_add_event(set, reads), PAPI_ENOSUPP);
    CHECK_OK(PAPI_start(set));
    while (overflows < 3)
        spin(MILLISECOND);
    CHECK_OK(PAPI_stop(set, NULL));
}

TEST(what_cannot_be_loaded_is_disabled_with_its_reason)
{
    init_with("refused:frozen");
    check_disabled("newer", "version 2");
    check_disabled("incomplete", "lacks a function");
    check_disabled("misnamed", "letters, digits");
    check_disabled("taken", "\"perf\": a component of this name is registered already");
    check_disabled("unresolved", "undefined symbol: missing");
    check_disabled("dangling", "cannot be read");
    const char *not_plugins[] = {"frozen-2", "empty", "pipe", "folder", "truncated", "aborts"};
    for (int i = 0; i < LENGTH(not_plugins); i++)
        check_disabled(not_plugins[i], "no plug-in");
    CHECK_STR(component("frozen-2")->description, "refused/frozen.so");
    CHECK_EQ(PAPI_num_components() - 1 - component("frozen")->CmpIdx, 12);
    counts_alone();
}

TEST(one_may_initialise_the_library_as_it_loads)
{
    init_with("eager");
    CHECK_EQ(PAPI_num_components(), component("frozen")->CmpIdx + 1);
    counts_alone();
}

TEST(a_file_is_loaded_once_and_a_name_is_taken_once)
{
    init_with(":nowhere:frozen::./frozen/:copy/libcopy.so:");
    check_disabled("copy", "\"frozen\": a component of this name is registered already");
    CHECK_EQ(PAPI_num_components(), component("frozen")->CmpIdx + 2);
    counts_alone();
}

TEST(a_plugin_is_disabled_like_any_component)
{
    setenv("PAPI_DISABLE_COMPONENTS", "frozen", 1);
    init_with("frozen");
    check_disabled("frozen", "PAPI_DISABLE_COMPONENTS");
}

static void survives_a_panic(void)
{
    char reason[64];
    int set = PAPI_NULL;
    long long value;
    const char *method = getenv("PANIC_IN");
    init_with("panics");
    CHECK_OK(PAPI_create_eventset(&set));
    bool counted = try_to_count(set, "panics:::READS") == PAPI_OK && PAPI_stop(set, &value) == PAPI_OK;
    CHECK_EQ(counted, strcmp(method, "drop") == 0);
    CHECK_OK(PAPI_cleanup_eventset(set));
    snprintf(reason, sizeof reason, "panicked (in %s)", method);
    check_disabled("panics", reason);
    CHECK_FAILS(PAPI_add_named_event(set, "panics:::READS"));
    CHECK_FAULTS(count_touching(SET_OF(PAGE_FAULTS), 100), 100);
}

TEST(a_panic_anywhere_disables_the_plugin_and_nothing_else)
{
    const char *methods[] = {"default", "about", "start", "events", "open", "add", "read", "stop", "drop"};
    for (int i = 0; i < LENGTH(methods); i++) {
        setenv("PANIC_IN", methods[i], 1);
        run_in_child(survives_a_panic);
    }
}
