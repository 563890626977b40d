// Kokkos's regions, sections and three kinds of kernel.
#include <Kokkos_Core.hpp>
#include <Kokkos_Profiling_ProfileSection.hpp>

#include <sys/mman.h>
#include <unistd.h>

static void touch_pages(int pages) {
    size_t page = getpagesize(), bytes = pages * page;
    void *memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(memory, bytes, MADV_NOHUGEPAGE);
    for (size_t offset = 0; offset < bytes; offset += page) static_cast<volatile char *>(memory)[offset] = 1;
}

int main(int argc, char **argv) {
    Kokkos::ScopeGuard guard(argc, argv);
    Kokkos::RangePolicy<Kokkos::DefaultHostExecutionSpace> once(0, 1);
    Kokkos::Profiling::pushRegion("solve");
    for (int step = 0; step < 2; step++) Kokkos::parallel_for("fill", once, [](int) { touch_pages(100); });
    int sum;
    Kokkos::parallel_reduce("norm", once, [](int, int &) { touch_pages(300); }, sum);
    Kokkos::Profiling::popRegion();
    Kokkos::Profiling::ProfilingSection section("output");
    section.start();
    Kokkos::parallel_scan("offsets", once, [](int, int &, bool is_final) { is_final ? touch_pages(400) : void(); });
    section.stop();
}
