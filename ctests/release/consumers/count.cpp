// A user's program in C++. It throws while it counts, since the library shares the unwinder with it.
#include <papi.h>

#include <iostream>
#include <stdexcept>

static void require(int status)
{
    if (status < PAPI_OK)
        throw std::runtime_error(PAPI_strerror(status));
}

int main()
{
    int set = PAPI_NULL;
    require(PAPI_library_init(PAPI_VER_CURRENT));
    require(PAPI_create_eventset(&set));
    require(PAPI_add_named_event(set, "perf::TASK-CLOCK"));
    require(PAPI_start(set));
    try {
        require(PAPI_start(set));
        return 1;
    } catch (const std::runtime_error &error) {
        std::cout << error.what() << '\n';
    }
    long long nanoseconds = 0;
    require(PAPI_stop(set, &nanoseconds));
    return nanoseconds > 0 ? 0 : 1;
}
