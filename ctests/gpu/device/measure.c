/* usage: measure [EVENT]
 *
 * Runs one kernel, and prints EVENT's count of it. Without an event it is for another profiler to count. */
#include "counting.h"
#include "work.h"

#include <stdio.h>

int main(int argc, char **argv)
{
    int set = PAPI_NULL;
    prepare_device(0);
    if (argc > 1) {
        CHECK_EQ(PAPI_library_init(PAPI_VER_CURRENT), PAPI_VER_CURRENT);
        set = SET_OF(argv[1]);
        CHECK_OK(PAPI_start(set));
    }
    run_long_chain();
    if (argc > 1)
        printf("%lld\n", stop_one(set));
    return 0;
}
