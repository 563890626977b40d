/* Types, modes, groups, writing and listing. */
#include "sde.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

static long long a, b, c;

static PAPI_event_info_t info_of(const char *event)
{
    PAPI_event_info_t info;
    CHECK_OK(PAPI_get_event_info(code_of(event), &info));
    return info;
}

TEST(each_type_counts_from_the_start)
{
    int small = -3;
    double precise = 2.5;
    float rough = 1.5f;
    long long values[4];
    a = 10;
    register_variable("a", PAPI_SDE_DELTA, &a);
    CHECK_OK(papi_sde_register_counter(library(), "int", PAPI_SDE_DELTA, PAPI_SDE_int, &small));
    CHECK_OK(papi_sde_register_counter(library(), "double", PAPI_SDE_DELTA, PAPI_SDE_double, &precise));
    CHECK_OK(papi_sde_register_counter(library(), "float", PAPI_SDE_DELTA, PAPI_SDE_float, &rough));
    int set = RUNNING_SET(SDE("a"), SDE("int"), SDE("double"), SDE("float"));
    a += 1, small -= 2, precise += 0.5, rough += 0.25f;
    CHECK_OK(PAPI_read(set, values));
    CHECK(values[0] == 1 && values[1] == -2 && GET_DOUBLE_SDE(values[2]) == 0.5 && GET_DOUBLE_SDE(values[3]) == 0.25);
    CHECK_OK(PAPI_accum(set, values));
    CHECK(values[0] == 2 && values[1] == -4 && GET_DOUBLE_SDE(values[2]) == 1 && GET_DOUBLE_SDE(values[3]) == 0.5);
    CHECK_OK(PAPI_stop(set, values));
    CHECK(values[0] == 0 && values[1] == 0 && values[2] == 0 && values[3] == 0);

    CHECK_EQ(info_of(SDE("int")).data_type, PAPI_DATATYPE_INT64);
    CHECK_EQ(info_of(SDE("double")).data_type, PAPI_DATATYPE_FP64);
    CHECK_EQ(info_of(SDE("float")).data_type, PAPI_DATATYPE_FP64);
}

TEST(a_level_is_not_reset)
{
    a = 7;
    register_variable("a", PAPI_SDE_INSTANT, &a);
    int set = RUNNING_SET(SDE("a"));
    CHECK_OK(PAPI_reset(set));
    CHECK_EQ(read_one(set), 7);
    CHECK_EQ(info_of(SDE("a")).value_type, PAPI_VALUETYPE_ABSOLUTE);
}

TEST(an_int_may_wrap_around)
{
    unsigned counter = INT_MAX - 5;
    long long total = 0;
    CHECK_OK(papi_sde_register_counter(library(), "int", PAPI_SDE_DELTA, PAPI_SDE_int, &counter));
    int set = RUNNING_SET(SDE("int"));
    for (int i = 0; i < 10; i++) {
        counter += 1000000000;
        CHECK_OK(PAPI_accum(set, &total));
    }
    CHECK_EQ(total, 10000000000);
}

TEST(a_variable_may_lie_in_a_packed_structure)
{
    static struct __attribute__((packed, aligned(8))) {
        char flag;
        long long count;
    } packed;
    CHECK_OK(papi_sde_register_counter(library(), "a", PAPI_SDE_DELTA, PAPI_SDE_long_long, &packed.flag + 1));
    int set = RUNNING_SET(SDE("a"));
    packed.count += 1LL << 40;
    CHECK_EQ(stop_one(set), 1LL << 40);
}

static long long twice(void *variable)
{
    return 2 * *(long long *)variable;
}

TEST(a_callback_computes_its_counter)
{
    a = 5;
    CHECK_OK(papi_sde_register_counter_cb(library(), "twice", PAPI_SDE_DELTA, PAPI_SDE_long_long, twice, &a));
    int set = RUNNING_SET(SDE("twice"));
    a += 4;
    CHECK_EQ(stop_one(set), 8);
}

TEST(only_writable_counters_are_written)
{
    float rough = 0;
    long long values[3] = {100, 200};
    GET_DOUBLE_SDE(values[2]) = 0.5;
    a = 3;
    register_variable("a", PAPI_SDE_RW, &a);
    register_variable("b", PAPI_SDE_RO, &b);
    void *created = create_counter("created", WRITABLE_LEVEL);
    CHECK_OK(papi_sde_register_counter(library(), "float", WRITABLE_LEVEL, PAPI_SDE_float, &rough));

    CHECK_STATUS(PAPI_write(RUNNING_SET(SDE("a"), SDE("b")), values), PAPI_EINVAL);
    CHECK(a == 3 && b == 0);

    int set = RUNNING_SET(SDE("a"), SDE("created"), SDE("float"));
    a++;
    CHECK_OK(PAPI_reset(set));
    CHECK_OK(PAPI_write(set, values));
    CHECK(a == 100 && rough == 0.5f);
    CHECK_OK(papi_sde_inc_counter(created, 1));
    CHECK_OK(PAPI_read(set, values));
    CHECK(values[0] == 100 && values[1] == 201);
}

