/* Intel's CPUs with two types of core. */
#include "hybrid.h"
#include "instructions.h"
#include "stepping.h"

#include <fcntl.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { MILLION = 1000000, E_CORE_COUNTERS = 6 };
/* Raw codes that mean the same on both types. Instructions also have a fixed counter, and branches have none. */
enum { RAW_INSTRUCTIONS = 0xc0, RAW_BRANCHES = 0xc4 };

static void init_hybrid(void)
{
    move_to(P_CORE);
    init_hardware();
}

enum { PLAIN, INHERITING = 1, MULTIPLEXED = 2, KINDS_OF_SET = 4 };

static int set_of_kind(int kind)
{
    int set = empty_cpu_set();
    if (kind & INHERITING)
        CHECK_OK(PAPI_set_opt(PAPI_INHERIT, &(PAPI_option_t){.inherit = {.eventset = set, .inherit = PAPI_INHERIT_ALL}}));
    if (kind & MULTIPLEXED)
        CHECK_OK(PAPI_set_multiplex(set));
    return set;
}

static int with_event(int set, const char *event)
{
    CHECK_OK(PAPI_add_named_event(set, event));
    return set;
}

/* Adds a raw code several times. The periods only make each an event of its own. */
static int with_copies(int set, int code, int count)
{
    for (int copy = 1; copy <= count; copy++) {
        char name[32];
        snprintf(name, sizeof name, "r%x:period=%d", code, copy);
        with_event(set, name);
    }
    return set;
}

static void loop_on(enum core_type type, long iterations)
{
    move_to(type);
    run_loop(iterations);
}

static void count_on_both(int set, long on_p, long on_e, long long counts[])
{
    move_to(P_CORE);
    CHECK_OK(PAPI_start(set));
    run_loop(on_p / 2);
    loop_on(E_CORE, on_e);
    loop_on(P_CORE, on_p / 2);
    CHECK_OK(PAPI_stop(set, counts));
}

/* Takes counters of one type's CPU as another tool would, ahead of any thread's events. */
static void take_counters(enum core_type type, int code, int descriptors[], int count)
{
    require_cpu_wide_counting();
    struct perf_event_attr event = {.size = sizeof event, .type = pmu_of_type(type), .config = code, .pinned = 1};
    for (int i = 0; i < count; i++)
        CHECK((descriptors[i] = syscall(SYS_perf_event_open, &event, -1, cpu_of_type(type), -1, 0)) >= 0);
}

TEST(an_event_is_summed_over_the_types_of_core)
{
    init_hybrid();
    int set = SET_OF(INSTRUCTIONS, "instructions:u", "rc0", "cpu/event=0xc0/", TASK_CLOCK);
    long long counts[5];
    for (int round = 1; round <= 3; round++) {
        count_on_both(set, 4 * MILLION, round * MILLION, counts);
        for (int i = 0; i < 4; i++)
            CHECK_LOOP(counts[i], (4 + round) * MILLION);
        CHECK(counts[4] > 0);
    }
    CHECK(PAPI_num_hwctrs() >= E_CORE_COUNTERS);
    if (pmu_is_exact())
        CHECK_EQ(PAPI_num_hwctrs(), E_CORE_COUNTERS);
}

TEST(an_event_of_one_type_counts_only_there)
{
    init_hybrid();
    for (int kind = PLAIN; kind < KINDS_OF_SET; kind++) {
        int set = with_event(set_of_kind(kind), "cpu_atom/instructions/");
        long long count;
        count_on_both(set, 4 * MILLION, MILLION, &count);
        CHECK_LOOP(count, MILLION);
        CHECK_EQ(count_loop(set, MILLION), 0);
    }
}

static void *loop_on_type(void *type)
{
    loop_on(*(enum core_type *)type, MILLION / 2);
    return NULL;
}

/* Each thread ends with the other type's event off its counter, and an old kernel then drops some of that event's
 * enabled time. Losses on the two types can cancel out, so each thread is measured alone. */
