/* libmock.so: the machine, the lock, injected faults and complaints. */
#include "model.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_FUNCTIONS = 128 };

struct mock_machine mock_machine = {.chips = {"GH100", "GA100"}};
struct mock_resources mock_resources;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static __thread const char *entered;
static bool misuse_expected;
static char misuse[256];

static struct function {
    char name[64];
    int calls, status, successes_left;
    bool once;
} functions[MAX_FUNCTIONS];
static int function_count;

void mock_lock(void) { pthread_mutex_lock(&lock); }
void mock_unlock(void) { pthread_mutex_unlock(&lock); }

static struct function *function_named(const char *symbol)
{
    char name[sizeof functions->name];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(symbol, "_="), symbol);
    for (int i = 0; i < function_count; i++)
        if (strcmp(functions[i].name, name) == 0)
            return &functions[i];
    if (function_count == MAX_FUNCTIONS)
        abort();
    strcpy(functions[function_count].name, name);
    return &functions[function_count++];
}

int mock_enter(const char *symbol)
{
    mock_lock();
    entered = symbol;
    struct function *function = function_named(symbol);
    function->calls++;
    int status = function->status;
    if (!status || function->successes_left-- > 0)
        return 0;
    if (function->once)
        function->status = 0;
    return status;
}

void mock_leave(int *unused)
{
    (void)unused;
    mock_unlock();
}

static void plan_failure(const char *name, int status, int successes, bool once)
{
    mock_lock();
    struct function *function = function_named(name);
    function->status = status;
    function->successes_left = successes;
    function->once = once;
    mock_unlock();
}

void mock_fail(const char *function, int status) { plan_failure(function, status, 0, false); }
void mock_fail_once(const char *function, int status, int successes)
{
    plan_failure(function, status, successes, true);
}

int mock_calls(const char *function)
{
    mock_lock();
    int calls = function_named(function)->calls;
    mock_unlock();
    return calls;
}

const char *mock_called_function(int index)
{
    for (int i = 0; i < function_count; i++)
        if (functions[i].calls && index-- == 0)
            return functions[i].name;
    return NULL;
}

void mock_complain(const char *complaint)
{
    snprintf(misuse, sizeof misuse, "%s: %s", entered, complaint);
    if (!misuse_expected) {
        dprintf(STDERR_FILENO, "misuse of %s\n", misuse);
        _exit(EXIT_FAILURE);
    }
    misuse_expected = false;
}

void mock_expect_misuse(void)
{
    misuse_expected = true;
    misuse[0] = '\0';
}

const char *mock_misuse(void) { return misuse[0] ? misuse : NULL; }

void mock_use_energy(int device, unsigned long long millijoules)
{
    mock_lock();
    mock_machine.sensors[device].millijoules += millijoules;
    mock_unlock();
}

int mock_device_count(void)
{
    int count = 0;
    while (mock_machine.chips[count])
        count++;
    return count;
}

/* The thread that held the lock at a fork is not in the child. */
static void renew_lock(void) { pthread_mutex_init(&lock, NULL); }

__attribute__((constructor)) static void read_variables(void)
{
    pthread_atfork(NULL, NULL, renew_lock);
    const char *chips = getenv("MOCK_CHIPS"), *failure = getenv("MOCK_FAIL");
    if (chips) {
        char *list = strdup(chips), *rest;
        for (int i = 0; i < MOCK_MAX_DEVICES; i++)
            mock_machine.chips[i] = strtok_r(i ? NULL : list, ",", &rest);
    }
    if (failure && strchr(failure, '='))
        mock_fail(failure, atoi(strchr(failure, '=') + 1));
}
