/* Runs a program's tests, each in a process of its own, and prints one line for each. */
#include "check.h"

#include <ftw.h>
#include <libgen.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_TESTS = 256, TIME_LIMIT_S = 60, EXIT_USAGE = 2 };

static struct test {
    const char *name;
    void (*body)(void);
} tests[MAX_TESTS];
static int test_count;

void register_test(const char *name, void (*body)(void))
{
    CHECK(test_count < MAX_TESTS);
    tests[test_count++] = (struct test){name, body};
}

#if __has_include(<valgrind/valgrind.h>)
#include <valgrind/valgrind.h>

static bool had_other_threads;

static void look_for_other_threads(void)
{
    struct stat folder;
    had_other_threads = stat("/proc/self/task", &folder) == 0 && folder.st_nlink > 3;
}

/* Whatever only the threads that did not come along pointed to is lost to any child. */
static void forgive_their_memory(void)
{
    if (had_other_threads)
        VALGRIND_CLO_CHANGE("--leak-check=no");
}

__attribute__((constructor)) static void watch_forks(void)
{
    if (is_under_valgrind())
        pthread_atfork(look_for_other_threads, NULL, forgive_their_memory);
}
#endif

static _Noreturn void be_the_test(const struct test *test, const char *folder, FILE *output)
{
    CHECK(setpgid(0, 0) == 0 && prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && chdir(folder) == 0);
    CHECK(dup2(fileno(output), STDOUT_FILENO) >= 0 && dup2(fileno(output), STDERR_FILENO) >= 0);
    fclose(output);
    check_loaded_library();
    test->body();
    exit(EXIT_SUCCESS);
}

static int time_limit(void)
{
    return is_under_valgrind() ? 5 * TIME_LIMIT_S : TIME_LIMIT_S;
}

static void interrupt_wait(int number)
{
    (void)number;
}

/* Returns false if the test hung. Either way none of its processes is left. */
static bool wait_for_test(pid_t child, int *wait_status)
{
    struct sigaction earlier;
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = interrupt_wait}, &earlier);
    alarm(time_limit());
    /* Not reaped yet, so that the group's number cannot go to another process before the kill. */
    bool ended = waitid(P_PID, child, &(siginfo_t){0}, WEXITED | WNOWAIT) == 0;
    alarm(0);
    sigaction(SIGALRM, &earlier, NULL);
    kill(-child, SIGKILL);
    waitpid(child, wait_status, 0);
    return ended;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *position)
{
    (void)status, (void)type, (void)position;
    return remove(path);
}

/* Prints the verdict, and returns false for a failure. */
static bool report(const char *name, bool ended, int wait_status, FILE *output)
{
    char line[4096] = "\n";
    int exit_status = WIFEXITED(wait_status) ? WEXITSTATUS(wait_status) : EXIT_FAILURE;
    rewind(output);
    if (exit_status == EXIT_SUCCESS && wrong_number && *wrong_number) {
        printf("SKIP %s: under valgrind, %s\n", name, wrong_number);
        return true;
    }
    if (exit_status == EXIT_SUCCESS) {
        printf("PASS %s\n", name);
        return true;
    }
    if (exit_status == EXIT_SKIPPED) {
        while (fgets(line, sizeof line, output))
            continue;
        printf("SKIP %s: %s", name, line);
        return true;
    }
    printf("FAIL %s\n", name);
    while (fgets(line, sizeof line, output))
        printf("    %.*s\n", (int)strcspn(line, "\n"), line);
    if (!ended)
        printf("    still running after %d s\n", time_limit());
    else if (WIFSIGNALED(wait_status))
        printf("    killed: %s\n", strsignal(WTERMSIG(wait_status)));
    return false;
}

static bool run_test(const char *program, const struct test *test)
{
    char name[PATH_MAX], folder[PATH_MAX];
    const char *temporary = getenv("TMPDIR");
    snprintf(name, sizeof name, "%s/%s", program, test->name);
    snprintf(folder, sizeof folder, "%s/rpapi-test-XXXXXX", temporary ? temporary : "/tmp");
    if (wrong_number)
        *wrong_number = '\0';
    FILE *output = tmpfile();
    pid_t child = output && mkdtemp(folder) ? fork() : -1;
    if (child < 0) {
        printf("FAIL %s: cannot be started: %m\n", name);
        return false;
    }
    if (child == 0)
        be_the_test(test, folder, output);

    int wait_status;
    bool ended = wait_for_test(child, &wait_status);
    bool passed = report(name, ended, wait_status, output);
    fclose(output);
    nftw(folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    return passed;
}

static bool is_chosen(const char *name, int argc, char **argv)
{
    for (int i = 1; i < argc; i++)
        if (strcmp(argv[i], name) == 0)
            return true;
    return argc == 1;
}

int main(int argc, char **argv)
{
    /* Nothing may wait in a buffer when a test is forked. */
    setvbuf(stdout, NULL, _IOLBF, 0);
    char program[NAME_MAX];
    snprintf(program, sizeof program, "%s/%s", basename(dirname(strdupa(argv[0]))), basename(strdupa(argv[0])));

    if (argc == 2 && strcmp(argv[1], "--list") == 0) {
        for (int i = 0; i < test_count; i++)
            printf("%s/%s\n", program, tests[i].name);
        return EXIT_SUCCESS;
    }

    if (is_under_valgrind()) {
        wrong_number = mmap(NULL, WRONG_NUMBER_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
        CHECK(wrong_number != MAP_FAILED);
    }
    int run = 0, failed = 0;
    for (int i = 0; i < test_count; i++) {
        if (is_chosen(tests[i].name, argc, argv)) {
            run++;
            failed += !run_test(program, &tests[i]);
        }
    }
    if (run == 0 || run < argc - 1) {
        fprintf(stderr, "%s: no such test\n", program);
        return EXIT_USAGE;
    }
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
