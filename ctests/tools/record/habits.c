/* usage: habits CASE
 * Each case fails if it notices a profiler, and prints nothing else. */
#define _GNU_SOURCE
#include "work.h"

#include <assert.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

KEPT static void *compute(void *unused)
{
    COMPUTE(0.1);
    return unused;
}

static void in_a_thread(void *(*body)(void *))
{
    pthread_t thread;
    assert(pthread_create(&thread, NULL, body, NULL) == 0 && pthread_join(thread, NULL) == 0);
}

static volatile sig_atomic_t received;

static void count(int signal)
{
    received += signal == SIGURG;
}

static void handlers(void)
{
    struct sigaction action = {.sa_handler = count}, found;
    sigfillset(&action.sa_mask);
    assert(sigaction(SIGURG, NULL, &found) == 0 && found.sa_handler == SIG_DFL);
    assert(sigaction(SIGURG, &action, NULL) == 0 && sigaction(SIGUSR1, &action, NULL) == 0);
    assert(sigaction(SIGUSR1, NULL, &found) == 0 && sigismember(&found.sa_mask, SIGURG));
    compute(NULL);
    assert(received == 0 && raise(SIGURG) == 0 && received == 1);
    /* Such a child shares the memory, and not the handlers. */
    if (vfork() == 0)
        _exit(signal(SIGURG, SIG_DFL) == SIG_ERR);
    assert(wait(NULL) > 0 && signal(SIGURG, count) == count);
    action.sa_flags = SA_RESETHAND;
    assert(sigaction(SIGURG, &action, NULL) == 0 && raise(SIGURG) == 0 && raise(SIGURG) == 0 && received == 2);
}

static void *is_still_blocked(void *unused)
{
    sigset_t now;
    compute(NULL);
    assert(pthread_sigmask(SIG_BLOCK, NULL, &now) == 0 && sigismember(&now, SIGURG));
    assert(sigpending(&now) == 0 && !sigismember(&now, SIGURG));
    return unused;
}

static void masks(void)
{
    sigset_t all, earlier;
    sigfillset(&all);
    signal(SIGURG, count);
    assert(sigprocmask(SIG_BLOCK, &all, &earlier) == 0 && !sigismember(&earlier, SIGURG));
    is_still_blocked(NULL);
    in_a_thread(is_still_blocked);
    assert(kill(getpid(), SIGURG) == 0 && received == 0);
    assert(sigprocmask(SIG_SETMASK, &earlier, NULL) == 0 && received == 1);
}

static struct {
    char below[1 << 15], stack[1 << 14];
} area;

static void check_below(void)
{
    for (size_t i = 0; i < sizeof area.below; i++)
        assert(area.below[i] == 0);
}

static void use_most_of_it(void)
{
    volatile char local[sizeof area.stack - 1500];
    local[0] = 1;
    compute((void *)local);
}

static void coroutine(void)
{
    static ucontext_t caller, body;
    cpu_seconds();
    getcontext(&body);
    body.uc_stack = (stack_t){.ss_sp = area.stack, .ss_size = sizeof area.stack};
    body.uc_link = &caller;
    makecontext(&body, use_most_of_it, 0);
    swapcontext(&caller, &body);
    check_below();
}

static void signal_stack(void)
{
    stack_t own = {.ss_sp = area.stack, .ss_size = sizeof area.stack}, found;
    assert(sigaltstack(&own, &found) == 0 && found.ss_flags == SS_DISABLE);
    compute(NULL);
    check_below();
    assert(sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, &found) == 0 && found.ss_sp == area.stack);
    coroutine();
}

static void waits(void)
{
    for (int i = 0; i < 100; i++) {
        COMPUTE(0.0005);
        assert(usleep(1500) == 0 && poll(NULL, 0, 1) == 0);
    }
}

static void descriptors(void)
{
    closefrom(3);
    for (double end = cpu_seconds() + 0.2; cpu_seconds() < end;)
        assert(dup(0) == 3 && dup(0) == 4 && close(3) == 0 && close(4) == 0);
}

static void forbid(int call)
{
    struct sock_filter rules[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), BPF_JUMP(BPF_JMP | BPF_JEQ, call, 0, 1),
        BPF_STMT(BPF_RET, SECCOMP_RET_KILL_PROCESS), BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)};
    assert(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    assert(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &(struct sock_fprog){4, rules}) == 0);
    in_a_thread(compute);
    int status;
    if (fork() == 0)
        execl("/proc/self/exe", "habits", "waits", NULL);
    assert(wait(&status) > 0 && status == 0);
}

int main(int argc, char **argv)
{
    const char *name = argv[argc - 1];
    if (strcmp(name, "handlers") == 0)
        handlers();
    else if (strcmp(name, "masks") == 0)
        masks();
    else if (strcmp(name, "coroutine") == 0)
        coroutine();
    else if (strcmp(name, "signal_stack") == 0)
        signal_stack();
    else if (strcmp(name, "waits") == 0)
        waits();
    else if (strcmp(name, "descriptors") == 0)
        descriptors();
    else if (strcmp(name, "forbids_events") == 0)
        forbid(SYS_perf_event_open);
    else if (strcmp(name, "forbids_timers") == 0)
        forbid(SYS_timer_create);
    else if (strcmp(name, "addresses") == 0)
        assert(setrlimit(RLIMIT_AS, &(struct rlimit){300 << 20, 300 << 20}) == 0 && compute(malloc(200 << 20)));
    else if (strcmp(name, "leaves_main") == 0)
        pthread_exit(compute(NULL));
    else
        return 2;
}
