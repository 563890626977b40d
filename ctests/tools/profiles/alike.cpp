// Functions whose plain names are the same: overloads, and inlined lambdas. Each touches its own number of fresh pages.
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

static volatile char *next;
static long page;

#define TOUCH(pages)                                                                                                   \
    for (long index = 0; index < (pages); index++, next += page)                                                       \
    *next = 1

[[gnu::noinline]] void solve(int) { TOUCH(100); }
[[gnu::noinline]] void solve(double) { TOUCH(200); }

template <typename Kernel> [[gnu::noinline]] void launch(Kernel kernel) { kernel(); }

namespace {
[[gnu::always_inline]] inline void helper() { TOUCH(500); }
} // namespace

// With an argument, it leaves out one of the overloads.
int main(int count, char **) {
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    page = sysconf(_SC_PAGESIZE);
    next = static_cast<char *>(mmap(nullptr, 1500 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    solve(1);
    if (count == 1) solve(1.0);
    launch([] { TOUCH(300); }); // first lambda
    launch([] { TOUCH(400); }); // second lambda
    helper();
}
