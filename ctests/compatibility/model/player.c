/* Makes the driver's calls on whichever library the loader chose, and reports what they did. */
#include "counting.h"
#include "model.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <sde_lib.h>
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

const char *const event_names[EVENTS] = {
    [FAULTS] = PAGE_FAULTS,
    [MINOR] = MINOR_FAULTS,
    [CLOCK] = TASK_CLOCK,
    [MAJOR] = "perf::MAJOR-FAULTS",
    /* presets.csv defines these two. */
    [SAME_AS_FAULTS] = "PAPI_TLB_DM",
    [SUM_OF_FAULTS] = "PAPI_TLB_TL",
    [SDE_COUNT] = "sde:::L::count",
    [SDE_LEVEL] = "sde:::L::level",
    [SDE_CREATED] = "sde:::L::created",
    [UNAVAILABLE] = "PAPI_L3_ICW",
    [UNKNOWN_NATIVE] = "no_such_event",
    [UNKNOWN_PRESET] = "PAPI_NO_SUCH",
    [MALFORMED] = "",
};

static int codes[EVENTS] = {
    [UNAVAILABLE] = PAPI_L3_ICW,
    [UNKNOWN_NATIVE] = PAPI_NATIVE_MASK | 0xffff,
    [UNKNOWN_PRESET] = PAPI_PRESET_MASK | 0xffff,
    [MALFORMED] = 5,
};
static int components[COMPONENTS] = {[BELOW_ALL] = -1, [BEYOND_ALL] = 99};

static pid_t thread_ids[THREADS];
static int fault_counters[THREADS];
static long long pages_touched;

static long long sde_count, sde_level;
static void *sde_created;

static volatile long long overflows;
static unsigned short histogram[TOUCH_CODE_BYTES];

static void count_overflow(int set, void *address, long long vector, void *context)
{
    (void)set, (void)address, (void)context;
    overflows += __builtin_popcountll(vector);
}

static long long samples(void)
{
    long long sum = 0;
    for (int i = 0; i < LENGTH(histogram); i++)
        sum += histogram[i];
    return sum;
}

static int index_in(const int *table, int length, int value)
{
    for (int i = 0; i < length; i++)
        if (table[i] == value)
            return i;
    return value;
}

static int initialize(int version)
{
    int status = PAPI_library_init(version);
    if (status != version)
        return status;
    for (int event = 0; event < UNAVAILABLE; event++)
        PAPI_event_name_to_code((char *)event_names[event], &codes[event]);
    components[SDE] = PAPI_get_component_index("sde");
    return PAPI_OK;
}

static int work(const struct call *call, long long *values)
{
    long long earlier_overflows = overflows, earlier_samples = samples();
    if (call->operation == TOUCH) {
        touch_pages(call->number);
        pages_touched += call->number;
    } else {
        sde_count += call->number;
        sde_level += call->number;
        for (int done = 0; done < call->number; done++)
            papi_sde_inc_counter(sde_created, 1);
    }
    values[0] = overflows - earlier_overflows;
    values[1] = samples() - earlier_samples;
    return PAPI_OK;
}

static int discard(int set)
{
    PAPI_stop(set, NULL);
    for (int event = 0; event < UNAVAILABLE; event++)
        PAPI_overflow(set, codes[event], 0, 0, NULL);
    PAPI_cleanup_eventset(set);
    return PAPI_destroy_eventset(&set);
}

static bool is_listed(void)
{
    unsigned long ids[ROOM];
    int count = ROOM;
    if (PAPI_list_threads(ids, &count) != PAPI_OK)
        return false;
    for (int i = 0; i < count; i++)
        if (ids[i] == pthread_self())
            return true;
    return false;
}

static int call_on_library(const struct call *call, long long *values)
{
    int status, handle = call->number, event = call->events[0];
    void *specific = NULL;
    switch (call->operation) {
    case DISCARD: return discard(call->set);
    case TOUCH:
    case BUMP: return work(call, values);
    case INIT: return initialize(call->number ? call->number : (int)PAPI_VER_CURRENT);
    case SHUTDOWN: PAPI_shutdown(); return PAPI_OK;
    case MULTIPLEX_INIT: return PAPI_multiplex_init();
    case THREAD_INIT: return PAPI_thread_init(pthread_self);
    case REGISTER:
    case UNREGISTER:
        status = call->operation == REGISTER ? PAPI_register_thread() : PAPI_unregister_thread();
        values[0] = status == PAPI_OK && is_listed();
        return status;
    case SET_SPECIFIC: return PAPI_set_thr_specific(call->number, (void *)(intptr_t)call->flags);
    case GET_SPECIFIC:
        status = PAPI_get_thr_specific(call->number, call->null ? NULL : &specific);
        values[0] = (intptr_t)specific;
        return status;
    case LOCK_AND_UNLOCK:
        status = PAPI_lock(call->number);
        values[0] = PAPI_unlock(call->number);
        return status;
    case QUERY: return PAPI_query_event(codes[event]);
    case QUERY_NAMED: return PAPI_query_named_event(call->null ? NULL : event_names[event]);
    case DEFAULT_DOMAIN: return PAPI_set_domain(call->number);
    case DEFAULT_GRANULARITY: return PAPI_set_granularity(call->number);
    case CREATE:
        status = PAPI_create_eventset(call->null ? NULL : &handle);
        values[0] = handle;
        return status;
    default: abort();
    }
}

