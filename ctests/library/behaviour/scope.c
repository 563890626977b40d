/* Whose events a set counts: domains, granularity, attaching, inheriting and qualifiers. */
#include "counting.h"
#include "machine.h"
#include "worker.h"

#include <stdio.h>
#include <unistd.h>

enum { IN_USER = 300, IN_KERNEL = 500 };

static long long count_in_both_modes(int set)
{
    CHECK_OK(PAPI_start(set));
    touch_pages(IN_USER);
    touch_pages_from_kernel(IN_KERNEL);
    return stop_one(set);
}

/* Counts while this thread touches `own` pages and the worker `others`. */
static long long count_with(int set, int own, const struct worker *worker, int others)
{
    CHECK_OK(PAPI_start(set));
    touch_pages(own);
    ask_to_touch(worker, others);
    return stop_one(set);
}

static int faults_with_option(int option, PAPI_option_t *value, int *set_field)
{
    int set = *set_field = empty_cpu_set();
    CHECK_OK(PAPI_set_opt(option, value));
    CHECK_OK(PAPI_add_named_event(set, PAGE_FAULTS));
    return set;
}

static int faults_with_granularity(int granularity)
{
    PAPI_option_t option = {.granularity = {.granularity = granularity}};
    return faults_with_option(PAPI_GRANUL, &option, &option.granularity.eventset);
}

static int faults_with_children(void)
{
    PAPI_option_t option = {.inherit = {.inherit = PAPI_INHERIT_ALL}};
    return faults_with_option(PAPI_INHERIT, &option, &option.inherit.eventset);
}

static int faults_of(pid_t thread)
{
    int set = empty_cpu_set();
    CHECK_OK(PAPI_attach(set, thread));
    CHECK_OK(PAPI_add_named_event(set, PAGE_FAULTS));
    return set;
}

TEST(the_default_domain_is_user_mode)
{
    init_papi();
    CHECK_FAULTS(count_in_both_modes(SET_OF(PAGE_FAULTS)), IN_USER);
}

TEST(the_domain_changes_for_events_already_added)
{
    require_kernel_counting();
    init_papi();
    int set = SET_OF(PAGE_FAULTS);
    set_domain(set, PAPI_DOM_KERNEL);
    CHECK_FAULTS(count_in_both_modes(set), IN_KERNEL);
    set_domain(set, PAPI_DOM_ALL);
    CHECK_FAULTS(count_in_both_modes(set), IN_USER + IN_KERNEL);
    set_domain(set, PAPI_DOM_USER);
    CHECK_FAULTS(count_in_both_modes(set), IN_USER);
}

TEST(a_new_default_domain_applies_to_later_sets_only)
{
    require_kernel_counting();
    init_papi();
    int earlier = SET_OF(PAGE_FAULTS);
    CHECK_OK(PAPI_set_domain(PAPI_DOM_KERNEL));
    CHECK_FAULTS(count_in_both_modes(SET_OF(PAGE_FAULTS)), IN_KERNEL);
    CHECK_FAULTS(count_in_both_modes(earlier), IN_USER);
}

TEST(qualifiers_choose_the_modes_of_one_event)
{
    require_kernel_counting();
    init_papi();
    int set = SET_OF(PAGE_FAULTS ":u=0:k=1", PAGE_FAULTS ":u=1:k=0", PAGE_FAULTS ":u=1:k=1", MINOR_FAULTS);
    long long counts[4];
    CHECK_OK(PAPI_start(set));
    touch_pages(IN_USER);
    touch_pages_from_kernel(IN_KERNEL);
    CHECK_OK(PAPI_stop(set, counts));
    CHECK_FAULTS(counts[0], IN_KERNEL);
    CHECK_FAULTS(counts[1], IN_USER);
    CHECK_FAULTS(counts[2], IN_USER + IN_KERNEL);
    CHECK_FAULTS(counts[3], IN_USER);
}

TEST(thread_granularity_leaves_out_other_threads)
{
    init_papi();
    struct worker sibling = start_worker_thread();
    CHECK_FAULTS(count_with(faults_with_granularity(PAPI_GRN_THR), 100, &sibling, 1000), 100);
}