TEST(threads_that_end_on_either_type_are_counted)
{
    init_hybrid();
    run_in_thread(loop_on_type, &(enum core_type){P_CORE});
    for (int multiplexed = 0; multiplexed <= MULTIPLEXED; multiplexed += MULTIPLEXED) {
        int set = with_event(set_of_kind(INHERITING | multiplexed), INSTRUCTIONS);
        CHECK_OK(PAPI_start(set));
        for (int round = 0; round < 8; round++) {
            move_to(round < 4 ? P_CORE : E_CORE);
            CHECK_OK(PAPI_reset(set));
            run_in_thread(loop_on_type, &(enum core_type){round % 2 ? E_CORE : P_CORE});
            /* A join returns before the kernel has handed the thread's counts over. */
            usleep(2000);
            CHECK_LOOP(read_one(set), MILLION / 2);
        }
        CHECK_OK(PAPI_stop(set, NULL));
    }
}

/* In the kernel, where the events do not count. */
static void dawdle(enum instruction next)
{
    static char zeros[1 << 18];
    if (next != SYSTEM_CALL)
        return;
    int file = open("/dev/zero", O_RDONLY);
    CHECK(read(file, zeros, sizeof zeros) > 0 && close(file) == 0);
}

/* The types' events are started and read one after another, so their times never quite agree. */
TEST(slow_calls_are_not_taken_for_lost_counts)
{
    init_hybrid();
    for (int kind = PLAIN; kind < KINDS_OF_SET; kind++) {
        int set = with_copies(set_of_kind(kind), RAW_INSTRUCTIONS, 2);
        long long counts[2], before[2];
        start_stepping(dawdle);
        CHECK_OK(PAPI_start(set));
        CHECK_OK(PAPI_read(set, counts));
        stop_stepping();
        for (enum core_type type = P_CORE; type <= E_CORE; type++) {
            CHECK_OK(PAPI_read(set, before));
            loop_on(!type, MILLION);
            CHECK_OK(PAPI_read(set, counts));
            CHECK_LOOP(counts[1] - before[1], MILLION);
        }
        start_stepping(dawdle);
        CHECK_OK(PAPI_stop(set, counts));
        stop_stepping();
    }
}

TEST(counters_that_are_lost_on_one_type_give_an_error)
{
    init_hybrid();
    const int kinds[] = {PLAIN, INHERITING, INHERITING | MULTIPLEXED};
    for (int i = 0; i < LENGTH(kinds); i++) {
        int set = with_event(set_of_kind(kinds[i]), "instructions"), taken[16];
        long long count;
        CHECK_OK(PAPI_start(set));
        CHECK_LOOP(read_one(set), 0);
        take_counters(E_CORE, RAW_INSTRUCTIONS, taken, LENGTH(taken));
        loop_on(E_CORE, 5 * MILLION);
        loop_on(P_CORE, 5 * MILLION);
        CHECK_STATUS(PAPI_read(set, &count), PAPI_ECNFLCT);
        CHECK_STATUS(PAPI_stop(set, &count), PAPI_ECNFLCT);
        for (int each = 0; each < LENGTH(taken); each++)
            close(taken[each]);
        count_on_both(set, 2 * MILLION, MILLION, &count);
        CHECK_LOOP(count, 3 * MILLION);
    }
}

/* The events fit the P-core and are multiplexed on the E-core, where the thread is mostly in the kernel. So no one
 * factor scales the sum. */
TEST(each_type_is_scaled_by_the_time_spent_on_it)
{
    const long on_p = 20 * MILLION, rounds = pmu_is_exact() ? 500 : 20000, on_e = rounds * 20000;
    int taken[4];
    init_hybrid();
    int set = with_copies(set_of_kind(MULTIPLEXED), RAW_INSTRUCTIONS, 6);
    take_counters(E_CORE, RAW_BRANCHES, taken, LENGTH(taken));
    CHECK_OK(PAPI_start(set));
    run_loop(on_p);
    for (int round = 0; round < rounds; round++) {
        loop_on(E_CORE, on_e / rounds);
        touch_pages_from_kernel(20);
    }
    long long counts[6];
    CHECK_OK(PAPI_stop(set, counts));
    for (int i = 0; i < LENGTH(counts); i++)
        CHECK_RANGE(counts[i], 2 * on_p + 1.8 * on_e, 2 * on_p + 2.2 * on_e);
}

