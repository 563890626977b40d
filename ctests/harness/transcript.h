/* For the programs in differential/, whose output must be the same on our library and on PAPI's. */
#ifndef TRANSCRIPT_H
#define TRANSCRIPT_H

#include "counting.h"
#include "machine.h"

#include <stdio.h>

#define SHOW(number) printf("%d: %s = %lld\n", __LINE__, #number, (long long)(number))
#define SHOW_TEXT(text) show_text(__LINE__, #text, (text))

static inline void show_text(int line, const char *source, const char *text)
{
    printf("%d: %s = %s\n", line, source, text ? text : "(null)");
}

static inline void begin_transcript(void)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    require_perf_events();
    check_loaded_library();
}

#endif
