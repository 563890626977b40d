/* Counts events of bridged components beside one of ours. With an argument it has a region instead. */
#include <assert.h>
#include <papi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void read_from_lustre(long bytes) {
    static long total = 1000;
    FILE *stats = fopen("components/lustre/fake_proc/fs/lustre/llite/scratch-0/stats", "w");
    fprintf(stats, "read_bytes 1 samples [bytes] 1 1 %ld\nwrite_bytes 1 samples [bytes] 1 1 5\n", total += bytes);
    fclose(stats);
}

int main(int count, char **words) {
    read_from_lustre(0);
    if (count > 1) {
        assert(PAPI_hl_region_begin(words[1]) == PAPI_OK);
        read_from_lustre(4096);
        return PAPI_hl_region_end(words[1]);
    }
    int set = PAPI_NULL, code;
    long long values[4];
    const char *names[] = {"lustre:::scratch-0/stats_llread", "io:::wchar", "example:::EXAMPLE_CONSTANT",
                           "example:::EXAMPLE_AUTOINC"};
    assert(PAPI_library_init(PAPI_VER_CURRENT) == PAPI_VER_CURRENT && PAPI_create_eventset(&set) == PAPI_OK);
    for (int i = 0; i < 4; i++) assert(PAPI_add_named_event(set, names[i]) == PAPI_OK);
    assert(PAPI_add_named_event(set, "example:::NO_SUCH") == PAPI_ENOEVNT);
    assert(PAPI_start(set) == PAPI_OK);
    read_from_lustre(4096);
    assert(PAPI_read(set, values) == PAPI_OK && values[0] == 4096 && values[1] > 0 && values[2] == 42);
    assert(PAPI_reset(set) == PAPI_OK);
    read_from_lustre(7);
    assert(PAPI_stop(set, values) == PAPI_OK && values[0] == 7);

    PAPI_event_info_t info;
    assert(PAPI_event_name_to_code(names[2], &code) == PAPI_OK && PAPI_get_event_info(code, &info) == PAPI_OK);
    assert(strstr(info.long_descr, "42") && info.component_index == PAPI_get_component_index("example"));

    /* The second set reads what the first has written, so it has reached the component. */
    int other = PAPI_NULL;
    assert(PAPI_cleanup_eventset(set) == PAPI_OK && PAPI_create_eventset(&other) == PAPI_OK);
    assert(PAPI_add_named_event(set, "example:::EXAMPLE_GLOBAL_AUTOINC") == PAPI_OK);
    assert(PAPI_add_named_event(other, "example:::EXAMPLE_GLOBAL_AUTOINC") == PAPI_OK);
    assert(PAPI_start(set) == PAPI_OK && PAPI_start(other) == PAPI_EISRUN);
    assert(PAPI_write(set, (long long[]){5000}) == PAPI_OK && PAPI_stop(set, values) == PAPI_OK);
    assert(PAPI_start(other) == PAPI_OK && PAPI_stop(other, values) == PAPI_OK && values[0] >= 5000);
}
