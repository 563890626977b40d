/* Fork, exec, and what the library takes from its host process. */
#include "counting.h"
#include "machine.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

/* After a fork the parent faults on every page that it writes to. */
enum { COPIED_PAGES = 150 };
static int parents_set;

static void count_afresh(void)
{
    init_papi();
    CHECK_RANGE(count_touching(SET_OF(PAGE_FAULTS), 5000), 5000, 5000 + COPIED_PAGES);
}

static void check_parent_is_undisturbed_by(void (*child)(void))
{
    init_papi();
    parents_set = SET_OF(PAGE_FAULTS);
    CHECK_OK(PAPI_start(parents_set));
    touch_pages(1000);
    run_in_child(child);
    touch_pages(2000);
    CHECK_RANGE(stop_one(parents_set), 3000, 3000 + COPIED_PAGES);
}

static void meddle_with_parents_set(void)
{
    long long count;
    PAPI_reset(parents_set);
    PAPI_accum(parents_set, &count);
    PAPI_stop(parents_set, &count);
    PAPI_cleanup_eventset(parents_set);
    PAPI_destroy_eventset(&parents_set);
}

TEST(a_child_cannot_reset_or_stop_its_parents_set)
{
    check_parent_is_undisturbed_by(meddle_with_parents_set);
}

TEST(a_child_shuts_down_alone)
{
    check_parent_is_undisturbed_by(PAPI_shutdown);
}

TEST(a_child_initialises_again_and_counts_its_own_events)
{
    check_parent_is_undisturbed_by(count_afresh);
}

static void hold_no_counters(void)
{
    init_papi();
    CHECK_EQ(open_counters(), 0);
}

TEST(a_child_closes_the_counters_that_it_inherited)
{
    check_parent_is_undisturbed_by(hold_no_counters);
}

static atomic_bool finished;

static void *keep_the_library_busy(void *unused)
{
    while (!finished) {
        CHECK_OK(PAPI_lock(PAPI_USR1_LOCK));
        destroy_set(SET_OF(PAGE_FAULTS));
        CHECK_OK(PAPI_unlock(PAPI_USR1_LOCK));
        CHECK_FAILS(PAPI_query_named_event("misspelt"));
    }
    return unused;
}

static void take_every_lock(void)
{
    init_papi();
    CHECK_OK(PAPI_lock(PAPI_USR1_LOCK));
    CHECK_OK(PAPI_unlock(PAPI_USR1_LOCK));
    CHECK_FAILS(PAPI_query_named_event("misspelt"));
    CHECK_RANGE(count_touching(SET_OF(PAGE_FAULTS), 10), 10, 10 + COPIED_PAGES);
    PAPI_shutdown();
}

TEST(a_child_inherits_no_held_lock)
{
    init_papi();
    CHECK_OK(PAPI_thread_init(pthread_self));
    pthread_t threads[] = {start_thread(keep_the_library_busy, NULL), start_thread(keep_the_library_busy, NULL)};
    for (int round = 0; round < 50; round++)
        run_in_child(take_every_lock);
    finished = true;
    for (int i = 0; i < LENGTH(threads); i++)
        join_thread(threads[i]);
}

/* posix_spawn runs no fork handlers, so only close-on-exec can keep the descriptors from the program. */
TEST(an_executed_program_gets_no_counters)
{
    init_papi();
    CHECK_OK(PAPI_start(SET_OF(PAGE_FAULTS, TASK_CLOCK)));
    CHECK(open_counters() > 0);
    pid_t shell;
    char *command[] = {"sh", "-c", "ls -l /proc/$$/fd >list && ! grep perf_event list", NULL};
    CHECK_EQ(posix_spawnp(&shell, "sh", NULL, NULL, command, environ), 0);
    wait_for_child(shell);
}

/* Returns the last descriptor that could be opened; those just below it are ours to close too. */
static int use_up_descriptors(void)
{
    limit_descriptors(64);
    int last = -1;
    for (int next; (next = open("/dev/null", O_RDONLY)) >= 0;)
        last = next;
    CHECK_EQ(errno, EMFILE);
    return last;
}

static void free_descriptors(int last)
{
    for (int i = 0; i < 16; i++)
        CHECK(close(last - i) == 0);
}

TEST(adding_an_event_recovers_from_a_lack_of_descriptors)
{
    init_papi();
    int set = SET_OF(PAGE_FAULTS), last = use_up_descriptors();
    CHECK_FAILS(PAPI_add_named_event(set, MINOR_FAULTS));
    free_descriptors(last);
    CHECK_CONTAINS(last_error(), "ulimit -n");
    CHECK_EQ(PAPI_num_events(set), 1);

    long long counts[2];
    CHECK_OK(try_to_count(set, MINOR_FAULTS));
    touch_pages(100);
    CHECK_OK(PAPI_stop(set, counts));
    CHECK_FAULTS(counts[0], 100);
    CHECK_FAULTS(counts[1], 100);
}

TEST(a_lack_of_descriptors_at_first_use_is_not_remembered)
{
    require_perf_events();
    int last = use_up_descriptors(), set = PAPI_NULL;
    if (PAPI_library_init(PAPI_VER_CURRENT) == PAPI_VER_CURRENT && PAPI_create_eventset(&set) == PAPI_OK) {
        CHECK_FAILS(try_to_count(set, PAGE_FAULTS));
        CHECK_FAILS(PAPI_query_event(PAPI_TOT_INS));
    }
    free_descriptors(last);
    init_papi();
    CHECK_FAULTS(count_touching(SET_OF(PAGE_FAULTS), 100), 100);
    CHECK_EQ(PAPI_query_event(PAPI_TOT_INS) == PAPI_OK, has_pmu());
}

TEST(an_option_that_lacks_descriptors_leaves_the_set_usable)
{
    init_papi();
    int set = SET_OF(PAGE_FAULTS), last = use_up_descriptors();
    PAPI_set_opt(PAPI_INHERIT, &(PAPI_option_t){.inherit = {.eventset = set, .inherit = PAPI_INHERIT_ALL}});
    free_descriptors(last);
    CHECK_FAULTS(count_touching(set, 100), 100);
}

static void initialise_count_and_shut_down(void)
{
    init_papi();
    CHECK_OK(PAPI_start(SET_OF(PAGE_FAULTS, TASK_CLOCK)));
    CHECK(PAPI_get_hardware_info() && PAPI_get_executable_info() && PAPI_get_component_info(0));
    CHECK(PAPI_get_shared_lib_info());
    PAPI_shutdown();
}

TEST(repeated_initialisation_and_shutdown_leak_nothing)
{
    for (int round = 0; round < 10; round++)
        initialise_count_and_shut_down();
    long long before = heap_in_use();
    for (int round = 0; round < 200; round++)
        initialise_count_and_shut_down();
    CHECK_RANGE(heap_in_use() - before, -16384, 16384);
    CHECK_EQ(open_counters(), 0);
    CHECK_EQ(mapped_counters(), 0);
}

static void work_and_fail_into_a_file(void)
{
    CHECK(freopen("output", "w", stdout) && dup2(STDOUT_FILENO, STDERR_FILENO) >= 0);
    initialise_count_and_shut_down();
    init_papi();
    CHECK_FAILS(PAPI_add_named_event(SET_OF(NULL), "misspelt"));
    CHECK_FAILS(PAPI_start(PAPI_NULL));
}

TEST(the_library_prints_nothing_unasked)
{
    require_perf_events();
    run_in_child(work_and_fail_into_a_file);
    char output[256] = "";
    CHECK(read(open("output", O_RDONLY), output, sizeof output - 1) >= 0);
    CHECK_STR(output, "");
}