TEST(a_group_combines_each_member_in_its_own_mode)
{
    long long values[3];
    a = 1000, b = 10, c = -50;
    register_variable("a", PAPI_SDE_DELTA, &a);
    register_variable("b", PAPI_SDE_DELTA, &b);
    register_variable("level", PAPI_SDE_INSTANT, &c);
    for (int repeat = 0; repeat < 2; repeat++) {
        add_to_group("a", "max", PAPI_SDE_MAX);
        add_to_group("b", "max", PAPI_SDE_MAX);
        add_to_group("max", "sum", PAPI_SDE_SUM);
        add_to_group("level", "sum", PAPI_SDE_SUM);
        add_to_group("sum", "min", PAPI_SDE_MIN);
        add_to_group("a", "min", PAPI_SDE_MIN);
    }
    int set = RUNNING_SET(SDE("max"), SDE("sum"), SDE("min"));
    a += 1, b += 7;
    CHECK_OK(PAPI_read(set, values));
    CHECK(values[0] == 7 && values[1] == -43 && values[2] == -43);
    CHECK_OK(PAPI_reset(set));
    a += 3, b += 2, c = 50;
    CHECK_OK(PAPI_stop(set, values));
    CHECK(values[0] == 3 && values[1] == 53 && values[2] == 3);
}

TEST(a_group_with_a_double_is_a_double)
{
    double half = 0;
    register_variable("a", PAPI_SDE_DELTA, &a);
    CHECK_OK(papi_sde_register_counter(library(), "half", PAPI_SDE_DELTA, PAPI_SDE_double, &half));
    add_to_group("a", "sum", PAPI_SDE_SUM);
    add_to_group("half", "sum", PAPI_SDE_SUM);
    int set = RUNNING_SET(SDE("sum"));
    a = 2, half = 0.5;
    long long value = stop_one(set);
    CHECK(GET_DOUBLE_SDE(value) == 2.5);
    CHECK_EQ(info_of(SDE("sum")).data_type, PAPI_DATATYPE_FP64);
}

TEST(groups_refuse_circles_and_excessive_depth)
{
    char inner[16] = "a", outer[16];
    register_variable("a", PAPI_SDE_DELTA, &a);
    for (int depth = 1; depth <= 16; depth++) {
        snprintf(outer, sizeof outer, "g%d", depth);
        add_to_group(inner, outer, PAPI_SDE_SUM);
        strcpy(inner, outer);
    }
    CHECK_STATUS(papi_sde_add_counter_to_group(library(), "g16", "g17", PAPI_SDE_SUM), SDE_EINVAL);
    CHECK_STATUS(papi_sde_add_counter_to_group(library(), "g3", "g3", PAPI_SDE_SUM), SDE_EINVAL);
    CHECK_STATUS(papi_sde_add_counter_to_group(library(), "g3", "g1", PAPI_SDE_SUM), SDE_EINVAL);
    CHECK_STATUS(papi_sde_add_counter_to_group(library(), "a", "g2", PAPI_SDE_MAX), SDE_EINVAL);
    int set = RUNNING_SET(SDE("g16"));
    a += 9;
    CHECK_EQ(stop_one(set), 9);
}

TEST(sets_do_not_disturb_each_other)
{
    register_variable("a", PAPI_SDE_DELTA, &a);
    add_to_group("a", "max", PAPI_SDE_MAX);
    int first = RUNNING_SET(SDE("a"));
    a += 1000;
    int second = RUNNING_SET(SDE("max"));
    a += 20;
    CHECK_OK(PAPI_reset(second));
    a += 5;
    CHECK_EQ(stop_one(second), 5);
    CHECK_EQ(stop_one(first), 1025);
}

TEST(a_set_may_hold_cpu_events_too)
{
    long long values[2];
    void *created = create_counter("created", PAPI_SDE_DELTA);
    int set = RUNNING_SET(SDE("created"), PAGE_FAULTS);
    touch_pages(100);
    CHECK_OK(papi_sde_inc_counter(created, 3));
    CHECK_OK(PAPI_stop(set, values));
    CHECK_EQ(values[0], 3);
    CHECK_FAULTS(values[1], 100);
}

