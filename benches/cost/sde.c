/* Software-defined events: what producers and their readers pay. */
#include "cost.h"
#include "sde.h"

#include <sched.h>
#include <stdio.h>

static void *handle;
static volatile long long variable;

static double increment(void)
{
    handle = create_counter("created", PAPI_SDE_DELTA);
    return TIME(OK(papi_sde_inc_counter(handle, 1)));
}
COST("SDE: increment a created counter", increment, NULL)

enum { INCREMENTS = 2000000 };
static pthread_barrier_t both_ready;

static void *increment_on_cpu(void *cpu)
{
    cpu_set_t only;
    CPU_ZERO(&only);
    CPU_SET(*(int *)cpu, &only);
    CHECK(sched_setaffinity(0, sizeof only, &only) == 0);
    pthread_barrier_wait(&both_ready);
    for (int i = 0; i < INCREMENTS; i++)
        OK(papi_sde_inc_counter(handle, 1));
    return NULL;
}

/* One long run, because the best short batch would be one in which the other thread did not run. */
static double increment_contended(void)
{
    cpu_set_t allowed;
    int cpus[2], found = 0;
    CHECK(sched_getaffinity(0, sizeof allowed, &allowed) == 0);
    for (int cpu = 0; cpu < CPU_SETSIZE && found < 2; cpu++)
        if (CPU_ISSET(cpu, &allowed))
            cpus[found++] = cpu;
    if (found < 2)
        skip("needs two CPUs");
    handle = create_counter("created", PAPI_SDE_DELTA);
    CHECK(pthread_barrier_init(&both_ready, NULL, 2) == 0);
    long long began = now();
    pthread_t other = start_thread(increment_on_cpu, &cpus[1]);
    increment_on_cpu(&cpus[0]);
    join_thread(other);
    return (double)(now() - began) / INCREMENTS;
}
COST("SDE: the same, two threads on one counter", increment_contended, NULL)

static double record_value(void)
{
    long long value = 0;
    handle = create_recorder("recorder");
    return TIME(OK(papi_sde_record(handle, sizeof value, &value)));
}
COST("SDE: record a value", record_value, NULL)

static void insert_next_key(void)
{
    long long key = variable++ % 10000;
    OK(papi_sde_counting_set_insert(handle, sizeof key, sizeof key, &key, 0));
}

static double insert_key(void)
{
    handle = create_counting_set("set");
    while (variable < 10000)
        insert_next_key();
    long long began = now();
    while (variable < 20000)
        insert_next_key();
    return (now() - began) / 10000.0;
}
COST("SDE: insert into a counting set of 10,000 keys", insert_key, NULL)

static double register_one_of_many(void)
{
    static char names[10000][24];
    papi_handle_t own = library();
    for (int i = 0; i < LENGTH(names); i++)
        snprintf(names[i], sizeof names[i], "counter %d", i);
    long long began = now();
    for (int i = 0; i < LENGTH(names); i++)
        OK(papi_sde_register_counter(own, names[i], PAPI_SDE_DELTA, PAPI_SDE_long_long, (void *)&variable));
    return (double)(now() - began) / LENGTH(names);
}
COST("SDE: register one of 10,000 variables", register_one_of_many, NULL)

static double read_variable(void)
{
    long long value;
    register_variable("variable", PAPI_SDE_DELTA, &variable);
    int set = RUNNING_SET(SDE("variable"));
    return TIME(OK(PAPI_read(set, &value)));
}
COST("SDE: read a registered variable", read_variable, NULL)
