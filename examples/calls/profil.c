/* Finds where in its own code this program spends its CPU time. */
#include <papi.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { BYTES_PER_BUCKET = 16 };

static void check(int status, const char *call)
{
    if (status != PAPI_OK) {
        PAPI_perror(call);
        exit(EXIT_FAILURE);
    }
}

int main(void)
{
    if (PAPI_library_init(PAPI_VER_CURRENT) != PAPI_VER_CURRENT)
        return EXIT_FAILURE;
    const PAPI_exe_info_t *program = PAPI_get_executable_info();
    if (!program)
        return EXIT_FAILURE;

    char *start = program->address_info.text_start;
    char *end = program->address_info.text_end;
    size_t count = (size_t)(end - start) / BYTES_PER_BUCKET + 1;
    uint32_t *buckets = calloc(count, sizeof *buckets);
    if (!buckets)
        return EXIT_FAILURE;

    int code;
    check(PAPI_event_name_to_code("perf::TASK-CLOCK", &code), "name");
    int set = PAPI_NULL;
    check(PAPI_create_eventset(&set), "create");
    check(PAPI_add_event(set, code), "add");
    check(PAPI_profil(buckets, count * sizeof *buckets, start,
                      0x20000 / BYTES_PER_BUCKET, set, code, 1000000,
                      PAPI_PROFIL_BUCKET_32), "profil");

    check(PAPI_start(set), "start");
    for (volatile int i = 0; i < 100000000; i++)
        continue;
    check(PAPI_stop(set, NULL), "stop");

    for (size_t i = 0; i < count; i++)
        if (buckets[i])
            printf("%u samples at %p\n", (unsigned)buckets[i],
                   (void *)(start + i * BYTES_PER_BUCKET));
    free(buckets);
    return EXIT_SUCCESS;
}
