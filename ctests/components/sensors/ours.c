/* usage: ours COMPONENT COMMAND. Counts every listed event while COMMAND runs, and prints each with its value. */
#include <assert.h>
#include <papi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST = 500 };

int main(int count, char **arguments)
{
    static int sets[MOST], codes[MOST];
    assert(count == 3 && PAPI_library_init(PAPI_VER_CURRENT) == PAPI_VER_CURRENT);
    int events = 0, code = PAPI_NATIVE_MASK, component = PAPI_get_component_index(arguments[1]);
    for (int step = PAPI_ENUM_FIRST; PAPI_enum_cmp_event(&code, step, component) == PAPI_OK; step = PAPI_ENUM_EVENTS) {
        assert(events < MOST);
        sets[events] = PAPI_NULL;
        codes[events] = code;
        assert(PAPI_create_eventset(&sets[events]) == PAPI_OK && PAPI_add_event(sets[events], code) == PAPI_OK);
        assert(PAPI_start(sets[events++]) == PAPI_OK);
    }
    assert(events > 0 && system(arguments[2]) == 0);
    for (int event = 0; event < events; event++) {
        long long value;
        char name[PAPI_MAX_STR_LEN];
        assert(PAPI_stop(sets[event], &value) == PAPI_OK && PAPI_event_code_to_name(codes[event], name) == PAPI_OK);
        printf("%s %lld\n", strstr(name, ":::") + 3, value);
    }
}
