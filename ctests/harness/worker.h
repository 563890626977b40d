/* Another thread or process, which does nothing but touch pages when it is asked to. */
#ifndef WORKER_H
#define WORKER_H

#include <pthread.h>
#include <sys/types.h>

struct worker {
    pid_t id; /* The kernel's number for its thread. */
    int socket;
    pthread_t thread; /* Zero for a process. */
};

struct worker start_worker_thread(void);
struct worker start_worker_process(void);
/* Returns when the pages have been touched. */
void ask_to_touch(const struct worker *worker, int pages);
/* Returns when the worker has exited. */
void end_worker(const struct worker *worker);

#endif
