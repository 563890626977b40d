/* For producer.F90. */
#include "sde.h"

long long sde_value(const char *event)
{
    return stop_one(RUNNING_SET(event));
}
