#include "counting.h"

#include "machine.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

void init_papi(void)
{
    require_perf_events();
    CHECK_STATUS(PAPI_library_init(PAPI_VER_CURRENT), PAPI_VER_CURRENT);
}

int code_of(const char *event)
{
    int code;
    CHECK_OK(PAPI_event_name_to_code(event, &code));
    return code;
}

int state_of(int set)
{
    int state;
    CHECK_OK(PAPI_state(set, &state));
    return state;
}

int set_of(const char *const events[])
{
    int set = PAPI_NULL;
    CHECK_OK(PAPI_create_eventset(&set));
    for (; *events; events++)
        CHECK_OK(PAPI_add_named_event(set, *events));
    return set;
}

int try_to_count(int set, const char *event)
{
    int status = PAPI_add_named_event(set, event);
    return status == PAPI_OK ? PAPI_start(set) : status;
}

int empty_cpu_set(void)
{
    int set = SET_OF(NULL);
    CHECK_OK(PAPI_assign_eventset_component(set, 0));
    return set;
}

void set_domain(int set, int domain)
{
    CHECK_OK(PAPI_set_opt(PAPI_DOMAIN, &(PAPI_option_t){.domain = {.eventset = set, .domain = domain}}));
}

void destroy_set(int set)
{
    CHECK_OK(PAPI_cleanup_eventset(set));
    CHECK_OK(PAPI_destroy_eventset(&set));
}

long long read_one(int set)
{
    long long count = -1;
    CHECK_OK(PAPI_read(set, &count));
    return count;
}

long long stop_one(int set)
{
    long long count = -1;
    CHECK_OK(PAPI_stop(set, &count));
    return count;
}

long long count_touching(int set, int pages)
{
    CHECK_OK(PAPI_start(set));
    touch_pages(pages);
    return stop_one(set);
}

const char *last_error(void)
{
    static __thread char text[4096];
    /* Standard error is the whole process's. */
    static pthread_mutex_t redirecting = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&redirecting);
    int saved = dup(STDERR_FILENO), capture = memfd_create("stderr", 0);
    CHECK(saved >= 0 && capture >= 0 && dup2(capture, STDERR_FILENO) >= 0);
    PAPI_perror("");
    fflush(stderr);
    ssize_t length = pread(capture, text, sizeof text - 1, 0);
    CHECK(length >= 0 && dup2(saved, STDERR_FILENO) >= 0);
    close(saved);
    close(capture);
    pthread_mutex_unlock(&redirecting);
    text[length] = '\0';
    return text;
}

/* For the whole process, because advice on a new mapping can come too late: the kernel merges it with its neighbour,
 * where another thread's fault may bring in a huge page that covers both. */
__attribute__((constructor)) static void refuse_huge_pages(void)
{
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
}

static char *map_fresh_pages(size_t bytes)
{
    char *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(memory != MAP_FAILED);
    return memory;
}

__attribute__((noinline, aligned(TOUCH_CODE_BYTES))) static void write_each(volatile char *memory, size_t bytes, size_t step)
{
    for (size_t offset = 0; offset < bytes; offset += step)
        memory[offset] = 1;
}

void *const touch_code = (void *)write_each;

void touch_pages(int pages)
{
    size_t page = getpagesize(), bytes = pages * page;
    char *memory = map_fresh_pages(bytes);
    write_each(memory, bytes, page);
    munmap(memory, bytes);
}

void touch_pages_from_kernel(int pages)
{
    size_t page = getpagesize(), bytes = pages * page;
    char *memory = map_fresh_pages(bytes);
    int zeros = open("/dev/zero", O_RDONLY);
    for (size_t offset = 0; offset < bytes; offset += page)
        CHECK_EQ(read(zeros, memory + offset, 1), 1);
    close(zeros);
    munmap(memory, bytes);
}

void run_loop(long iterations)
{
#if defined(__x86_64__)
    __asm__ volatile("1: dec %0; jnz 1b" : "+r"(iterations) : : "cc");
#elif defined(__aarch64__)
    __asm__ volatile("1: subs %0, %0, #1; b.ne 1b" : "+r"(iterations) : : "cc");
#else
#error "run_loop needs a two-instruction loop for this architecture"
#endif
}

static long long thread_time(void)
{
    struct timespec now;
    CHECK(clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now) == 0);
    return now.tv_sec * 1000 * MILLISECOND + now.tv_nsec;
}

void spin(long long nanoseconds)
{
    for (long long end = thread_time() + nanoseconds; thread_time() < end;)
        run_loop(50000);
}

pthread_t start_thread(void *(*body)(void *), void *argument)
{
    pthread_t thread;
    CHECK_EQ(pthread_create(&thread, NULL, body, argument), 0);
    return thread;
}

void join_thread(pthread_t thread)
{
    CHECK_EQ(pthread_join(thread, NULL), 0);
}

void run_in_thread(void *(*body)(void *), void *argument)
{
    join_thread(start_thread(body, argument));
}
