/* usage: inject [SCENARIO [POINT]]
 *
 * Runs the scenarios and prints one line for each. With a point's number it tries only that one.
 * TEST_FAULTS is the most points to try in a scenario; they are spread evenly. */
#include "faults.h"
#include "injection.h"
#include "machine.h"
#include "mounts.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <linux/perf_event.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_SCENARIOS = 64, MAX_SHOWN = 30, EXIT_USAGE = 2 };

static struct scenario {
    const char *name;
    void (*prepare)(void), (*body)(void);
} scenarios[MAX_SCENARIOS];
static int scenario_count;
/* Whether a file system could not be mounted. */
static bool has_no_disk;

struct shared *shared;

void register_scenario(const char *name, void (*prepare)(void), void (*body)(void))
{
    CHECK(scenario_count < MAX_SCENARIOS);
    scenarios[scenario_count++] = (struct scenario){name, prepare, body};
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *position)
{
    (void)status, (void)type, (void)position;
    return remove(path);
}

static void remove_folder(const char *path)
{
    CHECK(nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS) == 0);
}

static void write_to(int file)
{
    CHECK(dup2(file, STDOUT_FILENO) >= 0 && dup2(file, STDERR_FILENO) >= 0);
}

/* The start of what was written to a file, as one line. It lasts until the next call. */
static const char *take_text(int file)
{
    static char text[1200];
    ssize_t length = pread(file, text, sizeof text - 1, 0);
    CHECK(length >= 0 && close(file) == 0);
    text[length] = '\0';
    for (char *end = text; (end = strchr(end, '\n'));)
        *end = ' ';
    return text;
}

/* Gives what is wrong with a run, or "". */
static const char *run(const struct scenario *scenario, const struct point *point, struct points *found)
{
    int output = memfd_create("output", MFD_CLOEXEC);
    CHECK(output >= 0 && mkdir("run", 0755) == 0);
    shared->is_undisturbed = !point;
    shared->exposed = shared->stretch = 0;
    shared->limit = point ? point->limit : 0;
    shared->fault = shared->limit ? point->fault : 0;
    shared->fault_hit_input = shared->fault == EMFILE || shared->fault == ENOMEM;
    pid_t child = fork();
    CHECK(child >= 0);
    if (child == 0) {
        write_to(output);
        if (shared->limit && shared->fault == ENOSPC)
            mount_privately("tmpfs", "run");
        CHECK(setpgid(0, 0) == 0 && chdir("run") == 0);
        if (ptrace(PTRACE_TRACEME, 0, 0, 0) != 0)
            skip("this process may not be traced");
        raise(SIGSTOP);
        scenario->body();
        exit(EXIT_SUCCESS);
    }
    int status = trace(child, point, found);
    remove_folder("run");
    const char *text = take_text(output);
    if (status == HUNG)
        return "it hangs";
    if (WIFSIGNALED(status))
        return *text ? text : strsignal(WTERMSIG(status));
    if (WEXITSTATUS(status) == EXIT_SKIPPED && !point)
        skip(text);
    if (WEXITSTATUS(status) == EXIT_SKIPPED && point->limit) {
        has_no_disk = true;
        return "";
    }
    return *text || WEXITSTATUS(status) == EXIT_SUCCESS ? text : "it exits";
}

static const char *name_of(int fault)
{
    return fault == SHORT ? "a short write" : fault == NO_DESCRIPTORS ? "no descriptors" : strerror(fault);
}

/* Whether a point is among `most` that are spread evenly over `count`. */
static bool is_sampled(long index, long count, long most)
{
    return most <= 0 || (index + 1) * most / count > index * most / count;
}

/* Prints the faults that were mishandled, then the figures, and exits. */
static _Noreturn void try_points(const struct scenario *scenario, const char *only)
{
    struct points found = {0};
    shared->takes_limits = false;
    const char *complaint = run(scenario, NULL, &found);
    if (*complaint || !found.count)
        fail(__FILE__, __LINE__, "undisturbed: %s", *complaint ? complaint : "no call can fail");
    int of_calls = found.count, most = atoi(getenv("TEST_FAULTS") ?: "0"), injected = 0, mishandled = 0;
    if (shared->takes_limits)
        add_limits(&found);

    for (int index = 0; index < found.count; index++) {
        const struct point *point = &found.list[index];
        if (only ? index != atoi(only) : !point->limit && !is_sampled(index, of_calls, most))
            continue;
        complaint = run(scenario, point, NULL);
        injected += shared->fault != 0;
        if (*complaint && mishandled++ < MAX_SHOWN)
            printf("point %d, %s %s, %s: %s\n", index, point->name, point->subject, name_of(point->fault), complaint);
    }
    printf("%d calls, %d points, %d injected, %d mishandled%s\n", found.calls, found.count, injected, mishandled,
           has_no_disk ? "; no full disk, as this user may not mount one" : "");
    /* A call that depends on timing, such as a poller's wait, may not come again. */
    exit(mishandled || !injected ? EXIT_FAILURE : EXIT_SUCCESS);
}

static bool passes(const struct scenario *scenario, const char *only)
{
    char folder[PATH_MAX], line[4096] = "\n";
    snprintf(folder, sizeof folder, "%s/rpapi-faults-XXXXXX", getenv("TMPDIR") ?: "/tmp");
    FILE *output = tmpfile();
    CHECK(output && fcntl(fileno(output), F_SETFD, FD_CLOEXEC) == 0 && mkdtemp(folder));
    pid_t child = fork();
    CHECK(child >= 0);
    if (child == 0) {
        write_to(fileno(output));
        CHECK(chdir(folder) == 0);
        require_perf_events();
        /* The tracer and the run take turns, which is quickest on one CPU. */
        pin_to_current_cpu();
        /* The last run's limit must not apply here, outside a mount namespace. */
        shared->limit = 0;
        if (scenario->prepare)
            scenario->prepare();
        try_points(scenario, only);
    }
    int status;
    CHECK_EQ(waitpid(child, &status, 0), child);
    remove_folder(folder);

    int code = WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_FAILURE;
    bool has_failed = code != EXIT_SUCCESS && code != EXIT_SKIPPED;
    printf("%s faults/%s%s", has_failed ? "FAIL" : code ? "SKIP" : "PASS", scenario->name, has_failed ? "\n" : ": ");
    for (rewind(output); fgets(line, sizeof line, output);)
        printf("%s%s", has_failed ? "    " : "", line);
    fclose(output);
    return !has_failed;
}

/* The kernel patches its own code when the first such event is opened and the last one closed. */
static void hold_an_event(void)
{
    struct perf_event_attr faults = {
        .size = sizeof faults, .type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_PAGE_FAULTS, .exclude_kernel = 1};
    syscall(SYS_perf_event_open, &faults, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
}

int main(int argc, char **argv)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    check_loaded_library();
    hold_an_event();
    shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    CHECK(shared != MAP_FAILED);
    int tried = 0, failed = 0;
    for (int i = 0; i < scenario_count; i++) {
        if (argc == 1 || strcmp(argv[1], scenarios[i].name) == 0) {
            tried++;
            failed += !passes(&scenarios[i], argc > 2 ? argv[2] : NULL);
        }
    }
    if (tried == 0)
        fprintf(stderr, "%s: no such scenario\n", argv[1]);
    return tried == 0 ? EXIT_USAGE : failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
