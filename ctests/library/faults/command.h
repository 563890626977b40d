/* Running the installed papi in a scenario. */
#ifndef COMMAND_H
#define COMMAND_H

#include "faults.h"

/* What a file held before the command. */
#define EARLIER "earlier\n"
enum { OWN_FAILURE = 125, WORKLOAD_PAGES = 1000 };

struct outcome {
    int status;
    const char *output, *errors;
};

/* Runs papi with these arguments, and its temporary files in "temporary". It must not be killed, panic,
 * or leave a file half made. */
#define PAPI(...) run_papi((const char *[]){"papi", __VA_ARGS__, NULL})
struct outcome run_papi(const char *words[]);
/* A program that touches WORKLOAD_PAGES pages in the region "touch", and makes "ran". */
const char *workload(void);

/* Like CHECK, and shows the command's errors. */
#define EXPECT(outcome, condition) \
    ((condition) ? (void)0 : fail(__FILE__, __LINE__, "%s is false after status %d and: %s", #condition, (outcome)->status, (outcome)->errors))

#endif
