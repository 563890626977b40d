/* Bad, stale and early calls give error codes, and do no harm. */
#include "counting.h"
#include "machine.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

static void ignore_overflow(int set, void *address, long long vector, void *context)
{
    (void)set, (void)address, (void)vector, (void)context;
}

/* Every call that takes a set, with otherwise good arguments, must return a status in this range. */
static void check_calls_on(int set, int code, int least, int most)
{
#define REFUSED(call) CHECK_RANGE(call, least, most)
    long long counts[4] = {0}, cycles;
    int codes[4] = {code}, number = LENGTH(codes), state;
    unsigned short buckets[4];
    REFUSED(PAPI_start(set));
    REFUSED(PAPI_stop(set, counts));
    REFUSED(PAPI_read(set, counts));
    REFUSED(PAPI_read_ts(set, counts, &cycles));
    REFUSED(PAPI_accum(set, counts));
    REFUSED(PAPI_write(set, counts));
    REFUSED(PAPI_reset(set));
    REFUSED(PAPI_state(set, &state));
    REFUSED(PAPI_num_events(set));
    REFUSED(PAPI_list_events(set, codes, &number));
    REFUSED(PAPI_add_event(set, code));
    REFUSED(PAPI_add_events(set, codes, 1));
    REFUSED(PAPI_add_named_event(set, PAGE_FAULTS));
    REFUSED(PAPI_remove_event(set, code));
    REFUSED(PAPI_remove_events(set, codes, 1));
    REFUSED(PAPI_remove_named_event(set, PAGE_FAULTS));
    REFUSED(PAPI_assign_eventset_component(set, 0));
    REFUSED(PAPI_get_eventset_component(set));
    REFUSED(PAPI_attach(set, 0x7fffffff));
    REFUSED(PAPI_detach(set));
    REFUSED(PAPI_set_multiplex(set));
    REFUSED(PAPI_set_opt(PAPI_DOMAIN, &(PAPI_option_t){.domain = {.eventset = set, .domain = PAPI_DOM_USER}}));
    REFUSED(PAPI_overflow(set, code, 100, 0, ignore_overflow));
    REFUSED(PAPI_get_overflow_event_index(set, 1, codes, &number));
    REFUSED(PAPI_profil(buckets, sizeof buckets, touch_code, 2, set, code, 100, 0));
    REFUSED(PAPI_cleanup_eventset(set));
    REFUSED(PAPI_destroy_eventset(&set));
#undef REFUSED
}

static void check_calls_without_library(int set, int code)
{
    int fresh = PAPI_NULL, found;
    CHECK_EQ(PAPI_is_initialized(), PAPI_NOT_INITED);
    check_calls_on(set, code, PAPI_ENOINIT, PAPI_EINVAL);
    CHECK_STATUS(PAPI_create_eventset(&fresh), PAPI_ENOINIT);
    CHECK_EQ(fresh, PAPI_NULL);
    CHECK_STATUS(PAPI_event_name_to_code(PAGE_FAULTS, &found), PAPI_ENOINIT);
    CHECK_STATUS(PAPI_thread_init(pthread_self), PAPI_ENOINIT);
    CHECK_FAILS(PAPI_query_named_event(PAGE_FAULTS));
    CHECK_FAILS(PAPI_register_thread());
    CHECK(PAPI_strerror(PAPI_ENOINIT));
    PAPI_shutdown();

    init_papi();
    CHECK_FAULTS(count_touching(SET_OF(PAGE_FAULTS), 100), 100);
}

TEST(calls_before_initialisation_fail)
{
    check_calls_without_library(0, PAPI_TOT_INS);
}

TEST(calls_after_shutdown_fail)
{
    init_papi();
    int set = SET_OF(PAGE_FAULTS), code = code_of(PAGE_FAULTS);
    CHECK_OK(PAPI_start(set));
    PAPI_shutdown();
    check_calls_without_library(set, code);
}