TEST(process_granularity_counts_earlier_and_later_threads)
{
    init_papi();
    struct worker earlier = start_worker_thread(), stranger = start_worker_process();
    int set = faults_with_granularity(PAPI_GRN_PROC);
    CHECK_OK(PAPI_start(set));
    struct worker later = start_worker_thread();
    touch_pages(100);
    ask_to_touch(&earlier, 200);
    ask_to_touch(&later, 400);
    ask_to_touch(&stranger, 800);
    end_worker(&earlier);
    CHECK_FAULTS(stop_one(set), 700);
}

/* Other programs fault too, so counts of a whole CPU have only a lower bound. */
TEST(system_granularity_counts_other_processes)
{
    require_cpu_wide_counting();
    pin_to_current_cpu();
    init_papi();
    struct worker stranger = start_worker_process();
    CHECK(count_with(faults_with_granularity(PAPI_GRN_SYS), 100, &stranger, 5000) >= 5100);
}

static int faults_on_cpu(int cpu)
{
    PAPI_option_t option = {.cpu = {.cpu_num = cpu}};
    return faults_with_option(PAPI_CPU_ATTACH, &option, &option.cpu.eventset);
}

TEST(system_granularity_on_one_cpu_counts_every_process_there)
{
    require_cpu_wide_counting();
    init_papi();
    int set = faults_on_cpu(pin_to_current_cpu());
    struct worker stranger = start_worker_process();
    PAPI_option_t option = {.granularity = {.eventset = set, .granularity = PAPI_GRN_SYS}};
    CHECK_OK(PAPI_set_opt(PAPI_GRANUL, &option));
    CHECK(state_of(set) & PAPI_CPU_ATTACHED);
    CHECK(count_with(set, 100, &stranger, 5000) >= 5100);
}

TEST(a_cpu_narrows_a_threads_count_to_its_time_there)
{
    int here = pin_to_current_cpu();
    init_papi();
    struct worker stranger = start_worker_process();
    for (int cpu = 0; cpu < sysconf(_SC_NPROCESSORS_ONLN); cpu++) {
        char event[64];
        snprintf(event, sizeof event, PAGE_FAULTS ":cpu=%d", cpu);
        int sets[] = {faults_on_cpu(cpu), SET_OF(event)};
        for (int i = 0; i < LENGTH(sets); i++) {
            CHECK_FAULTS(count_with(sets[i], 100, &stranger, 1000), cpu == here ? 100 : 0);
            destroy_set(sets[i]);
        }
    }
}

TEST(a_cpu_that_does_not_exist_is_an_error)
{
    init_papi();
    int set = empty_cpu_set();
    int status = PAPI_set_opt(PAPI_CPU_ATTACH, &(PAPI_option_t){.cpu = {.eventset = set, .cpu_num = 1000000}});
    CHECK_FAILS(status == PAPI_OK ? try_to_count(set, PAGE_FAULTS) : status);
}

TEST(a_set_attached_to_a_thread_counts_only_that)
{
    init_papi();
    struct worker sibling = start_worker_thread();
    int set = faults_of(sibling.id);
    CHECK(state_of(set) & PAPI_ATTACHED);
    CHECK_EQ(count_with(set, 100, &sibling, 1000), 1000);
}

TEST(sets_attached_to_two_processes_run_together)
{
    init_papi();
    struct worker first = start_worker_process(), second = start_worker_process();
    int first_set = faults_of(first.id), second_set = faults_of(second.id);
    CHECK_OK(PAPI_start(first_set));
    ask_to_touch(&first, 300);
    CHECK_FAULTS(count_with(second_set, 100, &second, 1000), 1000);
    CHECK_FAULTS(stop_one(first_set), 300);
}

