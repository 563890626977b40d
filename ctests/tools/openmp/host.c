/* usage: host PLUGIN [once]
 * Has no OpenMP itself. It runs the plug-in from threads that come and go and from forked children,
 * unloads it with the runtime, and does it all again. With `once` it only calls the plug-in. */
#include <assert.h>
#include <dlfcn.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include "work.h"

static int (*run_teams)(int);

FUNCTION void *caller(void *unused)
{
    for (int round = 0; round < 6; round++)
        assert(run_teams(round));
    return unused;
}

int main(int argc, char **argv)
{
    assert(argc >= 2);
    for (int load = 0; load < 2; load++) {
        void *plugin = dlopen(argv[1], RTLD_NOW);
        assert(plugin);
        run_teams = dlsym(plugin, "run_teams");
        caller(NULL);
        if (argc > 2)
            break;
        pthread_t threads[2];
        for (int i = 0; i < 2; i++)
            assert(pthread_create(&threads[i], NULL, caller, NULL) == 0);
        for (int i = 0; i < 2; i++)
            pthread_join(threads[i], NULL);
        if (fork() == 0) {
            caller(NULL);
            _exit(0);
        }
        int status;
        assert(wait(&status) > 0 && status == 0);
        dlclose(plugin);
    }
    return 0;
}