TEST(handles_that_were_never_given_out_are_refused)
{
    static const int handles[] = {PAPI_NULL, -2, 77, 1 << 20, INT_MAX, INT_MIN};
    init_papi();
    for (int i = 0; i < LENGTH(handles); i++)
        check_calls_on(handles[i], code_of(PAGE_FAULTS), PAPI_ENOEVST, PAPI_ENOEVST);
}

TEST(the_handle_of_a_destroyed_set_is_refused)
{
    init_papi();
    int set = SET_OF(PAGE_FAULTS);
    destroy_set(set);
    check_calls_on(set, code_of(PAGE_FAULTS), PAPI_ENOEVST, PAPI_ENOEVST);
}

TEST(a_handle_from_before_a_shutdown_is_refused)
{
    init_papi();
    int set = SET_OF(PAGE_FAULTS);
    PAPI_shutdown();
    init_papi();
    check_calls_on(set, code_of(PAGE_FAULTS), PAPI_ENOEVST, PAPI_ENOEVST);
}

TEST(null_pointers_are_refused)
{
    init_papi();
    int set = SET_OF(PAGE_FAULTS), code = code_of(PAGE_FAULTS), number = 1, found;
    long long count;
    CHECK_STATUS(PAPI_create_eventset(NULL), PAPI_EINVAL);
    CHECK_STATUS(PAPI_destroy_eventset(NULL), PAPI_EINVAL);
    CHECK_STATUS(PAPI_add_named_event(set, NULL), PAPI_EINVAL);
    CHECK_STATUS(PAPI_add_events(set, NULL, 1), PAPI_EINVAL);
    CHECK_STATUS(PAPI_remove_named_event(set, NULL), PAPI_EINVAL);
    CHECK_STATUS(PAPI_remove_events(set, NULL, 1), PAPI_EINVAL);
    CHECK_STATUS(PAPI_list_events(set, NULL, &number), PAPI_EINVAL);
    CHECK_STATUS(PAPI_list_events(set, &found, NULL), PAPI_EINVAL);
    CHECK_STATUS(PAPI_state(set, NULL), PAPI_EINVAL);
    CHECK_STATUS(PAPI_event_name_to_code(NULL, &found), PAPI_EINVAL);
    CHECK_STATUS(PAPI_event_name_to_code(PAGE_FAULTS, NULL), PAPI_EINVAL);
    CHECK_STATUS(PAPI_event_code_to_name(code, NULL), PAPI_EINVAL);
    CHECK_STATUS(PAPI_query_named_event(NULL), PAPI_EINVAL);
    CHECK_STATUS(PAPI_get_event_info(code, NULL), PAPI_EINVAL);
    CHECK_STATUS(PAPI_enum_event(NULL, PAPI_ENUM_FIRST), PAPI_EINVAL);
    CHECK_STATUS(PAPI_enum_cmp_event(NULL, PAPI_ENUM_FIRST, 0), PAPI_EINVAL);
    CHECK_STATUS(PAPI_get_dmem_info(NULL), PAPI_EINVAL);
    CHECK_STATUS(PAPI_set_opt(PAPI_DOMAIN, NULL), PAPI_EINVAL);
    CHECK_STATUS(PAPI_get_opt(PAPI_DOMAIN, NULL), PAPI_EINVAL);
    CHECK_STATUS(PAPI_list_threads(NULL, NULL), PAPI_EINVAL);
    CHECK_STATUS(PAPI_get_thr_specific(PAPI_USR1_TLS, NULL), PAPI_EINVAL);
    CHECK_STATUS(PAPI_overflow(set, code, 100, 0, NULL), PAPI_EINVAL);
    CHECK_STATUS(PAPI_get_overflow_event_index(set, 1, NULL, &number), PAPI_EINVAL);
    CHECK_STATUS(PAPI_get_overflow_event_index(set, 1, &found, NULL), PAPI_EINVAL);
    CHECK_STATUS(PAPI_profil(NULL, 64, touch_code, 65536, set, code, 100, 0), PAPI_EINVAL);
    CHECK_STATUS(PAPI_sprofil(NULL, 1, set, code, 100, 0), PAPI_EINVAL);
    CHECK_FAILS(PAPI_get_component_index(NULL));
    CHECK_FAILS(PAPI_disable_component_by_name(NULL));
    PAPI_perror(NULL);

    CHECK_OK(PAPI_start(set));
    touch_pages(100);
    CHECK_STATUS(PAPI_read(set, NULL), PAPI_EINVAL);
    CHECK_STATUS(PAPI_read_ts(set, NULL, &count), PAPI_EINVAL);
    CHECK_STATUS(PAPI_read_ts(set, &count, NULL), PAPI_EINVAL);
    CHECK_STATUS(PAPI_accum(set, NULL), PAPI_EINVAL);
    CHECK_STATUS(PAPI_write(set, NULL), PAPI_EINVAL);
    CHECK_FAULTS(stop_one(set), 100);
}

