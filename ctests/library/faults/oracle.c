/* What a disturbed run is held to. */
#include "faults.h"
#include "injection.h"
#include "machine.h"
#include "reports.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Where the next of the undisturbed run's results is. */
static size_t position;

void expose(void)
{
    shared->stretch++;
    shared->exposed = gettid();
}

void expose_until_exit(void)
{
    expose();
    shared->stretch = FOR_GOOD;
}

void shield(void)
{
    shared->exposed = 0;
}

static const char *peek(const char *text)
{
    if (shared->is_undisturbed) {
        CHECK(position + strlen(text) < sizeof shared->results);
        strcpy(shared->results + position, text);
    }
    return shared->results + position;
}

const char *usual(const char *text)
{
    const char *result = peek(text);
    position += strlen(result) + 1;
    return result;
}

bool is_usual_status(int status)
{
    char text[16];
    snprintf(text, sizeof text, "%d", status);
    return strcmp(peek(text), text) == 0 && usual(text);
}

int fault(void)
{
    return shared->fault == NO_DESCRIPTORS ? EMFILE : shared->fault;
}

bool names_the_cause(const char *text)
{
    static const struct {
        int error;
        const char *words;
    } others[] = {
        {EMFILE, "ulimit -n"},
        {EFBIG, "ulimit -f"},
        {ENOMEM, "no memory"},
        /* No descriptor could be had. */
        {ENOMEM, "ulimit -n"},
        /* The C library's words for a thread without a stack, and the loader's. */
        {ENOMEM, "temporarily unavailable"},
        {ENOMEM, "failed to map"},
        {ENOMEM, "cannot map"},
        /* Rust's, for a folder that is there but cannot be examined. */
        {EIO, "File exists"},
    };
    for (int i = 0; i < LENGTH(others); i++)
        if (others[i].error == fault() && strstr(text, others[i].words))
            return true;
    return fault() && strstr(text, strerror(fault()));
}

bool fault_hit_input(void)
{
    return shared->fault && shared->fault_hit_input;
}

bool check_refusal(const char *file, int line, const char *source, int status, const char *explanation)
{
    const char *complaint = NULL;
    if (!shared->fault || shared->fault_stretch != shared->stretch)
        complaint = "although nothing failed in this call";
    else if (status >= PAPI_OK)
        complaint = "which is a wrong answer";
    else if (status == PAPI_ENOEVNT || status == PAPI_ENOCMP || status == PAPI_EPERM)
        complaint = "which programs take as final";
    else if (explanation && !names_the_cause(explanation))
        complaint = "without the cause";
    if (complaint)
        fail(file, line, "%s gave %d and not %s, %s: %s", source, status, peek(""), complaint, explanation ?: "");
    return true;
}

void check_same(const char *file, int line, const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    CHECK(vasprintf(&text, format, arguments) >= 0);
    va_end(arguments);
    check_string(file, line, "the result", text, usual(text));
    free(text);
}

void check_nothing_leaks(void)
{
    expose();
    PAPI_shutdown();
    shield();
    SAME("%d descriptors", count_files("/proc/self/fd/*"));
    SAME("%d mapped counters", occurrences(read_files("/proc/self/maps"), "perf_event"));
    if (access("/proc/self/timers", R_OK) == 0)
        SAME("%d timers", posix_timers());
}
