/* Starts a tool as Kokkos does from 3.7 on, and fails where that would warn, abort or wait for its devices. */
#include "work.h"

#include <dlfcn.h>
#include <stdbool.h>
#include <stdlib.h>

int main(void) {
    assert(!getenv("KOKKOS_PROFILE_LIBRARY"));
    void *tool = dlopen(getenv("KOKKOS_TOOLS_LIBS"), RTLD_NOW | RTLD_GLOBAL);
    bool settings[256] = {true};
    ((void (*)(unsigned, bool *))dlsym(tool, "kokkosp_request_tool_settings"))(1, settings);
    assert(!settings[0]);
    ((void (*)(const char *))dlsym(tool, "kokkosp_push_profile_region"))("solve");
    touch_pages(100);
    ((void (*)(void))dlsym(tool, "kokkosp_pop_profile_region"))();
}
