/* Event sets, and work whose counts are known in advance. */
#ifndef COUNTING_H
#define COUNTING_H

#include "check.h"

#include <pthread.h>

#define PAGE_FAULTS "perf::PAGE-FAULTS"
#define MINOR_FAULTS "perf::MINOR-FAULTS"
#define TASK_CLOCK "perf::TASK-CLOCK"

#define MILLISECOND 1000000LL

/* Code, stack and heap that are used for the first time fault too, so a count may be this much higher. */
enum { STRAY_FAULTS = 40 };
#define CHECK_FAULTS(count, pages) CHECK_RANGE(count, pages, (pages) + STRAY_FAULTS)

/* Skips the test where the kernel refuses all counting. */
void init_papi(void);
int code_of(const char *event);
int state_of(int set);

/* A stopped set of the named events: SET_OF(PAGE_FAULTS, TASK_CLOCK). */
#define SET_OF(...) set_of((const char *[]){__VA_ARGS__, NULL})
int set_of(const char *const events[]);
/* Adds an event and starts the set. Returns the first error, as a refusal may come at either step. */
int try_to_count(int set, const char *event);
/* An empty set of the CPU component, ready for options. */
int empty_cpu_set(void);
void set_domain(int set, int domain);
void destroy_set(int set);

/* PAPI_read and PAPI_stop for a set of one event. */
long long read_one(int set);
long long stop_one(int set);
/* Starts a set of one event, touches pages, and stops it. */
long long count_touching(int set, int pages);

/* What PAPI_perror prints now. The text lasts until the next call. */
const char *last_error(void);

/* Causes one page fault in user mode for each page. All of them happen at one instruction. */
void touch_pages(int pages);
/* The address at which `touch_pages` faults is among the TOUCH_CODE_BYTES that start here. */
extern void *const touch_code;
enum { TOUCH_CODE_BYTES = 256 };
/* Causes one page fault in kernel mode for each page. */
void touch_pages_from_kernel(int pages);
/* Executes two instructions in user mode for each iteration, and a few more. */
void run_loop(long iterations);
/* Computes in user mode until the thread has used this much more processor time. */
void spin(long long nanoseconds);

pthread_t start_thread(void *(*body)(void *), void *argument);
void join_thread(pthread_t thread);
void run_in_thread(void *(*body)(void *), void *argument);

#endif
