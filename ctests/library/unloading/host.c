/* usage: host PLUGIN. A thread loads the plug-in, runs its `work`, unloads it and ends. Then the process does all
 * that could still lead into the plug-in. */
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static void *use_plugin(void *path)
{
    void *plugin = dlopen(path, RTLD_NOW);
    if (!plugin) {
        puts(dlerror());
        exit(1);
    }
    int (*work)(void) = (int (*)(void))dlsym(plugin, "work");
    if (work() != 0 || dlclose(plugin) != 0) {
        puts("the plug-in failed");
        exit(1);
    }
    return NULL;
}

int main(int argc, char **argv)
{
    for (int round = 0; round < 3; round++) {
        pthread_t thread;
        if (pthread_create(&thread, NULL, use_plugin, argv[argc - 1]) || pthread_join(thread, NULL))
            return 1;
    }
    raise(SIGURG);
    int status;
    if (fork() == 0)
        exit(0);
    return wait(&status) < 0 || status != 0;
}
