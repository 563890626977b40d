/* Connects the model in fake_model.c to the process. */
#include "fake_kernel.h"

#include "counting.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <semaphore.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define CPUS "/sys/devices/system/cpu"

static int listener;
static sem_t filter_is_installed;

static const char *number(int value)
{
    static char text[16];
    snprintf(text, sizeof text, "%d", value);
    return text;
}

static const char *cpu_list(unsigned cpus)
{
    static char list[4 * FAKE_CPUS];
    int length = 0;
    for (int cpu = 0; cpu < FAKE_CPUS; cpu++)
        if (cpus >> cpu & 1)
            length += sprintf(list + length, ",%d", cpu);
    return list + 1;
}

static void describe(const struct fake_pmu *pmu)
{
    write_file(number(pmu->type), PMUS "/%s/type", pmu->name);
    /* libpfm looks for a unit here. */
    write_file(number(pmu->type), "/sys/devices/%s/type", pmu->name);
    write_file("config:0-7", PMUS "/%s/format/event", pmu->name);
    write_file("config:8-15", PMUS "/%s/format/umask", pmu->name);
    if (pmu->cpumask)
        write_file(cpu_list(pmu->cpumask), PMUS "/%s/cpumask", pmu->name);
    else if (strcmp(pmu->name, "cpu") != 0)
        write_file(cpu_list(pmu->cpus), PMUS "/%s/cpus", pmu->name);
}

/* This thread has no filter, and shares the caller's memory and descriptors. */
static void *serve(void *unused)
{
    while (sem_wait(&filter_is_installed) != 0)
        continue;
    for (;;) {
        struct seccomp_notif request = {0};
        if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &request) != 0) {
            CHECK(errno == EINTR || errno == ENOENT);
            continue;
        }
        long result = model_call(request.data.nr, request.data.args);
        struct seccomp_notif_resp response = {
            .id = request.id, .val = result < 0 ? 0 : result, .error = result < 0 ? result : 0};
        CHECK(ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &response) == 0);
    }
    return unused;
}

static void install_filter(void)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_perf_event_open, 6, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_read, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_ioctl, 1, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_close, 0, 4),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[0])),
        BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, FIRST_FAKE_DESCRIPTOR, 0, 2),
        BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, FIRST_FAKE_DESCRIPTOR + FAKE_DESCRIPTORS, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {.len = LENGTH(steps), .filter = steps};
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    listener = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER, &filter);
    if (listener < 0)
        skip("this kernel cannot hand system calls to a thread");
}

#ifdef __x86_64__
static volatile bool rdpmc_has_faulted;

static void answer_rdpmc(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info;
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    CHECK(memcmp((void *)registers[REG_RIP], "\x0f\x33", 2) == 0);
    unsigned long long value = model_rdpmc(registers[REG_RCX]);
    registers[REG_RAX] = (unsigned)value;
    registers[REG_RDX] = value >> 32;
    registers[REG_RIP] += 2;
    rdpmc_has_faulted = true;
}

/* The instruction faults in a process that has mapped no real counter. */
static void catch_rdpmc(void)
{
    CHECK(sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = answer_rdpmc, .sa_flags = SA_SIGINFO}, NULL) == 0);
    (void)__builtin_ia32_rdpmc(0);
    if (!rdpmc_has_faulted)
        skip("this machine lets every process run rdpmc");
}
#endif

void use_fake_kernel(struct fake_pmu pmus[])
{
    if (is_under_valgrind())
        skip("valgrind knows neither the seccomp call nor rdpmc, by which the fake kernel is reached");
    mount_privately("tmpfs", PMUS);
    mount_privately("tmpfs", "/sys/devices");
    for (struct fake_pmu *pmu = pmus; pmu->name; pmu++)
        describe(pmu);
    write_file(cpu_list((1 << FAKE_CPUS) - 1), CPUS "/online");
    for (int cpu = 0; cpu < FAKE_CPUS; cpu++)
        write_file(number(cpu / FAKE_CPUS_PER_PACKAGE), CPUS "/cpu%d/topology/physical_package_id", cpu);
    model_start(pmus);
#ifdef __x86_64__
    catch_rdpmc();
#endif
    CHECK(sem_init(&filter_is_installed, 0, 0) == 0);
    start_thread(serve, NULL);
    install_filter();
    CHECK(sem_post(&filter_is_installed) == 0);
}
