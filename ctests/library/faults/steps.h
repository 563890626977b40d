/* Steps that scenarios share. Each call of the library in them can meet the fault. */
#ifndef STEPS_H
#define STEPS_H

#include "faults.h"

enum { PAGES = 200 };

/* As a host that uses libpfm itself does. That library keeps its own failures to itself. */
void start_libpfm(void);
void try_init(void);
/* An empty set of the named component. */
int try_set_of(const char *component);
/* Adds events to a set, and gives that: TRY_ADDING(set, PAGE_FAULTS, TASK_CLOCK). */
#define TRY_ADDING(set, ...) try_adding(set, (const char *[]){__VA_ARGS__, NULL})
int try_adding(int set, const char *const events[]);
/* Starts, reads, accumulates, resets and stops a set, with `work` between. Each time that must add
 * `amount` to the first event, and at most `slack` more. */
void try_counting(int set, void (*work)(void), long long amount, long long slack);
/* The same for a set whose first event counts page faults. */
void try_counting_faults(int set);
/* Checks what a component says about itself and about its first events. */
void try_describing(const char *component, int most_events);

#endif
