/* Follows a run's threads and processes with ptrace, and changes the chosen call. */
#include "check.h"
#include "injection.h"

#include <elf.h>
#include <errno.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include <linux/ptrace.h>

enum { MAX_THREADS = 64, MAX_NUMBER = 512, TIME_LIMIT_S = 120, CALL_STOP = SIGTRAP | 0x80 };

static struct thread {
    pid_t id;
    /* Its position among the threads whose birth has been seen, from 1. */
    int ordinal;
    bool has_stopped, belongs_to_product;
    /* After an exec, the code whose calls are left alone. */
    bool is_loading;
    uint64_t loader_start, loader_end;
    /* What its current call is to return instead. */
    int error;
    int occurrences[MAX_NUMBER];
} threads[MAX_THREADS];
static int thread_count, births;

#if defined(__x86_64__)
#define RESULT(registers) (registers).rax
#define THIRD_ARGUMENT(registers) (registers).rdx
static void cancel_call(pid_t id)
{
    ptrace(PTRACE_POKEUSER, id, offsetof(struct user_regs_struct, orig_rax), -1L);
}
#elif defined(__aarch64__)
#define RESULT(registers) (registers).regs[0]
#define THIRD_ARGUMENT(registers) (registers).regs[2]
static void cancel_call(pid_t id)
{
    ptrace(PTRACE_SETREGSET, id, NT_ARM_SYSTEM_CALL, &(struct iovec){&(int){-1}, sizeof(int)});
}
#endif

/* Requests fail for a thread that has been killed meanwhile, and its end is reported next. */
#define SET_REGISTER(id, which, value) do { \
    struct user_regs_struct registers; \
    struct iovec all = {&registers, sizeof registers}; \
    ptrace(PTRACE_GETREGSET, id, NT_PRSTATUS, &all); \
    which(registers) = (value); \
    ptrace(PTRACE_SETREGSET, id, NT_PRSTATUS, &all); \
} while (0)

static struct thread *thread_of(pid_t id)
{
    for (int i = 0; i < thread_count; i++)
        if (threads[i].id == id)
            return &threads[i];
    CHECK(thread_count < MAX_THREADS);
    threads[thread_count] = (struct thread){.id = id};
    return &threads[thread_count++];
}

/* A program that cannot be loaded has run none of our code. Its first call is the loader's. */
static bool is_loaders_call(struct thread *thread, uint64_t address)
{
    if (thread->is_loading && !thread->loader_end) {
        char path[64];
        snprintf(path, sizeof path, "/proc/%d/maps", thread->id);
        FILE *maps = fopen(path, "r");
        CHECK(maps);
        while (thread->loader_end <= address && fscanf(maps, "%lx-%lx%*[^\n]", &thread->loader_start, &thread->loader_end) == 2)
            continue;
        fclose(maps);
    }
    return thread->is_loading &= address >= thread->loader_start && address < thread->loader_end;
}

static bool is_exposed(const struct thread *thread)
{
    return thread->belongs_to_product || thread->id == shared->exposed;
}

static bool fits(const struct call *call, int fault)
{
    for (const int *possible = call->faults; *possible; possible++)
        if (*possible == fault)
            return true;
    return false;
}

static bool shortage_lasts(void)
{
    return shared->fault == NO_DESCRIPTORS && shared->exposed && shared->fault_stretch == shared->stretch;
}

void add_point(struct points *found, struct point point)
{
    CHECK(found->list = reallocarray(found->list, found->count + 1, sizeof point));
    found->list[found->count++] = point;
}

static void add_points(struct points *found, const struct call *call, struct point point)
{
    found->calls += call->faults[0] != 0;
    point.name = call->name;
    strcpy(point.subject, call->subject);
    for (const int *fault = call->faults; (point.fault = *fault); fault++) {
        /* A shortage that never ends is tried with a real limit, under which closing a file helps. */
        if (point.fault != NO_DESCRIPTORS || (shared->exposed && shared->stretch != FOR_GOOD))
            add_point(found, point);
    }
}

static void inject(struct thread *thread, const struct call *call, int fault, const uint64_t arguments[])
{
    shared->fault_stretch = shared->stretch, shared->fault_hit_input = call->is_input, shared->fault = fault;
    if (fault == SHORT) {
        SET_REGISTER(thread->id, THIRD_ARGUMENT, arguments[2] / 2);
    } else {
        thread->error = fault == NO_DESCRIPTORS ? EMFILE : fault;
        cancel_call(thread->id);
    }
}

