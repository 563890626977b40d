/* Running a program that marks regions, and reading its report. That it is JSON is the `regions` suite's check. */
#ifndef REPORTS_H
#define REPORTS_H

#include "counting.h"

#define REPORTS "papi_hl_output/rank_*.json"

/* Runs `program` in a child with these events, or with the default ones for NULL. Returns its standard error. */
const char *run_regions(const char *events, void (*program)(void));
/* Begins a region, causes this many page faults, and ends it. */
void touch_in_region(const char *name, int pages);

/* The number of files that match a shell pattern, and the text of them all. */
int count_files(const char *pattern);
const char *read_files(const char *pattern);

int occurrences(const char *text, const char *part);
int regions_named(const char *report, const char *name);
/* The rest of the report, from the first region of this name. */
const char *region_in(const char *report, const char *name);
/* The integer of the next member called `key`. */
long long member(const char *text, const char *key);

#endif