TEST(an_event_that_one_type_has_no_room_for_leaves_nothing_behind)
{
    init_hybrid();
    int room = PAPI_num_hwctrs(), set = with_copies(SET_OF(INSTRUCTIONS), RAW_BRANCHES, room), before = open_counters();
    CHECK_STATUS(PAPI_add_named_event(set, "branches"), PAPI_ECNFLCT);
    CHECK_EQ(open_counters(), before);
    long long counts[MAX_EVENTS];
    count_on_both(set, 2 * MILLION, MILLION, counts);
    CHECK_LOOP(counts[0], 3 * MILLION);
    CHECK(counts[room] > 0);
}

TEST(a_failure_at_any_open_leaves_nothing_behind)
{
    enum { LIMIT = 32 };
    init_hybrid();
    int set = set_of_kind(INHERITING | MULTIPLEXED), code = code_of("rc0"), held[LIMIT], count = 0, failures = 0;
    CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){LIMIT, LIMIT}) == 0);
    while ((held[count] = dup(STDOUT_FILENO)) >= 0)
        count++;
    for (; PAPI_add_event(set, code) != PAPI_OK; failures++) {
        CHECK(count > 0 && close(held[--count]) == 0);
        CHECK_EQ(open_counters(), 0);
    }
    CHECK(failures >= 2);
    long long instructions;
    count_on_both(set, 2 * MILLION, MILLION, &instructions);
    CHECK_LOOP(instructions, 3 * MILLION);
}

static volatile int seen[2];

static void tally(enum instruction next)
{
    seen[next]++;
}

static long context_switches(void)
{
    struct rusage usage;
    CHECK(getrusage(RUSAGE_THREAD, &usage) == 0);
    return usage.ru_nvcsw + usage.ru_nivcsw;
}

/* Whether a second read, with no context switch since the first, is made of the two counters alone. */
static bool reads_again_in_user_space(int set)
{
    for (;;) {
        long long counts[2];
        long switches = context_switches();
        CHECK_OK(PAPI_read(set, counts));
        seen[SYSTEM_CALL] = seen[COUNTER_READ] = 0;
        start_stepping(tally);
        int status = PAPI_read(set, counts);
        stop_stepping();
        CHECK_OK(status);
        if (context_switches() == switches)
            return seen[SYSTEM_CALL] == 0 && seen[COUNTER_READ] == 2;
    }
}

TEST(reads_stay_in_user_space_between_migrations)
{
    require_user_reads();
    init_hybrid();
    int set = SET_OF("instructions", "cycles");
    long long counts[2];
    CHECK_OK(PAPI_start(set));
    for (int stay = 1; stay <= 4; stay++) {
        move_to(stay % 2 ? E_CORE : P_CORE);
        CHECK(reads_again_in_user_space(set));
        CHECK_OK(PAPI_reset(set));
        for (int step = 1; step <= 3; step++) {
            run_loop(MILLION);
            CHECK_OK(PAPI_read(set, counts));
            CHECK_LOOP(counts[0], step * MILLION);
        }
    }
    /* It has been away and is back on the same core. */
    loop_on(E_CORE, MILLION);
    move_to(P_CORE);
    CHECK_OK(PAPI_read(set, counts));
    CHECK_LOOP(counts[0], 4 * MILLION);
}

static void migrate_before_a_counter_is_read(enum instruction next)
{
    tally(next);
    if (next == COUNTER_READ)
        move_to(E_CORE);
}