static int set_option(int option, PAPI_option_t value) { return PAPI_set_opt(option, &value); }

static int get_option(int option, int set, PAPI_option_t *value)
{
    memset(value, 0, sizeof *value);
    /* The other options begin with the handle, as this one does. */
    value->inherit.eventset = set;
    if (option == PAPI_DOMAIN)
        value->domain = (PAPI_domain_option_t){.eventset = set};
    if (option == PAPI_GRANUL)
        value->granularity = (PAPI_granularity_option_t){.eventset = set};
    return PAPI_get_opt(option, value);
}

static int call_on_set(const struct call *call, long long *values)
{
    int status, set = call->set, number = call->number, code = codes[call->events[0]], list[ROOM] = {0};
    const char *name = call->null ? NULL : event_names[call->events[0]];
    long long cycles, *array = call->null ? NULL : values;
    int *codes_or_null = call->null ? NULL : list;
    PAPI_option_t option;
    for (int i = 0; i < MOST_LISTED; i++)
        list[i] = codes[call->events[i]];

    switch (call->operation) {
    case DESTROY:
        status = PAPI_destroy_eventset(call->null ? NULL : &set);
        values[0] = set;
        return status;
    case CLEANUP: return PAPI_cleanup_eventset(set);
    case ASSIGN: return PAPI_assign_eventset_component(set, components[number]);
    case ADD: return PAPI_add_event(set, code);
    case ADD_NAMED: return PAPI_add_named_event(set, name);
    case ADD_MANY: return PAPI_add_events(set, codes_or_null, number);
    case REMOVE: return PAPI_remove_event(set, code);
    case REMOVE_NAMED: return PAPI_remove_named_event(set, name);
    case REMOVE_MANY: return PAPI_remove_events(set, codes_or_null, number);
    case LIST:
        status = PAPI_list_events(set, codes_or_null, &number);
        values[0] = number;
        for (int i = 0; status == PAPI_OK && i < number && i < call->number; i++)
            values[1 + i] = index_in(codes, EVENTS, list[i]);
        return status;
    case START: return PAPI_start(set);
    case STOP: return PAPI_stop(set, array);
    case READ: return PAPI_read(set, array);
    case READ_TS: return PAPI_read_ts(set, array, &cycles);
    case ACCUM: return PAPI_accum(set, array);
    case RESET: return PAPI_reset(set);
    case WRITE: return PAPI_write(set, array);
    case MULTIPLEX: return PAPI_set_multiplex(set);
    case DOMAIN: return set_option(PAPI_DOMAIN, (PAPI_option_t){.domain = {.eventset = set, .domain = number}});
    case GRANULARITY: return set_option(PAPI_GRANUL, (PAPI_option_t){.granularity = {.eventset = set, .granularity = number}});
    case INHERIT: return set_option(PAPI_INHERIT, (PAPI_option_t){.inherit = {.eventset = set, .inherit = number}});
    case ATTACH: return PAPI_attach(set, number < THREADS ? thread_ids[number] : number);
    case DETACH: return PAPI_detach(set);
    case CPU_ATTACH: return set_option(PAPI_CPU_ATTACH, (PAPI_option_t){.cpu = {.eventset = set, .cpu_num = number}});
    case GET_OPTION: return call->null ? PAPI_get_opt(number, NULL) : get_option(number, set, &option);
    case OVERFLOW: return PAPI_overflow(set, code, number, call->flags, call->null ? NULL : count_overflow);
    case PROFIL:
        return PAPI_profil(call->null ? NULL : histogram, sizeof histogram, touch_code, 1 << 16, set, code, number, call->flags);
    case OVERFLOW_INDEX:
        status = PAPI_get_overflow_event_index(set, call->flags, codes_or_null, &number);
        values[0] = number;
        return status;
    default: abort();
    }
}

