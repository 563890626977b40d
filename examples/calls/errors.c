/* Tests two events, and explains why one cannot be counted. */
#include <papi.h>
#include <stdio.h>
#include <stdlib.h>

int main(void)
{
    if (PAPI_library_init(PAPI_VER_CURRENT) != PAPI_VER_CURRENT)
        return EXIT_FAILURE;

    const char *names[] = {"perf::TASK-CLOCK", "perf::TASK-CLOK"};
    for (int i = 0; i < 2; i++) {
        int status = PAPI_query_named_event(names[i]);
        printf("%s: %s\n", names[i], PAPI_strerror(status));
        if (status != PAPI_OK)
            PAPI_perror("in detail");
    }
    return EXIT_SUCCESS;
}
