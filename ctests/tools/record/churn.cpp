// usage: churn PLUGIN MILLISECONDS
// Allocates, loads, forks, throws and starts threads in tight loops, all at once.
#include <dlfcn.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <thread>
#include <vector>

static const char *plugin;

static void require(bool holds, const char *what)
{
    if (!holds) {
        perror(what);
        abort();
    }
}

static void allocate()
{
    void *volatile blocks[64];
    for (size_t i = 0; i < 64; i++)
        blocks[i] = malloc(i * i * 50);
    for (void *block : blocks)
        free(block);
}

static void load()
{
    void *library = dlopen(plugin, RTLD_NOW);
    require(library, "dlopen");
    try {
        reinterpret_cast<void (*)(int)>(dlsym(library, "throw_from_plugin"))(20000);
        require(false, "throw");
    } catch (const std::runtime_error &) {
    }
    require(dlclose(library) == 0, "dlclose");
}

static void make_child()
{
    int status;
    pid_t child = fork();
    if (child == 0) {
        for (int i = 0; i < 50; i++)
            allocate();
        _exit(7);
    }
    require(waitpid(child, &status, 0) == child && status == 7 << 8, "fork");
}

static void throw_and_catch()
{
    try {
        throw std::vector<int>(100);
    } catch (const std::vector<int> &) {
    }
}

static void make_thread()
{
    pthread_t thread;
    void *result;
    auto leave = [](void *token) -> void * {
        allocate();
        pthread_exit(token);
    };
    require(pthread_create(&thread, nullptr, leave, &plugin) == 0, "pthread_create");
    require(pthread_join(thread, &result) == 0 && result == &plugin, "pthread_join");
}

int main(int, char **argv)
{
    plugin = argv[1];
    std::atomic<bool> done{false};
    std::vector<std::thread> threads;
    for (auto step : {allocate, load, make_child, throw_and_catch, make_thread})
        threads.emplace_back([&done, step] {
            do
                step();
            while (!done);
        });
    std::this_thread::sleep_for(std::chrono::milliseconds(atoi(argv[2])));
    done = true;
    for (auto &thread : threads)
        thread.join();
}