static struct set_state state_of_set(int set)
{
    struct set_state seen = {0};
    PAPI_option_t option;
    int status = PAPI_state(set, &seen.state), count = ROOM;
    if (status != PAPI_OK)
        return (struct set_state){.state = status};
    seen.count = PAPI_num_events(set);
    if (PAPI_list_events(set, seen.events, &count) == PAPI_OK)
        for (int i = 0; i < count; i++)
            seen.events[i] = index_in(codes, EVENTS, seen.events[i]);
    seen.multiplex = PAPI_get_multiplex(set);
    seen.component = PAPI_get_eventset_component(set);
    if (seen.component < 0)
        return seen;
    seen.component = index_in(components, COMPONENTS, seen.component);
    seen.domain = (status = get_option(PAPI_DOMAIN, set, &option)) < 0 ? status : option.domain.domain;
    seen.granularity = (status = get_option(PAPI_GRANUL, set, &option)) < 0 ? status : option.granularity.granularity;
    seen.inherit = (status = get_option(PAPI_INHERIT, set, &option)) < 0 ? status : option.inherit.inherit;
    seen.attached = (status = get_option(PAPI_ATTACH, set, &option)) <= 0 ? status : 1 + index_in(thread_ids, THREADS, option.attach.tid);
    return seen;
}

static struct state current_state(void)
{
    struct state state = {.initialized = PAPI_is_initialized()};
    if (!state.initialized)
        return state;
    state.domain = PAPI_get_opt(PAPI_DEFDOM, NULL);
    state.granularity = PAPI_get_opt(PAPI_DEFGRN, NULL);
    for (int set = 0; set < SETS; set++)
        state.sets[set] = state_of_set(set);
    return state;
}

/* Counts the calling thread's page faults without the library, in the kernel too where that is allowed. */
static void follow_thread(int thread)
{
    struct perf_event_attr faults = {.size = sizeof faults, .type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_PAGE_FAULTS};
    thread_ids[thread] = gettid();
    if ((fault_counters[thread] = syscall(SYS_perf_event_open, &faults, 0, -1, -1, 0)) < 0) {
        faults.exclude_kernel = 1;
        CHECK((fault_counters[thread] = syscall(SYS_perf_event_open, &faults, 0, -1, -1, 0)) >= 0);
    }
}

static long long stray_faults(void)
{
    long long sum = 0, count;
    for (int thread = 0; thread < THREADS; thread++) {
        CHECK_EQ(read(fault_counters[thread], &count, sizeof count), sizeof count);
        sum += count;
    }
    return sum - pages_touched;
}

static struct call call;
static struct outcome outcome;
static sem_t asked, answered;

static void make_the_call(void)
{
    for (int i = 0; i < ROOM; i++)
        outcome.values[i] = PRESET_VALUE;
    outcome.status = takes_set(&call) ? call_on_set(&call, outcome.values) : call_on_library(&call, outcome.values);
}

static void *be_the_second_thread(void *unused)
{
    follow_thread(1);
    for (;;) {
        sem_post(&answered);
        TEMP_FAILURE_RETRY(sem_wait(&asked));
        make_the_call();
    }
    return unused;
}

static void register_sdes(void)
{
    papi_handle_t library = papi_sde_init("L");
    CHECK_OK(papi_sde_register_counter(library, "count", PAPI_SDE_RO | PAPI_SDE_DELTA, PAPI_SDE_long_long, &sde_count));
    CHECK_OK(papi_sde_register_counter(library, "level", PAPI_SDE_RW | PAPI_SDE_INSTANT, PAPI_SDE_long_long, &sde_level));
    CHECK_OK(papi_sde_create_counter(library, "created", PAPI_SDE_DELTA, &sde_created));
}

static bool receive(int socket) { return TEMP_FAILURE_RETRY(recv(socket, &call, sizeof call, 0)) == sizeof call; }
static void answer(int socket) { TEMP_FAILURE_RETRY(send(socket, &outcome, sizeof outcome, MSG_NOSIGNAL)); }

static _Noreturn void play_sequence(int socket)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    /* Maps the libraries' pages now, for fewer strays. It may be refused, which only widens the allowance. */
    mlockall(MCL_CURRENT);
    register_sdes();
    follow_thread(0);
    start_thread(be_the_second_thread, NULL);
    TEMP_FAILURE_RETRY(sem_wait(&answered));
    outcome = (struct outcome){.status = getpid()};
    answer(socket);
    while (receive(socket)) {
        if (call.thread == 0) {
            make_the_call();
        } else {
            sem_post(&asked);
            TEMP_FAILURE_RETRY(sem_wait(&answered));
        }
        outcome.state = current_state();
        outcome.strays = stray_faults();
        answer(socket);
    }
    _exit(EXIT_SUCCESS);
}

void be_a_player(int socket)
{
    check_loaded_library();
    CHECK(sem_init(&asked, 0, 0) == 0 && sem_init(&answered, 0, 0) == 0);
    while (receive(socket)) {
        if (call.operation != BEGIN)
            continue;
        /* The last child is reaped only now, so that its id was not free while the driver might kill it. */
        wait(NULL);
        pid_t child = fork();
        CHECK(child >= 0);
        if (child == 0)
            play_sequence(socket);
        siginfo_t end;
        CHECK(waitid(P_PID, child, &end, WEXITED | WNOWAIT) == 0);
        outcome = (struct outcome){.died = true, .status = end.si_status};
        answer(socket);
    }
    wait(NULL);
    exit(EXIT_SUCCESS);
}
