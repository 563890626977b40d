#include "machine.h"

#include <dirent.h>
#include <limits.h>
#include <linux/filter.h>
#include <linux/perf_event.h>
#include <linux/seccomp.h>
#include <malloc.h>
#include <sched.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { THIS_THREAD = 0, ANY = -1, NOBODY = 65534 };

static const struct perf_event_attr user_faults = {
    .type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_PAGE_FAULTS, .exclude_kernel = 1};
static const struct perf_event_attr user_instructions = {
    .type = PERF_TYPE_HARDWARE, .config = PERF_COUNT_HW_INSTRUCTIONS, .exclude_kernel = 1};

static int open_event(struct perf_event_attr event, pid_t thread, int cpu)
{
    event.size = sizeof event;
    return syscall(SYS_perf_event_open, &event, thread, cpu, ANY, 0);
}

static bool can_open(struct perf_event_attr event, pid_t thread, int cpu)
{
    int descriptor = open_event(event, thread, cpu);
    return descriptor >= 0 && close(descriptor) == 0;
}

void require_perf_events(void)
{
    if (!can_open(user_faults, THIS_THREAD, ANY))
        skip_missing("a kernel that allows perf_event_open (perf_event_paranoid, seccomp)");
}

void require_kernel_counting(void)
{
    struct perf_event_attr event = user_faults;
    event.exclude_kernel = 0;
    if (!can_open(event, THIS_THREAD, ANY))
        skip("this user may not count in the kernel");
}

void require_cpu_wide_counting(void)
{
    if (!can_open(user_faults, ANY, sched_getcpu()))
        skip("this user may not count on a whole CPU");
}

bool has_pmu(void)
{
    return can_open(user_instructions, THIS_THREAD, ANY);
}

void require_pmu(void)
{
    if (!has_pmu())
        skip("this machine has no PMU");
}

void require_user_reads(void)
{
    require_pmu();
    struct perf_event_attr event = user_instructions;
#ifdef __aarch64__
    event.config1 = 1 << 1; /* The "rdpmc" field of Arm's PMU format. */
#endif
    int descriptor = open_event(event, THIS_THREAD, ANY);
    struct perf_event_mmap_page *page = mmap(NULL, getpagesize(), PROT_READ, MAP_SHARED, descriptor, 0);
    if (page == MAP_FAILED || !page->cap_user_rdpmc)
        skip("the kernel does not allow user-space reads of counters");
    munmap(page, getpagesize());
    close(descriptor);
}

static bool machine_is_disposable(void)
{
    return getenv("TEST_MACHINE_IS_DISPOSABLE");
}

bool pmu_is_exact(void)
{
    return machine_is_disposable();
}

static FILE *open_setting(const char *name, const char *mode)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s%s", name[0] == '/' ? "" : "/proc/sys/kernel/", name);
    FILE *file = fopen(path, mode);
    CHECK(file);
    return file;
}

int kernel_setting(const char *name)
{
    int value;
    FILE *file = open_setting(name, "r");
    CHECK_EQ(fscanf(file, "%d", &value), 1);
    fclose(file);
    return value;
}

static void change_kernel_setting(const char *name, int value)
{
    FILE *file = open_setting(name, "w");
    CHECK(fprintf(file, "%d\n", value) > 0 && fclose(file) == 0);
}

void with_kernel_setting(const char *name, int value, void (*body)(void))
{
    if (!machine_is_disposable())
        skip("changes a setting of the kernel, so it runs only on the guest");
    int earlier = kernel_setting(name);
    change_kernel_setting(name, value);
    pid_t child = start_child(body);
    /* Restored before the verdict, which may end this process. */
    waitid(P_PID, child, &(siginfo_t){0}, WEXITED | WNOWAIT);
    change_kernel_setting(name, earlier);
    wait_for_child(child);
}

void become_unprivileged(void)
{
    if (geteuid() != 0)
        return;
    if (setresgid(NOBODY, NOBODY, NOBODY) != 0 || setresuid(NOBODY, NOBODY, NOBODY) != 0)
        skip("there is no unprivileged user to become");
    /* Changing user clears this, and with it the process's access to its own files in /proc. */
    CHECK(prctl(PR_SET_DUMPABLE, 1) == 0);
}

void deny_system_call(int number, int error)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | error),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {.len = LENGTH(steps), .filter = steps};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) != 0)
        skip("this kernel has no seccomp filters");
}

void limit_descriptors(int count)
{
    struct rlimit limit;
    CHECK(getrlimit(RLIMIT_NOFILE, &limit) == 0);
    CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){count, limit.rlim_max}) == 0);
}

void pin_to_cpu(int cpu)
{
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET(cpu, &cpus);
    CHECK(sched_setaffinity(THIS_THREAD, sizeof cpus, &cpus) == 0);
}

void move_to_next_cpu(void)
{
    static cpu_set_t allowed;
    static int cpu = -1;
    if (cpu < 0)
        CHECK(sched_getaffinity(0, sizeof allowed, &allowed) == 0);
    do
        cpu = (cpu + 1) % CPU_SETSIZE;
    while (!CPU_ISSET(cpu, &allowed));
    pin_to_cpu(cpu);
}

int pin_to_current_cpu(void)
{
    int cpu = sched_getcpu();
    pin_to_cpu(cpu);
    return cpu;
}

int open_counters(void)
{
    int count = 0;
    DIR *folder = opendir("/proc/self/fd");
    CHECK(folder);
    for (struct dirent *entry; (entry = readdir(folder));) {
        char target[64] = "";
        if (readlinkat(dirfd(folder), entry->d_name, target, sizeof target - 1) > 0)
            count += strstr(target, "[perf_event]") != NULL;
    }
    closedir(folder);
    return count;
}

static int lines_containing(const char *path, const char *part)
{
    int count = 0;
    char line[PATH_MAX];
    FILE *file = fopen(path, "r");
    if (!file)
        skip("this kernel does not list a process's mappings and timers in /proc");
    while (fgets(line, sizeof line, file))
        count += strstr(line, part) != NULL;
    fclose(file);
    return count;
}

int mapped_counters(void)
{
    return lines_containing("/proc/self/maps", "[perf_event]");
}

int posix_timers(void)
{
    return lines_containing("/proc/self/timers", "signal:");
}

long long heap_in_use(void)
{
#if __GLIBC_PREREQ(2, 33)
    struct mallinfo2 heap = mallinfo2();
#else
    struct mallinfo heap = mallinfo();
#endif
    return heap.uordblks + heap.hblkhd;
}
