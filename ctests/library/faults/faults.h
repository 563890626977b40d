/* Makes each system call of a scenario fail in turn.
 *
 * A scenario runs once undisturbed, which lists its calls and records its results. It then runs again
 * for each call and each way in which that can fail. Every run has a process and an empty folder of its
 * own. It fails by a failed check, a crash, a hang, or any output.
 *
 * Only the product's calls fail: those inside ASK and TRY, those of the threads that it starts there,
 * and those of a program that the scenario executes, once the loader is done. */
#ifndef FAULTS_H
#define FAULTS_H

#include "counting.h"

#include <limits.h>

/* `prepare` may be NULL. It runs once, undisturbed, and what it makes is in the runs' folder "..". */
#define SCENARIO(name, prepare) \
    static void scenario_##name(void); \
    __attribute__((constructor)) static void register_##name(void) { register_scenario(#name, prepare, scenario_##name); } \
    static void scenario_##name(void)

/* Gives the status that `call` had in the undisturbed run. Any other must be an error of the call in
 * which the fault came, with the cause in `explanation` unless that is NULL; the call is then made again. */
#define ASK_EXPLAINED(call, explanation) ({ \
    int status_; \
    do { \
        expose(); \
        status_ = (call); \
        shield(); \
    } while (!is_usual_status(status_) && check_refusal(__FILE__, __LINE__, #call, status_, (explanation))); \
    status_; })
#define ASK(call) ASK_EXPLAINED(call, last_error())
/* The same, for a call that succeeds when it is left alone. */
#define TRY(call) CHECK_RANGE(ASK(call), PAPI_OK, INT_MAX)
/* Checks that this printf makes the same text as in the undisturbed run. */
#define SAME(...) check_same(__FILE__, __LINE__, __VA_ARGS__)

/* Lets the calling thread's system calls fail, and ends that. */
void expose(void);
void shield(void);
void expose_until_exit(void);
/* A scenario that calls these is also run under real limits. The first needs a folder "temporary", which
 * keeps its room. */
void limit_disk(void);
void limit_process(void);
/* What the undisturbed run gave at this place. */
const char *usual(const char *text);
/* Whether the text tells a user of the fault that has come. */
bool names_the_cause(const char *text);
/* The error number of that fault, or 0. */
int fault(void);
/* Whether it kept something from being read. */
bool fault_hit_input(void);
/* Shuts PAPI down, and checks that the process holds what it did in the undisturbed run. */
void check_nothing_leaks(void);

/* What the macros above expand to. */
void register_scenario(const char *name, void (*prepare)(void), void (*body)(void));
bool is_usual_status(int status);
bool check_refusal(const char *file, int line, const char *source, int status, const char *explanation);
void check_same(const char *file, int line, const char *format, ...) __attribute__((format(printf, 3, 4)));

#endif
