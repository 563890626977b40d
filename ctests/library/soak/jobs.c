/* What the threads do. Each job checks its counts, and gives back all that it took. */
#include "sde.h"
#include "soak.h"

#include <errno.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>

enum { THRESHOLD = 20, PAGES = 2 * THRESHOLD, EXIT_LATE = 3, THREADS_PER_FORK = 50, NAME_BYTES = 64 };

static __thread long long handler_calls;

/* Each fork makes every page fault again when it is written. So the kernel's own total is the upper bound. */
static long long faults_of_thread(void)
{
    struct rusage usage;
    CHECK(getrusage(RUSAGE_THREAD, &usage) == 0);
    return usage.ru_minflt;
}

static void touch(struct place *place)
{
    touch_pages(PAGES);
    place->pages += PAGES;
}

/* Runs a set whose first event is MINOR_FAULTS, and returns that count. */
static long long count_faults(struct place *place, int set)
{
    long long counts[3], earlier = faults_of_thread();
    CHECK_OK(PAPI_start(set));
    touch(place);
    CHECK_OK(PAPI_stop(set, counts));
    CHECK_RANGE(counts[0], PAGES, faults_of_thread() - earlier);
    return counts[0];
}

static void read_in_handler(int set, void *address, long long vector, void *context)
{
    (void)address, (void)vector, (void)context;
    long long counts[3];
    CHECK_OK(PAPI_read(set, counts));
    handler_calls++;
    board->samples++;
}

static void arm(int set, const char *event, int threshold, int flags)
{
    handler_calls = 0;
    CHECK_OK(PAPI_overflow(set, code_of(event), threshold, flags, read_in_handler));
}

static void count(struct place *place)
{
    int set = SET_OF(TASK_CLOCK, MINOR_FAULTS, PAGE_FAULTS);
    CHECK_OK(PAPI_remove_named_event(set, TASK_CLOCK));
    long long totals[2] = {0}, earlier = faults_of_thread();
    CHECK_OK(PAPI_start(set));
    for (int i = 0; i < 2; i++) {
        touch(place);
        CHECK_OK(PAPI_accum(set, totals));
    }
    CHECK_RANGE(totals[0], 2 * PAGES, faults_of_thread() - earlier);
    CHECK_OK(PAPI_stop(set, NULL));
    destroy_set(set);
}

static void multiplex(struct place *place)
{
    int set = SET_OF(MINOR_FAULTS, PAGE_FAULTS, TASK_CLOCK);
    CHECK_OK(PAPI_set_multiplex(set));
    count_faults(place, set);
    destroy_set(set);
}

static void overflow(struct place *place)
{
    int set = SET_OF(MINOR_FAULTS);
    arm(set, MINOR_FAULTS, THRESHOLD, place->random & 1 ? PAPI_OVERFLOW_FORCE_SW : 0);
    long long faults = count_faults(place, set);
    CHECK_EQ(handler_calls, faults / THRESHOLD);
    destroy_set(set);
}

static void overflow_on_time(struct place *place)
{
    (void)place;
    int set = SET_OF(TASK_CLOCK), period = MILLISECOND / 4;
    arm(set, TASK_CLOCK, period, 0);
    CHECK_OK(PAPI_start(set));
    while (!handler_calls)
        run_loop(10000);
    long long time = stop_one(set);
    /* Overflows are dropped while the handler is slower than its period, as it may be on a busy host. */
    CHECK_RANGE(handler_calls, 1, time / period);
    destroy_set(set);
}

static void profile(struct place *place)
{
    unsigned short buckets[TOUCH_CODE_BYTES] = {0};
    int set = SET_OF(MINOR_FAULTS);
    CHECK_OK(PAPI_profil(buckets, sizeof buckets, touch_code, 1 << 16, set, code_of(MINOR_FAULTS), THRESHOLD, 0));
    long long faults = count_faults(place, set), samples = 0;
    for (int i = 0; i < LENGTH(buckets); i++)
        samples += buckets[i];
    /* A stray fault can take a sample elsewhere. */
    CHECK_RANGE(samples, PAGES / THRESHOLD - (faults - PAGES), faults / THRESHOLD);
    board->samples += samples;
    destroy_set(set);
}