TEST(attach_and_detach_move_events_already_added)
{
    init_papi();
    struct worker stranger = start_worker_process();
    int set = SET_OF(PAGE_FAULTS);
    CHECK_OK(PAPI_attach(set, stranger.id));
    CHECK_FAULTS(count_with(set, 100, &stranger, 1000), 1000);
    CHECK_OK(PAPI_detach(set));
    CHECK_EQ(state_of(set), PAPI_STOPPED);
    CHECK_FAULTS(count_with(set, 100, &stranger, 1000), 100);
}

TEST(counts_outlive_the_attached_process)
{
    init_papi();
    struct worker stranger = start_worker_process();
    int set = faults_of(stranger.id);
    CHECK_OK(PAPI_start(set));
    ask_to_touch(&stranger, 1000);
    end_worker(&stranger);
    CHECK_FAULTS(stop_one(set), 1000);
}

TEST(a_failed_attach_leaves_the_set_as_it_was)
{
    init_papi();
    struct worker gone = start_worker_process();
    end_worker(&gone);
    int set = SET_OF(PAGE_FAULTS);
    CHECK_FAILS(PAPI_attach(set, gone.id));
    CHECK_EQ(state_of(set), PAPI_STOPPED);
    CHECK_FAULTS(count_touching(set, 100), 100);
}

TEST(inherit_adds_threads_and_processes_started_later)
{
    /* After a fork both sides fault on every page that they write to. */
    enum { COPIED_PAGES = 300 };
    init_papi();
    int set = faults_with_children(), own = SET_OF(PAGE_FAULTS);
    CHECK_OK(PAPI_start(set));
    CHECK_OK(PAPI_start(own));
    struct worker process = start_worker_process(), thread = start_worker_thread();
    touch_pages(1000);
    ask_to_touch(&process, 2000);
    ask_to_touch(&thread, 4000);
    end_worker(&process);
    CHECK_RANGE(stop_one(own), 1000, 1000 + COPIED_PAGES);
    CHECK_RANGE(stop_one(set), 7000, 7000 + COPIED_PAGES);
}

/* The kernel's own reset does not clear what children that have exited added. */
TEST(reset_forgets_the_counts_of_exited_children)
{
    init_papi();
    int set = faults_with_children();
    CHECK_OK(PAPI_add_named_event(set, MINOR_FAULTS));
    CHECK_OK(PAPI_start(set));
    struct worker thread = start_worker_thread();
    ask_to_touch(&thread, 1000);
    end_worker(&thread);
    long long counts[2];
    CHECK_OK(PAPI_read(set, counts));
    CHECK_FAULTS(counts[1], 1000);
    CHECK_OK(PAPI_reset(set));
    touch_pages(100);
    CHECK_OK(PAPI_stop(set, counts));
    CHECK_FAULTS(counts[0], 100);
    CHECK_FAULTS(counts[1], 100);
}

/* Software events never wait for a counter, so scaling must leave them as they are. */
TEST(multiplexing_keeps_software_counts_exact)
{
    init_papi();
    CHECK_OK(PAPI_multiplex_init());
    int fresh = SET_OF(NULL), filled = SET_OF(PAGE_FAULTS);
    CHECK_OK(PAPI_set_multiplex(fresh));
    CHECK_OK(PAPI_add_named_event(fresh, PAGE_FAULTS));
    CHECK_OK(PAPI_set_multiplex(filled));
    for (int i = 0; i < 2; i++) {
        int set = i ? filled : fresh;
        long long counts[3];
        CHECK_OK(PAPI_add_named_event(set, TASK_CLOCK));
        CHECK_OK(PAPI_add_named_event(set, MINOR_FAULTS));
        CHECK_EQ(PAPI_get_multiplex(set), 1);
        CHECK_OK(PAPI_start(set));
        CHECK_EQ(state_of(set), PAPI_RUNNING | PAPI_MULTIPLEXING);
        touch_pages(500);
        CHECK_OK(PAPI_reset(set));
        touch_pages(1000);
        CHECK_OK(PAPI_stop(set, counts));
        CHECK_FAULTS(counts[0], 1000);
        CHECK(counts[1] > 0);
        CHECK_FAULTS(counts[2], 1000);
    }
}
