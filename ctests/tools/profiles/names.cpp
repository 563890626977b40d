// Touches 1,000 fresh pages in an inlined function and 2,000 in a lambda on another thread. With an
// argument, it only reads the clock, which is in the vDSO.
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <ctime>
#include <thread>

static volatile char *memory;
static long page;

namespace mesh {

[[gnu::always_inline]] inline void touch(long index) {
    memory[index * page] = 1; // inner line
}

template <typename T> [[gnu::noinline]] void refine(T pages) {
    for (T index = 0; index < pages; index++)
        touch(index); // outer line
}

} // namespace mesh

int main(int count, char **) {
    if (count > 1) {
        timespec resolution;
        while (clock() < CLOCKS_PER_SEC / 5)
            for (int round = 0; round < 100000; round++)
                clock_getres(CLOCK_MONOTONIC, &resolution);
        return 0;
    }
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    page = sysconf(_SC_PAGESIZE);
    memory = static_cast<char *>(mmap(nullptr, 3000 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    mesh::refine(1000);
    std::thread([]() __attribute__((noinline)) {
        for (long index = 1000; index < 3000; index++)
            memory[index * page] = 1;
    }).join();
}
