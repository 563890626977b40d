/* For the arm64 guest: a region of a hundred million rounds of two instructions. */
#include <papi.h>

int main(void) {
    long rounds = 100000000;
    PAPI_hl_region_begin("loop");
    __asm__ volatile("1: subs %0, %0, #1; b.ne 1b" : "+r"(rounds) : : "cc");
    return PAPI_hl_region_end("loop");
}
