/* Builds an event set, changes it, lists it and frees it. */
#include <papi.h>
#include <stdio.h>
#include <stdlib.h>

static void check(int status, const char *call)
{
    if (status != PAPI_OK) {
        PAPI_perror(call);
        exit(EXIT_FAILURE);
    }
}

int main(void)
{
    if (PAPI_library_init(PAPI_VER_CURRENT) != PAPI_VER_CURRENT)
        return EXIT_FAILURE;

    int set = PAPI_NULL;
    check(PAPI_create_eventset(&set), "create");
    check(PAPI_add_named_event(set, "perf::TASK-CLOCK"), "add");
    check(PAPI_add_named_event(set, "perf::PAGE-FAULTS"), "add");
    /* A hardware event may be unavailable. The set stays usable. */
    if (PAPI_add_event(set, PAPI_TOT_INS) != PAPI_OK)
        PAPI_perror("left out");
    check(PAPI_remove_named_event(set, "perf::TASK-CLOCK"), "remove");

    int codes[3], count = 3;
    check(PAPI_list_events(set, codes, &count), "list");
    for (int i = 0; i < count; i++) {
        char name[PAPI_MAX_STR_LEN];
        check(PAPI_event_code_to_name(codes[i], name), "name");
        printf("event %d is %s\n", i, name);
    }

    check(PAPI_cleanup_eventset(set), "cleanup");
    check(PAPI_destroy_eventset(&set), "destroy");
    return EXIT_SUCCESS;
}
