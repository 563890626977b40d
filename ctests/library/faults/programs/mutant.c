/* Preloaded, this makes the library mishandle failures in the way that MUTATION names. */
#include <dlfcn.h>
#include <fcntl.h>
#include <papi.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#define ORIGINAL(function) ((__typeof__(&function))dlsym(RTLD_NEXT, #function))

static bool mutates(const char *name)
{
    return strcmp(getenv("MUTATION"), name) == 0;
}

int PAPI_start(int set)
{
    int status = ORIGINAL(PAPI_start)(set);
    return mutates("hides") ? PAPI_OK : status;
}

int PAPI_add_named_event(int set, const char *name)
{
    static int failure;
    if (failure && mutates("remembers"))
        return failure;
    if (failure && mutates("leaks"))
        open("/dev/null", O_RDONLY);
    if (failure && mutates("crashes"))
        abort();
    return failure = ORIGINAL(PAPI_add_named_event)(set, name);
}
