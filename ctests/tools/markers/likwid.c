/* What LIKWID's markers allow beyond nesting. */
#include "work.h"

#include <likwid-marker.h>
#include <sched.h>

int main(void) {
    LIKWID_MARKER_INIT;
    LIKWID_MARKER_THREADINIT;
    assert(LIKWID_MARKER_REGISTER("never") == 0);
    int cpu = likwid_getProcessorId();
    assert(likwid_pinThread(cpu) == 1 && sched_getcpu() == cpu && likwid_pinProcess(-1) == 0);

    LIKWID_MARKER_START("first");
    touch_pages(100);
    LIKWID_MARKER_START("second");
    touch_pages(200);
    LIKWID_MARKER_STOP("first");
    touch_pages(400);
    LIKWID_MARKER_STOP("second");

    for (int pages = 500; pages > 0; pages -= 200) {
        LIKWID_MARKER_START("warm");
        touch_pages(pages);
        LIKWID_MARKER_STOP("warm");
        if (pages == 500) assert(LIKWID_MARKER_RESET("warm") == 0);
    }
    int room = 2, calls;
    double events[2] = {-1, -1}, seconds;
    LIKWID_MARKER_GET("warm", &room, events, &seconds, &calls);
    assert(room == 1 && calls == 2 && events[0] >= 400 && events[0] < 500 && events[1] == -1 && seconds > 0);

    assert(LIKWID_MARKER_STOP("never") < 0 && LIKWID_MARKER_START(NULL) < 0);
    LIKWID_MARKER_SWITCH;
    LIKWID_MARKER_CLOSE;
}
