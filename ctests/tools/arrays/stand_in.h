/* A stand-in for a shared Global Arrays, which no distribution has. The build defines INTEGER. */
#pragma once

typedef INTEGER Integer;

/* Matrices of doubles and of floats. */
enum { LARGE = -1000, SMALL = -999 };

void pnga_get(Integer array, Integer *low, Integer *high, void *buffer, Integer *leading);
void pnga_put(Integer array, Integer *low, Integer *high, void *buffer, Integer *leading);
void pnga_gop(Integer type, void *values, Integer count, char *how);
void pnga_sync(void);
Integer pnga_read_inc(Integer array, Integer *place, Integer increment);

/* How many operations the calling thread has brought to the stand-in. */
long operations_seen(void);
