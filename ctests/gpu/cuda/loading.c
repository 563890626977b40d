/* Finding NVIDIA's libraries. This program links none of them. The suite puts the folder `installed`,
 * below each test's own, on the loader's path. */
#include "gpu.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *mock_at(const char *name)
{
    static char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", getenv("TEST_MOCKS"), name);
    return path;
}

static void install(const char *library)
{
    char name[PATH_MAX];
    mkdir("installed", 0700);
    snprintf(name, sizeof name, "installed/%s", basename(library));
    CHECK(symlink(mock_at(library), name) == 0);
}

static int has_in_its_name(struct dl_phdr_info *object, size_t size, void *part)
{
    (void)size;
    return strstr(basename(object->dlpi_name), part) != NULL;
}

static bool is_loaded(const char *part) { return dl_iterate_phdr(has_in_its_name, (void *)part); }

static int add(const char *event)
{
    init_library();
    return PAPI_add_named_event(empty_set(), event);
}

static void install_only_the_driver(void)
{
    install("lib/libcuda.so.1");
    unsetenv("PAPI_CUDA_ROOT");
}

TEST(nothing_is_loaded_until_a_cuda_event_is_asked_for)
{
    install("lib/libcuda.so.1");
    install("lib/libnvidia-ml.so.1");
    init_papi();
    count_touching(SET_OF(PAGE_FAULTS), 1);
    CHECK_FAILS(add("no_such_event"));
    PAPI_query_event(PAPI_TOT_INS);
    CHECK(PAPI_get_hardware_info());
    for (int i = 0; i < PAPI_num_components(); i++)
        CHECK(PAPI_get_component_info(i));
    int cuda = PAPI_get_component_index("cuda");
    CHECK_EQ(PAPI_get_component_info(cuda)->disabled, PAPI_EDELAY_INIT);
    CHECK(!is_loaded("libcu") && !is_loaded("libnv"));

    CHECK_OK(add(LAUNCHES));
    CHECK_EQ(PAPI_get_component_info(cuda)->disabled, PAPI_OK);
    PAPI_shutdown();
    CHECK(is_loaded("libcuda") && is_loaded("libcupti"));
}

TEST(without_a_driver_cupti_is_not_touched)
{
    int status = add(INSTRUCTIONS);
    if (is_loaded("libcuda"))
        skip("this machine has NVIDIA's driver");
    CHECK_STATUS(status, PAPI_ECMP);
    CHECK_CONTAINS(last_error(), "libcuda.so.1");
    CHECK(!is_loaded("libcupti"));
}

TEST(a_cupti_that_is_too_old_is_refused)
{
    install("lib/libcuda.so.1");
    setenv("PAPI_CUDA_ROOT", mock_at("old"), 1);
    CHECK_STATUS(add(INSTRUCTIONS), PAPI_ECMP);
    CHECK_CONTAINS(last_error(), "12.6");
}

TEST(cupti_is_found_on_the_loaders_path)
{
    install_only_the_driver();
    install("lib/libcupti.so.13");
    CHECK_OK(add(LAUNCHES));
}

TEST(papi_cuda_cupti_goes_before_papi_cuda_root)
{
    install("lib/libcuda.so.1");
    setenv("PAPI_CUDA_ROOT", mock_at("old"), 1);
    setenv("PAPI_CUDA_CUPTI", mock_at("lib/libcupti.so.13"), 1);
    CHECK_OK(add(LAUNCHES));
}

TEST(a_cupti_that_the_program_has_loaded_is_shared)
{
    install("lib/libcuda.so.1");
    setenv("PAPI_CUDA_ROOT", mock_at("old"), 1);
    CHECK(dlopen(mock_at("lib/libcupti.so.13"), RTLD_NOW));
    CHECK_OK(add(LAUNCHES));
    CHECK(!is_loaded("libcupti.so.12"));
}

TEST(a_wrong_papi_cuda_cupti_is_named)
{
    install_only_the_driver();
    const char *const paths[] = {"/no/such/libcupti.so", "/dev/null", mock_at("lib/libmock.so")};
    for (int i = 0; i < LENGTH(paths); i++) {
        setenv("PAPI_CUDA_CUPTI", paths[i], 1);
        CHECK_STATUS(add(LAUNCHES), PAPI_ECMP);
        CHECK_CONTAINS(last_error(), paths[i]);
    }
}
