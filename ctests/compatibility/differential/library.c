/* Initialisation, threads, locks and error texts. */
#include "transcript.h"

static unsigned long own_numbering(void)
{
    return 42;
}

static void threads(void)
{
    unsigned long ids[4];
    int number = LENGTH(ids);
    void *pointer = NULL;
    SHOW(PAPI_thread_id());
    SHOW(PAPI_thread_init(own_numbering));
    SHOW(PAPI_thread_init(own_numbering));
    SHOW(PAPI_is_initialized());
    SHOW(PAPI_thread_id());
    SHOW(PAPI_register_thread());
    SHOW(PAPI_list_threads(ids, &number));
    SHOW(number);
    SHOW(ids[0]);
    for (int index = -1; index < PAPI_NUM_TLS; index++) {
        SHOW(PAPI_set_thr_specific(index, ids));
        SHOW(PAPI_get_thr_specific(index, &pointer));
        SHOW(pointer == ids);
    }
    for (int lock = -1; lock < PAPI_NUM_LOCK; lock++) {
        SHOW(PAPI_lock(lock));
        SHOW(PAPI_unlock(lock));
    }
    SHOW(PAPI_unregister_thread());
}

int main(void)
{
    begin_transcript();
    SHOW(PAPI_is_initialized());
    SHOW(PAPI_thread_init(own_numbering));
    SHOW(PAPI_get_component_index("perf_event"));
    SHOW(PAPI_library_init(PAPI_VERSION_NUMBER(5, 0, 0, 0)));
    SHOW(PAPI_library_init(PAPI_VER_CURRENT));
    SHOW(PAPI_library_init(PAPI_VER_CURRENT));
    SHOW(PAPI_is_initialized());
    SHOW(PAPI_multiplex_init());
    SHOW(PAPI_get_component_index("no_such_component"));
    SHOW(PAPI_disable_component(0));
    SHOW(PAPI_disable_component_by_name("perf_event"));
    for (int code = 1; code > -PAPI_NUM_ERRORS; code--)
        SHOW_TEXT(PAPI_strerror(code));
    threads();
    PAPI_shutdown();
    SHOW(PAPI_is_initialized());
    SHOW(PAPI_library_init(PAPI_VER_CURRENT));
}
