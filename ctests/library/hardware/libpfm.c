/* libpfm is loaded for model-specific names, and needed for nothing else. */
#include "instructions.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define LIBPFM "libpfm.so.4"
enum { LOOP = 1000000 };

/* Asks libpfm itself, as a host program that shares it with us would, what this CPU calls its instruction count. */
static const char *model_specific_name(void)
{
    static const char *const candidates[] = {"INSTRUCTION_RETIRED", "RETIRED_INSTRUCTIONS", "INST_RETIRED"};
    void *libpfm = dlopen(LIBPFM, RTLD_NOW);
    if (!libpfm)
        skip_missing(LIBPFM);
    int (*initialize)(void) = dlsym(libpfm, "pfm_initialize");
    int (*find_event)(const char *) = dlsym(libpfm, "pfm_find_event");
    CHECK_EQ(initialize(), 0);
    for (int i = 0; i < LENGTH(candidates); i++)
        if (find_event(candidates[i]) >= 0)
            return candidates[i];
    skip("the installed libpfm does not know this CPU");
}

TEST(a_model_specific_name_counts)
{
    init_hardware();
    const char *name = model_specific_name();
    CHECK_LOOP(count_loop(SET_OF(name), LOOP), LOOP);

    PAPI_shutdown();
    int (*find_event)(const char *) = dlsym(dlopen(LIBPFM, RTLD_NOW), "pfm_find_event");
    CHECK(find_event(name) >= 0);
}

TEST(presets_do_not_load_libpfm)
{
    init_hardware();
    CHECK_LOOP(count_loop(SET_OF(INSTRUCTIONS, CYCLES, PAGE_FAULTS), LOOP), LOOP);
    CHECK(!dlopen(LIBPFM, RTLD_NOW | RTLD_NOLOAD));
}

/* The loader reads its path once, so the test runs again in a new program. */
static void run_again_with_libpfm_hidden(void)
{
    char *path, *folder = getcwd(NULL, 0);
    const char *earlier = getenv("LD_LIBRARY_PATH");
    CHECK(creat(LIBPFM, 0644) >= 0);
    CHECK(asprintf(&path, "%s:%s", folder, earlier ? earlier : "") > 0);
    setenv("LD_LIBRARY_PATH", path, 1);
    setenv("LIBPFM_IS_HIDDEN", "1", 1);
    CHECK(execl("/proc/self/exe", "hidden/libpfm", "presets_count_without_libpfm", NULL) == 0);
}

TEST(presets_count_without_libpfm)
{
    require_pmu();
    if (!getenv("LIBPFM_IS_HIDDEN"))
        run_again_with_libpfm_hidden();
    CHECK(!dlopen(LIBPFM, RTLD_NOW));
    init_papi();
    CHECK_LOOP(count_loop(SET_OF(INSTRUCTIONS, CYCLES), LOOP), LOOP);
    CHECK_STATUS(PAPI_query_named_event("some_pmu::SOME_EVENT"), PAPI_ENOEVNT);
    CHECK_CONTAINS(last_error(), "libpfm");
}
