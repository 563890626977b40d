/* Each soname has the layout of its PAPI, and refuses callers compiled for another.
 * The libraries are loaded and their structures read by offset, as language bindings do. */
#include "counting.h"
#include "machine.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

static const struct abi {
    int minor, event_info_size, component_index_offset;
} ABIS[] = {{0, 6680, 1544}, {1, 6680, 1544}, {2, 23068, 2572}, {3, 23068, 2572}};

static void *library;
#define CALL(function, ...) ((__typeof__(&function))dlsym(library, #function))(__VA_ARGS__)

static int load(const struct abi *abi)
{
    char soname[32];
    snprintf(soname, sizeof soname, "libpapi.so.7.%d", abi->minor);
    library = dlopen(soname, RTLD_NOW);
    CHECK(library);
    return PAPI_VERSION_NUMBER(7, abi->minor, 0, 0);
}

TEST(a_version_is_accepted_if_its_layout_matches)
{
    for (const struct abi *ours = ABIS; ours < ABIS + LENGTH(ABIS); ours++) {
        load(ours);
        for (const struct abi *callers = ABIS; callers < ABIS + LENGTH(ABIS); callers++) {
            int version = PAPI_VERSION_NUMBER(7, callers->minor, 0, 0);
            bool matches = callers->event_info_size == ours->event_info_size;
            CHECK_EQ(CALL(PAPI_library_init, version), matches ? version : PAPI_EINVAL);
            CHECK_EQ(CALL(PAPI_is_initialized), matches);
            CALL(PAPI_shutdown);
        }
        CHECK_EQ(CALL(PAPI_library_init, PAPI_VERSION_NUMBER(6, 0, 0, 0)), PAPI_EINVAL);
        CHECK_EQ(CALL(PAPI_library_init, PAPI_VERSION_NUMBER(8, 0, 0, 0)), PAPI_EINVAL);
        CHECK_EQ(CALL(PAPI_library_init, 0), PAPI_EINVAL);
    }
}

TEST(a_refusal_names_both_versions)
{
    CHECK_STATUS(PAPI_library_init(PAPI_VERSION_NUMBER(7, 0, 0, 0)), PAPI_EINVAL);
    CHECK_CONTAINS(last_error(), "7.0");
    CHECK_CONTAINS(last_error(), "7.2");
}

TEST(structures_have_the_layout_of_their_soname)
{
    static _Alignas(PAPI_event_info_t) char info[32768];
    for (const struct abi *abi = ABIS; abi < ABIS + LENGTH(ABIS); abi++) {
        int version = load(abi);
        CHECK_EQ(CALL(PAPI_library_init, version), version);
        CHECK_EQ(CALL(PAPI_get_opt, PAPI_LIB_VERSION, NULL) & 0xffff0000, version);

        memset(info, '#', sizeof info);
        CHECK_EQ(CALL(PAPI_get_event_info, PAPI_TOT_INS, (PAPI_event_info_t *)info), PAPI_OK);
        CHECK_STR(info + sizeof(int), "PAPI_TOT_INS");
        CHECK(info[abi->event_info_size - 1] != '#');
        for (int i = abi->event_info_size; i < LENGTH(info); i++)
            CHECK_EQ(info[i], '#');

        int last = CALL(PAPI_num_components) - 1;
        const char *component = (const char *)CALL(PAPI_get_component_info, last);
        CHECK_EQ(*(const int *)(component + abi->component_index_offset), last);
    }
}

static void *count_and_unload(void *unused)
{
    int version = load(&ABIS[0]), set = PAPI_NULL;
    long long count;
    CHECK_EQ(CALL(PAPI_library_init, version), version);
    CHECK_EQ(CALL(PAPI_create_eventset, &set), PAPI_OK);
    CHECK_EQ(CALL(PAPI_add_named_event, set, PAGE_FAULTS), PAPI_OK);
    CHECK_EQ(CALL(PAPI_start, set), PAPI_OK);
    touch_pages(100);
    CHECK_EQ(CALL(PAPI_stop, set, &count), PAPI_OK);
    CHECK_FAULTS(count, 100);
    CHECK_EQ(dlclose(library), 0);
    return unused;
}

/* The thread's exit runs the library's destructor, which must still be there. */
TEST(a_thread_may_exit_after_dlclose)
{
    require_perf_events();
    run_in_thread(count_and_unload, NULL);
}
