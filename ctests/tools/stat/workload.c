/* usage: workload PAGES
 *
 * Six workers each touch PAGES fresh pages and call getppid as often: two threads of this process, two
 * of a child, and two of a grandchild that runs the program anew. There are two forks and one exec. */
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static long pages;

static void require(int holds)
{
    if (!holds)
        abort();
}

static void *work(void *unused)
{
    long size = sysconf(_SC_PAGESIZE), length = (pages + 1) * size;
    volatile char *memory = mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    require(memory != MAP_FAILED);
    madvise((void *)memory, length, MADV_NOHUGEPAGE);
    for (long page = 0; page < pages; page++) {
        memory[page * size] = 1;
        syscall(SYS_getppid);
    }
    munmap((void *)memory, length);
    return unused;
}

static void work_on_two_threads(void)
{
    pthread_t thread;
    require(pthread_create(&thread, NULL, work, NULL) == 0);
    work(NULL);
    pthread_join(thread, NULL);
}

/* Returns in a new child, for which the caller waits before it ends. */
static void hand_over_to_child(void)
{
    int status;
    pid_t child = fork();
    require(child >= 0);
    if (child > 0)
        exit(waitpid(child, &status, 0) != child || status != 0);
}

int main(int argc, char **argv)
{
    require(argc > 1);
    pages = atol(argv[1]);
    work_on_two_threads();
    if (argc > 2)
        return 0;
    hand_over_to_child();
    work_on_two_threads();
    hand_over_to_child();
    execl("/proc/self/exe", argv[0], argv[1], "last", (char *)NULL);
    return 1;
}
