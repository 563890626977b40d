/* The events and counters of the fake kernel. The thread that it stands for waits during each call,
 * so nothing here needs a lock. */
#include "counting.h"
#include "fake_kernel.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { ARM_CYCLES = 0x11, COUNTER_BITS = 48, FIRST_VALUE = -1000 };

struct event {
    struct perf_event_attr attr;
    /* Null for a software event. */
    struct fake_pmu *pmu;
    /* Null if the event is closed. */
    struct event *leader;
    struct perf_event_mmap_page *page;
    long long serial, count, enabled, running;
    /* The count when it got its counter. */
    long long count_at_turn;
    int cpu, counter;
    bool whole_cpu, active;
};

volatile struct fake_kernel fake;
static struct event events[FAKE_DESCRIPTORS];
static struct fake_pmu *pmus;
static int current_cpu, turn;

#define EACH(one) \
    for (struct event *one = events; one < events + FAKE_DESCRIPTORS; one++) \
        if (one->leader)
#define EACH_MEMBER(member, group) EACH(member) if (member->leader == (group))

void model_start(struct fake_pmu machine[])
{
    pmus = machine;
}

static bool is_generic(const struct perf_event_attr *attr)
{
    return attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE;
}

static long long rate(const struct event *event)
{
    unsigned config = event->attr.config;
    if (!event->pmu)
        return 1;
    int speed = event->pmu->speed * (event->pmu->cpumask ? 1 + event->cpu / FAKE_CPUS_PER_PACKAGE : 1);
    if (is_generic(&event->attr))
        return speed * (event->attr.type == PERF_TYPE_HARDWARE && config == PERF_COUNT_HW_CPU_CYCLES ? 2 : 1);
    return speed * (config >> 4 == 0xe ? config & 0xf : config == ARM_CYCLES ? 2 : 1);
}

static int counters_needed(const struct event *leader)
{
    int count = 0;
    EACH_MEMBER(member, leader) count += member->pmu != NULL;
    return count;
}

static bool is_enabled(const struct event *event)
{
    return !event->leader->attr.disabled;
}

/* Whether the group would count now, given counters. */
static bool is_due(const struct event *leader)
{
    if (!is_enabled(leader))
        return false;
    EACH_MEMBER(member, leader) {
        if (member->pmu && member->pmu->cpus && !(member->pmu->cpus >> current_cpu & 1))
            return false;
    }
    return true;
}

static void set_active(struct event *event, bool active, int counter)
{
    struct perf_event_mmap_page *page = event->page;
    if (active == event->active && (!active || counter == event->counter))
        return;
    event->active = active, event->counter = counter, event->count_at_turn = event->count;
    page->lock += 2;
    page->index = active && page->cap_user_rdpmc ? counter + 1 : 0;
    page->offset = event->count - (page->index ? FIRST_VALUE : 0);
    page->time_enabled = event->enabled, page->time_running = event->running;
}

static bool shares_counters(const struct event *one, const struct event *other)
{
    return one->pmu == other->pmu && (!one->pmu->cpumask || one->cpu == other->cpu);
}

static bool place(struct event *leader, int counters[])
{
    int used = 0;
    if (leader->pmu) {
        EACH(other) used += counters[other - events] >= 0 && shares_counters(leader, other);
        if (used + counters_needed(leader) > leader->pmu->counters)
            return false;
    }
    EACH_MEMBER(member, leader) counters[member - events] = used++;
    return true;
}

/* Pinned groups come first, and must fit. The others are multiplexed, and after the first that does
 * not fit no further one of its PMU is tried. */
static void schedule(void)
{
    int counters[FAKE_DESCRIPTORS], waiting = 0;
    struct event *queue[FAKE_DESCRIPTORS], *blocked = NULL;
    for (int i = 0; i < FAKE_DESCRIPTORS; i++)
        counters[i] = -1;
    EACH(leader) if (leader->leader == leader && is_due(leader)) {
        if (leader->attr.pinned || !leader->pmu)
            CHECK(place(leader, counters));
        else
            queue[waiting++] = leader;
    }
    for (int i = 0; i < waiting; i++) {
        struct event *leader = queue[(i + turn) % waiting];
        if (!(blocked && shares_counters(blocked, leader)) && !place(leader, counters))
            blocked = leader;
    }
    EACH(event) set_active(event, counters[event - events] >= 0, counters[event - events]);
}

/* An event of another type of core is enabled all the while, but does not run. */
static void pass_time(long long nanoseconds)
{
    EACH(event) if (is_enabled(event)) {
        event->enabled += nanoseconds;
        event->running += event->active ? nanoseconds : 0;
        event->count += event->active ? nanoseconds * rate(event) : 0;
    }
}

void run_on(int cpu, long long nanoseconds)
{
    if (cpu != current_cpu)
        EACH(event) set_active(event, false, 0);
    current_cpu = cpu;
    schedule();
    for (; nanoseconds > 0; nanoseconds -= MILLISECOND) {
        pass_time(nanoseconds < MILLISECOND ? nanoseconds : MILLISECOND);
        turn++;
        schedule();
    }
}

