#include "check.h"

#include <dlfcn.h>
#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

void fail(const char *file, int line, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    dprintf(STDOUT_FILENO, "%s:%d: ", file, line);
    vdprintf(STDOUT_FILENO, format, arguments);
    dprintf(STDOUT_FILENO, "\n");
    va_end(arguments);
    _exit(EXIT_FAILURE);
}

bool is_under_valgrind(void)
{
    return getenv("TEST_UNDER_VALGRIND");
}

char *wrong_number;

/* Returns whether the test may go on. */
static bool note_wrong_number(const char *file, int line, const char *source, long long actual)
{
    if (wrong_number && !*wrong_number)
        snprintf(wrong_number, WRONG_NUMBER_SIZE, "%s is %lld at %s:%d", source, actual, file, line);
    return wrong_number;
}

void check_equal(const char *file, int line, const char *source, long long actual, long long expected)
{
    if (actual != expected && !note_wrong_number(file, line, source, actual))
        fail(file, line, "%s is %lld, not %lld", source, actual, expected);
}

void check_range(const char *file, int line, const char *source, long long actual, long long least, long long most)
{
    if ((actual < least || actual > most) && !note_wrong_number(file, line, source, actual))
        fail(file, line, "%s is %lld, not from %lld to %lld", source, actual, least, most);
}

void check_string(const char *file, int line, const char *source, const char *actual, const char *expected)
{
    if (!actual || strcmp(actual, expected) != 0)
        fail(file, line, "%s is \"%s\", not \"%s\"", source, actual ? actual : "(null)", expected);
}

void check_contains(const char *file, int line, const char *source, const char *text, const char *part)
{
    if (!text || !strstr(text, part))
        fail(file, line, "%s is \"%s\", which lacks \"%s\"", source, text ? text : "(null)", part);
}

void check_status(const char *file, int line, const char *source, int actual, int expected)
{
    if (actual == expected)
        return;
    if (actual < PAPI_OK)
        PAPI_perror("last error");
    fail(file, line, "%s returned %d, not %d", source, actual, expected);
}

void skip(const char *why)
{
    dprintf(STDOUT_FILENO, "%s\n", why);
    _exit(EXIT_SKIPPED);
}

void skip_missing(const char *what)
{
    const char *required = getenv("TEST_REQUIRE_TOOLS");
    dprintf(STDOUT_FILENO, "needs %s\n", what);
    _exit(required && *required ? EXIT_FAILURE : EXIT_SKIPPED);
}

pid_t start_child(void (*body)(void))
{
    pid_t child = fork();
    CHECK(child >= 0);
    if (child == 0) {
        body();
        exit(EXIT_SUCCESS);
    }
    return child;
}

void wait_for_child(pid_t child)
{
    int wait_status;
    CHECK_EQ(TEMP_FAILURE_RETRY(waitpid(child, &wait_status, 0)), child);
    if (WIFSIGNALED(wait_status))
        fail(__FILE__, __LINE__, "a child was killed: %s", strsignal(WTERMSIG(wait_status)));
    CHECK_EQ(WEXITSTATUS(wait_status), EXIT_SUCCESS);
}

void run_in_child(void (*body)(void))
{
    wait_for_child(start_child(body));
}

void check_loaded_library(void)
{
    const char *libdir = getenv("TEST_LIBDIR");
    if (!libdir)
        return;
    Dl_info library;
    char loaded[PATH_MAX], expected[PATH_MAX];
    CHECK(dladdr(dlsym(RTLD_DEFAULT, "PAPI_library_init"), &library));
    CHECK(realpath(library.dli_fname, loaded) && realpath(libdir, expected));
    CHECK_STR(dirname(loaded), expected);
}
