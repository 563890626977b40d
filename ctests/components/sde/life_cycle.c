/* Stale handles, bad arguments, and every order of ending. These tests also run under valgrind. */
#include "sde.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#define REFUSED(call) CHECK_STATUS(call, SDE_EINVAL)

static long long number;

static void check_useless(void *handle)
{
    REFUSED(papi_sde_inc_counter(handle, 1));
    REFUSED(papi_sde_reset_counter(handle));
    REFUSED(papi_sde_record(handle, sizeof number, &number));
    REFUSED(papi_sde_reset_recorder(handle));
    REFUSED(papi_sde_counting_set_insert(handle, sizeof number, sizeof number, &number, 0));
    REFUSED(papi_sde_counting_set_remove(handle, sizeof number, &number, 0));
    REFUSED(papi_sde_register_counter(handle, "x", PAPI_SDE_DELTA, PAPI_SDE_long_long, &number));
    REFUSED(papi_sde_unregister_counter(handle, "counter"));
    REFUSED(papi_sde_shutdown(handle));
    CHECK(!papi_sde_get_counter_handle(handle, "counter"));
}

TEST(stale_and_foreign_handles_are_refused)
{
    void *handles[] = {
        library(), create_counter("counter", 0), create_recorder("recorder"), create_counting_set("set"),
        NULL, &number, (void *)-1};
    REFUSED(papi_sde_inc_counter(handles[2], 1));
    REFUSED(papi_sde_record(handles[3], sizeof number, &number));
    REFUSED(papi_sde_shutdown(handles[1]));
    CHECK_OK(papi_sde_shutdown(library()));
    /* Enough new counters to take the places of the old. */
    for (int i = 0; i < 500; i++) {
        create_counter("counter", 0);
        CHECK_OK(papi_sde_unregister_counter(library(), "counter"));
        create_counter("counter", 0);
        check_useless(handles[i % LENGTH(handles)]);
    }
}

TEST(bad_arguments_are_refused)
{
    static char long_name[2000];
    void *recorder = create_recorder("recorder"), *set = create_counting_set("set"), *made;
    memset(long_name, 'x', sizeof long_name - 1);
    register_variable("a", PAPI_SDE_DELTA, &number);
    const char *names[] = {NULL, "", long_name};
    for (int i = 0; i < LENGTH(names); i++) {
        CHECK(!papi_sde_init(names[i]));
        REFUSED(papi_sde_register_counter(library(), names[i], 0, 0, &number));
        REFUSED(papi_sde_create_counter(library(), names[i], 0, &made));
        REFUSED(papi_sde_add_counter_to_group(library(), "a", names[i], PAPI_SDE_SUM));
        REFUSED(papi_sde_unregister_counter(library(), names[i]));
    }
    REFUSED(papi_sde_register_counter(library(), "x", 0, 0, NULL));
    REFUSED(papi_sde_register_counter(library(), "x", 0, 4, &number));
    CHECK_STATUS(papi_sde_register_counter(library(), "x", 2, 0, &number), SDE_ECMP);
    REFUSED(papi_sde_register_counter_cb(library(), "x", 0, 0, NULL, NULL));
    REFUSED(papi_sde_describe_counter(library(), "a", NULL));
    REFUSED(papi_sde_add_counter_to_group(library(), "a", "group", 3));
    REFUSED(papi_sde_add_counter_to_group(library(), "recorder", "group", PAPI_SDE_SUM));
    REFUSED(papi_sde_create_recorder(library(), "x", 0, NULL, &made));
    REFUSED(papi_sde_record(recorder, sizeof number, NULL));
    REFUSED(papi_sde_record(recorder, sizeof(int), &number));
    REFUSED(papi_sde_counting_set_insert(set, 4, 8, &number, 0));
    REFUSED(papi_sde_counting_set_insert(set, 8, 8, NULL, 0));
    CHECK(!papi_sde_get_counter_handle(library(), "x") && !papi_sde_get_counter_handle(library(), "group"));
}

TEST(the_longest_name_reaches_a_tool)
{
    char event[1024] = SDE("");
    memset(event + strlen(event), 'x', sizeof event - 1 - strlen(event));
    number = 3;
    register_variable(event + strlen(SDE("")), PAPI_SDE_INSTANT, &number);
    CHECK_EQ(stop_one(RUNNING_SET(event)), 3);
}

