/* Stands in for the CUDA runtime. */
#include <stdio.h>

int cudaProfilerStart(void) {
    return puts("start") < 0;
}

int cudaProfilerStop(void) {
    return puts("stop") < 0;
}
