/* Work that a profile can tell apart. */
#pragma once

/* An empty statement after a call keeps that from becoming a jump, which would drop the caller's frame. */
#define STAY() __asm__ volatile("")
#define FUNCTION __attribute__((noinline))

/* Takes about a millisecond for each unit, wherever it is inlined. */
static inline __attribute__((always_inline)) void spin(double units)
{
    unsigned long value = 1;
    for (long left = units * 1000000; left > 0; left--)
        __asm__ volatile("" : "=r"(value) : "0"(value * 0x9e3779b9));
}

#define WORK(name) \
    FUNCTION void name(double units) { spin(units); }
