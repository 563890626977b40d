/* usage: soak SECONDS [SEED]
 *
 * Keeps 200 threads counting, sampling, marking regions and forking, in rounds. In each round most of
 * them end and are replaced. Between rounds the library is shut down and initialised again, except in
 * the third quarter of the time, since a shutdown could hide a leak. The regions' report goes into the
 * working folder. */
#include "counting.h"
#include "machine.h"
#include "soak.h"

#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

enum {
    WARM_UP_ROUNDS = 2,
    LEAST_ROUNDS = 4,
    STACK_BYTES = 512 << 10,
    DESCRIPTORS_NEEDED = 8 * PLACES,
    LINES_PRINTED = 20,
    EXIT_USAGE = 2,
};

struct board *board;
static pthread_barrier_t all_are_counting, between_rounds;
static bool has_ended;

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

/* Stops and destroys the set that the last round's thread, or the last thread, left running. */
static void take_over(struct place *place)
{
    place->thread = gettid();
    place->job = "take_over";
    if (place->set != PAPI_NULL) {
        CHECK(stop_one(place->set) >= place->pages);
        destroy_set(place->set);
    }
    place->pages = 0;
    place->set = SET_OF(MINOR_FAULTS);
    CHECK_OK(PAPI_start(place->set));
    /* So that every thread has a log of regions while all are there, which makes their number the same in each run. */
    CHECK_OK(PAPI_hl_region_begin("arrival"));
    CHECK_OK(PAPI_hl_region_end("arrival"));
    board->regions++;
}

static void *be_first_in_the_round(void *place)
{
    take_over(place);
    pthread_barrier_wait(&all_are_counting);
    do_every_job(place);
    return NULL;
}

static void *be_a_successor(void *place)
{
    take_over(place);
    do_every_job(place);
    return NULL;
}

static void *last_through_every_round(void *place)
{
    while (pthread_barrier_wait(&between_rounds), !has_ended) {
        be_first_in_the_round(place);
        pthread_barrier_wait(&between_rounds);
    }
    return NULL;
}

static void run_round(pthread_t threads[PLACES])
{
    pthread_barrier_wait(&between_rounds);
    for (int i = LASTING; i < PLACES; i++)
        threads[i] = start_thread(be_first_in_the_round, &board->places[i]);
    for (int i = LASTING; i < PLACES; i++) {
        join_thread(threads[i]);
        threads[i] = start_thread(be_a_successor, &board->places[i]);
    }
    for (int i = LASTING; i < PLACES; i++)
        join_thread(threads[i]);
    pthread_barrier_wait(&between_rounds);
    board->threads += 2 * (PLACES - LASTING);
}

/* Every place has a running set at this point. */
static void initialize_again(void)
{
    PAPI_shutdown();
    init_papi();
    for (struct place *place = board->places; place < board->places + PLACES; place++) {
        CHECK_STATUS(PAPI_num_events(place->set), PAPI_ENOEVST);
        place->set = PAPI_NULL;
    }
}

static void prepare_process(unsigned seed)
{
    struct rlimit limit;
    CHECK(getrlimit(RLIMIT_NOFILE, &limit) == 0);
    limit.rlim_cur = limit.rlim_max;
    if (limit.rlim_max < DESCRIPTORS_NEEDED || setrlimit(RLIMIT_NOFILE, &limit) != 0)
        skip("this process may not have enough descriptors");
    pthread_attr_t attributes;
    CHECK(pthread_attr_init(&attributes) == 0 && pthread_attr_setstacksize(&attributes, STACK_BYTES) == 0);
    CHECK_EQ(pthread_setattr_default_np(&attributes), 0);
    CHECK_EQ(pthread_barrier_init(&all_are_counting, NULL, PLACES), 0);
    CHECK_EQ(pthread_barrier_init(&between_rounds, NULL, LASTING + 1), 0);
    /* Otherwise each call of a region is kept, by design. */
    setenv("PAPI_HL_AGGREGATE", "1", 1);
    setenv("PAPI_EVENTS", MINOR_FAULTS, 1);
    init_papi();
    for (int i = 0; i < PLACES; i++) {
        board->places[i] = (struct place){.number = i, .set = PAPI_NULL, .random = seed * PLACES + i};
        prepare_place(&board->places[i]);
    }
}

static void soak(double seconds)
{
    pthread_t threads[PLACES];
    for (int i = 0; i < LASTING; i++)
        threads[i] = start_thread(last_through_every_round, &board->places[i]);
    int rounds = 0, shutdowns = 0, lines = 0;
    for (double start = now(), elapsed = 0; rounds < LEAST_ROUNDS || elapsed < seconds; rounds++) {
        run_round(threads);
        elapsed = now() - start;
        bool print = elapsed * LINES_PRINTED >= lines * seconds;
        lines += print;
        check_resources(elapsed, rounds < WARM_UP_ROUNDS, print);
        if (rounds != WARM_UP_ROUNDS && (elapsed < seconds / 2 || elapsed > seconds * 3 / 4)) {
            initialize_again();
            shutdowns++;
        }
    }
    has_ended = true;
    pthread_barrier_wait(&between_rounds);
    for (int i = 0; i < LASTING; i++)
        join_thread(threads[i]);
    print_resources();
    printf("%d rounds, %d shutdowns, %ld threads, %ld jobs, %ld samples, %ld regions, %ld forks, of which %ld came too late for the child\n",
        rounds, shutdowns, board->threads + LASTING, board->jobs, board->samples, board->regions, board->forks, board->late_forks);
}

static long regions_in_the_report(void)
{
    glob_t reports;
    CHECK(glob("papi_hl_output/rank_*.json", 0, NULL, &reports) == 0 && reports.gl_pathc == 1);
    FILE *report = fopen(reports.gl_pathv[0], "r");
    CHECK(report);
    long total = 0, calls;
    for (char line[1024]; fgets(line, sizeof line, report);)
        total += sscanf(line, " \"region_count\":\"%ld", &calls) == 1 ? calls : 0;
    fclose(report);
    globfree(&reports);
    return total;
}

int main(int argc, char **argv)
{
    double seconds = argc == 2 || argc == 3 ? atof(argv[1]) : 0;
    if (!(seconds > 0)) {
        fputs("usage: soak SECONDS [SEED]\n", stderr);
        return EXIT_USAGE;
    }
    setvbuf(stdout, NULL, _IOLBF, 0);
    check_loaded_library();
    board = mmap(NULL, sizeof *board, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    CHECK(board != MAP_FAILED);
    pid_t child = fork();
    CHECK(child >= 0);
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        prepare_process(argc == 3 ? atoi(argv[2]) : 1);
        soak(seconds);
        return EXIT_SUCCESS;
    }
    int wait_status = watch(child);
    if (WIFSIGNALED(wait_status))
        fail(__FILE__, __LINE__, "the soak was killed: %s", strsignal(WTERMSIG(wait_status)));
    if (WEXITSTATUS(wait_status) == EXIT_SUCCESS)
        CHECK_EQ(regions_in_the_report(), board->regions);
    return WEXITSTATUS(wait_status);
}