static struct fake_pmu *pmu_of(const struct perf_event_attr *attr)
{
    unsigned type = is_generic(attr) ? attr->config >> 32 : attr->type;
    for (struct fake_pmu *pmu = pmus; pmu->name; pmu++) {
        if (pmu->type == type)
            return is_generic(attr) && pmu->refuses_generic_events ? NULL : pmu;
    }
    /* An event that names no unit goes to the first of the cores. */
    return (type == 0 || type == PERF_TYPE_RAW) && pmus->cpus ? pmus : NULL;
}

static int objection(const struct event *new)
{
    const struct perf_event_attr *attr = &new->attr;
    const struct event *leader = new->leader;
    if (new->cpu >= FAKE_CPUS || (leader && (attr->pinned || leader->cpu != new->cpu)))
        return EINVAL;
    if (!new->pmu)
        return attr->type == PERF_TYPE_SOFTWARE ? 0 : ENOENT;
    if (new->pmu->cpumask) {
        bool filters = attr->exclude_user || attr->exclude_kernel || attr->exclude_hv || attr->exclude_guest;
        if (!new->whole_cpu || !(new->pmu->cpumask >> new->cpu & 1) || filters || attr->sample_period)
            return EINVAL;
    }
    if (leader && leader->pmu && leader->pmu != new->pmu)
        return EINVAL;
    return leader && counters_needed(leader) >= new->pmu->counters ? EINVAL : 0;
}

static long open_event(const struct perf_event_attr *attr, int thread, int cpu, int leader)
{
    static long long serial;
    struct event new = {.attr = *attr, .pmu = pmu_of(attr), .cpu = cpu, .whole_cpu = thread < 0, .serial = ++serial};
    new.leader = leader < 0 ? NULL : &events[leader - FIRST_FAKE_DESCRIPTOR];
    if (objection(&new))
        return -objection(&new);
    int file = memfd_create("perf_event", 0), descriptor = fcntl(file, F_DUPFD_CLOEXEC, FIRST_FAKE_DESCRIPTOR);
    CHECK_RANGE(descriptor, FIRST_FAKE_DESCRIPTOR, FIRST_FAKE_DESCRIPTOR + FAKE_DESCRIPTORS - 1);
    CHECK(ftruncate(file, getpagesize()) == 0);
    new.page = mmap(NULL, getpagesize(), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    CHECK(new.page != MAP_FAILED && close(file) == 0);
#ifdef __x86_64__
    new.page->cap_user_rdpmc = new.pmu && new.pmu->cpus;
    new.page->pmc_width = COUNTER_BITS;
#endif
    struct event *event = &events[descriptor - FIRST_FAKE_DESCRIPTOR];
    *event = new;
    event->leader = new.leader ? new.leader : event;
    fake.open_events++, fake.last_opened = *attr;
    return descriptor;
}

static long read_event(const struct event *event, long long *words, size_t room)
{
    long long reading[3 + FAKE_DESCRIPTORS] = {event->count}, latest = 0;
    size_t length = 1;
    if (event->attr.read_format & PERF_FORMAT_TOTAL_TIME_ENABLED)
        reading[length++] = event->enabled;
    if (event->attr.read_format & PERF_FORMAT_TOTAL_TIME_RUNNING)
        reading[length++] = event->running;
    if (event->attr.read_format & PERF_FORMAT_GROUP) {
        for (reading[0] = 0;; reading[0]++) {
            const struct event *next = NULL;
            EACH_MEMBER(member, event->leader) {
                if (member->serial > latest && (!next || member->serial < next->serial))
                    next = member;
            }
            if (!next)
                break;
            reading[length++] = next->count, latest = next->serial;
        }
    }
    if (room < length * sizeof *words)
        return -ENOSPC;
    for (size_t i = 0; i < length; i++)
        words[i] = reading[i];
    return length * sizeof *words;
}

static long close_event(struct event *event, int descriptor)
{
    EACH_MEMBER(member, event) member->leader = member, member->attr.disabled = true;
    event->leader = NULL;
    fake.open_events--;
    munmap(event->page, getpagesize());
    return close(descriptor);
}

static long perform(int number, const unsigned long long arguments[])
{
    if (number == SYS_perf_event_open)
        return open_event((void *)arguments[0], arguments[1], arguments[2], arguments[3]);
    struct event *event = &events[(int)arguments[0] - FIRST_FAKE_DESCRIPTOR];
    CHECK(event->leader);
    if (number == SYS_read)
        return read_event(event, (void *)arguments[1], arguments[2]);
    if (number == SYS_close)
        return close_event(event, arguments[0]);
    CHECK(arguments[1] == PERF_EVENT_IOC_ENABLE || arguments[1] == PERF_EVENT_IOC_DISABLE);
    event->attr.disabled = arguments[1] == PERF_EVENT_IOC_DISABLE;
    return 0;
}

long model_call(int number, const unsigned long long arguments[])
{
    long result = perform(number, arguments);
    schedule();
    return result;
}

unsigned long long model_rdpmc(unsigned counter)
{
    EACH(event) if (event->active && event->page->index == counter + 1)
        return (FIRST_VALUE + event->count - event->count_at_turn) & ((1ULL << COUNTER_BITS) - 1);
    return 0xbad;
}