TEST(numbers_out_of_range_are_refused)
{
    static const int wild[] = {-1000, 1000, INT_MAX, INT_MIN};
    static PAPI_event_info_t info;
    init_papi();
    int set = SET_OF(NULL), code = code_of(PAGE_FAULTS);
    void *pointer;
    for (int i = 0; i < LENGTH(wild); i++) {
        int native = PAPI_NATIVE_MASK;
        CHECK(!PAPI_get_component_info(wild[i]));
        CHECK(!PAPI_strerror(wild[i]));
        CHECK_FAILS(PAPI_num_cmp_hwctrs(wild[i]));
        CHECK_FAILS(PAPI_assign_eventset_component(set, wild[i]));
        CHECK_FAILS(PAPI_enum_cmp_event(&native, PAPI_ENUM_FIRST, wild[i]));
        CHECK_FAILS(PAPI_set_cmp_domain(PAPI_DOM_USER, wild[i]));
        CHECK_FAILS(PAPI_set_granularity(wild[i]));
        CHECK_FAILS(PAPI_set_debug(wild[i]));
        CHECK_FAILS(PAPI_set_opt(wild[i], &(PAPI_option_t){0}));
        CHECK_FAILS(PAPI_get_opt(wild[i], &(PAPI_option_t){0}));
        CHECK_FAILS(PAPI_lock(wild[i]));
        CHECK_FAILS(PAPI_unlock(wild[i]));
        CHECK_FAILS(PAPI_set_thr_specific(wild[i], &pointer));
        CHECK_FAILS(PAPI_get_thr_specific(wild[i], &pointer));
    }

    static const int codes[] = {0, -1, INT_MAX, PAPI_NATIVE_MASK | 0xfffff, PAPI_PRESET_MASK | 0xfffff};
    for (int i = 0; i < LENGTH(codes); i++) {
        char name[PAPI_MAX_STR_LEN];
        CHECK_FAILS(PAPI_add_event(set, codes[i]));
        CHECK_FAILS(PAPI_query_event(codes[i]));
        CHECK_FAILS(PAPI_event_code_to_name(codes[i], name));
        CHECK_FAILS(PAPI_get_event_info(codes[i], &info));
    }
    CHECK_STATUS(PAPI_add_events(set, &code, -1), PAPI_EINVAL);
    CHECK_STATUS(PAPI_set_domain(0), PAPI_EINVAL);
    CHECK_EQ(PAPI_num_events(set), 0);
}

