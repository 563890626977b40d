/* How each system call can fail for a passing reason. Those that are not here, such as close, munmap
 * and sigaction, fail only for a wrong argument. */
#include "injection.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#define FAULTS(...) memcpy(call->faults, (int[MAX_FAULTS]){__VA_ARGS__}, sizeof call->faults)
#define DESCRIPTOR_FAULTS EMFILE, NO_DESCRIPTORS, ENOMEM
/* What a call is about: an argument that is a path or a descriptor. */
#define PATH(index) (read_path(call, thread, arguments[index]))
#define DESCRIPTOR(index) (name_descriptor(call, thread, arguments[index]))
#define CALL(system_name) case SYS_##system_name: call->name = #system_name;

static void read_path(struct call *call, pid_t thread, uint64_t address)
{
    /* The second piece may lie in a page that is not there. */
    size_t all = SUBJECT_BYTES - 1, in_page = getpagesize() - address % getpagesize();
    size_t first = in_page < all ? in_page : all;
    struct iovec from[] = {{(void *)address, first}, {(void *)(address + first), all - first}};
    process_vm_readv(thread, &(struct iovec){call->subject, all}, 1, from, 2, 0);
}

static void name_descriptor(struct call *call, pid_t thread, int descriptor)
{
    char link[64];
    snprintf(link, sizeof link, "/proc/%d/fd/%d", thread, descriptor);
    ssize_t length = readlink(link, call->subject, SUBJECT_BYTES - 1);
    call->subject[length > 0 ? length : 0] = '\0';
}

static bool starts(const struct call *call, const char *start)
{
    return strncmp(call->subject, start, strlen(start)) == 0;
}

static bool is_counter(const struct call *call)
{
    return strstr(call->subject, "perf_event") && (starts(call, "anon_inode:") || starts(call, "/memfd:"));
}

static bool is_in_kernel(const struct call *call)
{
    return starts(call, "/proc") || starts(call, "/sys") || starts(call, "/memfd:") || is_counter(call);
}

static bool is_channel(const struct call *call)
{
    return starts(call, "pipe:") || starts(call, "socket:");
}

static void opening(struct call *call, int flags)
{
    call->is_input = (flags & O_ACCMODE) == O_RDONLY;
    if (is_in_kernel(call) || flags & O_PATH)
        FAULTS(DESCRIPTOR_FAULTS);
    else
        FAULTS(DESCRIPTOR_FAULTS, EINTR, call->is_input ? EIO : ENOSPC);
}

static void reading(struct call *call)
{
    call->is_input = true;
    if (is_channel(call))
        FAULTS(EINTR);
    else if (is_in_kernel(call))
        FAULTS(EINTR, ENOMEM);
    else
        FAULTS(EINTR, EIO);
}

static void looking(struct call *call)
{
    call->is_input = true;
    FAULTS(is_in_kernel(call) ? ENOMEM : EIO);
}

static void writing(struct call *call, int descriptor, size_t bytes)
{
    int in_part = bytes > 1 ? SHORT : 0;
    /* Nobody could be told that standard error is full. */
    if (is_channel(call) || descriptor == STDERR_FILENO)
        FAULTS(EINTR, in_part);
    else
        FAULTS(ENOSPC, EIO, EINTR, in_part);
}

