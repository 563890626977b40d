/* Compares wall-clock time with CPU time. */
#include <papi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(void)
{
    long long real = PAPI_get_real_usec();
    long long cpu = PAPI_get_virt_usec();

    for (volatile int i = 0; i < 20000000; i++)
        continue;
    usleep(100000);

    cpu = PAPI_get_virt_usec() - cpu;
    real = PAPI_get_real_usec() - real;
    printf("%lld us elapsed, %lld us on a CPU\n", real, cpu);
    return EXIT_SUCCESS;
}