TEST(an_event_reads_minus_one_until_it_is_registered)
{
    double late = 0.5;
    long long values[2];
    int set = RUNNING_SET("sde:::a::b::count", SDE("late"));
    CHECK_OK(PAPI_read(set, values));
    CHECK(values[0] == -1 && values[1] == -1);
    CHECK_OK(papi_sde_register_counter(papi_sde_init("a::b"), "count", PAPI_SDE_DELTA, PAPI_SDE_long_long, &a));
    CHECK_OK(papi_sde_register_counter(library(), "late", PAPI_SDE_INSTANT, PAPI_SDE_double, &late));
    a = 4;
    CHECK_OK(PAPI_accum(set, values));
    CHECK(values[0] == 4 && GET_DOUBLE_SDE(values[1]) == 0.5);
    a++;
    CHECK_OK(PAPI_stop(set, values));
    CHECK(values[0] == 1 && GET_DOUBLE_SDE(values[1]) == 0.5);
}

TEST(minus_one_is_neither_reset_nor_summed)
{
    long long totals[] = {0, 70};
    library();
    int set = RUNNING_SET(SDE("late"), SDE("misspelt"));
    for (int round = 0; round < 3; round++) {
        CHECK_OK(PAPI_reset(set));
        CHECK_OK(PAPI_accum(set, totals));
        CHECK(totals[0] == -1 && totals[1] == 70);
    }
    register_variable("late", PAPI_SDE_DELTA, &a);
    a += 5;
    CHECK_OK(PAPI_accum(set, totals));
    CHECK(totals[0] == 5 && totals[1] == 70);
    CHECK_OK(PAPI_stop(set, totals));
    CHECK(totals[0] == 0 && totals[1] == -1);
    CHECK_OK(PAPI_read(set, totals));
    CHECK(totals[0] == 0 && totals[1] == -1);
}

TEST(a_derived_event_reads_minus_one_until_all_its_terms_are_registered)
{
    FILE *file = fopen("events", "w");
    CHECK(file && fputs("EVENT,SUM,DERIVED_ADD," SDE("a") "," SDE("b") "\n", file) >= 0 && fclose(file) == 0);
    setenv("PAPI_USER_EVENTS_FILE", "events", 1);
    register_variable("a", PAPI_SDE_DELTA, &a);
    int set = RUNNING_SET("SUM");
    a += 5;
    CHECK_EQ(read_one(set), -1);
    register_variable("b", PAPI_SDE_DELTA, &b);
    b += 2;
    CHECK_EQ(stop_one(set), 7);
}

TEST(an_unregistered_event_that_another_set_awaits_does_not_read_zero)
{
    long long value;
    register_variable("a", PAPI_SDE_DELTA, &a);
    int earlier = STOPPED_SET(SDE("a"));
    CHECK_OK(papi_sde_unregister_counter(library(), "a"));
    CHECK_EQ(read_one(RUNNING_SET(SDE("a"))), -1);
    CHECK_STATUS(PAPI_read(started(earlier), &value), PAPI_EINVAL);
}

TEST(listing_skips_what_is_gone_or_only_asked_for)
{
    char listed[256] = "", name[PAPI_MAX_STR_LEN];
    register_variable("gone", PAPI_SDE_DELTA, &a);
    register_variable("b", PAPI_SDE_DELTA, &b);
    create_recorder("also gone");
    create_counting_set("set");
    CHECK_OK(papi_sde_describe_counter(library(), "b", "The second"));
    CHECK_OK(papi_sde_unregister_counter(library(), "gone"));
    CHECK_OK(papi_sde_unregister_counter(library(), "also gone"));
    STOPPED_SET(SDE("never registered"));

    int code = PAPI_NATIVE_MASK, component = PAPI_get_component_index("sde");
    for (int step = PAPI_ENUM_FIRST; PAPI_enum_cmp_event(&code, step, component) == PAPI_OK; step = PAPI_ENUM_EVENTS) {
        CHECK_OK(PAPI_event_code_to_name(code, name));
        strcat(strcat(listed, name), ";");
    }
    CHECK_STR(listed, SDE("b;") SDE("set;"));
    PAPI_event_info_t info = info_of(SDE("b"));
    CHECK_STR(info.long_descr, "The second");
    CHECK_STATUS(PAPI_query_named_event("sde:::no library"), PAPI_ENOEVNT);
}

TEST(registering_twice_keeps_the_first)
{
    register_variable("a", PAPI_SDE_INSTANT, &a);
    register_variable("a", PAPI_SDE_INSTANT, &b);
    void *created = create_counter("created", PAPI_SDE_DELTA), *other;
    CHECK(created == create_counter("created", PAPI_SDE_DELTA));
    CHECK(created == papi_sde_get_counter_handle(library(), "created"));
    CHECK_STATUS(papi_sde_create_counter(library(), "a", PAPI_SDE_DELTA, &other), SDE_EINVAL);
    CHECK(!other);
    a = 1, b = 2;
    CHECK_EQ(stop_one(RUNNING_SET(SDE("a"))), 1);
}
