/* A name that does not fit its buffer is never cut into another event's. */
#include "sde.h"

#include <stdio.h>
#include <string.h>

/* Registers a level whose full name has this length, and differs from others only in its last letter. */
static const char *level_named(int length, char last, long long *variable)
{
    static char name[PAPI_HUGE_STR_LEN];
    memset(name, 'x', length);
    memcpy(name, SDE(""), strlen(SDE("")));
    name[length - 1] = last;
    name[length] = 0;
    register_variable(name + strlen(SDE("")), PAPI_SDE_INSTANT, variable);
    return name;
}

TEST(the_name_of_a_code_fits_and_leads_back)
{
    static long long values[] = {1, 2, 3, 4, 5};
    static PAPI_event_info_t info;
    int lengths[] = {127, 128, 128, 300, 1023};
    init_papi();
    for (int i = 0; i < LENGTH(lengths); i++) {
        const char *whole = level_named(lengths[i], 'a' + i, &values[i]);
        char name[2 * PAPI_MAX_STR_LEN] = "";
        CHECK_OK(PAPI_event_code_to_name(code_of(whole), name));
        CHECK_EQ(strlen(name), PAPI_MAX_STR_LEN - 1);
        CHECK_EQ(strcmp(name, whole) == 0, lengths[i] < PAPI_MAX_STR_LEN);
        CHECK_EQ(code_of(name), code_of(whole));
        CHECK_EQ(stop_one(RUNNING_SET(name)), values[i]);
        CHECK_OK(PAPI_get_event_info(code_of(name), &info));
        CHECK_STR(info.symbol, whole);
    }
}

TEST(the_terms_of_a_derived_event_lead_back)
{
    static long long value;
    static PAPI_event_info_t info;
    const char *whole = level_named(400, 'a', &value);
    FILE *file = fopen("events", "w");
    CHECK(file && fprintf(file, "EVENT,MINE,NOT_DERIVED,%s\n", whole) > 0 && fclose(file) == 0);
    setenv("PAPI_USER_EVENTS_FILE", "events", 1);
    init_papi();
    CHECK_OK(PAPI_get_event_info(code_of("MINE"), &info));
    CHECK_EQ(info.count, 1);
    CHECK_EQ(code_of(info.name[0]), code_of(whole));
}

TEST(the_short_description_is_the_start_of_the_description)
{
    static long long value;
    static PAPI_event_info_t info;
    const char *text = "Iterations of the solver since it was last restarted, summed over all of its levels";
    register_variable("a", PAPI_SDE_DELTA, &value);
    CHECK_OK(papi_sde_describe_counter(library(), "a", text));
    init_papi();
    CHECK_OK(PAPI_get_event_info(code_of(SDE("a")), &info));
    CHECK_STR(info.long_descr, text);
    CHECK_STR(info.short_descr, strndupa(text, PAPI_MIN_STR_LEN - 1));
}
