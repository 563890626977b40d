/* Lists the available presets and the native events of the CPU. */
#include <papi.h>
#include <stdio.h>
#include <stdlib.h>

static void print(int code)
{
    PAPI_event_info_t info;
    if (PAPI_get_event_info(code, &info) == PAPI_OK)
        printf("%s: %s\n", info.symbol, info.short_descr);
}

int main(void)
{
    if (PAPI_library_init(PAPI_VER_CURRENT) != PAPI_VER_CURRENT)
        return EXIT_FAILURE;

    int code = PAPI_PRESET_MASK;
    int status = PAPI_enum_event(&code, PAPI_ENUM_FIRST);
    while (status == PAPI_OK) {
        if (PAPI_query_event(code) == PAPI_OK)
            print(code);
        status = PAPI_enum_event(&code, PAPI_ENUM_EVENTS);
    }

    code = PAPI_NATIVE_MASK;
    status = PAPI_enum_cmp_event(&code, PAPI_ENUM_FIRST, 0);
    while (status == PAPI_OK) {
        print(code);
        status = PAPI_enum_cmp_event(&code, PAPI_ENUM_EVENTS, 0);
    }
    return status == PAPI_ENOEVNT ? EXIT_SUCCESS : EXIT_FAILURE;
}
