/* The solver.c of docs/markers.md. */
#include <likwid-marker.h>

int main(void)
{
    LIKWID_MARKER_INIT;
    LIKWID_MARKER_START("solve");
    LIKWID_MARKER_STOP("solve");
    LIKWID_MARKER_CLOSE;
}