static void on_call(struct thread *thread, const struct point *point, struct points *found)
{
    struct ptrace_syscall_info info = {0};
    if (ptrace(PTRACE_GET_SYSCALL_INFO, thread->id, sizeof info, &info) < 0 && errno == EIO)
        skip("this kernel does not describe system calls to a tracer");
    if (info.op == PTRACE_SYSCALL_INFO_EXIT && thread->error) {
        /* brk has no errors: it returns an end that is lower than the one asked for. */
        SET_REGISTER(thread->id, RESULT, strcmp(point->name, "brk") == 0 ? 0 : -thread->error);
        thread->error = 0;
    }
    if (info.op != PTRACE_SYSCALL_INFO_ENTRY || info.entry.nr >= MAX_NUMBER || !is_exposed(thread)
        || is_loaders_call(thread, info.instruction_pointer))
        return;

    int number = info.entry.nr, occurrence = thread->occurrences[number]++;
    bool is_chosen = point && point->thread == thread->ordinal && point->number == number && point->occurrence == occurrence;
    if (!found && !is_chosen && !shortage_lasts())
        return;
    const uint64_t *arguments = (const uint64_t *)info.entry.args;
    struct call call = examine_call(thread->id, number, arguments);
    if (found)
        add_points(found, &call, (struct point){.thread = thread->ordinal, .number = number, .occurrence = occurrence});
    else if (fits(&call, point->fault))
        inject(thread, &call, point->fault, arguments);
}

/* Once the fault is over, the run goes on at full speed. */
static void resume(const struct thread *thread, int signal)
{
    bool watches = !shared->fault || thread->error || shortage_lasts();
    ptrace(watches ? PTRACE_SYSCALL : PTRACE_CONT, thread->id, 0, signal);
}

/* A new thread waits until both its own first stop and its parent's have been seen. */
static void on_birth(const struct thread *parent)
{
    unsigned long id;
    if (ptrace(PTRACE_GETEVENTMSG, parent->id, 0, &id) != 0)
        return;
    struct thread *child = thread_of(id);
    child->ordinal = ++births;
    child->belongs_to_product = is_exposed(parent);
    if (child->has_stopped)
        resume(child, 0);
}

static void on_stop(struct thread *thread, int status, const struct point *point, struct points *found)
{
    int signal = 0, event = status >> 16;
    if (!thread->has_stopped) {
        thread->has_stopped = true;
        if (!thread->ordinal)
            return;
    } else if (event == PTRACE_EVENT_EXEC) {
        thread->belongs_to_product = thread->is_loading = true;
        thread->loader_end = 0;
    } else if (event) {
        on_birth(thread);
    } else if (WSTOPSIG(status) == CALL_STOP) {
        on_call(thread, point, found);
    } else {
        signal = WSTOPSIG(status);
    }
    resume(thread, signal);
}

static volatile pid_t running;
static volatile bool has_hung;

static void end_hung_run(int signal)
{
    (void)signal;
    has_hung = true;
    kill(-running, SIGKILL);
}

int trace(pid_t child, const struct point *point, struct points *found)
{
    int status, outcome = HUNG;
    CHECK_EQ(waitpid(child, &status, 0), child);
    if (!WIFSTOPPED(status))
        return status;
    int options = PTRACE_O_TRACESYSGOOD | PTRACE_O_EXITKILL | PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK
                  | PTRACE_O_TRACEVFORK | PTRACE_O_TRACEEXEC;
    CHECK(ptrace(PTRACE_SETOPTIONS, child, 0, options) == 0);
    thread_count = 0, running = child, has_hung = false;
    thread_of(child)->ordinal = births = 1;
    signal(SIGALRM, end_hung_run);
    alarm(TIME_LIMIT_S);

    /* This ends when the run's last process has: one that is left behind counts as a hang. */
    for (pid_t id = child; id > 0; id = waitpid(-1, &status, __WALL)) {
        if (WIFSTOPPED(status))
            on_stop(thread_of(id), status, point, found);
        else if (id == child && (outcome = status) != 0)
            kill(-child, SIGKILL);
    }
    alarm(0);
    return has_hung ? HUNG : outcome;
}
