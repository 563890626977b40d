/* usage: host PLUG_IN [ARGUMENT...]
 *
 * Loads a plug-in as Python would, so that it and its GA are hidden from other libraries, and runs
 * it. Then does it all again. */
#include <assert.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stddef.h>

static int count;
static char **arguments;

static void *run(void *result) {
    void *plug_in = dlopen(arguments[0], RTLD_NOW | RTLD_LOCAL);
    assert(plug_in);
    int (*entry)(int, char **) = dlsym(plug_in, "main");
    assert(entry(count, arguments) == 0);
    assert(dlclose(plug_in) == 0 && !dlopen(arguments[0], RTLD_NOW | RTLD_NOLOAD));
    return result;
}

int main(int own_count, char **own_arguments) {
    count = own_count - 1, arguments = own_arguments + 1;
    for (int round = 0; round < 2; round++) {
        pthread_t thread;
        assert(pthread_create(&thread, NULL, run, NULL) == 0 && pthread_join(thread, NULL) == 0);
    }
}
