/* usage: split time|faults|sde [threads|fork|thread-fork|exec|crash|kill|wait]
 * The functions `one`, `two` and `seven` do that many tenths of the work, each through the same leaf. */
#define _GNU_SOURCE
#include <pthread.h>
#include <sde_lib.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#ifndef ITERATIONS
#define ITERATIONS 2000000
#endif
enum { ROUNDS = 40, PAGES = 100, STEPS = 2500 };

static int counts_faults;
static void *steps;

__attribute__((noipa)) static void leaf(int tenths)
{
    if (steps) {
        for (int left = tenths * STEPS; left > 0; left--)
            papi_sde_inc_counter(steps, 1);
        return;
    }
    if (!counts_faults) {
        unsigned long value = 1;
        for (long left = tenths * (long)ITERATIONS; left > 0; left--)
            __asm__ volatile("" : "=r"(value) : "0"(value * 0x9e3779b9));
        return;
    }
    size_t page = getpagesize(), size = tenths * PAGES * page;
    volatile char *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise((void *)pages, size, MADV_NOHUGEPAGE);
    for (size_t offset = 0; offset < size; offset += page)
        pages[offset] = 1;
    munmap((void *)pages, size);
}

/* The empty statement keeps the call from becoming a jump. */
#define SHARE(name, tenths) \
    __attribute__((noipa)) static void name(void) \
    { \
        leaf(tenths); \
        __asm__ volatile(""); \
    }
SHARE(one, 1)
SHARE(two, 2)
SHARE(seven, 7)

__attribute__((noipa)) static void *repeat(void *share)
{
    for (int round = 0; round < ROUNDS; round++)
        ((void (*)(void))share)();
    return NULL;
}

static void in_threads(void)
{
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    void *shares[] = {one, two, seven};
    pthread_t threads[3];
    for (int i = 0; i < 3; i++)
        pthread_create(&threads[i], NULL, repeat, shares[i]);
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
}

__attribute__((noipa)) static void *with_a_child(void *unused)
{
    repeat(one);
    pid_t child = fork();
    repeat(child == 0 ? two : seven);
    if (child == 0)
        exit(0);
    wait(NULL);
    return unused;
}

int main(int argc, char **argv)
{
    const char *how = argc > 2 ? argv[2] : "";
    counts_faults = strcmp(argv[1], "faults") == 0;
    if (strcmp(argv[1], "sde") == 0)
        papi_sde_create_counter(papi_sde_init("split"), "steps", PAPI_SDE_DELTA, &steps);
    if (strcmp(how, "threads") == 0) {
        in_threads();
    } else if (strcmp(how, "fork") == 0) {
        with_a_child(NULL);
    } else if (strcmp(how, "thread-fork") == 0) {
        pthread_t thread;
        pthread_create(&thread, NULL, with_a_child, NULL);
        pthread_join(thread, NULL);
    } else if (strcmp(how, "exec") == 0) {
        repeat(one);
        repeat(two);
        execl(argv[0], argv[0], argv[1], "after-exec", NULL);
    } else if (strcmp(how, "after-exec") == 0) {
        repeat(seven);
    } else {
        for (int round = 0; round < ROUNDS; round++) {
            one();
            two();
            seven();
        }
    }
    if (strcmp(how, "crash") == 0 || strcmp(how, "kill") == 0)
        raise(how[0] == 'c' ? SIGSEGV : SIGKILL);
    /* Outlasts a batch system's warning, once it has said that the work is done. */
    if (strcmp(how, "wait") == 0 && signal(SIGTERM, SIG_IGN) != SIG_ERR && write(STDOUT_FILENO, "done\n", 5) == 5)
        pause();
}
