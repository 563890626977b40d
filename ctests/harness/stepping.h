/* Lets a test act between any two instructions of the library, by single steps. Only x86-64 has them. */
#ifndef STEPPING_H
#define STEPPING_H

enum instruction { SYSTEM_CALL, COUNTER_READ };

/* Until `stop_stepping`, calls `before` from a signal handler ahead of each such instruction of this thread.
 * Each step adds a few dozen instructions in user mode, and the test skips where it cannot step. */
void start_stepping(void (*before)(enum instruction));
void stop_stepping(void);

#endif