TEST(failures_are_explained_only_on_request)
{
    char text[256] = "";
    CHECK(freopen("errors", "w+", stderr));
    REFUSED(papi_sde_unregister_counter(library(), "first"));
    setenv("PAPI_VERBOSE", "1", 1);
    REFUSED(papi_sde_describe_counter(library(), "second", ""));
    rewind(stderr);
    CHECK(fread(text, 1, sizeof text - 1, stderr) > 0);
    CHECK_STR(text, "PAPI SDE Error: papi_sde_describe_counter: the library has no counter of that name; register it first\n");
    CHECK(_sde_be_verbose);
}

TEST(a_variable_may_be_freed_once_it_is_unregistered)
{
    long long value, *variable = calloc(1, sizeof *variable);
    register_variable("a", PAPI_SDE_DELTA, variable);
    int running = RUNNING_SET(SDE("a")), stopped = STOPPED_SET(SDE("a"));
    CHECK_OK(papi_sde_unregister_counter(library(), "a"));
    free(variable);
    CHECK_STATUS(PAPI_read(running, &value), PAPI_EINVAL);
    CHECK_CONTAINS(last_error(), "unregistered");
    CHECK_STATUS(PAPI_stop(running, &value), PAPI_EINVAL);
    destroy_set(running);
    CHECK_STATUS(PAPI_read(started(stopped), &value), PAPI_EINVAL);
}

TEST(a_counter_that_is_registered_again_is_read_from_the_next_start)
{
    long long value;
    CHECK_OK(papi_sde_inc_counter(create_counter("a", PAPI_SDE_DELTA), 40));
    int set = RUNNING_SET(SDE("a"));
    CHECK_OK(papi_sde_shutdown(library()));
    double other = 0;
    CHECK_OK(papi_sde_register_counter(library(), "a", PAPI_SDE_DELTA, PAPI_SDE_double, &other));
    CHECK_FAILS(PAPI_stop(set, &value));
    started(set);
    other += 0.5;
    value = stop_one(set);
    CHECK(GET_DOUBLE_SDE(value) == 0.5);
}

TEST(a_group_that_loses_counts_with_a_member_says_so)
{
    long long value, level = 100;
    void *stays = create_counter("stays", PAPI_SDE_DELTA);
    create_counter("goes", PAPI_SDE_DELTA);
    register_variable("level", PAPI_SDE_INSTANT, &level);
    add_to_group("stays", "sum", PAPI_SDE_SUM);
    add_to_group("goes", "sum", PAPI_SDE_SUM);
    add_to_group("level", "sum", PAPI_SDE_SUM);
    int set = RUNNING_SET(SDE("sum"));
    CHECK_OK(papi_sde_inc_counter(stays, 1));
    CHECK_OK(papi_sde_unregister_counter(library(), "level"));
    CHECK_EQ(read_one(set), 1);
    CHECK_OK(papi_sde_unregister_counter(library(), "goes"));
    CHECK_FAILS(PAPI_stop(set, &value));
    started(set);
    CHECK_OK(papi_sde_inc_counter(stays, 2));
    CHECK_EQ(stop_one(set), 2);
}

TEST(ending_works_in_every_order)
{
    enum { UNREGISTER, SHUT_DOWN_LIBRARY, STOP_SET, SHUT_DOWN_PAPI, STEPS };
    for (int order = 0; order < 4 * 3 * 2; order++) {
        long long values[4], *variable = calloc(1, sizeof *variable);
        papi_handle_t handle = library();
        register_variable("variable", PAPI_SDE_DELTA, variable);
        void *created = create_counter("created", PAPI_SDE_DELTA), *recorder = create_recorder("recorder");
        add_to_group("variable", "sum", PAPI_SDE_SUM);
        int set = STOPPED_SET(SDE("variable"), SDE("created"), SDE("sum"), SDE("recorder:CNT"));
        started(armed(armed(set, SDE("variable"), 10, count_call), SDE("created"), 10, count_call));

        bool done[STEPS] = {false};
        int steps[] = {UNREGISTER, SHUT_DOWN_LIBRARY, STOP_SET, SHUT_DOWN_PAPI};
        for (int left = STEPS, choice = order; left > 0; choice /= left--) {
            int step = steps[choice % left];
            steps[choice % left] = steps[left - 1];
            bool registered = !done[UNREGISTER] && !done[SHUT_DOWN_LIBRARY];
            if (step == UNREGISTER)
                CHECK_EQ(papi_sde_unregister_counter(handle, "variable") == SDE_OK, registered);
            else if (step == SHUT_DOWN_LIBRARY)
                CHECK_OK(papi_sde_shutdown(handle));
            else if (step == STOP_SET)
                CHECK_EQ(PAPI_stop(set, values) == PAPI_OK, registered && !done[SHUT_DOWN_PAPI]);
            else
                PAPI_shutdown();
            if (registered && (step == UNREGISTER || step == SHUT_DOWN_LIBRARY))
                free(variable);
            done[step] = true;
            CHECK_EQ(papi_sde_inc_counter(created, 10) == SDE_OK, !done[SHUT_DOWN_LIBRARY]);
            CHECK_EQ(papi_sde_record(recorder, sizeof number, &number) == SDE_OK, !done[SHUT_DOWN_LIBRARY]);
        }
    }
}

