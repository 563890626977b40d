/* Prints whether the process runs with privileges of its file's, whether it has the example plug-in,
   and whether it looked for NVML and for another PAPI in /no/such/library. */
#include <papi.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>

int main(void)
{
    PAPI_library_init(PAPI_VER_CURRENT);
    PAPI_query_named_event("nvml:::device_0:power");
    const char *reason = PAPI_get_component_info(PAPI_get_component_index("nvml"))->disabled_reason;
    printf("%s %s %s %s\n", getauxval(AT_SECURE) ? "privileged" : "plain",
           PAPI_get_component_index("example") >= 0 ? "loaded" : "ignored",
           strstr(reason, "/no/such/library") ? "tried" : "ignored",
           PAPI_get_component_index("bridge") >= 0 ? "tried" : "ignored");
    return 0;
}
