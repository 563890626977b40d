/* Computes for 0.3 s of CPU time. */
#include <time.h>

int main(void)
{
    while (clock() < CLOCKS_PER_SEC * 3 / 10)
        for (volatile int left = 1000000; left > 0;)
            left = left - 1;
}