TEST(counters_outlive_papi)
{
    void *created = create_counter("created", PAPI_SDE_INSTANT);
    RUNNING_SET(SDE("created"));
    PAPI_shutdown();
    CHECK_OK(papi_sde_inc_counter(created, 7));
    CHECK_EQ(stop_one(RUNNING_SET(SDE("created"))), 7);
}

static long long take(long long copy)
{
    long long value = *GET_SDE_RECORDER_ADDRESS(copy, long long);
    free((void *)copy);
    return value;
}

TEST(a_recorder_gives_copies_of_its_series_and_quantiles)
{
    enum { COUNT = 3000 };
    long long values[7];
    void *recorder = create_recorder("r");
    int set = RUNNING_SET(SDE("r"), SDE("r:CNT"), SDE("r:MIN"), SDE("r:Q1"), SDE("r:MED"), SDE("r:Q3"), SDE("r:MAX"));
    for (int round = 1; round <= 2; round++) {
        for (int i = 0; i < COUNT; i++)
            record(recorder, round * (i * 7 % COUNT));
        CHECK_OK(PAPI_reset(set));
        CHECK_OK(PAPI_read(set, values));
        CHECK_OK(papi_sde_reset_recorder(recorder));
        CHECK_EQ(values[1], COUNT);
        for (int i = 0; i < COUNT; i++)
            CHECK_EQ(GET_SDE_RECORDER_ADDRESS(values[0], long long)[i], round * (i * 7 % COUNT));
        free((void *)values[0]);
        for (int quarter = 0; quarter <= 4; quarter++)
            CHECK_EQ(take(values[2 + quarter]), round * (COUNT * quarter / 4 - quarter / 4));
    }
    CHECK_OK(PAPI_stop(set, values));
    CHECK(values[1] == 0 && values[4] == 0);
    free((void *)values[0]);
}

TEST(nan_sorts_last)
{
    void *recorder;
    double series[] = {2, NAN, 1, NAN, 3};
    CHECK_OK(papi_sde_create_recorder(library(), "r", sizeof(double), papi_sde_compare_double, &recorder));
    for (int i = 0; i < LENGTH(series); i++)
        CHECK_OK(papi_sde_record(recorder, sizeof(double), &series[i]));
    long long median = take(stop_one(RUNNING_SET(SDE("r:MED"))));
    CHECK(GET_DOUBLE_SDE(median) == 3);
}

TEST(a_counting_set_goes_by_type_and_key)
{
    struct element { int key, payload; } first = {1, 10}, same_key = {1, 20}, other = {2, 30};
    void *handle = create_counting_set("s");
    int set = RUNNING_SET(SDE("s"));
    CHECK_EQ(read_one(set), 0);
    CHECK_OK(papi_sde_counting_set_insert(handle, sizeof first, sizeof first.key, &first, 7));
    CHECK_OK(papi_sde_counting_set_insert(handle, sizeof first, sizeof first.key, &same_key, 7));
    CHECK_OK(papi_sde_counting_set_insert(handle, sizeof first, sizeof first.key, &other, 7));
    CHECK_OK(papi_sde_counting_set_remove(handle, sizeof other.key, &other.key, 7));
    CHECK_OK(papi_sde_counting_set_remove(handle, sizeof first.key, &first.key, 8));
    long long list = stop_one(set);
    CHECK_OK(papi_sde_shutdown(library()));
    cset_list_object_t *node = (void *)list;
    CHECK(!node->next && node->type_id == 7 && node->type_size == sizeof first);
    CHECK_EQ(((struct element *)node->ptr)->payload, 10);
    CHECK_EQ(consume_list(list), 2);
}
