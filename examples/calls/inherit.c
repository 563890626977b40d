/* Measures the CPU time of a command and all its subprocesses. */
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

    PAPI_option_t option = {
        .inherit = {.eventset = set, .inherit = PAPI_INHERIT_ALL},
    };
    check(PAPI_set_opt(PAPI_INHERIT, &option), "set_opt");

    long long value;
    check(PAPI_start(set), "start");
    if (system("seq 1000000 | sort >/dev/null") != 0)
        return EXIT_FAILURE;
    check(PAPI_stop(set, &value), "stop");

    printf("with children: %lld ns\n", value);
    return EXIT_SUCCESS;
}
