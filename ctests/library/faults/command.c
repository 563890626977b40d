#include "command.h"

#include "reports.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

const char *workload(void)
{
    return getenv("TEST_WORKLOAD");
}

struct outcome run_papi(const char *words[])
{
    char program[PATH_MAX], temporary[PATH_MAX];
    snprintf(program, sizeof program, "%s/bin/papi", getenv("TEST_PREFIX"));
    mkdir("temporary", 0755);
    limit_disk();
    pid_t child = fork();
    CHECK(child >= 0);
    if (child == 0) {
        CHECK(realpath("temporary", temporary) && setenv("TMPDIR", temporary, 1) == 0);
        CHECK(freopen("temporary/output", "w", stdout) && freopen("temporary/errors", "w", stderr));
        limit_process();
        execv(program, (char **)words);
        fail(__FILE__, __LINE__, "cannot run %s: %m", program);
    }
    int status;
    CHECK_EQ(waitpid(child, &status, 0), child);
    struct outcome outcome = {WEXITSTATUS(status), read_files("temporary/output"), read_files("temporary/errors")};
    if (WIFSIGNALED(status))
        fail(__FILE__, __LINE__, "papi was killed: %s: %s", strsignal(WTERMSIG(status)), outcome.errors);
    EXPECT(&outcome, !strstr(outcome.errors, "panicked"));
    EXPECT(&outcome, count_files(".papi*") + count_files("*/.papi*") == 0);
    return outcome;
}
