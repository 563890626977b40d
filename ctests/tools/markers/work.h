/* Work with known page faults, for programs that need not be linked with libpapi. */
#include <assert.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static inline void touch_pages(int pages) {
    size_t page = getpagesize(), bytes = pages * page;
    volatile char *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert(memory != MAP_FAILED);
    madvise((void *)memory, bytes, MADV_NOHUGEPAGE);
    for (size_t offset = 0; offset < bytes; offset += page) memory[offset] = 1;
    munmap((void *)memory, bytes);
}

static inline void run_in_thread(void *(*body)(void *), void *argument) {
    pthread_t thread;
    assert(pthread_create(&thread, NULL, body, argument) == 0 && pthread_join(thread, NULL) == 0);
}

static inline void await_success(pid_t child) {
    int status;
    assert(waitpid(child, &status, 0) == child && status == 0);
}
