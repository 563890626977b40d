/* Says whether it runs with raised privileges, and whether the event that it is given is defined. */
#include <papi.h>
#include <stdio.h>
#include <sys/auxv.h>

int main(int count, char **arguments)
{
    if (count != 2 || PAPI_library_init(PAPI_VER_CURRENT) != PAPI_VER_CURRENT)
        return 2;
    int code, status = PAPI_event_name_to_code(arguments[1], &code);
    printf("%s %s\n", getauxval(AT_SECURE) ? "privileged" : "ordinary", status == PAPI_OK ? "defined" : "unknown");
    return 0;
}