/* Reads a set that has counted on the P-core, and returns whether that took rdpmc. */
static bool read_while_migrating(const char *event)
{
    move_to(P_CORE);
    int set = SET_OF(event);
    CHECK_OK(PAPI_start(set));
    run_loop(20 * MILLION);
    long long before = read_one(set);
    seen[COUNTER_READ] = 0;
    start_stepping(migrate_before_a_counter_is_read);
    long long during = read_one(set);
    stop_stepping();
    CHECK_RANGE(during, before, 1.02 * before);
    loop_on(E_CORE, 20 * MILLION);
    CHECK_RANGE(stop_one(set) - during, 0.98 * before, 1.02 * before);
    return seen[COUNTER_READ] > 0;
}

TEST(a_migration_in_the_middle_of_a_read_does_no_harm)
{
    require_user_reads();
    init_hybrid();
    CHECK(read_while_migrating("instructions"));
    CHECK(read_while_migrating("branches"));
    /* Now the event gets a counter that the E-core lacks, and rdpmc would fault there. */
    int taken[MAX_EVENTS];
    take_counters(P_CORE, RAW_BRANCHES, taken, PAPI_num_hwctrs());
    CHECK(!read_while_migrating("branches"));
}

static volatile int overflows;

static void count_overflow(int set, void *address, long long vector, void *context)
{
    (void)address, (void)vector, (void)context;
    CHECK(read_one(set) >= ++overflows * 7LL * MILLION);
}

TEST(overflow_follows_the_sum)
{
    init_hybrid();
    int set = SET_OF("instructions");
    CHECK_OK(PAPI_overflow(set, code_of("instructions"), 7 * MILLION, 0, count_overflow));
    CHECK_OK(PAPI_start(set));
    run_loop(27 * MILLION);
    loop_on(E_CORE, 16 * MILLION);
    /* A crossing of the sum is seen at the next one of either type. */
    CHECK_RANGE(overflows, 11, 12);
    CHECK_RANGE(stop_one(set), 86 * MILLION, 87 * MILLION);
    CHECK_EQ(overflows, 12);
}

TEST(a_whole_cpu_is_counted_by_its_own_type)
{
    char instructions[64], cycles[64];
    init_hybrid();
    require_cpu_wide_counting();
    snprintf(instructions, sizeof instructions, "instructions:cpu=%d", cpu_of_type(E_CORE));
    snprintf(cycles, sizeof cycles, "cpu_core/cycles/:cpu=%d", cpu_of_type(E_CORE));
    int all = empty_cpu_set(), one = SET_OF(instructions);
    PAPI_option_t every_cpu = {.granularity = {.eventset = all, .granularity = PAPI_GRN_SYS_CPU}};
    CHECK_OK(PAPI_set_opt(PAPI_GRANUL, &every_cpu));
    long long on_all, on_one;
    count_on_both(with_event(all, "instructions"), 2 * MILLION, MILLION, &on_all);
    count_on_both(one, 2 * MILLION, MILLION, &on_one);
    CHECK(on_all >= 2 * 3 * MILLION && on_one >= 2 * MILLION);
    /* Only the guest runs nothing else. */
    if (pmu_is_exact()) {
        CHECK_LOOP(on_all, 3 * MILLION);
        CHECK_LOOP(on_one, MILLION);
    }
    CHECK_STATUS(PAPI_add_named_event(one, cycles), PAPI_EINVAL);
}

TEST(a_bare_name_must_be_known_to_every_type)
{
    init_hybrid();
    CHECK_STATUS(PAPI_query_named_event("slots"), PAPI_ENOEVNT);
    CHECK_CONTAINS(last_error(), "cpu_core/slots/");

    /* A metric on the P-core, and an ordinary event on the E-core. */
    long long counts[2];
    count_on_both(SET_OF("topdown-retiring", "cpu_atom/topdown-retiring/"), 2 * MILLION, MILLION, counts);
    CHECK(counts[1] > 0 && counts[0] - counts[1] > MILLION);
    move_to(E_CORE);
    CHECK(count_loop(SET_OF("topdown-retiring"), MILLION) > counts[1] / 2);
}
