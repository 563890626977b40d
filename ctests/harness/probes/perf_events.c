/* Succeeds if the kernel lets this user count at all; otherwise prints what is needed. For the shell suites. */
#include "machine.h"

int main(void)
{
    require_perf_events();
}
