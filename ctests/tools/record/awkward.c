/* usage: awkward CASE
 * Stacks and habits that a profiler must survive. Most cases spend their time in `spin`. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <threads.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

__attribute__((noipa)) static void spin(void)
{
    for (volatile long left = 200000000; left > 0;)
        left = left - 1;
}

__attribute__((noipa)) static void recurse(int depth)
{
    depth ? recurse(depth - 1) : spin();
    __asm__ volatile("");
}

static void *spin_in_thread(void *unused)
{
    spin();
    return unused;
}

static int spin_in_c11_thread(void *unused)
{
    (void)unused;
    spin();
    return -7;
}

static int in_a_c11_thread(void)
{
    thrd_t thread;
    int result;
    return thrd_create(&thread, spin_in_c11_thread, NULL) || thrd_join(thread, &result) || result != -7;
}

static void spin_in_handler(int signal)
{
    spin();
    __asm__ volatile("" ::"r"(signal));
}

/* A signal frame takes the slow way of unwinding, and here that lasts for many short periods. */
__attribute__((noipa)) static void handle_deep_down(int depth)
{
    depth ? handle_deep_down(depth - 1) : (void)raise(SIGUSR1);
    __asm__ volatile("");
}

/* With LD_BIND_NOT, each of these calls goes through the loader. */
__attribute__((noipa)) static void calling(void)
{
    for (int i = 0; i < 300000; i++)
        rand();
}

/* Prints how often the process has called `read`. */
static int tell_reads(void)
{
    long reads;
    FILE *file = fopen("/proc/self/io", "r");
    return !file || fscanf(file, "rchar: %*d wchar: %*d syscr: %ld", &reads) != 1 || printf("%ld\n", reads) < 0;
}

static int on_a_stack_of(size_t size)
{
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    /* Some architectures allow no stack as small as this. */
    pthread_attr_setstacksize(&attributes, size);
    return pthread_create(&thread, &attributes, spin_in_thread, NULL) || pthread_join(thread, NULL);
}

static int in_a_coroutine(void)
{
    enum { SIZE = 1 << 18 };
    static ucontext_t caller, coroutine;
    getcontext(&coroutine);
    coroutine.uc_stack.ss_sp = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    coroutine.uc_stack.ss_size = SIZE;
    coroutine.uc_link = &caller;
    makecontext(&coroutine, spin, 0);
    return swapcontext(&caller, &coroutine);
}

/* The compiler realigns the stack, and describes this frame by an expression. */
__attribute__((noipa)) static void realigned(int length)
{
    volatile char aligned[64] __attribute__((aligned(64))), variable[length];
    aligned[0] = variable[0] = 1;
    spin();
    aligned[1] = aligned[0] + variable[0];
}

/* The library is found through this program's run path, so `dlopen` must see who calls it. */
static int in_a_library(void)
{
    void *library = dlopen("libplugin.so", RTLD_NOW);
    if (library)
        ((void (*)(int))dlsym(library, "spin_in_plugin"))(400000000);
    return !library || dlclose(library);
}

__attribute__((noipa)) static int loading(void)
{
    for (int i = 0; i < 300; i++) {
        void *library = dlopen("libplugin.so", RTLD_NOW);
        if (!library || dlclose(library))
            return 1;
    }
    return 0;
}

/* No sample may cut a sleep short. */
static int sleeping(void)
{
    for (int i = 0; i < 2000; i++)
        if (nanosleep(&(struct timespec){.tv_nsec = 1000}, NULL) != 0)
            return 1;
    spin();
    return 0;
}

/* Has this many threads alive at once, and then needs a descriptor. Returns null if it gets none. */
static void *crowd(void *threads)
{
    pthread_t next;
    void *file = NULL;
    if (--*(int *)threads == 0)
        return fopen("/dev/null", "r");
    if (pthread_create(&next, NULL, crowd, threads) == 0)
        pthread_join(next, &file);
    return file;
}

static sigjmp_buf landing;

static void jump(int signal)
{
    siglongjmp(landing, signal);
}

/* Time-outs, of which some come while a sample is being taken. */
static void jumping(void)
{
    static int jumps;
    signal(SIGALRM, jump);
    sigsetjmp(landing, 1);
    if (++jumps < 3000)
        for (ualarm(200, 0);;)
            spin();
}

static void *await_cancellation(void *type)
{
    pthread_setcanceltype(*(int *)type, NULL);
    for (;;)
        pthread_testcancel();
    return NULL;
}

/* Cancels threads as they start, and wherever they are later. */
static int cancelling(void)
{
    for (int i = 0; i < 200; i++) {
        pthread_t thread;
        int type = i % 2 ? PTHREAD_CANCEL_ASYNCHRONOUS : PTHREAD_CANCEL_DEFERRED;
        if (pthread_create(&thread, NULL, await_cancellation, &type) || (i % 2 && usleep(2000)))
            return 1;
        if (pthread_cancel(thread) || pthread_join(thread, NULL))
            return 1;
    }
    return 0;
}

int main(int argc, char **argv)
{
    const char *name = argv[argc - 1];
    int status = 0;
    if (strcmp(name, "deep") == 0)
        recurse(5000);
    else if (strcmp(name, "small_stack") == 0)
        status = on_a_stack_of(16 << 10) || on_a_stack_of(128 << 10);
    else if (strcmp(name, "coroutine") == 0)
        status = in_a_coroutine();
    else if (strcmp(name, "realigned") == 0)
        realigned(argc);
    else if (strcmp(name, "library") == 0)
        status = in_a_library();
    else if (strcmp(name, "loading") == 0)
        status = loading();
    else if (strcmp(name, "calling") == 0)
        calling();
    else if (strcmp(name, "c11") == 0)
        status = in_a_c11_thread();
    else if (strcmp(name, "handler") == 0)
        status = signal(SIGUSR1, spin_in_handler) == SIG_ERR || raise(SIGUSR1);
    else if (strcmp(name, "costly") == 0 && signal(SIGUSR1, spin_in_handler) != SIG_ERR)
        handle_deep_down(1000);
    else if (strcmp(name, "reads") == 0)
        status = (spin(), tell_reads());
    else if (strcmp(name, "ignoring") == 0)
        status = signal(SIGURG, SIG_IGN) == SIG_ERR || on_a_stack_of(1 << 20);
    else if (strcmp(name, "crowd") == 0)
        status = !crowd(&(int){100});
    else if (strcmp(name, "jumping") == 0)
        jumping();
    else if (strcmp(name, "cancelling") == 0)
        status = cancelling();
    else if (strcmp(name, "sleeping") == 0)
        status = sleeping();
    else if (strcmp(name, "stealing") == 0 && syscall(SYS_rt_sigaction, SIGURG, (long[4]){(long)SIG_IGN}, NULL, 8) == 0)
        spin();
    else
        status = 2;
    __asm__ volatile("");
    return status;
}
