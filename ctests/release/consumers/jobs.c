/* Does each job of libpapi and libsde that leans on the C library, and ends with a message at the first wrong
 * result. With WITHOUT_THREADS it calls nothing of libpthread. It uses the example plug-in if
 * PAPI_COMPONENT_PATH is set. */
#include <papi.h>
#include <pthread.h>
#include <sde_lib.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PAGES = 1000, STRAY_FAULTS = 90, THRESHOLD = 100, THREADS = 4 };

#define REQUIRE(condition) ((condition) ? (void)0 : give_up(__LINE__, #condition))
#define OK(call) REQUIRE((call) == PAPI_OK)

static void give_up(int line, const char *condition)
{
    fprintf(stderr, "jobs.c:%d: %s is false\n", line, condition);
    PAPI_perror("the last error");
    _exit(1);
}

static int set_of(const char *event)
{
    int set = PAPI_NULL;
    OK(PAPI_create_eventset(&set));
    OK(PAPI_add_named_event(set, event));
    return set;
}

static long long finish(int set)
{
    long long value;
    OK(PAPI_stop(set, &value));
    return value;
}

static __attribute__((noinline)) void touch(void)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    volatile char *memory = mmap(NULL, PAGES * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(memory != MAP_FAILED);
    madvise((void *)memory, PAGES * page, MADV_NOHUGEPAGE);
    for (size_t index = 0; index < PAGES; index++)
        memory[index * page] = 1;
}

static long long count_faults(int set)
{
    OK(PAPI_start(set));
    touch();
    long long faults = finish(set);
    REQUIRE(faults >= PAGES && faults <= PAGES + STRAY_FAULTS);
    return faults;
}

static _Thread_local volatile int overflows;

static void note_overflow(int set, void *address, long long vector, void *context)
{
    (void)set, (void)address, (void)vector, (void)context;
    overflows++;
}

static int overflowing_set_of(const char *event)
{
    int set = set_of(event), code;
    OK(PAPI_event_name_to_code(event, &code));
    OK(PAPI_overflow(set, code, THRESHOLD, 0, note_overflow));
    overflows = 0;
    return set;
}

static void count_and_overflow(void)
{
    count_faults(set_of("perf::PAGE-FAULTS"));
    long long faults = count_faults(overflowing_set_of("perf::PAGE-FAULTS"));
    REQUIRE(overflows == faults / THRESHOLD);
}

#ifndef WITHOUT_THREADS
/* pthread_exit unwinds with the system's libgcc_s, and then the library releases the thread's state. */
static void *worker(void *unused)
{
    count_and_overflow();
    pthread_exit(unused);
}

static void use_threads(void)
{
    pthread_t threads[THREADS];
    OK(PAPI_thread_init(pthread_self));
    for (int index = 0; index < THREADS; index++)
        REQUIRE(pthread_create(&threads[index], NULL, worker, NULL) == 0);
    for (int index = 0; index < THREADS; index++)
        REQUIRE(pthread_join(threads[index], NULL) == 0);
}
#endif

/* The child's faults stay out of the parent's running set. */
static void use_fork(void)
{
    int set = set_of("perf::PAGE-FAULTS"), status;
    OK(PAPI_start(set));
    pid_t child = fork();
    if (child == 0) {
        count_and_overflow();
        exit(0);
    }
    REQUIRE(waitpid(child, &status, 0) == child && status == 0);
    REQUIRE(finish(set) < PAGES);
}

/* A variable does not report its changes, so for its overflow the library starts a thread. */
static void use_software_defined_events(void)
{
    static long long variable;
    void *counter;
    papi_handle_t library = papi_sde_init("jobs");
    OK(papi_sde_create_counter(library, "counter", PAPI_SDE_DELTA, &counter));
    OK(papi_sde_register_counter(library, "variable", PAPI_SDE_DELTA, PAPI_SDE_long_long, &variable));

    int set = set_of("sde:::jobs::counter");
    OK(PAPI_start(set));
    OK(papi_sde_inc_counter(counter, 42));
    REQUIRE(finish(set) == 42);

    set = overflowing_set_of("sde:::jobs::variable");
    OK(PAPI_start(set));
    __atomic_store_n(&variable, THRESHOLD, __ATOMIC_SEQ_CST);
    /* The alarm ends a wait that would never end. */
    for (alarm(120); overflows == 0;)
        usleep(1000);
    alarm(0);
    REQUIRE(finish(set) == THRESHOLD && overflows == 1);
}

static void use_the_plug_in(void)
{
    int set = set_of("example:::DIAL");
    long long setting = 7;
    OK(PAPI_start(set));
    OK(PAPI_write(set, &setting));
    REQUIRE(finish(set) == setting);
}

int main(void)
{
    REQUIRE(PAPI_library_init(PAPI_VER_CURRENT) == PAPI_VER_CURRENT);
    count_and_overflow();
#ifndef WITHOUT_THREADS
    use_threads();
#endif
    use_software_defined_events();
    if (getenv("PAPI_COMPONENT_PATH"))
        use_the_plug_in();
    use_fork();
    PAPI_shutdown();
    return 0;
}
