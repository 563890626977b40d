/* Part of a plug-in that initialises PAPI as it loads, as a library that it links might. */
#include <papi.h>

__attribute__((constructor)) static void initialise(void)
{
    PAPI_library_init(PAPI_VER_CURRENT);
}