TEST(a_misspelt_name_is_not_an_event)
{
    static const char *const names[] = {
        "PAPI_TOT_INZ", "perf::PAGE-FAULTZ", "PAGE_FAULTZ", "nothing:::EVENT", "nothing::EVENT", "perf::", "%s%n", "\xff\xfe",
    };
    init_papi();
    int set = SET_OF(PAGE_FAULTS), code;
    for (int i = 0; i < LENGTH(names); i++) {
        CHECK_STATUS(PAPI_event_name_to_code(names[i], &code), PAPI_ENOEVNT);
        CHECK_STATUS(PAPI_query_named_event(names[i]), PAPI_ENOEVNT);
        CHECK_STATUS(PAPI_add_named_event(set, names[i]), PAPI_ENOEVNT);
    }
    CHECK_STATUS(PAPI_add_named_event(set, "perf::PAGE-FAULTZ"), PAPI_ENOEVNT);
    CHECK_CONTAINS(last_error(), "PAGE-FAULTZ");
    CHECK_FAULTS(count_touching(set, 100), 100);
}

TEST(a_bad_qualifier_is_refused)
{
    static const char *const names[] = {
        PAGE_FAULTS ":nothing=1", PAGE_FAULTS ":u=maybe", PAGE_FAULTS ":u=2", PAGE_FAULTS ":cpu=",
        PAGE_FAULTS ":cpu=99999999999999999999", "",
    };
    init_papi();
    int set = SET_OF(NULL);
    for (int i = 0; i < LENGTH(names); i++)
        CHECK_FAILS(PAPI_add_named_event(set, names[i]));
    CHECK_EQ(PAPI_num_events(set), 0);
}

TEST(an_overlong_name_is_refused)
{
    static const char *const starts[] = {"", "PAPI_", "perf::", PAGE_FAULTS, PAGE_FAULTS ":"};
    static const int lengths[] = {PAPI_MAX_STR_LEN, PAPI_HUGE_STR_LEN - 1, PAPI_HUGE_STR_LEN, 1 << 20};
    init_papi();
    int set = SET_OF(NULL), code;
    for (int i = 0; i < LENGTH(starts); i++) {
        for (int j = 0; j < LENGTH(lengths); j++) {
            char *name = memset(calloc(lengths[j] + 1, 1), 'x', lengths[j]);
            memcpy(name, starts[i], strlen(starts[i]));
            CHECK_FAILS(PAPI_event_name_to_code(name, &code));
            CHECK_FAILS(PAPI_add_named_event(set, name));
            CHECK_FAILS(PAPI_get_component_index(name));
            free(name);
        }
    }
}

/* Callers pass PAPI_MAX_STR_LEN bytes, although names may be longer. */
TEST(a_long_name_does_not_overrun_the_callers_buffer)
{
    char name[PAPI_HUGE_STR_LEN] = PAGE_FAULTS ":cpu=", buffer[2 * PAPI_MAX_STR_LEN];
    memset(name + strlen(name), '0', 200);
    memset(buffer, '#', sizeof buffer);
    init_papi();
    PAPI_event_code_to_name(code_of(name), buffer);
    for (int i = PAPI_MAX_STR_LEN; i < LENGTH(buffer); i++)
        CHECK_EQ(buffer[i], '#');
}

TEST(looking_names_up_again_uses_no_more_memory)
{
    init_papi();
    int code = code_of(PAGE_FAULTS ":u=1"), found;
    /* The first few fill malloc's caches, which count as in use. */
    for (int round = 0; round < 16; round++)
        CHECK_FAILS(PAPI_event_name_to_code("misspelt", &found));
    long long before = heap_in_use();
    for (int round = 0; round < 125; round++) {
        CHECK_EQ(code_of(PAGE_FAULTS ":u=1"), code);
        CHECK_FAILS(PAPI_event_name_to_code("misspelt", &found));
    }
    CHECK(heap_in_use() - before < 1024);
}

TEST(add_events_says_how_many_it_added)
{
    init_papi();
    int set = SET_OF(NULL), codes[] = {code_of(PAGE_FAULTS), code_of(TASK_CLOCK), 0, code_of(MINOR_FAULTS)};
    CHECK_EQ(PAPI_add_events(set, codes, LENGTH(codes)), 2);
    CHECK_EQ(PAPI_num_events(set), 2);
}