static void describe(struct call *call, pid_t thread, int number, const uint64_t arguments[])
{
    switch (number) {
    CALL(openat) PATH(1), opening(call, arguments[2]); break;
    CALL(read) DESCRIPTOR(0), reading(call); break;
    CALL(pread64) DESCRIPTOR(0), reading(call); break;
    CALL(recvfrom) DESCRIPTOR(0), reading(call); break;
    CALL(write) DESCRIPTOR(0), writing(call, arguments[0], arguments[2]); break;
    CALL(pwrite64) DESCRIPTOR(0), writing(call, arguments[0], arguments[2]); break;
    CALL(writev) DESCRIPTOR(0), writing(call, arguments[0], 0); break;
    CALL(sendto) DESCRIPTOR(0), writing(call, arguments[0], arguments[2]); break;
    CALL(getdents64) DESCRIPTOR(0), looking(call); break;
    CALL(fstat) DESCRIPTOR(0), looking(call); break;
    CALL(newfstatat) PATH(1), *call->subject ? (void)0 : DESCRIPTOR(0), looking(call); break;
    CALL(statx) PATH(1), *call->subject ? (void)0 : DESCRIPTOR(0), looking(call); break;
    CALL(faccessat) PATH(1), looking(call); break;
    CALL(readlinkat) PATH(1), looking(call); break;
    CALL(getcwd) FAULTS(ENOMEM); break;

    CALL(mkdirat) PATH(1), FAULTS(ENOSPC, EIO); break;
    CALL(linkat) PATH(3), FAULTS(ENOSPC, EIO); break;
    CALL(symlinkat) PATH(2), FAULTS(ENOSPC, EIO); break;
    CALL(renameat) PATH(3), FAULTS(ENOSPC, EIO); break;
    CALL(renameat2) PATH(3), FAULTS(ENOSPC, EIO); break;
    CALL(fchmod) DESCRIPTOR(0), FAULTS(EIO); break;
    CALL(fsync) DESCRIPTOR(0), FAULTS(ENOSPC, EIO, EINTR); break;
    CALL(fdatasync) DESCRIPTOR(0), FAULTS(ENOSPC, EIO, EINTR); break;
    CALL(ftruncate) DESCRIPTOR(0), FAULTS(ENOSPC, EINTR); break;
    CALL(fallocate) DESCRIPTOR(0), FAULTS(ENOSPC, EINTR); break;

    CALL(perf_event_open) FAULTS(DESCRIPTOR_FAULTS, EINTR); break;
    /* A stop that the kernel refuses has no right value to give. hardware/counters.c checks that it says so. */
    CALL(ioctl) DESCRIPTOR(0), FAULTS(is_counter(call) && arguments[1] != PERF_EVENT_IOC_DISABLE ? ENOMEM : 0); break;
    CALL(memfd_create) FAULTS(DESCRIPTOR_FAULTS); break;
    CALL(pipe2) FAULTS(DESCRIPTOR_FAULTS); break;
    CALL(socket) FAULTS(DESCRIPTOR_FAULTS); break;
    CALL(socketpair) FAULTS(DESCRIPTOR_FAULTS); break;
    CALL(dup) FAULTS(EMFILE); break;
    CALL(fcntl)
        DESCRIPTOR(0);
        if (arguments[1] == F_DUPFD || arguments[1] == F_DUPFD_CLOEXEC)
            FAULTS(EMFILE, NO_DESCRIPTORS);
        else if (arguments[1] == F_SETOWN_EX || (arguments[1] == F_SETFL && arguments[2] & O_ASYNC))
            FAULTS(ENOMEM);
        break;

    /* Rust's runtime maps a signal stack before `main`, and aborts without it. */
    CALL(mmap)
        if (!(arguments[3] & MAP_ANONYMOUS))
            DESCRIPTOR(4), call->is_input = !(arguments[2] & PROT_WRITE);
        FAULTS(arguments[3] & MAP_STACK && arguments[2] != PROT_NONE ? 0 : ENOMEM);
        break;
    CALL(mprotect) FAULTS(arguments[2] & PROT_WRITE ? ENOMEM : 0); break;
    CALL(mremap) FAULTS(ENOMEM); break;
    CALL(madvise) FAULTS(ENOMEM); break;
    /* With 0 the C library asks where the heap ends. */
    CALL(brk) FAULTS(arguments[0] ? ENOMEM : 0); break;
    CALL(clone) FAULTS(EAGAIN, ENOMEM); break;
    CALL(clone3) FAULTS(EAGAIN, ENOMEM); break;
    CALL(execve) PATH(0), FAULTS(ENOMEM, EIO); break;
    CALL(timer_create) FAULTS(EAGAIN, ENOMEM); break;

    CALL(wait4) FAULTS(EINTR); break;
    CALL(waitid) FAULTS(EINTR); break;
    CALL(ppoll) FAULTS(EINTR); break;
    CALL(rt_sigtimedwait) FAULTS(EINTR); break;
    CALL(clock_nanosleep) FAULTS(EINTR); break;
    CALL(futex) {
        int operation = arguments[1] & FUTEX_CMD_MASK;
        FAULTS(operation == FUTEX_WAIT || operation == FUTEX_WAIT_BITSET ? EINTR : 0);
        break;
    }
#ifdef __x86_64__
    CALL(open) PATH(0), opening(call, arguments[1]); break;
    CALL(stat) PATH(0), looking(call); break;
    CALL(lstat) PATH(0), looking(call); break;
    CALL(access) PATH(0), looking(call); break;
    CALL(readlink) PATH(0), looking(call); break;
    CALL(mkdir) PATH(0), FAULTS(ENOSPC, EIO); break;
    CALL(link) PATH(1), FAULTS(ENOSPC, EIO); break;
    CALL(symlink) PATH(1), FAULTS(ENOSPC, EIO); break;
    CALL(rename) PATH(1), FAULTS(ENOSPC, EIO); break;
    CALL(poll) FAULTS(EINTR); break;
#endif
    }
}

struct call examine_call(pid_t thread, int number, const uint64_t arguments[])
{
    struct call call = {0};
    describe(&call, thread, number, arguments);
    return call;
}
