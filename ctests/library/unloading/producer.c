/* A plug-in that exports a callback until it is unloaded. With WATCHED, the poller is in that callback by then. */
#include <papi.h>
#include <pthread.h>
#include <sde_lib.h>
#include <stdatomic.h>
#include <unistd.h>

static papi_handle_t library;
static pthread_t worker;
static atomic_bool is_polled;

static long long take_long(void *unused)
{
    (void)unused;
    if (!pthread_equal(pthread_self(), worker)) {
        is_polled = 1;
        usleep(50000);
    }
    return 0;
}

#ifdef WATCHED
static void never_called(int set, void *address, long long vector, void *context)
{
    (void)set, (void)address, (void)vector, (void)context;
}

static int watch(void)
{
    int set = PAPI_NULL, code;
    is_polled = 0;
    if (PAPI_library_init(PAPI_VER_CURRENT) != PAPI_VER_CURRENT || PAPI_create_eventset(&set) ||
        PAPI_event_name_to_code("sde:::plugin::slow", &code) || PAPI_add_event(set, code) ||
        PAPI_overflow(set, code, 10, 0, never_called) || PAPI_start(set))
        return 1;
    while (!is_polled)
        usleep(200);
    return 0;
}
#else
#define watch() 0
#endif

int work(void)
{
    worker = pthread_self();
    library = papi_sde_init("plugin");
    return papi_sde_register_counter_cb(library, "slow", PAPI_SDE_DELTA, PAPI_SDE_long_long, take_long, NULL) || watch();
}

__attribute__((destructor)) static void unload(void)
{
    papi_sde_shutdown(library);
}
