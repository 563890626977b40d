/* Initialises the library and lists its components. */
#include <papi.h>
#include <stdio.h>
#include <stdlib.h>

int main(void)
{
    if (PAPI_library_init(PAPI_VER_CURRENT) != PAPI_VER_CURRENT) {
        PAPI_perror("PAPI_library_init");
        return EXIT_FAILURE;
    }

    for (int i = 0; i < PAPI_num_components(); i++) {
        const PAPI_component_info_t *info = PAPI_get_component_info(i);
        if (info)
            printf("%s: %s\n", info->name,
                   info->disabled ? info->disabled_reason : "active");
    }

    PAPI_shutdown();
    return EXIT_SUCCESS;
}