/* Returns the name that the producer gives, which is the end of the event's. */
static const char *name_sde(char event[NAME_BYTES], const char *kind, const struct place *place)
{
    snprintf(event, NAME_BYTES, SDE("%s%d"), kind, place->number);
    return event + sizeof SDE("") - 1;
}

void prepare_place(struct place *place)
{
    char event[NAME_BYTES];
    place->counter = create_counter(name_sde(event, "counter", place), PAPI_SDE_DELTA);
}

static void count_a_created_sde(struct place *place)
{
    char event[NAME_BYTES];
    long long counts[2];
    name_sde(event, "counter", place);
    int set = SET_OF(MINOR_FAULTS, event);
    arm(set, event, THRESHOLD, PAPI_OVERFLOW_HARDWARE);
    CHECK_OK(PAPI_start(set));
    for (int i = 0; i < 3 * THRESHOLD; i++)
        CHECK_OK(papi_sde_inc_counter(place->counter, 1));
    CHECK_OK(PAPI_stop(set, counts));
    CHECK_EQ(counts[1], 3 * THRESHOLD);
    CHECK_EQ(handler_calls, 3);
    destroy_set(set);
}

static void poll_a_registered_sde(struct place *place)
{
    char event[NAME_BYTES];
    const char *name = name_sde(event, "variable", place);
    register_variable(name, PAPI_SDE_DELTA, &place->variable);
    int set = SET_OF(event);
    arm(set, event, THRESHOLD, PAPI_OVERFLOW_HARDWARE);
    CHECK_OK(PAPI_start(set));
    place->variable += 2 * THRESHOLD;
    usleep(100);
    CHECK_EQ(stop_one(set), 2 * THRESHOLD);
    CHECK_EQ(handler_calls, 2);
    destroy_set(set);
    CHECK_OK(papi_sde_unregister_counter(library(), name));
}

static void mark_regions(struct place *place)
{
    CHECK_OK(PAPI_hl_region_begin("outer"));
    CHECK_OK(PAPI_hl_region_begin("inner"));
    touch(place);
    CHECK_OK(PAPI_hl_region_end("inner"));
    CHECK_OK(PAPI_hl_region_end("outer"));
    board->regions += 2;
}

static _Noreturn void be_the_child(struct place parents)
{
    long long lost;
    int status = PAPI_read(parents.set, &lost);
    /* The fork gave up waiting for a thread that the scheduler kept inside a call. */
    if (status == PAPI_EMISC)
        _exit(EXIT_LATE);
    CHECK_STATUS(status, PAPI_ECLOST);
    overflow(&parents);
    PAPI_shutdown();
    init_papi();
    count(&parents);
    _exit(EXIT_SUCCESS);
}

static void fork_now_and_then(struct place *place)
{
    if (rand_r(&place->random) % THREADS_PER_FORK != 0)
        return;
    struct place copy = *place;
    pid_t child = fork();
    CHECK(child >= 0);
    if (child == 0)
        be_the_child(copy);
    int wait_status;
    CHECK_EQ(TEMP_FAILURE_RETRY(waitpid(child, &wait_status, 0)), child);
    bool late = WIFEXITED(wait_status) && WEXITSTATUS(wait_status) == EXIT_LATE;
    CHECK_EQ(late ? 0 : wait_status, 0);
    board->forks++;
    board->late_forks += late;
}

#define JOB(function) {#function, function}
static const struct {
    const char *name;
    void (*run)(struct place *place);
} jobs[] = {
    JOB(count), JOB(multiplex), JOB(overflow), JOB(overflow_on_time), JOB(profile),
    JOB(count_a_created_sde), JOB(poll_a_registered_sde), JOB(mark_regions), JOB(fork_now_and_then),
};

void do_every_job(struct place *place)
{
    int first = rand_r(&place->random) % LENGTH(jobs);
    for (int i = 0; i < LENGTH(jobs); i++) {
        int job = (first + i) % LENGTH(jobs);
        place->job = jobs[job].name;
        jobs[job].run(place);
        board->jobs++;
    }
    place->job = NULL;
}
