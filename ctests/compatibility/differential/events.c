/* The names, codes and categories of events. Which of them can be counted is left out: PAPI guesses that. */
#include "transcript.h"

static PAPI_event_info_t info;

static void presets(void)
{
    int code = PAPI_PRESET_MASK, found;
    char name[PAPI_MAX_STR_LEN];
    SHOW(PAPI_enum_event(&code, PAPI_ENUM_FIRST));
    do {
        CHECK_OK(PAPI_event_code_to_name(code, name));
        CHECK_OK(PAPI_get_event_info(code, &info));
        CHECK_OK(PAPI_event_name_to_code(name, &found));
        printf("%#x %s: %#x %s\n", code, name, found, info.symbol);
        /* PAPI files this one under the level 2 cache. */
        if (code != PAPI_L3_DCH)
            SHOW(info.event_type);
    } while (PAPI_enum_event(&code, PAPI_ENUM_EVENTS) == PAPI_OK);
}

static void native(const char *name)
{
    char found[PAPI_MAX_STR_LEN];
    int code = code_of(name);
    SHOW_TEXT(name);
    SHOW(IS_NATIVE(code));
    SHOW(PAPI_query_named_event(name));
    SHOW(PAPI_get_event_component(code));
    SHOW(PAPI_event_code_to_name(code, found));
    SHOW_TEXT(found);
    SHOW(PAPI_get_event_info(code, &info));
    SHOW_TEXT(info.symbol);
    SHOW(info.event_code == (unsigned)code);
    SHOW(info.component_index);
    SHOW(info.data_type);
}

int main(void)
{
    begin_transcript();
    init_papi();
    presets();
    native(PAGE_FAULTS);
    native(PAGE_FAULTS ":u=1");
    native("perf::PERF_COUNT_SW_TASK_CLOCK");
    native("perf::CONTEXT-SWITCHES");
    SHOW(PAPI_query_event(0));
    SHOW(PAPI_get_event_info(0, &info));
}
