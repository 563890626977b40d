/* A library's constructor runs under the loader's lock. Here it calls PAPI while another thread, in
 * the same call, is waiting for that lock. */
#include "machine.h"
#include "sde.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

static int (*the_call)(void);
static const char *the_event;
static atomic_bool may_begin;
static atomic_int rival_id;
static atomic_bool rival_is_done;
static int status_in_constructor, status_of_rival;

static void *be_the_rival(void *unused)
{
    AWAIT(may_begin);
    rival_id = gettid();
    status_of_rival = the_call();
    rival_is_done = true;
    return unused;
}

static bool is_asleep(pid_t thread)
{
    char path[64], text[512] = "";
    snprintf(path, sizeof path, "/proc/self/task/%d/stat", thread);
    FILE *file = fopen(path, "r");
    bool asleep = file && fgets(text, sizeof text, file) && strstr(text, ") S ");
    if (file)
        fclose(file);
    return asleep;
}

/* The constructor of the library in TEST_LIBRARY. */
void in_constructor(void)
{
    may_begin = true;
    AWAIT(rival_is_done || (rival_id && is_asleep(rival_id)));
    status_in_constructor = the_call();
}

static void race(int (*call)(void), const char *event)
{
    the_call = call, the_event = event;
    pthread_t rival = start_thread(be_the_rival, NULL);
    CHECK(dlopen(getenv("TEST_LIBRARY"), RTLD_NOW));
    join_thread(rival);
}

static void both_succeed(int (*call)(void), const char *event)
{
    race(call, event);
    CHECK_OK(status_in_constructor);
    CHECK_OK(status_of_rival);
}

/* Where the other thread cannot be done without, the constructor may be turned away, and can try again later. */
static void the_constructor_gives_way(int (*call)(void), const char *event)
{
    race(call, event);
    CHECK(status_in_constructor == PAPI_EMISC || status_in_constructor == status_of_rival);
    CHECK(status_of_rival != PAPI_EMISC);
    CHECK_STATUS(call(), status_of_rival);
}

static int look_up(void)
{
    int code;
    return PAPI_event_name_to_code(the_event, &code);
}

static int sample(void)
{
    int set = SET_OF(the_event);
    int status = PAPI_overflow(set, code_of(the_event), 1000, 0, count_call);
    CHECK_OK(PAPI_start(set));
    stop_one(set);
    destroy_set(set);
    return status;
}

static int mark_a_region(void)
{
    int status = PAPI_hl_region_begin("region");
    return status == PAPI_OK ? PAPI_hl_region_end("region") : status;
}

TEST(both_start_the_sde_component)
{
    init_papi();
    create_counter("made", PAPI_SDE_DELTA);
    both_succeed(look_up, SDE("made"));
}

TEST(both_install_the_overflow_handler)
{
    init_papi();
    both_succeed(sample, PAGE_FAULTS);
}

TEST(both_poll_a_variable)
{
    static long long variable;
    init_papi();
    register_variable("variable", PAPI_SDE_DELTA, &variable);
    both_succeed(sample, SDE("variable"));
}

TEST(both_ask_libpfm)
{
    init_papi();
    race(look_up, "NO_SUCH_EVENT");
    CHECK_EQ(status_in_constructor, PAPI_ENOEVNT);
    CHECK_EQ(status_of_rival, PAPI_ENOEVNT);
}

TEST(both_start_cuda)
{
    init_papi();
    the_constructor_gives_way(look_up, "cuda:::kernel_launches");
}

TEST(both_start_nvml)
{
    init_papi();
    the_constructor_gives_way(look_up, "nvml:::device_0:power");
}

TEST(both_begin_the_first_region)
{
    require_perf_events();
    create_counter("made", PAPI_SDE_DELTA);
    setenv("PAPI_EVENTS", SDE("made"), 1);
    the_constructor_gives_way(mark_a_region, NULL);
}
