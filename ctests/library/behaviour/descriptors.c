/* Our descriptors cost the program none of its own, and its files are safe after it has closed ours. */
#include "counting.h"
#include "machine.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/select.h>
#include <unistd.h>

enum { FILES = 200, THREADS = 256, USUAL_LIMIT = 1024 };

static int input;

static void make_input(void)
{
    input = open("input", O_RDWR | O_CREAT, 0600);
    for (int i = 0; i < 1000; i++)
        CHECK(dprintf(input, "%d\n", i) > 0);
    CHECK(lseek(input, 0, SEEK_SET) == 0);
}

/* As a daemon does. Every low number is then one file, with one offset. */
static void replace_all_descriptors(void)
{
    for (int number = 3; number < FILES; number++)
        close(number);
    make_input();
    while (dup(input) < FILES - 1)
        continue;
}

static void check_files_are_untouched(void)
{
    for (int number = 3; number < FILES; number++)
        CHECK(lseek(number, 0, SEEK_CUR) == 0);
}

static void check_stale_set(int set)
{
    long long counts[4];
    CHECK_OK(PAPI_start(set));
    replace_all_descriptors();
    CHECK_STATUS(PAPI_read(set, counts), PAPI_ESYS);
    run_in_child(check_files_are_untouched);
    CHECK_STATUS(PAPI_accum(set, counts), PAPI_ESYS);
    CHECK_STATUS(PAPI_stop(set, counts), PAPI_ESYS);
    check_files_are_untouched();
    CHECK_OK(PAPI_start(set));
    CHECK_OK(PAPI_stop(set, counts));
    destroy_set(set);
    check_files_are_untouched();
}

TEST(a_set_whose_descriptors_were_closed_leaves_the_programs_files_alone)
{
    init_papi();
    check_stale_set(SET_OF(PAGE_FAULTS));
}

TEST(so_does_a_set_of_several_events)
{
    init_papi();
    check_stale_set(SET_OF(TASK_CLOCK, PAGE_FAULTS, MINOR_FAULTS));
}

TEST(so_does_a_set_that_reads_a_file_of_the_kernel)
{
    init_papi();
    if (PAPI_query_named_event("io:::wchar") != PAPI_OK)
        skip("this kernel does not account for I/O");
    check_stale_set(SET_OF("io:::wchar"));
}

static int highest_counter(void)
{
    int highest = -1;
    for (int number = 3; number < FILES; number++) {
        char path[32], target[64] = "";
        snprintf(path, sizeof path, "/proc/self/fd/%d", number);
        if (readlink(path, target, sizeof target - 1) > 0 && strstr(target, "perf_event"))
            highest = number;
    }
    return highest;
}

TEST(one_replaced_descriptor_is_noticed)
{
    long long counts[2];
    init_papi();
    make_input();
    int set = SET_OF(PAGE_FAULTS, MINOR_FAULTS), replaced = highest_counter();
    CHECK_OK(PAPI_start(set));
    CHECK(dup2(input, replaced) == replaced);
    CHECK_STATUS(PAPI_stop(set, counts), PAPI_ESYS);
    CHECK_CONTAINS(last_error(), "the program has closed");
    destroy_set(set);
    CHECK(lseek(replaced, 0, SEEK_CUR) == 0);
}

TEST(a_set_whose_descriptors_were_closed_leaves_later_sets_alone)
{
    long long count;
    init_papi();
    int stale = SET_OF(PAGE_FAULTS);
    CHECK_OK(PAPI_start(stale));
    CHECK(close(highest_counter()) == 0);
    int fresh = SET_OF(PAGE_FAULTS);
    CHECK_OK(PAPI_start(fresh));
    CHECK_STATUS(PAPI_read(stale, &count), PAPI_ESYS);
    CHECK_STATUS(PAPI_stop(stale, &count), PAPI_ESYS);
    destroy_set(stale);
    touch_pages(1000);
    CHECK_RANGE(stop_one(fresh), 1000, 1000 + 2 * STRAY_FAULTS);
}

static pthread_barrier_t all_count, program_is_done;

/* With a PMU the set is that of a FLOP rate, and else one of as many events. */
static void *count_and_wait(void *unused)
{
    long long counts[7];
    int set = PAPI_query_event(PAPI_FP_OPS) == PAPI_OK && has_pmu()
                  ? SET_OF(PAGE_FAULTS, "PAPI_FP_OPS", "PAPI_TOT_CYC")
                  : SET_OF(PAGE_FAULTS, MINOR_FAULTS, TASK_CLOCK, "cpu-clock", "major-faults", "cs:u", "migrations:u");
    CHECK_OK(PAPI_start(set));
    touch_pages(10);
    pthread_barrier_wait(&all_count);
    pthread_barrier_wait(&program_is_done);
    CHECK_OK(PAPI_stop(set, counts));
    CHECK_FAULTS(counts[0], 10);
    return unused;
}

static void count_in_many_threads(rlim_t soft_limit)
{
    struct rlimit limit;
    CHECK(getrlimit(RLIMIT_NOFILE, &limit) == 0);
    if (is_under_valgrind())
        skip("valgrind has a limit on descriptors of its own");
    if (limit.rlim_max < 4 * USUAL_LIMIT || limit.rlim_max < soft_limit)
        skip("the hard limit on descriptors is too low");
    init_papi();
    limit_descriptors(soft_limit);
    pthread_t threads[THREADS];
    pthread_barrier_init(&all_count, NULL, THREADS + 1);
    pthread_barrier_init(&program_is_done, NULL, THREADS + 1);
    for (int i = 0; i < THREADS; i++)
        threads[i] = start_thread(count_and_wait, NULL);
    pthread_barrier_wait(&all_count);

    CHECK(getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur == soft_limit);
    for (int i = 0; i < 900; i++)
        CHECK_RANGE(dup(STDIN_FILENO), 3, FD_SETSIZE - 1);
    pthread_barrier_wait(&program_is_done);
    for (int i = 0; i < THREADS; i++)
        join_thread(threads[i]);
    CHECK_EQ(open_counters(), 0);
}

TEST(hundreds_of_threads_count_under_the_usual_soft_limit)
{
    count_in_many_threads(USUAL_LIMIT);
}

TEST(under_a_high_limit_the_numbers_for_select_stay_free_too)
{
    count_in_many_threads(4 * USUAL_LIMIT);
}
