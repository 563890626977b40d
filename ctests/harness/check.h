/* Tests and assertions. A file of TEST blocks is a program; `program NAME...` runs only those tests,
 * and `program --list` names them.
 *
 * Each test has a process of its own, in which PAPI is not yet initialised, and an empty working
 * folder. It fails by a failed check on any thread, a crash, or a hang; only then is its output shown. */
#ifndef CHECK_H
#define CHECK_H

#include <papi.h>
#include <stdbool.h>
#include <sys/types.h>

#define TEST(name) \
    static void test_##name(void); \
    __attribute__((constructor)) static void register_##name(void) { register_test(#name, test_##name); } \
    static void test_##name(void)

#define CHECK(condition) ((condition) ? (void)0 : fail(__FILE__, __LINE__, "%s is false", #condition))
#define CHECK_EQ(actual, expected) check_equal(__FILE__, __LINE__, #actual, (actual), (expected))
#define CHECK_RANGE(actual, least, most) check_range(__FILE__, __LINE__, #actual, (actual), (least), (most))
#define CHECK_STR(actual, expected) check_string(__FILE__, __LINE__, #actual, (actual), (expected))
#define CHECK_CONTAINS(text, part) check_contains(__FILE__, __LINE__, #text, (text), (part))

/* For calls that return a PAPI status. A failure shows the library's own explanation. */
#define CHECK_STATUS(call, expected) check_status(__FILE__, __LINE__, #call, (call), (expected))
#define CHECK_OK(call) CHECK_STATUS(call, PAPI_OK)
#define CHECK_FAILS(call) CHECK_RANGE(call, 1 - PAPI_NUM_ERRORS, -1)

#define LENGTH(array) ((int)(sizeof(array) / sizeof *(array)))

/* Ends the test, because this machine cannot run it. */
_Noreturn void skip(const char *why);
/* Ends the test, because something is not installed. CI installs everything, so there it fails. */
_Noreturn void skip_missing(const char *what);

/* Forks a child that runs `body` and exits. `wait_for_child` checks that it passed its own checks. */
pid_t start_child(void (*body)(void));
void wait_for_child(pid_t child);
void run_in_child(void (*body)(void));

/* Fails unless the process runs on a libpapi from the folder in TEST_LIBDIR, where that is set. */
void check_loaded_library(void);

/* Valgrind's own page faults, time and files are counted too. There a test goes on after CHECK_EQ or
 * CHECK_RANGE has failed, so that memcheck sees the rest of it, but it is then reported as skipped. The first
 * such failure is described in `wrong_number`, which the test's processes share; elsewhere that is null. */
bool is_under_valgrind(void);
enum { WRONG_NUMBER_SIZE = 512 };
extern char *wrong_number;

/* What the macros above expand to. */
enum { EXIT_SKIPPED = 77 };
void register_test(const char *name, void (*body)(void));
_Noreturn void fail(const char *file, int line, const char *format, ...) __attribute__((format(printf, 3, 4)));
void check_equal(const char *file, int line, const char *source, long long actual, long long expected);
void check_range(const char *file, int line, const char *source, long long actual, long long least, long long most);
void check_string(const char *file, int line, const char *source, const char *actual, const char *expected);
void check_contains(const char *file, int line, const char *source, const char *text, const char *part);
void check_status(const char *file, int line, const char *source, int actual, int expected);

#endif
